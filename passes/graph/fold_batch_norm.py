from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.attributes import WordAttr
from ...dialects.core.ops import derive_from
from ...dialects.core.rewriting import emit_before, replace
from ...dialects.core.types import TensorType, shaped
from ...dialects.index import ONE
from ...dialects.program import ConstantOp, MainOp
from ..analysis.dataflow import arguments, constant_values, function_of, ops_of
from ..base import MainPass


@dataclass(frozen=True)
class FoldBatchNorm(MainPass):
    """Fold batch norm into the weights of the convolution before it. This changes rounding.

    With f = scale / sqrt(variance + epsilon), and the convolution's own bias b or 0,

        batch_norm(conv(x, w) + b, scale, bias, mean, variance)

    becomes

        conv(x, w * f) + ((b - mean) * f + bias)

    Any other batch norm becomes x * f + (bias - mean * f).
    """

    name = "fold-batch-norm"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants = constant_values(main)
        for op in ops_of(main, graph.BatchNormOp):
            if constants.issuperset(op.inputs[1:]):
                replace(op, _fold(op, constants))


def _fold(op: graph.BatchNormOp, constants: set[SSAValue]) -> SSAValue:
    x, scale, bias, mean, variance = op.inputs
    dtype, rank, channels = op.type.dtype, len(op.type.shape), shaped(scale).size

    def apply(function: str, *operands: SSAValue) -> SSAValue:
        return emit_before(op, graph.ElementwiseOp.of(*operands, kind=WordAttr(function)))

    def column(values: SSAValue, ones: int) -> SSAValue:
        type = TensorType.of(dtype, [channels, *[ONE] * ones])
        return emit_before(op, graph.ReshapeOp.of(values, type=type))

    epsilon = emit_before(op, ConstantOp.of(np.array(op.epsilon.value, dtype.numpy)))
    factor = apply("div", scale, apply("sqrt", apply("add", variance, epsilon)))
    shift = column(apply("sub", bias, apply("mul", mean, factor)), rank - 2)

    source, own_bias = x, None
    if function_of(x) == "add" and x.has_one_use() and arguments(x)[1] in constants:
        source, own_bias = arguments(x)
    conv = source.owner
    foldable = isinstance(conv, graph.ConvOp) and conv.inputs[1] in constants
    if not (isinstance(conv, graph.ConvOp) and foldable and source.has_one_use()) or (
        source.type != x.type
    ):
        return apply("add", apply("mul", x, column(factor, rank - 2)), shift)

    weights = apply("mul", conv.inputs[1], column(factor, rank - 1))
    folded = graph.ConvOp((conv.inputs[0], weights), [conv.type], (), **conv.properties)
    if own_bias is not None:
        shift = apply("add", apply("mul", own_bias, column(factor, rank - 2)), shift)
        assert isinstance(x.owner, graph.Named)
        derive_from(conv, conv, x.owner)
    return apply("add", emit_before(op, folded, conv, op), shift)
