"""Extending a chain that starts with a sliding window by the layer before that window."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ....dialects.core.types import shaped
from ....dialects.graph import ComputeOp
from ....dialects.loop.contraction import Contraction
from ....dialects.loop.roles import AxisRole
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.estimates import points, size_estimate
from ...analysis.halos import band_count, patch, points_in_a_band
from ...analysis.rows import common_rows
from .chains import is_window


def layer_before_window(
    ops: Sequence[ComputeOp], order: Mapping[ComputeOp, int], costs: Costs
) -> list[ComputeOp] | None:
    """The longer chain, if the first op is a window over a convolution that nothing else reads."""
    window = ops[0]
    loads = [load for each in window.reductions() for load in each.loads()]
    if not (is_window(window) and loads and len(ops) < costs.max_chain_ops):
        return None
    layer = loads[0].source.owner
    if not isinstance(layer, ComputeOp) or layer not in order or layer.parent is not window.parent:
        return None
    contractions = [each for op in (layer, *ops) if (each := Contraction.of(op))]
    if not (layer.axes_with_role(AxisRole.COLUMN) and all(map(_has_packed_weights, contractions))):
        return None
    rows = common_rows([layer, *ops])
    needed = layer.axes_with_role(AxisRole.ROW, AxisRole.SLIDING)
    are_in_step = rows[window].keys() >= set(window.axes_with_role(AxisRole.SLIDING))
    return [layer, *ops] if are_in_step and set(needed) <= set(rows[layer]) else None


def _has_packed_weights(contraction: Contraction) -> bool:
    packing = contraction.op.role and contraction.op.role.packing
    return packing is not None and packing.operand == 1


def why_halo_is_unprofitable(ops: Sequence[ComputeOp], target: Target, costs: Costs) -> str | None:
    """Both sides are in cycles. Each band also reads all weights, which must stay in the cache."""
    layer, between = ops[0], [size_estimate(op.type.size) * op.type.dtype.size for op in ops[:-1]]
    if sum(between) < costs.min_fused_bytes_per_l2 * target.l2_bytes:
        return "the results in between stay in the cache as it is"
    weights = (shaped(each.operands[1].source) for op in ops if (each := Contraction.of(op)))
    read = sum(size_estimate(type.size) * type.dtype.size for type in weights)
    if read > costs.weight_share_of_l2 * target.l2_bytes:
        return f"each band would read {read:,} bytes of weights"
    band = patch(ops, common_rows(ops), target, costs)
    computed = points_in_a_band(ops, band)[layer] * band_count(ops[-1], band)
    terms = size_estimate(points(layer.reductions()[0].axes))
    repeated = (computed - size_estimate(layer.type.size)) * terms
    lost = repeated // (target.lanes(layer.type.dtype) * target.fma_ports)
    saved = 2 * between[0] // costs.cached_bytes_per_cycle
    return f"the halo would take {lost:,} cycles to save {saved:,}" if lost > saved else None
