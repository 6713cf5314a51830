"""The register tile: the block of a contraction's result that stays in registers."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

from .....dialects.loop.contraction import Contraction
from .....targets.descriptions.costs import Costs
from .....targets.descriptions.record import Target
from ....analysis.estimates import size_estimate
from ...builder import pieces


@dataclass(frozen=True)
class RegisterTile:
    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


def register_tile(
    contraction: Contraction,
    operand: int,
    axis: str,
    target: Target,
    costs: Costs,
    columns: int | None = None,
    scale_blocks: Collection[int] = (),
) -> RegisterTile:
    """The tile that needs the fewest cycles for the whole result, its remainders included.

    Vectors run along `axis` of one operand, and rows along the other's own axes. `columns` is the
    size of the axis, if others are collapsed with it. `assign-layouts` packs weights in panels as
    wide as this tile, and from then on the tile keeps that width. `scale_blocks` says how many
    columns share a scale or a zero point.
    """
    lanes, extents = target.lanes(contraction.dtype), contraction.extents
    if axis not in contraction.own_axes(operand):
        return RegisterTile(1, 1, lanes)  # both operands are vectors, so there is nothing to share
    vectors = pieces(columns or size_estimate(extents[axis]), lanes)
    rows = math.prod(size_estimate(extents[name]) for name in contraction.own_axes(1 - operand))

    def cycles(tile: RegisterTile) -> float:
        is_uneven = vectors > tile.vectors and vectors % tile.vectors > 0
        cuts_blocks = any(tile.columns % size and size % tile.columns for size in scale_blocks)
        penalty = costs.uneven_tile_penalty * is_uneven + costs.cut_blocks_penalty * cuts_blocks
        return (1 + penalty) * sum(
            down * across * _cycles(height, width, target, costs)
            for height, down in _cut(rows, tile.rows)
            for width, across in _cut(vectors, tile.vectors)
        )

    # Besides the sums, registers hold an element of one operand and a row of the other. A tile
    # with a single row uses each vector once, so it needs only one at a time. A block's sum
    # also needs a mask and a product, and leaves the scaled sums in memory.
    spare = 5 if contraction.scales_blocks else 1

    def registers(height: int, width: int) -> int:
        # A target that multiplies by a lane holds a vector of each row for several iterations,
        # and loads the next while it still does.
        held = height + 1 if target.by_lane_bytes else 0
        return height * width + (width if height > 1 else 1) + spare + held

    fitting = [
        RegisterTile(height, width, lanes)
        for height in range(1, min(max(rows, 1), costs.max_tile_rows) + 1)
        for width in range(1, min(max(vectors, 1), costs.max_tile_vectors) + 1)
        if registers(height, width) <= target.registers
    ]
    block = None if columns else packed_block(contraction, operand, axis)
    # A single row leaves registers free, so it may take several panels side by side, unless it
    # needs those registers to decode them.
    is_decoded = len(contraction.staged(operand)) > costs.max_ops_to_widen
    panels = range(1, (2 if is_decoded else costs.max_tile_vectors) + 1) if rows == 1 else (1,)
    widths = [block * count for count in panels] if block else []
    return min([tile for tile in fitting if tile.columns in widths] or fitting, key=cycles)


def packed_block(contraction: Contraction, operand: int, axis: str) -> int | None:
    """The width of the operand's panels, if the role says that it is packed along this axis."""
    packing = contraction.op.role.packing if contraction.op.role else None
    return packing.block if packing and (packing.operand, packing.axis) == (operand, axis) else None


def _cut(extent: int, size: int) -> list[tuple[int, int]]:
    """The sizes of the whole tiles and of the remainder, and how many there are of each."""
    return [(size, extent // size), (extent % size, 1 if extent % size else 0)]


def _cycles(rows: int, vectors: int, target: Target, costs: Costs) -> float:
    """One iteration of the reduction takes as long as the busiest resource does."""
    busiest = max(
        rows * vectors / target.fma_ports, (rows + vectors) / target.load_ports, target.fma_latency
    )
    return busiest + costs.vector_load_cycles * vectors + costs.broadcast_load_cycles * rows
