"""The rule for any single op: elementwise arithmetic, copies, windows and short reductions."""

from __future__ import annotations

from .....dialects.core.types import shaped
from .....dialects.loop.roles import AxisRole
from .....dialects.program.schedule import Directive, Interleave, Schedule, Vectorize
from ....analysis.strides import is_aligned_along
from ...builder import ScheduleBuilder, even_piece
from ...description import KernelDescription
from ...knobs import Knobs
from ..taps import unroll_taps
from .split_reductions import unroll_short_sums


def gpu_points(kernel: KernelDescription, knobs: Knobs) -> Schedule:
    """A thread takes each vector of the result. For `y[i, j] = x[i, j] + 1`:

        fuse(i_j, i, j), tile(i_j0, i_j, 4), parallel(i_j0), vectorize(i_j, 4)

    Under a sliding window, it takes a few neighbours, which share their loads: `interleave(w, 2)`.
    """
    builder = ScheduleBuilder(kernel)
    axes = [builder.collapse(run) for run in kernel.runs]
    per_thread, in_thread = dict.fromkeys(axes, 1), list[Directive]()

    lanes = knobs.pick("lanes", _usual_lanes(kernel), (1, 2, 4, 8))
    if axes and lanes > 1 and _suits_vectors(kernel, lanes):
        per_thread[axes[-1]] = lanes
        in_thread.append(Vectorize(axes[-1], lanes))
    if sliding := [name for name in axes[:-1] if name in kernel.axes_with_role(AxisRole.SLIDING)]:
        windows = knobs.pick("across", kernel.costs.windows_per_thread, (1, 2, 3, 4, 8))
        per_thread[sliding[-1]] = even_piece(builder.size(sliding[-1]), windows)
        in_thread.append(Interleave(sliding[-1], per_thread[sliding[-1]]))

    for name, size in per_thread.items():
        builder.tile(name, size)
    builder.parallelize_all()
    builder.add(*in_thread, *(unroll_taps(kernel, knobs) or unroll_short_sums(kernel)))
    return builder.schedule()


def _usual_lanes(kernel: KernelDescription) -> int:
    """Narrow types get longer vectors, if there are still threads enough to fill the device."""
    target, op = kernel.target, kernel.root
    large = [shaped(load.source) for load in op.loads() if load.offset.names >= set(kernel.axes)]
    widest = max((type.dtype for type in (op.type, *large)), key=target.stored_bytes)
    most = kernel.size(kernel.axes) // max(kernel.costs.busy_threads * target.compute_units, 1)
    options = (n for n in target.load_lanes(widest)[:-1] if n <= most and _suits_vectors(kernel, n))
    return next(options, kernel.lanes)


def _suits_vectors(kernel: KernelDescription, lanes: int) -> bool:
    """A vector that is not aligned is moved lane by lane, and then neighbouring threads would no
    longer touch neighbours. The result decides, since every element of it is written."""
    op, run = kernel.root, kernel.runs[-1]
    return kernel.size(run) >= lanes and is_aligned_along(op.offset, run, lanes, kernel.extents)
