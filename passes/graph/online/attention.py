"""Finding a product whose first operand is a softmax along the product's own sum."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.dialects import arith, math
from xdsl.ir import Operation, SSAValue

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import extents_around, indices_of
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr, names_in, variable
from ....dialects.loop import CastOp, CompareOp, LoadOp, ReduceOp, Reduction, SelectOp
from ....dialects.loop.contraction import Contraction
from ....dialects.loop.kinds import CastKind, Combiner
from ....dialects.loop.scalar import number_of
from ...analysis.strides import axes_of
from ..fusion.inline_producer import axes_at
from .copying import inputs_of


@dataclass(frozen=True)
class Attention:
    """The ops, which `decompose` makes of a softmax and a user may also spell out, are

        power[m, n] = exp(score - largest[m])
        total[m] = sum(n) power[m, n]
        weight[m, n] = guard(power[m, n] / total[m])
        y[m, d] = sum(n) weight[m, n] * v[n, d]

    The guard may put zeros in the place of a whole row. It is not looked into what the score is.
    """

    product: Contraction
    power: LoadOp
    """In the body of the weights, as the next two are."""
    quotient: SSAValue
    guards: list[SelectOp]
    score: SSAValue
    """In the body of the powers."""

    @staticmethod
    def ending_in(root: ComputeOp, chain: Collection[ComputeOp]) -> Attention | None:
        """`chain` has the ops that share a kernel with `root`."""
        product = Contraction.of(root)
        if product is None or len(product.reduction.axes) != 1 or product.reduction.operands:
            return None
        first, key = product.operands[0], product.reduction.axes[0][0]
        inside = [load for load in root.loads() if load.source.owner in chain]
        if inside != [first] or product.dtype is not DType.f32:
            return None
        weights, key = _producer(first), _key_behind(first, key)
        loads = [op for op in weights.loads() if op.source.owner in chain]
        keyed = [op for op in weights.block.ops if key in names_in(indices_of(op))]
        if key is None or len(loads) != 2 or len(keyed) != 1 or keyed[0] not in loads:
            return None
        total, power = sorted(loads, key=keyed.__contains__)
        (quotient, guards), powers_key = (
            _without_guards(weights.yielded[0]),
            _key_behind(power, key),
        )
        if powers_key is None or not _divides(quotient, power, total, key):
            return None
        if not all(_is_same_for_a_row(guard.condition, quotient, loads) for guard in guards):
            return None
        score = _shifted_score(_producer(power), powers_key)
        if score is None or not _is_made_key_by_key(score, powers_key, chain):
            return None
        return Attention(product, power, quotient, guards, score)

    @property
    def key(self) -> str:
        """The product's name for the axis of the softmax."""
        return self.product.reduction.axes[0][0]

    @property
    def length(self) -> Expr:
        return self.product.reduction.axes[0][1]


def _producer(load: LoadOp) -> ComputeOp:
    assert isinstance(load.source.owner, ComputeOp)
    return load.source.owner


def _key_behind(load: LoadOp, key: str) -> str | None:
    """The producer's name for the axis, if the load reads all of it as just one whole index."""
    producer = _producer(load)
    if load.conditions or load.bound or not producer.is_plain:
        return None
    found = [(name, at) for name, at in axes_at(producer, load).items() if key in at.names]
    if len(found) != 1 or found[0][1] != variable(key):
        return None
    return found[0][0] if dict(producer.axes)[found[0][0]] == extents_around(load)[key] else None


def _without_guards(value: SSAValue) -> tuple[SSAValue, list[SelectOp]]:
    """Look through selections of a zero, which it gives too, and through roundings to f16."""
    op = value.owner
    if isinstance(op, CastOp) and op.kind.data == CastKind.HALF:
        return _without_guards(op.value)
    if isinstance(op, SelectOp):
        arms = [arm for arm in (op.if_true, op.if_false) if number_of(arm) != 0]
        if len(arms) == 1:
            inner, guards = _without_guards(arms[0])
            return inner, [*guards, op]
    return value, []


def _is_same_for_a_row(condition: SSAValue, quotient: SSAValue, loads: list[LoadOp]) -> bool:
    """Whether all that it asks of a weight is if that is NaN, which it compares with itself."""
    op = condition.owner
    if isinstance(op, CompareOp) and op.operands[0] is op.operands[1]:
        inner, guards = _without_guards(op.operands[0])
        if inner is quotient and not guards:
            return True
    operands = op.operands if isinstance(op, Operation) else ()
    return op not in loads and all(_is_same_for_a_row(x, quotient, loads) for x in operands)


def _divides(quotient: SSAValue, power: LoadOp, total: LoadOp, key: str) -> bool:
    """Whether it is the power over the sum of its whole row, or times the reciprocal of that."""
    op, sums = quotient.owner, _producer(total)
    result = sums.yielded[0].owner
    if not isinstance(op, Operation) or set(op.operands) != {power.result, total.result}:
        return False
    if isinstance(op, arith.MulfOp) and isinstance(result, arith.DivfOp):
        result = result.rhs.owner if number_of(result.lhs) == 1 else None
    elif not (isinstance(op, arith.DivfOp) and op.lhs is power.result):
        return False
    if not (isinstance(result, ReduceOp) and result.is_sum and len(result.axes) == 1):
        return False
    term, ((name, extent),) = result.yielded[0].owner, result.axes
    if not isinstance(term, LoadOp) or term.source is not power.source or result.operands:
        return False
    point = axes_at(sums, total) | {name: variable(key)}
    is_same_row = tuple(index.substitute(point) for index in term.indices) == power.indices
    is_direct = sums.is_plain and not (term.conditions or total.conditions or total.bound)
    return is_same_row and is_direct and extent == extents_around(power)[key]


def _shifted_score(powers: ComputeOp, key: str) -> SSAValue | None:
    """The x of exp(x - largest). Any shift that is the same for a whole row cancels."""
    power = powers.yielded[0].owner
    difference = power.operand.owner if isinstance(power, math.ExpOp) else None
    if not (isinstance(difference, arith.SubfOp) and isinstance(difference.rhs.owner, LoadOp)):
        return None
    shift = difference.rhs.owner
    largest = shift.source.owner
    if key in axes_of(shift) or shift.bound or not isinstance(largest, ComputeOp):
        return None
    kinds = [op.kind.data for op in largest.reductions() if isinstance(op, ReduceOp)]
    return difference.lhs if kinds == [Combiner.MAX] else None


def _is_made_key_by_key(value: SSAValue, key: str, chain: Collection[ComputeOp]) -> bool:
    """Whether the chain can compute it for a block of keys without computing it for the others."""
    return all(_reads_one_key(op, key, chain) for op in inputs_of(value))


def _reads_one_key(op: Operation, key: str, chain: Collection[ComputeOp]) -> bool:
    if isinstance(op, Reduction):
        return not any(load.source.owner in chain for load in op.loads())
    if not isinstance(op, LoadOp) or op.source.owner not in chain:
        return True
    own = _key_behind(op, key)
    return own is not None and _is_made_key_by_key(_producer(op).yielded[0], own, chain)
