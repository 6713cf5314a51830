"""Cutting a reduction into pieces whose results another op combines."""

from __future__ import annotations

from xdsl.ir import SSAValue

from ...dialects.core.attributes import Axes
from ...dialects.core.ops import derive_from
from ...dialects.core.types import TensorType
from ...dialects.graph import ComputeOp
from ...dialects.index import ceildiv, expr, simplify_conditions, variable
from ...dialects.loop import ReduceOp, YieldOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.contraction import assign_reduction_role
from ...dialects.loop.roles import AxisRole, Role, RoleAttr
from ...dialects.loop.scalar import Body, identity
from ..analysis.names import fresh
from ..loop.nests import index_names
from .computes import emit_compute
from .online.copying import Copier


def split_reduction(op: ComputeOp, axis: str, size: int, outer: Axes, inner: Axes) -> None:
    """Reduce `size` points of the axis at a time, and leave the op to combine those results.

        y[i] = f(sum(k) x[i, k])

    becomes

        u[b, i] = sum(k) x[i, b * size + k];  y[i] = f(sum(b) u[b, i])

    The op must have one reduction, a `loop.reduce`. `outer` and `inner` are the op's axes, as they
    are to lie before and after the number of the piece in the new tensor.
    """
    (reduction,) = op.reductions()
    piece = (fresh("b", index_names(op)), ceildiv(dict(reduction.axes)[axis], size))
    axes, body = (*outer, piece, *inner), Body()
    partial = _partial_results(op, axis, size, axes, piece[0])

    body.insert(YieldOp([body.load(partial, [variable(name) for name, _ in axes]).ssa]))
    reduction.forget_role()
    reduction.body.erase_block(0)
    reduction.body.add_block(body.block)
    reduction.axes = (piece,)
    erase_unused(op.block)
    assign_reduction_role(op)


def _partial_results(op: ComputeOp, axis: str, size: int, axes: Axes, piece: str) -> SSAValue:
    (whole,), role = op.reductions(), op.role if op.has_role(Role.CONTRACTION) else None
    assert isinstance(whole, ReduceOp)
    index, summed = variable(piece) * size + variable(axis), dict(whole.axes) | {axis: expr(size)}
    # The last piece may reach past the end. `tile` trims its reduction to this condition.
    exists = simplify_conditions((dict(whole.axes)[axis] - index - 1,), dict(axes) | summed)
    term = Copier(Body(), {axis: index}, exists)(whole.yielded[0])
    if exists and role is None:  # a product of two masked loads is 0 as it is
        neutral = term.body.constant(identity(whole.kind.data, term.dtype), term.type)
        term = neutral.where(term.body.predicate(exists), term)
    value = Body().reduce(whole.kind.data, tuple(summed.items()), term)

    type = TensorType.of(value.dtype, [extent for _, extent in axes])
    role = role and RoleAttr.of(role.role, role.axes | {piece: AxisRole.BATCH}, role.packing)
    result = emit_compute(op, type, axes, tuple(variable(n) for n, _ in axes), value, role=role)
    assert isinstance(result.owner, ComputeOp)
    derive_from(result.owner, op)
    return result
