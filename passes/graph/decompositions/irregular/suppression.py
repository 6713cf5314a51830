"""Non-maximum suppression: taking a class's boxes best first, until enough are kept."""

from __future__ import annotations

from dataclasses import dataclass

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.graph.kinds import BoxKind
from .....dialects.index import ZERO, Expr, ceildiv, minimum
from .....dialects.loop.kinds import Combiner
from .....dialects.loop.scalar import Value
from .loops import Buffer, Loops, Shares, counted
from .selection import BLOCK, Selection
from .sorting import Records, key_type, sort_key

_FIRST_TRIES = 2
"""At first only so many candidates are sorted for each box that may be kept."""


@dataclass(frozen=True)
class Box:
    top: Value
    left: Value
    bottom: Value
    right: Value
    area: Value

    @staticmethod
    def of(numbers: Buffer, kind: str) -> Box:
        """A NaN in any of the four numbers reaches the area."""
        pairs = [(numbers[d], numbers[d + 2]) for d in (0, 1)]
        if kind == BoxKind.CENTER:
            pairs = [(center - extent / 2, center + extent / 2) for center, extent in pairs]
        (top, bottom), (left, right) = ((a.where(b < a, b), b.where(b < a, a)) for a, b in pairs)
        return Box(top, left, bottom, right, (bottom - top) * (right - left))

    def numbers(self) -> tuple[Value, ...]:
        return self.top, self.left, self.bottom, self.right, self.area

    def overlap(self, other: Box) -> Value:
        """The intersection over the union."""
        height = _smaller(self.bottom, other.bottom) - _larger(self.top, other.top)
        width = _smaller(self.right, other.right) - _larger(self.left, other.left)
        shared = _larger(height, height.like(0)) * _larger(width, width.like(0))
        return shared / (self.area + other.area - shared)


def _smaller(a: Value, b: Value) -> Value:
    """One instruction, unlike a minimum that has to pass on a NaN."""
    return b.where(a < b, a)


def _larger(a: Value, b: Value) -> Value:
    return b.where(b < a, a)


def least_score(thresholds: Buffer) -> Value | None:
    return thresholds[1] if thresholds.shape[0] == 2 else None


def candidate_key(score: Value, least: Value | None) -> Value:
    """A box that is no candidate gets the highest key, which no number has."""
    is_candidate = score.equals(score) if least is None else score > least
    key = sort_key(score, score.dtype) ^ -1
    return key.like(key.dtype.highest).where(is_candidate, key)


def suppress(
    op: graph.SuppressOp,
    loops: Loops,
    result: Buffer,
    boxes: Buffer,
    scores: Buffer,
    thresholds: Buffer,
) -> None:
    """A first round sorts only the best candidates. If too few of those are kept, a second sorts
    the rest. Each candidate is compared with the kept boxes, a vector of them at a time."""
    (batch, classes, length), limit = scores.shape, result.shape[2]
    key, real, blocks = key_type(scores.dtype), scores.dtype, ceildiv(length, BLOCK)
    shares = Shares(loops, batch * classes)
    records = Records.of(loops, key, shares.count, length)
    minima = loops.argument(key, [shares.count, blocks])
    all_kept = loops.argument(real, [shares.count, 5, limit])

    with shares.each() as (task, row):
        b, c = row // classes, row % classes
        chosen = result.part(b, c)
        kept, counts = all_kept.part(task), loops.local(DType.i64, 3)
        taken, tried, candidates = (counts.part(n) for n in range(3))
        is_dropped = loops.local(key)
        threshold, least = thresholds[0], least_score(thresholds)

        def key_at(i: Expr) -> Value:
            return candidate_key(scores[b, c, i], least)

        def try_box(index: Value, count: Expr) -> None:
            box = Box.of(boxes.part(b, index), op.kind.data)

            def is_covered_by(other: Expr) -> Value:
                overlap = box.overlap(Box(*(kept[n, other] for n in range(5))))
                return counted(overlap > threshold, key)

            with loops.nest():
                is_dropped[()] = loops.reduction(Combiner.UMAX, count, is_covered_by, real)
            with loops.unless(is_dropped[()].differs(0)):
                for n, number in enumerate(box.numbers()):
                    kept[n, count] = number
                chosen[count], taken[()] = index, loops.index(count + 1)

        selection = Selection(loops, length, key_at, minima.part(task), records.part(task))
        selection.find_minima(ZERO, blocks)
        with loops.nest():  # about how many there are, if they are few
            candidates[()] = loops.reduction(
                Combiner.ADD, blocks, lambda i: counted(minima[task, i] < key.highest), DType.i64
            )
        taken[()], tried[()] = 0, 0
        with loops.serial("round", 2) as round:
            are_few = candidates[()] * 2 < loops.index(blocks)
            takes_all = are_few | loops.predicate((round - 1,))
            wanted = loops.index(minimum(_FIRST_TRIES * limit, length))
            wanted = wanted.where(takes_all, loops.index(length))
            is_done = taken[()].equals(loops.index(limit)) | tried[()].equals(loops.index(length))
            with (
                loops.unless(is_done),
                loops.let("k", wanted, length) as k,
                selection.least(k, key.highest - 1) as (side, found),
                loops.let("first", tried[()], length) as first,
            ):
                with (
                    loops.serial("i", minimum(found, k) - first) as i,
                    loops.let("kept", taken[()], limit - 1) as count,
                ):
                    try_box(selection.records.index(side, first + i), count)
                has_more = loops.predicate((found - k,))
                tried[()] = loops.index(length).where(has_more, loops.index(k))
        with (
            loops.let("kept", taken[()], limit) as count,
            loops.vectors("i", limit - count, DType.i64) as i,
        ):
            chosen[count + i] = -1
