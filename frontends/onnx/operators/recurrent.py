"""ONNX's RNN, GRU and LSTM: a cell in a loop, with its inputs' products made beforehand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import Expr
from ...control import Turn, repeat
from ...indexing import full, size, stack
from ...tensor import Tensor
from ..node import Node, operator
from .arithmetic import softplus

Activation = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, tuple[Callable[[Tensor, float, float], Tensor], tuple[float, ...]]] = {
    "relu": (lambda x, a, b: x.relu(), ()),
    "tanh": (lambda x, a, b: x.apply("tanh"), ()),
    "sigmoid": (lambda x, a, b: x.apply("sigmoid"), ()),
    "softsign": (lambda x, a, b: x / (abs(x) + 1), ()),
    "softplus": (lambda x, a, b: softplus(x), ()),
    "affine": (lambda x, a, b: x * a + b, (1, 0)),
    "leakyrelu": (lambda x, a, b: x.builder.where(x < 0, x * a, x), (0.01,)),
    "thresholdedrelu": (lambda x, a, b: x.builder.where(x < a, 0, x), (1,)),
    "scaledtanh": (lambda x, a, b: (x * b).apply("tanh") * a, (1, 1)),
    "hardsigmoid": (lambda x, a, b: (x * a + b).clip(0, 1), (0.2, 0.5)),
    "elu": (lambda x, a, b: x.builder.where(x < 0, x.apply("expm1") * a, x), (1,)),
}
"""Each with the defaults of the alpha and the beta that it takes."""


def _activations(node: Node, defaults: list[str]) -> list[Activation]:
    names = [
        n.decode(errors="replace").lower() for n in node.attribute("activations", [])
    ] or defaults
    require(len(names) >= len(defaults), f"it needs {len(defaults)} activations")
    given = [iter(node.attribute(f"activation_{name}", [])) for name in ("alpha", "beta")]

    def bound(name: str) -> Activation:
        require(name in _ACTIVATIONS, f"there is no activation {name!r}")
        function, usual = _ACTIVATIONS[name]
        alpha, beta, *_ = *(next(values, n) for values, n in zip(given, usual, strict=False)), 0, 0
        return lambda x: function(x, alpha, beta)

    return list(map(bound, names))


@dataclass(frozen=True)
class _Cell:
    """One direction's weights, with a first dimension for the gates."""

    node: Node
    direction: int
    recurrence: Tensor
    bias: Tensor
    activations: Sequence[Activation]

    def gate(self, activation: int, x: Tensor) -> Tensor:
        limit = self.node.attribute("clip")
        return self.activations[activation](x if limit is None else x.clip(-limit, limit))

    def mixed(self, state: Tensor, first: int, count: int) -> Tensor:
        """The state's share of some gates, as [gate, batch, hidden]."""
        total = state.builder.einsum("bk,ghk->gbh", state, self.recurrence.part(0, first, count))
        return total + self.bias.part(0, first, count)

    def simple(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        return [self.gate(0, (x + self.mixed(state[0], 0, 1)).pick(0, 0))]

    def gated(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        (hidden,), resets_late = state, self.node.attribute("linear_before_reset")
        mixed = self.mixed(hidden, 0, 3 if resets_late else 2)
        update, reset = (self.gate(0, x.pick(0, i) + mixed.pick(0, i)) for i in (0, 1))
        own = (
            reset * mixed.pick(0, 2) if resets_late else self.mixed(reset * hidden, 2, 1).pick(0, 0)
        )
        return [(1 - update) * self.gate(1, x.pick(0, 2) + own) + update * hidden]

    def with_memory(self, x: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        (hidden, memory), peepholes = state, self.node.named("P")
        sums = x + self.mixed(hidden, 0, 4)

        def opening(number: int, seen: Tensor) -> Tensor:
            total = sums.pick(0, number)
            if peepholes is not None:
                total += peepholes.reshape([-1, 3, hidden.dim(1)])[self.direction, number] * seen
            return self.gate(0, total)

        enter = opening(0, memory)
        keep = 1 - enter if self.node.attribute("input_forget") else opening(2, memory)
        memory = keep * memory + enter * self.gate(1, sums.pick(0, 3))
        return [opening(1, memory) * self.activations[2](memory), memory]


_KINDS = {
    "RNN": (_Cell.simple, 1, ["tanh"], ["initial_h"]),
    "GRU": (_Cell.gated, 3, ["sigmoid", "tanh"], ["initial_h"]),
    "LSTM": (_Cell.with_memory, 4, ["sigmoid", "tanh", "tanh"], ["initial_h", "initial_c"]),
}
"""Each one's step, gates, default activations and states."""


def _run(cell: _Cell, inputs: Tensor, initial: list[Tensor], backwards: bool) -> list[Tensor]:
    """Gives the states at the end, and then the hidden state at each time."""
    node, builder, steps = cell.node, cell.node.builder, inputs.dim(0)
    lengths = node.named("sequence_lens")
    if lengths is not None:
        lengths = lengths.assume(initial[0].shape[:1]).cast(DType.i64).along(0, 2)
        builder.check(
            (lengths >= 0) & (lengths <= size(builder, steps)), "a length is out of range"
        )

    def body(turn: Expr, state: list[Tensor]) -> Turn:
        time = steps - 1 - turn if backwards else turn
        following = _KINDS[node.proto.op_type][0](cell, inputs.pick(0, time), state)
        if lengths is None:
            return Turn(following, following[:1])
        runs = size(builder, time) < lengths
        kept = [builder.where(runs, new, old) for new, old in zip(following, state, strict=True)]
        return Turn(kept, [builder.where(runs, following[0], 0)])

    *final, each = repeat(builder, body, initial, steps)
    return [*final, each.part(0, steps - 1, steps, -1) if backwards else each]


@operator("RNN", "GRU", "LSTM")
def _recurrent(node: Node) -> list[Tensor]:
    builder, batch_first, (_, gates, usual, states) = (
        node.builder,
        node.attribute("layout"),
        _KINDS[node.proto.op_type],
    )
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    require(node[0].rank == node[1].rank == node[2].rank == 3, "its inputs need three dimensions")
    x, count, hidden = (
        node[0].moved(1, 0) if batch_first else node[0],
        1 + (direction == "bidirectional"),
        node[2].dim(2),
    )
    x = x.assume([*x.shape[:2], node[1].dim(2)])
    weights, recurrence = (
        w.assume([count, gates * hidden, w.dim(2)]).respell(1, [gates, hidden])
        for w in (node[1], node[2])
    )
    bias = node.optional(3)
    bias = full(builder, [count, 2 * gates * hidden], 0, x.element) if bias is None else bias
    bias = bias.reshape([count, 2, gates, 1, hidden])

    def start(name: str) -> Tensor:
        if (given := node.named(name)) is None:
            return full(builder, [count, x.dim(1), hidden], 0, x.element)
        return (given.moved(1, 0) if batch_first else given).assume([count, x.dim(1), hidden])

    activations, runs = _activations(node, usual * count), list[list[Tensor]]()
    for d in range(count):
        cell = _Cell(node, d, recurrence[d], bias[d, 1], activations[d * len(usual) :])
        inputs = builder.einsum("tbk,ghk->tgbh", x, weights[d]) + bias[d, 0]
        runs.append(
            _run(
                cell,
                inputs,
                [start(name).pick(0, d) for name in states],
                d == 1 or direction == "reverse",
            )
        )
    *final, each = (stack(parts, -3) for parts in zip(*runs, strict=True))
    return [result.moved(-2, 0) if batch_first else result for result in (each, *final)]
