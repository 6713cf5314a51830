"""The rule for several ops that share their rows, such as those of a softmax."""

from __future__ import annotations

from .....dialects.program.schedule import Schedule
from ....analysis.estimates import points, size_estimate
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .split_reductions import (
    Clusters,
    across_columns,
    along_rows,
    long_reduction,
    runs_along_memory,
    unroll_short_sums,
)


def gpu_rows(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A block takes one row, or several short ones. A cluster of its threads shares each reduction,
    and all of them share the other ops:

        tile(i0, i, 4), parallel(i0), threads(128), cluster(r, 32, 1), unroll(r, 4)

    If the rows are very short, or are many and strided, a thread takes each:

        tile(i0, i, 1), parallel(i0)
    """
    if len(kernel.ops) == 1:
        return None
    builder, clusters = ScheduleBuilder(kernel), _clusters(kernel, knobs)
    for name in kernel.rows:
        builder.tile(name, clusters.results if clusters and name == kernel.rows[-1] else 1)
    builder.parallelize_all()
    if clusters is not None:
        reductions = filter(None, (long_reduction(kernel, op) for op in kernel.ops))
        clusters.share(kernel, builder, *reductions)
        builder.add(*unroll_short_sums(kernel))
    return builder.schedule()


def _clusters(kernel: KernelDescription, knobs: Knobs) -> Clusters | None:
    """Those that suit the longest reduction."""
    long = [(op, reduction) for op in kernel.ops if (reduction := long_reduction(kernel, op))]
    if not long:
        return None
    op, reduction = max(long, key=lambda pair: size_estimate(points(pair[1].axes)))
    rows, target = kernel.size(kernel.rows), kernel.target
    most = min(kernel.size(kernel.rows[-1:]), _rows_in_local_memory(kernel))
    if runs_along_memory(op, reduction) or not kernel.rows:
        return along_rows(kernel, reduction, rows, most, knobs)
    # Without shuffles, sharing a row takes many barriers, so fewer rows are enough.
    enough = kernel.costs.busy_threads if target.subgroup_size else target.warp
    if rows < enough * target.compute_units:
        return across_columns(kernel, reduction, kernel.rows[-1], rows, most, knobs)
    return None


def _rows_in_local_memory(kernel: KernelDescription) -> int:
    """For how many rows a block can keep what one op leaves for the next."""
    stored = sum(
        kernel.target.stored_bytes(op.type.dtype)
        * size_estimate(points(tuple(axis for axis in op.axes if axis[0] not in kernel.rows)))
        for op in kernel.ops[:-1]
    )
    room = kernel.target.local_bytes * kernel.costs.rows_share_of_local_memory
    return max(int(room) // max(stored, 1), 1)
