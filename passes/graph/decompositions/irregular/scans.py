"""Scans: running sums, products, maxima and minima."""

from __future__ import annotations

from collections.abc import Callable

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.graph.elementwise import reducer
from .....dialects.index import ONE, ZERO, Expr, ceildiv, maximum, minimum
from .....dialects.loop.floats import FORMATS
from .....dialects.loop.kinds import CastKind, Combiner
from .....dialects.loop.scalar import Value, identity
from .....dialects.loop.summation import BLOCK, LONG_SUM
from .loops import Buffer, Loops, Parts, strips


def cumulate(op: graph.CumulateOp, loops: Loops, y: Buffer, x: Buffer) -> None:
    """Wide rows are combined a vector at a time, and narrow ones column by column."""
    (batch, rows, width), how = y.shape, reducer(op.kind.data, y.dtype)
    narrow = max(loops.lanes(y.dtype) - 1, 1)
    parts = Parts.of(loops, rows) if how == Combiner.ADD else Parts(rows, ONE)
    with (
        loops.when(narrow - width, 1 - parts.count),
        loops.parallel("b", batch) as b,
        loops.serial("c", width) as c,
    ):
        nothing = loops.number(neutral(how, y.dtype), y.dtype)
        scan_column(loops, how, x.part(b), y.part(b), c, (ZERO, rows), nothing)
    with loops.when(narrow - width, parts.count - 2), loops.serial("c", width) as c:
        _add_with_threads(loops, x, y, c, parts)
    with (
        loops.when(width - narrow - 1),
        loops.parallel("b", batch) as b,
        strips(loops, width) as (first, count),
    ):
        with loops.when(_excess(how, y.dtype, rows) - 1):
            _add_rows_in_blocks(loops, x.part(b), y.part(b), first, count)
        with loops.when(-_excess(how, y.dtype, rows)):
            _scan_rows(loops, how, x.part(b), y.part(b), first, count)


def neutral(how: str, dtype: DType) -> float:
    """A sum starts from -0.0, since 0.0 + -0.0 would lose the sign."""
    return -0.0 if how == Combiner.ADD else identity(how, dtype)


def _excess(how: str, dtype: DType, rows: Expr) -> Expr:
    """Positive for a long sum of floats, which is taken in blocks so that it keeps its digits."""
    return rows - LONG_SUM if how == Combiner.ADD and dtype.is_float else ZERO


def _add_with_threads(loops: Loops, x: Buffer, y: Buffer, c: Expr, parts: Parts) -> None:
    """Each thread first adds up its part, so that the following ones know where to start."""
    batch, dtype, add = y.shape[0], y.dtype, Combiner.ADD
    totals = loops.argument(dtype, [batch, parts.count])
    with loops.parallel("b", batch) as b, loops.parallel("part", parts.count - 1) as part:
        first, count = parts.span(part)
        with loops.nest():
            totals[b, part] = _sum(loops, count, lambda i: x[b, first + i, c], dtype)
    with loops.parallel("b", batch) as b, loops.parallel("part", parts.count) as part:
        nothing = loops.number(neutral(add, dtype), dtype)
        before = loops.fold("other", part, nothing, lambda i, total: total + totals[b, i])
        scan_column(loops, add, x.part(b), y.part(b), c, parts.span(part), before)


def _sum(loops: Loops, count: Expr, term: Callable[[Expr], Value], dtype: DType) -> Value:
    """A reduction starts from 0.0, but a sum of zeros that are all negative is -0.0."""
    total = loops.reduction(Combiner.ADD, count, term, dtype)
    if not dtype.is_float:
        return total
    integer = FORMATS[dtype].integer
    largest = loops.reduction(
        Combiner.MAX, count, lambda i: term(i).cast(integer, CastKind.BITS), integer
    )
    return total.where(largest.equals(integer.lowest), -0.0)


def scan_column(
    loops: Loops, how: str, x: Buffer, y: Buffer, c: Expr, span: tuple[Expr, Expr], before: Value
) -> None:
    """The total stays in a register. `_add_rows_in_blocks` explains the blocks."""
    (first, count), nothing = span, before.like(neutral(how, y.dtype))

    def scan(start: Expr, size: Expr, total: Value, finish: Callable[[Value], Value]) -> Value:
        def advance(i: Expr, total: Value) -> Value:
            total = total.combine(how, x[first + start + i, c])
            y[first + start + i, c] = finish(total)
            return total

        return loops.fold("n", size, total, advance)

    def add_group(group: Expr, outer: Value) -> Value:
        def add_block(block: Expr, middle: Value) -> Value:
            start = (group * BLOCK + block) * BLOCK
            size = minimum(BLOCK, count - start)
            return middle + scan(start, size, nothing, lambda own: outer + (middle + own))

        blocks = minimum(BLOCK, ceildiv(count - group * BLOCK**2, BLOCK))
        return outer + loops.fold("block", blocks, nothing, add_block)

    with loops.when(_excess(how, y.dtype, y.shape[0]) - 1):
        loops.fold("group", ceildiv(count, BLOCK**2), before, add_group)
    with loops.when(-_excess(how, y.dtype, y.shape[0])):
        scan(ZERO, count, before, lambda total: total)


def _scan_rows(loops: Loops, how: str, x: Buffer, y: Buffer, first: Expr, count: Expr) -> None:
    rows = y.shape[0]
    with loops.when(rows - 1), loops.vectors("c", count, y.dtype) as c:
        y[0, first + c] = x[0, first + c]
    with loops.serial("n", maximum(rows - 1, 0)) as n, loops.vectors("c", count, y.dtype) as c:
        y[n + 1, first + c] = y[n, first + c].combine(how, x[n + 1, first + c])


def _add_rows_in_blocks(loops: Loops, x: Buffer, y: Buffer, first: Expr, count: Expr) -> None:
    """Each column has three sums: of its current block, of the blocks before that in their block
    of blocks, and of all before those. One that is full is added to the next, and starts again."""
    rows, sums = y.shape[0], loops.local(y.dtype, 3, loops.costs.strip_columns)
    own, middle, outer = (sums.part(level) for level in range(3))
    nothing = neutral(Combiner.ADD, y.dtype)

    def carry(full: Buffer, following: Buffer) -> None:
        with loops.vectors("c", count, y.dtype) as c:
            following[c] += full[c]
            full[c] = nothing

    with loops.vectors("c", count, y.dtype) as c:
        own[c] = middle[c] = outer[c] = nothing
    with loops.serial("group", ceildiv(rows, BLOCK**2)) as group:
        blocks = minimum(BLOCK, ceildiv(rows - group * BLOCK**2, BLOCK))
        with loops.serial("block", blocks) as block:
            start = (group * BLOCK + block) * BLOCK
            with (
                loops.serial("n", minimum(BLOCK, rows - start)) as n,
                loops.vectors("c", count, y.dtype) as c,
            ):
                own[c] = total = own[c] + x[start + n, first + c]
                y[start + n, first + c] = outer[c] + (middle[c] + total)
            carry(own, middle)
        carry(middle, outer)
