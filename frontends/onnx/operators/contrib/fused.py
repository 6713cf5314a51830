"""Activations, and the products and convolutions that ONNX Runtime's optimiser joins them to.

Each is taken apart again, since `fuse` does that joining for any op.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .....dialects.core.errors import UnsupportedError
from .....dialects.core.ops import require
from .....dialects.graph.kinds import ElementwiseKind as Fn
from ....operators import elementwise, products
from ....operators.movement import split
from ....tensor import Tensor, where
from ...node import Node
from .schemas import CONVOLUTION, FLAG, POOL, as_standard, contrib, plus

contrib("Gelu", "X -> Y")(lambda n: n[0].apply(Fn.GELU))
contrib("BiasGelu", "A B -> C")(lambda n: (n[0] + n[1]).apply(Fn.GELU))
contrib("FastGelu", "X bias? -> Y")(lambda n: plus(n[0], n.optional(1)).apply(Fn.GELU_TANH))
contrib("GemmFastGelu", "X W bias? -> Y")(
    lambda n: plus(n[0] @ n[1], n.optional(2)).apply(Fn.GELU_TANH)
)
contrib("QuickGelu", "X -> Y", alpha=1.702)(
    lambda n: n[0] * elementwise.sigmoid(n[0] * n.attribute("alpha"))
)
contrib("BiasAdd", "X bias skip -> Y")(lambda n: n[0] + n[1] + n[2])


@contrib("BiasSplitGelu", "X bias -> Y")
def _bias_split_gelu(node: Node) -> Tensor:
    values, gates = split(node[0] + node[1], [node[0].dim(-1) // 2] * 2, -1)
    return values * gates.apply(Fn.GELU)


def _selu(x: Tensor, alpha: float, gamma: float) -> Tensor:
    return elementwise.elu(x, alpha) * gamma


def _thresholded_relu(x: Tensor, alpha: float) -> Tensor:
    return where(x > alpha, x, 0)


_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[str, ...]]] = {
    "Relu": (Tensor.relu, ()),
    "Tanh": (elementwise.tanh, ()),
    "Sigmoid": (elementwise.sigmoid, ()),
    "Softplus": (elementwise.softplus, ()),
    "Softsign": (elementwise.softsign, ()),
    "HardSwish": (elementwise.hard_swish, ()),
    "LeakyRelu": (elementwise.leaky_relu, ("alpha",)),
    "Elu": (elementwise.elu, ("alpha",)),
    "ThresholdedRelu": (_thresholded_relu, ("alpha",)),
    "Selu": (_selu, ("alpha", "gamma")),
    "HardSigmoid": (elementwise.hard_sigmoid, ("alpha", "beta")),
    "Clip": (Tensor.clip, ("min", "max")),
}
"""Each with the names of its parameters."""


def _activated(node: Node, x: Tensor) -> Tensor:
    """A convolution lists the activation's parameters, and a product has an attribute for each."""
    if not (name := node.attribute("activation")):
        return x
    message = f"its activation {name!r} is not one of {', '.join(_ACTIVATIONS)}"
    require(name in _ACTIVATIONS, message, UnsupportedError)
    function, names = _ACTIVATIONS[name]
    values = node.attribute("activation_params") or [
        node.attribute(f"activation_{n}") for n in names
    ]
    message = f"its activation {name} needs the parameters {' and '.join(names)}"
    require(len(values) >= len(names) and None not in values, message)
    return function(x, *values[: len(names)])


@contrib(
    "FusedConv",
    "X W B? Z? -> Y",
    activation=str | None,
    activation_params=list[float] | None,
    **CONVOLUTION,
)
def _fused_conv(node: Node) -> Tensor:
    (result,) = as_standard(node, "Conv", node.inputs[:3])
    return _activated(node, plus(result, node.optional(3)))


@contrib("NhwcConv", "X W B? -> Y", **CONVOLUTION)
def _channels_last_conv(node: Node) -> Tensor:
    inputs = node[0].moved(-1, 1), node[1].moved(-1, 1), node.optional(2)
    return as_standard(node, "Conv", inputs)[0].moved(1, -1)


@contrib("NhwcMaxPool", "x -> y", dilations=list[int] | None, **POOL)
def _channels_last_max_pool(node: Node) -> Tensor:
    return as_standard(node, "MaxPool", [node[0].moved(-1, 1)])[0].moved(1, -1)


@contrib(
    "FusedGemm",
    "A B C? -> Y",
    transA=FLAG,
    transB=FLAG,
    alpha=1.0,
    beta=1.0,
    activation=str | None,
    activation_alpha=float | None,
    activation_beta=float | None,
    activation_gamma=float | None,
)
def _fused_gemm(node: Node) -> Tensor:
    return _activated(node, as_standard(node, "Gemm", node.inputs)[0])


@contrib("TransposeMatMul", "A B -> Y", transA=FLAG, transB=FLAG, alpha=1.0)
@contrib(
    "FusedMatMul",
    "A B -> Y",
    transA=FLAG,
    transB=FLAG,
    transBatchA=FLAG,
    transBatchB=FLAG,
    alpha=1.0,
)
def _fused_matmul(node: Node) -> Sequence[Tensor]:
    def operand(x: Tensor, letter: str) -> Tensor:
        x = x.moved(0, -2) if node.flag(f"transBatch{letter}") else x
        return x.moved(-1, -2) if node.flag(f"trans{letter}") and x.rank > 1 else x

    a, b = operand(node[0], "A"), operand(node[1], "B")
    return [products.gemm(a, b, alpha=node.attribute("alpha"))]
