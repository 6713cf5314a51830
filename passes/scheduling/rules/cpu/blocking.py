"""Cache blocking: what the loops around a contraction's register tile keep in the caches."""

from __future__ import annotations

from dataclasses import dataclass

from .....dialects.core.types import shaped
from ....analysis.estimates import size_estimate
from ....analysis.strides import stride_estimate
from ...builder import ScheduleBuilder, even_piece, pieces
from ...description import KernelDescription
from .panels import Panels
from .register_tile import RegisterTile


@dataclass(frozen=True)
class Matrix:
    """A contraction's result as a matrix, whose rows and columns are each a single axis."""

    panels: Panels
    rows: str | None
    """None for a product of a vector and a matrix."""
    columns: str
    tile: RegisterTile


@dataclass(frozen=True)
class Blocking:
    """The size of a block. 0 stands for the whole axis."""

    row_tiles: int = 0
    panels: int = 0
    depth: int = 0
    rows_outside: bool = False
    """Whether a tile's rows meet all panels of the block before the next rows do."""


def default_blocking(
    kernel: KernelDescription, matrix: Matrix, builder: ScheduleBuilder, copies_panels: bool
) -> Blocking:
    """`copies_panels` says that the kernel packs each panel before it uses it."""
    if matrix.rows is None:
        return Blocking()
    costs, target, tile = kernel.costs, kernel.target, matrix.tile
    rows, depth = max(builder.size(matrix.rows), 1), matrix.panels.depth
    panels = pieces(builder.size(matrix.columns), tile.columns)
    # The bytes are those of the operands as stored, before any cast. A convolution's rows overlap,
    # so each brings in less than `depth` new elements.
    broadcast, vectors = shaped(matrix.panels.other_load.source), shaped(matrix.panels.load.source)
    row_bytes = min(depth, size_estimate(broadcast.size) // rows) * broadcast.dtype.size
    panel_bytes = max(depth, 1) * tile.columns * vectors.dtype.size
    # Weights that are decoded are dense already, and each block of rows would decode them again.
    is_decoded = copies_panels and matrix.panels.are_dense(tile)
    gathers = copies_panels and not is_decoded

    def of_l2(share: float) -> int:
        return int(target.l2_bytes * share)

    room = of_l2(costs.rows_share_of_l2 if gathers else costs.streamed_rows_per_l2)
    row_tiles = max(room // max(row_bytes * tile.rows, 1), costs.min_block_row_tiles)
    if not builder.is_symbolic(matrix.rows):
        row_tiles = even_piece(pieces(rows, tile.rows), row_tiles)

    if is_decoded and rows < 2 * costs.rows_for_each_decoding:
        return Blocking(row_tiles)
    if is_decoded:
        decoded_bytes = max(depth, 1) * tile.columns * matrix.panels.contraction.dtype.size
        group = even_piece(panels, max(of_l2(costs.weight_share_of_l2) // decoded_bytes, 1))
        return Blocking(costs.rows_for_each_decoding // tile.rows, group, rows_outside=True)
    if gathers:
        # Short sums are done as soon as they are stored, and long runs are stored fastest.
        is_wide = panels >= 4 * costs.many_panels or builder.is_symbolic(matrix.columns)
        if is_wide and depth <= costs.max_depth_bound_by_stores:
            return Blocking(row_tiles, costs.panels_per_run, rows_outside=True)
        group_fits = costs.panels_per_copy * panel_bytes <= of_l2(costs.copy_share_of_l2)
        if group_fits and panels >= costs.many_panels:
            return Blocking(row_tiles, costs.panels_per_copy, rows_outside=True)
        return Blocking(row_tiles)
    # If each column is written to a cache line of its own, few should be in use at a time.
    if stride_estimate(kernel.root.offset, matrix.columns) > 1:
        return Blocking(row_tiles)
    many_rows = rows >= costs.many_row_tiles * tile.rows
    cached = of_l2(costs.unblocked_weight_share_of_l2) if many_rows else target.l1_bytes
    if panels * panel_bytes <= cached:
        return Blocking(rows_outside=True)
    # With many rows, a block of panels stays in the cache, and the result is written in long runs.
    # The rows then need no blocks, whose remainders would keep threads from sharing the tiles.
    fitting = of_l2(costs.weight_share_of_l2) // panel_bytes
    if many_rows and fitting >= costs.min_block_panels:
        return Blocking(0, even_piece(panels, fitting), rows_outside=True)
    return Blocking(row_tiles)
