"""Fusion by running a consumer on each result of a reduction, while that is in a register."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects.core.ops import derive_from, describe, indices_of
from ....dialects.core.remarks import remark
from ....dialects.core.rewriting import insert_before, replace, substitute
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr
from ....dialects.loop import LoadOp
from ....dialects.loop.cleanup import simplify_indices
from ....dialects.loop.roles import Role
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.dataflow import loads_of, users
from ...analysis.kernel_limits import can_read_all, can_write_at
from .inversion import inverse
from .measures import body_size, instructions, is_anchor, makes_indices_too_long
from .rows import works_by_rows


@dataclass
class AbsorbEpilogue(RewritePattern):
    """s[i] = sum(k) a[i, k]; y[i] = max(s[i], 0)  ->  y[i] = max(sum(k) a[i, k], 0)

    The consumer may also reshape or transpose, as long as it reads each result exactly once.
    """

    target: Target
    costs: Costs

    @op_type_rewrite_pattern
    def match_and_rewrite(self, producer: ComputeOp, rewriter: PatternRewriter) -> None:
        loads = loads_of(producer.result)
        if not is_anchor(producer) or not loads:
            return
        if len(loads) > 1:
            return remark(producer, f"takes no epilogue: its result is read in {len(loads)} places")
        (consumer,) = users(producer)
        if not isinstance(consumer, ComputeOp):
            return
        if is_anchor(consumer):
            if not (works_by_rows(producer) and works_by_rows(consumer)):  # those may yet be joined
                reason = "each has a reduction or a transform of its own"
                remark(producer, f"not fused with {describe(consumer)}: {reason}")
            return
        point = inverse(loads[0], consumer.axes, producer.at.data)
        if point is None:
            reason = "the consumer does not read each result exactly once"
        else:
            reason = self._why_illegal(producer, consumer, point)
            reason = reason or self._why_unprofitable(producer, consumer, point)
        if point is None or reason is not None:
            return remark(producer, f"not fused with {describe(consumer)}: {reason}")
        absorb(producer, consumer, loads[0], point)
        rewriter.notify_op_modified(consumer)
        rewriter.erase(producer)

    def _why_illegal(
        self, producer: ComputeOp, consumer: ComputeOp, point: dict[str, Expr]
    ) -> str | None:
        if not can_read_all([producer, consumer], self.target):
            return "the kernel would take more buffers than the target allows"
        written = (index.substitute(point) for index in consumer.at.data)
        if not can_write_at(written, producer.axes, self.target):
            return "the target can't write the results in that order"
        return None

    def _why_unprofitable(
        self, producer: ComputeOp, consumer: ComputeOp, point: dict[str, Expr]
    ) -> str | None:
        if body_size(consumer) > self.costs.max_fused_ops:
            return f"the consumer's body has more than {self.costs.max_fused_ops} ops"
        if producer.has_role(Role.CONTRACTION, Role.TRANSFORM):
            if any(map(_divides_by_a_symbol, consumer.block.ops)):
                return (
                    "the consumer divides an index by a symbolic size, which is done lane by lane"
                )
            if instructions(consumer, self.costs) > self.costs.max_epilogue_instructions:
                return "the epilogue is too long to repeat for each vector of a register tile"
        if makes_indices_too_long(consumer.walk(), point, self.costs):
            return "the consumer's indices would need too many divisions"
        return None


def _divides_by_a_symbol(op: Operation) -> bool:
    atoms = (atom for index in indices_of(op) for monomial, _ in index.terms for atom in monomial)
    return any(atom.kind in ("floordiv", "mod") and atom.args[1].names for atom in atoms)


def absorb(producer: ComputeOp, consumer: ComputeOp, load: LoadOp, point: dict[str, Expr]) -> None:
    """Run the consumer's body at the producer's points, right after the producer's own.

    `point` gives the consumer's axes in terms of the producer's, and `load` is the one use of the
    producer. The result keeps the consumer's type, so its elements may be written out of order.
    """
    substitute(consumer, point)
    consumer.axes = producer.axes
    consumer.role = producer.role
    value = producer.yielded[0]
    first = consumer.block.first_op
    assert first is not None
    for op in list(producer.block.ops)[:-1]:
        op.detach()
        insert_before(first, op)
    replace(load, value)
    derive_from(consumer, producer, consumer)
    simplify_indices(consumer)
