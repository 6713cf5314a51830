"""Lowering a reduction to loops that carry an accumulator for each point of a register tile."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Protocol

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from ....dialects.core.attributes import Axes, WordAttr
from ....dialects.core.types import lanes_of
from ....dialects.index import (
    LANE,
    ZERO,
    Expr,
    ceildiv,
    largest,
    simplify,
    simplify_conditions,
    variable,
)
from ....dialects.loop import ByteDotOp, DotOp, ForOp, ReduceLanesOp, ReduceOp, Reduction, YieldOp
from ....dialects.loop.combiners import combine, counted_once, start_values
from ....dialects.loop.kinds import LoopKind
from ....dialects.loop.roles import Role
from ....dialects.loop.scalar import Body, Value
from ....dialects.loop.summation import LONG_PRODUCT, LONG_SUM, most_terms, sum_in_blocks
from ...analysis.names import fresh
from .points import Coordinate, Frame, Point, Vectors

Accumulator = Sequence[SSAValue]
"""One partial result: a scalar or a vector for each of the reduction's results."""

_Update = Callable[[Frame, list[Accumulator]], list[Accumulator]]


class TileCode(Protocol):
    """What a reduction needs from the code that is being emitted around it."""

    vectors: Vectors | None
    is_remainder: bool
    taken: set[str]

    def value_at(self, value: SSAValue, point: Point, frame: Frame) -> Value: ...

    def lanes_at(self, value: SSAValue, point: Point) -> int | None: ...


def lower_reduction(
    op: Reduction, points: Sequence[Point], frame: Frame, code: TileCode
) -> list[Accumulator]:
    """Emit the loops of a reduction, and give its results at each of the points."""
    vectors = code.vectors
    if vectors is not None and vectors.axis in dict(op.axes):
        return _AlongOwnAxis(op, points, frame, code, vectors).emit()
    return _Loops(op, points, frame, code).emit()


class _Loops:
    """A loop for each axis. Each point has one accumulator, whose lanes are separate results."""

    def __init__(self, op: Reduction, points: Sequence[Point], frame: Frame, code: TileCode):
        self.op, self.points, self.frame, self.code = op, points, frame, code
        self.in_blocks = False

    def emit(self) -> list[Accumulator]:
        op, starts = self.op, list[Accumulator]()
        for point in self.points:
            lanes, outside = self.code.lanes_at(op.results[0], point), self.copies_at(point)
            initial = [outside(value).broadcast(lanes) for value in op.operands]
            starts.append(_ssa(initial or start_values(op, self.frame.body, outside, lanes)))
        return self.all_loops(op.axes, starts, functools.partial(self.accumulate, self.points))

    def copies_at(self, point: Point, frame: Frame | None = None) -> Callable[[SSAValue], Value]:
        return lambda value: self.code.value_at(value, point, frame or self.frame)

    def all_loops(
        self, axes: Axes, starts: list[Accumulator], update: _Update, inner: Sequence[Expr] = ()
    ) -> list[Accumulator]:
        """`inner` are the iteration counts of the loops that `update` makes."""
        op, frame = self.op, self.frame
        is_contraction = op.computation is not None and op.computation.has_role(Role.CONTRACTION)
        terms = most_terms([*dict(axes).values(), *inner], frame.extents)
        self.in_blocks = op.is_float_sum and terms > (LONG_PRODUCT if is_contraction else LONG_SUM)
        entry = Frame(op.block, frame.body, frame.extents, frame)
        return self.loops(axes, entry, starts, update, inner)

    def loops(
        self,
        axes: Axes,
        frame: Frame,
        starts: list[Accumulator],
        update: _Update,
        inner: Sequence[Expr] = (),
        along: str | None = None,
        is_remainder: bool = False,
    ) -> list[Accumulator]:
        if not axes:
            return update(frame, starts)
        name, extent = axes[0]
        if extent == 0:
            return starts
        is_remainder = is_remainder or self.code.is_remainder
        kind, carried = LoopKind.REDUCTION, _flat(starts)
        loop = ForOp.of(name, extent, kind, carried, along=along, is_remainder=is_remainder)
        loop.location = self.op.location
        inside = Frame(self.op.block, Body(loop.block), frame.extents | {name: extent}, frame.outer)
        updated = self.loops(axes[1:], inside, self._grouped(loop.block.args), update, inner)
        loop.block.add_op(YieldOp(_flat(updated)))
        frame.body.insert(loop)  # only now, after the values from outside that its body asked for
        if not self.in_blocks:
            return self._grouped(loop.results)
        terms = most_terms([*dict(axes[1:]).values(), *inner], inside.extents)
        return self._grouped(sum_in_blocks(loop, terms, frame.extents, self.code.taken))

    def _grouped(self, values: Sequence[SSAValue]) -> list[Accumulator]:
        count = len(self.op.results)
        return [values[start : start + count] for start in range(0, len(values), count)]

    def accumulate(
        self, points: Sequence[Point], frame: Frame, accumulators: list[Accumulator]
    ) -> list[Accumulator]:
        """Combine the body's values at each point into that point's accumulator."""
        # A term's chain of dot products goes link by link, so that few operands are live at a time.
        if len(dots := [op for op in self.op.block.ops if isinstance(op, DotOp)]) > 1:
            for dot, point in itertools.product(dots, points):
                self.code.value_at(dot.result, point, frame)
        pairs = zip(points, accumulators, strict=True)
        return [_ssa(self.updated([*map(frame.body, each)], point, frame)) for point, each in pairs]

    def updated(self, totals: list[Value], point: Point, frame: Frame) -> list[Value]:
        op, copy, lanes = self.op, self.copies_at(point, frame), lanes_of(totals[0].ssa)
        term = op.yielded[0].owner
        # A product and its addition are one instruction.
        if op.is_sum and isinstance(term, arith.MulfOp):
            a, b = (copy(value).broadcast(lanes) for value in term.operands)
            return [a.fma(b, totals[0])]
        if op.is_sum and isinstance(term, ByteDotOp):
            a, b, addend = (copy(value).broadcast(lanes) for value in term.operands)
            return [a.apply(type(term), b, totals[0] + addend)]
        return combine(op, totals, [copy(value).broadcast(lanes) for value in op.yielded], copy)


class _AlongOwnAxis(_Loops):
    """The vectors run along one of the reduction's own axes.

    Each point has `width` accumulators, which hide one another's latency. Their lanes are partial
    results, and are combined after the loops.
    """

    def __init__(
        self, op: Reduction, points: Sequence[Point], frame: Frame, code: TileCode, vectors: Vectors
    ):
        super().__init__(op, points, frame, code)
        self.axis, self.lanes = vectors.axis, vectors.lanes
        self.extent = dict(op.axes)[self.axis]
        most = largest(self.extent, frame.extents)
        whole_vectors = vectors.count if most is None else max(most // self.lanes, 1)
        self.width = min(vectors.count, whole_vectors)

    def emit(self) -> list[Accumulator]:
        op, width, starts = self.op, self.width, list[Accumulator]()
        for point in self.points:
            start = start_values(op, self.frame.body, self.copies_at(point), self.lanes)
            starts += [_ssa(start)] * width
        other_axes = tuple(axis for axis in op.axes if axis[0] != self.axis)
        iterations = ceildiv(self.extent, width * self.lanes)
        ends = self.all_loops(other_axes, starts, self._vector_loops, [iterations])
        return [
            self._finish(ends[number * width : (number + 1) * width], point)
            for number, point in enumerate(self.points)
        ]

    def _vector_loops(self, frame: Frame, accumulators: list[Accumulator]) -> list[Accumulator]:
        """Take the axis `width` vectors at a time, then one at a time, and then a masked tail."""
        extent, lanes, width = self.extent, self.lanes, self.width
        groups = simplify(extent // (width * lanes), frame.extents)
        rest, tail = simplify(extent % (width * lanes), frame.extents), extent % lanes
        singles = rest // lanes if width > 1 else ZERO
        accumulators = self._vector_loop(frame, accumulators, groups, width, ZERO)
        firsts = self._vector_loop(frame, accumulators[::width], singles, 1, groups * width * lanes)
        firsts = self._vector_loop(frame, firsts, ceildiv(tail, lanes), 1, extent - tail, tail)
        accumulators[::width] = firsts
        return accumulators

    def _vector_loop(
        self,
        frame: Frame,
        accumulators: list[Accumulator],
        iterations: Expr,
        count: int,
        start: Expr,
        limit: Expr | None = None,
    ) -> list[Accumulator]:
        """Each iteration takes `count` vectors. The loop takes at most `limit` elements."""
        name = fresh(f"{self.axis}_step", self.code.taken)

        def update(inside: Frame, carried: list[Accumulator]) -> list[Accumulator]:
            coordinates: list[Coordinate] = []
            for number in range(count):
                offset = (variable(name) * count + number) * self.lanes + variable(LANE)
                guard = () if limit is None else (limit - offset - 1,)
                guard = simplify_conditions(guard, inside.extents)
                coordinates.append(Coordinate(start + offset, guard))
            points = [point | {self.axis: each} for point in self.points for each in coordinates]
            return self.accumulate(points, inside, carried)

        is_remainder = count < self.width or limit is not None
        axes = ((name, iterations),)
        return list(self.loops(axes, frame, accumulators, update, (), self.axis, is_remainder))

    def updated(self, totals: list[Value], point: Point, frame: Frame) -> list[Value]:
        """The lanes past the end keep their partial results."""
        updated = super().updated(totals, point, frame)
        if not (guard := point[self.axis].guard):
            return updated
        inside = frame.body.predicate(guard, self.lanes)
        return [old.where(inside, new) for old, new in zip(totals, updated, strict=True)]

    def _finish(self, accumulators: Sequence[Accumulator], point: Point) -> Accumulator:
        op, body, outside = self.op, self.frame.body, self.copies_at(point)

        def merge(left: list[Value], right: list[Value]) -> list[Value]:
            return combine(op, left, right, outside)

        vectors = functools.reduce(merge, ([*map(body, each)] for each in accumulators))
        if isinstance(op, ReduceOp):
            kind = WordAttr(op.kind.data)
            totals = [body.emit(ReduceLanesOp(_ssa(vectors), op.result_types, kind=kind))]
        else:
            parts = [[each.extract(lane) for each in vectors] for lane in range(self.lanes)]
            while len(parts) > 1:  # as a tree, whose levels can each run side by side
                parts = [*parts[2:], merge(*parts[:2])]
            (totals,) = parts
        if initial := counted_once(op):
            totals = merge(totals, [*map(outside, initial)])
        return _ssa(totals)


def _ssa(values: Sequence[Value]) -> list[SSAValue]:
    return [value.ssa for value in values]


def _flat(accumulators: Sequence[Accumulator]) -> list[SSAValue]:
    return list(itertools.chain.from_iterable(accumulators))
