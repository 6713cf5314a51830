"""The rule for a map that reads along one axis and writes along another."""

from __future__ import annotations

from .....dialects.program.schedule import Schedule
from ....analysis.strides import stride_estimate
from ...description import KernelDescription
from ...knobs import Knobs
from .vector_loops import VectorLoops


def cpu_transposition(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """It goes by squares, so that each cache line of either side is fetched once.
    For `y[i, j] = x[j, i]`:

        tile(i0, i, 16), tile(j0, j, 64), tile(j1, j, 16), tile(i1, i, 1),
        parallel(i0), parallel(j0), vectorize(j, 8)
    """
    op = kernel.root
    if op.reductions() or len(kernel.runs) < 2:
        return None
    loops = VectorLoops(kernel, knobs)
    if not (loops.inner and (crossing := _crossing_axis(kernel, loops))):
        return None
    line = kernel.target.line_bytes // op.type.dtype.size
    for name in loops.outer:
        loops.builder.tile(name, line if name == crossing else 1)
    loops.builder.tile(loops.inner, kernel.costs.transposed_lines * line)
    # With a power of two for a stride, more rows than this would evict one another.
    loops.builder.tile(loops.inner, line)
    loops.builder.tile(crossing, 1)
    return loops.finish()


def _crossing_axis(kernel: KernelDescription, loops: VectorLoops) -> str | None:
    """Of the first access that is strided along the vectors, the axis along which it is not."""
    for offset in (kernel.root.offset, *(load.offset for load in kernel.root.loads())):
        if loops.axis and stride_estimate(offset, loops.axis) > 1:
            contiguous = (last for last in loops.collapsed if stride_estimate(offset, last) == 1)
            return next((loops.collapsed[last] for last in contiguous), None)
    return None
