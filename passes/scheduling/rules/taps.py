"""Unrolling the loops over a sliding window's taps, which every kind of processor gains by."""

from __future__ import annotations

from ....dialects.loop.roles import AxisRole
from ....dialects.program.schedule import Unroll
from ..description import KernelDescription
from ..knobs import Knobs


def unroll_taps(
    kernel: KernelDescription, knobs: Knobs, vector_axis: str | None = None
) -> list[Unroll]:
    """As many of the innermost reduced axes as stay within the limit are unrolled fully.

    A reduction that gathers its terms, as an interpolation does, counts as a window.
    """
    gathers = any(load.bound for each in kernel.root.reductions() for load in each.loads())
    if kernel.axes_with_role(AxisRole.TAP):
        most = knobs.vary(kernel.costs, "max_unrolled_taps").max_unrolled_taps
    else:
        most = kernel.costs.reduction_unroll if gathers else 0
    directives: list[Unroll] = []
    for reduction in kernel.root.reductions():
        taps = 1
        for name, extent in reversed(reduction.axes):
            taps *= extent.constant or 0
            if not 0 < taps <= most:
                break
            if name != vector_axis:
                directives.append(Unroll(name, int(extent)))
    return directives
