"""Bringing IR text of an earlier format version up to the current one."""

from __future__ import annotations

import math
import warnings

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException

from ..dialects.core.attributes import WordAttr
from ..dialects.core.diagnostics import diagnostic_text, origin_of
from ..dialects.core.errors import Error
from ..dialects.core.limits import MAX_TRANSFORM_OUTPUTS
from ..dialects.core.ops import indices_of
from ..dialects.index import names_in
from ..dialects.loop import Computation, ForOp, IfOp, PredicateOp, Scope
from ..dialects.loop.contraction import assign_reduction_role, window_in_indices
from ..dialects.loop.roles import AxisRole, Role, RoleAttr
from ..dialects.program import Call, Kernel
from ..dialects.program.schedule import Collapse, Pack, Schedule, Spread, Tile, Unroll


def from_version_1(module: ModuleOp) -> None:
    _make_symbols(module)
    _recognize_roles(module)
    for kernel in (op for op in module.ops if isinstance(op, Kernel)):
        _migrate_unrolling(kernel)


def _make_symbols(module: ModuleOp) -> None:
    """In the generic form of version 1, a kernel's `symbol` and a call's `callee` are words."""
    for op in module.walk():
        if isinstance(op, Kernel) and isinstance(name := op.properties.get("symbol"), WordAttr):
            del op.properties["symbol"]
            op.sym_name = StringAttr(name.data)
        if isinstance(op, Call) and isinstance(name := op.properties.get("callee"), WordAttr):
            op.callee = SymbolRefAttr(name.data)


def _recognize_roles(module: ModuleOp) -> None:
    """Version 1 has no roles, so they are recognised from the bodies, as its passes did."""
    for op in module.walk():
        if isinstance(op, Computation) and op.role is None and _is_well_formed(op):
            assign_reduction_role(op, window_in_indices(op))
            op.role = op.role or _transform_role(op)
    for kernel in (op for op in module.ops if isinstance(op, Kernel)):
        roles = (
            op.has_role(Role.CONTRACTION) for op in kernel.walk() if isinstance(op, Computation)
        )
        schedule = kernel.properties.get("schedule")
        packs = isinstance(schedule, Schedule) and schedule.all(Pack)
        if packs and not any(roles) and _is_well_formed(kernel):
            kernel.take(Pack)
            message = f"@{kernel.symbol} has no contraction, so `stage` is left out"
            warnings.warn(diagnostic_text(origin_of(kernel), "warning", message), stacklevel=1)


def _migrate_unrolling(kernel: Kernel) -> None:
    """Version 1 calls the vector loop of an axis k `k_step`, and does not mark remainders."""
    schedule = kernel.properties.get("schedule")
    if not (isinstance(schedule, Schedule) and schedule.all(Unroll) and _is_well_formed(kernel)):
        return
    names = {name for op in kernel.walk() if isinstance(op, Scope) for name, _ in op.axes}
    names |= {each.loop for each in schedule.data if isinstance(each, Tile | Spread)}
    names |= {each.name for each in schedule.all(Collapse)}
    kernel.schedule = Schedule.of(
        Unroll(each.loop.removesuffix("_step"), each.factor)
        if isinstance(each, Unroll) and each.loop not in names
        else each
        for each in schedule.data
    )
    for branch in (op for op in kernel.walk() if isinstance(op, IfOp)):
        for loop in (op for op in branch.otherwise.walk() if isinstance(op, ForOp)):
            loop.remainder = UnitAttr()


def _is_well_formed(op: Operation) -> bool:
    """What is not is left for the verifier to report."""
    try:
        op.verify()
    except (Error, DiagnosticException):
        return False
    return True


def _transform_role(op: Computation) -> RoleAttr | None:
    """A transform's output axes are short, and only choose between values that they all share."""
    tested = names_in(
        c for each in op.block.ops if type(each) is PredicateOp for c in each.kind.data
    )
    outputs = {
        name: int(extent)
        for name, extent in op.axes
        if name in tested and 0 < (extent.constant or 0) <= MAX_TRANSFORM_OUTPUTS
    }
    used = (names_in(indices_of(load)) for load in op.loads())
    shared_loads = sum(bool(axes) and axes.isdisjoint(outputs) for axes in used)
    if len(outputs) == len(op.axes) or not 2 < math.prod(outputs.values()) <= shared_loads:
        return None
    axes = {name: AxisRole.BATCH for name, _ in op.axes} | {op.axes[-1][0]: AxisRole.COLUMN}
    return RoleAttr.of(Role.TRANSFORM, axes | dict.fromkeys(outputs, AxisRole.OUTPUT))
