"""Sharing the points of a nest between all the threads of a block."""

from __future__ import annotations

from collections.abc import Sequence, Set
from functools import partial

from ...dialects import simt
from ...dialects.core.ops import derive_from, extents_around
from ...dialects.core.rewriting import insert_before, substitute
from ...dialects.core.types import shaped
from ...dialects.index import Extents, ceildiv, expr, product, simplify, variable
from ...dialects.loop import Access, AllocOp, ForOp, NestOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.program.schedule import Collapse, Schedule, Vectorize
from ...targets.descriptions.record import Target
from ..analysis.estimates import points, size_estimate
from ..analysis.names import fresh
from ..analysis.requests import SECTOR_BYTES
from ..analysis.strides import by_stride, is_aligned_along, stride_estimate
from ..loop.nests import index_names, move_into
from ..loop.tiling.collapsing import collapse_axes


def share_out(nest: NestOp, kernel: simt.KernelOp, target: Target) -> None:
    """Put the nest in a phase in which neighbouring threads touch neighbouring elements of global
    memory, so that their accesses coalesce. Each takes a vector of them where it can."""
    known = extents_around(nest)
    taken = index_names(kernel) | set(known)
    accesses = [op for op in nest.walk() if isinstance(op, Access)]
    lead = max(accesses, key=lambda access: _importance(access, dict(nest.axes).keys()))
    order = _order_of_axes(nest, lead)
    while _is_too_short(nest, lead, order, target):
        collapse_axes([nest], Collapse(name := fresh("run", taken), *order[-2:]), flattens=False)
        order[-2:] = [name]
    extents = dict(nest.axes)
    lanes = _lanes(lead, order, kernel, target, known | extents)
    nest.axes = ()
    if lanes > 1 and (axis := _vector_axis(nest, lead, order, lanes, known | extents)):
        lane = fresh("v", taken)
        substitute(nest, {axis: variable(axis) * lanes + variable(lane)})
        nest.axes, extents[axis] = ((lane, expr(lanes)),), extents[axis] // lanes
        kernel.schedule = Schedule.of([Vectorize(lane, lanes), *kernel.take().data])
    run = extents[order[-1]].constant if len(order) > 1 else None
    if run and run < target.warp and run.bit_count() > 1:
        # With a few threads idle, each warp takes whole runs, and padding can part their banks.
        for access in accesses:
            access.conditions = (*access.conditions, run - variable(order[-1]) - 1)
        extents[order[-1]] = expr(1 << run.bit_length())

    axes = tuple((name, extents[name]) for name in order)
    name, count = fresh("share", taken), kernel.thread_count
    loop = ForOp.of(name, simplify(ceildiv(points(axes), count), known))
    loop.block.add_op(point := simt.PointOp.of(axes, variable(name) * count + kernel.thread_number))
    insert_before(nest, phase := simt.PhaseOp.of(loop))
    for op in (phase, loop, point):
        derive_from(op, nest)
    move_into(point.block, [nest])
    simplify_indices(loop)


def _importance(access: Access, axes: Set[str]) -> tuple[int, bool, int]:
    """Of the buffers that vary along most axes, the largest in global memory decides the order."""
    is_global = not isinstance(access.memory.owner, AllocOp)
    return len(axes & access.offset.names), is_global, size_estimate(shaped(access.memory).size)


def _order_of_axes(nest: NestOp, lead: Access) -> list[str]:
    """The last one changes fastest. Where the leading access has long runs along it, the order of
    those runs does not matter to it, and the store decides."""
    extents, strides = dict(nest.axes), partial(stride_estimate, lead.offset)
    order = sorted(by_stride(lead.offset, extents), key=lambda name: strides(name) != 0)
    run = size_estimate(extents[order[-1]]) if order else 0
    is_long = run * shaped(lead.memory).dtype.size >= 2 * SECTOR_BYTES
    if is_long and nest.stores() and all(strides(name) >= run for name in order[:-1]):
        return [*by_stride(nest.stores()[0].offset, order[:-1]), order[-1]]
    return order


def _is_too_short(nest: NestOp, lead: Access, order: Sequence[str], target: Target) -> bool:
    """Whether the last axis can't fill a load of a narrow type, but the one before continues it."""
    *wider, _ = target.load_lanes(shaped(lead.memory).dtype)
    if not wider or len(order) < 2:
        return False
    outer, inner = (dict(nest.axes)[name].constant for name in order[-2:])
    if not (outer and inner and inner < wider[0]):
        return False
    return is_aligned_along(lead.offset, order[-2:], 2 * inner, extents_around(lead))


def _lanes(
    lead: Access, order: Sequence[str], kernel: simt.KernelOp, target: Target, extents: Extents
) -> int:
    """A narrow type gets a longer vector, as long as that leaves one for half of the threads."""
    *wider, usual = target.load_lanes(shaped(lead.memory).dtype)
    most = 2 * size_estimate(product(extents[name] for name in order)) // kernel.thread_count
    options = (
        n for n in wider if order and n <= most and _is_in_vectors(lead, order[-1], n, extents)
    )
    return next(options, usual)


def _is_in_vectors(access: Access, axis: str, lanes: int, extents: Extents) -> bool:
    return extents[axis] % lanes == 0 and is_aligned_along(access.offset, [axis], lanes, extents)


def _vector_axis(
    nest: NestOp, lead: Access, order: Sequence[str], lanes: int, extents: Extents
) -> str | None:
    """Vectors run along the leading access if it is aligned. If not, neighbouring threads take
    its neighbours, and each may gather a vector along another axis, to store at once."""
    suits = partial(_is_in_vectors, lanes=lanes, extents=extents)
    if order and suits(lead, order[-1]):
        return order[-1]
    # Where the runs overlap, as under a window, a warp had better take neighbouring ones.
    run = size_estimate(extents[order[-1]]) if order else 0
    apart = [axis for axis in order[:-1] if stride_estimate(lead.offset, axis) >= run]
    return next((axis for store in nest.stores() for axis in apart if suits(store, axis)), None)
