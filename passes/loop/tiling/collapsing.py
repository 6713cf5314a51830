"""Collapsing two axes into one, which the `fuse` directive asks for."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.ops import require
from ....dialects.core.rewriting import substitute
from ....dialects.index import variable
from ....dialects.loop import NestOp, Structured
from ....dialects.loop.roles import AxisRole, RoleAttr
from ....dialects.program.schedule import Collapse


def collapse_axes(nests: Sequence[NestOp], directive: Collapse) -> None:
    """With `fuse(ij, i, j)`,

    over [i: 3, j: 5] { f(i, j) }  ->  over [ij: 15] { f(ij floordiv 5, ij mod 5) }
    """
    for nest in nests:
        role = nest.role
        for scope in (nest, *nest.reductions()):
            has = [name in dict(scope.axes) for name in (directive.outer, directive.inner)]
            require(all(has) or not any(has), f"{directive} needs two axes of the same op")
            if all(has):
                _collapse(scope, directive)
                nest.role = role and _collapsed_role(role, directive)


def _collapse(scope: Structured, directive: Collapse) -> None:
    extents, collapsed = dict(scope.axes), variable(directive.name)
    inner = extents[directive.inner]
    indices = {directive.outer: collapsed // inner, directive.inner: collapsed % inner}
    for op in scope.block.ops:
        substitute(op, indices)
    axis = (directive.name, extents[directive.outer] * inner)
    kept = (each for each in scope.axes if each[0] != directive.outer)
    scope.axes = tuple(axis if each[0] == directive.inner else each for each in kept)


def _collapsed_role(role: RoleAttr, directive: Collapse) -> RoleAttr:
    """The new axis has the role of both axes, or else the most general one that fits both."""
    both = {role.axes.get(directive.outer), role.axes.get(directive.inner)}
    role = role.renamed({directive.inner: directive.name}).without([directive.outer])
    if len(both) == 1:
        return role
    if both & {AxisRole.REDUCTION, AxisRole.TAP}:
        common = AxisRole.REDUCTION
    else:
        common = AxisRole.ROW if both == {AxisRole.ROW, AxisRole.SLIDING} else AxisRole.BATCH
    return RoleAttr.of(role.role, role.axes | {directive.name: common}, role.packing)
