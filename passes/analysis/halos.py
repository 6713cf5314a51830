"""Bands for a chain with a sliding window, whose producer computes a halo twice.

A window of 3 rows needs 10 rows of its input for a band of 8. So such a band is a patch, as square
as the cache allows, and not a piece of one row.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ...dialects.graph import ComputeOp
from ...dialects.index import product
from ...dialects.loop.roles import AxisRole
from ...targets.descriptions.costs import Costs
from ...targets.descriptions.record import Target
from .estimates import likely_size, size_estimate
from .rows import RowNames, extents_in_a_band
from .strides import by_stride


def with_halo(ops: Sequence[ComputeOp]) -> list[ComputeOp]:
    """Those of the ops whose result one of the others reads through a sliding window."""
    windows = (op for op in ops if op.axes_with_role(AxisRole.SLIDING))
    read = {load.source for op in windows for each in op.reductions() for load in each.loads()}
    return [op for op in ops if op.result in read]


def patch(
    ops: Sequence[ComputeOp], rows: Mapping[ComputeOp, RowNames], target: Target, costs: Costs
) -> dict[str, int]:
    """The band's size along each shared axis of the last op, outermost first.

    The image is halved until the results in between fit the cache, and threads have enough bands.
    """
    root, extents = ops[-1], dict(ops[-1].axes)
    sliding = {rows[op].get(name) for op in ops for name in op.axes_with_role(AxisRole.SLIDING)}
    names = by_stride(root.offset, rows[root])
    band = {name: size_estimate(extents[name]) if name in sliding else 1 for name in names}
    while (
        _bytes_between(ops, band) > costs.band_share_of_l2 * target.l2_bytes
        or band_count(root, band) < costs.min_patches
    ):
        # Register tiles run along the last axis, so that stays longer.
        sizes = band | {names[-1]: band[names[-1]] // costs.patch_aspect + (band[names[-1]] > 1)}
        if band[longest := max(names, key=lambda name: (band[name] > 1, sizes[name]))] <= 1:
            break
        band[longest] = -(-band[longest] // 2)
    return {name: max(size, 1) for name, size in band.items()}


def band_count(root: ComputeOp, band: Mapping[str, int]) -> int:
    extents = dict(root.axes)
    return math.prod(-(-likely_size(extents[name]) // max(n, 1)) for name, n in band.items())


def points_in_a_band(ops: Sequence[ComputeOp], band: Mapping[str, int]) -> dict[ComputeOp, int]:
    extents = extents_in_a_band(ops, band)
    return {op: size_estimate(product(extents[op][name] for name, _ in op.axes)) for op in ops}


def _bytes_between(ops: Sequence[ComputeOp], band: Mapping[str, int]) -> int:
    points = points_in_a_band(ops, band)
    return sum(points[op] * op.type.dtype.size for op in ops[:-1])
