"""Scatters. A stable sort brings together the updates of each row, still in their order."""

from __future__ import annotations

from ......dialects import graph
from ......dialects.graph.kinds import ReduceKind
from ......dialects.index import Expr, maximum
from ......dialects.loop.scalar import Value
from ..loops import Buffer, Loops, Subscript
from ..scatters import updated
from .blocks import Grid, doublings
from .sorting import Record, Rows, sort_rows


def scatter(
    op: graph.ScatterOp, loops: Loops, y: Buffer, x: Buffer, indices: Buffer, updates: Buffer
) -> None:
    """A thread takes all updates of a column if they are few, or if the columns are many."""
    grid, (batch, rows, width), count = Grid(loops), y.shape, indices.shape[1]
    with (
        loops.parallel("b", batch) as b,
        loops.parallel("row", rows) as row,
        loops.parallel("c", width) as c,
    ):
        y[b, row, c] = x[b, row, c] if x.shape else x[()]
    is_serial = maximum(grid.costs.max_serial_elements - count, batch * width - grid.busy_threads)
    with (
        loops.when(is_serial),
        loops.parallel("b", batch) as b,
        loops.parallel("c", width) as c,
        loops.serial("n", count) as n,
        loops.let("row", indices[b, n], rows - 1) as row,
    ):
        y[b, row, c] = updated(op, y.dtype, y[b, row, c], updates[b, n, c])
    if loops.may_hold(-is_serial - 1):
        with loops.when(-is_serial - 1):
            _scatter_sorted(op, grid, y, indices, updates)


def _scatter_sorted(
    op: graph.ScatterOp, grid: Grid, y: Buffer, indices: Buffer, updates: Buffer
) -> None:
    """The thread that has a row's last update applies them all."""
    loops, position, (batch, rows, width) = grid.loops, grid.position, y.shape
    count = indices.shape[1]
    targets, order = (loops.argument(grid.position_type, [batch, count]) for _ in range(2))

    def key(b: Expr, n: Expr) -> Value:
        index = indices[b, n]
        is_inside = (index > -1) & (index < loops.index(rows))
        return position(-1).where(is_inside, index.cast(grid.position_type))

    def deliver(b: Expr, place: Subscript, record: Record) -> None:
        targets[b, place], order[b, place] = record.key, record.index

    sort_rows(grid, Rows.of_keys(grid, batch, count, grid.position_type, key), count, deliver)
    with (
        loops.parallel("b", batch) as b,
        loops.parallel("last", count) as last,
        loops.parallel("c", width) as c,
        loops.unless(targets.load_or((b, last + 1), -1, count - last - 2).equals(targets[b, last])),
        loops.let("row", targets[b, last], rows - 1) as row,
    ):
        if op.kind.data == ReduceKind.SET:
            y[b, row, c] = updates[b, order[b, last], c]
            return
        depth = doublings(count, grid.longest_row)
        start = grid.search(
            position(0), position(last), depth, lambda at: targets[b, at] < position(row)
        )
        with loops.let("first", start, count - 1) as first:
            y[b, row, c] = loops.fold(
                "n",
                last - first + 1,
                y[b, row, c],
                lambda n, total: updated(op, y.dtype, total, updates[b, order[b, first + n], c]),
            )
