from collections import defaultdict
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.core.attributes import IndexAttr, NumberAttr
from ...dialects.core.ops import extents_around
from ...dialects.core.rewriting import insert_before, replace
from ...dialects.core.types import BufferType, shaped
from ...dialects.index import LANE, ONE, Expr, bounds, names_in
from ...dialects.loop import ForOp, LoadOp, WindowOp
from ...dialects.program import Kernel
from ..base import KernelPass

MAX_WINDOW = 1 << 14
"""A window that is masked out reads a constant row of its size, in elements."""


@dataclass(frozen=True)
class HoistMasks(KernelPass):
    """Test a load's mask before the loops in which it can't change. This makes padding free.

        loop.for [c: 64] { %v = loop.load %x[h - 1, c] if 1 <= h : f32 }

    becomes

        %row = loop.window %x position h * 64 - 64 when 1 <= h fill 0 : buffer f32[64]
        loop.for [c: 64] { %v = loop.load %row[c] : f32 }
    """

    name = "hoist-masks"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        groups: dict[_Row, list[tuple[LoadOp, Expr, int]]] = defaultdict(list)
        for op in kernel.walk():
            if isinstance(op, LoadOp) and op.conditions and (found := _split(op)) is not None:
                groups[found[0]].append((op, *found[1:]))
        for row, loads in groups.items():
            first = min(offset.constant_term for _, offset, _ in loads)
            size = max(last for _, _, last in loads) - first + 1
            if size > MAX_WINDOW:
                continue
            type = BufferType.of(shaped(row.source).dtype, [size])
            window = WindowOp(
                [row.source],
                [type],
                position=IndexAttr(row.start + first),
                when=loads[0][0].mask,
                fill=row.fill,
            )
            insert_before(row.loop, window)
            for load, offset, _ in loads:
                plain = LoadOp.of(window.result, [offset - first], lanes=load.lanes)
                insert_before(load, plain)
                replace(load, plain.result)


@dataclass(frozen=True)
class _Row:
    loop: ForOp
    source: SSAValue
    start: Expr
    mask: frozenset[Expr]
    fill: NumberAttr


def _split(load: LoadOp) -> tuple[_Row, Expr, int] | None:
    """The row that the load reads in the loops that its mask ignores, its offset from the row's
    start, and the largest value of that offset."""
    masked_by = names_in(load.conditions)
    if LANE in masked_by or load.bound:
        return None
    extents = {**extents_around(load), LANE: ONE * (load.lanes or 1)}
    position, inner, found = load.offset, {LANE}, None
    parent = load.parent_op()
    while isinstance(parent, ForOp) and parent.variable not in masked_by:
        inner.add(parent.variable)
        offset = position.part_with(inner)
        low, high = bounds(offset, extents)
        defined_outside = not parent.is_ancestor(load.source.owner)
        if low < 0 or high >= MAX_WINDOW or not defined_outside:
            break
        start, fill = position - offset - position.constant_term, load.fill or NumberAttr.of(0)
        row = _Row(parent, load.source, start, frozenset(load.conditions), fill)
        found = row, offset + position.constant_term, int(high) + position.constant_term
        parent = parent.parent_op()
    return found
