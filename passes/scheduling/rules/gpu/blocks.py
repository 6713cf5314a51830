"""The sizes of a GPU's blocks of threads."""

from __future__ import annotations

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


def panel_columns(columns: int, target: Target, costs: Costs) -> int:
    """The width of a block's tile of a contraction, and so of a panel of packed weights."""
    most = min(costs.max_threads_across, block_threads(target, costs))
    return power_of_two(pieces(columns, costs.thread_tile), most) * costs.thread_tile
