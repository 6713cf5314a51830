"""The layers that undo a sliding window: each element is spread over a window of the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...dialects.core.ops import require
from ...dialects.core.syntax import list_text
from ...dialects.index import Expr, Index, ceildiv, exprs, maximum, product, simplify
from ..indexing import full, iota, take
from ..sizes import size
from ..tensor import Tensor, concat, constant, einsum, where
from .overlaps import add_shifted, tap_groups
from .windows import Window


def conv_transpose(
    x: Tensor,
    weights: Tensor,
    window: Window,
    bias: Tensor | None = None,
    *,
    dims: Sequence[Index] | None = None,
    groups: int = 1,
) -> Tensor:
    """The transpose of a convolution, with weights [channels, filters / groups, *window.shape].

    The result's `dims` are by default the smallest that the convolution takes to those of `x`.
    """
    require(groups > 0, f"the number of groups must be positive, not {groups}")
    counts, rank = x.shape[2:], x.rank - 2
    smallest = window.dims_for(counts)
    dims = exprs(smallest if dims is None else dims)
    require(len(dims) == rank, f"the result must have {rank} dimensions, not {list_text(dims)}")
    x.builder.require(dims, f"the result {list_text(dims)} can't be negative")

    channels, filters = weights.shape[0] // groups, weights.shape[1]
    data = x.assume([x.shape[0], channels * groups, *counts]).respell(1, [groups, channels])
    weights = weights.reshape([groups, channels, filters, *window.shape])
    geometry = zip(window.shape, window.strides, window.dilations, window.before, strict=True)
    if all(taps.constant and 1 in (s, gap) and not pad.names for taps, s, gap, pad in geometry):
        result = _by_phases(data.respell(1, [groups * channels], 2), weights, window, dims)
    else:  # one product gives what each element adds to each tap
        windows, taps = "hwdxy"[:rank], "rsquv"[:rank]
        both = "".join(a + b for a, b in zip(windows, taps, strict=True))
        products = einsum(f"ngc{windows},gck{taps}->n{both}gk", data, weights)
        result = _add_overlaps(products.respell(-2, [groups * filters], 2), window, dims)
    return result if bias is None else result + bias.along(1, x.rank)


@dataclass(frozen=True)
class _Phases:
    """Along one dimension, the phases from `first` on that have the same number of taps."""

    first: int
    count: int
    taps: int


def _by_phases(x: Tensor, weights: Tensor, window: Window, dims: Sequence[Expr]) -> Tensor:
    """As plain convolutions, with weights [groups, channels, filters, *window.shape].

    With the stride s, element `i * s + p` of the result is the sum over t of `x[i - t]` times
    `w[t * s + p]`. So each *phase* p is a filter of a convolution with the stride 1. Phases with
    fewer taps get a convolution of their own, since a weight of 0 would spread a NaN.
    """
    groups, filters, rank = weights.shape[0], weights.shape[2], x.rank - 2
    skipped = [pad // s for pad, s in zip(window.before, window.strides, strict=True)]
    starts = [pad % s for pad, s in zip(window.before, window.strides, strict=True)]
    counts = [ceildiv(a + n, s) for a, n, s in zip(starts, dims, window.strides, strict=True)]

    def convolved(chosen: Sequence[_Phases]) -> Tensor:
        """As [batch, groups, filters, count, phase, count, phase, ...]."""
        phases, part = [each.count for each in chosen], weights
        shape = [x.shape[0], groups, filters, *chain(*zip(counts, phases, strict=True))]
        if not all(each.taps for each in chosen):
            return full(x.builder, shape, 0, x.element)
        for d, each in reversed(list(enumerate(chosen))):
            taps = np.arange(each.taps)[::-1] * window.strides[d] + each.first
            indices = np.add.outer(np.arange(each.count), taps)
            part = take(part, constant(x.builder, indices), 3 + d)
        part = part.transpose([0, *range(3, 3 + 2 * rank, 2), 2, 1, *range(4, 4 + 2 * rank, 2)])
        part = part.respell(0, [groups * product(phases) * filters], 2 + rank)
        reaches = [
            (each.taps - 1) * gap for each, gap in zip(chosen, window.dilations, strict=True)
        ]
        before = [reach - skip for reach, skip in zip(reaches, skipped, strict=True)]
        after = [n + skip - old for n, skip, old in zip(counts, skipped, x.shape[2:], strict=True)]
        padding = [simplify(maximum(each, 0)) for each in (*before, *after)]
        y = x.conv(part, padding=padding, dilations=window.dilations, groups=int(groups))
        for d in range(rank):  # what would be negative padding is cut off
            y = y.part(2 + d, padding[d] - before[d], counts[d])
        y = y.with_shape([x.shape[0], groups, *phases, filters, *counts])
        pairs = ((3 + rank + d, 2 + d) for d in range(rank))
        return y.transpose([0, 1, 2 + rank, *chain(*pairs)])

    def joined(chosen: Sequence[_Phases]) -> Tensor:
        if (d := len(chosen)) == rank:
            return convolved(chosen)
        taps, longer = divmod(int(window.shape[d]), stride := window.strides[d])
        kinds = [_Phases(0, longer, taps + 1), _Phases(longer, stride - longer, taps)]
        parts = [joined([*chosen, each]) for each in kinds if each.count]
        return concat(parts, 4 + 2 * d) if len(parts) > 1 else parts[0]

    lengths = [count * stride for count, stride in zip(counts, window.strides, strict=True)]
    result = joined([]).with_shape([x.shape[0], groups * filters, *lengths])
    for d in range(rank):
        result = result.part(2 + d, starts[d], dims[d])
    return result


_MAX_SHIFTED_COPIES = 49
"""Each is a load in the code, so more would be slow to compile."""


def columns_to_image(x: Tensor, window: Window, dims: Sequence[Index]) -> Tensor:
    """From [batch, channels * taps, windows] to [batch, channels, *dims]. Overlaps are summed."""
    counts, taps, rank = window.counts(exprs(dims)), window.shape, len(dims)
    message = f"the window {list_text(taps)} must fit in the image {list_text(dims)}"
    x.builder.require(counts, message)
    x = x.assume([*x.shape[:2], product(counts)])
    expanded = x.reshape([x.shape[0], x.shape[1] // product(taps), *taps, *counts])
    if not any(each.names for each in taps):
        groups = list(map(tap_groups, map(int, taps), window.strides, window.dilations))
        if math.prod(map(len, groups)) <= _MAX_SHIFTED_COPIES:
            return add_shifted(expanded, groups, window.strides, window.before, exprs(dims))
    order = [0, *(axis for d in range(rank) for axis in (2 + rank + d, 2 + d)), 1]
    return _add_overlaps(expanded.transpose(order), window, exprs(dims))


def _add_overlaps(x: Tensor, window: Window, dims: Sequence[Expr]) -> Tensor:
    """From [batch, window, tap, window, tap, ..., channels] to [batch, channels, *dims].

    Each element gathers and sums the taps that fall on it, so nothing is scattered.
    """
    builder = x.builder
    for d, dim in enumerate(dims):
        count, taps = x.shape[d + 1 : d + 3]
        stride, dilation = window.strides[d], window.dilations[d]
        at = (iota(builder, dim) + size(builder, window.before[d])).along(0, 2)
        if dilation == 1:  # only every `stride`-th tap can fall on one element
            tap = at % stride + iota(builder, ceildiv(taps, stride)) * stride
        else:
            tap = iota(builder, taps)
        start = at - tap * dilation
        falls = (start >= 0) & (start % stride).equals(0) & (tap < size(builder, taps))
        offsets = where(falls, start / stride * size(builder, taps) + tap, -1)
        x = take(x.respell(d + 1, [count * taps], 2), offsets, d + 1).sum(d + 2)
    return x.moved(-1, 1)
