"""The rule for a matrix product, and for a convolution as a product of positions and filters."""

from __future__ import annotations

from dataclasses import replace

from .....dialects.graph import ComputeOp
from .....dialects.loop import LoadOp
from .....dialects.loop.contraction import Contraction
from .....dialects.program.schedule import Bind, Interleave, Pack, Schedule, Unroll, Vectorize
from ....analysis.strides import is_aligned_along, stride_estimate
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .blocks import THREAD_COUNTS
from .tiling import Product, Tiling, best_tiling, estimate, sides_of, tilings


def gpu_contraction(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block packs a tile of each operand into local memory, and each thread keeps a tile of the
    result in registers. Their sizes come from a model of occupancy and waves. For
    `y[m, n] = sum(k) a[m, k] * b[k, n]`:

        tile(m0, m, 64), tile(n0, n, 64), parallel(m0), parallel(n0),
        tile(m1, m, 4), tile(n1, n, 4), bind(m1, thread.y), bind(n1, thread.x),
        tile(k0, k, 16), stage(k0, 0), stage(k0, 1),
        vectorize(n, 4), interleave(n, 4), interleave(m, 4), unroll(k, 4)

    If the result's rows are not aligned, a thread can't store a vector. Neighbouring threads then
    take neighbouring columns: `cyclic(n1, n, 16)`.
    """
    contraction = kernel.contraction
    if contraction is None or (sizes := Product.of(contraction, kernel.costs)) is None:
        return None
    kernel = kernel.varying(knobs, "block_threads")
    builder, tiling = ScheduleBuilder(kernel), _tiling(kernel, sizes, knobs)
    lanes = min(kernel.target.lanes(contraction.dtype), tiling.thread_columns)

    rows, columns, summed = tile_for_blocks(builder, kernel, contraction, tiling)
    y = builder.tile(rows, tiling.thread_rows)
    if has_aligned_rows(kernel, contraction, lanes):
        x = builder.tile(columns, tiling.thread_columns)
    else:
        x = builder.cyclic(columns, tiling.threads_across)
    builder.add(Bind(y, "thread.y"), Bind(x, "thread.x"))

    loop = builder.tile(summed, tiling.depth)
    for number, load in enumerate(contraction.operands):
        is_local = isinstance(load.source.owner, ComputeOp)  # the same kernel has made it
        if knobs.decide(f"pack_{number}", not is_local):
            builder.add(Pack(loop, number))
    unroll = knobs.pick("unroll", kernel.costs.reduction_unroll, (1, 2, 4, 8))
    builder.add(
        Vectorize(columns, lanes),
        Interleave(columns, tiling.thread_columns),
        Interleave(rows, tiling.thread_rows),
        Unroll(summed, min(tiling.depth, unroll)),
    )
    return builder.schedule()


def tile_for_blocks(
    builder: ScheduleBuilder, kernel: KernelDescription, contraction: Contraction, tiling: Tiling
) -> tuple[str, str, str]:
    """Give each block one tile of the result. Gives the axes of its rows, columns and terms."""
    down, across = sides_of(contraction)
    rows, columns = builder.collapse(down), builder.collapse(across)
    summed = builder.collapse([name for name, _ in contraction.reduction.axes])
    for name in kernel.in_order(contraction.batch_axes()):
        builder.tile(name, 1)
    builder.tile(rows, tiling.rows)
    builder.tile(columns, tiling.columns)
    builder.parallelize_all()
    return rows, columns, summed


def has_aligned_rows(kernel: KernelDescription, contraction: Contraction, lanes: int) -> bool:
    """Whether the epilogue can move vectors to and from global memory."""
    _, columns = sides_of(contraction)
    loads = [op for op in kernel.root.block.ops if isinstance(op, LoadOp)]
    offsets = [load.offset for load in loads if not isinstance(load.source.owner, ComputeOp)]
    offsets = [each for each in offsets if stride_estimate(each, columns[-1]) == 1]
    offsets += [] if kernel.is_inner else [kernel.root.offset]
    return all(is_aligned_along(each, columns, lanes, kernel.extents) for each in offsets)


def _tiling(kernel: KernelDescription, sizes: Product, knobs: Knobs) -> Tiling:
    target, costs = kernel.target, kernel.costs
    if kernel.is_inner:  # one block takes all tiles in turn, and has little local memory to spare
        alone = replace(target, compute_units=1, unit_blocks=1)
        candidates = tilings(sizes, (costs.local_depth,), target, costs)
        usual = min(candidates, key=lambda each: estimate(each, sizes, alone, costs))
    else:
        usual, _ = best_tiling(sizes, target, costs)
    height = knobs.pick("thread_rows", usual.thread_rows, (1, 2, 4, 8))
    width = knobs.pick("thread_columns", usual.thread_columns, (1, 2, 4, 8))
    across = knobs.pick("threads_across", usual.threads_across, THREAD_COUNTS[:4])
    down = knobs.pick("threads_down", usual.threads_down, (1, 2, *THREAD_COUNTS[:4]))
    depth = knobs.pick("depth", usual.depth, (4, 8, 16, 32, 64))
    return Tiling(min(down, max(target.max_threads // across, 1)), across, height, width, depth)
