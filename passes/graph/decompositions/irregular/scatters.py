"""Scatters. Updates go in order, so threads take separate columns."""

from __future__ import annotations

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.graph.elementwise import reducer
from .....dialects.graph.kinds import ReduceKind
from .....dialects.index import ceildiv, minimum
from .....dialects.loop.scalar import Value
from .loops import Buffer, Loops, strips


def updated(op: graph.ScatterOp, dtype: DType, old: Value, update: Value) -> Value:
    is_set = op.kind.data == ReduceKind.SET
    return update if is_set else old.combine(reducer(op.kind.data, dtype), update)


def scatter(
    op: graph.ScatterOp, loops: Loops, y: Buffer, x: Buffer, indices: Buffer, updates: Buffer
) -> None:
    batch, rows, width = y.shape

    # The copy is the larger part if the updates are few, and all threads can share it.
    size, task = batch * rows * width, loops.costs.shared_row_elements
    source, target = x.view([size]) if x.shape else x, y.view([size])
    with (
        loops.parallel("part", ceildiv(size, task)) as part,
        loops.vectors("i", minimum(task, size - part * task), y.dtype) as i,
    ):
        target[part * task + i] = source[part * task + i] if x.shape else x[()]
    with (
        loops.parallel("b", batch) as b,
        strips(loops, width) as (first, count),
        loops.serial("n", indices.shape[1]) as n,
        loops.let("row", indices[b, n], rows - 1) as row,
        loops.vectors("c", count, y.dtype) as c,
    ):
        update = updates[b, n, first + c]
        y[b, row, first + c] = updated(op, y.dtype, y[b, row, first + c], update)
