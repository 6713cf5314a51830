"""The numbers of the passes that deal with threads, masks and prefetching."""

from dataclasses import dataclass
from typing import Annotated

from .ranges import Range, Threshold


@dataclass(frozen=True)
class ThreadCosts:
    # Masks and prefetching on a CPU.

    max_window_elements: Annotated[int, Range(0, 1 << 20)] = 1 << 14
    """A window that is masked out reads a constant row of its size, which is part of the code."""

    max_prefetched_lines: Annotated[int, Range(0, 64)] = 8
    """In one iteration of an inner loop. Each takes an instruction away from the arithmetic."""

    # Sharing a loop between a CPU's threads.

    min_shared_ops: Threshold = 8192
    """So many take about a microsecond, as does handing a loop to threads that are awake."""

    # Where a run looks whether it was interrupted.

    max_unpolled_work: Threshold = 1 << 27
    """So many operations take about a tenth of a second at worst, and need no poll among them."""

    light_body_work: Threshold = 256
    """Beside so few operations, a poll in each iteration would show in the time."""

    work_between_polled_calls: Annotated[int, Range(2)] = 1 << 22
    """Calls of small kernels share one poll until they add up to so many operations."""

    # A GPU's blocks and threads.

    unscheduled_block_warps: int = 4
    """For a parallel loop whose schedule names no threads. One warp can run while others wait."""

    max_masked_tile_extent: Annotated[int, Range(0, 64)] = 16
    """A thread's partial tile is padded only up to this, since a longer one fits no registers."""

    spare_registers: int = 40
    """What a thread is taken to need for addresses and operands, besides its private buffers."""

    max_prefetched_words: Annotated[int, Range(0, 256)] = 48
    """What a thread holds of the next tiles takes registers away from its sums."""

    max_private_bytes: Annotated[int, Range(0, 1 << 14)] = 512
    """About what one thread's registers hold. A larger private buffer would spill to memory."""
