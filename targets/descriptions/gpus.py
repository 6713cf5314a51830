"""How large GPUs are. A capacity steers schedules, and never decides whether code can run."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from .record import KIB, Target


class Capacity(NamedTuple):
    """The fields of a target's record that have these names."""

    compute_units: int
    unit_threads: int
    unit_blocks: int
    unit_registers: int
    unit_local_bytes: int
    bandwidth: int


_COMMON = Capacity(64, 1024, 16, 64 * KIB, 64 * KIB, 500)

_CAPACITIES = {
    "sm_60": Capacity(56, 2048, 32, 64 * KIB, 64 * KIB, 732),  # P100
    "sm_70": Capacity(80, 2048, 32, 64 * KIB, 96 * KIB, 900),  # V100
    "sm_75": Capacity(40, 1024, 16, 64 * KIB, 64 * KIB, 320),  # T4
    "sm_80": Capacity(108, 2048, 32, 64 * KIB, 164 * KIB, 1555),  # A100
    "sm_86": Capacity(82, 1536, 16, 64 * KIB, 100 * KIB, 936),  # RTX 3090
    "sm_89": Capacity(128, 1536, 24, 64 * KIB, 100 * KIB, 1008),  # RTX 4090
    "sm_90": Capacity(132, 2048, 32, 64 * KIB, 228 * KIB, 3350),  # H100
    "sm_100": Capacity(148, 2048, 32, 64 * KIB, 228 * KIB, 8000),  # B200
    "sm_120": Capacity(170, 1536, 24, 64 * KIB, 100 * KIB, 1792),  # RTX 5090
    "gfx900": Capacity(64, 2560, 16, 64 * KIB, 64 * KIB, 484),  # MI25
    "gfx908": Capacity(120, 2560, 16, 64 * KIB, 64 * KIB, 1228),  # MI100
    "gfx90a": Capacity(104, 2048, 16, 128 * KIB, 64 * KIB, 1638),  # MI210
    "gfx942": Capacity(304, 2048, 16, 128 * KIB, 64 * KIB, 5300),  # MI300X
    "gfx950": Capacity(256, 2048, 16, 128 * KIB, 160 * KIB, 8000),  # MI355X
    "gfx1030": Capacity(80, 1024, 16, 64 * KIB, 64 * KIB, 512),  # RX 6900 XT
    "gfx1100": Capacity(96, 1024, 16, 96 * KIB, 64 * KIB, 960),  # RX 7900 XTX
}
"""An architecture has no size, so a well-known card stands for it. A device that is present tells
its own."""


def with_capacity(target: Target) -> Target:
    """The record with the capacity of the card that stands for its architecture."""
    return replace(target, **_CAPACITIES.get(target.cpu, _COMMON)._asdict())


def capacity_of(target: Target) -> Capacity:
    """What the record says, and a common GPU's figure for each that it leaves out."""
    return Capacity(*(getattr(target, name) or usual for name, usual in _COMMON._asdict().items()))


def subgroup_size_of(architecture: str) -> int:
    """NVIDIA's warps, and AMD's wavefronts from gfx10 on, have 32 threads. Earlier ones have 64,
    but gfx7 can shuffle only within each half."""
    return 64 if architecture.startswith(("gfx8", "gfx9")) else 32
