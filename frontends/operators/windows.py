"""Layers that slide a window over [batch, channels, *dims].

A tap is one element of a window.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.core.syntax import list_text
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import (
    ZERO,
    Expr,
    Index,
    Shape,
    ceildiv,
    exprs,
    maximum,
    minimum,
    product,
    simplify,
)
from ..indexing import (
    delinearize,
    first_true,
    full,
    indices_along,
    iota,
    linearize,
    scatter_flat,
    take,
)
from ..op_builder import OpBuilder
from ..sizes import check, size
from ..tensor import Tensor, where


@dataclass(frozen=True)
class Window:
    """The geometry of a sliding window. Each field has one entry for each of the `dims`."""

    shape: Shape
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[Expr]
    after: Sequence[Expr]
    overhang: Sequence[Expr]
    """How far the last window reaches beyond the padding: see `rounded_up`."""

    @classmethod
    def of(
        cls,
        shape: Sequence[Index],
        *,
        strides: int | Sequence[int] = 1,
        padding: Index | Sequence[Index] = 0,
        dilations: int | Sequence[int] = 1,
    ) -> Self:
        """The options are those of `Tensor.conv`."""
        rank = len(shape)
        steps, gaps = (
            [n] * rank if isinstance(n, int | np.integer) else n for n in (strides, dilations)
        )
        pads = exprs([padding] * rank if isinstance(padding, Index | np.integer) else padding)
        pads = pads * 2 if len(pads) == rank else pads
        require(
            len(steps) == len(gaps) == len(pads) / 2 == rank,
            f"a window of {rank} dimensions can't have the strides {strides}, "
            f"the dilations {dilations} and the padding {padding}",
        )
        message = f"the strides {strides} and the dilations {dilations} must be positive"
        require(min([*steps, *gaps, 1]) >= 1, message)
        return cls(exprs(shape), steps, gaps, pads[:rank], pads[rank:], [ZERO] * rank)

    def padded_to_same(self, dims: Sequence[Expr], *, extra_before: bool = False) -> Self:
        """With the padding that gives ceil(dim / stride) windows.

        Where that is odd, the extra element goes after the data, unless `extra_before` is set.
        """
        totals = [
            simplify(maximum((ceildiv(dim, stride) - 1) * stride + span - dim, 0))
            for dim, stride, span in zip(self._fitting(dims), self.strides, self.spans, strict=True)
        ]
        return self.padded_by(totals, extra_before)

    def padded_by(self, totals: Sequence[Expr], extra_before: bool) -> Self:
        """With so much padding in each dimension, shared evenly between its two ends."""
        less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
        before, after = (more, less) if extra_before else (less, more)
        return replace(self, before=before, after=after)

    def rounded_up(self, dims: Sequence[Expr]) -> Self:
        """With a last window that hangs over the end, unless that would start in the padding."""
        overhang: list[Expr] = []
        for d, (dim, span) in enumerate(zip(self._fitting(dims), self.spans, strict=True)):
            padded, stride = dim + self.before[d] + self.after[d], self.strides[d]
            last = minimum(ceildiv(padded - span, stride), (dim + self.before[d] - 1) // stride)
            overhang.append(simplify(maximum(last * stride + span - padded, 0)))
        return replace(self, overhang=overhang)

    @property
    def spans(self) -> list[Expr]:
        """How many elements a window reaches over, with the gaps between its taps."""
        return [(n - 1) * gap + 1 for n, gap in zip(self.shape, self.dilations, strict=True)]

    @property
    def padding(self) -> list[Expr]:
        """As `graph.conv` and `graph.pool` take it."""
        return [*self.before, *(a + b for a, b in zip(self.after, self.overhang, strict=True))]

    def counts(self, dims: Sequence[Expr]) -> list[Expr]:
        """How many windows there are along each dimension."""
        return [
            (dim + self.before[d] + self.after[d] - self.spans[d]) // self.strides[d] + 1
            for d, dim in enumerate(self._fitting(dims))
        ]

    def dims_for(self, counts: Sequence[Expr]) -> list[Expr]:
        """The smallest dimensions that have so many windows."""
        return [
            (count - 1) * self.strides[d] + self.spans[d] - self.before[d] - self.after[d]
            for d, count in enumerate(self._fitting(counts))
        ]

    def tap_indices(self, builder: OpBuilder, counts: Sequence[Expr]) -> list[Tensor]:
        """For each dimension, the index of each tap of each window, as [windows, taps]."""
        windows, taps = (delinearize(iota(builder, product(n)), n) for n in (counts, self.shape))
        return [
            (windows[d] * self.strides[d] - size(builder, self.before[d])).along(0, 2)
            + taps[d] * self.dilations[d]
            for d in range(len(counts))
        ]

    def _fitting(self, dims: Sequence[Expr]) -> Sequence[Expr]:
        message = f"the window {list_text(self.shape)} can't slide over {list_text(dims)}"
        require(len(dims) == len(self.shape), message)
        return dims


def conv(
    x: Tensor, weights: Tensor, window: Window, bias: Tensor | None = None, *, groups: int = 1
) -> Tensor:
    """`Tensor.conv`, with its geometry as a `Window`."""
    strides, padding, dilations = window.strides, window.padding, window.dilations
    return x.conv(
        weights, bias, strides=strides, padding=padding, dilations=dilations, groups=groups
    )


def pool(x: Tensor, kind: ReduceKind, window: Window) -> Tensor:
    """`Tensor.pool`, with its geometry as a `Window`."""
    strides, padding, dilations = window.strides, window.padding, window.dilations
    return x.pool(kind, window.shape, strides=strides, padding=padding, dilations=dilations)


def max_pool_with_offsets(
    x: Tensor, window: Window, *, column_major: bool = False
) -> tuple[Tensor, Tensor]:
    """Each window's maximum, and the offset in `x` of the first element that has it.

    With `column_major`, offsets within a channel count as if its dimensions were reversed.
    """
    builder, dims, largest = x.builder, x.shape[2:], pool(x, ReduceKind.MAX, window)
    indices = window.tap_indices(builder, largest.shape[2:])
    taps = linearize(indices, dims)
    values = take(x.respell(2, [product(dims)], len(dims)), taps, 2)
    is_largest = values.equals(largest.respell(2, [taps.dim(0), 1], len(dims)))
    is_largest = (is_largest | ~values.equals(values)) & (taps >= 0)
    offsets = linearize(indices[::-1], dims[::-1]) if column_major else taps
    channels = iota(builder, product(x.shape[:2])).with_shape([*x.shape[:2], 1, 1])
    starts = channels * size(builder, product(dims))
    is_first = indices_along(is_largest, 3).equals(first_true(is_largest, 3))
    return largest, where(is_first, starts + offsets, 0).sum(3).with_shape(largest.shape)


def average_pool(x: Tensor, window: Window, *, count_padding: bool = False) -> Tensor:
    """With `count_padding`, the padding counts as zeros. The overhang never counts."""
    if not count_padding:
        return pool(x, ReduceKind.MEAN, window)
    padded = [sum(row, ZERO) for row in zip(x.shape[2:], window.before, window.after, strict=False)]
    ones = full(x.builder, [1, 1, *padded], 1, x.element)
    none = [ZERO] * len(window.shape)
    counts = pool(ones, ReduceKind.ADD, replace(window, before=none, after=none))
    return pool(x, ReduceKind.ADD, window) / counts


def lp_pool(x: Tensor, window: Window | None, p: float = 2) -> Tensor:
    """The p-norm of each window or, without one, of each whole channel."""
    powers = abs(x) ** p
    if window is None:
        sums = powers.sum(range(2, x.rank), keepdims=True)
    else:
        sums = pool(powers, ReduceKind.ADD, window)
    return sums.apply(Fn.SQRT) if p == 2 else sums ** (1 / p)


def max_unpool(
    x: Tensor, offsets: Tensor, window: Window, shape: Sequence[Index] | None = None
) -> Tensor:
    """Put what `max_pool_with_offsets` gave back into zeros, by default of the smallest shape."""
    builder, smallest = x.builder, [*x.shape[:2], *window.dims_for(x.shape[2:])]
    offsets, count = offsets.assume(x.shape), size(builder, product(shape or smallest), DType.u64)
    check(offsets.cast(DType.u64) < count, "an index is out of range")
    offsets = offsets.cast(DType.i64)
    zeros = full(builder, shape or smallest, 0, x.element)
    return scatter_flat(
        ReduceKind.SET, zeros, offsets, x, _windows_over(zeros, window, x.shape[2:])
    )


def _windows_over(x: Tensor, window: Window, counts: Sequence[Expr]) -> Tensor:
    """For each element of `x`, the offsets in the pooled tensor of the windows that may cover it.

    A target that can't scatter lets each element search these for its update.
    """
    builder, spatial = x.builder, len(window.shape)
    rank = 2 * spatial + 1
    found = iota(builder, x.shape[0] * x.shape[1]).along(0, rank)
    for d, stride in enumerate(window.strides):
        last = (iota(builder, x.shape[2 + d]) + size(builder, window.before[d])) / stride
        back = iota(builder, ceildiv(window.shape[d], stride)).along(1 + spatial + d, rank)
        found = found * size(builder, counts[d]) + (last.along(1 + d, rank) - back)
    return found.with_shape([product(x.shape), product(found.shape[1 + spatial :])])
