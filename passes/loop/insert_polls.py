import math
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from ...dialects.core.attributes import IndexAttr
from ...dialects.core.ops import extents_around
from ...dialects.core.rewriting import erase, insert_after
from ...dialects.core.types import shaped
from ...dialects.index import ONE, ZERO, Expr, Extents, bounds, product
from ...dialects.loop import Access, CopyOp, PollOp, Scope
from ...dialects.program import Call, MainOp, RepeatOp, kernels_of
from ..base import MainPass

SHORT_LOOP = 1 << 27
"""So many operations take about a tenth of a second at worst, and need no poll among them."""
LIGHT_BODY = 256
"""Beside so few operations, a poll in each iteration would show."""
BETWEEN_CALLS = 1 << 22
"""Calls of kernels share one poll until they add up to so many operations."""


@dataclass(frozen=True)
class InsertPolls(MainPass):
    """Mark the places where a long run looks whether it was interrupted, as by Ctrl-C.

    Those are the loops that may be long, and the gaps between kernels. A light loop that goes
    through a buffer gets none, since the size of memory bounds its time.

        loop.for [i: ?n] { loop.for [j: ?n] { %v = loop.load %x[j] ... } }
    becomes
        loop.for [i: ?n] { loop.poll work ?n * 3 + 1  loop.for [j: ?n] { ... } }
    """

    name = "insert-polls"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        for op in [op for op in module.walk() if isinstance(op, PollOp)]:
            erase(op)
        kernels = kernels_of(module)
        work = {name: _poll_inside(kernel.block) for name, kernel in kernels.items()}
        polling = {name for name, kernel in kernels.items() if _has_polls(kernel)}
        _poll_between_calls(main.block, work, polling)


def _has_polls(op: Operation) -> bool:
    return any(isinstance(inner, PollOp) for inner in op.walk())


def _poll_between_calls(block: Block, kernel_work: dict[str, Expr], polling: set[str]) -> Expr:
    """Gives the work that no poll stands for. What follows a kernel that may have stopped halfway
    must not run, so a poll comes right after it."""
    work = ONE
    for op in list(block.ops):
        may_have_stopped = False
        if isinstance(op, Call):
            work += kernel_work[op.callee_name]
            may_have_stopped = op.callee_name in polling
        elif isinstance(op, CopyOp):
            work += shaped(op.source).size
        elif isinstance(op, Scope) and not any(isinstance(each, Call) for each in op.walk()):
            work += _poll_in_loop(op)
            may_have_stopped = _has_polls(op)
        elif op.regions:
            for inner in (region.block for region in op.regions):
                rest = _poll_between_calls(inner, kernel_work, polling)
                if isinstance(op, RepeatOp | Scope):
                    _start_with_poll(inner, rest)
                else:
                    work += rest
        if may_have_stopped or work.names or int(work) >= BETWEEN_CALLS:
            insert_after(op, PollOp(work=IndexAttr(work)))
            work = ZERO
    return work


def _poll_inside(block: Block) -> Expr:
    """Gives the work that no poll stands for."""
    work = ZERO + len(block.ops)
    for op in block.ops:
        if isinstance(op, Scope):
            work += _poll_in_loop(op)
        elif op.regions:
            work += sum((_poll_inside(region.block) for region in op.regions), ZERO)
    return work


def _poll_in_loop(loop: Scope) -> Expr:
    known = extents_around(loop)
    each = _most_work(loop.block, known | dict(loop.axes))
    if (whole := _most_iterations(loop, known) * each) <= SHORT_LOOP:
        return ZERO + int(whole)
    if each <= LIGHT_BODY and _goes_through_a_buffer(loop):
        return product(extent for _, extent in loop.axes) * int(each)
    _start_with_poll(loop.block, _poll_inside(loop.block) + 1)
    return ZERO


def _start_with_poll(block: Block, work: Expr) -> None:
    poll = PollOp(work=IndexAttr(work))
    if block.first_op is None:
        block.add_op(poll)
    else:
        block.insert_op_before(poll, block.first_op)


def _most_iterations(loop: Scope, known: Extents) -> float:
    return math.prod(max(bounds(extent, known)[1], 1) for _, extent in loop.axes)


def _most_work(block: Block, known: Extents) -> float:
    """It is infinite if it grows with a symbol."""
    work: float = len(block.ops) + 1
    for op in (op for op in block.ops if op.regions):
        if isinstance(op, Scope):
            work += _most_iterations(op, known) * _most_work(op.block, {**known, **dict(op.axes)})
        else:
            work += max(_most_work(region.block, known) for region in op.regions)
    return work


def _goes_through_a_buffer(loop: Scope) -> bool:
    names = dict(loop.axes)
    return any(
        all(op.offset.stride(name) not in (None, 0) for name in names)
        for op in loop.walk()
        if isinstance(op, Access) and not any(c.names & names.keys() for c in op.conditions)
    )
