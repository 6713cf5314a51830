"""The rule for a long reduction, such as a product of a matrix and a vector."""

from __future__ import annotations

from .....dialects.program.schedule import Bind, Schedule
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .blocks import THREAD_COUNTS, block_threads, power_of_two
from .split_reductions import long_reduction, runs_along_memory, split_between_threads, threads_for


def gpu_reduction(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block's threads share it. For `y[i] = sum(r) x[i, r]`, a block takes each result:

        tile(i0, i, 1), parallel(i0), spread(r_part, r, 256), bind(r_part, thread.x)

    For `y[i] = sum(r) x[r, i]`, threads along x take neighbouring results, so that they read
    neighbours, and those along y share each reduction:

        tile(i0, i, 32), parallel(i0), tile(i1, i, 1), bind(i1, thread.x),
        spread(r_part, r, 8), bind(r_part, thread.y)
    """
    if (reduction := long_reduction(kernel, kernel.root)) is None:
        return None
    builder, target, costs = ScheduleBuilder(kernel), kernel.target, kernel.costs
    if not kernel.axes or runs_along_memory(kernel.root, reduction):
        for name in kernel.axes:
            builder.tile(name, 1)
        builder.parallelize_all()
        threads = knobs.pick("threads", threads_for(kernel, reduction), THREAD_COUNTS)
        split_between_threads(builder, reduction, threads, "thread.x")
        return builder.schedule()

    results, threads = kernel.size(kernel.axes), block_threads(target, costs)
    if results >= costs.busy_threads * target.compute_units:
        return None  # a thread for each result already fills the device
    usual = power_of_two(results, min(target.warp, threads))
    across = knobs.pick("threads_across", usual, THREAD_COUNTS[:5])
    usual = min(max(threads // across, 1), target.warp)
    down = knobs.pick("threads_down", usual, (2, *THREAD_COUNTS[:4]))
    columns = builder.collapse(kernel.axes)
    builder.tile(columns, across)
    builder.parallelize_all()
    builder.add(Bind(builder.tile(columns, 1), "thread.x"))
    split_between_threads(builder, reduction, down, "thread.y")
    return builder.schedule()
