"""ONNX's operators that choose elements by indices, by a mask or by their order."""

from __future__ import annotations

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import product
from ...indexing import (
    arg_extreme,
    checked,
    coordinates,
    cumulate,
    full,
    iota,
    order_of,
    positions,
    scatter,
    scatter_flat,
    size,
    sort,
    sort_keys,
    take,
    take_along,
    true_positions,
)
from ...tensor import Tensor
from ..node import Node, define, operator
from ..undecided import UndecidedError

define({"Gather": lambda n: n[0].gather(n[1], n.attribute("axis"))}, moves=True)


def _within(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The part of `x` that is as large as the indices, except along the axis."""
    require(indices.rank == x.rank, "its indices must have the rank of its data")
    for d in (d for d in range(x.rank) if d != axis and indices.shape[d] != x.shape[d]):
        x.builder.require([x.shape[d] - indices.shape[d]], f"its indices can't be larger than {x}")
        x = x.part(d, 0, indices.shape[d])
    return x


@operator("GatherElements", moves=True)
def _gather_elements(node: Node) -> Tensor:
    x, axis = node[0], node[0].axis(node.attribute("axis"))
    indices = checked(node[1], size(node.builder, x.shape[axis]))
    return take_along(_within(x, indices, axis), indices, axis)


def _tuples(x: Tensor, indices: Tensor, first: int) -> tuple[Tensor, int]:
    """The row-major position of each tuple of indices among the dimensions that it addresses, from
    `first` on; and how many those are."""
    if (length := indices.dim(-1)).names:
        raise UndecidedError("the length of its index tuples decides the rank", length)
    dims, builder = x.shape[first : first + int(length)], x.builder
    require(length == len(dims), f"{indices} has too many indices for {x}")
    strides = builder.sizes([product(dims[d + 1 :]) for d in range(len(dims))])
    return (checked(indices, builder.sizes(dims)) * strides).sum(-1), len(dims)


@operator("GatherND", moves=True)
def _gather_tuples(node: Node) -> Tensor:
    x, batch = node[0], node.attribute("batch_dims", 0)
    require(0 <= batch < min(x.rank, node[1].rank), f"it can't have {batch} batch dimensions")
    places, count = _tuples(x, node[1], batch)
    return take(
        x.respell(batch, [product(x.shape[batch : batch + count])], count), places, batch, batch
    )


def _scatter(node: Node, rows: Tensor, places: Tensor, updates: Tensor) -> Tensor:
    kind = node.choice("reduction", "none", "add", "mul", "max", "min", "mean")
    if kind != "mean":
        return scatter("set" if kind == "none" else kind, rows, places, updates)
    ones = (full(node.builder, [*x.shape[:2], 1], 1, DType.i64) for x in (rows, updates))
    counts = scatter("add", next(ones), places, next(ones))
    wide = rows.element if rows.element.is_float or rows.element is DType.u64 else DType.i64
    total = scatter("add", rows.cast(wide), places, updates.cast(wide))
    counts = counts.cast(wide)
    return ((total if wide.is_float else total - total % counts) / counts).cast(rows.element)


@operator("Scatter", "ScatterElements")
def _scatter_elements(node: Node) -> Tensor:
    x, builder, axis = node[0], node.builder, node[0].axis(node.attribute("axis"))
    indices = checked(node[1], size(builder, x.shape[axis]))
    _within(x, indices, axis)
    places, count = builder.tensor(0, DType.i64), product(indices.shape)
    for d, dim in enumerate(x.shape):
        places = places * size(builder, dim) + (indices if d == axis else positions(indices, d))
    rows, updates = x.with_shape([1, product(x.shape), 1]), node[2].assume(indices.shape)
    return _scatter(
        node, rows, places.with_shape([1, count]), updates.with_shape([1, count, 1])
    ).with_shape(x.shape)


@operator("ScatterND")
def _scatter_tuples(node: Node) -> Tensor:
    x, (places, depth) = node[0], _tuples(node[0], node[1], 0)
    count, width = product(places.shape), product(x.shape[depth:])
    updates = node[2].assume([*places.shape, *x.shape[depth:]]).with_shape([1, count, width])
    rows = x.with_shape([1, product(x.shape[:depth]), width])
    return _scatter(node, rows, places.with_shape([1, count]), updates).with_shape(x.shape)


@operator("TensorScatter", moves=True)
def _update_cache(node: Node) -> Tensor:
    cache, builder, axis = node[0], node.builder, node[0].axis(node.attribute("axis"))
    require(axis > 0, "its axis can't be that of the batch")
    length, count, shape = cache.shape[axis], node[1].dim(axis), cache.shape
    builder.require([length - count], "its update can't be longer than its cache")
    starts = node[2] if node.optional(2) is not None else full(builder, shape[:1], 0, DType.i64)
    places = starts.assume(shape[:1]).along(0, axis + 1) + iota(builder, count)
    if node.choice("mode", "linear", "circular") == "circular":
        places %= size(builder, length)
    builder.check(
        (places >= 0) & (places < size(builder, length)), "its update must lie in its cache"
    )
    batch, width = product(shape[:axis]), product(shape[axis + 1 :])
    places = places.broadcast([*shape[:axis], count]).with_shape([batch, count])
    update = (
        node[1].assume([*shape[:axis], count, *shape[axis + 1 :]]).with_shape([batch, count, width])
    )
    return scatter("set", cache.with_shape([batch, length, width]), places, update).with_shape(
        shape
    )


@operator("ReverseSequence", moves=True)
def _reverse_sequences(node: Node) -> Tensor:
    batch, builder = node.attribute("batch_axis"), node.builder
    require({batch, node.attribute("time_axis")} == {0, 1}, "its two axes must be 0 and 1")
    x = node[0].moved(batch, 0)
    lengths, steps = node[1].assume(x.shape[:1]).along(0, 2), iota(builder, x.dim(1))
    builder.check((lengths >= 0) & (lengths <= size(builder, x.dim(1))), "a length is out of range")
    return take(x, builder.where(steps < lengths, lengths - 1 - steps, steps), 1, 1).moved(0, batch)


@operator("NonZero")
def _nonzero(node: Node) -> Tensor:
    return coordinates(true_positions(node[0].cast(DType.bool)), node[0].shape)


def _chosen_axis(node: Node) -> tuple[Tensor, int]:
    """Without an axis, the input is flattened."""
    x, axis = node[0], node.attribute("axis")
    return (x.with_shape([product(x.shape)]), 0) if axis is None else (x, x.axis(axis))


@operator("Compress", moves=True)
def _compress(node: Node) -> Tensor:
    x, axis = _chosen_axis(node)
    return x.gather(true_positions(node[1]), axis)


@operator("TopK")
def _top(node: Node) -> list[Tensor]:
    x, count = node[0], node.size("K" if node.version >= 10 else "k")
    axis = x.axis(node.attribute("axis"))
    node.builder.require(
        [x.shape[axis] - count], f"it can't take {count} of {x.shape[axis]} elements"
    )
    keys = ~sort_keys(x) if node.attribute("largest", 1) else sort_keys(x)
    if count == 1:
        indices = arg_extreme("min", keys, axis)
    else:
        indices = order_of(keys.moved(axis, -1)).part(-1, 0, count).moved(-1, axis)
    return [take_along(x, indices, axis), indices]


@operator("Unique")
def _unique(node: Node) -> list[Tensor]:
    (x, axis), builder = _chosen_axis(node), node.builder
    count, keys = x.shape[axis], sort_keys(x).moved(axis, 0)
    keys = keys.with_shape([count, product(keys.shape[1:])])
    order, steps = sort(keys.respell(0, [1], 0)).with_shape([count]), iota(builder, count)
    ordered = take(keys, order, 0)
    is_new = (~ordered.equals(take(ordered, steps - 1, 0))).reduce("max", 1) | steps.equals(0)
    starts, groups = true_positions(is_new), cumulate("add", is_new.cast(DType.i64), 0) - 1
    firsts, inverse = take(order, starts, 0), scatter_flat("set", steps, order, groups)
    counts = scatter_flat("add", starts * 0, groups, full(builder, [count], 1, DType.i64))
    if not node.attribute("sorted"):
        as_met = order_of(firsts)
        firsts, counts = take(firsts, as_met, 0), take(counts, as_met, 0)
        inverse = take(scatter_flat("set", as_met, as_met, positions(as_met, 0)), inverse, 0)
    return [take(x, firsts, axis), firsts, inverse, counts]
