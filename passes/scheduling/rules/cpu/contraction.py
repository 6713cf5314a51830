"""The rule for a matrix product, and for a convolution as an implicit one.

Vectors run along an axis of one operand, which is read in panels. The other operand is broadcast,
element by element, and its own axes are collapsed into the rows. A register tile is a few rows by a
few vectors.
"""

from __future__ import annotations

from itertools import takewhile

from xdsl.ir import BlockArgument

from .....dialects.core.attributes import Axes
from .....dialects.core.types import shaped
from .....dialects.loop import DotPairsOp
from .....dialects.loop.roles import AxisRole
from .....dialects.program.schedule import (
    Anticipate,
    Interleave,
    Pack,
    Prefetch,
    Schedule,
    Unroll,
    Vectorize,
)
from ....analysis.estimates import points, size_estimate
from ....analysis.strides import stride_estimate
from ...builder import ScheduleBuilder, even_piece
from ...description import KernelDescription
from ...knobs import Knobs
from .blocking import Blocking, Matrix, default_blocking
from .panels import Panels, ranked_panels
from .register_tile import RegisterTile

_TUNED_COSTS = ("weight_share_of_l2", "unblocked_weight_share_of_l2", "rows_share_of_l2")


def cpu_contraction(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """Blocks for the caches, around a register tile, and a copy of each panel that is not dense.
    For `y[m, n] = sum(k) a[m, k] * b[k, n]`:

        tile(n0, n, 16), stage(n0, 1), tile(m0, m, 6), parallel(n0),
        vectorize(n, 8), interleave(n, 16), interleave(m, 6), anticipate(k), unroll(k, 4)
    """
    ways = ranked_panels(kernel, kernel.contraction) if kernel.contraction else []
    if not ways:
        return None
    kernel = kernel.varying(knobs, *_TUNED_COSTS)
    panels, builder = ways[knobs.pick("panel", 0, range(len(ways[:2])))], ScheduleBuilder(kernel)
    matrix = _as_matrix(kernel, panels, builder, knobs)
    tile, summed = matrix.tile, panels.contraction.reduction.axes
    is_sum_tiled = _add_loops(kernel, matrix, builder, knobs)

    builder.add(Vectorize(matrix.columns, tile.lanes), Interleave(matrix.columns, tile.columns))
    if matrix.rows:
        builder.add(Interleave(matrix.rows, tile.rows))
    stores_vectors = stride_estimate(kernel.root.offset, panels.axis) == 1
    if knobs.decide("anticipate", stores_vectors) and summed and not is_sum_tiled:
        builder.add(Anticipate(summed[0][0]))
    if summed and (factor := _unroll_factor(kernel, summed[-1][0], matrix, knobs)) > 1:
        builder.add(Unroll(summed[-1][0], factor))
    return builder.schedule()


def _as_matrix(
    kernel: KernelDescription, panels: Panels, builder: ScheduleBuilder, knobs: Knobs
) -> Matrix:
    """Collapse the rows and the columns, make loops of the other axes, and choose the tile."""
    row_axes = _row_axes(kernel, panels)
    run = next((run for run in kernel.runs if run[-1] == panels.axis), [panels.axis])
    # All strides of an empty operand are 0, and then a run may take in the rows too.
    column_axes = [name for name in run if name not in row_axes]
    rows = builder.collapse(row_axes) if row_axes else None
    columns = builder.collapse(column_axes)
    for name in kernel.axes:
        if name not in row_axes + column_axes:
            builder.tile(name, 1)

    usual = panels.tile(kernel, builder.size(columns) if len(column_axes) > 1 else None)
    tile = RegisterTile(
        knobs.pick("tile_rows", usual.rows, range(1, kernel.target.registers * 3 // 4 + 1)),
        knobs.pick("tile_vectors", usual.vectors, (1, 2, 3, 4, 6)),
        knobs.pick("lanes", usual.lanes, (usual.lanes, max(usual.lanes // 2, 1))),
    )
    return Matrix(panels, rows, columns, tile)


def _row_axes(kernel: KernelDescription, panels: Panels) -> list[str]:
    """The axes that are collapsed into the rows. The other ones of that operand get loops.

    One long axis has few remainders. But each row of a tile divides it again, which a short sum
    does not hide, and only rows that are known to be neighbours can be stored together.
    """
    axes, costs, offset = kernel.in_order(panels.row_axes), kernel.costs, kernel.root.offset
    if not axes or kernel.is_inner:
        return axes[-1:]
    run = [name for run in kernel.runs if axes[-1] in run for name in run if name in axes]
    tile = panels.tile(kernel)
    by_symbol = any(kernel.extents[name].names for name in axes[1:])
    least = costs.min_work_to_divide * (costs.symbol_division_factor if by_symbol else 1)
    is_long = kernel.size(run) >= costs.min_run_tiles * tile.rows
    # The estimate of a batch or a sequence may be far too high, but an image is never a pixel wide.
    is_image = axes[-1] in kernel.axes_with_role(AxisRole.SLIDING) or len(axes) > 2
    if is_image and is_long and panels.depth * tile.vectors < least:
        return run
    if stride_estimate(offset, axes[-1]) == 1:
        return list(takewhile(lambda name: name in axes, reversed(kernel.axes)))[::-1]
    return axes


def _add_loops(
    kernel: KernelDescription, matrix: Matrix, builder: ScheduleBuilder, knobs: Knobs
) -> bool:
    """From the outside in: blocks of the result, pieces of the sums, and register tiles.

    Gives whether the sums are cut into pieces.
    """
    costs, panels, tile = kernel.costs, matrix.panels, matrix.tile
    rows, columns, are_dense = matrix.rows, matrix.columns, panels.are_dense(tile)
    reuses_panels = rows is not None and builder.size(rows) >= costs.min_rows_to_pack
    if rows and builder.size(rows) <= tile.rows and panels.has_contiguous_vectors(tile.lanes):
        reuses_panels = False  # one tile reads each vector once
    waits_for_panels = rows is not None and builder.size(rows) <= costs.max_rows_to_prefetch
    decodes = rows is not None and builder.size(rows) >= costs.min_rows_to_decode
    decodes = decodes and panels.are_encoded(kernel.target)
    copies = knobs.decide("pack", decodes or (reuses_panels and not are_dense))
    prefetches = knobs.decide("prefetch", waits_for_panels and are_dense)
    block = _tuned(default_blocking(kernel, matrix, builder, copies), knobs)
    rows_outside = rows is not None and block.rows_outside

    blocks = [(rows, block.row_tiles * tile.rows), (columns, block.panels * tile.columns)]
    for name, size in reversed(blocks) if knobs.decide("columns_first", False) else blocks:
        if name and size and builder.may_exceed(name, size):
            builder.tile(name, size)
    shareable = None  # how many of the outer loops threads may share, if not all
    if piece := _piece_of_sum(panels.contraction.reduction.axes, block.depth):
        shareable = len(builder.loops)
        builder.tile(*piece)
    if not rows_outside:
        builder.tile(columns, tile.columns)

    source = panels.load.source
    if builder.loops and copies:
        builder.add(Pack(builder.loops[-1], panels.operand))
    elif builder.loops and prefetches and rows and isinstance(source, BlockArgument):
        builder.add(Prefetch(builder.loops[-1], source.index))
    # A thread needs its copy to itself. Without one, it still does best with panels of its own.
    enough_panels = not block.rows_outside and builder.iterations >= costs.many_panels
    if shareable is None and (copies or enough_panels):
        shareable = len(builder.loops)

    if rows:
        builder.tile(rows, tile.rows)
    if rows_outside:
        builder.tile(columns, tile.columns)
    work = kernel.operations / tile.lanes / costs.contraction_ops_per_instruction
    builder.parallelize(knobs, work, shareable)
    return piece is not None


def _tuned(usual: Blocking, knobs: Knobs) -> Blocking:
    return Blocking(
        knobs.pick("block_tiles", usual.row_tiles, (0, 2, 4, 8, 12, 16, 24, 32, 64)),
        knobs.pick("block_panels", usual.panels, (0, 2, 4, 8, 16, 32)),
        knobs.pick("block_depth", usual.depth, (0, 128, 256, 384, 512)),
        knobs.decide("rows_outside", usual.rows_outside),
    )


def _piece_of_sum(summed: Axes, depth: int) -> tuple[str, int] | None:
    """The outermost reduced axis, and the size of a tile of it that has about `depth` terms."""
    if not 0 < depth < size_estimate(points(summed)):
        return None
    (name, extent), inner = summed[0], size_estimate(points(summed[1:]))
    return name, even_piece(size_estimate(extent), max(depth // inner, 1))


def _unroll_factor(kernel: KernelDescription, axis: str, matrix: Matrix, knobs: Knobs) -> int:
    """For the innermost loop of the reduction. A short one is unrolled fully."""
    costs, known, tile = kernel.costs, kernel.extents[axis].constant, matrix.tile
    is_large = tile.rows * tile.vectors >= costs.min_sums_to_stay_rolled
    factor = 1 if is_large else costs.reduction_unroll
    while factor > 1 and kernel.size([axis]) < factor * costs.min_unrolled_iterations:
        factor //= 2
    terms = _terms_in_a_load(kernel, axis, matrix.panels)
    factor = max(factor, terms)
    if known and known <= costs.max_fully_unrolled_extent:
        factor = known
    # In an unrolled loop, LLVM reorders the additions of integers, and holds on to the pixels that
    # neighbouring windows share. Either way it runs out of registers.
    shares_pixels = axis in kernel.axes_with_role(AxisRole.TAP) and min(tile.rows, tile.vectors) > 1
    is_a_block = kernel.contraction is not None and kernel.contraction.scales_blocks
    shares_pixels = shares_pixels and terms < 2  # one register then holds several of them
    if shares_pixels or is_a_block or any(isinstance(op, DotPairsOp) for op in kernel.root.walk()):
        factor = 1
    return knobs.pick("unroll", min(factor, kernel.target.max_unroll), (1, 2, 4, 8))


def _terms_in_a_load(kernel: KernelDescription, axis: str, panels: Panels) -> int:
    """For how many iterations one load can bring a row's factors, if the target takes a factor
    from a lane. They must be neighbours, and need no conversion."""
    load = panels.other_load
    factors = panels.contraction.op.multiplicands()
    is_plain = factors is not None and load.result in factors
    is_masked = any(axis in condition.names for condition in load.conditions)
    if not is_plain or is_masked or stride_estimate(load.offset, axis) != 1:
        return 1
    return kernel.target.by_lane_bytes // shaped(load.source).dtype.size
