"""Between real numbers and integers, where real = (integer - zero point) * scale.

A scale or a zero point broadcasts against its tensor: see `per_axis` and `per_block`. The ops that
`dequantize` and `widen` emit keep the narrow integers and their zero point visible, so that
`pair-integers` can use a widening dot product for a product or a convolution of their results.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.dtypes import DType
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import ceildiv, product
from ...dialects.program import ConstantOp
from ..indexing import iota, take
from ..tensor import Tensor, as_tensor, emit, where
from .conversions import saturating_cast
from .windows import Window, conv

P = TypeVar("P", Tensor, "Tensor | None")


def per_axis(parameter: P, axis: int, rank: int) -> P:
    """Shape a scale or a zero point for a tensor of this rank.

    It has one value for the tensor, or one for each index of the axis, or is shaped already.
    """
    if parameter is None or parameter.rank > 1:
        return parameter
    is_single = product(parameter.shape) == 1
    return parameter.with_shape([]) if is_single else parameter.along(axis, rank)


def per_block(parameter: P, x: Tensor, axis: int, block: int) -> P:
    """Repeat a scale or a zero point that `block` neighbours along an axis of `x` share."""
    if parameter is None:
        return parameter
    d = x.axis(axis)
    blocks = parameter.assume([*x.shape[:d], ceildiv(x.shape[d], block), *x.shape[d + 1 :]])
    return take(blocks, iota(x.builder, x.shape[d]) / block, d)


def quantize(
    x: Tensor, scale: Tensor, zero_point: Tensor | None = None, dtype: DType = DType.u8
) -> Tensor:
    """round(x / scale) + zero point, saturated to the zero point's type, or else to `dtype`."""
    return round_to_integers(x / scale, zero_point, dtype)


def round_to_integers(
    x: Tensor, zero_point: Tensor | None = None, dtype: DType = DType.u8, *, saturate: bool = True
) -> Tensor:
    """As `quantize`, for floats that are already divided by their scale.

    A narrow float may stand in for the integers. Without `saturate`, that overflows as a cast does.
    """
    dtype = dtype if zero_point is None else zero_point.element
    whole = x if dtype.is_real else x.apply(Fn.ROUND)
    whole = whole if zero_point is None else whole + zero_point.cast(x.element)
    return saturating_cast(whole, dtype) if saturate or not dtype.is_real else whole.cast(dtype)


def quantize_dynamically(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Quantise to u8 by the range of the data and 0. Gives the result, its scale and zero point."""
    low, high = x.reduce(ReduceKind.MIN).clip(None, 0), x.reduce(ReduceKind.MAX).relu()
    scale = where(high.equals(low), 1, (high - low) / DType.u8.highest)
    zero_point = quantize(-low, scale)
    return quantize(x, scale, zero_point), scale, zero_point


def dequantize(x: Tensor, scale: Tensor, zero_point: Tensor | None = None) -> Tensor:
    """(x - zero point) * scale, in f32."""
    if x.element.is_real or (zero_point is not None and zero_point.element.is_real):
        real = x.cast(DType.f32)
        return (real if zero_point is None else real - zero_point.cast(DType.f32)) * scale.cast(
            DType.f32
        )
    return _dequantize(x, zero_point, scale.cast(DType.f32))


def widen(x: Tensor, zero_point: Tensor | None = None) -> Tensor:
    """x - zero point, in i32. A product or a convolution of two of these is exact."""
    return _dequantize(x, zero_point, None)


def integer_matmul(
    a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    """An exact product in i32. Each row of `a` and each column of `b` may have its zero point."""
    return widen(a, per_axis(a_zero_point, 0, 2)) @ widen(b, per_axis(b_zero_point, 0, 1))


def integer_conv(
    x: Tensor,
    weights: Tensor,
    window: Window,
    x_zero_point: Tensor | None = None,
    weights_zero_point: Tensor | None = None,
    *,
    bias: Tensor | None = None,
    groups: int = 1,
) -> Tensor:
    """An exact convolution in i32. Each channel and each filter may have its zero point."""
    x = widen(x, per_axis(x_zero_point, 1, weights.rank))
    weights = widen(weights, per_axis(weights_zero_point, 0, weights.rank))
    return conv(x, weights, window, bias, groups=groups)


def requantize(total: Tensor, scale: Tensor, new_scale: Tensor, zero_point: Tensor) -> Tensor:
    """Bring the i32 sums of a product, which have `scale`, back to narrow integers."""
    return round_to_integers(total.cast(DType.f32) * (scale / new_scale), zero_point)


def tabulated(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """An elementwise function of bytes, computed once for each of the 256 and then looked up."""
    every_byte = iota(x.builder, 256, DType.u8).bitcast(x.element)
    return take(function(every_byte), x.bitcast(DType.u8).cast(DType.i32), 0)


def _dequantize(x: Tensor, zero_point: Tensor | None, scale: Tensor | None) -> Tensor:
    if zero_point is not None and _is_zero(zero_point.value):
        zero_point = None
    if x.element.is_narrow:  # a byte holds it, and the dot products read bytes
        x, zero_point = x.cast(DType.i8), None if zero_point is None else zero_point.cast(DType.i8)
    parameters = [as_tensor(x.builder, each) for each in (zero_point, scale) if each is not None]
    shape = x.builder.broadcast_shape([each.shape for each in (x, *parameters)])
    operands = [x.broadcast(shape), *(each.stretched_within(shape) for each in parameters)]
    return emit(x.builder, graph.DequantizeOp.of(*(each.value for each in operands)))


def _is_zero(value: SSAValue) -> bool:
    if isinstance(op := value.owner, graph.ReshapeOp):
        return _is_zero(op.inputs[0])
    return isinstance(op, ConstantOp) and not op.array().any()
