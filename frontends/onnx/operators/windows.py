"""ONNX's convolutions and pools, and the operators that undo them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ....dialects.core.ops import require
from ....dialects.index import (
    ZERO,
    Expr,
    Index,
    ceildiv,
    exprs,
    maximum,
    minimum,
    product,
    simplify,
)
from ...builder import GraphBuilder
from ...indexing import (
    checked,
    coordinates,
    first_true,
    flat_places,
    full,
    iota,
    positions,
    scatter_flat,
    size,
    take,
)
from ...tensor import Tensor
from ..node import Node, define, operator


def _spatial(x: Tensor) -> range:
    return range(2, x.rank)


@dataclass(frozen=True)
class Window:
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[Expr]
    after: Sequence[Expr]
    overhang: Sequence[Expr]
    """What `ceil_mode` adds to the padding after each dimension."""

    @property
    def padding(self) -> list[Expr]:
        return [*self.before, *(a + b for a, b in zip(self.after, self.overhang, strict=True))]

    def positions(self, dims: Sequence[Expr], shape: Sequence[Index]) -> list[Expr]:
        """How many windows there are along each dimension."""
        return [
            (dim + self.before[d] + self.after[d] - (shape[d] - 1) * self.dilations[d] - 1)
            // self.strides[d]
            + 1
            for d, dim in enumerate(dims)
        ]

    def spread(self, counts: Sequence[Expr], shape: Sequence[Index]) -> list[Expr]:
        """The smallest dimensions that have so many windows."""
        return [
            (count - 1) * self.strides[d]
            + (shape[d] - 1) * self.dilations[d]
            + 1
            - self.before[d]
            - self.after[d]
            for d, count in enumerate(counts)
        ]

    def places(
        self, builder: GraphBuilder, counts: Sequence[Expr], shape: Sequence[Index]
    ) -> list[Tensor]:
        """For each dimension, the index of each tap of each window, as [windows, taps]."""
        windows, taps = (coordinates(iota(builder, product(n)), n) for n in (counts, shape))
        return [
            (windows.pick(0, d) * self.strides[d] - size(builder, self.before[d])).along(0, 2)
            + taps.pick(0, d) * self.dilations[d]
            for d in range(len(counts))
        ]

    def pool(self, x: Tensor, kind: str, shape: Sequence[Index], padding: Sequence[Expr]) -> Tensor:
        return x.pool(kind, shape, strides=self.strides, padding=padding, dilations=self.dilations)


def window_of(node: Node, shape: Sequence[Index], dims: Sequence[Expr] | None = None) -> Window:
    dims = node[0].shape[2:] if dims is None else dims
    rank = len(dims)
    strides = node.attribute("strides", [1] * rank)
    dilations = node.attribute("dilations", [1] * rank)
    pads, mode = exprs(node.attribute("pads", [0] * 2 * rank)), node.attribute("auto_pad", "NOTSET")
    lengths = {len(shape), len(strides), len(dilations), len(pads) / 2}
    require(lengths == {rank}, f"its window must have {rank} dimensions")
    require(min([*strides, *dilations, 1]) >= 1, "its strides and dilations must be positive")
    require(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"auto_pad is {mode!r}")

    rows: list[tuple[Expr, Expr, Expr]] = []
    for d, (dim, stride) in enumerate(zip(dims, strides, strict=True)):
        span = (shape[d] - 1) * dilations[d] + 1
        before, after = (pads[d], pads[rank + d]) if mode == "NOTSET" else (ZERO, ZERO)
        overhang = ZERO
        if mode.startswith("SAME"):
            total = simplify(maximum((ceildiv(dim, stride) - 1) * stride + span - dim, 0))
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            after = total - before
        elif node.attribute("ceil_mode") and mode == "NOTSET":
            # The last window may hang over the end, but may not start in the padding.
            padded = dim + before + after
            last = minimum(ceildiv(padded - span, stride), (dim + before - 1) // stride)
            overhang = simplify(maximum(last * stride + span - padded, 0))
        rows.append((before, after, overhang))
    return Window(strides, dilations, *([row[i] for row in rows] for i in range(3)))


def convolve(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    window = window_of(node, weights.shape[2:])
    return x.conv(
        weights,
        bias,
        strides=window.strides,
        padding=window.padding,
        dilations=window.dilations,
        groups=node.attribute("group"),
    )


@operator("MaxPool")
def _max_pool(node: Node) -> list[Tensor]:
    x, builder, shape = node[0], node.builder, node.attribute("kernel_shape")
    window = window_of(node, shape)
    largest = window.pool(x, "max", shape, window.padding)
    if not node.wants(1):
        return [largest]
    dims, places = x.shape[2:], window.places(builder, largest.shape[2:], shape)
    taps = flat_places(places, dims)
    values = take(x.respell(2, [product(dims)], len(dims)), taps, 2)
    wins = values.equals(largest.respell(2, [taps.dim(0), 1], len(dims)))
    wins = (wins | ~values.equals(values)) & (taps >= 0)
    stored = flat_places(places[::-1], dims[::-1]) if node.attribute("storage_order") else taps
    planes = iota(builder, product(x.shape[:2])).with_shape([*x.shape[:2], 1, 1]) * size(
        builder, product(dims)
    )
    first = positions(wins, 3).equals(first_true(wins, 3))
    return [largest, builder.where(first, planes + stored, 0).sum(3).with_shape(largest.shape)]


@operator("AveragePool")
def _average_pool(node: Node) -> Tensor:
    x, shape = node[0], node.attribute("kernel_shape")
    window = window_of(node, shape)
    if not node.attribute("count_include_pad"):
        return window.pool(x, "mean", shape, window.padding)
    spaced = (
        -over for over, step in zip(window.overhang, window.dilations, strict=True) if step > 1
    )
    node.builder.require(
        spaced, "ONNX and its runtimes count a dilated window that overhangs differently"
    )
    # The declared padding counts as data, but the overhang does not.
    padded = [sum(row, ZERO) for row in zip(x.shape[2:], window.before, window.after, strict=True)]
    ones = node.builder.tensor(1, x.element).broadcast([1, 1, *padded])
    counts = window.pool(ones, "add", shape, [*[ZERO] * len(padded), *window.overhang])
    return window.pool(x, "add", shape, window.padding) / counts


def _norm(node: Node, total: Callable[[Tensor], Tensor]) -> Tensor:
    power = node.attribute("p")
    sums = total(abs(node[0]) ** power)
    return sums.apply("sqrt") if power == 2 else sums ** (1 / power)


@operator("LpPool")
def _norm_pool(node: Node) -> Tensor:
    shape = node.attribute("kernel_shape")
    window = window_of(node, shape)
    return _norm(node, lambda x: window.pool(x, "add", shape, window.padding))


define(
    {
        "Conv": lambda n: convolve(n, n[0], n[1], n.optional(2)),
        "GlobalAveragePool": lambda n: n[0].mean(_spatial(n[0]), keepdims=True),
        "GlobalMaxPool": lambda n: n[0].reduce("max", _spatial(n[0]), keepdims=True),
        "GlobalLpPool": lambda n: _norm(n, lambda x: x.sum(_spatial(x), keepdims=True)),
    }
)


@operator("MaxUnpool", moves=True)
def _unpool(node: Node) -> Tensor:
    x, builder, shape = node[0], node.builder, node.attribute("kernel_shape")
    window = window_of(node, shape)
    full_shape = node.sizes("output_shape") or [*x.shape[:2], *window.spread(x.shape[2:], shape)]
    places = checked(node[1].assume(x.shape), size(builder, product(full_shape)))
    result = full(builder, full_shape, 0, x.element)
    return scatter_flat("set", result, places, x, _windows_over(result, window, shape, x.shape[2:]))


def _windows_over(x: Tensor, window: Window, taps: Sequence[int], counts: Sequence[Expr]) -> Tensor:
    """For each element, the positions in the pooled tensor of the windows that may hold it."""
    builder, rank = x.builder, 2 * len(taps) + 1
    found = iota(builder, x.shape[0] * x.shape[1]).along(0, rank)
    for d, stride in enumerate(window.strides):
        last = (iota(builder, x.shape[2 + d]) + size(builder, window.before[d])) / stride
        back = iota(builder, ceildiv(taps[d], stride)).along(1 + len(taps) + d, rank)
        found = found * size(builder, counts[d]) + (last.along(1 + d, rank) - back)
    return found.with_shape([product(x.shape), product(found.shape[1 + len(taps) :])])


def _add_overlaps(cells: Tensor, window: Window, dims: Sequence[Expr]) -> Tensor:
    """From [batch, position, tap, position, tap, ..., channels] to [batch, channels, *dims]: each
    element is the sum of the taps that fall on it."""
    builder = cells.builder
    for d, dim in enumerate(dims):
        count, taps = cells.shape[d + 1 : d + 3]
        stride, dilation = window.strides[d], window.dilations[d]
        at = (iota(builder, dim) + size(builder, window.before[d])).along(0, 2)
        if dilation == 1:
            tap = at % stride + iota(builder, ceildiv(taps, stride)) * stride
        else:
            tap = iota(builder, taps)
        start = at - tap * dilation
        falls = (start >= 0) & (start % stride).equals(0) & (tap < size(builder, taps))
        places = builder.where(falls, start / stride * size(builder, taps) + tap, -1)
        cells = take(cells.respell(d + 1, [count * taps], 2), places, d + 1).sum(d + 2)
    return cells.moved(-1, 1)


@operator("ConvTranspose")
def _transposed_conv(node: Node) -> Tensor:
    x, weights, builder, groups = node[0], node[1], node.builder, node.attribute("group")
    taps, counts, rank = weights.shape[2:], x.shape[2:], x.rank - 2
    window, mode = window_of(node, taps), node.attribute("auto_pad")
    extra = node.attribute("output_padding", [0] * rank)
    require(groups > 0 and len(extra) == rank, "its group or its output_padding is invalid")
    wanted = node.attribute("output_shape")
    if wanted is None and mode.startswith("SAME"):
        wanted = [count * stride for count, stride in zip(counts, window.strides, strict=True)]
    if wanted is not None:
        window = replace(window, before=[ZERO] * rank, after=[ZERO] * rank)
    dims = [dim + more for dim, more in zip(window.spread(counts, taps), extra, strict=True)]
    if wanted is not None:
        totals = [
            simplify(maximum(dim - n, 0)) for dim, n in zip(dims, wanted[-rank:], strict=True)
        ]
        before = [total // 2 if mode == "SAME_UPPER" else total - total // 2 for total in totals]
        window, dims = replace(window, before=before), exprs(wanted[-rank:])
    builder.require(dims, f"its result {list(dims)} can't be negative")

    channels, filters = weights.shape[0] // groups, weights.shape[1]
    data = x.assume([x.shape[0], channels * groups, *counts]).respell(1, [groups, channels])
    places, offsets = "hwdxy"[:rank], "rsquv"[:rank]
    cells = "".join(a + b for a, b in zip(places, offsets, strict=True))
    equation = f"ngc{places},gck{offsets}->n{cells}gk"
    products = builder.einsum(equation, data, weights.reshape([groups, channels, filters, *taps]))
    result = _add_overlaps(products.respell(-2, [groups * filters], 2), window, dims)
    return result if node.optional(2) is None else result + node[2].along(1, x.rank)


@operator("Col2Im")
def _columns_to_image(node: Node) -> Tensor:
    x, dims, taps = node[0], node.sizes("image_shape") or [], node.sizes("block_shape") or []
    window, rank = window_of(node, taps, dims), len(dims)
    counts = window.positions(dims, taps)
    node.builder.require(counts, f"the blocks {taps} must fit in the image {dims}")
    split = x.assume([*x.shape[:2], product(counts)]).reshape(
        [x.shape[0], x.shape[1] // product(taps), *taps, *counts]
    )
    order = [0, *(axis for d in range(rank) for axis in (2 + rank + d, 2 + d)), 1]
    return _add_overlaps(split.transpose(order), window, dims)
