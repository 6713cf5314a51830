"""The rule for an attention that `fuse-tiles` has joined."""

from __future__ import annotations

from collections.abc import Sequence

from .....dialects.program.schedule import Directive, Schedule
from ....analysis.rows import band_axis, common_rows
from ...description import KernelDescription
from ...knobs import Knobs
from ..chains import chain_schedule, is_chain
from .blocks import local_band_rows
from .contraction import gpu_contraction


def gpu_chain(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block takes a band of queries through the blocks of keys, with all results in between in
    local memory. Its threads take a tile of each product, and share the other ops' points:

        tile(m_band, m, 32), tile(b_block, b, 1), parallel(m_band), compute_at(b_block, 0), ...
        tile(i0, i, 4), tile(j0, j, 4), bind(i0, thread.y), bind(j0, thread.x), ...
    """
    root, rows = kernel.root, common_rows(kernel.ops)[kernel.root] if is_chain(kernel) else {}
    axis = band_axis(root, rows)
    height = axis and local_band_rows(root, len(kernel.ops), kernel.target, kernel.costs)
    if not (axis and height):
        return None
    band = {name: 1 for name in kernel.in_order(rows) if name != axis}
    band[axis] = knobs.pick("band_rows", height, (8, 16, 32, 64))
    return chain_schedule(kernel, band, _one_op)


def _one_op(kernel: KernelDescription) -> Sequence[Directive]:
    schedule = gpu_contraction(kernel, Knobs())
    return schedule.data if schedule else ()
