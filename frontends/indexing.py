"""Building the graph's index arithmetic: gathers, scatters, sums along an axis, and sorts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..dialects import graph
from ..dialects.core.attributes import IntAttr, NumberAttr, WordAttr
from ..dialects.core.dtypes import DType
from ..dialects.core.types import TensorType
from ..dialects.index import Index, expr, product
from ..dialects.interpreter.named import GATHER_FAILURE
from ..dialects.loop.floats import FORMATS
from .builder import GraphBuilder
from .tensor import Tensor


def iota(builder: GraphBuilder, count: Index, dtype: DType = DType.i64) -> Tensor:
    return builder.emit(graph.IotaOp.of(type=TensorType.of(DType.i64, [count]))).cast(dtype)


def positions(x: Tensor, axis: int) -> Tensor:
    """Each element's index along an axis, shaped to broadcast against `x`."""
    return iota(x.builder, x.dim(axis)).along(axis, x.rank)


def size(builder: GraphBuilder, value: Index, dtype: DType = DType.i64) -> Tensor:
    return builder.sizes(expr(value)).cast(dtype)


def full(builder: GraphBuilder, shape: Sequence[Index], value: float, dtype: DType) -> Tensor:
    return builder.tensor(value, dtype).broadcast(shape)


def stack(tensors: Sequence[Tensor], axis: int) -> Tensor:
    axis = tensors[0].axis(axis, tensors[0].rank + 1)
    return tensors[0].builder.concat([each.respell(axis, [1], 0) for each in tensors], axis)


def take(x: Tensor, indices: Tensor, axis: int, batch: int = 0, fill: float = 0) -> Tensor:
    """A gather that checks nothing: an index outside gives `fill`."""
    indices = indices.assume([*x.shape[:batch], *indices.shape[batch:]])
    options = {
        "axis": IntAttr(x.axis(axis)),
        "batch": IntAttr(batch) if batch else None,
        "fill": NumberAttr.of(x.element.exactly(fill)),
    }
    return x.builder.emit(graph.GatherOp.of(x.value, indices.value, type=None, **options))


def take_along(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """One element of `x` for each index. The two differ in shape only along the axis."""
    last = x.rank - 1
    return take(x.moved(axis, last), indices.moved(axis, last), last, last).moved(last, axis)


def checked(indices: Tensor, count: Tensor) -> Tensor:
    """Indices from 0 to `count`, from ones that may count from the end. Others fail the run."""
    builder = indices.builder
    if indices.element.is_signed:
        indices = builder.where(
            indices < 0, indices.cast(DType.i64) + count, indices.cast(DType.i64)
        )
    builder.check(indices.cast(DType.u64) < count.cast(DType.u64), GATHER_FAILURE)
    return indices.cast(DType.i64)


def flat_places(indices: Sequence[Tensor], dims: Sequence[Index]) -> Tensor:
    """The row-major positions of indices that broadcast together, or -1 where one is outside."""
    builder = indices[0].builder
    flat, inside = builder.tensor(0, DType.i64), builder.constant(True)
    for index, dim in zip(indices, dims, strict=True):
        flat = flat * size(builder, dim) + index
        inside &= (index >= 0) & (index < size(builder, dim))
    return builder.where(inside, flat, -1)


def mirrored(indices: Tensor, count: Tensor, repeats_edge: bool) -> Tensor:
    """Indices of any size, reflected at both ends until they are from 0 to `count`."""
    period = (count * 2 if repeats_edge else count * 2 - 2).apply("max", 1)
    inside = indices % period
    return inside.apply("min", period - int(repeats_edge) - inside)


def scatter(kind: str, x: Tensor, indices: Tensor, updates: Tensor, *likely: Tensor) -> Tensor:
    """With the shapes of `graph.scatter`."""
    if x.element is DType.bool and kind != "set":
        kind = "max" if kind in ("add", "max") else "min"
        return scatter(kind, x.cast(DType.u8), indices, updates.cast(DType.u8)).cast(DType.bool)
    operands = (each.value for each in (x, indices, updates, *likely))
    return x.builder.emit(graph.ScatterOp.of(*operands, kind=WordAttr(kind)))


def scatter_flat(kind: str, x: Tensor, indices: Tensor, updates: Tensor, *likely: Tensor) -> Tensor:
    """Single elements, at row-major positions."""
    count = product(indices.shape)
    rows = x.with_shape([1, product(x.shape), 1])
    indices, updates = indices.with_shape([1, count]), updates.with_shape([1, count, 1])
    return scatter(kind, rows, indices, updates, *likely).with_shape(x.shape)


def cumulate(kind: str, x: Tensor, axis: int) -> Tensor:
    axis = x.axis(axis)
    rows = x.with_shape([product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])])
    return x.builder.emit(graph.CumulateOp.of(rows.value, kind=WordAttr(kind))).with_shape(x.shape)


def sort_keys(x: Tensor) -> Tensor:
    """Integers in the same order as the elements. The two zeros are equal, and NaN is last."""
    if x.element is DType.u64:
        return x.bitcast(DType.i64).apply("xor", np.iinfo(np.int64).min)
    if not x.element.is_float:
        return x.cast(DType.i64)
    where, bits = x.builder.where, abs(x).bitcast(FORMATS[x.element].integer).cast(DType.i64)
    return where(x.apply("is_nan"), np.iinfo(np.int64).max, where(x < 0, -bits, bits))


def sort(keys: Tensor) -> Tensor:
    """With the shapes of `graph.sort`."""
    return keys.builder.emit(graph.SortOp.of(keys.value))


def order_of(keys: Tensor) -> Tensor:
    """The indices that sort the last axis."""
    return sort(keys.with_shape([product(keys.shape[:-1]), keys.dim(-1), 1])).with_shape(keys.shape)


def first_true(mask: Tensor, axis: int, last: bool = False) -> Tensor:
    """The index along an axis, which stays as a dimension of 1."""
    builder = mask.builder
    none = builder.tensor(-1, DType.i64) if last else size(builder, mask.dim(axis))
    return builder.where(mask, positions(mask, axis), none).reduce(
        "max" if last else "min", axis, True
    )


def arg_extreme(kind: str, x: Tensor, axis: int, last: bool = False) -> Tensor:
    """Where the `max` or `min` is, or a NaN, which wins both."""
    found = x.equals(x.reduce(kind, axis, keepdims=True))
    return first_true(found | x.apply("is_nan") if x.element.is_float else found, axis, last)


def true_positions(mask: Tensor) -> Tensor:
    """The row-major positions of the true elements. Their count is bound at run time."""
    builder, total = mask.builder, product(mask.shape)
    flat = mask.with_shape([total])
    (count,) = builder.bind(flat.cast(DType.i64).sum())
    places = builder.where(flat, cumulate("add", flat.cast(DType.i64), 0) - 1, -1)
    return scatter_flat("set", full(builder, [count], 0, DType.i64), places, iota(builder, total))


def coordinates(flat: Tensor, shape: Sequence[Index]) -> Tensor:
    """The indices of row-major positions: one row for each dimension."""
    builder = flat.builder
    strides = builder.sizes([product(shape[d + 1 :]) for d in range(len(shape))]).along(0, 2)
    return flat / strides % builder.sizes(list(shape)).along(0, 2)
