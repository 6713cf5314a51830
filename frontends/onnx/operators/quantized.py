"""ONNX's operators on quantised tensors.

Among a node's inputs, a quantised tensor is followed by its scale, and then by its zero point.
"""

from __future__ import annotations

import math

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ...operators import ggml_blocks, quantization
from ...operators.packed_weights import dequantize_blocks
from ...operators.quantization import per_axis, per_block
from ...tensor import Tensor
from ..node import Node, define, operator
from .windows import window_of


def _scale_and_zero_point(node: Node) -> tuple[Tensor, Tensor | None]:
    x, scale, zero_point = node[0], node[1], node.optional(2)
    axis, block = node.attribute("axis", 1), node.attribute("block_size", 0)
    if block > 0:
        return per_block(scale, x, axis, block), per_block(zero_point, x, axis, block)
    return per_axis(scale, axis, x.rank), per_axis(zero_point, axis, x.rank)


@operator("QuantizeLinear", moves=True)
def _quantize_linear(node: Node) -> Tensor:
    """The division is in the type `precision`. For a half type, that is f32 and then rounding."""
    scale, zero_point = _scale_and_zero_point(node)
    usual = scale.element if scale.element.is_float or scale.element.is_half else DType.f32
    precision = node.element_type("precision", usual)
    real = precision if precision.is_float else DType.f32
    ratio = node[0].cast(precision).cast(real) / scale.cast(precision).cast(real)
    dtype = node.element_type("output_dtype", DType.u8)
    ratio, saturate = ratio.cast(precision).cast(real), bool(node.attribute("saturate", 1))
    return quantization.round_to_integers(ratio, zero_point, dtype, saturate=saturate)


@operator("DequantizeLinear", moves=True)
def _dequantize_linear(node: Node) -> Tensor:
    if (block := node.attribute("block_size", 0)) > 0:
        real = dequantize_blocks(
            node[0], node[1], node.optional(2), node.attribute("axis", 1), block
        )
    else:
        real = quantization.dequantize(node[0], *_scale_and_zero_point(node))
    usual = DType.f32 if node[1].element.is_narrow else node[1].element
    return real.cast(node.element_type("output_dtype", usual))


def _integer_conv(
    node: Node,
    weights: Tensor,
    x_zero_point: Tensor | None,
    weights_zero_point: Tensor | None,
    bias: Tensor | None = None,
) -> Tensor:
    window, groups = window_of(node, weights.shape[2:]), node.attribute("group")
    return quantization.integer_conv(
        node[0], weights, window, x_zero_point, weights_zero_point, bias=bias, groups=groups
    )


define(
    {
        # ONNX's own body divides by 0 if all elements are 0.
        "DynamicQuantizeLinear": lambda n: quantization.quantize_dynamically(n[0]),
        "MatMulInteger": lambda n: quantization.integer_matmul(
            n[0], n[1], n.optional(2), n.optional(3)
        ),
        "ConvInteger": lambda n: _integer_conv(n, n[1], n.optional(2), n.optional(3)),
    }
)


def _parameter(node: Node, number: int, axis: int = 0, rank: int = 1) -> Tensor:
    return per_axis(node[number], axis, rank)


def _requantized(node: Node, total: Tensor, scale: Tensor, output: int) -> Tensor:
    """`output` is the number of the input that holds the result's scale."""
    new_scale, zero_point = _parameter(node, output), _parameter(node, output + 1)
    return quantization.requantize(total, scale, new_scale, zero_point)


@operator("QLinearMatMul")
def _qlinear_matmul(node: Node) -> Tensor:
    if node[0].element.is_real or node[3].element.is_real:
        a = quantization.dequantize(node[0], _parameter(node, 1, 0, 2), _parameter(node, 2, 0, 2))
        b = quantization.dequantize(node[3], _parameter(node, 4), _parameter(node, 5))
        return quantization.quantize(a @ b, _parameter(node, 6), _parameter(node, 7))
    total = quantization.integer_matmul(node[0], node[3], node[2], node[5])
    return _requantized(node, total, _parameter(node, 1, 0, 2) * _parameter(node, 4), 6)


@operator("QLinearConv")
def _qlinear_conv(node: Node) -> Tensor:
    total = _integer_conv(node, node[3], node[2], node[5], node.optional(8))
    return _requantized(node, total, _parameter(node, 1) * _parameter(node, 4, 1, total.rank), 6)


@operator("DequantizePacked")
def _dequantize_packed(node: Node) -> Tensor:
    name, shape = node.attribute("format"), node.attribute("shape")
    formats = {f"gguf:{own}": each for own, each in ggml_blocks.FORMATS.items()}
    require(
        name in formats, f"its format {name!r} is not one of {', '.join(formats)}", UnsupportedError
    )
    form = formats[name]
    is_whole = shape and shape[-1] % form.numbers == 0
    require(is_whole, f"its shape {shape} must end in a multiple of {form.numbers}")
    require(node[0].element is DType.u8, f"its input must be bytes, not {node[0]}")
    data = node[0].assume([math.prod(shape) // form.numbers * form.size])
    return form.decode(data).reshape(shape).cast(node.element_type("output_dtype", DType.f32))
