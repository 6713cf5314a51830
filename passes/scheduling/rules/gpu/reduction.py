"""The rule for a long reduction, such as a product of a matrix and a vector."""

from __future__ import annotations

from .....dialects.program.schedule import Schedule
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .split_reductions import across_columns, along_rows, long_reduction, runs_along_memory


def gpu_reduction(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block takes a few results, and a cluster of its threads shares the reduction of each. For
    `y[i] = sum(r) x[i, r]`, neighbouring threads read neighbours in one row:

        tile(i0, i, 4), parallel(i0), threads(128), cluster(r, 32, 1), unroll(r, 4)

    For `y[i] = sum(r) x[r, i]`, they read neighbouring columns, here two vectors of them:

        tile(i0, i, 8), parallel(i0), threads(256), cluster(r, 128, 2), unroll(r, 4)
    """
    if (reduction := long_reduction(kernel, kernel.root)) is None:
        return None
    builder, results = ScheduleBuilder(kernel), kernel.size(kernel.axes)
    # A block's results are neighbours, so it takes them from one run of axes.
    *outer, last = kernel.runs or [[]]
    if not kernel.axes or runs_along_memory(kernel.root, reduction):
        clusters = along_rows(kernel, reduction, results, kernel.size(last), knobs)
    elif results < kernel.costs.busy_threads * kernel.target.compute_units:
        clusters = across_columns(kernel, reduction, last[-1], results, kernel.size(last), knobs)
    else:
        return None  # a thread for each result already fills the device

    run = builder.collapse(last) if last else None
    for name in (name for each in outer for name in each):
        builder.tile(name, 1)
    if run is not None:
        builder.tile(run, clusters.results)
    builder.parallelize_all()
    clusters.share(kernel, builder, reduction)
    return builder.schedule()
