"""What LLVM's name for an Arm core says about it. A new core is one more name, or one more row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from .instructions import DOT_INSTRUCTIONS
from .record import Target


@dataclass(frozen=True)
class Core:
    names: str
    """Patterns, as for a shell, with spaces between them."""
    fma_ports: int
    load_ports: int
    """Both count 128-bit vectors."""
    line_bytes: int = 64


CORES = (
    Core("apple-*", 4, 3, line_bytes=128),
    Core("neoverse-v* neoverse-512tvb grace cortex-x* oryon-*", 4, 3),
    Core("neoverse-n[23] cobalt-100 cortex-a78* cortex-a7[12]?*", 2, 3),
    Core("*", 2, 2),
)
"""The first that matches counts. The last row is right for Neoverse N1 and Cortex-A76."""


def with_core(target: Target) -> Target:
    """The record of an Arm processor, with all that follows from its name and its features."""
    core = next(c for c in CORES if any(fnmatchcase(target.cpu, name) for name in c.names.split()))
    target = replace(
        target,
        vector_bytes=16,
        registers=32,
        by_lane_bytes=16,
        fma_ports=core.fma_ports,
        load_ports=core.load_ports,
        line_bytes=core.line_bytes,
    )
    return replace(target, dot_instructions=tuple(filter(target.enables, DOT_INSTRUCTIONS)))
