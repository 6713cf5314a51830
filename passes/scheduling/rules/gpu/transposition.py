"""The rule for a map that reads along one axis and writes along another."""

from __future__ import annotations

from .....dialects.core.types import shaped
from .....dialects.program.schedule import Bind, Schedule, Vectorize
from ....analysis.estimates import size_estimate
from ....analysis.requests import SECTOR_BYTES
from ....analysis.strides import is_aligned_along, stride_estimate
from ...builder import ScheduleBuilder, pieces
from ...description import KernelDescription
from ...knobs import Knobs
from .blocks import block_threads, power_of_two


def gpu_transposition(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A warp takes a small rectangle, so that it reads and writes whole sectors without local
    memory. Threads along x read neighbours, and each writes a vector. For `y[i, j] = x[j, i]`:

        tile(i0, i, 8), tile(j0, j, 64), parallel(i0), parallel(j0),
        tile(j1, j, 4), tile(i1, i, 1), bind(j1, thread.y), bind(i1, thread.x), vectorize(j, 4)
    """
    op, loads = kernel.root, [load for load in kernel.root.loads() if not load.bound]
    if op.reductions() or len(kernel.runs) < 2 or not loads:
        return None
    load = max(loads, key=lambda each: size_estimate(shaped(each.source).size))
    *others, written = kernel.runs
    sector = pieces(SECTOR_BYTES, shaped(load.source).dtype.size)
    read = next((run for run in others if stride_estimate(load.offset, run[-1]) == 1), None)
    if read is None or stride_estimate(load.offset, written[-1]) < sector:
        return None
    if min(kernel.size(read), kernel.size(written)) < sector:
        return None

    builder, most = ScheduleBuilder(kernel), block_threads(kernel.target, kernel.costs)
    is_aligned = is_aligned_along(op.offset, written, kernel.lanes, kernel.extents)
    lanes = kernel.lanes if is_aligned else 1
    across = min(sector, most)
    usual = power_of_two(pieces(kernel.size(written), lanes), most // (2 * across))
    down = min(knobs.pick("threads_down", usual, (4, 8, 16, 32)), most // across)
    for run in others:
        if run is not read:
            builder.tile(builder.collapse(run), 1)
    x, y = builder.collapse(read), builder.collapse(written)
    builder.tile(x, across)
    builder.tile(y, down * lanes)
    builder.parallelize_all()
    builder.add(Bind(builder.tile(y, lanes), "thread.y"), Bind(builder.tile(x, 1), "thread.x"))
    builder.add(*[Vectorize(y, lanes)] * (lanes > 1))
    return builder.schedule()
