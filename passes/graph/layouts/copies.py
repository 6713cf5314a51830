"""Copying an input that could not be given the layout which its user wants."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects.core.ops import extents_around
from ....dialects.core.types import shaped
from ....dialects.graph import ComputeOp
from ....dialects.index import ZERO, Expr, product, simplify
from ....dialects.loop import LoadOp
from ....dialects.loop.roles import AxisRole
from ....dialects.loop.scalar import Body, Value
from ....targets.descriptions.costs import Costs
from ...analysis.estimates import size_estimate
from ...analysis.strides import axes_of, is_affine
from ..computes import Point, compute, inside, replace_load
from .dimensions import dims_with, is_last, order_with_last
from .layers import Layer, transform_axis


@dataclass
class CopyLayerInput(RewritePattern):
    """y = sum(c) x[c, h] * w[k, c]  ->  t[h, c] = x[c, h]; y = sum(c) t[h, c] * w[k, c]

    Data is copied if it is still in the wrong order, or if it has too few channels to pay for
    masks. The copy then holds the padding too, so that the layer needs no mask. On a GPU even a few
    channels then come last, since that makes the runs that neighbouring threads read longer.
    """

    layers: Mapping[ComputeOp, Layer]
    costs: Costs
    is_on_gpu: bool = False

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        if (layer := self.layers.get(op)) is None:
            return
        load, dims = layer.data, layer.wanted_dims()
        type, extents = shaped(load.source), extents_around(load)
        reorders = not is_last(load.source, dims)
        # Each tap tests a mask, and a single vector of channels is too little work to hide that.
        taps = size_estimate(product(extents[name] for name in op.axes_with_role(AxisRole.TAP)))
        channels = size_estimate(product(type.shape[d] for d in dims))
        is_thin = channels <= layer.lanes and taps >= self.costs.min_taps_to_pad
        wants_padding = not dims or ((reorders or is_thin) and layer.axis not in axes_of(load))
        region = _padded_region(load) if wants_padding else None
        if not (reorders or region) or not all(is_affine(index, extents) for index in load.indices):
            return
        starts, shape = region or ([ZERO] * len(type.shape), list(type.shape))
        order = order_with_last(
            len(shape), dims or (layer.channel_dims() if self.is_on_gpu else [])
        )

        def element(body: Body, at: Point) -> Value:
            indices = [at[order.index(dim)] + start for dim, start in enumerate(starts)]
            edges = [sign * indices[dim] + rest for dim, sign, rest in _edges(load) or ()]
            mask = (*inside(load.source, indices), *(edges if region else ()))
            return body.load(load.source, indices, mask, load.fill_value)

        copy = compute(op, type.dtype, tuple(shape[d] for d in order), element)
        indices = [load.indices[d] - starts[d] for d in order]
        replace_load(load, LoadOp.of(copy, indices, () if region else load.conditions, load.fill))
        rewriter.notify_op_modified(op)


def _edges(load: LoadOp) -> list[tuple[int, int, Expr]] | None:
    """Each condition as `sign * index + rest` for one dimension's index, if all have that form.

    Those are the edges of the tensor, or of a slice of it.
    """
    axes, found = extents_around(load).keys(), list[tuple[int, int, Expr]]()
    for condition in load.conditions:
        ways = ((d, s, condition - s * i) for d, i in enumerate(load.indices) for s in (1, -1))
        if (edge := next((way for way in ways if way[2].names.isdisjoint(axes)), None)) is None:
            return None
        found.append(edge)
    return found


def _padded_region(load: LoadOp) -> tuple[list[Expr], list[Expr]] | None:
    """The start and the shape of what a load reads, if its mask only stands for padding."""
    forwards = all(c > 0 for index in load.indices for monomial, c in index.terms if monomial)
    if not (_edges(load) and forwards):
        return None
    extents = extents_around(load)
    first, last = dict.fromkeys(extents, ZERO), {name: n - 1 for name, n in extents.items()}
    starts = [index.substitute(first) for index in load.indices]
    ends = [index.substitute(last) for index in load.indices]
    return starts, [simplify(end - start + 1) for start, end in zip(starts, ends, strict=True)]


class CopyTransformInput(RewritePattern):
    """v = transform(x[c, h, w])  ->  t[h, w, c] = x[c, h, w]; v = transform(t[h, w, c])

    A transform reads each element several times, so data in the wrong order is worth a copy.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        axis = transform_axis(op)
        if axis is None or (first := next(op.loads(), None)) is None:
            return
        source, type, dims = first.source, shaped(first.source), dims_with(first.indices, axis)
        if is_last(source, dims):
            return
        order = order_with_last(len(type.shape), dims)

        def element(body: Body, at: Point) -> Value:
            return body.load(source, [at[order.index(dim)] for dim in range(len(order))])

        loads = [load for load in op.loads() if load.source is source]
        copy = compute(op, type.dtype, tuple(type.shape[d] for d in order), element)
        for load in loads:
            load.operands[0], load.indices = copy, [load.indices[d] for d in order]
        rewriter.notify_op_modified(op)
