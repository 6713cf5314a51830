"""The steps of gradient descent in ONNX's training domain.

A node takes a learning rate, the number of the step, some tensors, their gradients, and then each
kind of their state. It gives the new tensors, and then each kind of their new state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....dialects.core.ops import require
from ....dialects.graph.kinds import ElementwiseKind as Fn
from ...tensor import Tensor, where
from ..node import Node, operator


def _adagrad(
    node: Node, rate: Tensor, step: Tensor, x: Tensor, gradient: Tensor, squares: Tensor
) -> Sequence[Tensor]:
    squares += gradient * gradient
    rate /= step * node.attribute("decay_factor") + 1
    return x - rate * gradient / (squares.apply(Fn.SQRT) + node.attribute("epsilon")), squares


def _adam(
    node: Node,
    rate: Tensor,
    step: Tensor,
    x: Tensor,
    gradient: Tensor,
    mean: Tensor,
    squares: Tensor,
) -> Sequence[Tensor]:
    alpha, beta = node.attribute("alpha"), node.attribute("beta")
    mean = mean * alpha + gradient * (1 - alpha)
    squares = squares * beta + gradient * gradient * (1 - beta)
    rate = where(step > 0, rate * (1 - beta**step).apply(Fn.SQRT) / (1 - alpha**step), rate)
    x -= rate * mean / (squares.apply(Fn.SQRT) + node.attribute("epsilon"))
    return x * (1 - node.attribute("norm_coefficient_post")), mean, squares


def _momentum(
    node: Node, rate: Tensor, step: Tensor, x: Tensor, gradient: Tensor, velocity: Tensor
) -> Sequence[Tensor]:
    alpha = node.attribute("alpha")
    velocity = velocity * alpha + where(step > 0, gradient * node.attribute("beta"), gradient)
    looks_ahead = node.choice("mode", "standard", "nesterov") == "nesterov"
    return x - rate * (gradient + velocity * alpha if looks_ahead else velocity), velocity


def _define(name: str, update: Callable[..., Sequence[Tensor]], states: int) -> None:
    def definition(node: Node) -> list[Tensor]:
        count, rest = divmod(len(node.inputs) - 2, 2 + states)
        require(count > 0 and not rest, f"it needs {2 + states} inputs for each tensor, and 2 more")
        results: list[Sequence[Tensor]] = []
        for number in range(count):
            x, gradient, *state = node.tensors[2 + number :: count]
            rate, step = (node[i].reshape([]).cast(x.element) for i in (0, 1))
            gradient += x * node.attribute("norm_coefficient")
            results.append(update(node, rate, step, x, gradient, *state))
        return [each for kind in zip(*results, strict=True) for each in kind]

    operator(f"ai.onnx.preview.training.{name}")(definition)


_define("Adagrad", _adagrad, states=1)
_define("Adam", _adam, states=2)
_define("Momentum", _momentum, states=1)
