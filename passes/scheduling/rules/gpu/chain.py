"""The rule for an attention that `fuse-tiles` has joined."""

from __future__ import annotations

from collections.abc import Sequence

from .....dialects.index import product
from .....dialects.loop.roles import Role
from .....dialects.program.schedule import Cluster, Directive, Schedule
from ....analysis.estimates import likely_size
from ....analysis.rows import band_axis, common_rows
from ...builder import pieces
from ...description import KernelDescription
from ...knobs import Knobs
from ..chains import chain_schedule, is_chain
from .blocks import local_band_rows
from .contraction import gpu_contraction
from .split_reductions import long_reduction


def gpu_chain(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block takes a band of queries through the blocks of keys, with all results in between in
    local memory. Its threads take a tile of each product, and share the other ops' points:

        tile(m_band, m, 32), tile(b_block, b, 1), parallel(m_band), compute_at(b_block, 0), ...
        tile(i0, i, 4), tile(j0, j, 4), bind(i0, thread.y), bind(j0, thread.x), ...
        cluster(r, 8, 1), ...
    """
    root, rows = kernel.root, common_rows(kernel.ops)[kernel.root] if is_chain(kernel) else {}
    axis = band_axis(root, rows)
    height = axis and local_band_rows(root, len(kernel.ops), kernel.target, kernel.costs)
    if not (axis and height):
        return None
    band = {name: 1 for name in kernel.in_order(rows) if name != axis}
    others = likely_size(product(kernel.extents[name] for name in band))
    # Lower bands read the keys more often, but that is better than idle compute units.
    while height > kernel.costs.thread_tile:
        if others * pieces(kernel.size([axis]), height) >= kernel.target.compute_units:
            break
        height //= 2
    band[axis] = knobs.pick("band_rows", height, (8, 16, 32, 64))
    return chain_schedule(kernel, band, _one_op)


def _one_op(kernel: KernelDescription) -> Sequence[Directive]:
    schedule = gpu_contraction(kernel, Knobs())
    return schedule.data if schedule else _row_statistic(kernel)


def _row_statistic(kernel: KernelDescription) -> Sequence[Directive]:
    """A band has fewer rows than its block has threads, so each row's maximum and sum are shared.
    Without shuffles that would cost more in barriers and local memory than it saves."""
    reduction = long_reduction(kernel, kernel.root)
    if reduction is None or not (
        kernel.target.subgroup_size and kernel.has_role(Role.ROW_REDUCTION)
    ):
        return ()
    return [Cluster(reduction.axes[-1][0], kernel.costs.threads_per_band_row, 1)]
