"""Weights of a few bits each, packed into bytes and scaled block by block.

Unpacking and scaling are ordinary ops. On constants, `evaluate-weights` runs them while it
compiles. After a gather they run on the gathered rows, and the table stays packed.
"""

from __future__ import annotations

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.index import Index, ceildiv
from ..tensor import Tensor, constant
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
        shifts = np.array(range(0, 8, bits), np.uint8)[:: -1 if high_first else 1]
        fields = packed.respell(packed.rank, [1], 0) >> constant(packed.builder, shifts)
        packed = (fields & (2**bits - 1)).respell(last, [length], 2)
    return packed if length == count else packed.part(last, 0, count)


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
