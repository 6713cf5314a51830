"""Packing, which the `stage` directive asks for: copying a contraction's operand to a buffer."""

from __future__ import annotations

import itertools
from collections.abc import Set

from xdsl.ir import Block

from ....dialects.core.attributes import AxesAttr
from ....dialects.core.rewriting import insert_before, replace
from ....dialects.core.types import shaped
from ....dialects.index import Expr, variable
from ....dialects.loop import AllocOp, LoadOp, NestOp, StoreOp
from ....dialects.loop.contraction import Contraction
from ....dialects.program.schedule import Pack, Schedule, Tile
from ...analysis.strides import axes_of
from ..nests import room_for


def divide_packing(schedule: Schedule) -> tuple[list[Pack], list[Pack]]:
    """The directives that `tile` applies, and those that are left for `stage-locally`.

    The second are at or inside a loop of threads, where a whole block shares one copy.
    """
    made = [level.loop for level in schedule.all(Tile)]
    blocks, threads = schedule.bound(threads=False), schedule.bound(threads=True)
    # Blocks share no memory, so a copy between two loops of blocks moves inside both.
    inner: dict[str, str] = {}
    for outer, following in reversed(list(itertools.pairwise(made))):
        if outer in blocks and following in blocks:
            inner[outer] = inner.get(following, following)
    packs = [Pack(inner.get(pack.loop, pack.loop), pack.operand) for pack in schedule.all(Pack)]
    outside_threads = set(itertools.takewhile(lambda loop: loop not in threads, made))
    return (
        [pack for pack in packs if pack.loop in outside_threads],
        [pack for pack in packs if pack.loop not in outside_threads],
    )


def pack_operand(nest: NestOp, operand: int, vector_axes: Set[str]) -> None:
    """Copy what the nest reads of one operand to a buffer, in the order in which it is read.

        c[m, n] = sum(k) a[m, k] * b[k, n0 * 16 + n]

    becomes

        panel[k, n] = b[k, n0 * 16 + n];  c[m, n] = sum(k) a[m, k] * panel[k, n]

    The buffer has the operand's own element type: a cast that widens it stays in the contraction.
    """
    contraction = Contraction.of(nest)
    if contraction is None:  # the nest only starts a contraction's sums, or is its epilogue
        return
    load = contraction.operands[operand]
    used = [axis for axis in contraction.reduction.axes + nest.axes if axis[0] in axes_of(load)]
    axes = tuple(sorted(used, key=lambda axis: axis[0] in vector_axes))
    shape = room_for(axes, nest)
    insert_before(nest, buffer := AllocOp.of(shaped(load.source).dtype, shape))
    point = [variable(name) for name, _ in axes]

    # The last tile's vectors are padded with zeros, so that no lane computes on stale memory.
    over: list[tuple[str, Expr]] = []
    mask = list(load.conditions)
    for (name, extent), room in zip(axes, shape, strict=True):
        is_padded = name in vector_axes and extent != room
        over.append((name, room if is_padded else extent))
        if is_padded:
            mask.append(extent - variable(name) - 1)
    read = LoadOp.of(load.source, load.indices, tuple(mask), load.fill)
    body = Block([read, StoreOp.of(read.result, buffer.result, point)])
    insert_before(nest, copy := NestOp(blocks=[body], over=AxesAttr(tuple(over))))
    insert_before(load, packed := LoadOp.of(buffer.result, point))
    copy.location = read.location = packed.location = load.location
    replace(load, packed.result)
