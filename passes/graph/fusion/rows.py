"""Finding the computes that can run row by row in one kernel, as those of softmax can.

The members of a group give their row axes the same names, and all but the last are marked
`local`. `tile` then puts them under the same loops and shrinks their buffers to one row.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.attributes import WordAttr
from ....dialects.core.remarks import remark
from ....dialects.graph import ComputeOp
from ....dialects.graph.kinds import Place
from ....dialects.loop import Scope
from ....dialects.loop.roles import Role
from ....dialects.program import MainOp
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.dataflow import ops_of
from ...analysis.estimates import points, size_estimate
from ...analysis.kernel_limits import can_read_all
from ...analysis.names import fresh
from ...analysis.rows import RowNames, common_rows, row_names
from ..computes import rename_axes


def group_rows(main: MainOp, target: Target, costs: Costs) -> None:
    """A group grows backwards from its last member, so this is an analysis and not a pattern."""
    computes = [op for op in ops_of(main, ComputeOp) if works_by_rows(op)]
    order = {op: position for position, op in enumerate(computes)}
    for root in reversed(computes):
        if root.place is None and len(members := _grow(root, order, target, costs)) > 1:
            _mark(root, members)
            remark(root, f"shares a kernel, row by row, with {len(members) - 1} of its producers")


def join_rows(op: ComputeOp, group: Sequence[ComputeOp], target: Target) -> None:
    """Make the op one more member of a group, if it gives whole rows to that group alone."""
    members, root = common_rows(group), group[-1]
    names = row_names(op, members)
    if not (names and len(names) == len(members[root]) and all(map(works_by_rows, group))):
        return
    if _fit_one_kernel(members := {**members, op: names}, target):
        _mark(root, members)


def works_by_rows(op: ComputeOp) -> bool:
    gathers = any(load.bound for reduction in op.reductions() for load in reduction.loads())
    return not gathers and (op.role is None or op.has_role(Role.ROW_REDUCTION))


def _grow(
    root: ComputeOp, order: dict[ComputeOp, int], target: Target, costs: Costs
) -> dict[ComputeOp, RowNames]:
    """Add producers, the latest first, for as long as one reads and writes whole rows."""
    members = {root: {name: name for name, _ in root.axes}}
    while len(members) < costs.max_row_ops:
        sources = {load.source.owner for member in members for load in member.loads()}
        candidates = [op for op in sources if isinstance(op, ComputeOp) and op in order]
        candidates = [op for op in candidates if op.parent is root.parent]
        for op in sorted(candidates, key=order.__getitem__, reverse=True):
            names = None if op in members or op.place else row_names(op, members)
            if names is None or (
                op.axes and not names and not root.axes
            ):  # on its own, threads share it
                continue
            if not _fit_one_kernel({**members, op: names}, target):
                continue
            # The first to join is a reduction, and decides what a row is.
            if len(members) == 1 and _spans(op, root):
                members[root] = {row: row for row in names.values()}
            elif len(members) == 1 or len(names) != len(members[root]):
                continue
            members[op] = names
            break
        else:
            break
    return members


def _spans(op: ComputeOp, root: ComputeOp) -> bool:
    """Whether it reduces about as many elements as the root has. The reduction of a mask that all
    heads share does not, and its rows would leave the heads inside each."""
    terms = [size_estimate(points(op.axes + each.axes)) for each in op.reductions()]
    return bool(terms) and 2 * max(terms) > size_estimate(points(root.axes))


def _fit_one_kernel(members: dict[ComputeOp, RowNames], target: Target) -> bool:
    """The results that members pass on need memory, and may end up in buffers of the kernel. So may
    both levels of partial results, for a reduction that gives more than one value for each row.
    The target's limit already leaves room for one such buffer."""
    partial = sum(len(op.reductions()) for op, rows in members.items() if len(op.axes) > len(rows))
    return target.can_scatter and can_read_all(members, target, len(members) - 2 + 2 * partial)


def _mark(root: ComputeOp, members: dict[ComputeOp, RowNames]) -> None:
    taken = set(members[root])
    for op, rows in members.items():
        scopes = [each for each in op.walk() if isinstance(each, Scope)]
        names = [name for scope in scopes for name, _ in scope.axes]
        renamed = {name: rows.get(name) or fresh(name, taken) for name in dict.fromkeys(names)}
        rename_axes(op, renamed)
        if op is not root:
            op.place = WordAttr(Place.LOCAL)
