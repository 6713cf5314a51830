"""The rule for several ops that share their rows, such as those of a softmax."""

from __future__ import annotations

from .....dialects.program.schedule import Schedule
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .blocks import THREAD_COUNTS
from .split_reductions import long_reduction, runs_along_memory, split_between_threads, threads_for


def gpu_rows(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block takes each row, and its threads share the reductions:

        tile(i0, i, 1), parallel(i0), spread(r_part, r, 64), bind(r_part, thread.x)

    If the rows are short, or are many and strided, a thread takes each:

        tile(i0, i, 1), parallel(i0)
    """
    if len(kernel.ops) == 1:
        return None
    builder, target = ScheduleBuilder(kernel), kernel.target
    for name in kernel.rows:
        builder.tile(name, 1)
    builder.parallelize_all()
    long = [(op, reduction) for op in kernel.ops if (reduction := long_reduction(kernel, op))]
    few_rows = kernel.size(kernel.rows) < target.warp * target.compute_units
    if long and (few_rows or runs_along_memory(*long[0])):
        usual = max(threads_for(kernel, reduction) for _, reduction in long)
        threads = knobs.pick("threads", usual, THREAD_COUNTS)
        for _, reduction in long:
            split_between_threads(builder, reduction, threads, "thread.x")
    return builder.schedule()
