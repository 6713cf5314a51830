"""Products with, and gathers from, weights of a few bits each."""

from __future__ import annotations

from string import ascii_uppercase

import numpy as np

from .....dialects.core.dtypes import DType
from .....dialects.core.ops import require
from .....dialects.graph.constants import is_constant
from .....dialects.index import ceildiv
from ....indexing import take
from ....operators.packed_weights import dequantize_blocks, round_by_blocks, unpack
from ....operators.quantization import dequantize
from ....sizes import size
from ....tensor import Tensor, as_tensor, einsum, where
from ...node import Node
from .schemas import contrib, plus

_BITS = (4, 2, 8)


def _block_size(node: Node) -> int:
    block = node.attribute("block_size")
    require(
        block >= 16 and block.bit_count() == 1,
        f"its block_size is {block}, not a power of 2 from 16 up",
    )
    return block


def _midpoint(node: Node, bits: int) -> Tensor:
    """The zero point of packed integers that have none of their own."""
    return as_tensor(node.builder, 2 ** (bits - 1), DType.u8)


@contrib(
    "MatMulNBits",
    "A B:Q scales zero_points:Z? g_idx:G? bias? -> Y",
    K=int,
    N=int,
    bits=_BITS,
    block_size=int,
    accuracy_level=(0, 1, 2, 3, 4),
    weight_prepacked=(0,),
)
def _matmul_nbits(node: Node) -> Tensor:
    """At `accuracy_level` 4 the input is rounded to 8 bits, as in ONNX Runtime. The other levels
    allow half types, and f32 meets them."""
    depth, columns, bits = map(node.attribute, ("K", "N", "bits"))
    block, zero_point, groups = _block_size(node), node.optional(3), node.optional(4)
    blocks = ceildiv(depth, block)
    weights = unpack(node[1].reshape([columns, blocks, block * bits // 8]), bits, block)
    scale = node[2].reshape([columns, blocks])
    if zero_point is None:
        zero_point = _midpoint(node, bits)
    elif zero_point.element.is_float:
        zero_point = zero_point.reshape([columns, blocks])
    else:
        zero_point = unpack(zero_point.reshape([columns, ceildiv(blocks * bits, 8)]), bits, blocks)
    x = node[0].assume([*node[0].shape[:-1], depth])
    if groups is None:
        zero_point = zero_point.respell(2, [1], 0) if zero_point.rank else zero_point
        real = dequantize(weights, scale.respell(2, [1], 0), zero_point)
        if node.attribute("accuracy_level") == 4 and zero_point.element.is_integer:
            rows = ascii_uppercase[: x.rank - 1]
            total = einsum(f"{rows}bj,nbj->{rows}n", round_by_blocks(x, block), real)
            return plus(total, node.optional(5))
        real = real.respell(1, [blocks * block], 2).slice(1, 0, depth)
    else:  # each row of the weights names its block
        weights = weights.respell(1, [blocks * block], 2).slice(1, 0, depth)
        groups = groups.reshape([-1]).slice(0, 0, depth)
        zero_point = zero_point.gather(groups, 1) if zero_point.rank else zero_point
        real = dequantize(weights, scale.gather(groups, 1), zero_point)
    return plus(x @ real.transpose(), node.optional(5))


_FP4 = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3], np.float32) / 12
_NF4 = [
    *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.09105004, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
]
_CODEBOOKS = np.array([[*_FP4, *-_FP4], _NF4], np.float32)
"""What each code of bitsandbytes stands for: a small float, or a quantile of the normal curve."""


@contrib(
    "MatMulBnb4",
    "A B:Q absmax -> Y",
    K=int,
    N=int,
    block_size=int,
    quant_type=(1, 0),
    transB=(1, 0),
    training_mode=(0, 1),
)
def _matmul_bnb4(node: Node) -> Tensor:
    """The blocks run through the flattened weights, and so may span rows."""
    depth, columns = node.attribute("K"), node.attribute("N")
    codes = unpack(node[1].reshape([-1]), 4, depth * columns, high_first=True)
    values = take(
        node.builder.constant(_CODEBOOKS[node.attribute("quant_type")]), codes.cast(DType.i32), 0
    )
    real = dequantize_blocks(values, node[2].reshape([-1]), None, 0, _block_size(node))
    weights = real.reshape([columns, depth])
    return node[0] @ (weights.transpose() if node.flag("transB") else weights)


@contrib(
    "GatherBlockQuantized",
    "data:Q indices:I scales zero_points:Q? -> output",
    moves=True,
    bits=_BITS,
    block_size=128,
    gather_axis=0,
    quantize_axis=1,
)
def _gather_block_quantized(node: Node) -> Tensor:
    """Only what is gathered is unpacked and scaled. An index out of range gives zeros."""
    data, indices, scale, zero_point = node[0], node[1].cast(DType.i64), node[2], node.optional(3)
    axis, blocked = (data.axis(node.attribute(f"{name}_axis")) for name in ("gather", "quantize"))
    bits = node.attribute("bits") if data.element is DType.u8 else 8
    require(scale.rank == data.rank, f"its scales {scale} must have the rank of its data {data}")
    require(bits == 8 or axis != data.rank - 1, "it can't gather along the axis that is packed")
    shape = [*data.shape[:-1], data.dim(-1) * (8 // bits)]
    block = _block_size(node) if node.attribute("block_size") else shape[blocked]
    scale = scale.broadcast([ceildiv(n, block) if d == blocked else n for d, n in enumerate(shape)])
    count = size(node.builder, data.dim(axis))
    indices = where(indices < 0, indices + count, indices)
    is_inside = (indices >= 0) & (indices < count)
    rows = where(is_inside, indices / size(node.builder, block), -1) if axis == blocked else indices

    # Passes pack a table of weights again, and may share it with a product's. Other data would be
    # unpacked whole in each run.
    is_table, is_bytes = is_constant(data.value), data.element is DType.u8
    data = unpack(data, bits, shape[-1]) if is_bytes and is_table else data
    data, scale = take(data, indices, axis), take(scale, rows, axis)
    zero_point = None if zero_point is None else take(zero_point, rows, axis)
    if is_bytes:
        data = data if is_table else unpack(data, bits, shape[-1])
        if zero_point is None:
            zero_point = _midpoint(node, bits)
        elif bits < 8:
            zero_point = unpack(zero_point, bits, scale.dim(-1))
    if axis == blocked:
        real = dequantize(data, scale, zero_point)
    else:
        blocked += indices.rank - 1 if blocked > axis else 0
        real = dequantize_blocks(data, scale, zero_point, blocked, block)
    return real.cast(scale.element)
