"""How the rules for windows, transpositions and points begin and end."""

from __future__ import annotations

from .....dialects.core.types import shaped
from .....dialects.graph import ComputeOp
from .....dialects.loop import Reduction, Scope
from .....dialects.program.schedule import Interleave, Schedule, Vectorize
from ....analysis.strides import lane_stride
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs
from ..taps import unroll_taps
from .vector_axis import is_gathered, vector_axis

VECTOR_COUNTS = (1, 2, 4, 8)
"""The options of a knob for how many vectors are computed side by side."""

_INSTRUCTIONS = {
    f"math.{name}" for name in ("absf", "fma", "floor", "ceil", "roundeven", "copysign")
}


def pick_lanes(kernel: KernelDescription, knobs: Knobs) -> int:
    """Whole vectors by default. The tuner may try halves."""
    return knobs.pick("lanes", kernel.lanes, (kernel.lanes, max(kernel.lanes // 2, 1)))


def has_polynomial(scope: Scope) -> bool:
    """Whether its own body has a function such as `exp`."""
    return any(
        op.dialect_name() == "math" and op.name not in _INSTRUCTIONS for op in scope.block.ops
    )


def wide_lanes(
    kernel: KernelDescription, op: ComputeOp | Reduction, lanes: int, extent: int
) -> int:
    """The lanes for a body along about `extent` elements. They may fill several registers.

    LLVM splits a wide vector op by op, so the steps of a polynomial on one register alternate with
    those on the next, and hide their latency. Copies from `interleave` would run one after another.
    """
    if has_polynomial(op) or len(op.block.ops) > kernel.costs.max_fused_ops:
        wanted = lanes * kernel.costs.polynomial_vectors
    elif isinstance(op, ComputeOp) and _moves_only_bytes(op):
        wanted = kernel.target.vector_bytes
    else:
        return lanes
    fits = wanted <= min(extent, kernel.target.max_lanes or wanted)
    return max(wanted, lanes) if fits else lanes


def _moves_only_bytes(op: ComputeOp) -> bool:
    types = [op.type, *(shaped(load.source) for load in op.loads())]
    return all(type.dtype.size == 1 for type in types)


class VectorLoops:
    """A single op with each contiguous run collapsed, and an axis chosen for its vectors."""

    def __init__(self, kernel: KernelDescription, knobs: Knobs, axis: str | None = None) -> None:
        self._kernel, self._knobs = kernel, knobs
        self.builder, self.lanes = ScheduleBuilder(kernel), pick_lanes(kernel, knobs)
        sizes = {run[-1]: kernel.size(run) for run in kernel.runs}
        self.axis = axis or vector_axis(kernel.root, sizes, self.lanes, kernel.costs)
        """The op's own axis along which vectors run, if any. It may be a reduced one."""
        self.collapsed = {run[-1]: self.builder.collapse(run) for run in kernel.runs}
        """The axis that each run has become, by the run's innermost axis."""
        self.inner = self.collapsed.get(self.axis) if self.axis else None
        """The collapsed axis along which vectors run, if they run along a parallel one."""
        self.along = self.inner or (
            self.axis and self.builder.collapse(kernel.run_ending_in(self.axis))
        )
        """The collapsed axis along which vectors run, whether it is parallel or reduced."""
        self.outer = [name for name in self.collapsed.values() if name != self.inner]

    def gathers_terms(self) -> bool:
        """Whether a reduction loads lane by lane. More copies of that gain little, and are slow
        to compile."""
        op, extents = self._kernel.root, dict(self._kernel.root.axes)
        return self.axis is not None and any(
            is_gathered(lane_stride(load.offset, self.axis, self.lanes, extents))
            for reduction in op.reductions()
            for load in reduction.loads()
        )

    def finish(self, *jammed: Interleave) -> Schedule:
        """Once the loops are made: share them, vectorise, unroll and jam, and unroll the taps."""
        kernel, builder = self._kernel, self.builder
        builder.parallelize(self._knobs, kernel.operations / kernel.lanes)
        if self.along:
            builder.add(Vectorize(self.along, self.lanes))
        gone = kernel.run_ending_in(self.axis) if self.axis and not self.inner else []
        taps = unroll_taps(kernel, self._knobs, self.axis)
        builder.add(*jammed, *(each for each in taps if each.loop not in gone))
        return builder.schedule()
