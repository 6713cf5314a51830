"""The rule for a map that reads along one axis and writes along another."""

from __future__ import annotations

from .....dialects.index import ONE, ZERO, Expr
from .....dialects.program.schedule import Interleave, Schedule
from ....analysis.strides import lane_stride, stride_estimate
from ...description import KernelDescription
from ...knobs import Knobs
from .vector_axis import is_gathered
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
    if (read := _axis_to_read_along(kernel)) is not None:
        return _in_registers(VectorLoops(kernel, knobs, read), kernel)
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


def _axis_to_read_along(kernel: KernelDescription) -> str | None:
    """The axis along which all loads are contiguous, if vectors along the result's would gather."""
    op, (*others, written) = kernel.root, kernel.runs
    extents, loads = dict(op.axes), list(op.loads())

    def strides(axis: str) -> list[Expr | None]:
        return [lane_stride(load.offset, axis, kernel.lanes, extents) for load in loads]

    if not kernel.target.runs_on_host or any(load.bound for load in loads):
        return None
    if op.offset.stride(written[-1]) != 1 or not any(map(is_gathered, strides(written[-1]))):
        return None
    long = (run[-1] for run in others if 2 * kernel.size(run) >= kernel.lanes)
    return next((axis for axis in long if set(strides(axis)) <= {ZERO, ONE}), None)


def _in_registers(loops: VectorLoops, kernel: KernelDescription) -> Schedule:
    """Rows are loaded as vectors, and `vectorize` transposes as many as a vector has lanes."""
    builder, written = loops.builder, loops.collapsed[kernel.runs[-1][-1]]
    line = kernel.target.line_bytes // kernel.root.type.dtype.size
    assert loops.inner is not None
    for name in loops.outer[:-1]:
        builder.tile(name, 1)
    # A task reads a few cache lines of each row, and writes a few, in squares of one line.
    for name in (loops.inner, written):
        builder.tile(name, kernel.costs.transposed_lines * line)
    builder.tile(loops.inner, line)
    return loops.finish(Interleave(written, loops.lanes))


def _crossing_axis(kernel: KernelDescription, loops: VectorLoops) -> str | None:
    """Of the first access that is strided along the vectors, the axis along which it is not."""
    for offset in (kernel.root.offset, *(load.offset for load in kernel.root.loads())):
        if loops.axis and stride_estimate(offset, loops.axis) > 1:
            contiguous = (last for last in loops.collapsed if stride_estimate(offset, last) == 1)
            return next((loops.collapsed[last] for last in contiguous), None)
    return None
