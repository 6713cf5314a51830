"""Layers on lists of tensors. A position is from 0 up, and the caller knows that it is in range."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from ...dialects.core.ops import require
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import ZERO, Expr, ceildiv, equal, minimum
from ..carrying import Step, carry
from ..control import Iteration, branch_on, repeat
from ..indexing import cumulate, full
from ..op_builder import OpBuilder
from ..ranks import switch, with_rank
from ..sizes import bind, check, size
from ..tensor import Tensor, concat
from ..values import AnyRank, Maybe, Packed, Part, TensorList, Value, count_of, shared_shape
from . import movement

_MAX_UNROLLED = 32
"""Up to this many tensors are handled one by one, so each keeps its shape, and more by a loop."""


def present(value: Value) -> Tensor | AnyRank | TensorList:
    """What an optional value holds. The run fails if that is nothing."""
    if not isinstance(value, Maybe):
        return value
    require(value.is_list or value.items.parts, "an optional value is absent")
    check(value.is_present, "an optional value is absent")
    return value.items if value.is_list else item(value.items, ZERO)


def item(items: TensorList, position: Expr) -> Tensor | AnyRank:
    """A position that is known only in the run finds its part by bisection."""
    require(items.parts, "the sequence is empty")

    def within(parts: Sequence[Part], index: Expr) -> list[Tensor | AnyRank]:
        if len(parts) == 1:
            return [parts[0] if isinstance(parts[0], Tensor) else parts[0][index]]
        low, high = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        rest = index - count_of(low)
        return branch_on(
            items.builder, rest, lambda: within(high, rest), lambda: within(low, index)
        )

    return within(items.parts, position)[0]


def cut(items: TensorList, start: Expr, stop: Expr) -> TensorList:
    """Python's slice. It copies nothing if both ends are known to fall between parts."""
    bounds = [ZERO, *itertools.accumulate(count_of([part]) for part in items.parts)]
    if start == stop or not items.parts:
        return items.with_parts([])
    if start in bounds and stop in bounds:
        return items.with_parts(items.parts[bounds.index(start) : bounds.index(stop)])
    return TensorList.of_packed(items.packed().part(start, stop - start))


def insert(items: TensorList, x: Tensor | AnyRank, position: Expr) -> TensorList:
    return cut(items, ZERO, position) + TensorList.of(x) + cut(items, position, items.count)


def erase(items: TensorList, position: Expr) -> TensorList:
    return cut(items, ZERO, position) + cut(items, position + 1, items.count)


def collect(
    builder: OpBuilder,
    count: Expr,
    empty: Sequence[TensorList],
    make: Callable[[Expr], Sequence[Tensor | AnyRank]],
) -> list[TensorList]:
    """For each index up to `count`, append to each of the lists one of the tensors from `make`."""

    def appended(index: Expr, lists: Sequence[Value]) -> list[TensorList]:
        pairs = zip(_lists(lists), make(index), strict=True)
        return [items + TensorList.of(x) for items, x in pairs]

    if count.constant is not None and count.constant <= _MAX_UNROLLED:
        lists = list(empty)
        for index in range(count.constant):
            lists = appended(ZERO + index, lists)
        return lists
    return _lists(carry(builder, lambda i, lists: Step(appended(i, lists)), empty, count)[0])


def _lists(values: Sequence[Value]) -> list[TensorList]:
    return [each for each in values if isinstance(each, TensorList)]


def unbind(x: Tensor, axis: int, keepdims: bool = False) -> TensorList:
    """The tensors at each index of an axis."""
    axis = x.axis(axis)
    if (count := x.dim(axis).constant) is not None and 0 < count <= _MAX_UNROLLED:
        slices = (x.part(axis, i, 1) if keepdims else x.pick(axis, i) for i in range(count))
        return TensorList.of(*slices)
    rows = x.moved(axis, 0)
    return TensorList.of_packed(
        Packed.rows_of(rows.respell(axis + 1, [1], 0) if keepdims else rows)
    )


def chunks(x: Tensor, length: Expr, axis: int) -> TensorList:
    """Cut an axis into parts of one length. The last may be shorter."""
    builder, axis, dim = x.builder, x.axis(axis), x.dim(axis)
    builder.require([length - 1], "the length of a part can't be 0")

    def chunk(index: Expr) -> list[Tensor]:
        rest = dim - index * length
        is_even = builder.simplified(dim % length) == 0
        return [x.part(axis, index * length, length if is_even else minimum(length, rest))]

    count = builder.simplified(ceildiv(dim, length))
    return collect(builder, count, [TensorList(builder, x.element)], chunk)[0]


def split(x: Tensor, lengths: Tensor, axis: int) -> TensorList:
    """Cut an axis into parts whose lengths are the elements of a vector of i64."""
    builder, axis, count = x.builder, x.axis(axis), lengths.dim(0)
    if count.constant is not None and 0 < count.constant <= _MAX_UNROLLED:
        return TensorList.of(*movement.split(x, bind(lengths, "a length is negative"), axis))
    dim = size(builder, x.dim(axis))
    check((lengths >= 0) & (lengths <= dim), "the length of a part is out of range")
    check(lengths.sum().equals(dim), f"the parts must add up to {x.dim(axis)}")
    starts = cumulate(ReduceKind.ADD, lengths, 0) - lengths

    def part(index: Expr) -> list[Tensor]:
        start, length = bind(concat([starts.part(0, index, 1), lengths.part(0, index, 1)]))
        return [x.part(axis, start, length)]

    return collect(builder, count, [TensorList(builder, x.element)], part)[0]


def join(items: TensorList, axis: int, new_axis: bool) -> Value:
    """NumPy's `concatenate`, or with `new_axis` its `stack`."""
    builder, ranks = items.builder, list(items.outline)
    builder.require([items.count - 1], "there are no tensors to join")
    if len(ranks) == 1:
        return _join(items, ranks[0], axis, new_axis)
    first = item(items, ZERO)
    actual = ZERO + first.rank if isinstance(first, Tensor) else first.rank()
    return switch(builder, actual, ranks, lambda rank: [_join(items, rank, axis, new_axis)])[0]


def _join(items: TensorList, rank: int, axis: int, new_axis: bool) -> Tensor:
    """The tensors must all have this rank."""
    builder, message = items.builder, "the tensors to join must have the same rank"

    def expanded(x: Tensor | AnyRank) -> Tensor:
        tensor = with_rank(x, rank, message)
        return tensor.respell(tensor.axis(axis, rank + 1), [1], 0) if new_axis else tensor

    if all(isinstance(part, Tensor) for part in items.parts):
        return concat([expanded(item(items, ZERO + i)) for i in range(len(items.parts))], axis)
    packed = items.packed()
    if (shape := shared_shape(packed.outline)) is not None:
        rows = packed.elements.with_shape([packed.count, *shape])
        along = rows.axis(axis, rank + new_axis)
        rows = rows.moved(0, along)
        return rows if new_axis else rows.respell(along, [packed.count * shape[along]], 2)

    # With the axis first, each tensor's elements simply follow those of the one before.
    others = expanded(packed[ZERO]).moved(axis, 0).shape[1:]

    def body(index: Expr, carried: list[Tensor]) -> Iteration:
        x = expanded(packed[index]).moved(axis, 0)
        same = (c for a, b in zip(x.shape[1:], others, strict=True) for c in equal(a, b))
        builder.require(same, "the tensors to join must differ only along the axis")
        return Iteration([concat([carried[0], x])])

    (joined,) = repeat(builder, body, [full(builder, [0, *others], 0, items.element)], packed.count)
    return joined.moved(0, axis)
