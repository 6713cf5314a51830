"""The rule for a product or a convolution that a matrix instruction can take."""

from __future__ import annotations

from .....dialects.core.fragments import Layout
from .....dialects.program.schedule import Bind, Interleave, Pack, Schedule, Tensorize, Vectorize
from .....dialects.simt.subgroups import factors_in
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .contraction import has_aligned_rows, tile_for_blocks
from .matrix_tiling import MULTIPLES, best_matrix_tiling, instruction_for
from .tiling import Product, Tiling


def gpu_matrix(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """As `gpu_contraction`, but a subgroup's threads lie over its tile as they do over the sums of
    the instruction. On NVIDIA's GPUs that is 4 across and 8 down:

        tile(m0, m, 64), tile(n0, n, 32), parallel(m0), parallel(n0),
        tile(n1, n, 16), tile(m1, m, 4), tile(n2, n, 4),
        bind(n1, thread.z), bind(m1, thread.y), bind(n2, thread.x),
        tile(k0, k, 16), stage(k0, 0), stage(k0, 1), tensorize(k),
        vectorize(n, 4), interleave(n, 4), interleave(m, 4)
    """
    contraction, target = kernel.contraction, kernel.target
    if contraction is None or (sizes := Product.of(contraction, kernel.costs)) is None:
        return None
    is_in_words = factors_in(contraction.reduction.yielded[0]) is not None
    instruction = instruction_for(contraction, sizes, target, kernel.costs) if is_in_words else None
    if instruction is None:
        return None
    usual, _ = best_matrix_tiling(sizes, instruction, target, kernel.costs)
    builder, layout = ScheduleBuilder(kernel), instruction.fragments
    tiling, lanes_across = _tuned(usual, layout, knobs), layout.thread_grid[1]
    lanes = min(target.lanes(contraction.dtype), tiling.thread_columns)

    rows, columns, summed = tile_for_blocks(builder, kernel, contraction, tiling)
    z = builder.tile(columns, lanes_across * tiling.thread_columns)
    y = builder.tile(rows, tiling.thread_rows)
    if has_aligned_rows(kernel, contraction, lanes):
        x = builder.tile(columns, tiling.thread_columns)
    else:
        x = builder.cyclic(columns, lanes_across)
    builder.add(Bind(z, "thread.z"), Bind(y, "thread.y"), Bind(x, "thread.x"))

    loop = builder.tile(summed, tiling.depth)
    builder.add(Pack(loop, 0), Pack(loop, 1), Tensorize(summed), Vectorize(columns, lanes))
    builder.add(Interleave(columns, tiling.thread_columns), Interleave(rows, tiling.thread_rows))
    return builder.schedule()


def _tuned(usual: Tiling, layout: Layout, knobs: Knobs) -> Tiling:
    """The knobs count instructions and subgroups, so that every choice is made of whole ones."""

    def multiple(name: str, size: int, unit: int) -> int:
        return knobs.pick(name, size // unit, MULTIPLES) * unit

    (down, across), (height, width) = layout.thread_grid, layout.thread_tile
    return Tiling(
        multiple("subgroups_down", usual.threads_down, down),
        multiple("subgroups_across", usual.threads_across, across),
        multiple("instructions_down", usual.thread_rows, height),
        multiple("instructions_across", usual.thread_columns, width),
        multiple("instructions_deep", usual.depth, layout.depth),
    )
