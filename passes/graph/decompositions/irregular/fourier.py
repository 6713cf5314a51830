"""The Fourier transform of any length, even one that is known only in the run, in n log n steps.

A power of two takes Stockham's form of the fast transform, which needs no reordering at its end.
For another length, Bluestein's identity 2 k n = k^2 + n^2 - (k - n)^2 makes the transform a
convolution with a chirp, between two products with it. The convolution is padded to a power of two.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from math import pi

from xdsl.dialects import math
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.core.types import shaped
from .....dialects.index import ZERO, Expr, equal
from .....dialects.loop.kinds import Combiner
from .....dialects.loop.scalar import Body, Value
from .....targets.descriptions.record import Target
from ...computes import Point, compute_result, reduce
from .loops import Buffer, Loops, Shares, counted

_MAX_STAGES = 42
"""No tensor has 2^40 elements, and a convolution is less than four times as long."""
_SKEW = 24
"""Without these spare elements, all rows of the working memory might share a set of the cache."""


@dataclass(frozen=True)
class _Complex:
    real: Value
    imaginary: Value

    @staticmethod
    def load(parts: Buffer, at: Expr) -> _Complex:
        real = parts[0, at]
        return _Complex(real, parts[1, at] if parts.shape[0] == 2 else real.like(0))

    @staticmethod
    def root(exponent: Value, order: Value, dtype: DType) -> _Complex:
        """exp(2 pi i exponent / order). Whole right angles are taken out in integers."""
        quarters, count = exponent * 4, order.cast(dtype)
        whole = (quarters.cast(dtype) / count).apply(math.RoundEvenOp).cast(DType.i64)
        angle = (quarters - whole * order).cast(dtype) / count * (pi / 2)
        cosine, sine = angle.apply(math.CosOp), angle.apply(math.SinOp)
        is_odd, is_opposite = ((whole.cast(DType.i32) & bit).differs(0) for bit in (1, 2))
        parts = cosine.where(is_odd, -sine), sine.where(is_odd, cosine)
        return _Complex(*(part.where(is_opposite, -part) for part in parts))

    def store(self, parts: Buffer, at: Expr) -> None:
        parts[0, at], parts[1, at] = self.real, self.imaginary

    def conjugate(self) -> _Complex:
        return _Complex(self.real, -self.imaginary)

    def __add__(self, other: _Complex) -> _Complex:
        return _Complex(self.real + other.real, self.imaginary + other.imaginary)

    def __sub__(self, other: _Complex) -> _Complex:
        return _Complex(self.real - other.real, self.imaginary - other.imaginary)

    def __mul__(self, other: _Complex) -> _Complex:
        a, b, c, d = self.real, self.imaginary, other.real, other.imaginary
        return _Complex(a.fma(c, -(b * d)), a.fma(d, b * c))


def dft(op: graph.DftOp, loops: Loops, y: Buffer, x: Buffer) -> None:
    """One thread makes the tables, and then each takes some of the rows."""
    (batch, _, length), dtype = x.shape, x.dtype
    shares = Shares(loops, batch)
    tables = loops.argument(dtype, [3, 2, 4 * length + _SKEW])
    work = loops.argument(dtype, [shares.count, 2, 2, tables.shape[2]])
    transform = _Transform(
        loops, length, op.sign.data, loops.local(DType.i64, 2), *map(tables.part, range(3))
    )
    transform.make_plan()
    with loops.when(batch - 1), transform.sizes() as (padded, stages):
        transform.make_roots(padded, stages)
        with loops.when(padded - length - 1):
            transform.make_chirp(work.part(0), padded, stages)
    with shares.each() as (task, b), transform.sizes() as (padded, stages):
        transform.of_row(x.part(b), y.part(b), work.part(task), padded, stages)


@dataclass(frozen=True)
class _Transform:
    """Complex buffers are [part, sample]. The working memory has two sides of those."""

    loops: Loops
    length: Expr
    sign: int
    plan: Buffer
    """The power of two that is transformed, and its logarithm."""
    roots: Buffer
    """At `half + m` is the m-th root of order `2 * half`, for each power of two."""
    chirp: Buffer
    filter: Buffer
    """The spectrum of what the signal is convolved with."""

    def make_plan(self) -> None:
        loops, length = self.loops, self.loops.index(self.length)
        least = (length * 2 - 1).where((length & (length - 1)).equals(0), length)
        one, zero = loops.number(1), loops.number(0)
        count = loops.fold(
            "bit", _MAX_STAGES, zero, lambda bit, n: n + counted((one << loops.index(bit)) < least)
        )
        self.plan[0], self.plan[1] = one << count, count

    @contextmanager
    def sizes(self) -> Generator[tuple[Expr, Expr]]:
        """The two numbers of the plan, as index variables."""
        loops, padded, count = self.loops, self.plan[0], self.plan[1]
        with (
            loops.let("padded", padded, 4 * self.length) as padded,
            loops.let("stages", count, _MAX_STAGES) as stages,
        ):
            yield padded, stages

    @contextmanager
    def _each_stage(self, padded: Expr, stages: Expr) -> Generator[tuple[Expr, Expr]]:
        """Gives the stage, and half the length of the transforms that are left to it."""
        loops = self.loops
        with (
            loops.serial("stage", stages) as stage,
            loops.let("half", loops.index(padded) >> loops.index(stage + 1), padded) as half,
        ):
            yield stage, half

    def make_roots(self, padded: Expr, stages: Expr) -> None:
        loops, roots, top = self.loops, self.roots, padded // 2
        with loops.vectors("m", top, roots.dtype) as m:
            root = _Complex.root(loops.index(m * self.sign), loops.index(padded), roots.dtype)
            root.store(roots, top + m)
        with self._each_stage(top, stages) as (_, half), loops.serial("m", half) as m:
            _Complex.load(roots, 2 * (half + m)).store(roots, half + m)

    def make_chirp(self, work: Buffer, padded: Expr, stages: Expr) -> None:
        loops, length, dtype = self.loops, self.length, work.dtype
        with loops.vectors("n", length, dtype) as n:
            square = loops.index(n) * loops.index(n * self.sign)
            _Complex.root(square, loops.index(2 * length), dtype).store(self.chirp, n)
        self._clear(work, padded)
        with loops.serial("n", length) as n:
            tap = _Complex.load(self.chirp, n).conjugate()
            tap.store(work.part(0), n)
            tap.store(work.part(0), padded - n)  # for n = 0 this is a spare element
        self._stockham(work, padded, stages)
        with loops.vectors("k", padded, dtype) as k:
            for part in range(2):
                self.filter[part, k] = work[stages % 2, part, k] / loops.index(padded).cast(dtype)

    def of_row(self, x: Buffer, y: Buffer, work: Buffer, padded: Expr, stages: Expr) -> None:
        loops, length, dtype = self.loops, self.length, work.dtype
        start, end = work.part(0), work.part(stages % 2)
        with loops.when(length - padded):
            with loops.vectors("n", length, dtype) as n:
                _Complex.load(x, n).store(start, n)
            self._stockham(work, padded, stages)
            with loops.vectors("k", length, dtype) as k:
                _Complex.load(end, k).store(y, k)
        with loops.when(padded - length - 1):
            self._clear(work, padded)
            with loops.vectors("n", length, dtype) as n:
                (_Complex.load(x, n) * _Complex.load(self.chirp, n)).store(start, n)
            self._stockham(work, padded, stages)
            # Between two conjugations, the transform is its own inverse.
            with loops.vectors("k", padded, dtype) as k:
                (_Complex.load(end, k) * _Complex.load(self.filter, k)).conjugate().store(start, k)
            self._stockham(work, padded, stages)
            with loops.vectors("k", length, dtype) as k:
                (_Complex.load(end, k).conjugate() * _Complex.load(self.chirp, k)).store(y, k)

    def _clear(self, work: Buffer, padded: Expr) -> None:
        with self.loops.vectors("n", padded - self.length, work.dtype) as n:
            work[0, 0, self.length + n] = work[0, 1, self.length + n] = 0

    def _stockham(self, work: Buffer, padded: Expr, stages: Expr) -> None:
        """Each stage splits every run into two of half the length, on the other side: one for its
        even bins, and one for its odd bins. It ends on side `stages % 2`."""
        loops, lanes = self.loops, self.loops.lanes(work.dtype)
        with self._each_stage(padded, stages) as (stage, half):
            source, target = work.part(stage % 2), work.part(1 - stage % 2)

            def butterfly(run: Expr, m: Expr) -> None:
                a, b = (_Complex.load(source, (2 * run + side) * half + m) for side in range(2))
                odd = (a - b) * _Complex.load(self.roots, half + m)
                (a + b).store(target, run * half + m)
                odd.store(target, padded // 2 + run * half + m)

            runs = padded // (2 * half)
            with (
                loops.when(half - lanes),
                loops.serial("run", runs) as run,
                loops.vectors("m", half // lanes * lanes, work.dtype) as m,
            ):
                butterfly(run, m)
            with (
                loops.when(lanes - 1 - half),
                loops.serial("m", half) as m,
                loops.serial("run", runs) as run,
            ):
                butterfly(run, m)


@dataclass
class DftAsSums(RewritePattern):
    """dft(x) -> y[k] = sum(n) x[n] * root(k * n)

    This takes quadratic time, and is for targets on which a thread has no working memory.
    """

    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DftOp, rewriter: PatternRewriter) -> None:
        if not self.target.can_scatter:
            rewriter.replace(op, [], [_sums(op)])


def _sums(op: graph.DftOp) -> SSAValue:
    (x,), (_, parts, length) = op.inputs, shaped(op.inputs[0]).shape

    def element(outer: Body, at: Point) -> Value:
        def term(body: Body, sample: Point) -> Value:
            real = body.load(x, [at[0], ZERO, *sample])
            imaginary = body.load(x, [at[0], ZERO + 1, *sample]) if parts == 2 else real.like(0)
            exponent = body.index(at[2] * op.sign.data) * body.index(sample[0])
            root = _Complex.root(exponent, body.index(length), op.type.dtype)
            product = _Complex(real, imaginary) * root
            return product.real.where(body.predicate(equal(at[1], 1)), product.imaginary)

        return reduce(outer, Combiner.ADD, ["n"], (length,), term)

    return compute_result(op, element)
