"""The size of the block of a contraction's result that stays in registers."""

from __future__ import annotations

from dataclasses import dataclass

from ....dialects.loop.contraction import Contraction
from ....targets.descriptions.record import Target
from ...analysis.estimates import size_estimate

MAX_ROWS = 8
"""Each row may need a general register for its address."""


@dataclass(frozen=True)
class RegisterTile:
    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


def register_tile(
    contraction: Contraction, operand: int, axis: str, target: Target, columns: int | None = None
) -> RegisterTile:
    """The tile for vectors along `axis` of one operand, and rows along the other's own axes.

    `assign-layouts` packs weights for this tile and `select-schedules` then picks it, so it
    depends on nothing that a layout changes. `columns` is the length of the axis, if it is fused.
    """
    lanes = target.lanes(contraction.dtype)
    extents = contraction.extents
    vectors = -(-(columns or size_estimate(extents[axis])) // lanes)
    if axis not in contraction.own_axes(operand):
        return RegisterTile(1, 1, lanes)  # both operands are vectors, so there is nothing to share
    rows = 1
    for name in contraction.own_axes(1 - operand):
        rows *= size_estimate(extents[name])

    def cycles(tile: tuple[int, int]) -> float:
        return sum(
            down * across * _cycles(height, width, target)
            for height, down in _pieces(rows, tile[0])
            for width, across in _pieces(vectors, tile[1])
        )

    # Besides the sums, registers hold a row of one operand and an element of the other.
    fitting = [
        (height, width)
        for height in range(1, min(max(rows, 1), MAX_ROWS) + 1)
        for width in range(1, min(max(vectors, 1), 8) + 1)
        if height * width + (width if height > 1 else 1) + 1 <= target.registers
    ]
    return RegisterTile(*min(fitting, key=cycles), lanes)


def _pieces(extent: int, size: int) -> list[tuple[int, int]]:
    """The sizes that cutting an extent gives, and how many there are of each."""
    return [(size, extent // size), (extent % size, 1 if extent % size else 0)]


def _cycles(rows: int, vectors: int, target: Target) -> float:
    """One step of the reduction takes as long as the busiest resource does."""
    busiest = max(
        rows * vectors / target.fma_ports, (rows + vectors) / target.load_ports, target.fma_latency
    )
    # A vector comes from further away than a broadcast element, of which a line holds many.
    return busiest + 0.25 * vectors + 0.05 * rows
