from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects.core.attributes import IndexAttr, IntAttr
from ...dialects.core.ops import around, require
from ...dialects.index import ZERO, Expr, ceildiv, is_nonnegative, maximum, simplify
from ...dialects.loop import AllocOp, ParallelOp, ResizeOp, ViewOp, WindowOp, enclosing
from ...dialects.program import Kernel, MainOp
from ...targets.descriptions.attribute import has_target, target_of
from ...targets.runtime.memory import ALIGNMENT
from ..analysis.estimates import size_estimate
from ..base import SummaryPass
from ..checks.buffers import require_invariant_size


@dataclass(frozen=True)
class PlanMemory(SummaryPass[Expr]):
    """Give each buffer an offset: in one arena, or, inside a kernel, in the thread's scratch.

    Buffers whose lifetimes do not overlap share memory, and a view keeps its buffer alive. A buffer
    of a data-dependent size gets a block of the heap, which grows as needed. So does every buffer
    on a target whose kernels can't read one part of a buffer and write another, as in a browser.

        %a = loop.alloc : buffer f32[64]    // last used before %c is written
        %b = loop.alloc : buffer f32[64]
        %c = loop.alloc : buffer f32[64]

    becomes

        %a = loop.alloc arena 0 : buffer f32[64]
        %b = loop.alloc arena 256 : buffer f32[64]
        %c = loop.alloc arena 0 : buffer f32[64]
    """

    name = "plan-memory"

    def rewrite_kernel(self, kernel: Kernel, module: ModuleOp) -> Expr:
        """Its summary is the bytes of scratch memory that it needs for each thread."""
        return _place_in_scratch(kernel, set())

    def rewrite_main(self, main: MainOp, module: ModuleOp, summaries: Mapping[str, Expr]) -> None:
        require(main.is_bufferized, "run bufferize before plan-memory")
        buffers, dependent = lifetimes(main), set(main.data_dependent_symbols())
        no_arena = has_target(module) and target_of(module).word_bytes > 0
        heap, arena = list[Lifetime](), list[Lifetime]()
        for each in buffers:
            can_grow = each.resizes or dependent & each.size.names
            (heap if no_arena or can_grow else arena).append(each)
        end = _place_static([each for each in arena if not each.size.names])
        main.arena = IndexAttr(_place_symbolic([each for each in arena if each.size.names], end))
        _place_in_heap(heap, main)
        scratch, own = ZERO, _place_in_scratch(main, {each.op for each in buffers})
        for size in dict.fromkeys([*summaries.values(), own]):
            scratch = simplify(maximum(scratch, size))
        main.scratch = IndexAttr(scratch)


@dataclass(frozen=True)
class Lifetime:
    """When a buffer is allocated, first used and last used. A time is an op's number in a walk."""

    op: AllocOp
    size: Expr
    """In bytes."""
    made: int
    first: int
    last: int

    @property
    def resizes(self) -> list[ResizeOp]:
        return _resizes(self.op.result)

    def overlaps(self, other: "Lifetime") -> bool:
        return self.first <= other.last and other.first <= self.last


def _resizes(buffer: SSAValue) -> list[ResizeOp]:
    return [use.operation for use in buffer.uses if isinstance(use.operation, ResizeOp)]


def _users(buffer: SSAValue) -> Iterator[Operation]:
    for op in (use.operation for use in buffer.uses):
        if isinstance(op, ViewOp | ResizeOp | WindowOp):
            yield from _users(op.result)
        if not isinstance(op, ViewOp):
            yield op


def lifetimes(main: MainOp) -> list[Lifetime]:
    """A use inside a loop or a branch lasts for all of it."""
    times = {op: time for time, op in enumerate(main.walk())}
    ends: dict[Operation, int] = {}
    buffers: list[Lifetime] = []
    for op in times:
        if isinstance(op, AllocOp) and not any(isinstance(o, ParallelOp) for o in around(op)):
            assert op.parent is not None
            users = {enclosing(user, op.parent) for user in _users(op.result)} or {op}
            ends |= {user: max(map(times.__getitem__, user.walk())) for user in users - ends.keys()}
            first, last = min(times[user] for user in users), max(ends[user] for user in users)
            buffers.append(Lifetime(op, _bytes(op), times[op], first, last))
    return buffers


def _bytes(op: AllocOp) -> Expr:
    type = op.result.type
    require_invariant_size(op)
    size = ceildiv(type.size * type.dtype.size, ALIGNMENT) * ALIGNMENT
    return size if is_nonnegative(size) else maximum(size, 0)


def _place_in_scratch(function: Operation, placed: Set[AllocOp]) -> Expr:
    offset = ZERO
    for op in function.walk():
        if isinstance(op, AllocOp) and op not in placed:
            op.scratch = IndexAttr(offset)
            offset += _bytes(op)
    return offset


def _place_static(buffers: list[Lifetime]) -> int:
    """Put the largest first, each in the lowest gap that is free all its life. Gives the end."""
    live: dict[int, list[tuple[int, int]]] = {}
    end = 0
    for buffer in sorted(buffers, key=lambda each: -int(each.size)):
        life, offset, size = range(buffer.first, buffer.last + 1), 0, int(buffer.size)
        for start, stop in sorted({span for time in life for span in live.get(time, ())}):
            if start - offset >= size:
                break
            offset = max(offset, stop)
        for time in life:
            live.setdefault(time, []).append((offset, offset + size))
        buffer.op.arena = IndexAttr(ZERO + offset)
        end = max(end, offset + size)
    return end


def _place_in_heap(buffers: list[Lifetime], main: MainOp) -> None:
    """A block may move when a buffer is made in it, so that is when the buffer's life starts."""
    outputs = [main.output_values[i] for i in main.signature().late_outputs]
    slots = _slots([replace(each, first=each.made) for each in buffers])
    for number, output in enumerate(outputs):
        for op in _resizes(output):
            op.heap = IntAttr(number)
    for number, slot in enumerate(slots, len(outputs)):
        for op in (op for buffer in slot for op in (buffer.op, *buffer.resizes)):
            op.heap = IntAttr(number)
    main.heap = IntAttr(len(outputs) + len(slots)) if outputs or slots else None


def _slots(buffers: list[Lifetime]) -> list[list[Lifetime]]:
    """Symbolic gaps can't be compared, so buffers share whole slots of the largest one's size."""
    slots: list[list[Lifetime]] = []
    for buffer in sorted(buffers, key=lambda each: -size_estimate(each.size)):
        free = (slot for slot in slots if not any(map(buffer.overlaps, slot)))
        if (slot := next(free, None)) is None:
            slots.append(slot := [])
        slot.append(buffer)
    return slots


def _place_symbolic(buffers: list[Lifetime], start: int) -> Expr:
    offset = ZERO + start
    for slot in _slots(buffers):
        size = slot[0].size
        for other in dict.fromkeys(buffer.size for buffer in slot):
            size = size if is_nonnegative(size - other) else maximum(size, other)
        for buffer in slot:
            buffer.op.arena = IndexAttr(offset)
        offset += size
    return offset
