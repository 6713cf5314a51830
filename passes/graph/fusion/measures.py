"""What the fusion patterns ask of a compute, to decide whether a rewrite pays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from xdsl.dialects import arith
from xdsl.ir import Operation

from ....dialects.core.ops import indices_of
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr, complexity
from ....dialects.loop import LoadOp
from ....dialects.loop.roles import Role
from ....targets.descriptions.costs import Costs


def moved_load(op: ComputeOp) -> LoadOp | None:
    """The one load of an op that only moves elements."""
    first = op.block.first_op
    alone = isinstance(first, LoadOp) and first.next_op is op.block.last_op
    return first if alone and isinstance(first, LoadOp) and op.yielded[0] is first.result else None


def is_anchor(op: ComputeOp) -> bool:
    """Whether the op has loops or shared work of its own, to which other ops attach."""
    return bool(op.reductions()) or op.has_role(Role.TRANSFORM)


def body_size(op: ComputeOp) -> int:
    return sum(1 for _ in op.body.walk())


def instructions(op: ComputeOp, costs: Costs) -> int:
    """Roughly how many instructions one element takes, with its loads and its store."""
    ops = [each for each in op.block.ops if not isinstance(each, arith.ConstantOp)]
    functions = sum(each.dialect_name() == "math" for each in ops)
    return len(ops) + functions * (costs.math_function_instructions - 1)


def makes_indices_too_long(
    ops: Iterable[Operation], point: Mapping[str, Expr], costs: Costs
) -> bool:
    """Whether the ops' indices get too many divisions once `point` is substituted into them."""
    if not any(map(complexity, point.values())):
        return False
    indices = (index.substitute(point) for op in ops for index in indices_of(op))
    return any(complexity(index) > costs.max_index_divisions for index in indices)
