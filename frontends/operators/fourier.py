"""The fast Fourier transform, as small matrix products.

A complex tensor here is [..., part, sample], with one part if it is real, and else two.

Cooley and Tukey's step splits a transform of length r * m into m transforms of length r, a
rotation of each result, and r transforms of length m. The first are one product with a matrix of
r rows, so they run as fast as any other contraction. The steps go on while the length has a small
factor. What is left is one more product if it is short. Otherwise it is a `graph.dft`, as is a
long transform whose length is known only in the run.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...dialects.core.attributes import IntAttr
from ...dialects.core.dtypes import DType
from ...dialects.graph import DftOp
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.index import Expr, Index, ceildiv, expr, minimum, product
from ..control import branch
from ..indexing import iota, take
from ..sizes import size
from ..tensor import Tensor, einsum, emit, where

_MAX_RADIX = 16
"""A larger one needs fewer passes over the signal, but more arithmetic in each."""
_MAX_UNFACTORED = 32
_MAX_PRODUCT = 128
"""Up to this length, a product is as fast as a `graph.dft`, and more accurate."""


def transform(x: Tensor, bins: Index, sign: int) -> Tensor:
    """From [..., part, sample] to [..., bins, 2]. Bin k sums x[n] exp(sign 2 pi i k n / length)."""
    runs = _Runs.of(x.with_shape([product(x.shape[:-2]), *x.shape[-2:]])).factored(sign)
    (spectrum,) = branch(
        size(x.builder, runs.length) <= _MAX_PRODUCT,
        lambda: [runs.by_product(bins, sign)],
        lambda: [runs.by_loops(bins, sign)],
    )
    return spectrum.with_shape([*x.shape[:-2], bins, 2])


@dataclass(frozen=True)
class _Runs:
    """The shorter signals that are left. Bin k of run s is bin k * runs + s of its row.

    A product is fastest if it writes the axes of its matrix innermost. So the samples are
    [row, sample, outer, part, inner], where `outer` and `inner` together list the runs.
    """

    samples: Tensor
    places: Tensor
    """Where each run is in that list."""

    @staticmethod
    def of(x: Tensor) -> _Runs:
        rows, parts, length = x.shape
        return _Runs(x.moved(1, 2).with_shape([rows, length, 1, parts, 1]), iota(x.builder, 1))

    @property
    def length(self) -> Expr:
        return self.samples.dim(1)

    def factored(self, sign: int) -> _Runs:
        length = self.length.constant or 0
        radices = [n for n in range(2, _MAX_RADIX + 1) if length % n == 0 and length >= 4 * n]
        if length <= _MAX_UNFACTORED or not radices:
            return self
        return self._step(radices[-1], sign).factored(sign)

    def _step(self, radix: int, sign: int) -> _Runs:
        x, rest = self.samples, self.length // radix
        digits, matrix = iota(x.builder, radix), self._matrix(expr(radix), radix, sign)
        sums = einsum("brmopi,rpqk->bmoiqk", x.respell(1, [radix, rest]), matrix)
        sums = sums.respell(2, [self.places.dim(0)], 2)
        roots = _roots(iota(x.builder, rest).along(0, 4) * digits, self.length, sign, x.element)
        places = self.places * radix + digits.along(0, 2)
        return _Runs(_times(sums, *roots), places.with_shape([product(places.shape)]))

    def _matrix(self, length: Expr, bins: Index, sign: int) -> Tensor:
        """A transform as a real matrix [sample, its part, the bin's part, bin]."""
        builder, parts = self.samples.builder, self.samples.dim(3)
        exponents = iota(builder, length).along(0, 4) * iota(builder, bins)
        cosine, sine = _roots(exponents, length, sign, self.samples.element)
        turn = iota(builder, 2).along(0, 2) - iota(builder, parts).along(0, 3)
        return where(turn.equals(0), cosine, where(turn > 0, sine, -sine))

    def by_product(self, bins: Index, sign: int) -> Tensor:
        """The first bins of each row, as [row, bin, 2]."""
        # A branch has its memory even if it is not taken, so the matrix's size needs a bound.
        wanted = ceildiv(bins, self.places.dim(0))
        length, count = minimum(self.length, _MAX_PRODUCT), minimum(wanted, _MAX_PRODUCT)
        matrix = self._matrix(length, count, sign).respell(2, [2 * count], 2)
        sums = einsum("bnopi,npk->boik", self.samples.part(1, 0, length), matrix)
        spectra = sums.respell(3, [2, count]).pad([0] * 5, [0, 0, 0, 0, wanted - count])
        return self._in_order(spectra, bins)

    def by_loops(self, bins: Index, sign: int) -> Tensor:
        """As `by_product`."""
        x = self.samples.transpose([0, 2, 4, 3, 1])
        rows = x.respell(0, [product(x.shape[:3])], 3)
        spectra = emit(x.builder, DftOp.of(rows.value, sign=IntAttr(sign)))
        return self._in_order(spectra.respell(0, x.shape[:3]), bins)

    def _in_order(self, spectra: Tensor, bins: Index) -> Tensor:
        """From [row, outer, inner, 2, bin of a run] to [row, bin, 2]."""
        count, each = self.places.dim(0), spectra.dim(-1)
        if count == 1:
            return spectra.respell(1, [], 2).part(2, 0, bins).moved(1, 2)
        builder, flat = spectra.builder, spectra.respell(1, [count * 2 * each], 4)
        offsets = self.places * size(builder, 2 * each) + iota(builder, each).along(0, 2)
        offsets = offsets.with_shape([each * count]).part(0, 0, bins).along(0, 2)
        return take(flat, offsets + iota(builder, 2) * size(builder, each), 1)


def _times(x: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    """The product with cosine + i sine."""
    is_real_part = iota(x.builder, 2).along(0, 2).equals(0)
    return x * cosine + x.part(x.rank - 2, 1, 2, -1) * where(is_real_part, -sine, sine)


def _roots(exponents: Tensor, order: Expr, sign: int, dtype: DType) -> tuple[Tensor, Tensor]:
    """The two parts of exp(sign 2 pi i exponent / order).

    Whole right angles are taken out in integers. So they are exact, and what is left is small.
    """
    builder, real = exponents.builder, dtype if order.names else DType.f64  # a constant affords it
    quarters, count = exponents * (4 * sign), size(builder, order)
    whole = (quarters.cast(real) / count.cast(real)).apply(Fn.ROUND).cast(DType.i32)
    angle = (quarters - whole.cast(DType.i64) * count).cast(real) / count.cast(real) * (math.pi / 2)
    cosine, sine = angle.apply(Fn.COS), angle.apply(Fn.SIN)
    is_odd, is_opposite = (whole.apply(Fn.AND, bit) > 0 for bit in (1, 2))
    cosine, sine = where(is_odd, -sine, cosine), where(is_odd, cosine, sine)
    return where(is_opposite, -cosine, cosine).cast(dtype), where(is_opposite, -sine, sine).cast(
        dtype
    )
