"""A stable merge sort that keeps only the k least records of each run. With k = n it sorts.

1. Each block sorts a tile of a row in local memory, and keeps its first k.
2. If k is small beside a tile, what is kept is sorted in tiles again, until one tile is left.
   Otherwise each launch merges pairs of runs, and each block makes one tile of a merged run.

In a merge, a record's place is its place in its own run, and a binary search in the other. So no
two threads write the same place, and the result does not depend on their timing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from xdsl.dialects import arith

from ......dialects import graph
from ......dialects.core.dtypes import DType
from ......dialects.index import ZERO, Expr, Index, ceildiv, minimum
from ......dialects.loop.scalar import Value
from .....analysis.estimates import likely_size
from ..loops import Buffer, Loops, Subscript, counted
from .blocks import (
    Grid,
    doublings,
    is_positive,
    larger,
    power_of_two_above,
    power_of_two_below,
    smaller,
)


@dataclass(frozen=True)
class Record:
    key: Value
    index: Value


@dataclass(frozen=True)
class _Records:
    """Two sides, of which each merge reads one and writes the other."""

    keys: Buffer
    indices: Buffer

    def part(self, *at: Subscript) -> _Records:
        return _Records(self.keys.part(*at), self.indices.part(*at))

    def __getitem__(self, at: Subscript) -> Record:
        return Record(self.keys[at], self.indices[at])

    def __setitem__(self, at: Subscript, record: Record) -> None:
        self.keys[at], self.indices[at] = record.key, record.index


@dataclass(frozen=True)
class Rows:
    """What is sorted: [batch, length] records, by their keys, which are signed integers, and then
    by their indices."""

    batch: Expr
    length: Expr
    key_type: DType
    record: Callable[[Expr, Expr], Record]
    """It gets the row and the position in it."""
    has_rising_indices: bool = False
    """If so, a merge need not load them to decide between equal keys."""
    further_keys: Buffer | None = None
    """[batch, length, width], whose columns from the second on decide between equal keys."""

    @staticmethod
    def of_keys(
        grid: Grid, batch: Expr, length: Expr, key_type: DType, key: Callable[[Expr, Expr], Value]
    ) -> Rows:
        """Each record's index is its position."""
        return Rows(batch, length, key_type, lambda b, i: Record(key(b, i), grid.position(i)), True)


Deliver = Callable[[Expr, Subscript, Record], None]
"""It gets a row, a place below k, and the record that belongs there."""


def sort_rows(grid: Grid, rows: Rows, k: Expr, deliver: Deliver) -> None:
    _MergeSort(grid, rows, k, deliver).emit()


def _kept(count: Value, span: Value, most: Value) -> Value:
    """How many of so many records are left, if each `span` of them keeps at most `most`."""
    spans = count.apply(arith.DivSIOp, span)
    return spans * most + smaller(count - spans * span, most)


class _MergeSort:
    def __init__(self, grid: Grid, rows: Rows, k: Expr, deliver: Deliver) -> None:
        self.grid, self.loops, self.rows, self.k, self.deliver = grid, grid.loops, rows, k, deliver
        self.types = rows.key_type, grid.position_type
        record_bytes = sum(map(grid.target.stored_bytes, self.types))
        # A driver may need a few bytes of local memory for itself, so a tile never takes it all.
        fitting = (grid.target.local_bytes - 1) // (2 * record_bytes)
        self.largest_tile = power_of_two_below(min(grid.threads * grid.costs.tile_items, fitting))
        self.tile = self._first_tile()
        self.tiles, self.run = ceildiv(rows.length, self.tile), minimum(k, self.tile)
        shape = [rows.batch, 2, ZERO if self.tiles == 1 else self.tiles * self.run]
        self.records = _Records(*(self.loops.argument(dtype, shape) for dtype in self.types))

    def _first_tile(self) -> int:
        """A row that one block can sort takes one launch. Another is cut to fill the device, but
        into tiles from which most records can be dropped, if k allows that."""
        grid, length, k = self.grid, self.rows.length, self.k.constant
        if (whole := power_of_two_above(length, 2 * self.largest_tile)) <= self.largest_tile:
            return whole
        if length.names or k is None:
            return power_of_two_below(min(grid.costs.open_row_tile, self.largest_tile))
        reducing = k * grid.costs.min_tile_reduction
        least = max(grid.threads, reducing if reducing <= self.largest_tile else 0)
        tile, batch = self.largest_tile, likely_size(self.rows.batch)
        while tile // 2 >= least and batch * int(ceildiv(length, tile)) < grid.target.compute_units:
            tile //= 2
        return tile

    def emit(self) -> None:
        loops, length, costs = self.loops, self.rows.length, self.grid.costs
        room = self.largest_tile - self.k * costs.min_tile_reduction
        with loops.when(self.k - 1, costs.max_rank_sort_elements - length):
            self._count_ranks()
        with loops.when(self.k - 1, length - costs.max_rank_sort_elements - 1):
            self._sort_first_tiles()
            with loops.when(self.tiles - 2, room):
                self._sort_what_is_kept()
            with loops.when(self.tiles - 2, -room - 1):
                self._merge_runs()

    # The order of two records.

    def _precedes(self, b: Expr, one: Record, other: Record, is_earlier: Value) -> Value:
        """`is_earlier` says whether the one stood before the other in the row."""
        wins_ties = is_earlier if self.rows.has_rising_indices else one.index < other.index
        is_tie, keys = one.key.equals(other.key), self.rows.further_keys
        if keys is not None and keys.shape[2] != 1:
            loops, sign = self.loops, self.loops.local(DType.i32)
            sign[()] = 0
            with (
                self.grid.only_if(is_tie),
                loops.serial("column", keys.shape[2] - 1) as column,
                loops.unless(sign[()].differs(0)),
            ):
                x, y = (keys[b, each.index, column + 1] for each in (one, other))
                sign[()] = counted(x > y, DType.i32) - counted(x < y, DType.i32)
            wins_ties = (sign[()] < 0).where(sign[()].equals(0), wins_ties)
        return (one.key < other.key).where(is_tie, wins_ties)

    def _count_preceding(
        self, b: Expr, records: _Records, own: Value, run: tuple[Value, Value], depth: Index
    ) -> Value:
        """How many records of another run come before the one at `own`."""
        record, (start, end) = records[own], run
        found = self.grid.search(
            start, end, depth, lambda at: self._precedes(b, records[at], record, start < own)
        )
        return found - start

    # The launches.

    def _count_ranks(self) -> None:
        """In a short row, a thread for each record counts those that come before it."""
        loops, position, length = self.loops, self.grid.position, self.rows.length
        with loops.parallel("b", self.rows.batch) as b, loops.parallel("i", length) as i:
            own = self.rows.record(b, i)

            def count(j: Expr, rank: Value) -> Value:
                other = self.rows.record(b, j)
                is_before = self._precedes(b, other, own, other.index < own.index)
                return rank + counted(is_before, rank.dtype)

            rank = loops.fold("other", length, position(0), count)
            with self.grid.only_if(rank < position(self.k)):
                self.deliver(b, rank, own)

    def _sort_first_tiles(self) -> None:
        loops, length, size = self.loops, self.rows.length, self.tile
        with self.grid.blocks(b=self.rows.batch, tile=self.tiles) as (b, tile):

            def store(place: Expr, record: Record) -> None:
                with loops.when(1 - self.tiles):
                    self.deliver(b, place, record)
                with loops.when(self.tiles - 2):
                    self.records.part(b, 0)[tile * self.run + place] = record

            count = self.grid.position(minimum(length - tile * size, size))
            stages = doublings(length, size)
            self._sort_tile(
                b, size, stages, count, lambda i: self.rows.record(b, tile * size + i), store
            )

    def _sort_what_is_kept(self) -> None:
        """Every launch has the blocks of the first, and those that find no records do nothing."""
        grid, size, position = self.grid, self.largest_tile, self.grid.position
        tiles, rounds = self.tiles, ZERO
        most = power_of_two_above(self.tiles, grid.longest_row // self.tile)
        while most > 1:  # the tiles become fewer by `min_tile_reduction` at least
            rounds += is_positive(tiles - 1)
            tiles, most = ceildiv(tiles * self.k, size), -(-most // grid.costs.min_tile_reduction)
        blocks = ceildiv(self.tiles * self.run, size)
        with (
            self.loops.serial("round", rounds) as round,
            grid.blocks(b=self.rows.batch, tile=blocks) as (b, tile),
        ):
            source, target = (self.records.part(b, side % 2) for side in (round, round + 1))

            def shrink(_: Expr, total: Value) -> Value:
                return position(0).where(
                    total > size, _kept(total, position(size), position(self.k))
                )

            first = _kept(position(self.rows.length), position(self.tile), position(self.run))
            total = self.loops.fold("earlier", round, first, shrink)

            def store(place: Expr, record: Record) -> None:
                with self.loops.unless(total > size):
                    self.deliver(b, place, record)
                with grid.only_if(total > size):
                    target[tile * self.k + place] = record

            count = smaller(larger(total - position(tile * size), 0), size)
            stages = doublings(self.tiles * self.run, size)
            self._sort_tile(b, size, stages, count, lambda i: source[tile * size + i], store)

    def _sort_tile(
        self,
        b: Expr,
        size: int,
        stages: Expr,
        count: Value,
        load: Callable[[Expr], Record],
        store: Callable[[Expr, Record], None],
    ) -> None:
        """Each stage merges pairs of runs. Runs stop growing once they hold k records, and from
        then on each stage leaves half of the work to the next."""
        grid, position = self.grid, self.grid.position
        local = _Records(*(self.loops.local(dtype, 2, size) for dtype in self.types))
        with grid.each(size) as i, grid.only_if(position(i) < count):
            local.part(0)[i] = load(i)
        with self.loops.serial("stage", stages) as stage, grid.each(size) as i:
            depth, deeper = (minimum(each, doublings(self.k, size)) for each in (stage, stage + 1))
            own, bits, length = position(i), position(depth), position(1) << position(depth)
            whole_runs = count >> position(stage)
            left = (whole_runs << bits) + smaller(count - (whole_runs << position(stage)), length)
            with grid.only_if(own < left):
                source, run = local.part(stage % 2), own >> bits
                start = smaller((run ^ 1) << bits, left)
                other = start, smaller(start + length, left)
                place = own - (run << bits) + self._count_preceding(b, source, own, other, depth)
                with grid.only_if((place >> position(deeper)).equals(0)):
                    merged = (run >> 1) << position(deeper)
                    local.part((stage + 1) % 2)[merged + place] = source[own]
        with (
            grid.each(power_of_two_above(self.k, size)) as i,
            grid.only_if(position(i) < smaller(count, position(self.k))),
        ):
            store(i, local.part(stages % 2)[i])

    def _merge_runs(self) -> None:
        """Two threads of a block find where its tile of the merged run starts and ends in each of
        the two runs. The block then merges those pieces in local memory."""
        grid, loops, size, position = self.grid, self.loops, self.tile, self.grid.position
        tile_depth, levels = size.bit_length() - 1, doublings(self.tiles, grid.longest_row // size)
        with (
            loops.serial("level", levels) as level,
            grid.blocks(b=self.rows.batch, tile=self.tiles) as (b, tile),
        ):
            source, target = (self.records.part(b, side % 2) for side in (level, level + 1))
            pair = _Pair.of(grid, self.rows.length, self.k, size, level, tile)
            cuts = loops.local(grid.position_type, 2)
            local = _Records(*(loops.local(dtype, size) for dtype in self.types))

            with grid.each(2) as end:
                taken = pair.first + position(end) * pair.count
                low, high = larger(taken - pair.right_count, 0), smaller(taken, pair.left_count)
                cuts[end] = low

                def is_taken(at: Value) -> Value:
                    rival = source[pair.right + taken - 1 - at]
                    return self._precedes(
                        b, source[pair.left + at], rival, loops.number(1, DType.bool)
                    )

                with grid.only_if((low < high) & (pair.count > 0)):
                    cuts[end] = grid.search(low, high, level + tile_depth, is_taken)

            with grid.each(size) as i, grid.only_if(position(i) < pair.count):
                own, middle = position(i), cuts[1] - cuts[0]
                in_right = pair.right + pair.first - cuts[1] + own
                local[i] = source[in_right.where(own < middle, pair.left + cuts[0] + own)]

            with grid.each(size) as i, grid.only_if(position(i) < pair.count):
                own, middle = position(i), cuts[1] - cuts[0]
                is_left = own < middle
                other = position(0).where(is_left, middle), middle.where(is_left, pair.count)
                before = self._count_preceding(b, local, own, other, tile_depth)
                place = pair.first + (own - middle).where(is_left, own) + before
                with grid.only_if(pair.is_last):
                    self.deliver(b, place, local[i])
                with loops.unless(pair.is_last):
                    target[pair.merged + place] = local[i]


@dataclass(frozen=True)
class _Pair:
    """Where two neighbouring runs are, and which of their merged records one block makes."""

    left: Value
    left_count: Value
    right: Value
    right_count: Value
    merged: Value
    first: Value
    count: Value
    is_last: Value
    """Whether the two runs stand for the whole row."""

    @staticmethod
    def of(grid: Grid, length: Expr, k: Expr, size: int, level: Expr, tile: Expr) -> _Pair:
        """A run stands for `span` keys, of which it has kept at most k. Runs lie end to end."""
        position = grid.position
        span, number = position(size) << position(level), position(tile) >> position(level + 1)
        run, merged_run = (smaller(each, position(k)) for each in (span, span * 2))
        rest, left = position(length) - number * span * 2, number * run * 2
        left_count, right_count = smaller(rest, run), smaller(larger(rest - span, 0), run)
        first = position(tile * size) - number * span * 2
        count = smaller(larger(smaller(left_count + right_count, merged_run) - first, 0), size)
        is_last = position(length - 1) < span * 2
        places = left, left_count, left + run, right_count, number * merged_run
        return _Pair(*places, first, count, is_last)


def index_storer(result: Buffer) -> Deliver:
    def deliver(b: Expr, place: Subscript, record: Record) -> None:
        result[b, place] = record.index.cast(result.dtype)

    return deliver


def sort(op: graph.SortOp, loops: Loops, order: Buffer, keys: Buffer) -> None:
    batch, length, width = keys.shape

    def first_key(b: Expr, i: Expr) -> Value:
        return keys.load_or((b, i, 0), 0, width - 1)

    rows = Rows.of_keys(grid := Grid(loops), batch, length, DType.i64, first_key)
    sort_rows(grid, replace(rows, further_keys=keys), length, index_storer(order))
