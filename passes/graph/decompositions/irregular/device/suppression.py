"""Non-maximum suppression. All blocks sort the boxes, and then one takes each class.

It tries a word's worth of candidates at a time. Its threads compare them with the kept boxes and
with one another, which gives each candidate a mask of its rivals. One thread then chooses.
"""

from __future__ import annotations

from collections.abc import Sequence

from ......dialects import graph
from ......dialects.core.dtypes import DType
from ......dialects.index import Expr, ceildiv, minimum
from ......dialects.loop.scalar import Value
from ..loops import Buffer, Loops, Subscript, counted
from ..sorting import key_type
from ..suppression import Box, candidate_key, least_score
from .blocks import Grid
from .sorting import Record, Rows, sort_rows

_WORD = 32
"""The bits of a mask."""


def suppress(
    op: graph.SuppressOp,
    loops: Loops,
    result: Buffer,
    boxes: Buffer,
    scores: Buffer,
    thresholds: Buffer,
) -> None:
    grid, (batch, classes, length), limit = Grid(loops), scores.shape, result.shape[2]
    key = key_type(scores.dtype)
    order = loops.argument(grid.position_type, [batch * classes, length])

    def key_at(row: Expr, i: Expr) -> Value:
        return candidate_key(scores[row // classes, row % classes, i], least_score(thresholds))

    def deliver(row: Expr, place: Subscript, record: Record) -> None:
        order[row, place] = record.index.where(record.key.equals(key.highest), -1)

    with loops.when(limit - 1):
        sort_rows(grid, Rows.of_keys(grid, batch * classes, length, key, key_at), length, deliver)
        with grid.blocks(b=batch, c=classes) as (b, c):
            own = order.part(b * classes + c), result.part(b, c), boxes.part(b)
            _Class(op, grid, *own, thresholds).emit()


class _Class:
    """The work of one block. `order` lists the candidates, best first, and then has -1."""

    def __init__(
        self,
        op: graph.SuppressOp,
        grid: Grid,
        order: Buffer,
        chosen: Buffer,
        boxes: Buffer,
        thresholds: Buffer,
    ) -> None:
        self.op, self.grid, self.loops = op, grid, grid.loops
        self.order, self.chosen, self.boxes, self.thresholds = order, chosen, boxes, thresholds
        (self.length,), (self.limit,) = order.shape, chosen.shape
        self.shares = min(max(grid.threads // _WORD, 1), _WORD)
        """So many threads share the comparisons of one candidate."""
        self.rivals = self.loops.local(DType.i32, self.shares, _WORD)
        self.taken = self.loops.local(grid.position_type)

    def emit(self) -> None:
        """All threads must reach each barrier, so the loop runs on when the class is done."""
        grid, loops = self.grid, self.loops
        with grid.each(1):
            self.taken[()] = 0
        with loops.serial("word", ceildiv(self.length, _WORD)) as word:
            self._find_rivals(word * _WORD)
            self._choose(word * _WORD)
        with (
            grid.each(grid.threads) as thread,
            loops.let("kept", self.taken[()], self.limit) as kept,
            loops.serial("i", ceildiv(self.limit - kept - thread, grid.threads)) as i,
        ):
            self.chosen[kept + i * grid.threads + thread] = -1

    def _find_rivals(self, first: Expr) -> None:
        """A candidate's mask has the bits of the earlier ones that would suppress it. It has its
        own bit if a kept box does."""
        loops, shares, one = self.loops, self.shares, self.loops.number(1, DType.i32)
        with self.grid.each(shares * _WORD) as i:
            share, own = i // _WORD, i % _WORD
            self.rivals[share, own] = one << loops.index(own).cast(DType.i32)
            with (
                loops.when(self.length - 1 - first - own),
                loops.let("kept", self.taken[()], self.limit - 1) as kept,
                loops.let("box", self.order[first + own], self.length - 1) as index,
            ):
                box = Box.of(self.boxes.part(index), self.op.kind.data)

                def with_rival(mask: Value, other: Value, bit: Expr) -> Value:
                    overlap = box.overlap(Box.of(self.boxes.part(other), self.op.kind.data))
                    is_covered = counted(overlap > self.thresholds[0], DType.i32)
                    return mask | (is_covered << loops.index(bit).cast(DType.i32))

                def among_kept(n: Expr, mask: Value) -> Value:
                    return with_rival(mask, self.chosen[n * shares + share], own)

                def among_earlier(n: Expr, mask: Value) -> Value:
                    return with_rival(
                        mask, self.order[first + n * shares + share], n * shares + share
                    )

                mask = loops.fold("n", ceildiv(kept - share, shares), one.like(0), among_kept)
                mask = loops.fold("n", ceildiv(own - share, shares), mask, among_earlier)
                self.rivals[share, own] = mask

    def _choose(self, first: Expr) -> None:
        grid, loops = self.grid, self.loops

        def try_box(own: Expr, state: Sequence[Value]) -> list[Value]:
            kept_bits, taken = state
            bit = kept_bits.like(1) << loops.index(own).cast(DType.i32)
            rivals = loops.fold(
                "share", self.shares, bit.like(0), lambda i, mask: mask | self.rivals[i, own]
            )
            is_kept = (rivals & (kept_bits | bit)).equals(0) & (taken < grid.position(self.limit))
            with grid.only_if(is_kept):
                self.chosen[taken] = self.order[first + own].cast(DType.i64)
            return [
                kept_bits.where(is_kept, kept_bits | bit),
                taken + counted(is_kept, taken.dtype),
            ]

        with (
            grid.each(1),
            grid.only_if((self.order[first] > -1) & (self.taken[()] < grid.position(self.limit))),
        ):
            start = [loops.number(0, DType.i32), self.taken[()]]
            count = minimum(_WORD, self.length - first)
            self.taken[()] = loops.fold_all("own", count, start, try_box)[1]
