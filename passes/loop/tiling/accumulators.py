"""Keeping a reduction's partial results in buffers, so that its axis can be tiled."""

from __future__ import annotations

from collections.abc import Sequence, Set

from xdsl.ir import SSAValue

from ....dialects.core.attributes import Axes
from ....dialects.core.ops import around, extents_around, require
from ....dialects.core.rewriting import insert_before, substitute
from ....dialects.core.types import dtype_of
from ....dialects.index import ZERO, variable
from ....dialects.loop import AllocOp, NestOp, ReduceTupleOp, Reduction, StoreOp
from ....dialects.loop.cleanup import erase_unused
from ....dialects.loop.combiners import counted_once, resume, start_values
from ....dialects.loop.kinds import LoopKind
from ....dialects.loop.scalar import Body
from ....dialects.loop.summation import LONG_PRODUCT, most_terms
from ....dialects.program.schedule import Tile
from ...analysis.names import fresh
from ..nests import copy_up_to, index_names, read_results_from, room_for, strip_mine
from ..register_tiles.points import axes_used


def accumulate_in_buffers(
    nest: NestOp, reduction: Reduction, level: Tile, may_divide: bool
) -> tuple[list[NestOp], dict[NestOp, Reduction]]:
    """Split a nest into three, with a buffer for each value that the reduction carries.

        y[i] = f(sum(k) x[i, k])

    becomes

        s[i] = 0;  s[i] = s[i] + sum(k) x[i, k];  y[i] = f(s[i])

    Gives the first two, the second with its reduction. `nest` is left as the third.

    An online softmax has one maximum for a row, but a sum for each of its columns. With
    `may_divide`, values that lack some axes get smaller buffers, and nests of their own. Those come
    later, since the others read the values from before the update.
    """
    require(reduction.parent is nest.block, f"{level} can't cut a reduction inside another")
    require(not counted_once(reduction), f"{level} can't cut a reduction with an initial value")
    whole = [nest.axes] * len(reduction.results)
    axes = _axes_of_results(nest, reduction) if may_divide else whole
    points = [[variable(name) for name, _ in own] for own in axes]
    types = zip(reduction.result_types, axes, strict=True)
    allocs = [AllocOp.of(dtype_of(type), room_for(own, nest)) for type, own in types]
    places = [(alloc.result, point) for alloc, point in zip(allocs, points, strict=True)]
    insert_before(nest, *allocs)

    def store(copy: NestOp, values: Sequence[SSAValue], own: Axes) -> None:
        for value, place, its_axes in zip(values, places, axes, strict=True):
            if its_axes == own:
                copy.block.add_op(StoreOp.of(value, *place))
        substitute(copy, dict.fromkeys(dict(nest.axes).keys() - dict(own).keys(), ZERO))
        copy.axes = own
        erase_unused(copy.block)

    groups = sorted(dict.fromkeys(axes), key=len, reverse=True)
    starts, updates = list[NestOp](), dict[NestOp, Reduction]()
    for own in groups:
        start, unused = copy_up_to(nest, reduction)
        body = Body(start.block)
        store(start, [value.ssa for value in start_values(unused, body, body)], own)
        starts.append(start)
    for own in groups:
        update, running = copy_up_to(nest, reduction)
        so_far = [Body(before=running).load(*place).ssa for place in places]
        store(update, resume(running, so_far, Body(update.block)), own)
        updates[update] = running

    read_results_from(places, nest, reduction)
    return starts, updates


def _axes_of_results(nest: NestOp, reduction: Reduction) -> list[Axes]:
    """For each value that is carried, the nest's axes along which it varies. An axis that may be
    empty counts for all, since the others are computed at its first point."""
    if not isinstance(reduction, ReduceTupleOp):
        return [nest.axes]
    used, count = axes_used(nest), len(reduction.results)
    kept = {name for name, extent in nest.axes if not extent.constant}
    names = [
        kept.union(used.get(term, ()), used.get(initial, ()))
        for term, initial in zip(reduction.yielded, reduction.operands, strict=True)
    ]
    for _ in range(count):  # so often that a dependence gets through all the others
        through = {arg: names[arg.index % count] for arg in reduction.combiner.block.args}
        known: dict[SSAValue, Set[str]] = {**used, **through}
        for op in reduction.combiner.block.ops:
            inputs = (known.get(value, ()) for value in op.operands)
            known |= dict.fromkeys(op.results, set[str]().union(*inputs))
        names = [
            old.union(known.get(x, ())) for old, x in zip(names, reduction.combined, strict=True)
        ]
    return [tuple(axis for axis in nest.axes if axis[0] in own) for own in names]


def inline_single_point(nest: NestOp, running: Reduction) -> None:
    """A tuple's tile of one point need not be combined with the initial values first."""
    if isinstance(running, ReduceTupleOp) and all(extent == 1 for _, extent in running.axes):
        substitute(running, dict.fromkeys(dict(running.axes), ZERO))
        for result, term in zip(running.results, running.yielded, strict=True):
            result.replace_all_uses_with(term)
        for op in list(running.block.ops)[:-1]:
            op.detach()
            insert_before(running, op)
        erase_unused(nest.block)


def block_of_long_sum(reduction: Reduction, level: Tile) -> int | None:
    """How much of the tiled axis goes into a block, if the sum is long enough to need blocks.

    Without them the buffer would be one running sum, which loses digits (see `summation.py`).
    """
    known, extents = extents_around(reduction), dict(reduction.axes)
    if not reduction.is_float_sum or most_terms(extents.values(), known) <= LONG_PRODUCT:
        return None
    length = most_terms([extents.pop(level.axis)], known)
    tiles = LONG_PRODUCT // 2 // (level.step * most_terms(extents.values(), known))
    return block if (block := max(tiles, 1) * level.step) < length else None


def sum_block_by_block(nest: NestOp, running: Reduction, level: Tile, block: int) -> None:
    """Make a loop over blocks, each of which is summed from 0 and then added to the buffer."""
    (so_far,), (store,) = running.operands, nest.stores()
    running.operands, body = list[SSAValue](), Body(before=store)
    store.operands[0] = (body(so_far) + body(running.results[0])).ssa
    name = fresh(f"{level.loop}_block", index_names(around(nest)[-1]))
    strip_mine([nest], [running], level.axis, block, name, LoopKind.REDUCTION)
