"""Packing constant weights for a register tile."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects import graph
from ....dialects.core.attributes import IntAttr, IntsAttr
from ....dialects.core.rewriting import emit_before
from ....dialects.core.types import TensorType, dtype_of, shaped
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr, ceildiv, expr, variable
from ....dialects.loop import LoadOp, enclosing
from ....dialects.loop.cleanup import erase_unused
from ....dialects.loop.contraction import Contraction
from ....dialects.loop.roles import Packing
from ....dialects.loop.scalar import Body, Value
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.estimates import points, size_estimate
from ...analysis.strides import axes_of, linearized_axes
from ...scheduling.rules.cpu.register_tile import register_tile
from ...scheduling.rules.gpu.blocks import panel_columns
from ..computes import Point, compute, replace_load
from ..online.copying import Copier
from ..weights.forms import Forms
from .dimensions import dims_with, is_last, order_with_last
from .layers import Layer


@dataclass
class PackWeights(RewritePattern):
    """sum(c) x[h, c] * w[k, c]  ->  p = pack(w); sum(c) x[h, c] * p[k floordiv 16, c, k mod 16]

    The weights then lie in the order in which a register tile reads them.
    """

    layers: Mapping[ComputeOp, Layer]
    constants: set[SSAValue]
    target: Target
    costs: Costs
    packed: dict[Hashable, SSAValue] = field(default_factory=dict[Hashable, SSAValue])
    """Layers that read the same weights in the same way share one packed copy."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        layer = self.layers.get(op)
        if layer is None or layer.weights.source not in self.constants:
            return
        load, contraction = layer.weights, layer.contraction
        used = tuple((name, n) for name, n in contraction.extents.items() if name in axes_of(load))
        stored = linearized_axes(load.offset, used)
        type = shaped(load.source)
        if stored is None or load.conditions or points(used) != type.size or type.size == 0:
            return
        names = [name for name, _ in stored]
        summed = [name for name, _ in contraction.reduction.axes if name in names]
        outer = [name for name in names if name not in summed and name != layer.axis]
        order = tuple(map(names.index, [*outer, layer.axis, *summed]))

        # Layers in two branches may share the copy, so it is made beside the weights.
        source, split = load.source, TensorType.of(type.dtype, [extent for _, extent in stored])
        assert isinstance(source.owner, Operation) and source.owner.parent is not None
        anchor = enclosing(layer.op, source.owner.parent)
        if split != type:
            source = emit_before(anchor, graph.ReshapeOp.of(source, type=split))
        block = self._panel_columns(layer, source, names.index(layer.axis))
        key = (load.source, stored, order, block)
        if key not in self.packed:
            how = {"axis": IntAttr(names.index(layer.axis)), "block": IntAttr(block)}
            pack = graph.PackOp.of(source, order=IntsAttr(order), type=None, **how)
            self.packed[key] = emit_before(anchor, pack)
        axis: Expr = variable(layer.axis)
        indices = [*map(variable, outer), axis // block, *map(variable, summed), axis % block]
        replace_load(load, LoadOp.of(self.packed[key], indices))
        assert layer.op.role is not None
        layer.op.role = layer.op.role.with_packing(Packing(layer.operand, layer.axis, block))
        rewriter.notify_op_modified(op)

    def _panel_columns(self, layer: Layer, weights: SSAValue, dimension: int) -> int:
        contraction, target, costs = layer.contraction, self.target, self.costs
        if target.is_gpu:
            return panel_columns(size_estimate(contraction.extents[layer.axis]), target, costs)
        blocks = Forms(costs.min_narrow_elements).block_sizes(weights, dimension)
        operand, axis = layer.operand, layer.axis
        return register_tile(contraction, operand, axis, target, costs, scale_blocks=blocks).columns


def pack_in_the_run(contraction: Contraction, target: Target, costs: Costs) -> None:
    """As `PackWeights`, for a second operand that is data. It must have one axis of its own."""
    op, load, (axis,) = contraction.op, contraction.operands[1], contraction.own_axes(1)
    extents, block = contraction.extents, register_tile(contraction, 1, axis, target, costs).columns
    outer = [name for name in contraction.batch_axes() if name in axes_of(load)]
    summed = [name for name, _ in contraction.reduction.axes]
    panels, last = ceildiv(extents[axis], block), contraction.staged(1)[-1]
    value = last.results[0]
    dtype = shaped(load.source).dtype if last is load else dtype_of(value.type)

    def element(body: Body, at: Point) -> Value:
        *others, lane = at
        point = dict(zip([*outer, axis, *summed], others, strict=True))
        point[axis] = point[axis] * block + lane
        return Copier(body, point, (extents[axis] - point[axis] - 1,))(value)

    shape = (*(extents[n] for n in outer), panels, *(extents[n] for n in summed), expr(block))
    packed, column = compute(op, dtype, shape, element), variable(axis)
    indices = [*map(variable, outer), column // block, *map(variable, summed), column % block]
    replace_load(last, LoadOp.of(packed, indices))
    erase_unused(contraction.reduction.block)
    assert op.role is not None
    op.role = op.role.with_packing(Packing(1, axis, block))


@dataclass
class TransposeSingleFilter(RewritePattern):
    """sum(r, c) x[h + r, c] * w[c, r]  ->  t = transpose(w); sum(r, c) x[h + r, c] * t[r, c]

    A single filter has no axis of its own to pack. Vectors then run along the innermost sum.
    """

    constants: set[SSAValue]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        contraction = Contraction.of(op)
        if contraction is None or not contraction.reduction.axes:
            return
        load, (innermost, _) = contraction.operands[1], contraction.reduction.axes[-1]
        dims = dims_with(load.indices, innermost)
        if load.source not in self.constants or axes_of(load) & dict(op.axes).keys():
            return
        if not (is_last(load.source, dims) or load.conditions):
            order = order_with_last(len(load.indices), dims)
            transpose = graph.TransposeOp.of(load.source, order=IntsAttr(tuple(order)))
            indices = [load.indices[d] for d in order]
            replace_load(load, LoadOp.of(emit_before(op, transpose), indices))
            rewriter.notify_op_modified(op)
