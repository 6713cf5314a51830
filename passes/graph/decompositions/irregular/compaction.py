"""Stream compaction: listing the true elements of a mask."""

from __future__ import annotations

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.index import Expr, ceildiv, minimum
from .....dialects.loop.kinds import Combiner
from .....dialects.loop.scalar import Value
from .loops import Buffer, Loops, Parts, counted

_BLOCK = 32
"""So many elements are tested at once, and skipped if all are false."""


def compact(op: graph.CompactOp, loops: Loops, result: Buffer, mask: Buffer) -> None:
    """Each part of the mask counts its blocks' true elements. It then knows where its own go."""
    (length,), (room,) = mask.shape, result.shape
    parts, totals = (
        Parts.of(loops, length, _BLOCK),
        loops.local(DType.i64, loops.costs.max_row_parts),
    )
    counts = loops.argument(DType.u8, [ceildiv(length, _BLOCK)])

    def count_block(start: Expr, size: Expr | int) -> None:
        with loops.nest():
            counts[start // _BLOCK] = loops.reduction(
                Combiner.ADD, size, lambda i: counted(mask[start + i], DType.u8), DType.u8
            )

    def sum_of_parts(count: Expr) -> Value:
        return loops.fold("other", count, loops.number(0), lambda i, total: total + totals[i])

    with loops.parallel("part", parts.count) as part:
        first, size = parts.span(part)
        with loops.serial("block", size // _BLOCK) as block:
            count_block(first + block * _BLOCK, _BLOCK)
        with loops.when(size % _BLOCK - 1):
            count_block(first + size // _BLOCK * _BLOCK, size % _BLOCK)
        with loops.nest():
            totals[part] = loops.reduction(
                Combiner.ADD,
                ceildiv(size, _BLOCK),
                lambda i: counts[first // _BLOCK + i].cast(DType.i64),
                DType.i32,
            )

    with loops.parallel("part", parts.count) as part:
        (first, size), listed = parts.span(part), loops.local(DType.i64, _BLOCK)

        def list_block(block: Expr, before: Value) -> Value:
            start, count = first + block * _BLOCK, counts[first // _BLOCK + block].cast(DType.i64)

            def list_element(i: Expr, place: Value) -> Value:
                listed[place] = loops.index(start + i)  # if it is false, the next replaces it
                return place + counted(mask[start + i])

            wanted = count.combine(Combiner.MIN, loops.index(room) - before)
            with loops.let("last", wanted - 1, _BLOCK - 1) as last:
                elements = minimum(_BLOCK, size - block * _BLOCK)
                loops.fold("i", elements, loops.number(0), list_element)
                with loops.serial("i", last + 1) as i:
                    result[before + loops.index(i)] = listed[i]
            return before + count

        loops.fold("block", ceildiv(size, _BLOCK), sum_of_parts(part), list_block)

    with (
        loops.let("found", sum_of_parts(parts.count), room - 1) as found,
        loops.serial("i", room - found) as i,
    ):
        result[found + i] = -1
