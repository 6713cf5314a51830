"""Adding up windows that overlap, as a sum of shifted copies.

Write a position along an axis as `window * stride + phase`. The first `stride` taps of each window
fall on its own positions, the next `stride` on those of the next window, and so on. So each such
group of taps is the whole result, shifted by some windows, and no index comes from a table.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from ...dialects.index import ZERO, Expr, ceildiv
from ..tensor import Tensor


@dataclass(frozen=True)
class TapGroup:
    """`count` neighbouring taps, of which the first falls `offset` after its window's start."""

    first: int
    count: int
    offset: int


def tap_groups(taps: int, stride: int, dilation: int) -> list[TapGroup]:
    """Groups whose taps fall side by side, within one stride."""
    size = stride if dilation == 1 else 1
    return [TapGroup(t, min(size, taps - t), t * dilation) for t in range(0, taps, size)]


def add_shifted(
    x: Tensor,
    groups: Sequence[Sequence[TapGroup]],
    strides: Sequence[int],
    before: Sequence[Expr],
    dims: Sequence[Expr],
) -> Tensor:
    """From [batch, channels, *taps, *windows] to [batch, channels, *dims]. The first window starts
    `before` the result."""
    rank = len(dims)
    x = x.transpose([0, 1, *(axis for d in range(rank) for axis in (2 + rank + d, 2 + d))])

    def shifted(chosen: Sequence[TapGroup]) -> Tensor:
        term = x
        for d, (group, stride) in enumerate(zip(chosen, strides, strict=True)):
            axis, (shift, phase) = 2 + d, divmod(group.offset, stride)
            term, windows = term.part(axis + 1, group.first, group.count), x.dim(2 + 2 * d)
            total = ceildiv(before[d] + dims[d], stride)
            starts, ends = [ZERO] * term.rank, [ZERO] * term.rank
            starts[axis : axis + 2] = ZERO + shift, ZERO + phase
            ends[axis : axis + 2] = total - shift - windows, ZERO + stride - phase - group.count
            term = term.pad(starts, ends).respell(axis, [total * stride], 2)
            term = term.part(axis, before[d], dims[d])
        return term

    return functools.reduce(Tensor.__add__, map(shifted, itertools.product(*groups)))
