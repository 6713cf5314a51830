"""Which operand of a contraction is read as vectors, and along which axis.

A *panel* is the part of that operand which one column of register tiles reads.
"""

from __future__ import annotations

from dataclasses import dataclass

from .....dialects.loop import LoadOp
from .....dialects.loop.contraction import Contraction
from .....targets.descriptions.record import Target
from ....analysis.estimates import points, size_estimate
from ....analysis.strides import lane_stride, stride_estimate
from ...builder import pieces
from ...description import KernelDescription
from .register_tile import RegisterTile, packed_block, register_tile


@dataclass(frozen=True)
class Panels:
    """One way to cut a contraction into panels."""

    contraction: Contraction
    operand: int
    axis: str

    @property
    def load(self) -> LoadOp:
        return self.contraction.operands[self.operand]

    @property
    def other_load(self) -> LoadOp:
        """Of the operand whose elements are broadcast."""
        return self.contraction.operands[1 - self.operand]

    @property
    def row_axes(self) -> list[str]:
        return self.contraction.own_axes(1 - self.operand)

    @property
    def depth(self) -> int:
        """The size estimate of the reduction."""
        return size_estimate(points(self.contraction.reduction.axes))

    def tile(self, kernel: KernelDescription, columns: int | None = None) -> RegisterTile:
        target, costs = kernel.target, kernel.costs
        return register_tile(self.contraction, self.operand, self.axis, target, costs, columns)

    def has_contiguous_vectors(self, lanes: int) -> bool:
        if block := packed_block(self.contraction, self.operand, self.axis):
            return block % lanes == 0
        return lane_stride(self.load.offset, self.axis, lanes, self.contraction.extents) == 1

    def are_encoded(self, target: Target) -> bool:
        """Whether a loaded vector needs more than one instruction to become usable."""
        return len(self.contraction.staged(self.operand)) > 1 + target.converts_halves

    def are_dense(self, tile: RegisterTile) -> bool:
        """Whether the tile reads a panel from end to end, so that a copy would gain nothing.

        Weights are packed for that. Another operand may happen to be as narrow as the tile.
        """
        if self.load.conditions or not self.has_contiguous_vectors(tile.lanes):
            return False
        block = packed_block(self.contraction, self.operand, self.axis)
        return all(
            (block or stride_estimate(self.load.offset, innermost)) <= tile.columns
            for innermost, _ in self.contraction.reduction.axes[-1:]
        )


def ranked_panels(kernel: KernelDescription, contraction: Contraction) -> list[Panels]:
    """The ways that are worth trying, cheapest first."""
    ways = [Panels(contraction, n, axis) for n in (1, 0) for axis in contraction.own_axes(n)]
    priced = [(cost, way) for way in ways if (cost := _cost(kernel, way)) is not None]
    return [way for _, way in sorted(priced, key=lambda each: each[0])]


def _cost(kernel: KernelDescription, panels: Panels) -> float | None:
    """Instructions for each term of each sum, or None if the vectors would have one element, or
    need a copy that too few rows share."""
    costs, lanes = kernel.costs, kernel.target.lanes(panels.contraction.dtype)
    rows, columns = kernel.size(panels.row_axes), max(kernel.size([panels.axis]), 1)
    contiguous = panels.has_contiguous_vectors(lanes)
    if columns == 1 or (not contiguous and rows < costs.min_rows_to_pack):
        return None
    masked = any(panels.axis in condition.names for condition in panels.load.conditions)
    loading = 1 if contiguous and not masked else costs.packing_cost_per_lane * lanes
    if contiguous and panels.are_dense(panels.tile(kernel)):
        loading -= costs.dense_panel_saving
    storing = 0 if stride_estimate(kernel.root.offset, panels.axis) == 1 else lanes
    # A vector is loaded once for all rows, and stored once for all terms.
    per_vector = 1 + loading / max(rows, 1) + storing / max(panels.depth, 1)
    return per_vector * _stalling(kernel, panels) * pieces(columns, lanes) / columns


def _stalling(kernel: KernelDescription, panels: Panels) -> float:
    """How many times as long a wide core takes because the tile has too few sums to fill its ports.
    The sums of one full row count as the least, since rows may yet be collapsed with other axes."""
    target, least = kernel.target, kernel.costs.max_tile_vectors
    if (needed := target.fma_ports * target.fma_latency) <= least:
        return 1
    tile = panels.tile(kernel)
    return max(needed / max(tile.rows * tile.vectors, least), 1)
