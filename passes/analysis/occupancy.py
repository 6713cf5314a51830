"""How many blocks a GPU runs at a time, and so in how many waves it gets through a grid."""

from __future__ import annotations

from dataclasses import dataclass

from ...targets.descriptions.gpus import capacity_of
from ...targets.descriptions.record import Target


@dataclass(frozen=True)
class Occupancy:
    """Of a launch of so many blocks, each of which needs so many threads and so much memory."""

    target: Target
    blocks: int
    threads: int
    registers: int
    """Of each thread."""
    local_bytes: int

    @property
    def warps(self) -> int:
        """Of one block."""
        return -(-self.threads // self.target.warp)

    @property
    def room(self) -> int:
        """How many blocks fit on one compute unit. The scarcest resource decides."""
        unit, threads = capacity_of(self.target), self.warps * self.target.warp
        limits = (
            unit.unit_blocks,
            unit.unit_threads // threads,
            unit.unit_registers // (threads * self.registers),
            unit.unit_local_bytes // max(self.local_bytes, 1),
        )
        return max(min(limits), 1)

    @property
    def blocks_per_unit(self) -> int:
        """How many the busiest unit has to run in all."""
        return max(-(-self.blocks // capacity_of(self.target).compute_units), 1)

    @property
    def resident(self) -> int:
        """How many blocks the busiest unit runs at a time."""
        return min(self.room, self.blocks_per_unit)

    @property
    def waves(self) -> int:
        return -(-self.blocks_per_unit // self.room)

    @property
    def share(self) -> float:
        """The occupancy itself: the share of the device's places for threads that are taken."""
        unit = capacity_of(self.target)
        running = min(self.room, self.blocks / unit.compute_units) * self.warps * self.target.warp
        return min(running / unit.unit_threads, 1)
