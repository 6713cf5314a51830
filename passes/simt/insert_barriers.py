from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import simt
from ...dialects.core.attributes import WordAttr
from ...dialects.core.ops import around, derive_from
from ...dialects.core.patterns import rewrite_ops
from ...dialects.loop import ForOp, IfOp, ParallelOp, YieldOp
from ...dialects.loop.effects import reads, writes
from ...dialects.program import ReturnOp
from ...dialects.simt.kinds import AddressSpace
from .base import DevicePass

Pending = frozenset[tuple[SSAValue, bool]]
"""The shared buffers that were touched since the last barrier, and whether by a write."""


@dataclass(frozen=True)
class InsertBarriers(DevicePass):
    """Dissolve the phases, with a barrier only where one touches what another wrote or read.

    A loop's next iteration counts too, so

        for k0 { phase { write %a }  phase { write %b }  phase { read %a, %b } }

    becomes

        for k0 { write %a  write %b  simt.barrier local  read %a, %b  simt.barrier local }

    A loop or a branch that holds a barrier is also entered and left by way of one. Otherwise a
    driver's optimiser may merge its test with a thread's own guard, and PoCL then takes it to be
    divergent and computes wrong results.
    """

    name = "insert-barriers"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        phases = [op for op in kernel.walk() if isinstance(op, simt.PhaseOp)]
        if phases:
            _separate(kernel.block, frozenset(), {o for op in phases for o in around(op)})
            rewrite_ops(phases, [InlinePhase()])


class InlinePhase(RewritePattern):
    """phase { A } -> A, once the barriers that it needs are in place"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: simt.PhaseOp, rewriter: PatternRewriter) -> None:
        rewriter.inline_block(op.body.block, InsertPoint.before(op))
        rewriter.erase(op)


def _after(barrier: simt.BarrierOp, pending: Pending) -> Pending:
    unfenced = AddressSpace.GLOBAL if barrier.kind.data == AddressSpace.LOCAL else None
    return frozenset(each for each in pending if simt.address_space(each[0]) == unfenced)


def _touched(op: Operation) -> Pending:
    touched = {(each, False) for each in reads(op)} | {(each, True) for each in writes(op)}
    return frozenset(
        each for each in touched if simt.address_space(each[0]) != AddressSpace.PRIVATE
    )


def _clashes(touched: Pending, pending: Pending) -> set[str]:
    """The address spaces of the buffers that both touch, and that at least one writes."""
    return {
        simt.address_space(b)
        for b, write in touched
        if (b, True) in pending or (b, not write) in pending
    }


def _wait(point: InsertPoint, source: Operation, spaces: set[str], pending: Pending) -> Pending:
    """Add a barrier that fences the address spaces, and give what is pending after it."""
    space = AddressSpace.GLOBAL if AddressSpace.GLOBAL in spaces else AddressSpace.LOCAL
    Rewriter.insert_op(barrier := simt.BarrierOp(kind=WordAttr(space)), point)
    derive_from(barrier, source)
    return _after(barrier, pending)


def _separate(block: Block, pending: Pending, holding: set[Operation]) -> Pending:
    """Add the barriers that the block needs. `holding` are the ops with a phase inside."""
    for op in list(block.ops):
        if isinstance(op, simt.BarrierOp):
            pending = _after(op, pending)
        elif op in holding:
            pending = _separate_inside(op, pending, holding)
        else:
            if spaces := _clashes(_touched(op), pending):
                pending = _wait(InsertPoint.before(op), op, spaces, pending)
            pending |= _touched(op)
    return pending


def _separate_inside(op: Operation, pending: Pending, holding: set[Operation]) -> Pending:
    if isinstance(op, simt.PointOp) and not op.guard():
        return _separate(op.block, pending, holding)
    if spaces := _clashes(_touched(op), pending):  # once, and not in each iteration
        pending = _wait(InsertPoint.before(op), op, spaces, pending)
    repeats = isinstance(op, ForOp | ParallelOp)
    ends = [_separate(region.block, pending, holding) for region in op.regions]
    carried = _clashes(_touched(op), ends[0]) if repeats else set[str]()
    waits = carried or any(isinstance(each, simt.BarrierOp) for each in op.walk())
    if waits and (repeats or not _is_last(op)):
        for number, region in enumerate(op.regions):
            last = region.block.last_op
            end = InsertPoint(region.block, last if isinstance(last, YieldOp) else None)
            ends[number] = _wait(end, op, carried, ends[number])
    if waits and isinstance(op, ForOp) and op.extent.names and _starts_with_loop(op.block):
        _wait(InsertPoint.at_start(op.block), op, set(), pending)  # without it, PoCL 3.1 aborts
    if waits and _follows_work(op):
        pending = _wait(InsertPoint.before(op), op, set(), pending)
    return pending.union(*ends)


def _is_last(op: Operation) -> bool:
    """Whether the kernel ends with it."""
    parent = op.parent_op()
    if isinstance(op.next_op, ReturnOp):
        return True
    return op.next_op is None and isinstance(parent, simt.PointOp | IfOp) and _is_last(parent)


def _starts_with_loop(block: Block) -> bool:
    first = block.first_op
    if isinstance(first, simt.PhaseOp | simt.PointOp):
        return _starts_with_loop(first.body.block)
    return isinstance(first, ForOp) and first.extent != 1


def _follows_work(op: Operation) -> bool:
    """Whether a loop or a branch comes before the op, with no barrier in between."""
    before = op.prev_op
    while before is not None and not before.regions and not isinstance(before, simt.BarrierOp):
        before = before.prev_op
    return before is not None and not isinstance(before, simt.BarrierOp)
