"""Bringing IR text of an earlier format version up to the current one."""

from __future__ import annotations

import math
import warnings

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException

from ..dialects.core.errors import Error
from ..dialects.core.limits import MAX_TRANSFORM_OUTPUTS
from ..dialects.core.ops import indices_of
from ..dialects.index import names_in
from ..dialects.loop import Computation, PredicateOp
from ..dialects.loop.contraction import assign_reduction_role, window_in_indices
from ..dialects.loop.roles import AxisRole, Role, RoleAttr
from ..dialects.program import kernels_of
from ..dialects.program.schedule import Pack


def from_version_1(module: ModuleOp) -> None:
    """Version 1 has no roles, so they are recognised from the bodies, as its passes did."""
    for op in module.walk():
        if isinstance(op, Computation) and op.role is None and _is_well_formed(op):
            assign_reduction_role(op, window_in_indices(op))
            op.role = op.role or _transform_role(op)
    for name, kernel in kernels_of(module).items():
        roles = (
            op.has_role(Role.CONTRACTION) for op in kernel.walk() if isinstance(op, Computation)
        )
        if kernel.schedule and kernel.schedule.all(Pack) and not any(roles):
            kernel.take(Pack)
            warnings.warn(f"@{name} has no contraction, so `stage` is left out", stacklevel=1)


def _is_well_formed(op: Computation) -> bool:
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
