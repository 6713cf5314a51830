import math
from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.core.attributes import IndexAttr
from ...dialects.core.ops import derive_from, extents_around
from ...dialects.core.rewriting import erase
from ...dialects.core.types import shaped
from ...dialects.index import ONE, ZERO, Expr, Extents, bounds, maximum, product
from ...dialects.loop import Access, CopyOp, LetOp, PollOp, Scope
from ...dialects.program import Call, Kernel, MainOp, RepeatOp
from ...targets.descriptions.costs import Costs, costs_of
from ..base import SummaryPass

Polling = tuple[Expr, bool]
"""A kernel's summary: the work that its own polls don't stand for, and whether it has any."""


@dataclass(frozen=True)
class InsertPolls(SummaryPass[Polling]):
    """Mark the places where a long run looks whether it was interrupted, as by Ctrl-C.

    Those are the loops that may be long, and the gaps between kernels. A light loop that sweeps
    a buffer gets none, since the size of memory bounds its time.

        loop.for [i: ?n] { loop.for [j: ?n] { %v = loop.load %x[j] ... } }
    becomes
        loop.for [i: ?n] { loop.poll work ?n * 3 + 1  loop.for [j: ?n] { ... } }
    """

    name = "insert-polls"

    def rewrite_kernel(self, kernel: Kernel, module: ModuleOp) -> Polling:
        _erase_polls(kernel)
        return _Poller(costs_of(module), {}).poll_inside(kernel.block), _has_polls(kernel)

    def rewrite_main(
        self, main: MainOp, module: ModuleOp, summaries: Mapping[str, Polling]
    ) -> None:
        _erase_polls(main)
        _Poller(costs_of(module), summaries).poll_between_calls(main.block)


class _Poller:
    """Each method adds polls to a part of the program, and gives the work, in operations, that is
    left over for a poll around that part to stand for."""

    def __init__(self, costs: Costs, kernels: Mapping[str, Polling]) -> None:
        self.costs, self.kernels = costs, kernels

    def poll_between_calls(self, block: Block) -> Expr:
        """A poll comes right after all that may have stopped halfway, so that nothing more runs."""
        work = ONE
        for op in list(block.ops):
            may_have_stopped = False
            if isinstance(op, Call):
                inside, may_have_stopped = self.kernels[op.callee_name]
                work += inside
            elif isinstance(op, CopyOp):
                work += shaped(op.source).size
            elif isinstance(op, Scope) and not any(isinstance(each, Call) for each in op.walk()):
                work += self._poll_in_loop(op)
                may_have_stopped = _has_polls(op)
            else:
                for region in op.regions:
                    rest = self.poll_between_calls(region.block)
                    if isinstance(op, RepeatOp | Scope):
                        _poll(InsertPoint.at_start(region.block), rest, op)
                    else:
                        work += rest
            if may_have_stopped or work.names or int(work) >= self.costs.work_between_polled_calls:
                _poll(InsertPoint.after(op), work, op)
                work = ZERO
        return work

    def poll_inside(self, block: Block) -> Expr:
        work = ZERO + len(block.ops)
        for op in block.ops:
            if isinstance(op, Scope):
                work += self._poll_in_loop(op)
            elif op.regions:
                work += sum((self.poll_inside(region.block) for region in op.regions), ZERO)
        return work

    def _poll_in_loop(self, loop: Scope) -> Expr:
        known = extents_around(loop)
        each = _most_work(loop.block, known | dict(loop.axes))
        if (whole := _most_iterations(loop, known) * each) <= self.costs.max_unpolled_work:
            if isinstance(loop, LetOp):
                return ZERO + int(whole)
            # A loop over a block of a long sum is mostly far shorter than it may be.
            return product(maximum(extent, 0) for _, extent in loop.axes) * int(each)
        if each <= self.costs.light_body_work and _sweeps_a_buffer(loop):
            return product(extent for _, extent in loop.axes) * int(each)
        work = self.poll_inside(loop.block) + 1
        _poll(InsertPoint.at_start(loop.block), work, loop)
        return ZERO


def _poll(point: InsertPoint, work: Expr, source: Operation) -> None:
    derive_from(poll := PollOp(work=IndexAttr(work)), source)
    Rewriter.insert_op(poll, point)


def _erase_polls(function: Operation) -> None:
    for op in [op for op in function.walk() if isinstance(op, PollOp)]:
        erase(op)


def _has_polls(op: Operation) -> bool:
    return any(isinstance(inner, PollOp) for inner in op.walk())


def _most_iterations(loop: Scope, known: Extents) -> float:
    if isinstance(loop, LetOp):
        return 1
    return math.prod(max(bounds(extent, known)[1], 1) for _, extent in loop.axes)


def _most_work(block: Block, known: Extents) -> float:
    """A bound on the operations in one run of the block. It is infinite if it grows with a size."""
    work: float = len(block.ops) + 1
    for op in (op for op in block.ops if op.regions):
        if isinstance(op, Scope):
            work += _most_iterations(op, known) * _most_work(op.block, {**known, **dict(op.axes)})
        else:
            work += max(_most_work(region.block, known) for region in op.regions)
    return work


def _sweeps_a_buffer(loop: Scope) -> bool:
    """Whether each iteration touches another element of some buffer."""
    names = dict(loop.axes)
    return not isinstance(loop, LetOp) and any(
        all(op.offset.stride(name) not in (None, 0) for name in names)
        for op in loop.walk()
        if isinstance(op, Access) and not any(c.names & names.keys() for c in op.conditions)
    )
