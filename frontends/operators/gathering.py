"""Layers that choose elements by indices, by a mask or by their order.

An index may count from the end. One that is out of range fails the run.
"""

from __future__ import annotations

from typing import NamedTuple

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Index, expr, product
from ..indexing import (
    arg_extreme,
    best_indices,
    checked,
    cumulate,
    delinearize,
    full,
    indices_along,
    iota,
    order_of,
    scatter,
    scatter_flat,
    sort,
    sort_keys,
    stack,
    take,
    take_along,
    true_offsets,
)
from ..sizes import check, size, sizes
from ..tensor import Tensor, as_tensor, concat, where
from ..undecided import UndecidedError


def gather_elements(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """One element for each index: along axis 0, result[i, j] = x[indices[i, j], j]."""
    axis = x.axis(axis)
    _require_within(x, indices, axis)
    if not indices.element.is_signed:
        indices = checked(indices, size(x.builder, x.shape[axis]))
    return take_along(x, indices, axis)


def gather_nd(x: Tensor, indices: Tensor, batch: int = 0) -> Tensor:
    """A slice of `x` for each tuple along the indices' last axis. `batch` axes run together."""
    message = f"{x} and the indices {indices} can't have {batch} batch dimensions"
    require(0 <= batch < min(x.rank, indices.rank), message)
    offsets, count = _tuple_offsets(x, indices, batch)
    collapsed = x.respell(batch, [product(x.shape[batch : batch + count])], count)
    return take(collapsed, offsets, batch, batch)


def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, kind: ReduceKind = ReduceKind.SET
) -> Tensor:
    """A copy of `x` in which the elements that `gather_elements` reads are combined with updates.

    Updates are applied in order. A mean counts the old element as one of its terms.
    """
    builder, axis = x.builder, x.axis(axis)
    indices = checked(indices, size(builder, x.shape[axis]))
    _require_within(x, indices, axis)
    offsets, count = as_tensor(builder, 0, DType.i64), product(indices.shape)
    for d, dim in enumerate(x.shape):
        offsets = offsets * size(builder, dim) + (
            indices if d == axis else indices_along(indices, d)
        )
    rows, updates = x.with_shape([1, product(x.shape), 1]), updates.assume(indices.shape)
    offsets, updates = offsets.with_shape([1, count]), updates.with_shape([1, count, 1])
    return _scatter_rows(kind, rows, offsets, updates).with_shape(x.shape)


def scatter_nd(
    x: Tensor, indices: Tensor, updates: Tensor, kind: ReduceKind = ReduceKind.SET
) -> Tensor:
    """As `scatter_elements`, for the slices that `gather_nd` reads."""
    offsets, depth = _tuple_offsets(x, indices, 0)
    count, width = product(offsets.shape), product(x.shape[depth:])
    updates = updates.assume([*offsets.shape, *x.shape[depth:]]).with_shape([1, count, width])
    rows = x.with_shape([1, product(x.shape[:depth]), width])
    return _scatter_rows(kind, rows, offsets.with_shape([1, count]), updates).with_shape(x.shape)


def update_cache(
    cache: Tensor, update: Tensor, starts: Tensor | None, axis: int, *, circular: bool = False
) -> Tensor:
    """Write the update along an axis, from each batch entry's own start, by default 0."""
    builder, axis, shape = cache.builder, cache.axis(axis), cache.shape
    require(axis > 0, "a cache can't be updated along axis 0, which is the batch")
    length, count = shape[axis], update.dim(axis)
    builder.require([length - count], f"an update of {count} can't go in a cache of {length}")
    starts = full(builder, shape[:1], 0, DType.i64) if starts is None else starts
    indices = starts.assume(shape[:1]).along(0, axis + 1) + iota(builder, count)
    if circular:
        indices %= size(builder, length)
    check((indices >= 0) & (indices < size(builder, length)), "an update must lie in its cache")
    batch, width = product(shape[:axis]), product(shape[axis + 1 :])
    indices = indices.broadcast([*shape[:axis], count]).with_shape([batch, count])
    update = update.assume([*shape[:axis], count, *shape[axis + 1 :]])
    update, rows = (
        update.with_shape([batch, count, width]),
        cache.with_shape([batch, length, width]),
    )
    return scatter(ReduceKind.SET, rows, indices, update).with_shape(shape)


def reverse_sequences(x: Tensor, lengths: Tensor, *, time_first: bool = False) -> Tensor:
    """Reverse the first `lengths[b]` elements of each sequence in x [batch, time, ...], or, with
    `time_first`, in x [time, batch, ...]."""
    builder, (batch, time) = x.builder, (1, 0) if time_first else (0, 1)
    lengths = lengths.assume([x.dim(batch)]).along(batch, 2)
    in_range = (lengths >= 0) & (lengths <= size(builder, x.dim(time)))
    check(in_range, "the length of a sequence is out of range")
    times = iota(builder, x.dim(time)).along(time, 2)
    sources = where(times < lengths, lengths - 1 - times, times)
    if not time_first:
        return take(x, sources, 1, batch=1)
    rows = sources * size(builder, x.dim(1)) + iota(builder, x.dim(1))
    return take(x.respell(0, [product(x.shape[:2])], 2), rows, 0)


def nonzero(x: Tensor) -> Tensor:
    """The indices of the elements that are not 0, as [rank, count]."""
    offsets = true_offsets(x.cast(DType.bool))
    if not x.rank:
        return full(x.builder, [0, offsets.dim(0)], 0, DType.i64)
    return stack(delinearize(offsets, x.shape), 0)


def compress(x: Tensor, mask: Tensor, axis: int = 0) -> Tensor:
    """The slices along an axis for which the mask is true."""
    return x.gather(true_offsets(mask), axis)


def top_k(x: Tensor, k: Index, axis: int = -1, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest elements in order, and their indices. Ties keep their order."""
    axis, k = x.axis(axis), expr(k)
    x.builder.require([k, x.shape[axis] - k], f"can't take the top {k} of {x.shape[axis]} elements")
    if k == 1:
        indices = arg_extreme(ReduceKind.MIN, ~sort_keys(x) if largest else sort_keys(x), axis)
    else:
        kind, rows = ReduceKind.MAX if largest else ReduceKind.MIN, x.moved(axis, -1)
        rows = rows.cast(DType.u8) if x.element is DType.bool else rows
        indices = best_indices(kind, rows, k).moved(-1, axis)
    return take_along(x, indices, axis, fill=0), indices


class Unique(NamedTuple):
    """What NumPy's `unique` can give."""

    values: Tensor
    first_indices: Tensor
    inverse: Tensor
    counts: Tensor


def unique(x: Tensor, axis: int = 0, *, sorted: bool = True) -> Unique:
    """The distinct slices along an axis: sorted, or in the order in which they first appear."""
    builder, count, keys = x.builder, x.dim(axis), sort_keys(x).moved(axis, 0)
    keys = keys.with_shape([count, product(keys.shape[1:])])
    order, ranks = sort(keys.respell(0, [1], 0)).with_shape([count]), iota(builder, count)
    ordered = take(keys, order, 0)
    differs = ~ordered.equals(take(ordered, ranks - 1, 0))
    is_new = differs.reduce(ReduceKind.MAX, 1) | ranks.equals(0)
    starts, groups = true_offsets(is_new), cumulate(ReduceKind.ADD, is_new.cast(DType.i64), 0) - 1
    firsts, inverse = take(order, starts, 0), scatter_flat(ReduceKind.SET, ranks, order, groups)
    counts = concat([starts, sizes(builder, [count])], 0).part(0, 1, starts.dim(0)) - starts
    if not sorted:
        appearance = order_of(firsts)
        firsts, counts = take(firsts, appearance, 0), take(counts, appearance, 0)
        numbers = scatter_flat(ReduceKind.SET, appearance, appearance, indices_along(appearance, 0))
        inverse = take(numbers, inverse, 0)
    return Unique(take(x, firsts, axis), firsts, inverse, counts)


def _require_within(x: Tensor, indices: Tensor, axis: int) -> None:
    """Except along the axis, the indices may be no larger than `x`."""
    require(indices.rank == x.rank, f"the indices {indices} must have the rank of {x}")
    for d in (d for d in range(x.rank) if d != axis and indices.shape[d] != x.shape[d]):
        message = f"the indices {indices} can't be larger than {x} along axis {d}"
        x.builder.require([x.shape[d] - indices.shape[d]], message)


def _tuple_offsets(x: Tensor, indices: Tensor, first: int) -> tuple[Tensor, int]:
    """The offset of each tuple of indices, and its length. Tuples index the axes from `first`."""
    if (length := indices.dim(-1)).names:
        raise UndecidedError("the length of the index tuples decides the rank", length)
    dims, builder = x.shape[first : first + int(length)], x.builder
    require(length == len(dims), f"{indices} has too many indices for {x}")
    strides = sizes(builder, [product(dims[d + 1 :]) for d in range(len(dims))])
    return (checked(indices, sizes(builder, dims)) * strides).sum(-1), len(dims)


def _scatter_rows(kind: ReduceKind, rows: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """`scatter`, which can also take a mean. That of integers is rounded down."""
    if kind != ReduceKind.MEAN:
        return scatter(kind, rows, indices, updates)
    old, new = (full(rows.builder, [*x.shape[:2], 1], 1, DType.i64) for x in (rows, updates))
    counts = scatter(ReduceKind.ADD, old, indices, new)
    wide = rows.element if rows.element.is_float or rows.element is DType.u64 else DType.i64
    total = scatter(ReduceKind.ADD, rows.cast(wide), indices, updates.cast(wide))
    counts = counts.cast(wide)
    return ((total if wide.is_float else total - total % counts) / counts).cast(rows.element)
