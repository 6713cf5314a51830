"""The rule for several ops that share their rows, such as those of a softmax."""

from __future__ import annotations

from .....dialects.graph import ComputeOp
from .....dialects.program.schedule import Interleave, Schedule, Vectorize
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from .vector_axis import vector_axis
from .vector_loops import VECTOR_COUNTS, pick_lanes


def cpu_rows(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """All ops run on one row while it is in the cache, each with vectors along an axis of its own.
    For a maximum over `r`, and then `y[i, j] = exp(x[i, j] - max[i])`:

        tile(i0, i, 1), parallel(i0),
        vectorize(r, 8), interleave(r, 32), vectorize(j, 8), interleave(j, 16)
    """
    if len(kernel.ops) == 1:
        return None
    builder, costs, rows = ScheduleBuilder(kernel), kernel.costs, kernel.rows
    lanes = pick_lanes(kernel, knobs)
    axes = _vector_axes(kernel, lanes)
    for name in rows:
        builder.tile(name, costs.row_vectors * lanes if name in axes else 1)
    builder.parallelize(knobs, kernel.operations / kernel.lanes)

    sums = knobs.pick("sums", costs.partial_sums, VECTOR_COUNTS)
    polynomials = knobs.pick("vectors", costs.polynomial_vectors, VECTOR_COUNTS)
    parallel = {name for op in kernel.ops for name, _ in op.axes}
    with_polynomial = {name for op in kernel.ops if _has_polynomial(op) for name, _ in op.axes}
    for axis in axes:
        builder.add(Vectorize(axis, lanes))
        if axis not in parallel:
            builder.add(Interleave(axis, sums * lanes))
        elif axis in rows:
            builder.add(Interleave(axis, costs.row_vectors * lanes))
        elif axis in with_polynomial and polynomials > 1:
            builder.add(Interleave(axis, polynomials * lanes))
    return builder.schedule()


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


def _has_polynomial(op: ComputeOp) -> bool:
    """`expand-math` makes one of each op of the `math` dialect."""
    return any(each.dialect_name() == "math" for each in op.block.ops)
