"""Operators on 8-bit tensors, which ONNX Runtime's quantisers write where ONNX has none.

Among a node's inputs, a quantised tensor is usually followed by its scale and its zero point.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .....dialects.core.dtypes import DType
from .....dialects.graph.kinds import ElementwiseKind as Fn
from ....operators import quantization
from ....operators.quantization import (
    dequantize,
    integer_matmul,
    per_axis,
    quantize,
    round_to_integers,
)
from ....tensor import Tensor, concat, where
from ...node import Node
from .schemas import CONVOLUTION, FLAG, POOL, as_standard, contrib, plus

contrib("QuantizeLinear", "x y_scale y_zero_point:Q? -> y:Q", moves=True, axis=int | None)(
    lambda n: as_standard(n, "QuantizeLinear", n.inputs)
)
contrib("DequantizeLinear", "x:Q x_scale x_zero_point:Q? -> y", moves=True, axis=int | None)(
    lambda n: as_standard(n, "DequantizeLinear", n.inputs)
)


# Products


@contrib(
    "QGemm",
    "A:A a_scale a_zero_point:A B:B b_scale b_zero_point:B C:C? y_scale? y_zero_point:Y? -> Y:Y",
    transA=FLAG,
    transB=FLAG,
    alpha=1.0,
)
def _qgemm(node: Node) -> Tensor:
    a = node[0].transpose() if node.flag("transA") else node[0]
    b = node[3].transpose() if node.flag("transB") else node[3]
    total = plus(integer_matmul(a, b, node[2], node[5]), node.optional(6))
    scale = node[1].reshape([]) * per_axis(node[4], 0, 1) * node.attribute("alpha")
    if node.optional(7) is None:
        return total.cast(DType.f32) * scale
    return quantization.requantize(total, scale, node[7].reshape([]), node[8].reshape([]))


@contrib(
    "MatMulIntegerToFloat", "A:A B:B a_scale b_scale a_zero_point:A? b_zero_point:B? bias? -> Y"
)
def _matmul_integer_to_float(node: Node) -> Tensor:
    """The scales broadcast against the result, as they did in the Mul that this node replaced."""
    zero_point = None if node.optional(4) is None else node[4].reshape([])
    total = integer_matmul(node[0], node[1], zero_point, node.optional(5))
    scale = per_axis(node[2], 0, 1) * per_axis(node[3], 0, 1)
    return plus(total.cast(DType.f32) * scale, node.optional(6))


@contrib("DynamicQuantizeMatMul", "A B:B b_scale b_zero_point:B? bias? -> Y")
def _dynamic_quantize_matmul(node: Node) -> Tensor:
    a, scale, zero_point = quantization.quantize_dynamically(node[0])
    total = integer_matmul(a, node[1], zero_point, node.optional(3))
    return plus(total.cast(DType.f32) * (scale * per_axis(node[2], 0, 1)), node.optional(4))


@contrib(
    "QLinearConv",
    "x:A x_scale x_zero_point:A w:B w_scale w_zero_point:B y_scale y_zero_point:Y B:C? -> y:Y",
    channels_last=FLAG,
    **CONVOLUTION,
)
def _qlinear_conv(node: Node) -> Tensor:
    inputs = [_channels_first(node, node[0]), *node.inputs[1:]]
    return _channels_back(node, as_standard(node, "QLinearConv", inputs)[0])


@contrib(
    "DynamicQuantizeLSTM",
    """X W:Q R:Q B? sequence_lens:L? initial_h? initial_c? P?
    W_scale W_zero_point:Q R_scale R_zero_point:Q -> Y? Y_h? Y_c?""",
    direction="forward",
    hidden_size=int | None,
    input_forget=FLAG,
    clip=float | None,
    activations=list[str] | None,
    activation_alpha=list[float] | None,
    activation_beta=list[float] | None,
)
def _dynamic_quantize_lstm(node: Node) -> Sequence[Tensor]:
    """An LSTM of the dequantised weights, which are stored transposed.

    ONNX Runtime also rounds the input and each hidden state to 8 bits. Here they stay in f32.
    """

    def weights(integers: Tensor, *parameters: Tensor) -> Tensor:
        scale, zero_point = (x.reshape([integers.dim(0), 1, -1]) for x in parameters)
        return dequantize(integers, scale, zero_point).moved(2, 1)

    real = weights(node[1], node[8], node[9]), weights(node[2], node[10], node[11])
    return as_standard(node, "LSTM", [node[0], *real, *node.inputs[3:8]])


# The rest compute in floats, between dequantising their inputs and quantising their result.


def _channels_first(node: Node, x: Tensor) -> Tensor:
    return x.moved(-1, 1) if node.flag("channels_last") else x


def _channels_back(node: Node, x: Tensor) -> Tensor:
    return x.moved(1, -1) if node.flag("channels_last") else x


def _real(node: Node, number: int) -> Tensor:
    """What the quantised input with this number stands for."""
    return dequantize(node[number], node[number + 1], node.optional(number + 2))


def _quantized(node: Node, x: Tensor, scale: int, like: int = 0) -> Tensor:
    """`scale` is the number of the result's scale, and `like` that of an input of its type."""
    return quantize(x, node[scale], node.optional(scale + 1), node[like].element)


def _unary(name: str, signature: str, **attributes: Any) -> None:
    @contrib(f"QLinear{name}", signature + " -> Y:Q", **attributes)
    def definition(node: Node) -> Tensor:  # pyright: ignore[reportUnusedFunction]
        x = _channels_first(node, _real(node, 0))
        (result,) = as_standard(node, name, [x])
        return _quantized(node, _channels_back(node, result), 3)


_UPPER = "X:Q X_scale X_zero_point:Q? Y_scale Y_zero_point:Q?"
_LOWER = "X:Q x_scale x_zero_point:Q? y_scale y_zero_point:Q?"
_BINARY = "A:Q A_scale A_zero_point:Q? B:Q B_scale B_zero_point:Q? C_scale C_zero_point:Q? -> C:Q"

_unary("LeakyRelu", _UPPER, alpha=0.01)
_unary("GlobalAveragePool", _LOWER, channels_last=FLAG)
_unary("AveragePool", _LOWER, channels_last=FLAG, count_include_pad=FLAG, **POOL)
contrib(
    "QLinearWhere",
    """condition:B X:Q x_scale x_zero_point:Q Y:Q y_scale y_zero_point:Q z_scale z_zero_point:Q
    -> Z:Q""",
)(lambda n: _quantized(n, where(n[0], _real(n, 1), _real(n, 4)), 7, like=1))


@contrib("QLinearSigmoid", _UPPER + " -> Y:Q")
def _qlinear_sigmoid(node: Node) -> Tensor:
    def sigmoid(x: Tensor) -> Tensor:
        return _quantized(node, dequantize(x, node[1], node.optional(2)).apply(Fn.SIGMOID), 3)

    return quantization.tabulated(sigmoid, node[0])


@contrib("QLinearAdd", _BINARY)
def _qlinear_add(node: Node) -> Tensor:
    """Dividing the scales spares a division for each element."""
    a, b = (dequantize(node[i], node[i + 1] / node[6], node.optional(i + 2)) for i in (0, 3))
    return round_to_integers(a + b, node.optional(7), node[0].element)


@contrib("QLinearMul", _BINARY)
def _qlinear_mul(node: Node) -> Tensor:
    a, b = (quantization.widen(node[i], node.optional(i + 2)) for i in (0, 3))
    scaled = (a * b).cast(DType.f32) * (node[1] * node[4] / node[6])
    return round_to_integers(scaled, node.optional(7), node[0].element)


@contrib(
    "QLinearSoftmax",
    "X:Q X_scale x_zero_point:Q? y_scale y_zero_point:Q -> Y:Q",
    opset=int,
    axis=-1,
)
def _qlinear_softmax(node: Node) -> Tensor:
    """`opset` is that of the Softmax that it replaced. Before 13, the later axes count too."""
    axes = range(node[0].axis(node.attribute("axis")), node[0].rank)
    return _quantized(
        node, _real(node, 0).softmax(axes[:1] if node.attribute("opset") >= 13 else axes), 3
    )


@contrib("QLinearConcat", "Y_scale Y_zero_point:Q inputs:Q* -> Y:Q", axis=int)
def _qlinear_concat(node: Node) -> Tensor:
    parts = [_real(node, number) for number in range(2, len(node.inputs), 3)]
    return _quantized(node, concat(parts, node.attribute("axis")), 0, like=2)
