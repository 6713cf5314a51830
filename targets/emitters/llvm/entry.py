"""Printing `stair.main` as the entry point: calls, checks, symbols and the heap."""

from __future__ import annotations

from xdsl.ir import Operation

from ....dialects import loop, program
from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.core.ops import about
from ....dialects.core.types import shaped
from ....dialects.index import Expr, expr, variable
from ...runtime.frame import ENTRY, INTERRUPTED, OUT_OF_MEMORY, Slot
from ...runtime.watch import Watch
from . import memory
from .functions import Function, Shared, kernel_function
from .sizes import holds_exactly, is_exact, saturating_product


def constants_of(main: program.MainOp) -> list[program.ConstantOp]:
    """In the order of the table of weights."""
    return [op for op in main.walk() if isinstance(op, program.ConstantOp)]


def failures_of(main: program.MainOp) -> dict[Operation, str]:
    """The ops that can end a run, in the order of the entry point's results from 1."""
    checked = set(main.preconditions())  # by the runtime, before it sizes any buffer
    found: dict[Operation, str] = {}
    for op in main.walk():
        if isinstance(op, program.CheckOp):
            found[op] = about(op, op.message.data)
        elif isinstance(op, program.BindOp | program.RequireOp) and op not in checked:
            found[op] = op.failure
    return found


class Entry(Function):
    leave = f"ret i32 {INTERRUPTED}"

    def __init__(self, module: Shared, main: program.MainOp) -> None:
        super().__init__(module, ENTRY, set(module.frame.symbols))
        assert main.scratch is not None
        self.main, self.scratch = main, main.scratch.data
        self.weights = {op: number for number, op in enumerate(constants_of(main))}
        self.failures = {op: number for number, op in enumerate(failures_of(main), 1)}

    def finish(self) -> None:
        first, block = Slot.SYMBOLS + len(self.module.frame.symbols), self.main.block
        self.values |= {value: self.word("%frame", first + i) for i, value in enumerate(block.args)}
        self.writer.do(f"store i64 0, ptr {self.watch_word(Watch.SINCE)}")
        self.block(block)
        self.writer.do("ret i32 0")
        # It only calls kernels, so optimising it would be time lost.
        self.writer.finish("i32", self.name, "ptr %frame", "nounwind noinline optnone", linkage="")

    def emit(self, op: Operation) -> str | None:
        writer, operands = self.writer, [self.values[value] for value in op.operands]
        match op:
            case program.ConstantOp():
                return self.word(self.word("%frame", Slot.WEIGHTS), self.weights[op])
            case program.CallOp():
                buffers = "".join(f", ptr {operand}" for operand in operands)
                arguments = f"ptr %frame, i64 {self.scratch_stride()}{buffers}"
                writer.do(f"call void @{kernel_function(op.callee_name)}({arguments})")
            case program.CheckOp():
                flag = writer.let(f"load i32, ptr {operands[0]}")
                self._fail_unless(writer.let(f"icmp eq i32 {flag}, 0"), self.failures[op])
            case program.RequireOp():
                if op in self.failures:
                    self._fail_unless(holds_exactly(writer, op.kind.data), self.failures[op])
            case program.BindOp():
                self._bind(op, operands)
            case program.RepeatOp():
                self._repeat(op)
            case loop.IfOp():
                self.branch(op)
                self.load_symbols()
            case loop.AllocOp() | loop.ResizeOp() if op.heap is not None:
                type = op.result.type
                return self._reserve(op.heap.data, [*type.shape, expr(type.dtype.size)])
            case loop.CopyOp():
                type = shaped(op.source)
                at = memory.address(writer, operands[1], type.dtype, op.position.data)
                size = writer.index(type.size * type.dtype.size)
                writer.do(f"call void @llvm.memmove(ptr {at}, ptr {operands[0]}, i64 {size}, i1 0)")
            case _:
                return super().emit(op)
        return None

    def scratch_stride(self) -> str:
        return self.writer.index(self.scratch)

    def poll(self, work: Expr) -> None:
        """Also leave if a kernel was interrupted halfway, since nothing more may then run."""
        super().poll(work)
        stop = self.writer.let(f"load volatile i64, ptr {self.watch_word(Watch.STOP)}")
        self._fail_unless(self.writer.let(f"icmp eq i64 {stop}, 0"), INTERRUPTED)

    def _fail_unless(self, condition: str, result: int) -> None:
        """Return `result` from the entry point where the condition does not hold."""
        failed, passed = self.writer.name("failed"), self.writer.name("passed")
        self.writer.do(f"br i1 {condition}, label %{passed}, label %{failed}")
        self.writer.start(failed)
        self.writer.do(f"ret i32 {result}")
        self.writer.start(passed)

    def _bind(self, op: program.BindOp, operands: list[str]) -> None:
        """Symbols live in the frame, where kernels and the runtime read them."""
        writer, names = self.writer, op.symbol_names
        if op.to is not None:
            values = [writer.index(size) for size in op.to.data]
            self._fail_unless(is_exact(writer, op.to.data), self.failures[op])
        else:
            values = [self.word(operands[0], i, "i64") for i in range(len(names))]
        for value in values:
            self._fail_unless(writer.let(f"icmp ule i64 {value}, {MAX_SIZE}"), self.failures[op])
        for name, value in zip(names, values, strict=True):
            at = self.word_address("%frame", Slot.SYMBOLS + self.module.frame.symbols.index(name))
            writer.do(f"store i64 {value}, ptr {at}")
            writer.variables[name] = value
        if not self.scratch.names.isdisjoint(names):
            writer.variables["%threads"] = self.word("%frame", Slot.THREADS, "i64")
            last = self.main.heap.data if self.main.heap else 0
            scratch = self._reserve(last, [self.scratch, variable("%threads")])
            writer.do(f"store ptr {scratch}, ptr {self.word_address('%frame', Slot.SCRATCH)}")

    def _repeat(self, op: program.RepeatOp) -> None:
        writer = self.writer
        head, body, done = (writer.name(f"repeat.{part}") for part in ("head", "body", "done"))
        writer.do(f"br label %{head}")
        writer.start(head)
        self.load_symbols()
        writer.do(f"br i1 {writer.predicate(op.kind.data)}, label %{body}, label %{done}")
        writer.start(body)
        with writer.scope():
            self.block(op.body.block)
        writer.do(f"br label %{head}")
        writer.start(done)

    def _reserve(self, number: int, factors: list[Expr]) -> str:
        """The address of a block of the heap, once its bytes are at least the factors' product."""
        writer, size = self.writer, saturating_product(self.writer, factors)
        table = self.word("%frame", Slot.HEAP)
        grow, done = writer.name("grow"), writer.name("reserved")
        fits = writer.let(f"icmp sle i64 {size}, {self.word(table, 2 * number + 1, 'i64')}")
        writer.do(f"br i1 {fits}, label %{done}, label %{grow}")
        writer.start(grow)
        with writer.scope():
            call = (
                f"call i32 {self.word('%frame', Slot.GROW)}(ptr {table}, i64 {number}, i64 {size})"
            )
            self._fail_unless(writer.let(f"icmp ne i32 {writer.let(call)}, 0"), OUT_OF_MEMORY)
        writer.do(f"br label %{done}")
        writer.start(done)
        return self.word(table, 2 * number)
