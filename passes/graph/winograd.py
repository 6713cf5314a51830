from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.attributes import Axes, IndicesAttr, IntsAttr, TextAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import emit_before
from ...dialects.core.types import TensorType, shaped
from ...dialects.index import ONE, ZERO, Expr, ceildiv, product
from ...dialects.loop.roles import AxisRole, Role, RoleAttr
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import ConstantOp, MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import CPU_COSTS, Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, ops_of
from ..analysis.estimates import size_estimate
from ..base import MainPass
from .computes import Point, emit_compute, inside, space
from .winograd_forms import FORMS, Form, Transform


@dataclass(frozen=True)
class Winograd(MainPass):
    """Rewrite a 3 x 3 convolution of stride 1 with fewer multiplications, where that is faster.

    In a transformed space, a tile of m x m outputs takes (m + 2)^2 products for each pair of
    channels, and not 9 m^2. This changes rounding. It also spreads a NaN, an infinity, or the
    rounding error of a huge value, to all outputs of the tiles that it lies under. With m = 4,

        y = conv(x, w)

    becomes

        v[i, j, tile, c] = transform of the 6 x 6 elements of x under the tile
        p[i, j, tile, k] = sum(c) v[i, j, tile, c] * u[i, j, k, c]      u is w, transformed now
        y[k, h, w] = transform of the 6 x 6 elements of p for the tile of (h, w)
    """

    name = "winograd"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        pattern = ConvolutionAsWinograd(target_of(module), costs_of(module), constant_values(main))
        rewrite_ops(ops_of(main, graph.ConvOp), [pattern])


@dataclass
class ConvolutionAsWinograd(RewritePattern):
    """conv(x, w) -> transform(contract(transform(x), transform(w)))"""

    target: Target
    costs: Costs
    constants: set[SSAValue]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvOp, rewriter: PatternRewriter) -> None:
        if not applies(op, self.constants):
            return
        if (tile := tile_for(op, self.target, self.costs)) == 1:
            return remark(op, "not rewritten: the plain convolution is estimated to be faster")
        remark(op, f"rewritten with tiles of {tile} x {tile} outputs")
        rewriter.replace(op, [], [_rewrite(op, FORMS[tile])])


TILES = (1, 2, 4)
"""The sides of a tile of outputs. With 1, the convolution stays as it is."""


def applies(op: graph.ConvOp, constants: set[SSAValue]) -> bool:
    plain = op.strides.data == op.dilations.data == (1, 1) and op.groups.data == 1
    fits = op.window_shape == (3, 3) and op.type.dtype is DType.f32
    return plain and fits and op.inputs[1] in constants and op.result not in constants


def tile_for(op: graph.ConvOp, target: Target, costs: Costs = CPU_COSTS) -> int:
    """The side that is estimated to be fastest. There is no estimate for a GPU."""
    if op.winograd is not None:
        return op.winograd.data
    # With one channel in or out, the transforms are most of the work, and no product is left.
    if target.is_gpu or 1 in shaped(op.inputs[1]).shape[:2]:
        return 1
    return min(TILES, key=lambda side: _cycles(op, FORMS.get(side), target, costs))


def speedup(op: graph.ConvOp, target: Target, costs: Costs) -> float:
    """How many times as fast as the plain convolution its rewritten form is estimated to be."""
    form = FORMS.get(tile_for(op, target, costs))
    return _cycles(op, None, target, costs) / max(_cycles(op, form, target, costs), 1)


def _cycles(op: graph.ConvOp, form: Form | None, target: Target, costs: Costs) -> float:
    """An unknown batch counts as 1, where larger weights hurt the most."""
    filters, channels = (size_estimate(dim) for dim in shaped(op.inputs[1]).shape[:2])
    side, taps = (form.outputs, form.inputs**2) if form else (1, 9)
    tiles = (op.type.shape[0].constant or 1) * size_estimate(
        product(ceildiv(n, side) for n in op.type.shape[2:])
    )
    lanes = target.lanes(DType.f32)
    vectors = -(-filters // lanes)
    arithmetic = tiles * taps * channels * vectors / target.fma_ports
    streaming = taps * channels * filters * DType.f32.size / costs.streamed_bytes_per_cycle
    transformed = tiles * taps * (vectors - (-channels // lanes)) if form else 0
    overlapped = max(arithmetic, streaming) + min(arithmetic, streaming) * costs.unhidden_share
    return overlapped + transformed * costs.transform_cycles_per_vector


def _transformed(
    body: Body, transform: Transform, grid: Sequence[Sequence[Value]], i: Expr, j: Expr
) -> Value:
    """Element (i, j) of a grid that is transformed down its columns and then along its rows.

    Once `vectorize` has made a copy for each i and j, the selects fold away and the rest is shared.
    """

    def chosen(values: Sequence[Value], index: Expr) -> Value:
        result = values[0]
        for number, value in enumerate(values[1:], 1):
            result = result.where(body.predicate((index - number,)), value)
        return result

    return chosen(
        transform([chosen(transform(column), i) for column in zip(*grid, strict=True)]), j
    )


def _role(axes: Axes) -> RoleAttr:
    roles = {"i": AxisRole.OUTPUT, "j": AxisRole.OUTPUT, "c": AxisRole.COLUMN}
    return RoleAttr.of(Role.TRANSFORM, {name: roles.get(name, AxisRole.BATCH) for name, _ in axes})


def _rewrite(op: graph.ConvOp, form: Form) -> SSAValue:
    (x, weights), (batch, filters, *sizes) = op.inputs, op.type.shape
    channels, side, span = shaped(x).shape[1], form.outputs, range(form.inputs)
    tiles = [batch, *(ceildiv(size, side) for size in sizes)]

    def over(count: int, depth: Expr) -> tuple[Axes, Point]:
        return space(["n", "h", "w", "i", "j", "c"], [*tiles, ONE * count, ONE * count, depth])

    axes, (n, h, w, i, j, c) = over(form.inputs, channels)
    body, (top, left) = Body(), op.pads.data[:2]
    places = [[(n, c, h * side + r - top, w * side + s - left) for s in span] for r in span]
    grid = [[body.load(x, at, inside(x, at)) for at in row] for row in places]
    type = TensorType.of(DType.f32, [form.inputs, form.inputs, *tiles, channels])
    value = _transformed(body, form.of_inputs, grid, i, j)
    transformed = emit_compute(op, type, axes, (i, j, n, h, w, c), value, role=_role(axes))

    both = np.einsum("ir,js->ijrs", form.of_weights, form.of_weights).astype(np.float32)
    factors = emit_before(op, ConstantOp.of(both, "winograd"))
    weights = emit_before(
        op, graph.ContractOp.of(factors, weights, kind=TextAttr("ijrs,kcrs->ijkc"))
    )
    products = emit_before(
        op, graph.ContractOp.of(transformed, weights, kind=TextAttr("ijnhwc,ijkc->ijnhwk"))
    )

    axes, (n, h, w, i, j, c) = over(side, filters)
    body = Body()
    grid = [[body.load(products, [ONE * r, ONE * s, n, h, w, c]) for s in span] for r in span]
    type = TensorType.of(DType.f32, [batch, filters, tiles[1] * side, tiles[2] * side])
    value = _transformed(body, form.of_products, grid, i, j)
    whole = emit_compute(
        op, type, axes, (n, c, h * side + i, w * side + j), value, role=_role(axes)
    )
    if type == op.type:
        return whole
    window = {"starts": IndicesAttr((ZERO,) * 4), "steps": IntsAttr((1,) * 4)}
    return emit_before(op, graph.SliceOp.of(whole, type=op.type, **window))
