"""TopK. A long row is first cut down in one pass, so that little of it is sorted.

1. The row is dealt into groups, and a thread finds the least record of each.
2. The k groups whose least records come first are chosen. Any other record has k before it.
3. The k least are chosen among the members of those groups.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import arith

from ......dialects import graph
from ......dialects.index import ONE, Expr, ceildiv, minimum
from ......dialects.loop.scalar import Value
from .....analysis.estimates import likely_size
from ..loops import Buffer, Loops, Subscript
from ..selection import selection_key
from ..sorting import key_type
from .blocks import Grid, power_of_two_below, smaller
from .sorting import Record, Rows, index_storer, sort_rows


def top_k(op: graph.TopKOp, loops: Loops, result: Buffer, x: Buffer) -> None:
    grid, (batch, length), k = Grid(loops), x.shape, result.shape[1]

    def key(b: Expr, i: Subscript) -> Value:
        return selection_key(op, x[b, i], x.dtype)

    rows = Rows.of_keys(grid, batch, length, key_type(x.dtype), key)
    members = _members(grid, batch, length, k)
    is_long = minimum(length - grid.threads * grid.costs.tile_items - 1, length - members**2 * k)
    if members < grid.costs.min_group_members:
        is_long = -ONE
    if loops.may_hold(-is_long - 1):
        with loops.when(-is_long - 1):
            sort_rows(grid, rows, k, index_storer(result))
    if loops.may_hold(is_long, k - 1):
        with loops.when(is_long, k - 1):
            _select_by_groups(grid, rows, key, members, result)


def _members(grid: Grid, batch: Expr, length: Expr, k: Expr) -> int:
    """The size of a group. With the root of length / k, both sorts have as many records. It is
    less if that leaves a compute unit without a warp."""
    members = grid.costs.max_group_members
    if length.names or k.names:
        return max(members // 4, grid.costs.min_group_members)
    per_thread = likely_size(batch * length) // (grid.target.compute_units * grid.target.warp)
    members = min(members, max(power_of_two_below(per_thread), grid.costs.min_group_members))
    while members**2 * int(k) > int(length):
        members //= 2
    return members


def _select_by_groups(
    grid: Grid, rows: Rows, key: Callable[[Expr, Subscript], Value], members: int, result: Buffer
) -> None:
    """Group g has the indices g, g + groups and so on, which makes the loads coalesce."""
    loops, position, (batch, k) = grid.loops, grid.position, result.shape
    groups = ceildiv(rows.length, members)
    keys = loops.argument(rows.key_type, [batch, groups])
    indices, chosen = (loops.argument(grid.position_type, [batch, n]) for n in (groups, k))

    def member(b: Expr, index: Value) -> Record:
        """One past the end of the row comes after all others."""
        own = key(b, smaller(index, position(rows.length - 1)))
        return Record(own.like(own.dtype.highest).where(index < position(rows.length), own), index)

    with grid.thread_for_each(batch, groups) as (b, group):

        def keep_least(i: Expr, least: Sequence[Value]) -> list[Value]:
            other = member(b, position((i + 1) * groups + group))
            is_less = other.key < least[0]
            return [least[0].where(is_less, other.key), least[1].where(is_less, other.index)]

        first = rows.record(b, group)
        keys[b, group], indices[b, group] = loops.fold_all(
            "member", members - 1, [first.key, first.index], keep_least
        )

    def choose(b: Expr, place: Subscript, record: Record) -> None:
        whole = record.index.apply(arith.DivSIOp, position(groups))
        chosen[b, place] = record.index - whole * position(groups)

    def least_of(b: Expr, group: Expr) -> Record:
        return Record(keys[b, group], indices[b, group])

    def candidate(b: Expr, i: Expr) -> Record:
        return member(b, chosen[b, i // members] + position(i % members * groups))

    sort_rows(grid, Rows(batch, groups, rows.key_type, least_of), k, choose)
    sort_rows(grid, Rows(batch, k * members, rows.key_type, candidate), k, index_storer(result))
