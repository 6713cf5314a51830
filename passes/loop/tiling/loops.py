"""Making the loops of the `tile` directives, from the outside in."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from ....dialects.core.ops import extents_around, require
from ....dialects.core.rewriting import insert_before, substitute
from ....dialects.index import ceildiv, minimum, simplify, variable
from ....dialects.loop import ForOp, NestOp, Reduction
from ....dialects.loop.kinds import LoopKind
from ....dialects.program.schedule import Cyclic, Pack, Tile
from ..nests import index_names, move_into, set_extent, strip_mine
from .accumulators import (
    accumulate_in_buffers,
    block_of_long_sum,
    inline_single_point,
    sum_block_by_block,
)
from .packing import pack_operand
from .sharing import buffers_between, shrink_into
from .trimming import trim_by_data


@dataclass(frozen=True)
class Tiler:
    packs: Sequence[Pack]
    vector_axes: Set[str]

    def tile(
        self,
        nests: Sequence[NestOp],
        levels: Sequence[Tile],
        running: Mapping[NestOp, Reduction] | None = None,
    ) -> None:
        """Apply the first level to neighbouring nests, and then the other levels inside it.

        `running` has the reduction of each nest, if they already accumulate in buffers.
        """
        if not levels:
            for nest in nests:
                if running is not None:
                    inline_single_point(nest, running[nest])
            return
        level = levels[0]
        groups = _groups_that_share(nests, level.axis)
        if len(groups) > 1:
            for group in groups:
                self.tile(group, levels, running)
            return

        if level.axis in dict(nests[0].axes):
            _tile_parallel_axis(nests, level)
        elif found := [each for each in nests[0].reductions() if level.axis in dict(each.axes)]:
            if running is None:
                running = self._start_accumulating(nests[0], found[0], levels)
                nests = list(running)
                trim_by_data(running, level.axis)
            scopes = [running[nest] for nest in nests]
            has_axis = level.axis in dict(scopes[0].axes)
            require(has_axis, f"{level} can't cut a reduction inside another")
            strip_mine(nests, scopes, level.axis, level.step, level.loop, LoopKind.REDUCTION)
        for pack in self.packs:
            if pack.loop == level.loop and level.loop in extents_around(nests[-1]):
                pack_operand(nests[-1], pack.operand, self.vector_axes)
        self.tile(nests, levels[1:], running)

    def _start_accumulating(
        self, nest: NestOp, reduction: Reduction, levels: Sequence[Tile]
    ) -> dict[NestOp, Reduction]:
        """A long sum gets two levels of buffers: one for the total, and one for a block."""
        if block := block_of_long_sum(reduction, levels[0]):
            ((nest, reduction),) = self._take_out(nest, reduction, levels).items()
            sum_block_by_block(nest, reduction, levels[0], block)
        return self._take_out(nest, reduction, levels)

    def _take_out(
        self, nest: NestOp, reduction: Reduction, levels: Sequence[Tile]
    ) -> dict[NestOp, Reduction]:
        """Give the reduction a nest of its own, and tile what comes before and after that."""
        is_last = index_names(nest).isdisjoint(level.axis for level in levels[1:])
        starts, updates = accumulate_in_buffers(nest, reduction, levels[0], may_divide=is_last)
        for each in (*starts, nest):
            self.tile([each], levels[1:])
        return updates


def _groups_that_share(nests: Sequence[NestOp], axis: str) -> list[list[NestOp]]:
    """Neighbours that have the parallel axis go together, and each other nest goes alone."""
    groups: list[list[NestOp]] = []
    for has_axis, group in itertools.groupby(nests, lambda nest: axis in dict(nest.axes)):
        members = list(group)
        groups += [members] if has_axis else [[nest] for nest in members]
    return groups


def _tile_parallel_axis(nests: Sequence[NestOp], level: Tile) -> None:
    private = buffers_between(nests, level)
    if isinstance(level, Cyclic):
        return _distribute_cyclically(nests, level)
    loop = strip_mine(nests, nests, level.axis, level.step, level.loop, LoopKind.SERIAL)
    for buffer, dim in private.items():
        shrink_into(loop, buffer, dim, level.step)


def _distribute_cyclically(nests: Sequence[NestOp], level: Cyclic) -> None:
    """nest [i: 64] { f(i) } -> for [i0: 16] { nest [i: 4] { f(i * 16 + i0) } }"""
    extent, first = dict(nests[0].axes)[level.axis], variable(level.loop)
    loop = ForOp.of(level.loop, simplify(minimum(level.step, extent), extents_around(nests[0])))
    loop.location = nests[0].location
    insert_before(nests[0], loop)
    move_into(loop.block, nests)
    for nest in nests:
        for op in nest.block.ops:
            substitute(op, {level.axis: variable(level.axis) * level.step + first})
        own = simplify(ceildiv(extent - first, level.step), extents_around(nest))
        set_extent(nest, level.axis, own)
