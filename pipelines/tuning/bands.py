"""The static filter: the intensities within which a candidate is worth timing.

A kernel's *intensity* is the number of vector multiply-adds in its hottest loop, over that of the
loads and stores there.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...targets.descriptions.record import Target


@dataclass(frozen=True)
class Band:
    low: float
    high: float

    def admits(self, intensity: float | None) -> bool:
        return intensity is None or self.low <= intensity <= self.high

    def around(self, intensity: float | None) -> Band:
        """Widened to admit a default that lies outside, as that of a memory-bound kernel does."""
        if intensity is None or self.admits(intensity):
            return self
        return Band(min(self.low, intensity / 2), max(self.high, intensity * 2))


EVERYTHING = Band(0, math.inf)


def default_bands(target: Target) -> tuple[Band, Band]:
    """For LLVM IR and for assembly. Below them, the load ports can't feed the multiply-adds. A tile
    of r x v sums loads r + v values, so one above them can't fit in the registers."""
    band = Band(target.fma_ports / target.load_ports, math.sqrt(target.registers) / 2)
    return band, band
