"""Counting the blocks of keys that a mask lets each query see.

The mask is not matched, but computed: it is what the score would be if the product were 0. So it
may be a constant triangle, a comparison of positions, padding, or a sum of those.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import indices_of
from ....dialects.core.types import scalar_type
from ....dialects.index import ZERO, Expr, names_in, variable
from ....dialects.loop import CastOp, LoadOp, Reduction, SelectOp
from ....dialects.loop.kinds import CastKind, Combiner
from ....dialects.loop.scalar import Body, Value, number_of
from ...analysis.strides import axes_of
from ..computes import Point, compute, reduce
from .attention import Attention
from .copying import Copier, inputs_of, local_producer

HIDING_MASK = -1e30
"""A mask below this hides its key whatever the product is, as -inf and the lowest float do. A mask
such as -10000 does not, since a product might outweigh it."""

ScoreAt = Callable[[Body, Point, Expr], Copier]
"""Gives the copier for an attention's score, at a point of its rows and at a key."""


def blocks_seen(
    attention: Attention, rows: Sequence[tuple[str, Expr]], block: int, score_at: ScoreAt
) -> tuple[SSAValue, Point] | None:
    """A tensor that counts each row's blocks, up to the last with a key that it sees, and the
    indices of a row in it. A row that sees none needs them all, to give what it gives unfused.

    It is None if there is no mask, or if reading it again would cost as much as the scores do.
    """
    key, length, point = attention.key, attention.length, tuple(variable(n) for n, _ in rows)
    trial = _mask(attention.score, score_at(Body(), point, variable(key)))
    ops = inputs_of(trial.ssa)
    used = names_in(index for op in ops for index in indices_of(op))
    loads = [op for op in ops if isinstance(op, LoadOp)]
    is_whole = any(axes_of(load) >= {key, *dict(rows)} for load in loads)
    trial.body.block.drop_all_references()
    if key not in used or is_whole:
        return None

    def count(body: Body, at: Point) -> Value:
        own = iter(at)
        row = tuple(next(own) if name in used else ZERO for name, _ in rows)

        def end(inner: Body, keys: Point) -> Value:
            is_hidden = _mask(attention.score, score_at(inner, row, keys[0])) < HIDING_MASK
            return inner.index(keys[0]).cast(DType.i32).where(is_hidden, -1)

        last = reduce(body, Combiner.MAX, ["r"], (length,), end)
        last = last.where(last < 0, body.index(length - 1).cast(DType.i32))
        return last.apply(arith.DivUIOp, block) + 1

    kept = [(name, extent) for name, extent in rows if name in used]
    counts = compute(attention.product.op, DType.i32, tuple(n for _, n in kept), count)
    return _or_earlier(counts), tuple(variable(name) for name, _ in kept)


def _or_earlier(counts: SSAValue) -> SSAValue:
    """All layers of a model mostly have the same mask, and can share the first one's counts."""
    op = earlier = counts.owner
    assert isinstance(op, Operation) and isinstance(earlier, Operation)
    while (earlier := earlier.prev_op) is not None:
        if earlier.result_types == op.result_types and _is_same(earlier, op):
            return earlier.results[0]
    return counts


def _is_same(a: Operation, b: Operation) -> bool:
    """But for the nodes that they came from."""
    copies = a.clone(), b.clone()
    for op in (each for copy in copies for each in copy.walk()):
        op.attributes.clear()
    is_same = copies[0].is_structurally_equivalent(copies[1])
    for copy in copies:
        copy.drop_all_references()
    return is_same


def _mask(value: SSAValue, copy: Copier) -> Value:
    """The value with 0 for each part that depends on the product in any but the simplest way."""
    op = value.owner
    assert isinstance(op, Operation)
    if not _needs_the_product(value):
        return copy(value)
    if isinstance(op, LoadOp) and (producer := local_producer(op)):
        return _mask(producer.yielded[0], copy.behind(op))
    if isinstance(op, SelectOp) and not _needs_the_product(op.condition):
        return _mask(op.if_false, copy).where(copy(op.condition), _mask(op.if_true, copy))
    if isinstance(op, arith.AddfOp | arith.SubfOp):
        return _mask(op.lhs, copy).apply(type(op), _mask(op.rhs, copy))
    if isinstance(op, arith.MulfOp | arith.DivfOp) and number_of(op.rhs):
        return _mask(op.lhs, copy).apply(type(op), copy(op.rhs))
    if _is_half_cast(op) and _is_half_cast(narrowing := op.operands[0].owner):
        assert isinstance(narrowing, Operation)
        return _mask(narrowing.operands[0], copy)
    return copy.body.constant(0, scalar_type(DType.f32))


def _is_half_cast(op: object) -> bool:
    return isinstance(op, CastOp) and op.kind.data == CastKind.HALF


def _needs_the_product(value: SSAValue) -> bool:
    return any(isinstance(op, Reduction) or local_producer(op) for op in inputs_of(value))
