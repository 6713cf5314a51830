"""Fusion by computing a producer's element where it would be loaded."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import Block, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects.core.ops import derive_from, describe, extents_around
from ....dialects.core.remarks import remark
from ....dialects.core.rewriting import fingerprint, insert_before, replace, substitute
from ....dialects.core.types import as_scalar, shaped
from ....dialects.graph import ComputeOp
from ....dialects.index import ZERO, Expr, linearize, product, simplify
from ....dialects.loop import LoadOp, enclosing
from ....dialects.loop.cleanup import simplify_indices
from ....dialects.loop.contraction import assign_reduction_role
from ....dialects.loop.roles import AxisRole, Role
from ....dialects.loop.scalar import Body
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.dataflow import loads_of, users
from ...analysis.kernel_limits import can_read_all
from ...analysis.strides import axes_of, is_affine
from .measures import body_size, is_anchor, makes_indices_too_long, moved_load
from .rows import works_by_rows


@dataclass
class InlineProducer(RewritePattern):
    """t[i] = exp(x[i]); y[i] = t[i] + 1  ->  y[i] = exp(x[i]) + 1

    Each load of the producer is decided by itself. The producer goes once no load is left.
    """

    target: Target
    costs: Costs
    into_reductions: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, producer: ComputeOp, rewriter: PatternRewriter) -> None:
        assert producer.parent is not None
        if is_anchor(producer):
            return
        repeats_little = _is_read_once(producer, self.costs)
        repeats_little = repeats_little or (
            self.into_reductions and _is_cheap(producer, self.costs)
        )
        for load in [use.operation for use in producer.result.uses]:
            if not isinstance(load, LoadOp) or load.parent is None:
                continue
            consumer = enclosing(load, producer.parent)
            if not isinstance(consumer, ComputeOp):  # the load is in a branch or a loop
                continue
            if is_anchor(consumer) and not self.into_reductions:
                continue
            reason = why_not_inlinable(producer, consumer, load, self.target)
            reason = reason or self._why_unprofitable(producer, consumer, load, repeats_little)
            if reason is None:
                inline(producer, consumer, load)
                rewriter.notify_op_modified(consumer)
            elif self.into_reductions:  # this was the last chance
                remark(producer, f"not fused into {describe(consumer)}: {reason}")
        if producer.result.first_use is None:
            rewriter.erase(producer)

    def _why_unprofitable(
        self, producer: ComputeOp, consumer: ComputeOp, load: LoadOp, repeats_little: bool
    ) -> str | None:
        if makes_indices_too_long(producer.body.walk(), axes_at(producer, load), self.costs):
            return "its indices would need too many divisions"
        in_reduction = load.parent is not consumer.block
        if (offset := _offset_through(producer, load)) is not None:  # it only moves elements
            divides = in_reduction and not is_affine(offset, extents_around(load))
            return "each address in the reduction would need a division" if divides else None
        is_free = _is_constant_or_index(producer)
        if consumer.has_role(Role.CONTRACTION) and (is_free or in_reduction):
            return "a contraction is fast only if it multiplies what it loads"
        if is_free:
            return None
        if not repeats_little:
            return "its elements are not each read exactly once, so work might be repeated"
        if load.conditions:
            return "it is read under a mask"
        if body_size(producer) + body_size(consumer) > self.costs.max_fused_ops:
            return f"the body would have more than {self.costs.max_fused_ops} ops"
        return None


def why_not_inlinable(
    producer: ComputeOp, consumer: ComputeOp, load: LoadOp, target: Target
) -> str | None:
    """The reason why `inline` would be illegal, or None if it is legal. Whether it pays is for
    each pattern to decide."""
    if is_anchor(producer):
        return "it has a reduction or a transform of its own"
    if not producer.is_plain:
        return "it writes its elements out of order"
    if load.bound:
        return "it is read at indices that come from data"
    if not can_read_all([producer, consumer], target, not producer.result.has_one_use()):
        return "the kernel would take more buffers than the target allows"
    return None


def _is_constant_or_index(producer: ComputeOp) -> bool:
    """Whether its body is one op that reads nothing, and the yield."""
    first, *others = producer.block.ops
    return len(others) <= 1 and not isinstance(first, LoadOp)


def _is_read_once(producer: ComputeOp, costs: Costs) -> bool:
    """Whether one user reads, in all, as many elements as there are."""
    loads = loads_of(producer.result) or []
    if len(loads) > costs.max_inlined_copies or len(users(producer)) != 1:
        return False
    reads = (product(extents_around(load).values()) for load in loads)
    return sum(reads, ZERO) == producer.type.size


def _is_cheap(producer: ComputeOp, costs: Costs) -> bool:
    """Whether each of its users does better to compute it anew, as with `x - max` in a softmax.

    It must read just one tensor of its own size, and no user may read an element twice.
    """
    ops = [op for op in producer.block.ops if not isinstance(op, LoadOp | arith.ConstantOp)][:-1]
    is_slow = any(op.dialect_name() == "math" or "div" in op.name for op in ops)
    whole = [x for x in producer.loads() if axes_of(x) >= dict(producer.axes).keys()]
    if is_slow or len(ops) > costs.max_recomputed_ops or len(whole) != 1:
        return False
    loads = loads_of(producer.result) or []
    readers = [user for user in users(producer) if isinstance(user, ComputeOp)]
    return (
        all(product(extents_around(load).values()) == producer.type.size for load in loads)
        and not any(load.conditions or load.bound for load in (*loads, *whole))
        and bool(loads)
        and all(map(works_by_rows, readers))
        and any(reader.reductions() for reader in readers)
    )


def axes_at(producer: ComputeOp, load: LoadOp) -> dict[str, Expr]:
    """The point of a plain producer that gives the element which `load` reads."""
    pairs = zip(producer.at.data, load.indices, strict=True)
    return {name: index for own, index in pairs if (name := own.variable) is not None}


def inline(producer: ComputeOp, consumer: ComputeOp, load: LoadOp) -> None:
    """Replace one load in the consumer with the producer's body. Ask `why_not_inlinable` first."""
    derive_from(consumer, producer, consumer)
    point, extents = axes_at(producer, load), extents_around(load)
    moved = moved_load(producer)
    keeps_fill = moved is not None and (not moved.conditions or moved.fill == load.fill)

    copies: dict[SSAValue, SSAValue] = {}
    for op in list(producer.block.ops)[:-1]:
        copy = op.clone(copies)
        substitute(copy, point)
        if isinstance(copy, LoadOp) and load.conditions:
            copy.conditions += load.conditions
            copy.fill = load.fill if keeps_fill else copy.fill
        insert_before(load, copy)
        simplify_indices(copy, extents)

    body = Body(before=load)
    value = body(copies[producer.yielded[0]])
    if load.conditions and not keeps_fill:
        fill = value.like(as_scalar(load.fill_value, producer.type.dtype))
        value = fill.where(body.predicate(load.conditions), value)
    replace(load, value.ssa)
    merge_repeats(consumer.block)
    # A product may have come into a sum, or a broadcast into a product. A packed one is final.
    if consumer.reductions() and not (consumer.role and consumer.role.packing):
        assign_reduction_role(consumer, consumer.axes_with_role(AxisRole.SLIDING, AxisRole.TAP))


def merge_repeats(block: Block) -> None:
    """Keep one of each set of equal ops in a scalar body."""
    seen: dict[Hashable, SSAValue] = {}
    for op in list(block.ops)[:-1]:
        if op.regions:
            merge_repeats(op.regions[0].block)
            continue
        if (twin := seen.setdefault(fingerprint(op), op.results[0])) is not op.results[0]:
            replace(op, twin)


def _offset_through(producer: ComputeOp, load: LoadOp) -> Expr | None:
    """Where `load` would read, if the producer, which only moves elements, were inlined."""
    moved = moved_load(producer)
    if moved is None:
        return None
    indices = [index.substitute(axes_at(producer, load)) for index in moved.indices]
    return simplify(linearize(indices, shaped(moved.source).shape), extents_around(load))
