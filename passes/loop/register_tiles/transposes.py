"""Transposing a tile in its registers, so that stores whose lanes lie apart become contiguous."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.ir import SSAValue

from ....dialects.core.ops import extents_around
from ....dialects.core.types import BufferType, shaped
from ....dialects.index import (
    LANE,
    NEVER,
    Extents,
    in_lane,
    simplify,
    simplify_conditions,
    variable,
)
from ....dialects.loop import Access, NestOp, StoreOp, ViewOp
from ....dialects.loop.scalar import Body, Value
from .points import Vectors


def is_transposed(access: Access, vectors: Vectors) -> bool:
    """Whether it is a store of a nest that runs on along another axis than that of the vectors."""
    nest = access.parent_op()
    if not (isinstance(access, StoreOp) and isinstance(nest, NestOp)):
        return False
    offset = simplify(access.offset, extents_around(access))
    return any(offset.stride(name) == 1 for name, _ in nest.axes if name != vectors.axis)


def is_scatter(store: StoreOp) -> bool:
    """Whether each lane has an address of its own, which is known without reading any data."""
    return bool(store.lanes) and not store.bound and store.offset.stride(LANE) != 1


def insert_transposed(scatters: Sequence[StoreOp], body: Body, known: Extents) -> None:
    """store a, y[lane * 64];  store b, y[lane * 64 + 1]
    -> store (a[0], b[0]), y[lane];  store (a[1], b[1]), y[64 + lane];  ...

    The stores are in no block yet. They write different elements of one buffer.
    """
    flat: SSAValue | None = None
    for group in _neighbours(scatters):
        first = group[0]
        if len(group) == 1:
            body.insert(first)
            continue
        if len((type := shaped(flat := flat or first.target)).shape) > 1:
            body.insert(view := ViewOp([flat], [BufferType.of(type.dtype, [type.size])]))
            flat = view.result
        for lane, column in enumerate(_columns([body(each.value) for each in group])):
            mask = simplify_conditions((in_lane(each, lane) for each in first.conditions), known)
            if mask != NEVER:
                offset = in_lane(first.offset, lane) + variable(LANE)
                body.insert(store := StoreOp.of(column.ssa, flat, [offset], mask))
                store.location = first.location
        for each in group:
            each.drop_all_references()


def _neighbours(scatters: Sequence[StoreOp]) -> Iterator[list[StoreOp]]:
    """Groups that have one mask, and in which each store writes just after the one before."""
    left = {(each.offset, each.conditions): each for each in scatters}
    for offset, mask in sorted(left, key=lambda key: key[0].constant_term):
        group: list[StoreOp] = []
        while (following := left.get(key := (offset + len(group), mask))) is not None:
            lanes = following.lanes or 1
            if group and (len(group) == lanes or lanes.bit_count() > 1):
                break
            group.append(left.pop(key))
        if group:
            yield group


def _columns(rows: Sequence[Value]) -> Iterator[Value]:
    """For each lane, the vector of what the rows have in that lane.

    Each round transposes squares of 2 x 2 blocks, and the next round's blocks are half as large.
    After the last, every `side` lanes of a vector are one column.
    """
    lanes, side = rows[0].lanes or 1, 1 << (len(rows) - 1).bit_length()
    vectors, block = [*rows, *[rows[-1]] * (side - len(rows))], side // 2
    while block:
        left = [lanes + lane - block if lane & block else lane for lane in range(lanes)]
        for top in (row for row in range(side) if not row & block):
            a, b = vectors[top], vectors[top + block]
            vectors[top] = a.shuffle(b, left)
            vectors[top + block] = a.shuffle(b, [lane + block for lane in left])
        block //= 2
    for lane in range(lanes):
        vector, start = vectors[lane % side], lane // side * side
        is_whole = len(rows) == lanes
        yield vector if is_whole else vector.shuffle(vector, range(start, start + len(rows)))
