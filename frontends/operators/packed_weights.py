"""Weights of a few bits each, packed into bytes and scaled block by block.

Unpacking and scaling are ordinary ops, which `keep-weights-narrow` moves to where a weight is used.
"""

from __future__ import annotations

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Index, ceildiv, product
from ..tensor import Tensor
from .quantization import dequantize


def unpack(packed: Tensor, bits: int, count: Index, *, high_first: bool = False) -> Tensor:
    """The first `count` unsigned integers in each row of bytes, as a byte each.

    A byte's first integer is in its lowest bits, or with `high_first` in its highest.
    """
    require(packed.element is DType.u8, f"packed integers must be in u8, unlike {packed}")
    last, per_byte = packed.rank - 1, 8 // bits
    length = packed.dim(last) * per_byte
    packed.builder.require([length - count], f"a row of {packed} can't hold {count} integers")
    if per_byte > 1:
        # Flattened, the same bytes give the same op in any shape, as tied weights need.
        fields = packed.reshape([product(packed.shape)]).bitcast(DType[f"u{bits}"])
        if high_first:
            fields = fields.respell(0, [product(packed.shape), per_byte])
            fields = fields.part(1, per_byte - 1, per_byte, -1)
        packed = fields.with_shape([*packed.shape[:last], length]).cast(DType.u8)
    return packed if length == count else packed.part(last, 0, count)


def round_by_blocks(x: Tensor, block: int) -> Tensor:
    """The last axis in blocks, with each element rounded to one of 255 steps of its block's range.

    A NaN or an infinity makes its whole block NaN.
    """
    count, last = ceildiv(x.dim(-1), block), x.rank - 1
    if (missing := count * block - x.dim(-1)) != 0:
        x = x.pad([0] * x.rank, [*[0] * last, missing])
    blocks = x.respell(last, [count, block])
    largest = abs(blocks).reduce(ReduceKind.MAX, -1, keepdims=True)
    steps = (blocks * (DType.i8.highest / largest)).apply(Fn.ROUND).cast(DType.i8)
    return dequantize(steps, largest / DType.i8.highest)


def dequantize_blocks(
    x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block: Index
) -> Tensor:
    """`dequantize`, where so many neighbours along an axis share a scale and a zero point.

    The blocks become an axis of their own, so that finding a scale takes no division.
    """
    axis, length = x.axis(axis), x.dim(axis)
    count = ceildiv(length, block)
    missing = [count * block - length if d == axis else 0 for d in range(x.rank)]
    whole = x if missing[axis] == 0 else x.pad([0] * x.rank, missing)

    def for_blocks(parameter: Tensor) -> Tensor:
        require(parameter.rank == x.rank, f"{parameter} must have the rank of {x}")
        shape = [count if d == axis else dim for d, dim in enumerate(parameter.shape)]
        return parameter.assume(shape).respell(axis, [count, 1])

    real = dequantize(
        whole.respell(axis, [count, block]),
        for_blocks(scale),
        for_blocks(zero_point) if zero_point is not None and zero_point.rank else zero_point,
    ).with_shape(whole.shape)
    return real if whole is x else real.part(axis, 0, length)
