"""Packing, which the `stage` directive asks for: copying a contraction's operand to a buffer."""

from __future__ import annotations

import itertools
from collections.abc import Sequence, Set

from xdsl.ir import Block, Operation, SSAValue

from ....dialects.core.attributes import Axes, AxesAttr
from ....dialects.core.ops import indices_of
from ....dialects.core.rewriting import insert_before, replace
from ....dialects.core.types import dtype_of, shaped
from ....dialects.index import Conditions, Expr, names_in, variable
from ....dialects.loop import AllocOp, LoadOp, NestOp, StoreOp
from ....dialects.loop.cleanup import erase_unused
from ....dialects.loop.contraction import Contraction
from ....dialects.program.schedule import Pack, Schedule, Tile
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

    Narrow weights are decoded on the way. A cast that only widens stays in the contraction.
    """
    contraction = Contraction.of(nest)
    if contraction is None:  # the nest only starts a contraction's sums, or is its epilogue
        return
    ops = contraction.staged(operand)
    names = names_in(index for op in ops for index in indices_of(op))
    used = [axis for axis in contraction.reduction.axes + nest.axes if axis[0] in names]
    axes = tuple(sorted(used, key=lambda axis: axis[0] in vector_axes))
    shape = room_for(axes, nest)

    # The last tile's vectors are padded with zeros, so that no lane computes on stale memory.
    over: list[tuple[str, Expr]] = []
    mask: list[Expr] = []
    for (name, extent), room in zip(axes, shape, strict=True):
        is_padded = name in vector_axes and extent != room
        over.append((name, room if is_padded else extent))
        if is_padded:
            mask.append(extent - variable(name) - 1)
    insert_before(nest, *stage(ops, tuple(over), shape, tuple(mask)))


def stage(
    ops: Sequence[Operation], axes: Axes, shape: Sequence[Expr], mask: Conditions
) -> tuple[AllocOp, NestOp]:
    """A buffer, and a nest that fills it with the last op's value, for the caller to insert.

    That value's users load it from the buffer. `mask` is added to the loads of the copy.
    """
    last, point = ops[-1], [variable(name) for name, _ in axes]
    dtype = (
        shaped(last.source).dtype if isinstance(last, LoadOp) else dtype_of(last.results[0].type)
    )
    buffer, clones = AllocOp.of(dtype, shape), dict[SSAValue, SSAValue]()
    body = Block([op.clone(clones) for op in ops])
    for load in (op for op in body.ops if isinstance(op, LoadOp) and mask):
        load.conditions = tuple(dict.fromkeys(load.conditions + mask))
    body.add_op(StoreOp.of(clones[last.results[0]], buffer.result, point))
    copy = NestOp(blocks=[body], over=AxesAttr(axes))
    insert_before(last, staged := LoadOp.of(buffer.result, point))
    copy.location = staged.location = last.location
    replace(last, staged.result)
    assert staged.parent is not None
    erase_unused(staged.parent)
    return buffer, copy
