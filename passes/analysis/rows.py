"""The axes along which a producer and its readers can run in step."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

from ...dialects.graph import ComputeOp
from ...dialects.index import Expr, bounds, expr, minimum
from ...dialects.loop import enclosing
from ...dialects.loop.roles import AxisRole, Role
from .dataflow import loads_of
from .estimates import LEAST_ESTIMATE, likely_size
from .strides import by_stride

RowNames = dict[str, str]
"""For some axes of a member of a group, the axis of the last member that each runs in step with."""


def row_names(op: ComputeOp, members: Mapping[ComputeOp, RowNames]) -> RowNames | None:
    """The axes along which each member reads only what `op` makes in the same iteration, or, if
    the member has a sliding window, that and a halo. A product's columns are never among them.

    It is None if something other than the members reads `op`.
    """
    assert op.parent is not None
    loads = loads_of(op.result) or []
    readers = [enclosing(load, op.parent) for load in loads]
    if not (loads and op.is_plain and members.keys() >= set(readers)):
        return None
    names: RowNames = {}
    for dim, own in enumerate(op.at.data):
        rows = {
            members[reader].get(_axis_in_step(reader, load.indices[dim], op.type.shape[dim]))
            for load, reader in zip(loads, readers, strict=True)
            if isinstance(reader, ComputeOp)
        }
        row = rows.pop()
        if own.variable and row and not rows and row not in names.values():
            names[own.variable] = row
    columns = op.axes_with_role(AxisRole.COLUMN)
    return {own: row for own, row in names.items() if own not in columns}


def _axis_in_step(reader: ComputeOp, index: Expr, length: Expr) -> str:
    own = [name for name, _ in reader.axes if name in index.names]
    if len(own) == 1 and own[0] in reader.axes_with_role(AxisRole.SLIDING):
        return own[0] if index.stride(own[0]) is not None else ""
    return index.variable or "" if dict(reader.axes).get(index.variable or "") == length else ""


def band_axis(op: ComputeOp, shared: Collection[str]) -> str | None:
    """The axis to cut into bands: of those that are shared, the innermost long one that counts
    rows. A transform's rows are its tiles."""
    lengths = {name: min(likely_size(extent), LEAST_ESTIMATE) for name, extent in op.axes}
    role = AxisRole.BATCH if op.has_role(Role.TRANSFORM) else AxisRole.ROW
    rows = by_stride(op.offset, (name for name in op.axes_with_role(role) if name in shared))
    return max(reversed(rows), key=lengths.__getitem__, default=None)


def common_rows(ops: Sequence[ComputeOp]) -> dict[ComputeOp, RowNames]:
    """For each op, its names of those axes of the last one that all of them run in step with."""
    members = {ops[-1]: {name: name for name, _ in ops[-1].axes}}
    for op in reversed(ops[:-1]):
        members[op] = row_names(op, members) or {}
    shared = set(members[ops[-1]]).intersection(*(rows.values() for rows in members.values()))
    return {op: {own: row for own, row in members[op].items() if row in shared} for op in ops}


def extents_in_a_band(
    ops: Sequence[ComputeOp], band: Mapping[str, int]
) -> dict[ComputeOp, dict[str, Expr]]:
    """How much of each axis of each op is needed for a band of the last one, halos included.

    It is an estimate, for costs and schedules. `tile` works out the exact regions.
    """
    found: dict[ComputeOp, dict[str, Expr]] = {}
    for op in reversed(ops):
        ends: dict[str, list[float]] = {}
        for reader, extents in found.items():
            for load in (load for load in reader.loads() if load.source is op.result):
                for own, index in zip(op.at.data, load.indices, strict=True):
                    ends.setdefault(str(own), []).extend(bounds(index, extents))
        limits = {name: max(each) - min(each) + 1 for name, each in ends.items()} if found else band
        found[op] = {
            name: _at_most(extent, limits.get(name, math.inf))
            for scope in (op, *op.reductions())
            for name, extent in scope.axes
        }
    return found


def _at_most(extent: Expr, limit: float) -> Expr:
    if limit == 1:  # an empty axis needs no schedule
        return expr(1)
    return minimum(extent, int(limit)) if math.isfinite(limit) else extent
