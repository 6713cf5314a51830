"""ONNX's operators on quantised tensors, and those that ONNX Runtime's quantiser adds to them.

Eight-bit integers less their zero points fit in an i16, and their products are summed in an i32.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import onnx
from xdsl.ir import SSAValue

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.graph import ReshapeOp
from ....dialects.index import ceildiv, product
from ....dialects.program import ConstantOp
from ...indexing import iota, take
from ...tensor import Tensor
from ..node import OPERATORS, Definition, Node, define, operator
from .windows import convolve


def _is_zero(value: SSAValue) -> bool:
    if isinstance(op := value.owner, ReshapeOp):
        return _is_zero(op.inputs[0])
    return isinstance(op, ConstantOp) and not op.array().any()


def _centred(x: Tensor, zero: Tensor | None) -> Tensor:
    require(x.element.is_integer, f"it needs integers, not {x.dtype}")
    wide = {1: DType.i16, 2: DType.i32}.get(x.element.size, DType.i64)
    if zero is None or _is_zero(zero.value):
        return x
    return x.cast(wide) - zero.cast(wide)


def _whole(x: Tensor, zero: Tensor | None) -> Tensor:
    return _centred(x, zero).cast(DType.i32)


def _rounded(x: Tensor, zero: Tensor | None, dtype: DType = DType.u8) -> Tensor:
    """The cast saturates."""
    whole = x.apply("round")
    return whole.cast(dtype) if zero is None else (whole + zero.cast(x.element)).cast(zero.element)


def _along(x: Tensor | None, axis: int, rank: int) -> Tensor | None:
    """A scale or a zero point: one for the tensor, one for each index of the axis, or shaped."""
    if x is None or x.rank > 1:
        return x
    return x.with_shape([]) if product(x.shape) == 1 else x.along(axis, rank)


def _parameters(node: Node) -> tuple[Tensor, Tensor | None]:
    x, axis, block = node[0], node.attribute("axis", 1), node.attribute("block_size", 0)

    def fitted(values: Tensor | None) -> Tensor | None:
        if values is None or block <= 0:
            return _along(values, axis, x.rank)
        d = x.axis(axis)
        blocks = values.assume([*x.shape[:d], ceildiv(x.shape[d], block), *x.shape[d + 1 :]])
        return take(blocks, iota(node.builder, x.shape[d]) / block, d)

    scale = fitted(node[1])
    assert scale is not None
    return scale, fitted(node.optional(2))


@operator("QuantizeLinear", moves=True)
def _quantize(node: Node) -> Tensor:
    scale, zero = _parameters(node)
    precision = node.element_type(
        "precision", scale.element if scale.element.is_real else DType.f32
    )
    real = precision if precision.is_float else DType.f32
    ratio = node[0].cast(precision).cast(real) / scale.cast(precision).cast(real)
    return _rounded(
        ratio.cast(precision).cast(real), zero, node.element_type("output_dtype", DType.u8)
    )


@operator("DequantizeLinear", moves=True)
def _dequantize(node: Node) -> Tensor:
    scale, zero = _parameters(node)
    real = _centred(node[0], zero).cast(DType.f32) * scale.cast(DType.f32)
    return real.cast(node.element_type("output_dtype", scale.element))


@operator("DynamicQuantizeLinear")
def _quantize_by_range(node: Node) -> list[Tensor]:
    """ONNX's own body divides by 0 if all elements are 0."""
    low, high = node[0].reduce("min").clip(None, 0), node[0].reduce("max").relu()
    scale = node.builder.where(high.equals(low), 1, (high - low) / 255)
    zero = _rounded(-low / scale, None)
    return [_rounded(node[0] / scale, zero), scale, zero]


def _matmul(a: Tensor, a_zero: Tensor | None, b: Tensor, b_zero: Tensor | None) -> Tensor:
    return _whole(a, _along(a_zero, 0, 2)) @ _whole(b, _along(b_zero, 0, 1))


def _conv(
    node: Node, x_zero: Tensor | None, w: Tensor, w_zero: Tensor | None, bias: Tensor | None
) -> Tensor:
    return convolve(
        node, _whole(node[0], _along(x_zero, 1, w.rank)), _whole(w, _along(w_zero, 0, w.rank)), bias
    )


define(
    {
        "MatMulInteger": lambda n: _matmul(n[0], n.optional(2), n[1], n.optional(3)),
        "ConvInteger": lambda n: _conv(n, n.optional(2), n[1], n.optional(3), None),
    }
)


def _scale(node: Node, position: int, axis: int = 0, rank: int = 1) -> Tensor:
    scale = _along(node[position], axis, rank)
    assert scale is not None
    return scale


def _requantized(node: Node, total: Tensor, scale: Tensor, output: int) -> Tensor:
    return _rounded(
        total.cast(DType.f32) * (scale / _scale(node, output)), _scale(node, output + 1)
    )


@operator("QLinearMatMul")
def _quantized_matmul(node: Node) -> Tensor:
    total = _matmul(node[0], node[2], node[3], node[5])
    return _requantized(node, total, _scale(node, 1, 0, 2) * _scale(node, 4), 6)


@operator("QLinearConv")
def _quantized_conv(node: Node) -> Tensor:
    total = _conv(node, node[2], node[3], node[5], node.optional(8))
    return _requantized(node, total, _scale(node, 1) * _scale(node, 4, 1, total.rank), 6)


@operator("com.microsoft.QGemm")
def _quantized_gemm(node: Node) -> Tensor:
    a, b = (
        node[i].transpose() if node.attribute(flag) else node[i]
        for i, flag in ((0, "transA"), (3, "transB"))
    )
    total, scale = (
        _matmul(a, node[2], b, node[5]),
        _scale(node, 1) * _scale(node, 4) * node.attribute("alpha", 1),
    )
    total = total if node.optional(6) is None else total + node[6]
    return (
        total.cast(DType.f32) * scale
        if node.optional(7) is None
        else _requantized(node, total, scale, 7)
    )


def _in_floats(name: str, inputs: Callable[[int], Sequence[int]], output: int) -> Definition:
    """An operator of ONNX between dequantising and quantising. `inputs` gives, for a node of so
    many inputs, where each tensor is; its scale and its zero point follow it."""

    def definition(node: Node) -> Tensor:
        places, last = inputs(len(node.inputs)), node.attribute("channels_last")
        reals = [
            _centred(node[i], node.optional(i + 2)).cast(DType.f32) * node[i + 1] for i in places
        ]
        schema = onnx.defs.get_schema(name, node.attribute("opset", 13))
        plain = replace(node, schema=schema, inputs=[x.moved(-1, 1) if last else x for x in reals])
        result = OPERATORS[name][1](plain)
        assert isinstance(result, Tensor)
        scaled = (result.moved(1, -1) if last else result) / node[output]
        return _rounded(scaled, node.optional(output + 1), node[places[0]].element)

    return definition


for _name in ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"):
    operator(f"com.microsoft.QLinear{_name}")(_in_floats(_name, lambda _: [0], 3))
for _name in ("Add", "Mul"):
    operator(f"com.microsoft.QLinear{_name}")(_in_floats(_name, lambda _: [0, 3], 6))
operator("com.microsoft.QLinearConcat")(_in_floats("Concat", lambda count: range(2, count, 3), 0))
