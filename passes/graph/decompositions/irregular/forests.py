"""Walking decision trees.

A step of a walk is a chain of dependent loads, and a branch on its test would be mispredicted half
of the time. So no step branches, and several walks go side by side, to hide each other's latency.
Those few trees stay in the cache while a block of rows goes through them.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.core.errors import Error
from .....dialects.graph.elementwise import reducer
from .....dialects.graph.forests import Column
from .....dialects.index import Expr, ceildiv, minimum
from .....dialects.loop.kinds import CastKind, Comparison
from .....dialects.loop.scalar import Value, identity
from .....dialects.program import ConstantOp
from .loops import Buffer, Loops, counted


def forest(
    op: graph.ForestOp, loops: Loops, result: Buffer, keys: Buffer, nodes: Buffer, values: Buffer
) -> None:
    """The walks that go together are those of several trees or, if those are few, several rows."""
    if not isinstance(table := op.inputs[1].owner, ConstantOp):
        raise Error("its nodes must be a constant")
    op.check_nodes(table.array())  # so that no load below needs a mask
    rows, width, trees = keys.shape[0], values.shape[1], op.trees.data
    walks, block = (
        (1, 1) if loops.target.is_gpu else (loops.costs.tree_walks, loops.costs.forest_rows)
    )
    packs = max(round(trees / walks), 1)
    pack_trees = -(-trees // packs)
    pack_rows = max(round(walks / pack_trees), 1)
    combiner = reducer(op.kind.data, values.dtype)

    def across() -> AbstractContextManager[Expr]:
        """A masked vector store costs more than a few scalar ones."""
        is_wide = 2 * int(width) > loops.lanes(values.dtype)
        return loops.vectors("c", width, values.dtype) if is_wide else loops.serial("c", width)

    with (
        loops.parallel("block", ceildiv(rows, block)) as b,
        loops.serial("group", op.groups.data) as group,
    ):
        count = minimum(block, rows - b * block)
        with loops.serial("i", count) as i, across() as c:
            result[b * block + i, group * width + c] = identity(combiner, values.dtype)
        with loops.serial("pack", packs) as pack, loops.serial("i", ceildiv(count, pack_rows)) as i:
            # Past the last tree or row, a walk repeats that one, and its leaf is left out.
            own_trees = [pack * pack_trees + t for t in range(pack_trees)]
            own_rows = [i * pack_rows + r for r in range(pack_rows)]
            starts = [
                (
                    keys.part(b * block + minimum(r, count - 1)),
                    group * trees + minimum(t, trees - 1),
                )
                for r in own_rows
                for t in own_trees
            ]
            leaves = _walk(loops, nodes, starts, op.depth.data)
            for number, r in enumerate(own_rows):
                with loops.when(count - r - 1), across() as c:
                    total = result[b * block + r, group * width + c]
                    for t, leaf in zip(own_trees, leaves[number * pack_trees :], strict=False):
                        more = total.combine(combiner, values[leaf, c])
                        total = more.where(loops.predicate((t - trees,)), total)
                    result[b * block + r, group * width + c] = total


def _walk(
    loops: Loops, nodes: Buffer, starts: Sequence[tuple[Buffer, Expr]], depth: int
) -> list[Value]:
    """The row of values at which each walk ends. A walk has its keys, and its root."""

    def field(node: Value, column: Column) -> Value:
        return nodes[node, int(column)].cast(DType.i64, CastKind.UNSIGNED)

    def step(_: Expr, at: Sequence[Value]) -> list[Value]:
        following: list[Value] = []
        for (keys, _root), node in zip(starts, at, strict=True):
            offset = keys[field(node, Column.FEATURE)] - nodes[node, int(Column.LOW)]
            is_inside = offset.compare(Comparison.ULT, nodes[node, int(Column.COUNT)])
            following.append(field(node, Column.CHILD) + counted(is_inside))
        return following

    at, steps = [loops.index(root) for _, root in starts], loops.costs.tree_steps
    if depth <= 2 * steps:
        return [field(node, Column.LOW) for node in loops.fold_all("step", depth, at, step)]

    # Most paths of a deep tree are far shorter than the longest, so the walks stop once all are
    # at leaves. A branch gives no values, so they pass through memory.
    state, is_done = loops.local(DType.i64, len(at)), loops.local(DType.i64)
    for number, node in enumerate(at):
        state[number] = node
    is_done[()] = 0
    with loops.serial("round", -(-depth // steps)), loops.let("goes_on", is_done[()], 0):
        at = loops.fold_all("step", steps, [state[n] for n in range(len(at))], step)
        moves = loops.number(0)
        for number, node in enumerate(at):
            state[number] = node
            moves |= field(node, Column.CHILD) ^ node
        is_done[()] = counted(moves.equals(0))
    return [field(state[number], Column.LOW) for number in range(len(at))]
