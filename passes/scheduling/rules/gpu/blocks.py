"""The sizes of a GPU's blocks of threads."""

from __future__ import annotations

from .....dialects.core.dtypes import DType
from .....dialects.graph import ComputeOp
from .....dialects.index import product
from .....dialects.loop.roles import AxisRole
from .....targets.descriptions.costs import Costs
from .....targets.descriptions.record import Target
from ...builder import pieces

THREAD_COUNTS = (4, 8, 16, 32, 64, 128, 256, 512)
"""The options of a knob for the threads of a block. Those for one side of it are the first few."""


def block_threads(target: Target, costs: Costs) -> int:
    return min(costs.block_threads, target.max_threads)


def power_of_two(size: int, most: int) -> int:
    """The smallest that is at least `size`, or else the largest that is at most `most`."""
    return min(1 << (max(size, 1) - 1).bit_length(), 1 << (max(most, 1).bit_length() - 1))


def local_band_rows(root: ComputeOp, ops: int, target: Target, costs: Costs) -> int | None:
    """The highest band of an attention, of so many ops, that fits in local memory.

    A row has its scores before and after `exp`, and any in between; a block's results, and those so
    far; and its share of the packed operands.
    """
    columns = product(dict(root.axes)[n] for n in root.axes_with_role(AxisRole.COLUMN)).constant
    if columns is None:
        return None
    in_a_row = max(ops - 4, 2) * costs.key_block + 2 * (columns + costs.local_depth + 2)
    shared = costs.local_depth * (costs.key_block + panel_columns(columns, target, costs))
    rows = (target.local_bytes // DType.f32.size - shared) // in_a_row
    return power_of_two(costs.band_rows, rows) if rows >= costs.thread_tile else None


def panel_columns(columns: int, target: Target, costs: Costs) -> int:
    """The width of a block's tile of a contraction, and so of a panel of packed weights."""
    most = min(costs.max_threads_across, block_threads(target, costs))
    return power_of_two(pieces(columns, costs.thread_tile), most) * costs.thread_tile
