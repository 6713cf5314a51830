"""The rule for any single op: elementwise arithmetic, copies and reductions."""

from __future__ import annotations

from .....dialects.program.schedule import Interleave, Schedule
from ....analysis.strides import stride_estimate
from ....graph.fusion.measures import moved_load
from ...description import KernelDescription
from ...knobs import Knobs
from .vector_loops import VECTOR_COUNTS, VectorLoops, wide_lanes


def cpu_points(kernel: KernelDescription, knobs: Knobs) -> Schedule:
    """Vectors along the cheapest axis, and a loop for each other one. For `y[i, j] = x[i, j] + 1`:

        fuse(i_j, i, j), tile(i_j0, i_j, 2048), parallel(i_j0), vectorize(i_j, 8)

    and, with several partial sums, for `y[i] = sum(r) x[i, r]`:

        tile(i0, i, 1), parallel(i0), vectorize(r, 8), interleave(r, 32)
    """
    loops = VectorLoops(kernel, knobs)
    builder, reduces = loops.builder, bool(kernel.root.reductions())
    for name in loops.outer:
        builder.tile(name, 1)

    gains = (reduces and not loops.gathers_terms()) or _is_padded_copy(kernel, loops.axis)
    vectors = knobs.pick("vectors", kernel.costs.partial_sums if gains else 1, VECTOR_COUNTS)
    if loops.inner and not (reduces or gains):
        loops.lanes = wide_lanes(kernel, kernel.root, loops.lanes, builder.size(loops.inner))
    if loops.inner and reduces:
        builder.tile(loops.inner, vectors * loops.lanes)
    elif loops.inner:
        task = knobs.vary(kernel.costs, "task_elements").task_elements
        if builder.may_exceed(loops.inner, task):
            builder.tile(loops.inner, task)
    if loops.along and vectors > 1:
        return loops.finish(Interleave(loops.along, vectors * loops.lanes))
    return loops.finish()


def _is_padded_copy(kernel: KernelDescription, axis: str | None) -> bool:
    """Several vectors of such a copy share the work on their masks."""
    load = moved_load(kernel.root)
    if load is None or axis is None:
        return False
    return bool(load.conditions) and stride_estimate(load.offset, axis) == 1
