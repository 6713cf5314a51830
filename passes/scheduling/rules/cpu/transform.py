"""The rule for a small fixed transform, such as Winograd's."""

from __future__ import annotations

from .....dialects.loop.roles import AxisRole, Role
from .....dialects.program.schedule import Interleave, Schedule, Vectorize
from ...builder import ScheduleBuilder
from ...description import KernelDescription
from ...knobs import Knobs


def cpu_transform(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """All outputs of one transform are computed together, with vectors along the channels.
    For `transform [t: batch, a: output, b: output, c: column]`:

        tile(t0, t, 1), parallel(t0), vectorize(c, 8), interleave(a, 6), interleave(b, 6)
    """
    outputs = kernel.axes_with_role(AxisRole.OUTPUT)
    others = [name for name, _ in kernel.root.axes if name not in outputs]
    if not (kernel.has_role(Role.TRANSFORM) and outputs and others):
        return None
    # A single channel leaves no axis with that role.
    channels = (kernel.axes_with_role(AxisRole.COLUMN) or others)[-1]
    builder = ScheduleBuilder(kernel)
    for name in others:
        if name != channels:
            builder.tile(name, 1)
    work = kernel.operations / kernel.lanes / kernel.costs.transform_ops_per_instruction
    builder.parallelize(knobs, work)
    builder.add(Vectorize(channels, kernel.lanes))
    builder.add(*(Interleave(name, builder.size(name)) for name in outputs))
    return builder.schedule()
