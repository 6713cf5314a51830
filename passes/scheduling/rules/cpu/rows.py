"""The rule for several ops that share their rows, such as those of a softmax."""

from __future__ import annotations

from xdsl.ir import BlockArgument

from .....dialects.program.schedule import Interleave, Prefetch, Schedule, Vectorize
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .vector_axis import vector_axis
from .vector_loops import VECTOR_COUNTS, has_polynomial, pick_lanes, wide_lanes


def cpu_rows(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """All ops run on one row while it is in the cache, each with vectors along an axis of its own.
    For a maximum over `r`, and then `y[i, j] = exp(x[i, j] - max[i])`:

        tile(i0, i, 1), parallel(i0),
        vectorize(r, 8), interleave(r, 32), vectorize(j, 16)
    """
    if len(kernel.ops) == 1:
        return None
    builder, costs, rows = ScheduleBuilder(kernel), kernel.costs, kernel.rows
    lanes = pick_lanes(kernel, knobs)
    axes = _vector_axes(kernel, lanes)
    along = {a: a if a in rows else builder.collapse(kernel.run_ending_in(a)) for a in axes}
    for name in rows:
        builder.tile(name, costs.row_vectors * lanes if name in axes else 1)
    builder.parallelize(knobs, kernel.operations / kernel.lanes)

    if rows and rows[-1] not in axes and (argument := _worth_prefetching(kernel)) is not None:
        builder.add(Prefetch(builder.loops[-1], argument))

    sums = knobs.pick("sums", costs.partial_sums, VECTOR_COUNTS)
    vectors = knobs.pick("vectors", 1, VECTOR_COUNTS)
    owners = {name: op for op in kernel.ops for name, _ in op.axes}
    reductions = {name: r for op in kernel.ops for r in op.reductions() for name, _ in r.axes}
    for own, axis in along.items():
        if own not in owners:
            wide = wide_lanes(kernel, reductions[own], lanes, builder.size(axis))
            builder.add(Vectorize(axis, wide), Interleave(axis, max(sums * lanes, wide)))
        elif axis in rows:
            builder.add(Vectorize(axis, lanes), Interleave(axis, costs.row_vectors * lanes))
        else:
            wide = wide_lanes(kernel, owners[own], lanes, builder.size(axis))
            builder.add(Vectorize(axis, wide), *[Interleave(axis, vectors * wide)] * (vectors > 1))
    return builder.schedule()


def _worth_prefetching(kernel: KernelDescription) -> int | None:
    """The argument whose next row can come from memory while a polynomial works on this one."""
    for op in kernel.ops:
        for scope in op.reductions() or [op]:
            if has_polynomial(scope) and (load := next(scope.loads(), None)):
                return load.source.index if isinstance(load.source, BlockArgument) else None
    return None


def _vector_axes(kernel: KernelDescription, lanes: int) -> list[str]:
    """The axes that the ops would choose for themselves, with at most one axis of the rows.

    Each row axis with vectors multiplies the copies of every op, so only the first is kept. It
    comes last, since an op follows the first directive that names one of its axes.
    """
    chosen = (
        vector_axis(op, {name: kernel.size([name]) for name, _ in op.axes}, lanes, kernel.costs)
        for op in kernel.ops
    )
    axes = list(dict.fromkeys(axis for axis in chosen if axis))
    shared = [axis for axis in axes if axis in kernel.rows]
    return [axis for axis in axes if axis not in shared] + shared[:1]
