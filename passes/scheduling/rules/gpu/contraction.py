"""The rule for a matrix product, and for a convolution as a product of positions and filters."""

from __future__ import annotations

from dataclasses import dataclass

from .....dialects.graph import ComputeOp
from .....dialects.loop.contraction import Contraction
from .....dialects.program.schedule import Bind, Interleave, Pack, Schedule, Unroll, Vectorize
from ....analysis.strides import stride_estimate
from ...builder import ScheduleBuilder, even_piece, pieces
from ...description import KernelDescription
from ...knobs import Knobs
from .blocks import THREAD_COUNTS, block_threads, panel_columns, power_of_two


def gpu_contraction(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block packs a tile of each operand into local memory, and each thread keeps a tile of the
    result in registers. For `y[m, n] = sum(k) a[m, k] * b[k, n]`:

        tile(m0, m, 64), tile(n0, n, 64), parallel(m0), parallel(n0),
        tile(m1, m, 4), tile(n1, n, 4), bind(m1, thread.y), bind(n1, thread.x),
        tile(k0, k, 16), stage(k0, 0), stage(k0, 1),
        vectorize(n, 4), interleave(n, 4), interleave(m, 4), unroll(k, 4)
    """
    contraction = kernel.contraction
    if contraction is None or not contraction.reduction.axes:
        return None
    down, across = _sides(kernel, contraction)
    if not (down and across) or min(map(kernel.size, (down, across))) < kernel.costs.thread_tile:
        return None
    kernel = kernel.varying(knobs, "block_threads")
    builder, costs = ScheduleBuilder(kernel), kernel.costs
    rows, columns = builder.collapse(down), builder.collapse(across)
    summed = builder.collapse([name for name, _ in contraction.reduction.axes])
    block = _block(kernel, kernel.size(down), kernel.size(across), knobs)

    for name in kernel.in_order(contraction.batch_axes()):
        builder.tile(name, 1)
    builder.tile(rows, block.threads_down * block.thread_rows)
    builder.tile(columns, block.threads_across * block.thread_columns)
    builder.parallelize_all()
    y, x = builder.tile(rows, block.thread_rows), builder.tile(columns, block.thread_columns)
    builder.add(Bind(y, "thread.y"), Bind(x, "thread.x"))

    # A sum of less than two whole pieces is cut evenly, since a remainder would be much of it.
    depth, terms = costs.local_depth, builder.size(summed)
    usual = even_piece(terms, depth) if terms < 2 * depth else depth
    depth = knobs.pick("depth", usual, (4, 8, 16, 32, 64))
    loop = builder.tile(summed, depth)
    for number, load in enumerate(contraction.operands):
        is_local = isinstance(load.source.owner, ComputeOp)  # the same kernel has made it
        if knobs.decide(f"pack_{number}", not is_local):
            builder.add(Pack(loop, number))
    builder.add(
        Vectorize(columns, min(kernel.target.lanes(contraction.dtype), block.thread_columns)),
        Interleave(columns, block.thread_columns),
        Interleave(rows, block.thread_rows),
        Unroll(summed, min(depth, knobs.pick("unroll", costs.reduction_unroll, (1, 2, 4, 8)))),
    )
    return builder.schedule()


def _sides(kernel: KernelDescription, contraction: Contraction) -> list[list[str]]:
    """Each operand's own axes. Those with the smaller stride in the result come second: they run
    across the block, so that neighbouring threads write neighbours."""
    sides = [kernel.in_order(contraction.own_axes(operand)) for operand in (0, 1)]
    offset = kernel.root.offset
    return sorted(sides, key=lambda axes: -stride_estimate(offset, axes[-1]) if axes else 0)


@dataclass(frozen=True)
class _Block:
    """A grid of threads, and the tile of the result that each one computes."""

    thread_rows: int
    thread_columns: int
    threads_across: int
    threads_down: int


def _block(kernel: KernelDescription, rows: int, columns: int, knobs: Knobs) -> _Block:
    target, costs, side = kernel.target, kernel.costs, kernel.costs.thread_tile
    across = panel_columns(columns, target, costs) // side
    most_down = min(block_threads(target, costs) // across, costs.max_threads_down)
    down = power_of_two(pieces(rows, side), most_down)
    # A taller tile does more arithmetic for each load, if there are threads enough to spare.
    tall = side * costs.tall_tile_factor
    threads = kernel.size(kernel.axes) // (tall * side)
    is_busy = threads >= costs.busy_threads * target.compute_units
    height = tall if is_busy and rows >= costs.min_tall_blocks * tall * most_down else side

    height = knobs.pick("thread_rows", height, (1, 2, 4, 8))
    width = knobs.pick("thread_columns", side, (1, 2, 4, 8))
    across = knobs.pick("threads_across", across, THREAD_COUNTS[:4])
    down = knobs.pick("threads_down", down, (1, 2, *THREAD_COUNTS[:4]))
    return _Block(height, width, across, min(down, max(target.max_threads // across, 1)))
