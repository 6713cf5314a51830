"""ONNX's operators that read between the elements of an image, at places that data gives."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import Expr, expr, product
from ...indexing import flat_places, full, iota, mirrored, positions, size, take
from ...tensor import Tensor
from ..node import Node, operator
from .windows import window_of

_FAR = 2.0**30
"""A coordinate beyond this is outside any image."""


@dataclass(frozen=True)
class Taps:
    """For each coordinate, the neighbours that make its value, along a new last dimension."""

    indices: Tensor
    weights: Tensor


def taps_at(coordinate: Tensor, cubic: float | None = None, stretch: Tensor | None = None) -> Taps:
    """Linear, or with this coefficient cubic. `stretch`, from 1 up, widens the filter."""
    builder, radius = coordinate.builder, 1 if cubic is None else 2
    at = coordinate.clip(-_FAR, _FAR).respell(coordinate.rank, [1], 0)
    reach = expr(radius) if stretch is None else builder.bind((stretch * radius).apply("ceil"))[0]
    steps = iota(builder, 2 * reach) - size(builder, reach - 1)
    away = abs(steps.cast(at.element) - (at - at.apply("floor")))
    away = away if stretch is None else away / stretch
    if cubic is None:
        weights = (1 - away).relu()
    else:
        near = (away * (cubic + 2) - (cubic + 3)) * away * away + 1
        weights = builder.where(away <= 1, near, (away - 1) * (2 - away).relu() ** 2 * cubic)
    return Taps(at.apply("floor").cast(DType.i64) + steps, weights)


def weighted(values: Tensor, weights: Tensor) -> Tensor:
    """An element of no weight counts for nothing, even if it is infinite."""
    return values.builder.where(weights.equals(0), 0, values * weights)


def _joined(taps: Sequence[Taps], dims: Sequence[Expr]) -> Taps:
    """All combinations of the dimensions' taps, as row-major positions, or -1 outside."""
    rank = len(taps)

    def placed(x: Tensor, d: int) -> Tensor:
        return x.respell(-1, [x.dim(-1) if other == d else 1 for other in range(rank)])

    indices = flat_places([placed(each.indices, d) for d, each in enumerate(taps)], dims)
    weights = functools.reduce(
        Tensor.__mul__, (placed(each.weights, d) for d, each in enumerate(taps))
    )
    count = product(indices.shape[-rank:])
    return Taps(indices.respell(-rank, [count], rank), weights.respell(-rank, [count], rank))


def _sample(x: Tensor, taps: Taps, batch: int) -> Tensor:
    """From [*batch, channels, elements] to [*batch, channels, *coordinates]."""
    values = take(x, taps.indices, batch + 1, batch)
    return weighted(values, taps.weights.respell(batch, [1], 0)).sum(-1)


@operator("GridSample")
def _grid_sample(node: Node) -> Tensor:
    x, builder, dims, aligned = (
        node[0],
        node.builder,
        node[0].shape[2:],
        node.attribute("align_corners"),
    )
    mode = node.choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
    padding = node.choice("padding_mode", "zeros", "border", "reflection")
    real = x.element if x.element.is_float else node[1].element
    grid = node[1].assume([x.dim(0), *node[1].shape[1:-1], len(dims)]).cast(real)
    taps: list[Taps] = []
    for d, dim in enumerate(dims):
        unit, count = grid.pick(-1, len(dims) - 1 - d) + 1, size(builder, dim)
        at = unit / 2 * (count.cast(real) - 1) if aligned else (unit * count.cast(real) - 1) / 2
        if mode == "nearest":
            index = at.apply("round").clip(-_FAR, _FAR).cast(DType.i64).respell(at.rank, [1], 0)
            own = Taps(index, full(builder, index.shape, 1, real))
        else:
            own = taps_at(at, -0.75 if "cubic" in mode else None)
        if padding == "border":
            own = Taps(own.indices.clip(0, count - 1), own.weights)
        elif padding == "reflection":
            own = Taps(mirrored(own.indices, count, repeats_edge=not aligned), own.weights)
        taps.append(own)
    image, joined = x.respell(2, [product(dims)], len(dims)), _joined(taps, dims)
    if mode == "nearest":
        return take(image, joined.indices.pick(-1, 0), 2, 1)
    return _sample(image.cast(real), joined, 1).cast(x.element)


@operator("DeformConv")
def _deformed_conv(node: Node) -> Tensor:
    x, weights, builder = node[0], node[1], node.builder
    (batch, channels, *dims), shape = x.shape, weights.shape[2:]
    groups, shifts, window = (
        node.attribute("group"),
        node.attribute("offset_group"),
        window_of(node, shape),
    )
    require(groups > 0 and shifts > 0, "its groups must be positive")
    counts = window.positions(dims, shape)
    cells = [batch, shifts, product(shape), product(counts)]
    offsets = node[2].assume([batch, shifts * product(shape) * len(dims), *counts])
    offsets = offsets.with_shape([*cells[:3], len(dims), cells[3]])
    places = enumerate(window.places(builder, counts, shape))
    taps = _joined(
        [taps_at(offsets.pick(3, d) + at.transpose().cast(x.element)) for d, at in places], dims
    )
    samples = _sample(x.reshape([batch, shifts, channels // shifts, product(dims)]), taps, 2)
    if (mask := node.optional(4)) is not None:
        samples *= mask.reshape(cells).respell(2, [1], 0)
    depth = product(weights.shape[1:])
    filters = weights.reshape([groups, weights.shape[0] // groups, depth])
    result = builder.einsum(
        "ngcp,gkc->ngkp", samples.reshape([batch, groups, depth, cells[3]]), filters
    )
    result = result.with_shape([batch, weights.shape[0], *counts])
    return result if node.optional(3) is None else result + node[3].along(1, x.rank)


def _region_taps(node: Node, regions: Tensor, d: int) -> tuple[Taps, Tensor]:
    """Along one dimension, as [region, bin, sample, 2]; and each region's samples for a bin."""
    builder, real, dim = node.builder, regions.element, size(node.builder, node[0].shape[2 + d])
    bins = node.attribute(("output_height", "output_width")[d])
    centred = node.attribute("coordinate_transformation_mode") == "half_pixel"
    start, end = (
        regions.pick(1, i - d).along(0, 3) * node.attribute("spatial_scale") - 0.5 * centred
        for i in (1, 3)
    )
    step = (end - start if centred else (end - start).apply("max", 1)) / bins
    ratio = node.attribute("sampling_ratio")
    count = builder.tensor(ratio, real) if ratio > 0 else step.apply("ceil").relu()
    (most,) = builder.bind(count.reduce("max").relu(), "a region is too large")
    sample = iota(builder, most, real)
    at = start + iota(builder, bins, real).along(0, 2) * step + (sample + 0.5) * step / count
    taps = taps_at(at.clip(0, (dim - 1).cast(real)))
    inside = ((at >= -1) & (at <= dim.cast(real))).respell(3, [1], 0)
    return Taps(taps.indices.clip(0, dim - 1), builder.where(inside, taps.weights, 0)), count


@operator("RoiAlign")
def _align_regions(node: Node) -> Tensor:
    x, builder, regions = node[0], node.builder, node[1].assume([node[1].dim(0), 4])
    require(x.rank == 4, "it needs four dimensions")
    (down, rows), (across, columns) = (_region_taps(node, regions, d) for d in (0, 1))
    # The axes are region, bin down and across, sample down and across, tap, and channel.
    down = Taps(*(t.respell(3, [1], 0).respell(2, [1], 0) for t in (down.indices, down.weights)))
    across = Taps(
        *(t.respell(2, [1], 0).respell(1, [1], 0) for t in (across.indices, across.weights))
    )
    taps, area = _joined([down, across], x.shape[2:]), product(x.shape[2:])
    images = node[2].assume(regions.shape[:1]).along(0, 6)
    builder.check(
        (images >= 0) & (images < size(builder, x.dim(0))), "a batch index is out of range"
    )
    pixels = x.moved(1, -1).with_shape([x.dim(0) * area, x.dim(1)])
    values = take(pixels, taps.indices + images * size(builder, area), 0)
    values = weighted(values, taps.weights.respell(6, [1], 0))
    rows, columns, total = (n.along(0, 7) for n in (rows, columns, rows * columns))
    counts = (positions(values, 3).cast(x.element) < rows) & (
        positions(values, 4).cast(x.element) < columns
    )
    if node.choice("mode", "avg", "max") == "avg":
        result = builder.where(counts, values, 0).sum([3, 4, 5], True) / total.apply("max", 1)
    else:
        result = builder.where(
            total > 0, builder.where(counts, values, -math.inf).reduce("max", [3, 4, 5], True), 0
        )
    return result.respell(3, [], 3).moved(-1, 1)
