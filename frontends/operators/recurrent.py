"""Recurrent layers: a cell in a loop over time.

    cell = LSTMCell(input_weights, hidden_weights, input_bias, hidden_bias)
    outputs, (hidden, memory) = run(cell, x)

The input's share of the gates does not depend on the state, so one large product before the loop
computes it for all times.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.index import Expr
from ..control import Iteration, repeat
from ..indexing import full
from ..sizes import check, size
from ..tensor import Tensor, einsum, where
from .elementwise import sigmoid, tanh

Activation = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Cell(ABC):
    """The weights for one direction in time, and how they make the next state."""

    gates: ClassVar[int]
    states: ClassVar[int] = 1

    input_weights: Tensor
    """[gates, hidden, inputs]"""
    hidden_weights: Tensor
    """[gates, hidden, hidden]"""
    input_bias: Tensor
    hidden_bias: Tensor
    """Each has gates * hidden elements, in any shape."""
    clip: float | None = None
    """A bound on the magnitude of a gate's sum, before its activation."""

    @abstractmethod
    def step(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        """The next state. `x` is the input's share of the gates, as [gates, batch, hidden]."""

    def _activate(self, activation: Activation, x: Tensor) -> Tensor:
        return activation(x if self.clip is None else x.clip(-self.clip, self.clip))

    def _project(self, hidden: Tensor, first: int, count: int) -> Tensor:
        """The hidden state's share of `count` gates, as [gates, batch, hidden]."""
        total = einsum("bk,ghk->gbh", hidden, self.hidden_weights.part(0, first, count))
        return total + self.hidden_bias.reshape([self.gates, 1, hidden.dim(1)]).part(
            0, first, count
        )


@dataclass(frozen=True)
class RNNCell(Cell):
    """Elman's cell, with one gate."""

    gates = 1

    activation: Activation = tanh

    def step(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        return [self._activate(self.activation, (x + self._project(state[0], 0, 1)).pick(0, 0))]


@dataclass(frozen=True)
class GRUCell(Cell):
    """The gates are, in order: update, reset, candidate."""

    gates = 3

    gate_activation: Activation = sigmoid
    candidate_activation: Activation = tanh
    reset_after: bool = False
    """Whether the reset gate multiplies the hidden state after its projection, or before."""

    def step(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        (hidden,) = state
        projected = self._project(hidden, 0, 3 if self.reset_after else 2)
        update, reset = (
            self._activate(self.gate_activation, x.pick(0, i) + projected.pick(0, i))
            for i in (0, 1)
        )
        if self.reset_after:
            past = reset * projected.pick(0, 2)
        else:
            past = self._project(reset * hidden, 2, 1).pick(0, 0)
        replaced = 1 - update
        candidate = self._activate(self.candidate_activation, x.pick(0, 2) + past)
        return [replaced * candidate + update * hidden]


@dataclass(frozen=True)
class LSTMCell(Cell):
    """The gates are, in order: input, output, forget, candidate. The state is (hidden, memory)."""

    gates = 4
    states = 2

    gate_activation: Activation = sigmoid
    candidate_activation: Activation = tanh
    output_activation: Activation = tanh
    peepholes: Tensor | None = None
    """[3, hidden]: the weights with which the first three gates see the memory."""
    coupled: bool = False
    """Whether the forget gate is 1 less the input gate."""

    def step(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        hidden, memory = state
        sums = x + self._project(hidden, 0, 4)

        def gate(number: int, memory: Tensor) -> Tensor:
            total = sums.pick(0, number)
            if self.peepholes is not None:
                total += self.peepholes[number] * memory
            return self._activate(self.gate_activation, total)

        admit = gate(0, memory)
        keep = 1 - admit if self.coupled else gate(2, memory)
        memory = keep * memory + admit * self._activate(self.candidate_activation, sums.pick(0, 3))
        return [gate(1, memory) * self.output_activation(memory), memory]


def run(
    cell: Cell,
    x: Tensor,
    initial: Sequence[Tensor | None] | None = None,
    *,
    lengths: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """Run a cell over x [time, batch, inputs].

    Gives the hidden state at each time, as [time, batch, hidden], and the final state. Each part
    of a state is [batch, hidden], and starts as zeros unless `initial` has it. Beyond a sequence's
    length its state stays as it is, and its output is 0.
    """
    require(x.rank == 3, f"the input must be [time, batch, inputs], not {x}")
    builder, (times, batch, _), hidden = x.builder, x.shape, cell.hidden_weights.dim(-1)
    given = [None] * cell.states if initial is None else initial
    require(len(given) == cell.states, f"the state has {cell.states} parts, not {len(given)}")
    x = x.assume([times, batch, cell.input_weights.dim(-1)])
    inputs = einsum("tbk,ghk->tgbh", x, cell.input_weights)
    inputs = inputs.assume([times, cell.gates, batch, hidden])
    inputs += cell.input_bias.reshape([cell.gates, 1, hidden])
    first = [
        full(builder, [batch, hidden], 0, x.element) if s is None else s.assume([batch, hidden])
        for s in given
    ]
    if lengths is not None:
        lengths = lengths.assume([batch]).cast(DType.i64).along(0, 2)
        in_range = (lengths >= 0) & (lengths <= size(builder, times))
        check(in_range, "the length of a sequence is out of range")

    def body(iteration: Expr, state: list[Tensor]) -> Iteration:
        time = times - 1 - iteration if reverse else iteration
        following = cell.step(inputs.pick(0, time), state)
        if lengths is None:
            return Iteration(following, following[:1])
        is_running = size(builder, time) < lengths
        kept = [where(is_running, new, old) for new, old in zip(following, state, strict=True)]
        return Iteration(kept, [where(is_running, following[0], 0)])

    *final, outputs = repeat(builder, body, first, times)
    return outputs.part(0, times - 1, times, -1) if reverse else outputs, final
