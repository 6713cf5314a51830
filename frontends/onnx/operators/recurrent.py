"""ONNX's RNN, GRU and LSTM. Their weights and states have a first axis for the direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ....dialects.core.ops import require
from ....dialects.graph.kinds import ElementwiseKind as Fn
from ...indexing import full
from ...operators import elementwise
from ...operators.recurrent import Activation, Cell, GRUCell, LSTMCell, RNNCell, run_directions
from ...tensor import Tensor
from ..node import Node, operator


def _affine(x: Tensor, alpha: float, beta: float) -> Tensor:
    return x * alpha + beta


def _scaled_tanh(x: Tensor, alpha: float, beta: float) -> Tensor:
    return (x * beta).apply(Fn.TANH) * alpha


_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "relu": (Tensor.relu, ()),
    "tanh": (elementwise.tanh, ()),
    "sigmoid": (elementwise.sigmoid, ()),
    "softsign": (elementwise.softsign, ()),
    "softplus": (elementwise.softplus, ()),
    "affine": (_affine, (1, 0)),
    "leakyrelu": (elementwise.leaky_relu, (0.01,)),
    "thresholdedrelu": (elementwise.thresholded_relu, (1,)),
    "scaledtanh": (_scaled_tanh, (1, 1)),
    "hardsigmoid": (elementwise.hard_sigmoid, (0.2, 0.5)),
    "elu": (elementwise.elu, (1,)),
}
"""Each with the defaults of the alpha and the beta that it takes."""

_CELLS: dict[str, tuple[type[Cell], list[str]]] = {
    "RNN": (RNNCell, ["tanh"]),
    "GRU": (GRUCell, ["sigmoid", "tanh"]),
    "LSTM": (LSTMCell, ["sigmoid", "tanh", "tanh"]),
}
"""Each with its default activations."""


def _activations(node: Node, defaults: list[str]) -> Iterator[Activation]:
    """Each takes the next alpha and the next beta of the node's lists, if it has a use for them."""
    listed = [name.decode(errors="replace").lower() for name in node.attribute("activations", [])]
    names = listed or defaults
    require(len(names) >= len(defaults), f"it needs {len(defaults)} activations, not {len(names)}")
    given = [iter(node.attribute(f"activation_{name}", [])) for name in ("alpha", "beta")]

    made: dict[tuple[str, *tuple[float, ...]], Activation] = {}

    def bound(name: str) -> Activation:
        """Equal activations are one function, so that two directions can be seen to be alike."""
        message = f"its activation {name!r} is not one of {', '.join(_ACTIVATIONS)}"
        require(name in _ACTIVATIONS, message)
        function, usual = _ACTIVATIONS[name]
        parameters = [next(values, n) for values, n in zip(given, usual, strict=False)]
        return made.setdefault((name, *parameters), lambda x: function(x, *parameters))

    return iter([bound(name) for name in names])


def _cells(node: Node, directions: int) -> Iterator[Cell]:
    (kind, usual), hidden = _CELLS[node.proto.op_type], node[2].dim(2)
    input_weights, hidden_weights = (
        w.assume([directions, kind.gates * hidden, w.dim(2)]).respell(1, [kind.gates, hidden])
        for w in (node[1], node[2])
    )
    if (bias := node.optional(3)) is None:
        bias = full(node.builder, [directions, 2 * kind.gates * hidden], 0, node[0].element)
    bias = bias.reshape([directions, 2, kind.gates, 1, hidden])
    activations, peepholes = _activations(node, usual * directions), node.named("P")
    for d in range(directions):
        common = input_weights[d], hidden_weights[d], bias[d, 0], bias[d, 1], node.attribute("clip")
        own = [next(activations) for _ in usual]
        if kind is RNNCell:
            yield RNNCell(*common, own[0])
        elif kind is GRUCell:
            yield GRUCell(*common, own[0], own[1], reset_after=node.flag("linear_before_reset"))
        else:
            seen = None if peepholes is None else peepholes.reshape([-1, 3, hidden])[d]
            yield LSTMCell(*common, own[0], own[1], own[2], seen, coupled=node.flag("input_forget"))


@operator("RNN", "GRU", "LSTM")
def _recurrent(node: Node) -> list[Tensor]:
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    directions, batch_first = 2 if direction == "bidirectional" else 1, node.flag("layout")
    ranks = [node[i].rank for i in range(3)]
    require(ranks == [3, 3, 3], f"its X, W and R must have 3 dimensions each, not {ranks}")
    x, lengths = node[0].moved(1, 0) if batch_first else node[0], node.named("sequence_lens")
    x = x.assume([*x.shape[:2], node[1].dim(2)])

    def initial(name: str) -> Tensor | None:
        given = node.named(name)
        return given.moved(1, 0) if given is not None and batch_first else given

    cells = list(_cells(node, directions))
    state = [initial(name) for name in ("initial_h", "initial_c")[: cells[0].states]]
    reverses = [direction == "reverse", True][:directions]
    outputs, final = run_directions(cells, reverses, x, state, lengths)
    return [each.moved(-2, 0) if batch_first else each for each in (outputs, *final)]
