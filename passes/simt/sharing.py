"""Sharing the points of a nest between all the threads of a block."""

from __future__ import annotations

from ...dialects import simt
from ...dialects.core.ops import derive_from, extents_around
from ...dialects.core.rewriting import insert_before, substitute
from ...dialects.core.types import shaped
from ...dialects.index import ceildiv, expr, simplify, variable
from ...dialects.loop import Access, AllocOp, ForOp, NestOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.program.schedule import Schedule, Vectorize
from ...targets.descriptions.record import Target
from ..analysis.estimates import points, size_estimate
from ..analysis.names import fresh
from ..analysis.strides import by_stride, lane_stride, stride_estimate
from ..loop.nests import index_names, move_into


def share_out(nest: NestOp, kernel: simt.KernelOp, target: Target) -> None:
    """Put the nest in a phase in which neighbouring threads touch neighbouring elements of global
    memory, so that their accesses coalesce. Each takes a vector of them where it can."""
    known, extents = extents_around(nest), dict(nest.axes)
    taken = index_names(kernel) | set(known)
    accesses = [op for op in nest.walk() if isinstance(op, Access)]
    lead = max(accesses, key=_importance)
    order = sorted(
        by_stride(lead.offset, extents), key=lambda n: stride_estimate(lead.offset, n) != 0
    )
    lanes = target.lanes(shaped(lead.memory).dtype)
    nest.axes = ()
    last = order[-1] if order else ""
    contiguous = order and lane_stride(lead.offset, last, lanes, known | extents) == 1
    if contiguous and lanes > 1 and extents[last] % lanes == 0:
        lane = fresh("v", taken)
        substitute(nest, {last: variable(last) * lanes + variable(lane)})
        nest.axes, extents[last] = ((lane, expr(lanes)),), extents[last] // lanes
        kernel.schedule = Schedule.of([Vectorize(lane, lanes), *kernel.take().data])
    axes = tuple((name, extents[name]) for name in order)
    name, count = fresh("share", taken), kernel.thread_count
    loop = ForOp.of(name, simplify(ceildiv(points(axes), count), known))
    loop.block.add_op(point := simt.PointOp.of(axes, variable(name) * count + kernel.thread_number))
    insert_before(nest, phase := simt.PhaseOp.of(loop))
    for op in (phase, loop, point):
        derive_from(op, nest)
    move_into(point.block, [nest])
    simplify_indices(loop)


def _importance(access: Access) -> tuple[bool, int]:
    """The largest buffer in global memory decides the order of the axes."""
    return not isinstance(access.memory.owner, AllocOp), size_estimate(shaped(access.memory).size)
