"""Keeping a reduction's partial results in buffers, so that its axis can be tiled."""

from __future__ import annotations

from xdsl.ir import SSAValue

from ....dialects.core.ops import around, extents_around, require
from ....dialects.core.rewriting import insert_before
from ....dialects.core.types import dtype_of
from ....dialects.index import variable
from ....dialects.loop import AllocOp, NestOp, Reduction, StoreOp
from ....dialects.loop.cleanup import erase_unused
from ....dialects.loop.combiners import counted_once, resume, start_values
from ....dialects.loop.kinds import LoopKind
from ....dialects.loop.scalar import Body
from ....dialects.loop.summation import LONG_PRODUCT, most_terms
from ....dialects.program.schedule import Tile
from ...analysis.names import fresh
from ..nests import copy_up_to, index_names, read_results_from, room_for, strip_mine


def accumulate_in_buffers(
    nest: NestOp, reduction: Reduction, level: Tile
) -> tuple[NestOp, NestOp, Reduction]:
    """Split a nest into three, with a buffer for each value that the reduction carries.

        y[i] = f(sum(k) x[i, k])

    becomes

        s[i] = 0;  s[i] = s[i] + sum(k) x[i, k];  y[i] = f(s[i])

    Gives the first two nests, and the reduction in the second. `nest` is left as the third.
    """
    require(reduction.parent is nest.block, f"{level} can't cut a reduction inside another")
    require(not counted_once(reduction), f"{level} can't cut a reduction with an initial value")
    shape, point = room_for(nest.axes, nest), [variable(name) for name, _ in nest.axes]
    allocs = [AllocOp.of(dtype_of(type), shape) for type in reduction.result_types]
    buffers = [alloc.result for alloc in allocs]
    insert_before(nest, *allocs)

    start, unused = copy_up_to(nest, reduction)
    body = Body(start.block)
    for value, buffer in zip(start_values(unused, body, body), buffers, strict=True):
        body.insert(StoreOp.of(value.ssa, buffer, point))
    erase_unused(start.block)

    update, running = copy_up_to(nest, reduction)
    before, after = Body(before=running), Body(update.block)
    totals = resume(running, [before.load(buffer, point).ssa for buffer in buffers], after)
    for total, buffer in zip(totals, buffers, strict=True):
        after.insert(StoreOp.of(total, buffer, point))
    erase_unused(update.block)

    read_results_from(buffers, nest, reduction, point)
    return start, update, running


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
