"""Recurrent layers: a cell in a loop over time.

    cell = LSTMCell(input_weights, hidden_weights, input_bias, hidden_bias)
    outputs, (hidden, memory) = run(cell, x)

The input's share of the gates does not depend on the state, so one large product before the loop
computes it for all times. The two directions of a small bidirectional layer share one loop: inside
it, every tensor has a first axis for the direction.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.index import Expr, product
from ..control import Iteration, repeat
from ..indexing import full, stack
from ..sizes import check, size, sizes
from ..tensor import Tensor, concat, einsum, where
from .elementwise import sigmoid, tanh

Activation = Callable[[Tensor], Tensor]

_MAX_WEIGHTS_SIDE_BY_SIDE = 1 << 16
"""With more hidden weights, one direction has work for several threads, and two would push each
other out of a core's cache."""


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
        """The next state. `x` is the input's share of the gates, as [ways, batch, gates * hidden].

        It is called on what `side_by_side` gives.
        """

    def _activate(self, activation: Activation, x: Tensor) -> Tensor:
        return activation(x if self.clip is None else x.clip(-self.clip, self.clip))

    def _gates(self, x: Tensor, first: int, count: int = 1, axis: int = 2) -> Tensor:
        """The part for `count` gates of an axis that holds them all, one after another."""
        hidden = self.hidden_weights.dim(-1)
        return x.part(axis, first * hidden, count * hidden)

    def _project(self, hidden: Tensor, first: int, count: int) -> Tensor:
        """The hidden state's share of `count` gates, as [ways, batch, count * hidden]."""
        weights = self._gates(self.hidden_weights, first, count, axis=1)
        return einsum("dbk,dnk->dbn", hidden, weights) + self._gates(self.hidden_bias, first, count)


@dataclass(frozen=True)
class RNNCell(Cell):
    """Elman's cell, with one gate."""

    gates = 1

    activation: Activation = tanh

    def step(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        return [self._activate(self.activation, x + self._project(state[0], 0, 1))]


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
            self._activate(self.gate_activation, self._gates(x, i) + self._gates(projected, i))
            for i in (0, 1)
        )
        if self.reset_after:
            past = reset * self._gates(projected, 2)
        else:
            past = self._project(reset * hidden, 2, 1)
        replaced = 1 - update
        candidate = self._activate(self.candidate_activation, self._gates(x, 2) + past)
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
            total = self._gates(sums, number)
            if self.peepholes is not None:
                total += self._gates(self.peepholes, number) * memory
            return self._activate(self.gate_activation, total)

        admit = gate(0, memory)
        keep = 1 - admit if self.coupled else gate(2, memory)
        memory = keep * memory + admit * self._activate(
            self.candidate_activation, self._gates(sums, 3)
        )
        return [gate(1, memory) * self.output_activation(memory), memory]


def side_by_side(cells: Sequence[Cell]) -> Cell:
    """One cell that does the work of several, which may differ only in their weights.

    Its matrices are [ways, gates * hidden, inputs], and its vectors [ways, 1, gates * hidden].
    """
    first = cells[0]
    rows = first.gates * first.hidden_weights.dim(-1)

    def joined(name: str) -> Tensor:
        parts: list[Tensor] = [getattr(cell, name) for cell in cells]
        if name.endswith("weights"):
            return stack([each.reshape([rows, each.dim(-1)]) for each in parts], 0)
        return stack(
            [each.reshape([1, rows if name.endswith("bias") else -1]) for each in parts], 0
        )

    return replace(first, **{name: joined(name) for name in _weight_names(first)})


def _weight_names(cell: Cell) -> list[str]:
    return [each.name for each in fields(cell) if isinstance(getattr(cell, each.name), Tensor)]


def _are_alike(cells: Sequence[Cell]) -> bool:
    options = [replace(cell, **dict.fromkeys(_weight_names(cell), "given")) for cell in cells]
    return all(each == options[0] for each in options)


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
    states = initial and [None if each is None else each.respell(0, [1], 0) for each in initial]
    outputs, final = run_directions([cell], [reverse], x, states, lengths)
    return outputs.pick(1, 0), [each.pick(0, 0) for each in final]


def run_directions(
    cells: Sequence[Cell],
    reverses: Sequence[bool],
    x: Tensor,
    initial: Sequence[Tensor | None] | None = None,
    lengths: Tensor | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """As `run`, with a cell for each direction. The outputs are [time, ways, batch, hidden], and
    each part of a state is [ways, batch, hidden]."""
    require(x.rank == 3, f"the input must be [time, batch, inputs], not {x}")
    count, (times, batch, _) = cells[0].states, x.shape
    given = [None] * count if initial is None else initial
    require(len(given) == count, f"the state has {count} parts, not {len(given)}")
    shape = [len(cells), batch, cells[0].hidden_weights.dim(-1)]
    first = [full(x.builder, shape, 0, x.element) if s is None else s.assume(shape) for s in given]
    x = x.assume([times, batch, cells[0].input_weights.dim(-1)])
    if lengths is not None:
        lengths = lengths.assume([batch]).cast(DType.i64).along(0, 2)
        in_range = (lengths >= 0) & (lengths <= size(x.builder, times))
        check(in_range, "the length of a sequence is out of range")
    weights = product(cells[0].hidden_weights.shape).constant or 0
    if _are_alike(cells) and (len(cells) == 1 or weights <= _MAX_WEIGHTS_SIDE_BY_SIDE):
        return _loop(side_by_side(cells), reverses, x, first, lengths)
    outputs, finals = zip(
        *(
            _loop(side_by_side([cell]), [reverses[d]], x, [s.part(0, d, 1) for s in first], lengths)
            for d, cell in enumerate(cells)
        ),
        strict=True,
    )
    return concat(outputs, 1), [concat(parts, 0) for parts in zip(*finals, strict=True)]


def _loop(
    cell: Cell, reverses: Sequence[bool], x: Tensor, first: list[Tensor], lengths: Tensor | None
) -> tuple[Tensor, list[Tensor]]:
    builder, times = x.builder, x.dim(0)

    def in_order(sequence: Tensor, reverse: bool) -> Tensor:
        return sequence.part(0, times - 1, times, -1) if reverse else sequence

    ordered = stack([in_order(x, reverse) for reverse in reverses], 0)
    inputs = einsum("dtbk,dnk->tdbn", ordered, cell.input_weights) + cell.input_bias

    def body(iteration: Expr, state: list[Tensor]) -> Iteration:
        following = cell.step(inputs.pick(0, iteration), state)
        if lengths is None:
            return Iteration(following, following[:1])
        now = sizes(builder, [times - 1 - iteration if r else iteration for r in reverses])
        is_running = now.along(0, 3) < lengths
        kept = [where(is_running, new, old) for new, old in zip(following, state, strict=True)]
        return Iteration(kept, [where(is_running, following[0], 0)])

    *final, outputs = repeat(builder, body, first, times)
    return stack([in_order(outputs.pick(1, d), r) for d, r in enumerate(reverses)], 1), final
