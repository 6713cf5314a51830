"""Building the code that starts a reduction and that combines its partial results.

Tiling, vectorising and splitting a reduction all need just these, whichever op it is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.ir import Operation, SSAValue

from ..core.types import dtype_of, lanes_of, with_lanes
from .scalar import Body, Value, identity
from .structured import ReduceOp, ReduceTupleOp, Reduction

Outside = Callable[[SSAValue], Value]
"""Gives what stands, in the new code, for a value from outside the reduction."""


def start_values(
    op: Reduction, body: Body, outside: Outside, lanes: int | None = None
) -> list[Value]:
    """The values from which any number of partial results may start."""
    if isinstance(op, ReduceOp):
        neutral = identity(op.kind.data, dtype_of(op.result.type))
        return [body.constant(neutral, with_lanes(op.result.type, lanes))]
    return [outside(value).broadcast(lanes) for value in op.operands]


def counted_once(op: Reduction) -> Sequence[SSAValue]:
    """The initial values that are not start values, and so belong in only one partial result."""
    return op.operands if isinstance(op, ReduceOp) else ()


def resume(op: Reduction, so_far: Sequence[SSAValue], after: Body) -> Sequence[SSAValue]:
    """Make the reduction go on from a partial result. Gives the totals, built in `after`."""
    if isinstance(op, ReduceOp):
        op.operands = so_far
        return op.results
    totals = combine(op, [*map(after, so_far)], [*map(after, op.results)], after)
    return [total.ssa for total in totals]


def combine(
    op: Reduction, left: Sequence[Value], right: Sequence[Value], outside: Outside
) -> list[Value]:
    """Combine two partial results, of scalars or lane by lane, in the body of `left`."""
    if isinstance(op, ReduceOp):
        return [left[0].combine(op.kind.data, right[0])]
    assert isinstance(op, ReduceTupleOp)
    body, lanes, block = left[0].body, lanes_of(left[0].ssa), op.combiner.block
    copies: dict[SSAValue, Value] = dict(zip(block.args, (*left, *right), strict=True))

    def copy_of(value: SSAValue) -> Value:
        return body((copies.get(value) or outside(value)).ssa).broadcast(lanes)

    for inner in list(block.ops)[:-1]:
        operands = [copy_of(value) for value in inner.operands]
        copies[inner.results[0]] = apply_lanewise(inner, operands, body, lanes)
    return [copy_of(value) for value in op.combined]


def apply_lanewise(
    op: Operation, operands: Sequence[Value], body: Body, lanes: int | None
) -> Value:
    """A copy of a scalar op on other operands, which may be vectors. A constant stays a scalar."""
    type = with_lanes(op.results[0].type, lanes if operands else None)
    values = [operand.ssa for operand in operands]
    copy = op.create(operands=values, result_types=[type], properties=dict(op.properties))
    copy.location = op.location
    return body.emit(copy)
