"""Layers that read between the elements of an image, at coordinates that data gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import auto

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Expr, product
from ..control import branch
from ..indexing import full, indices_along, iota, linearize, mirrored, take
from ..sizes import bind, check, size
from ..tensor import Tensor, as_tensor, einsum, where
from .interpolation import (
    FAR_OUTSIDE,
    USUAL_CUBIC,
    Interpolation,
    Taps,
    combine_taps,
    taps_at,
    weight_at,
    weighted,
)
from .modes import Mode
from .windows import Window

_MANY_CHANNELS = 8
"""So many fill a vector."""


class Outside(Mode):
    """What a coordinate outside the image reads."""

    ZEROS = auto()
    BORDER = auto()
    REFLECTION = auto()


class Pooling(Mode):
    AVERAGE = auto()
    MAX = auto()


def grid_sample(
    x: Tensor,
    grid: Tensor,
    interpolation: Interpolation = Interpolation.LINEAR,
    outside: Outside = Outside.ZEROS,
    *,
    align_corners: bool = False,
) -> Tensor:
    """Read x [batch, channels, *dims] at the points of grid [batch, *points, len(dims)].

    A point lists its coordinates from the last dimension to the first. -1 and 1 are the image's
    outer edges or, with `align_corners`, the centres of its first and last elements.
    """
    builder, dims = x.builder, x.shape[2:]
    interpolation, outside = Interpolation(interpolation), Outside(outside)
    real = x.element if x.element.is_float else grid.element
    grid = grid.assume([x.dim(0), *grid.shape[1:-1], len(dims)]).cast(real)
    points = grid.shape[1:-1]
    grid, image = grid.respell(1, [product(points)], len(points)), _flattened(x, 2)
    taps: list[Taps] = []
    for d, dim in enumerate(dims):
        shifted, count = grid.pick(-1, len(dims) - 1 - d) + 1, size(builder, dim)
        if align_corners:
            at = shifted / 2 * (count.cast(real) - 1)
        else:
            at = (shifted * count.cast(real) - 1) / 2
        own = _neighbours(at, interpolation)
        if outside is Outside.BORDER:
            own = Taps(own.indices.clip(0, count - 1), own.weights)
        elif outside is Outside.REFLECTION:
            own = Taps(mirrored(own.indices, count, repeats_edge=not align_corners), own.weights)
        taps.append(own)
    if interpolation is Interpolation.NEAREST:
        offsets = linearize([each.indices.pick(1, 0) for each in taps], dims)
        return take(image, offsets, 2, batch=1).respell(2, points)
    return _sample(image.cast(real), taps, dims).cast(x.element).respell(2, points)


def _flattened(x: Tensor, first: int) -> Tensor:
    return x.respell(first, [product(x.shape[first:])], x.rank - first)


def _neighbours(at: Tensor, interpolation: Interpolation) -> Taps:
    """From [..., points] to [..., tap, points]. Vectors can then run along the points."""
    at = at.clip(-FAR_OUTSIDE, FAR_OUTSIDE).respell(-1, [1], 0)
    if interpolation is Interpolation.NEAREST:
        return Taps(at.apply(Fn.ROUND).cast(DType.i64), full(at.builder, at.shape, 1, at.element))
    radius, cubic = (2, USUAL_CUBIC) if interpolation is Interpolation.CUBIC else (1, None)
    offsets, whole = iota(at.builder, 2 * radius).along(0, 2) - (radius - 1), at.apply(Fn.FLOOR)
    distance = abs(offsets.cast(at.element) - (at - whole))
    return Taps(whole.cast(DType.i64) + offsets, weight_at(distance, cubic))


def _sample(x: Tensor, taps: Sequence[Taps], dims: Sequence[Expr]) -> Tensor:
    """From [*batch, channels, pixels] to [*batch, channels, points], given each dimension's taps.

    A tap outside the image gets the weight 0.
    """
    builder, batch = x.builder, x.rank - 2
    offsets, weights = as_tensor(builder, 0, DType.i64), as_tensor(builder, 1, x.element)
    for d, own in enumerate(taps):
        apart = [own.indices.dim(-2) if other == d else 1 for other in range(len(dims))]
        indices, factors = (each.respell(-2, apart) for each in (own.indices, own.weights))
        is_inside = indices.cast(DType.u64) < size(builder, dims[d], DType.u64)
        offsets += where(is_inside, indices, 0) * size(builder, product(dims[d + 1 :]))
        weights *= where(is_inside, factors, 0)
    count = product(offsets.shape[batch:-1])
    offsets, weights = (each.respell(batch, [count], len(dims)) for each in (offsets, weights))

    def by_elements() -> list[Tensor]:
        values = take(x, offsets, batch + 1, batch)
        return [weighted(values, weights.respell(batch, [1], 0)).sum(-2)]

    def by_rows() -> list[Tensor]:
        """With the channels innermost, one index serves whole vectors."""
        values = take(x.moved(-2, -1), offsets, batch, batch)
        return [weighted(values, weights.respell(batch + 2, [1], 0)).sum(batch).moved(-1, -2)]

    if (x.dim(-2).constant or 0) < _MANY_CHANNELS:
        return by_elements()[0]
    repays_the_copy = size(builder, count * offsets.dim(-1)) >= size(builder, x.dim(-1))
    return branch(repays_the_copy, by_rows, by_elements)[0]


def deformable_conv(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    window: Window,
    bias: Tensor | None = None,
    *,
    mask: Tensor | None = None,
    groups: int = 1,
    offset_groups: int = 1,
) -> Tensor:
    """A convolution in which each tap of each window is moved, and read by linear interpolation.

    The offsets are [batch, offset_groups * taps * len(dims), *result's dims]. The mask has a
    factor for each tap, as [batch, offset_groups * taps, *result's dims].
    """
    message = f"the numbers of groups must be positive, not {groups} and {offset_groups}"
    require(groups > 0 and offset_groups > 0, message)
    batch, channels, *dims = x.shape
    counts, tap_count = window.counts(dims), product(window.shape)
    windows = product(counts)
    offsets = offsets.assume([batch, offset_groups * tap_count * len(dims), *counts])
    offsets = offsets.with_shape([batch, offset_groups, tap_count, len(dims), windows])
    moved = (
        _flattened(offsets.pick(3, d) + at.transpose().cast(x.element), 2)
        for d, at in enumerate(window.tap_indices(x.builder, counts))
    )
    image = x.reshape([batch, offset_groups, channels // offset_groups, product(dims)])
    samples = _sample(image, [_neighbours(at, Interpolation.LINEAR) for at in moved], dims)
    samples = samples.respell(3, [tap_count, windows])
    if mask is not None:
        samples *= mask.reshape([batch, offset_groups, tap_count, windows]).respell(2, [1], 0)
    filters = weights.reshape([groups, weights.shape[0] // groups, weights.dim(1), tap_count])
    samples = samples.reshape([batch, groups, weights.dim(1), tap_count, windows])
    result = einsum("ngctp,gkct->ngkp", samples, filters)
    result = result.with_shape([batch, weights.shape[0], *counts])
    return result if bias is None else result + bias.along(1, x.rank)


def roi_align(
    x: Tensor,
    regions: Tensor,
    images: Tensor,
    bins: tuple[int, int],
    pooling: Pooling = Pooling.AVERAGE,
    *,
    scale: float = 1,
    samples: int | None = None,
    half_pixel: bool = True,
) -> Tensor:
    """Pool regions of x [batch, channels, height, width] to [regions, channels, *bins].

    A region is (left, top, right, bottom), which `scale` turns into pixels, and `images` has the
    number of its image. A bin pools `samples` points along each axis, by default one for each
    pixel. With `half_pixel`, a pixel's centre is half a pixel from its corner. Without, it is at
    the corner, and a region has at least one pixel.
    """
    builder, regions = x.builder, regions.assume([regions.dim(0), 4])
    require(x.rank == 4, f"the input must be [batch, channels, height, width], not {x}")

    def bin_taps(d: int) -> tuple[Taps, Tensor]:
        start, end = (regions.pick(1, i - d).along(0, 3) * scale - 0.5 * half_pixel for i in (1, 3))
        extent = end - start if half_pixel else (end - start).apply(Fn.MAX, 1)
        return _bin_taps(start, extent / bins[d], bins[d], samples, x.shape[2 + d])

    (down, rows), (across, columns) = bin_taps(0), bin_taps(1)
    if samples is None and Pooling(pooling) is Pooling.AVERAGE:
        down, across = _merged(down, rows), _merged(across, columns)
    # The axes are: region, bin down and across, sample down and across, tap, channel.
    down = down.map(lambda t: t.respell(3, [1], 0).respell(2, [1], 0))
    across = across.map(lambda t: t.respell(2, [1], 0).respell(1, [1], 0))
    taps, area = combine_taps([down, across], x.shape[2:]), product(x.shape[2:])
    images = images.assume(regions.shape[:1]).along(0, 6)
    check((images >= 0) & (images < size(builder, x.dim(0))), "a batch index is out of range")
    pixels = x.moved(1, -1).with_shape([x.dim(0) * area, x.dim(1)])
    values = take(pixels, taps.indices + images * size(builder, area), 0)
    values = weighted(values, taps.weights.respell(6, [1], 0))
    rows, columns, total = (n.along(0, 7) for n in (rows, columns, rows * columns))
    if Pooling(pooling) is Pooling.AVERAGE:  # no sample is extra, or its weights are 0
        result = values.sum([3, 4, 5], keepdims=True) / total.apply(Fn.MAX, 1)
    else:  # every region has as many samples as the largest one, so its extra ones are masked
        is_used = indices_along(values, 3).cast(x.element) < rows
        is_used &= indices_along(values, 4).cast(x.element) < columns
        has_samples, candidates = total > 0, where(is_used, values, -math.inf)
        result = where(has_samples, candidates.reduce(ReduceKind.MAX, [3, 4, 5], keepdims=True), 0)
    return result.respell(3, [], 3).moved(-1, 1)


def _bin_taps(
    start: Tensor, width: Tensor, bins: int, samples: int | None, dim: Expr
) -> tuple[Taps, Tensor]:
    """Along one axis: the taps as [region, bin, sample, 2], and each region's samples in a bin."""
    builder, real = start.builder, start.element
    length = size(builder, dim)
    count = width.apply(Fn.CEIL).relu() if samples is None else as_tensor(builder, samples, real)
    (most,) = bind(count.reduce(ReduceKind.MAX).relu(), "a region is too large")
    sample = iota(builder, most, real)
    at = start + iota(builder, bins, real).along(0, 2) * width + (sample + 0.5) * width / count
    taps = taps_at(at.clip(0, (length - 1).cast(real)))
    inside = ((at >= -1) & (at <= length.cast(real))).respell(3, [1], 0)
    return Taps(taps.indices.clip(0, length - 1), where(inside, taps.weights, 0)), count


def _merged(taps: Taps, count: Tensor) -> Taps:
    """One tap for each pixel of a bin, as [region, bin, pixel, 1].

    Samples that are at most a pixel apart share their neighbours, so n of them read n + 1 pixels.
    """
    builder, first = count.builder, taps.indices.reduce(ReduceKind.MIN, [2, 3], keepdims=True)
    is_used = iota(builder, taps.indices.dim(2), count.element).along(0, 2) < count.along(0, 4)
    weights = where(is_used, taps.weights, 0)
    reach = where(weights.equals(0), 0, taps.indices - first)
    (pixels,) = bind(reach.reduce(ReduceKind.MAX).relu() + 1)
    at = iota(builder, pixels).along(0, 3)
    shares = where(reach.respell(2, [1], 0).equals(at), weights.respell(2, [1], 0), 0)
    return Taps(first + at.along(0, 2), shares.sum([3, 4]).respell(3, [1], 0))
