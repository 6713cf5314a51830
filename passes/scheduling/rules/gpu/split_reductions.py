"""Sharing a reduction between the threads of a block."""

from __future__ import annotations

from .....dialects.core.types import shaped
from .....dialects.graph import ComputeOp
from .....dialects.loop import LoadOp, Reduction
from .....dialects.loop.roles import AxisRole
from .....dialects.program.schedule import Bind
from ....analysis.estimates import points, size_estimate
from ....analysis.strides import by_stride, stride_estimate
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from .blocks import block_threads, power_of_two


def long_reduction(kernel: KernelDescription, op: ComputeOp) -> Reduction | None:
    """The op's only reduction, if it is over no sliding window and has work for a warp."""
    reductions = op.reductions()
    if len(reductions) != 1 or op.axes_with_role(AxisRole.SLIDING):
        return None
    (reduction,) = reductions
    is_long = size_estimate(points(reduction.axes)) >= kernel.target.warp
    return reduction if is_long and next(reduction.loads(), None) is not None else None


def runs_along_memory(op: ComputeOp, reduction: Reduction) -> bool:
    """Whether neighbours in the largest operand go into the same result."""
    offset = _largest_load(reduction).offset
    strides = {name: stride_estimate(offset, name) for name, _ in op.axes + reduction.axes}
    moving = [name for name, stride in strides.items() if stride]
    return min(moving, key=strides.__getitem__, default=None) in dict(reduction.axes)


def threads_for(kernel: KernelDescription, reduction: Reduction) -> int:
    """At least a warp, and otherwise so few that each thread has several elements."""
    target, costs = kernel.target, kernel.costs
    wanted = size_estimate(points(reduction.axes)) // costs.min_elements_per_thread
    return power_of_two(max(wanted, target.warp), block_threads(target, costs))


def split_between_threads(
    builder: ScheduleBuilder, reduction: Reduction, count: int, thread_id: str
) -> None:
    """Neighbouring threads take neighbouring elements of the largest operand."""
    axis = builder.collapse(by_stride(_largest_load(reduction).offset, dict(reduction.axes)))
    builder.add(Bind(builder.split_reduction(axis, count), thread_id))


def _largest_load(reduction: Reduction) -> LoadOp:
    return max(reduction.loads(), key=lambda load: size_estimate(shaped(load.source).size))
