"""The tables and functions that `interface.ll` leaves to each model."""

from __future__ import annotations

from collections.abc import Iterable

from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.index import Expr, expr, names_in, variable
from ...descriptions.record import Target
from ...emitters.llvm.sizes import holds_exactly, saturating_product
from ...emitters.llvm.unit import Unit
from ...emitters.llvm.writer import Writer
from ...runtime.frame import OUT_OF_MEMORY, Slot, watch_offset
from ...runtime.pool import MAX_THREADS
from ...runtime.programs import CpuProgram
from ...runtime.watch import Watch

_CREATE_MESSAGES = (
    "",
    "the weights can't be read, are damaged or cut short, or are another model's",
    "there is not enough memory",
    f"threads must be from 0 to {MAX_THREADS}",
    "",
    "this processor lacks instructions that the model was compiled for",
)
"""The message for each status that creating an instance can give."""


class ModelSupport:
    def __init__(self, program: CpuProgram) -> None:
        self.program, self.signature = program, program.signature
        self.specs = (*self.signature.inputs, *self.signature.outputs)
        self.set_by_run = {*self.signature.symbols} - self.signature.input_symbols
        self.sizes = [name for name in self.signature.symbols if name not in self.set_by_run]
        self.unit = Unit(Target(program.processor.triple, program.processor.cpu))

    def numbers(self) -> dict[str, object]:
        signature, heap = self.signature, self.program.heap_blocks
        counts = {
            "inputs": len(signature.inputs),
            "outputs": len(signature.outputs),
            "sizes": len(self.sizes),
        }
        first_input = Slot.SYMBOLS + len(signature.symbols)
        return {
            **counts,
            **{f"{name}_bytes": 8 * count for name, count in counts.items()},
            **{slot.name: int(slot) for slot in Slot},
            "first_input": first_input,
            "frame_words": watch_offset(signature) + Watch.WORDS,
            "tensors": len(self.specs),
            "dimensions": sum(len(spec.dims) for spec in self.specs),
            "weights": len(self.program.weights),
            "arena_block": heap,
            "blocks": heap + 1,
            "max_size": MAX_SIZE,
            "max_threads": MAX_THREADS,
            "OUT_OF_MEMORY": OUT_OF_MEMORY,
        }

    def text(self, offsets: list[int]) -> str:
        self.table("i64", offsets, "offsets")
        self.table("i64", [1] * len(self.sizes), "ones")
        self.table("ptr", [*(self.string(name[1:]) for name in self.sizes), "null"], "size_names")
        self.table("ptr", map(self.string, ["", *self.program.failures]), "failures")
        self.table("ptr", map(self.string, _CREATE_MESSAGES), "create_messages")
        self._describe()
        self._refusal()
        self._memory_needed()
        self._give_late_outputs()
        return self.unit.text()

    def table(self, type: str, items: Iterable[object], name: str = "") -> str:
        listed = [f"{type} {item}" for item in items]
        name = "@" + (name or f"table.{len(self.unit.globals)}")
        self.unit.globals[name] = f"private constant [{len(listed)} x {type}] [{', '.join(listed)}]"
        return name

    def string(self, text: str, name: str = "") -> str:
        return self.table("i8", text.encode(errors="replace") + b"\0", name)

    def writer(self, starting: bool = False) -> Writer:
        """A function with the symbols loaded. `starting` first resets those that a run sets."""
        writer = Writer(self.unit)
        for number, name in enumerate(self.signature.symbols):
            at = writer.let(f"getelementptr i64, ptr %instance, i64 {Slot.SYMBOLS + number}")
            if starting and name in (self.signature.seed, *self.signature.late):
                seed = name == self.signature.seed
                value = (
                    writer.let(
                        f"and i64 {writer.let('call i64 @system.nanoseconds()')}, {2**30 - 1}"
                    )
                    if seed
                    else 0
                )
                writer.do(f"store i64 {value}, ptr {at}")
            writer.variables[name] = writer.let(f"load i64, ptr {at}")
        return writer

    def _describe(self) -> None:
        """Fills in each tensor's description for the current sizes."""
        writer, first = self.writer(), 0

        def field(*path: int) -> str:
            indices = ", ".join(f"i32 {index}" for index in path)
            return writer.let(f"getelementptr %Instance, ptr %instance, i64 0, {indices}")

        data_dependent = [
            len(self.signature.inputs) + place for place in self.signature.late_outputs
        ]
        for number, spec in enumerate(self.specs):
            symbols = (self.sizes.index(str(d)) if str(d) in self.sizes else -1 for d in spec.dims)
            values = [
                *(f"ptr {self.string(spec.name)}", f"ptr {self.string(spec.element.value)}"),
                *(
                    f"i64 {spec.element.size}",
                    f"i64 {len(spec.dims)}",
                    f"ptr {self.table('i64', symbols)}",
                ),
                *(f"i64 {int(number in data_dependent)}", f"ptr {field(2, first)}"),
                f"i64 {saturating_product(writer, [*spec.dims, expr(spec.element.size)])}",
            ]
            for member, value in enumerate(values):
                writer.do(f"store {value}, ptr {field(1, number, member)}")
            for d, dim in enumerate(spec.dims, first):
                writer.do(f"store i64 {writer.index(dim)}, ptr {field(2, d)}")
            first += len(spec.dims)
        writer.do("ret void")
        writer.finish("void", "describe", "ptr %instance", "noinline")

    def _refusal(self) -> None:
        """Gives the message of the first requirement that the sizes break, or null."""
        writer, result = self.writer(), "null"
        tests = [
            (
                writer.let(f"icmp ule i64 {writer.variables[name]}, {MAX_SIZE}"),
                f"the size {name[1:]} is out of range",
            )
            for name in self.sizes
        ]
        for spec in self.specs:
            if not set(self.set_by_run) & names_in(spec.dims):
                size = saturating_product(writer, [*spec.dims, expr(spec.element.size)])
                tests.append(
                    (writer.let(f"icmp sle i64 {size}, {MAX_SIZE}"), f"{spec.name!r} is too large")
                )
        tests += [
            (holds_exactly(writer, each.conditions), each.message)
            for each in self.signature.requirements
        ]
        for passes, message in reversed(tests):
            result = writer.let(f"select i1 {passes}, ptr {result}, ptr {self.string(message)}")
        writer.do(f"ret ptr {result}")
        writer.finish("ptr", "refusal", "ptr %instance", "noinline")

    def _memory_needed(self) -> None:
        """Gives the bytes of the arena, and those with the threads' scratch."""
        writer = self.writer(starting=True)
        at = writer.let(f"getelementptr i64, ptr %instance, i64 {int(Slot.THREADS)}")
        writer.variables["%threads"] = writer.let(f"load i64, ptr {at}")
        arena: Expr = self.program.arena
        total = saturating_product(writer, [arena + self.program.scratch * variable("%threads")])
        first = writer.let(f"insertvalue {{ i64, i64 }} poison, i64 {writer.index(arena)}, 0")
        both = writer.let(f"insertvalue {{ i64, i64 }} {first}, i64 {total}, 1")
        writer.do(f"ret {{ i64, i64 }} {both}")
        writer.finish("{ i64, i64 }", "memory_needed", "ptr %instance", "")

    def _give_late_outputs(self) -> None:
        writer = Writer(self.unit)
        for block, place in enumerate(self.signature.late_outputs):
            at = writer.let(f"getelementptr %Instance, ptr %instance, i64 0, i32 3, i64 {block}")
            data, target = (
                writer.let(f"load ptr, ptr {at}"),
                writer.let(f"getelementptr ptr, ptr %outputs, i64 {place}"),
            )
            writer.do(f"store ptr {data}, ptr {target}")
        if self.signature.late_outputs:
            writer.do("call void @describe(ptr %instance)")
        writer.do("ret void")
        writer.finish("void", "give_late_outputs", "ptr %instance, ptr %outputs", "")
