"""Checking the loads of a `graph.compute`. It can't store a flag, so another compute searches."""

from __future__ import annotations

from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import loop
from ...dialects.core.attributes import AxesAttr, IndicesAttr, WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import around, derive_from, indices_of, require
from ...dialects.core.rewriting import erase, insert_before
from ...dialects.core.types import TensorType
from ...dialects.graph import ComputeOp
from ...dialects.index import ZERO, Conditions, Expr, minimum, names_in, variable
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.kinds import CastKind, Combiner, Comparison
from ...dialects.loop.scalar import Body, Value
from ..loop.derived import DerivedBody


def search_for_strays(
    compute: ComputeOp, load: loop.Access, doubts: Conditions, given: dict[SSAValue, SSAValue]
) -> ComputeOp:
    """A compute that gives 1 if the load breaks one of `doubts` at any point.

    It is a copy that is cut off at the load, with each scope around that turned into a maximum.
    `given` maps the values that the copy should read in place of the original's.
    """
    root = compute.clone(given)
    inner = given[load.results[0]].owner
    assert isinstance(inner, loop.Access)
    body = DerivedBody(inner)
    stray = body.predicate(()) ^ 1
    for doubt in doubts:
        stray |= _as_predicate(body, (*inner.conditions, -doubt - 1), inner)
    last: Operation = inner
    value = stray.cast(DType.i32, CastKind.UNSIGNED).ssa
    for scope in reversed(around(inner)):
        assert isinstance(scope, loop.Scope)
        ops = list(scope.block.ops)
        for op in reversed(ops[ops.index(last) :]):
            erase(op)
        scope.block.add_op(loop.YieldOp([value]))
        reduction = loop.ReduceOp(
            (),
            [i32],
            [scope.body.detach_block(0)],
            kind=WordAttr(Combiner.UMAX),
            over=AxesAttr(scope.axes),
        )
        if scope is not root:
            insert_before(scope, reduction)
        last, value = scope, reduction.result
    assert isinstance(value.owner, Operation)
    block = Block([value.owner, loop.YieldOp([value])])
    erase_unused(block)
    type = TensorType.of(DType.i32, ())
    flag = ComputeOp((), [type], [block], over=AxesAttr(()), at=IndicesAttr(()))
    derive_from(flag, compute)
    for reduction in flag.reductions():
        _drop_idle_axes(reduction)
    return flag


def _drop_idle_axes(reduction: loop.Reduction) -> None:
    """An axis that the search does not depend on needs only one iteration, if it has any."""
    used = names_in(index for op in reduction.body.walk() for index in indices_of(op))
    if isinstance(reduction, loop.ReduceOp) and reduction.kind.data == Combiner.UMAX:
        reduction.axes = tuple((a, n if a in used else minimum(n, 1)) for a, n in reduction.axes)


def _as_predicate(body: Body, conditions: Conditions, access: loop.Access) -> Value:
    """The conditions as a value. Those on a loaded index are computed from it."""
    loaded = [each for each in conditions if any(name[0] == "%" for name in each.names)]
    result = body.predicate(tuple(each for each in conditions if each not in loaded))
    for condition in loaded:
        result &= body.index(ZERO).compare(Comparison.SLE, _as_value(body, condition, access))
    return result


def _as_value(body: Body, index: Expr, access: loop.Access) -> Value:
    total, rest = body.index(ZERO), index
    for number, value in enumerate(access.bound):
        stride = index.stride(f"%{number}")
        linear = stride is not None and not any(name[0] == "%" for name in stride.names)
        require(linear, f"a loaded index may only be scaled and added to, unlike in {index}")
        assert stride is not None
        total += body(value) * body.index(stride)
        rest -= variable(f"%{number}") * stride
    return total + body.index(rest)
