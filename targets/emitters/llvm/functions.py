"""Printing the body of a kernel as LLVM IR."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from ....dialects import loop, program
from ....dialects.core.dtypes import DType
from ....dialects.core.ops import extents_around
from ....dialects.core.types import Shaped, dtype_of, lanes_of, shaped
from ....dialects.index import (
    Conditions,
    Expr,
    delinearize,
    expr,
    product,
    simplify,
    variable,
    within,
)
from ....dialects.loop.effects import origin, writes
from ...runtime.frame import Slot
from ...runtime.watch import Watch
from ..lowering import not_planned
from . import instructions, memory, polls
from .spelling import value_type
from .unit import Unit
from .writer import Writer

_ITERATION = "%iteration"  # no variable of the IR can have this name
_TASK_WORK = 1 << 14
"""What starting a task counts for. A thread that waits for others polls by starting empty ones."""


STRIDE = "%stride"
"""The bytes from one thread's scratch memory to the next's. It is the most that any kernel needs,
so a kernel takes it as an argument, and its code does not depend on the others."""


@dataclass(frozen=True)
class FrameLayout:
    """All that a kernel's code must know of the program around it."""

    symbols: tuple[str, ...] = ()
    """In the order of their words in the frame."""
    watch: int = 0
    """The offset in the frame of the words of `Watch`."""


@dataclass(frozen=True)
class Shared:
    """What all functions of one unit have in common."""

    unit: Unit
    frame: FrameLayout
    attributes: str
    invocations: Sequence[program.InvokeOp] = ()


def kernel_function(symbol: str) -> str:
    """The name of a kernel's function."""
    return f"kernel.{symbol}"


class Function:
    """Prints ops into one function. It takes `%frame`, the words that the entry point was given."""

    leave = "ret void"
    """How it ends when the run is interrupted."""

    def __init__(self, module: Shared, name: str, symbols: set[str], thread: str = "0") -> None:
        self.module, self.name, self.symbols, self.thread = module, name, symbols, thread
        self.writer = Writer(module.unit)
        self.values: dict[SSAValue, str] = {}
        self._tasks = itertools.count()
        self._own_counter: str | None = None
        self._writes = functools.cache(writes)
        self.load_symbols()

    def load_symbols(self) -> None:
        for number, symbol in enumerate(self.module.frame.symbols):
            if symbol in self.symbols:
                self.writer.variables[symbol] = self.word("%frame", Slot.SYMBOLS + number, "i64")

    def word_address(self, table: str, number: int) -> str:
        return self.writer.pure(f"getelementptr i64, ptr {table}, i64 {int(number)}")

    def word(self, table: str, number: int, type: str = "ptr") -> str:
        return self.writer.let(f"load {type}, ptr {self.word_address(table, number)}")

    def kernel(self, op: program.Kernel) -> None:
        self.values |= {value: f"%buffer{i}" for i, value in enumerate(op.block.args)}
        self.writer.sum_of_sizes = self._sum_of_sizes
        self.block(op.block)
        buffers = (f"ptr noalias {self.values[value]}" for value in op.block.args)
        self._finish([f"i64 {STRIDE}", *buffers])

    def scratch_stride(self) -> str:
        return STRIDE

    def _sum_of_sizes(self, sizes: Expr) -> str:
        """Call a function for the sum. In a kernel, LLVM would regroup the terms and keep each in
        a register, which takes minutes for the lengths of a few hundred concatenated tensors."""
        sums = self.module.unit.sums
        if sizes not in sums:
            sums[sizes] = f"{self.module.unit.prefix}sizes.{len(sums)}"
            writer = Function(self.module, sums[sizes], set(sizes.names)).writer
            writer.do(f"ret i64 {writer.index(sizes)}")
            writer.finish("i64", sums[sizes], "ptr %frame", "noinline optnone")
        return self.writer.on_entry(f"call i64 @{sums[sizes]}(ptr %frame)")

    def _finish(self, parameters: list[str]) -> None:
        self.writer.do("ret void")
        listed = ", ".join(["ptr noalias %frame", *parameters])
        self.writer.finish("void", self.name, listed, f"noinline {self.module.attributes}")

    def block(self, block: Block) -> None:
        for op in block.ops:
            if (value := self.emit(op)) is not None:
                self.values[op.results[0]] = value

    def emit(self, op: Operation) -> str | None:
        """Print the op, and give the value of its result if it has one."""
        writer, operands = self.writer, [self.values[value] for value in op.operands]
        match op:
            case loop.LoadOp():
                transfer = memory.Transfer(writer, op, self.values)
                return transfer.load(op.fill_value, lambda: self._is_steady(op))
            case loop.StoreOp():
                memory.Transfer(writer, op, self.values).store(operands[0])
            case loop.ForOp():
                self._for(op)
            case loop.IfOp():
                self.branch(op)
            case loop.LetOp():
                self._let(op, operands[0])
            case loop.ParallelOp():
                self._parallel(op)
            case loop.IndexOp():
                return memory.index_value(writer, op.kind.data, lanes_of(op.result))
            case loop.PredicateOp():
                return memory.mask_value(writer, op.kind.data, lanes_of(op.result))
            case loop.PrefetchOp():
                at = memory.address(writer, operands[0], shaped(op.source).dtype, op.position.data)
                writer.do(f"call void @llvm.prefetch(ptr {at}, i32 0, i32 2, i32 1)")
            case loop.WindowOp():
                type = op.result.type
                at = memory.address(writer, operands[0], type.dtype, op.position.data)
                filled = writer.unit.filled(type.dtype, op.fill.value, int(type.size))
                return memory.choose(writer, op.when.data, at, filled)
            case loop.PollOp():
                self.poll(op.work.data)
            case loop.ViewOp():
                return operands[0]
            case loop.AllocOp():
                return self._alloc(op)
            case program.InvokeOp():
                self._invoke(op, operands)
            case loop.YieldOp() | program.ReturnOp():
                pass
            case _:
                return instructions.compute(writer, op, operands)
        return None

    def _is_steady(self, load: loop.LoadOp) -> bool:
        around = load.parent_op()
        return isinstance(around, loop.ForOp) and origin(load.source) not in self._writes(around)

    def watch_word(self, word: Watch) -> str:
        return self.word_address("%frame", self.module.frame.watch + word)

    def poll(self, work: Expr) -> None:
        counter = self._own_counter or self.watch_word(Watch.WORK)
        polls.count_work(self.writer, counter, self.writer.index(work), self.thread, self.leave)

    def _start_polling(self) -> None:
        """In a task, the calling thread counts its work in the frame, others on their stacks."""
        writer, own = self.writer, self.writer.local("i64")
        writer.do(f"store i64 0, ptr {own}")
        is_caller = writer.let("icmp eq i64 %thread, 0")
        shared = self.watch_word(Watch.WORK)
        self._own_counter = writer.let(f"select i1 {is_caller}, ptr {shared}, ptr {own}")
        self.poll(expr(_TASK_WORK))

    def _invoke(self, op: program.InvokeOp, buffers: list[str]) -> None:
        writer = self.writer
        words = [f"ptr {name}" for name in buffers] + [f"i64 {writer.index(i)}" for i in op.numbers]
        table = writer.local(f"[{len(words)} x i64]")
        for number, word in enumerate(words):
            at = writer.let(f"getelementptr i64, ptr {table}, i64 {number}")
            writer.do(f"store {word}, ptr {at}")
        callback, number = self.word("%frame", Slot.INVOKE), self.module.invocations.index(op)
        writer.do(f"call void {callback}(i64 {number}, ptr {table})")

    def _alloc(self, op: loop.AllocOp) -> str:
        if op.arena is not None:
            return memory.address(
                self.writer, self.word("%frame", Slot.ARENA), DType.u8, op.arena.data
            )
        if op.scratch is None:
            raise not_planned(op)
        self.writer.variables |= {"%thread": self.thread, STRIDE: self.scratch_stride()}
        offset = op.scratch.data + variable(STRIDE) * variable("%thread")
        return memory.address(self.writer, self.word("%frame", Slot.SCRATCH), DType.u8, offset)

    def _for(self, op: loop.ForOp) -> None:
        writer = self.writer
        carried = [(value_type(value.type), self.values[value]) for value in op.initial]
        hint = re.sub(r"\W", "_", op.variable, flags=re.ASCII)
        end = writer.counter(op.extent)
        with writer.counting(hint, "0", end, carried) as (counter, values, updates):
            writer.variables[op.variable], writer.extents[op.variable] = counter, op.extent
            self.values |= zip(op.block.args, values, strict=True)
            self.block(op.block)
            updates += [self.values[value] for value in op.yielded]
        self.values |= zip(op.results, values, strict=True)

    def _let(self, op: loop.LetOp, value: str) -> None:
        writer, ((name, extent),) = self.writer, op.axes

        def body() -> None:
            writer.variables[name], writer.extents[name] = writer.counter(variable("%0")), extent
            self.block(op.block)

        is_narrow = dtype_of(op.value.type) is DType.i32
        writer.variables["%0"] = writer.pure(f"sext i32 {value} to i64") if is_narrow else value
        writer.when(within(variable("%0"), extent), "void", body)

    def branch(self, op: loop.IfOp) -> None:
        writer = self.writer
        then, otherwise, done = (writer.name(part) for part in ("then", "else", "endif"))
        taken = writer.predicate(op.kind.data)
        weights = "" if op.hint is None else ', !prof !{!"branch_weights", i32 2000, i32 1}'
        writer.do(f"br i1 {taken}, label %{then}, label %{otherwise}{weights}")
        for label, region in ((then, op.then), (otherwise, op.otherwise)):
            writer.start(label)
            with writer.scope():
                self.block(region.block)
            writer.do(f"br label %{done}")
        writer.start(done)

    def _parallel(self, op: loop.ParallelOp) -> None:
        """The body becomes a task. What it uses from outside travels in a closure on the stack."""
        writer, outer = self.writer, extents_around(op)
        used = dict.fromkeys(value for inner in op.body.walk() for value in inner.operands)
        captured = [value for value in used if value in self.values]
        types = ["ptr" if isinstance(v.type, Shaped) else value_type(v.type) for v in captured]
        body = Function(
            self.module, f"{self.name}.task{next(self._tasks)}", self.symbols, "%thread"
        )
        body.values |= {value: f"%buffer{n}" for n, value in enumerate(captured)}
        body.writer.variables |= {name: f"%outer{n}" for n, name in enumerate(outer)}
        body.writer.extents |= outer
        # Each has a type, a name in the task, and a value here.
        passed = [
            *((t, body.values[v], self.values[v]) for t, v in zip(types, captured, strict=True)),
            *(("i64", body.writer.variables[name], writer.variables[name]) for name in outer),
        ]
        if any(isinstance(inner, loop.AllocOp) for inner in op.walk()):
            passed.append(("i64", STRIDE, self.scratch_stride()))
        body._task(op, [(type, name) for type, name, _ in passed])

        fields = [("ptr", "%frame"), *((type, value) for type, _, value in passed)]
        struct = f"{{ {', '.join(type for type, _ in fields)} }}"
        _define_unpacker(Writer(writer.unit), body.name, struct, [type for type, _ in fields])
        closure = writer.local(struct)
        for number, (type, value) in enumerate(fields):
            at = writer.let(f"getelementptr {struct}, ptr {closure}, i64 0, i32 {number}")
            writer.do(f"store {type} {value}, ptr {at}")
        count = product(simplify(extent, outer) for _, extent in op.axes)
        self._run_task(
            f"@{body.name}.entry", closure, writer.index(count), op.when.data if op.when else ()
        )

    def _run_task(self, task: str, closure: str, iterations: str, when: Conditions) -> None:
        """Share the iterations between the pool's threads, if there are several of both."""
        writer, pool = self.writer, self.word("%frame", Slot.POOL)
        shared, alone, done = map(writer.name, ("shared", "alone", "joined"))
        several = writer.let(f"icmp sgt i64 {iterations}, 1")
        worth = writer.let(f"and i1 {several}, {writer.let(f'icmp ne ptr {pool}, null')}")
        worth = writer.let(f"and i1 {worth}, {writer.predicate(when)}")
        parallel_for = self.word("%frame", Slot.PARALLEL_FOR)
        writer.do(f"br i1 {worth}, label %{shared}, label %{alone}")
        calls = {
            shared: f"{parallel_for}(ptr {pool}, ptr {task}, ptr {closure}, i64 {iterations})",
            alone: f"{task}(ptr {closure}, i64 0, i64 {iterations}, i64 0)",
        }
        for label, call in calls.items():
            writer.start(label)
            writer.do(f"call void {call}")
            writer.do(f"br label %{done}")
        writer.start(done)

    def _task(self, op: loop.ParallelOp, parameters: list[tuple[str, str]]) -> None:
        writer, shape, captured = self.writer, [extent for _, extent in op.axes], dict(self.values)
        writer.sum_of_sizes = self._sum_of_sizes
        if any(isinstance(inner, loop.PollOp) for inner in op.walk()):
            self._start_polling()
        # Dividing by a symbol is slow, so the indices count on like the digits of an odometer.
        counts_on = any(extent.names for extent in shape[1:])
        indices = delinearize(variable(_ITERATION), shape)
        writer.variables[_ITERATION], writer.extents[_ITERATION] = "%begin", product(shape)
        first = [("i64", writer.index(index)) for index in indices if counts_on]
        with writer.counting("task", "%begin", "%end", first) as (counter, carried, updates):
            writer.variables[_ITERATION] = counter
            values = list(carried) if counts_on else [writer.index(index) for index in indices]
            for (name, extent), value in zip(op.axes, values, strict=True):
                writer.variables[name], writer.extents[name] = value, extent
            self.block(op.block)
            updates += _next_indices(writer, values, shape) if counts_on else ()
        # Buffers that a kernel only reads may be the same one, which `noalias` allows.
        # One that it writes must not come under two names, as it does with a view.
        origins = {name: origin(value) for value, name in captured.items()}
        twice = {o for o in writes(op) if list(origins.values()).count(o) > 1}
        typed = [
            f"{type} {'noalias ' * (type == 'ptr' and origins[name] not in twice)}{name}"
            for type, name in parameters
        ]
        self._finish([*typed, "i64 %begin", "i64 %end", "i64 %thread"])


def _next_indices(writer: Writer, indices: list[str], shape: list[Expr]) -> list[str]:
    """Those of the next element in row-major order."""
    following, carry = list[str](), "1"
    for index, extent in reversed(list(zip(indices, shape, strict=True))):
        advanced = writer.let(f"add i64 {index}, {carry}")
        wraps = writer.let(f"icmp eq i64 {advanced}, {writer.index(extent)}")
        following.insert(0, writer.let(f"select i1 {wraps}, i64 0, i64 {advanced}"))
        carry = writer.let(f"zext i1 {wraps} to i64")
    return following


def _define_unpacker(writer: Writer, task: str, struct: str, types: list[str]) -> None:
    """The pool calls this function, which makes the closure the task's arguments again."""
    arguments: list[str] = []
    for number, type in enumerate(types):
        at = writer.let(f"getelementptr {struct}, ptr %closure, i64 0, i32 {number}")
        arguments.append(f"{type} {writer.let(f'load {type}, ptr {at}')}")
    iterations = "i64 %begin, i64 %end, i64 %thread"
    writer.do(f"call void @{task}({', '.join(arguments)}, {iterations})")
    writer.do("ret void")
    writer.finish("void", f"{task}.entry", f"ptr %closure, {iterations}", "nounwind")
