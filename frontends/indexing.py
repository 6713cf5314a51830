"""What layers are made of: index arithmetic, gathers, scatters, cumulative sums and sorts.

An offset is an element's number in row-major order.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ..dialects import graph
from ..dialects.core.attributes import IntAttr, NumberAttr, WordAttr
from ..dialects.core.dtypes import DType
from ..dialects.core.types import TensorType, shaped
from ..dialects.graph.kinds import ElementwiseKind as Fn
from ..dialects.graph.kinds import ReduceKind
from ..dialects.index import Index, product
from ..dialects.interpreter.named import GATHER_FAILURE
from ..dialects.loop.floats import FORMATS
from .op_builder import OpBuilder
from .sizes import bind, check, size
from .tensor import Tensor, as_tensor, concat, constant, emit, where

_COUNTED_BLOCK = 1 << 14
"""A count of so many fits in 32 bits, of which a vector holds twice as many as of 64."""


def iota(builder: OpBuilder, count: Index, dtype: DType = DType.i64) -> Tensor:
    """The vector 0, 1, ..., count - 1."""
    return emit(builder, graph.IotaOp.of(type=TensorType.of(DType.i64, [count]))).cast(dtype)


def indices_along(x: Tensor, axis: int) -> Tensor:
    """Each element's index along an axis, shaped to broadcast against `x`."""
    return iota(x.builder, x.dim(axis)).along(axis, x.rank)


def full(builder: OpBuilder, shape: Sequence[Index], value: float, dtype: DType) -> Tensor:
    return as_tensor(builder, value, dtype).broadcast(shape)


def stack(tensors: Sequence[Tensor], axis: int) -> Tensor:
    """Join tensors along a new axis."""
    axis = tensors[0].axis(axis, tensors[0].rank + 1)
    return concat([each.respell(axis, [1], 0) for each in tensors], axis)


def take(x: Tensor, indices: Tensor, axis: int, batch: int = 0, fill: float = 0) -> Tensor:
    """A gather that never fails: an index outside the axis gives `fill`.

    The first `batch` axes of `x` and of the indices run together.
    """
    indices = indices.assume([*x.shape[:batch], *indices.shape[batch:]])
    options = {
        "axis": IntAttr(x.axis(axis)),
        "batch": IntAttr(batch) if batch else None,
        "fill": NumberAttr.of(x.element.exactly(fill)),
    }
    return emit(x.builder, graph.GatherOp.of(x.value, indices.value, type=None, **options))


def take_along(x: Tensor, indices: Tensor, axis: int, fill: float | None = None) -> Tensor:
    """One element of `x` for each index. With a `fill`, it never fails, as `take` does not."""
    number = None if fill is None else NumberAttr.of(x.element.exactly(fill))
    op = graph.GatherElementsOp.of(x.value, indices.value, axis=IntAttr(x.axis(axis)), fill=number)
    return emit(x.builder, op)


def checked(indices: Tensor, count: Tensor) -> Tensor:
    """Indices from 0 to `count`, from ones that may count from the end. Others fail the run."""
    if not indices.element.is_signed:
        check(indices.cast(DType.u64) < count.cast(DType.u64), GATHER_FAILURE)
        return indices.cast(DType.i64)
    # The check reads the given indices, so that the result has one user and need not be stored.
    indices = indices.cast(DType.i64)
    check((indices >= -count) & (indices < count), GATHER_FAILURE)
    return where(indices < 0, indices + count, indices)


def linearize(indices: Sequence[Tensor], dims: Sequence[Index]) -> Tensor:
    """The offsets of indices that broadcast together, or -1 where one is outside."""
    builder = indices[0].builder
    flat, inside = as_tensor(builder, 0, DType.i64), constant(builder, True)
    for index, dim in zip(indices, dims, strict=True):
        flat = flat * size(builder, dim) + index
        inside &= (index >= 0) & (index < size(builder, dim))
    return where(inside, flat, -1)


def mirrored(indices: Tensor, count: Tensor, repeats_edge: bool) -> Tensor:
    """Indices of any size, reflected at both ends until they are from 0 to `count`."""
    period = (count * 2 if repeats_edge else count * 2 - 2).apply(Fn.MAX, 1)
    inside = indices % period
    return inside.apply(Fn.MIN, period - int(repeats_edge) - inside)


def scatter(
    kind: ReduceKind, x: Tensor, indices: Tensor, updates: Tensor, *likely: Tensor
) -> Tensor:
    """Combine updates with the rows that the indices name. `graph.scatter` has the shapes."""
    if x.element is DType.bool and kind != ReduceKind.SET:
        kind = ReduceKind.MAX if kind in (ReduceKind.ADD, ReduceKind.MAX) else ReduceKind.MIN
        return scatter(kind, x.cast(DType.u8), indices, updates.cast(DType.u8)).cast(DType.bool)
    operands = (_unbroadcast(x.value), *(each.value for each in (indices, updates, *likely)))
    type = TensorType.of(x.element, x.shape)
    return emit(x.builder, graph.ScatterOp.of(*operands, type=type, kind=WordAttr(kind)))


def _unbroadcast(tensor: SSAValue) -> SSAValue:
    """The scalar that the tensor is full of, if it was made from one, and else the tensor."""
    source = tensor
    while isinstance(source.owner, graph.ReshapeOp | graph.BroadcastOp):
        source = source.owner.inputs[0]
    return tensor if shaped(source).shape else source


def scatter_flat(
    kind: ReduceKind, x: Tensor, indices: Tensor, updates: Tensor, *likely: Tensor
) -> Tensor:
    """As `scatter`, of single elements, for which the indices are offsets."""
    count = product(indices.shape)
    rows = x.with_shape([1, product(x.shape), 1])
    indices, updates = indices.with_shape([1, count]), updates.with_shape([1, count, 1])
    return scatter(kind, rows, indices, updates, *likely).with_shape(x.shape)


def cumulate(kind: ReduceKind, x: Tensor, axis: int) -> Tensor:
    """The running sum, product, maximum or minimum along an axis."""
    axis = x.axis(axis)
    rows = x.with_shape([product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])])
    return emit(x.builder, graph.CumulateOp.of(rows.value, kind=WordAttr(kind))).with_shape(x.shape)


def sort_keys(x: Tensor) -> Tensor:
    """Integers in the same order as the elements. The two zeros are equal, and NaN is last."""
    if x.element is DType.u64:
        return x.bitcast(DType.i64).apply(Fn.XOR, np.iinfo(np.int64).min)
    if not x.element.is_float:
        return x.cast(DType.i64)
    bits = abs(x).bitcast(FORMATS[x.element].integer).cast(DType.i64)
    return where(x.apply(Fn.IS_NAN), np.iinfo(np.int64).max, where(x < 0, -bits, bits))


def sort(keys: Tensor) -> Tensor:
    """The indices that sort rows of keys. `graph.sort` has the shapes."""
    return emit(keys.builder, graph.SortOp.of(keys.value))


def order_of(keys: Tensor) -> Tensor:
    """The indices that sort the last axis."""
    return best_indices(ReduceKind.MIN, keys, keys.dim(-1))


def best_indices(kind: ReduceKind, x: Tensor, count: Index) -> Tensor:
    """The indices of the `max` or `min` elements along the last axis, as `graph.top_k` has them."""
    rows = x.with_shape([product(x.shape[:-1]), x.dim(-1)])
    type = TensorType.of(DType.i64, [rows.dim(0), count])
    best = emit(x.builder, graph.TopKOp.of(rows.value, kind=WordAttr(kind), type=type))
    return best.with_shape([*x.shape[:-1], count])


def first_true(mask: Tensor, axis: int, last: bool = False) -> Tensor:
    """The index of the first true element along an axis, which stays as a dimension of 1."""
    builder, count, narrow = mask.builder, mask.dim(axis), DType.i32  # more of them fit a vector
    message = f"an axis to search can have at most {narrow.highest} elements"
    builder.require([int(narrow.highest) - count], message)
    none = as_tensor(builder, -1, narrow) if last else size(builder, count, narrow)
    candidates = where(mask, indices_along(mask, axis).cast(narrow), none)
    return candidates.reduce(ReduceKind.MAX if last else ReduceKind.MIN, axis, True).cast(DType.i64)


def arg_extreme(kind: ReduceKind, x: Tensor, axis: int, last: bool = False) -> Tensor:
    """The index of the `max` or `min` along an axis. A NaN counts as both."""
    found = x.equals(x.reduce(kind, axis, keepdims=True))
    return first_true(found | x.apply(Fn.IS_NAN) if x.element.is_float else found, axis, last)


def _count_true(mask: Tensor) -> Tensor:
    """How many elements of a vector are true. Threads share a long one, block by block."""
    length, block = mask.dim(0), _COUNTED_BLOCK
    if mask.builder.proves(block - length):
        return mask.cast(DType.i32).sum().cast(DType.i64)
    whole = mask.part(0, 0, length // block * block).with_shape([length // block, block])
    rest = mask.part(0, length // block * block, length % block).cast(DType.i32).sum()
    return whole.cast(DType.i32).sum(1).cast(DType.i64).sum() + rest.cast(DType.i64)


def true_offsets(mask: Tensor) -> Tensor:
    """The offsets of the true elements. Their count is a data-dependent size."""
    flat = mask.with_shape([product(mask.shape)])
    (count,) = bind(_count_true(flat))
    type = TensorType.of(DType.i64, [count])
    return emit(mask.builder, graph.CompactOp.of(flat.value, type=type))


def delinearize(offsets: Tensor, shape: Sequence[Index]) -> list[Tensor]:
    """The indices of offsets, for each dimension."""
    indices: list[Tensor] = []
    for dim in reversed(shape[1:]):
        count = size(offsets.builder, dim)
        quotient = offsets / count
        indices.insert(0, offsets - quotient * count)
        offsets = quotient
    return [offsets, *indices][: len(shape)]
