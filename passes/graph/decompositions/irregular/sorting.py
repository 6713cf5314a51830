"""Stable sorts of integer keys: a rank sort for short rows, and a radix sort for long ones.

Neither has a branch on a key, which a processor would mispredict half of the time.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.index import ONE, ZERO, Expr, Index, minimum
from .....dialects.loop.floats import FORMATS, bits_of
from .....dialects.loop.kinds import CastKind, Combiner
from .....dialects.loop.scalar import Value
from .loops import Buffer, Loops, Parts, counted

_DIGIT_BITS = 8
"""The scatter of a pass writes to as many places as a digit has values. They stay in the cache."""
_DIGITS = 1 << _DIGIT_BITS
_FIRST_COLUMNS = 4


def key_type(dtype: DType) -> DType:
    return DType.i64 if dtype.size == 8 else DType.i32


def sort_key(x: Value, dtype: DType) -> Value:
    """A signed integer in the order of the numbers. The two zeros are equal, and NaN is last."""
    key = key_type(dtype)
    if dtype.is_float:
        bits, form = bits_of(x), FORMATS[dtype]
        magnitude, infinity = bits & int(key.highest), (2 * form.bias + 1) << form.mantissa
        return magnitude.where(bits < 0, -magnitude).where(magnitude > infinity, key.highest)
    if dtype.is_signed:
        return x.cast(key)
    return x.cast(key, CastKind.UNSIGNED) ^ int(key.lowest)


@dataclass(frozen=True)
class Records:
    """Keys, and the indices that move with them, as [key or index, side, length].

    A sort starts from side 0, and each of its passes moves the records to the other side.
    """

    memory: Buffer
    has_indices: bool = True

    @staticmethod
    def of(loops: Loops, key: DType, batch: Expr, length: Expr) -> Records:
        """For each of a batch of tasks. The length is padded to whole vectors."""
        return Records(loops.argument(key, [batch, 2, 2, loops.in_vectors(length, key)]))

    def part(self, batch: Expr) -> Records:
        return Records(self.memory.part(batch))

    @property
    def keys(self) -> Buffer:
        return self.memory.part(0)

    def index(self, side: Expr, position: Expr) -> Value:
        return self.memory[1, side, position].cast(DType.i64)

    def put(self, position: Expr | Value, key: Value, index: Value) -> None:
        self.keys[0, position], self.memory[1, 0, position] = key, index.cast(key.dtype)

    def move(self, side: Expr, source: Expr, target: Value, key: Value) -> None:
        self.keys[1 - side, target] = key
        if self.has_indices:
            self.memory[1, 1 - side, target] = self.memory[1, side, source]


class Sorter:
    """The working memory of one thread's sorts."""

    def __init__(self, loops: Loops, key: DType) -> None:
        self.loops, self.short = loops, loops.costs.max_rank_sort_elements
        self.passes = loops.local(DType.i64)
        self.places = loops.local(key, 1, max(_DIGITS, int(loops.in_vectors(self.short, key))))

    @contextmanager
    def sorted_side(self, records: Records, length: Expr) -> Generator[Expr]:
        """Sort the first records. Gives the side on which they end up."""
        loops = self.loops
        with loops.when(self.short - length):
            self._rank_sort(records, length)
        with loops.when(length - self.short - 1):
            _RadixSort(loops, records, Parts(length, ONE), self.places, self.passes).emit()
        with loops.let("side", self.passes[()] & 1, 1) as side:
            yield side

    def _rank_sort(self, records: Records, length: Expr) -> None:
        """A record's place is the number of smaller keys, and of equal ones that came before it."""
        loops, keys, places = self.loops, records.keys.part(0), self.places.part(0)
        ranks = loops.local(keys.dtype, int(loops.in_vectors(self.short, keys.dtype)))
        with loops.vectors("i", loops.in_vectors(length, keys.dtype), keys.dtype) as i:
            own, places[i] = keys[i], loops.index(i).cast(keys.dtype)
            ranks[i] = loops.reduction(
                Combiner.ADD, length, lambda other: counted(keys[other] < own, keys.dtype)
            )
        with loops.serial("i", length) as i:
            rank = ranks[i]
            place = places[rank]
            places[rank] = place + 1
            records.move(ZERO, i, place, keys[i])
        self.passes[()] = 1


def sort_with_threads(
    loops: Loops,
    records: Records,
    length: Expr,
    fill: Callable[[Expr], None],
    read: Callable[[Expr, Expr, Expr], None],
) -> None:
    """Sort a long row. `fill` puts the record for a position. `read` gets the side on which they
    end up, and the start and the length of a part."""
    parts, passes = Parts.of(loops, length), loops.local(DType.i64)
    with loops.parallel("part", parts.count) as part:
        start, count = parts.span(part)
        with loops.vectors("i", count, records.keys.dtype) as i:
            fill(start + i)
    places = loops.local(records.keys.dtype, loops.costs.max_row_parts, _DIGITS)
    _RadixSort(loops, records, parts, places, passes).emit()
    with loops.parallel("part", parts.count) as part, loops.let("side", passes[()] & 1, 1) as side:
        read(side, *parts.span(part))


class _RadixSort:
    """A counting sort for each digit, the least significant first.

    The digits are those of a key's distance from the least one, so small integers need few passes.
    Each part of the row counts its own digits, and then has its own place for each.
    """

    def __init__(
        self, loops: Loops, records: Records, parts: Parts, places: Buffer, passes: Buffer
    ) -> None:
        self.loops, self.records, self.parts, self.key = loops, records, parts, records.keys.dtype
        self.places, self.passes = places, passes
        self.ranges = loops.local(self.key, int(places.shape[0]), 2)
        self.most_passes = 8 * self.key.size // _DIGIT_BITS

    def emit(self) -> None:
        loops = self.loops
        self._find_range()
        with loops.serial("digit", self.most_passes) as digit:
            with self._each_part() as part, self._if_needed(digit):
                self._count(digit, part)
            with self._if_needed(digit):
                self._accumulate()
            with self._each_part() as part, self._if_needed(digit):
                self._distribute(digit, part)

    def _each_part(self) -> AbstractContextManager[Expr]:
        count = self.parts.count
        return nullcontext(ZERO) if count == 1 else self.loops.parallel("part", count)

    def _if_needed(self, digit: Expr) -> AbstractContextManager[Expr]:
        return self.loops.unless(self.passes[()] < self.loops.index(digit + 1))

    def _find_range(self) -> None:
        """Leave the least key in `ranges[0, 0]`, and the number of digits in `passes`."""
        loops, ranges, keys = self.loops, self.ranges, self.records.keys
        ends = list(enumerate((Combiner.MIN, Combiner.MAX)))
        with self._each_part() as part:
            start, count = self.parts.span(part)
            for end, kind in ends:
                with loops.nest():
                    ranges[part, end] = loops.reduction(
                        kind, count, lambda i: keys[0, start + i], self.key
                    )
        with loops.when(self.parts.count - 2), loops.serial("part", self.parts.count) as part:
            for end, kind in ends:
                ranges[0, end] = ranges[0, end].combine(kind, ranges[part, end])
        width = ranges[0, 1] - ranges[0, 0]
        rests = (width.shift_in_zeros(n * _DIGIT_BITS) for n in range(self.most_passes))
        self.passes[()] = sum((counted(rest.differs(0)) for rest in rests), loops.number(0))

    def _digit_reader(self, digit: Expr) -> Callable[[Value], Value]:
        least, shift = self.ranges[0, 0], self.loops.index(digit * _DIGIT_BITS).cast(self.key)
        return lambda key: (key - least).shift_in_zeros(shift) & (_DIGITS - 1)

    def _count(self, digit: Expr, part: Expr) -> None:
        counts, digit_of = self.places.part(part), self._digit_reader(digit)
        with self.loops.vectors("value", _DIGITS, self.key) as value:
            counts[value] = 0
        start, count = self.parts.span(part)
        with self.loops.serial("i", count) as i:
            counts[digit_of(self.records.keys[digit % 2, start + i])] += 1

    def _accumulate(self) -> None:
        """Turn the counts into places: by the digit's value first, and then by part."""
        loops, places = self.loops, self.places

        def after_value(value: Expr, before: Value) -> Value:
            def after_part(part: Expr, total: Value) -> Value:
                count, places[part, value] = places[part, value], total
                return total + count

            return loops.fold("part", self.parts.count, before, after_part)

        loops.fold("value", _DIGITS, loops.number(0, self.key), after_value)

    def _distribute(self, digit: Expr, part: Expr) -> None:
        places, digit_of = self.places.part(part), self._digit_reader(digit)
        start, count = self.parts.span(part)
        with self.loops.serial("i", count) as i:
            key = self.records.keys[digit % 2, start + i]
            place = places[digit_of(key)]
            places[digit_of(key)] = place + 1
            self.records.move(digit % 2, start + i, place, key)


def threads_sort_from(loops: Loops) -> Index:
    """The length from which a row has several parts."""
    return 2 * loops.costs.shared_row_elements


def sort(op: graph.SortOp, loops: Loops, order: Buffer, keys: Buffer) -> None:
    """Sort by each column in turn, from the last to the first.

    Wide rows mostly differ in their first few columns, so a single thread tries just those first.
    """
    batch, rows, width = keys.shape
    records, long = Records.of(loops, DType.i64, batch, rows), threads_sort_from(loops)

    def start(b: Expr) -> None:
        with loops.vectors("i", rows, DType.i64) as i:
            order[b, i] = loops.index(i)

    def fill(b: Expr, column: Expr, i: Expr) -> None:
        records.part(b).put(i, keys[b, order[b, i], column], order[b, i])

    def read(b: Expr, side: Expr, first: Expr, count: Expr) -> None:
        with loops.serial("i", count) as i:
            order[b, first + i] = records.part(b).index(side, first + i)

    def has_wrong_ties(b: Expr, columns: Expr) -> Value:
        """Whether two neighbours are equal in the first columns, but not in all."""

        def is_wrong(i: Expr) -> Value:
            def differ(c: Expr) -> Value:
                return counted(keys[b, order[b, i], c].differs(keys[b, order[b, i + 1], c]))

            early, ever = (loops.reduction(Combiner.UMAX, n, differ) for n in (columns, width))
            return ever - early

        return loops.reduction(Combiner.UMAX, rows - 1, is_wrong)

    with loops.when(long - 1 - rows), loops.parallel("b", batch) as b:
        tries_again = loops.local(DType.i64)
        tries_again[()] = 1
        with loops.serial("attempt", 2) as attempt, loops.unless(tries_again[()].equals(0)):
            columns = minimum(_FIRST_COLUMNS + attempt * width, width)
            start(b)
            with loops.serial("column", columns) as column:
                with loops.serial("i", rows) as i:
                    fill(b, columns - 1 - column, i)
                with Sorter(loops, DType.i64).sorted_side(records.part(b), rows) as side:
                    read(b, side, ZERO, rows)
            tries_again[()] = 0
            with loops.when(width - columns - 1, rows - 2), loops.nest():
                tries_again[()] = has_wrong_ties(b, columns)
    with loops.when(rows - long), loops.serial("b", batch) as b:
        start(b)
        with loops.serial("column", width) as column:
            filler, reader = partial(fill, b, width - 1 - column), partial(read, b)
            sort_with_threads(loops, records.part(b), rows, filler, reader)
