from dataclasses import dataclass
from typing import cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.attributes import WordAttr
from ...dialects.core.ops import derive_from
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.types import TensorType, shaped
from ...dialects.graph.kinds import ElementwiseKind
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

    Any other batch norm with constant statistics becomes a multiplication and an addition.
    """

    name = "fold-batch-norm"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants = constant_values(main)
        patterns = [FoldIntoConvolution(constants), BatchNormAsScaleAndShift(constants)]
        rewrite_ops(ops_of(main, graph.BatchNormOp), patterns)


@dataclass
class FoldIntoConvolution(RewritePattern):
    """batch_norm(conv(x, w) + b) -> conv(x, w * f) + (b * f + shift)"""

    constants: set[SSAValue]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.BatchNormOp, rewriter: PatternRewriter) -> None:
        x = source = op.inputs[0]
        bias = None
        if function_of(x) == ElementwiseKind.ADD and arguments(x)[1] in self.constants:
            source, bias = arguments(x)
        conv = source.owner
        if not (isinstance(conv, graph.ConvOp) and x.has_one_use() and source.has_one_use()):
            return
        if source.type != x.type or not self.constants.issuperset([conv.inputs[1], *op.inputs[1:]]):
            return

        build = _ScaleAndShift(op, rewriter)
        weights = build.scaled(conv.inputs[1], channel_dim=0)
        shift = build.shift
        if bias is not None:
            shift = build.apply(ElementwiseKind.ADD, build.scaled(bias, channel_dim=1), shift)
        folded = graph.ConvOp((conv.inputs[0], weights), [conv.type], (), **conv.properties)
        derive_from(folded, conv, cast(Operation, x.owner))
        result = build.apply(ElementwiseKind.ADD, rewriter.insert(folded).result, shift)
        rewriter.replace(op, [], [result])


@dataclass
class BatchNormAsScaleAndShift(RewritePattern):
    """batch_norm(x) -> x * f + shift"""

    constants: set[SSAValue]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.BatchNormOp, rewriter: PatternRewriter) -> None:
        if self.constants.issuperset(op.inputs[1:]):
            build = _ScaleAndShift(op, rewriter)
            scaled = build.scaled(op.inputs[0], channel_dim=1)
            rewriter.replace(op, [], [build.apply(ElementwiseKind.ADD, scaled, build.shift)])


class _ScaleAndShift:
    """Builds f = scale / sqrt(variance + epsilon) and shift = bias - mean * f, for each channel."""

    def __init__(self, op: graph.BatchNormOp, rewriter: PatternRewriter) -> None:
        self._op, self._rewriter = op, rewriter
        _, scale, bias, mean, variance = op.inputs
        epsilon = rewriter.insert(ConstantOp.of(np.array(op.epsilon.value, op.type.dtype.numpy)))
        widened = self.apply(ElementwiseKind.ADD, variance, epsilon.result)
        deviation = self.apply(ElementwiseKind.SQRT, widened)
        self._factor = self.apply(ElementwiseKind.DIV, scale, deviation)
        scaled_mean = self.apply(ElementwiseKind.MUL, mean, self._factor)
        self.shift = self._along(self.apply(ElementwiseKind.SUB, bias, scaled_mean), 1)

    def apply(self, kind: ElementwiseKind, *operands: SSAValue) -> SSAValue:
        return self._rewriter.insert(graph.ElementwiseOp.of(*operands, kind=WordAttr(kind))).result

    def scaled(self, x: SSAValue, channel_dim: int) -> SSAValue:
        return self.apply(ElementwiseKind.MUL, x, self._along(self._factor, channel_dim))

    def _along(self, values: SSAValue, dim: int) -> SSAValue:
        """Reshape one value for each channel so that it broadcasts along that dimension."""
        ones = [ONE] * (len(self._op.type.shape) - dim - 1)
        type = TensorType.of(self._op.type.dtype, [shaped(values).size, *ones])
        return self._rewriter.insert(graph.ReshapeOp.of(values, type=type)).result
