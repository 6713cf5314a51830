"""Choosing the order of each tensor's dimensions, and of each reduction's loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from ....dialects.core.attributes import IndicesAttr
from ....dialects.core.ops import extents_around
from ....dialects.core.types import TensorType, shaped
from ....dialects.graph import ComputeOp
from ....dialects.index import linearize
from ...analysis.dataflow import loads_of
from ...analysis.estimates import size_estimate
from ...analysis.strides import by_stride, is_affine, stride_estimate
from .dimensions import dims_with, is_last, order_with_last
from .layers import Layer, transform_axis


def choose_dimension_orders(
    computes: Sequence[ComputeOp], layers: Mapping[ComputeOp, Layer]
) -> None:
    """Layers and transforms choose for themselves. Any other compute gives its first such user what
    that wants, or else follows its largest operand."""
    wanted: dict[SSAValue, list[int]] = {}
    for layer in layers.values():
        wanted.setdefault(layer.data.source, layer.wanted_dims())
    vector_axes = {op: axis for op in computes if (axis := transform_axis(op))}
    for op, axis in vector_axes.items():
        for load in op.loads():
            wanted.setdefault(load.source, dims_with(load.indices, axis))
    vector_axes |= {op: layer.axis for op, layer in layers.items()}

    moved: set[SSAValue] = set()
    for op in computes:
        if op in vector_axes:
            last = dims_with(op.at.data, vector_axes[op])
        else:
            last = wanted.get(op.result) or _dims_like_operand(op, moved)
        if _move_last(op, last):
            moved.add(op.result)


@dataclass
class OrderReductionAxes(RewritePattern):
    """sum(c, r, s) x[h + r, w + s, c] * ...  ->  sum(r, s, c) x[h + r, w + s, c] * ...

    The innermost loop of a reduction then reads its data in the order of memory.
    """

    layers: Mapping[ComputeOp, Layer]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        for reduction in op.reductions():
            data = self.layers[op].data if op in self.layers else next(reduction.loads(), None)
            if data is None:
                continue
            extents = dict(reduction.axes)
            axes = tuple((name, extents[name]) for name in by_stride(data.offset, extents))
            if axes != reduction.axes:
                reduction.axes = axes
                rewriter.notify_op_modified(op)


def _dims_like_operand(op: ComputeOp, moved: set[SSAValue]) -> list[int]:
    """The dimensions that run along the last one of the largest operand whose layout changed."""
    loads = [load for load in op.loads() if load.source in moved]
    if not loads:
        return []
    largest = max(loads, key=lambda load: size_estimate(shaped(load.source).size))
    along = [name for name, _ in op.axes if stride_estimate(largest.offset, name) == 1]
    return dims_with(op.at.data, along[0]) if along else []


def _move_last(op: ComputeOp, dims: list[int]) -> bool:
    """Permute the result, unless the caller sees it or a reduction would then have to divide."""
    loads = loads_of(op.result)
    if loads is None or is_last(op.result, dims):
        return False
    order = order_with_last(len(op.type.shape), dims)
    shape = [op.type.shape[d] for d in order]
    for load in loads:
        offset = linearize([load.indices[d] for d in order], shape)
        in_reduction = not isinstance(load.parent_op(), ComputeOp)
        if in_reduction and not is_affine(offset, extents_around(load)):
            return False
    for load in loads:
        load.indices = [load.indices[d] for d in order]
    op.at = IndicesAttr(tuple(op.at.data[d] for d in order))
    Rewriter.replace_value_with_new_type(op.result, TensorType.of(op.type.dtype, shape))
    return True
