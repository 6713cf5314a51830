from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.core.attributes import IndexAttr, NumberAttr
from ...dialects.core.ops import extents_around
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.types import BufferType, shaped
from ...dialects.index import LANE, ONE, Expr, bounds, names_in
from ...dialects.loop import ForOp, LoadOp, WindowOp
from ...dialects.program import Kernel
from ...targets.descriptions.costs import costs_of
from ..base import KernelPass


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
        if masked := [op for op in kernel.walk() if isinstance(op, LoadOp) and op.conditions]:
            rewrite_ops(masked, [LoadThroughWindow(masked, costs_of(module).max_window_elements)])


class LoadThroughWindow(RewritePattern):
    """for c { load x[start + c] if mask } -> w = window x at start when mask; for c { load w[c] }

    Loads of the same row share one window, which is wide enough for all of them.
    """

    def __init__(self, loads: list[LoadOp], max_elements: int) -> None:
        self.max_elements = max_elements
        self.reads = {load: read for load in loads if (read := _read_of(load, max_elements))}
        self.spans: dict[_Row, range] = {}
        self.windows: dict[_Row, WindowOp] = {}
        for read in self.reads.values():
            span = self.spans.get(read.row, read.span)
            start, stop = min(span.start, read.span.start), max(span.stop, read.span.stop)
            self.spans[read.row] = range(start, stop)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LoadOp, rewriter: PatternRewriter) -> None:
        read = self.reads.get(op)
        if read is None or len(span := self.spans[read.row]) > self.max_elements:
            return
        if (row := read.row) not in self.windows:
            type = BufferType.of(shaped(row.source).dtype, [len(span)])
            start = IndexAttr(row.start + span.start)
            window = WindowOp([row.source], [type], position=start, when=op.mask, fill=row.fill)
            self.windows[row] = rewriter.insert(window, InsertPoint.before(row.loop))
        index = read.offset - span.start
        rewriter.replace(op, LoadOp.of(self.windows[row].result, [index], lanes=op.lanes))


@dataclass(frozen=True)
class _Row:
    """The elements of `source` near the offset `start`, under a mask that `loop` can't change."""

    loop: ForOp
    source: SSAValue
    start: Expr
    mask: frozenset[Expr]
    fill: NumberAttr


@dataclass(frozen=True)
class _Read:
    row: _Row
    offset: Expr
    """From the row's start."""
    span: range
    """The values that the offset takes."""


def _read_of(load: LoadOp, max_elements: int) -> _Read | None:
    """The load as a read of a row, for as many of the loops around it as its mask ignores."""
    masked_by = names_in(load.conditions)
    if LANE in masked_by or load.bound:
        return None
    extents = {**extents_around(load), LANE: ONE * (load.lanes or 1)}
    whole, inner, found = load.offset, {LANE}, None
    constant, fill = whole.constant_term, load.fill or NumberAttr.of(0)
    loop = load.parent_op()
    while isinstance(loop, ForOp) and loop.variable not in masked_by:
        inner.add(loop.variable)
        varying = whole.part_with(inner)
        low, high = bounds(varying, extents)
        if low < 0 or high >= max_elements or loop.is_ancestor(load.source.owner):
            break
        row = _Row(loop, load.source, whole - varying - constant, frozenset(load.conditions), fill)
        found = _Read(row, varying + constant, range(constant, constant + int(high) + 1))
        loop = loop.parent_op()
    return found
