"""The one decomposition of each named op."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.core.errors import Error
from . import arithmetic, movement, reductions
from .irregular.kernels import LOOP_RULES, call_loops

DECOMPOSITIONS: dict[type[graph.Named], Callable[[Any], SSAValue]] = {
    graph.ElementwiseOp: arithmetic.decompose_elementwise,
    graph.CastOp: arithmetic.decompose_cast,
    graph.BitcastOp: arithmetic.decompose_bitcast,
    graph.DequantizeOp: arithmetic.decompose_dequantize,
    graph.ContractOp: arithmetic.decompose_contract,
    graph.ConvOp: arithmetic.decompose_conv,
    graph.PoolOp: arithmetic.decompose_pool,
    graph.BatchNormOp: arithmetic.decompose_batch_norm,
    graph.ReduceOp: reductions.decompose_reduce,
    graph.SoftmaxOp: reductions.decompose_softmax,
    graph.LayerNormOp: reductions.decompose_layer_norm,
    graph.ReshapeOp: movement.decompose_reshape,
    graph.TransposeOp: movement.decompose_transpose,
    graph.BroadcastOp: movement.decompose_broadcast,
    graph.SliceOp: movement.decompose_slice,
    graph.PadOp: movement.decompose_pad,
    graph.ConcatOp: movement.decompose_concat,
    graph.AppendOp: movement.decompose_append,
    graph.GatherOp: movement.decompose_gather,
    graph.GatherElementsOp: movement.decompose_gather_elements,
    graph.PackOp: movement.decompose_pack,
    graph.SizesOp: movement.decompose_sizes,
    graph.IotaOp: movement.decompose_iota,
    **dict.fromkeys(LOOP_RULES, call_loops),
}
"""Each inserts its ops before the one that it is given, and returns the tensor that replaces it."""


def decomposed(op: graph.Named) -> SSAValue:
    if type(op) not in DECOMPOSITIONS:
        raise Error(f"{op.name} has no decomposition")
    return DECOMPOSITIONS[type(op)](op)
