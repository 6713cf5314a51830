"""The tables and functions that `session.ll` leaves to each model."""

from __future__ import annotations

from ....dialects.core.interface.state import (
    LEAST_ROWS,
    cut_refusal,
    first_sizes,
    state_tensors,
    without_state,
)
from ...emitters.llvm.writer import Writer
from ...runtime.frame import Slot
from .support import ModelSupport

_UNKNOWN = -(2**63)
"""A size in the frame that neither the caller nor the state has given yet."""


class SessionSupport:
    """It adds to the model's own support."""

    def __init__(self, model: ModelSupport) -> None:
        self.model, self.signature = model, model.signature
        self.states, self.own = state_tensors(self.signature), without_state(self.signature)
        self.outputs = [*(each.output for each in self.states), *self.own.outputs]
        """What each of the session's values comes from."""

    def numbers(self) -> dict[str, object]:
        appended = len(self.signature.append_symbols)
        return {
            "states": len(self.states),
            "session_inputs": len(self.own.inputs),
            "session_outputs": len(self.own.outputs),
            "values": len(self.outputs),
            "most_dimensions": 1 + max(len(spec.dims) for spec in self.outputs),
            "first_append_slot": Slot.SYMBOLS + len(self.signature.symbols) - appended,
            "append_bytes": 8 * appended,
            "has_appends": int(appended > 0),
            "can_be_cut": int(cut_refusal(self.states) is None),
            "least_rows": LEAST_ROWS,
            "unknown": _UNKNOWN,
        }

    def write(self) -> None:
        self._tables()
        self._messages()
        self._take_sizes()
        self._first_sizes()

    def _slot(self, symbol: str) -> int:
        return Slot.SYMBOLS + self.signature.symbols.index(symbol)

    def _tables(self) -> None:
        inputs, outputs = self.signature.inputs, self.signature.outputs
        appends, others = [each.append for each in self.states], [0] * len(self.own.outputs)
        kept = [self._slot(each.kept) if each else 0 for each in appends]
        tables = {
            "own_inputs": [*map(inputs.index, self.own.inputs), -1],
            "value_inputs": [inputs.index(each.input) for each in self.states],
            "value_outputs": [len(inputs) + outputs.index(spec) for spec in self.outputs],
            "value_ranks": [len(spec.dims) for spec in self.outputs],
            "value_element_bytes": [spec.element.size for spec in self.outputs],
            "value_is_updated": [int(x.name in self.signature.updated) for x in self.outputs],
            "value_axes": [each.axis for each in self.states] + others,
            "value_kept_slots": kept + others,
            "value_spare_slots": [self._slot(each.spare) if each else 0 for each in appends],
            "value_leaders": list(map(kept.index, kept)),
            "state_grows": [int(bool(each.growing_axes)) for each in self.states],
        }
        for name, items in tables.items():
            self.model.table("i64", items, name)

    def _messages(self) -> None:
        model, specs = self.model, [each.input for each in self.states]
        for name, text in (
            ("state_mismatches", "the state {} does not fit the sizes of this run"),
            ("state_misfits", "the state {} can't have this shape"),
        ):
            model.table("ptr", [model.string(text.format(spec)) for spec in specs], name)
        too_long = "a state can be cut back only to a length from 0 to its own"
        model.string(cut_refusal(self.states) or too_long, "cut_refusal")
        model.string(f"the states have the numbers 0 to {len(specs) - 1}", "no_such_state")

    def _take_sizes(self) -> None:
        """Stores the sizes of the session's inputs, and marks the others as unknown."""
        writer = Writer(self.model.unit)
        for number, name in enumerate(self.model.sizes):
            size = str(_UNKNOWN)
            if name in self.own.input_symbols:
                given = writer.let(f"call i64 @word(ptr %sizes, i64 {number})")
                size = writer.let(f"call i64 @llvm.smax.i64(i64 {given}, i64 -1)")
            at = writer.let(f"getelementptr i64, ptr %instance, i64 {self._slot(name)}")
            writer.do(f"store i64 {size}, ptr {at}")
        writer.do("ret void")
        writer.finish("void", "take_sizes", "ptr %instance, ptr %sizes", "")

    def _first_sizes(self) -> None:
        """Decides the sizes that are still unknown. Gives the message of a refusal, or null."""
        writer, result = self.model.writer(), "null"

        def refuse(first: str, second: str, message: str) -> str:
            both, text = writer.let(f"and i1 {first}, {second}"), self.model.string(message)
            return writer.let(f"select i1 {both}, ptr {text}, ptr {result}")

        for each in first_sizes(self.signature, self.states, self.own.input_symbols):
            known = writer.variables[each.symbol]
            is_open = writer.let(f"icmp eq i64 {known}, {_UNKNOWN}")
            size = writer.let(f"select i1 {is_open}, i64 {writer.index(each.size)}, i64 {known}")
            at = writer.let(f"getelementptr i64, ptr %instance, i64 {self._slot(each.symbol)}")
            writer.do(f"store i64 {size}, ptr {at}")
            writer.variables[each.symbol] = size
            if each.refusal:
                result = refuse(is_open, writer.let(f"icmp eq i64 {size}, 0"), each.refusal)
        for number, state in enumerate(self.states):
            for axis in state.growing_axes:
                exists = writer.let(f"call i1 @exists(ptr %instance, i64 {number})")
                result = refuse(
                    writer.let(f"xor i1 {exists}, true"),
                    writer.let(f"icmp ne i64 {writer.index(state.input.dims[axis])}, 0"),
                    f"the state {state.input} is empty, and does not fit the sizes of this run",
                )
        writer.do(f"ret ptr {result}")
        writer.finish("ptr", "first_sizes", "ptr %instance", "")
