"""A contraction's multiply-adds and loads, read off its register tile before any code is made."""

from __future__ import annotations

import math

from ...dialects.core.ops import extents_around
from ...dialects.index import largest
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.roles import AxisRole
from ...dialects.program import Kernel
from ...dialects.program.schedule import Interleave, Schedule, Unroll, Vectorize
from ...passes.analysis.strides import axes_of, lane_stride
from ...passes.loop.nests import nests_of
from ..profiling.intensity import Counts


def in_register_tile(kernel: Kernel) -> Counts:
    """What the hottest loop in LLVM IR will have, for a kernel that has been through `tile`.

    `vectorize` copies each op once for each point of the tile's axes that it depends on. The counts
    are 0 where that is not the whole story: with gathers, or with unrolled taps that share loads.
    """
    found = [each for nest in nests_of(kernel) if (each := Contraction.of(nest))]
    if len(found) != 1 or kernel.schedule is None:
        return Counts()
    return _counts(found[0], kernel.schedule)


def _counts(contraction: Contraction, schedule: Schedule) -> Counts:
    nest, known = contraction.op, extents_around(contraction.op) | contraction.extents
    vectors = next((each for each in schedule.all(Vectorize) if each.axis in dict(nest.axes)), None)
    unrolled = {each.loop for each in schedule.all(Unroll)}
    if vectors is None or not unrolled.isdisjoint(nest.axes_with_role(AxisRole.TAP)):
        return Counts()
    for load in contraction.operands:
        if lane_stride(load.offset, vectors.axis, vectors.lanes, known) not in (0, 1):
            return Counts()

    jammed = {vectors.axis: vectors.lanes} | {j.axis: j.count for j in schedule.all(Interleave)}
    copies: dict[str, int] = {}
    for name, extent in nest.axes:
        wanted = jammed.get(name, 1)
        points = min(wanted, largest(extent, known) or wanted)
        copies[name] = -(-points // vectors.lanes) if name == vectors.axis else points
    loads = (math.prod(copies.get(name, 1) for name in axes_of(x)) for x in contraction.operands)
    return Counts(math.prod(copies.values()), sum(loads))
