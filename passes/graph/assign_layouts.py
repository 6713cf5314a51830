from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.patterns import rewrite_ops
from ...dialects.graph import ComputeOp
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import constant_values, ops_of
from ..base import MainPass
from .layouts.copies import CopyLayerInput, CopyTransformInput
from .layouts.layers import Layer
from .layouts.packing import PackWeights, TransposeSingleFilter
from .layouts.propagation import OrderReductionAxes, choose_dimension_orders


@dataclass(frozen=True)
class AssignLayouts(MainPass):
    """Choose the order of each tensor's dimensions in memory, and pack the weights.

    A contraction with weights runs its vectors along an axis of the weights, such as a
    convolution's filters, so it stores that dimension last and wants the summed dimension of its
    other operand last. Other computes follow their largest operand. A compute can read and write
    any layout, so changing one only permutes indices; only a model's inputs may need a copy.

        y[k, h, w] = sum(c) x[c, h, w] * weights[k, c]

    becomes

        packed = graph.pack weights axis 0 block 16 order [0, 1]
        y[h, w, k] = sum(c) x[h, w, c] * packed[k floordiv 16, c, k mod 16]

    and the contraction's role says so: `packed operand 1 axis k block 16`.
    """

    name = "assign-layouts"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, constants = target_of(module), constant_values(main)
        computes = ops_of(main, ComputeOp)
        found = (Layer.of(op, constants, target, costs_of(module)) for op in computes)
        layers = {layer.op: layer for layer in found if layer}
        # Every layout is chosen before any copy is made, so only what is still wrong is copied.
        choose_dimension_orders(computes, layers)
        patterns = [
            CopyTransformInput(),
            CopyLayerInput(layers, costs_of(module), target.is_gpu),
            OrderReductionAxes(layers),
            PackWeights(layers, constants, target, costs_of(module)),
            TransposeSingleFilter(constants),
        ]
        rewrite_ops(computes, patterns)
