"""Cutting a reduction into partial results, and leaving it to combine them."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ...dialects.core.rewriting import substitute
from ...dialects.index import Expr, Extents, ceildiv, expr, simplify, variable
from ...dialects.loop import NestOp, Reduction, StoreOp, YieldOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.combiners import counted_once
from ...dialects.loop.scalar import Body
from ...targets.descriptions.costs import Costs
from ..loop.nests import copy_up_to, set_extent

Place = tuple[Sequence[SSAValue], Sequence[Expr]]
"""A buffer for each result of a reduction, and the indices into all of them."""


def tree_levels(count: int, costs: Costs) -> list[int]:
    """How many partial results are left after each round, starting with `count`."""
    counts = [count]
    while counts[-1] > costs.max_last_fan_in:
        counts.append(-(-counts[-1] // costs.reduction_fan_in))
    return counts


def partial_nest(nest: NestOp, reduction: Reduction, place: Place) -> tuple[NestOp, Reduction]:
    """Insert before the nest a copy that only reduces, and stores the results in the place."""
    partial, share = copy_up_to(nest, reduction)
    if counted_once(share):
        share.operands = list[SSAValue]()
    for result, buffer in zip(share.results, place[0], strict=True):
        partial.block.add_op(StoreOp.of(result, buffer, place[1]))
    erase_unused(partial.block)
    return partial, share


def take_part(share: Reduction, axis: str, part: Expr, count: int, known: Extents) -> None:
    """Make the reduction take every `count`-th point of the axis, from `part` on."""
    for op in share.block.ops:
        substitute(op, {axis: variable(axis) * count + part})
    set_extent(share, axis, simplify(ceildiv(dict(share.axes)[axis] - part, count), known))


def combine_from(place: Place, nest: NestOp, reduction: Reduction, axis: str, count: int) -> None:
    """Make the reduction combine the `count` partial results that lie along the axis."""
    body = Body()
    body.insert(YieldOp([body.load(buffer, place[1]).ssa for buffer in place[0]]))
    reduction.forget_role()
    reduction.body.erase_block(0)
    reduction.body.add_block(body.block)
    reduction.axes = ((axis, expr(count)),)
    erase_unused(nest.block)
