"""Collapsing two axes into one, which the `fuse` directive asks for."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from xdsl.ir import BlockArgument, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects.core.ops import require
from ....dialects.core.rewriting import substitute
from ....dialects.core.types import BufferType, shaped
from ....dialects.index import ZERO, Expr, variable
from ....dialects.loop import Access, NestOp, Structured, ViewOp
from ....dialects.loop.effects import origin
from ....dialects.loop.roles import AxisRole, RoleAttr
from ....dialects.program.schedule import Collapse


def collapse_axes(nests: Sequence[NestOp], directive: Collapse, flattens: bool) -> None:
    """With `fuse(ij, i, j)`,

    over [i: 3, j: 5] { f(i, j) }  ->  over [ij: 15] { f(ij floordiv 5, ij mod 5) }

    With `flattens`, an argument that is contiguous along both is read through a flat view, as
    `flat[ij]`. Divisions that were meant to cancel are slow to simplify, and some never do.
    """
    for nest in nests:
        role = nest.role
        for scope in (nest, *nest.reductions()):
            has = [name in dict(scope.axes) for name in (directive.outer, directive.inner)]
            require(all(has) or not any(has), f"{directive} needs two axes of the same op")
            if all(has):
                if flattens:
                    _flatten_accesses(scope, directive)
                _collapse(scope, directive)
                nest.role = role and _collapsed_role(role, directive)


def _flatten_accesses(scope: Structured, directive: Collapse) -> None:
    outer, inner, extent = directive.outer, directive.inner, dict(scope.axes)[directive.inner]
    for op in scope.body.walk():
        if not (isinstance(op, Access) and isinstance(buffer := origin(op.memory), BlockArgument)):
            continue
        offset = op.offset
        step = offset.stride(inner)
        if step is None or step == 0 or step.names & {outer, inner}:
            continue
        if offset.stride(outer) == step * extent:
            op.operands[op.leading() - 1] = _flat_view(buffer, shaped(op.memory).size)
            op.indices = [offset.substitute({outer: ZERO, inner: variable(directive.name)})]


def _flat_view(argument: BlockArgument, size: Expr) -> SSAValue:
    """There is one for each argument, at the start of the kernel."""
    type = BufferType.of(shaped(argument).dtype, [size])
    if argument.type == type:
        return argument
    for op in itertools.takewhile(lambda op: isinstance(op, ViewOp), argument.block.ops):
        if op.operands[0] is argument and op.results[0].type == type:
            return op.results[0]
    Rewriter.insert_op(view := ViewOp([argument], [type]), InsertPoint.at_start(argument.block))
    view.result.name_hint = argument.name_hint and f"flat_{argument.name_hint}"
    return view.result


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
