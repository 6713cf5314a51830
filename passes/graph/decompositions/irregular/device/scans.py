"""Scans and compaction in at most three launches, whose order of operations is fixed.

1. Each block finds the totals of a tile.
2. If a column has many tiles, a block scans their totals.
3. Each block scans its tile again, starting from the total of the tiles before it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ......dialects import graph
from ......dialects.core.dtypes import DType
from ......dialects.graph.elementwise import reducer
from ......dialects.index import ONE, ZERO, Expr, Index, Shape, bounds, ceildiv, maximum, minimum
from ......dialects.loop.kinds import Combiner
from ......dialects.loop.scalar import Value
from ..loops import Buffer, Loops, counted
from ..scans import neutral, scan_column
from .blocks import Grid, is_positive, power_of_two_above, power_of_two_below

_Load = Callable[[Expr, Expr, Expr], Value]
"""It gets the indices of an element of [batch, rows, width]."""
_Store = Callable[[Expr, Expr, Expr, Value], None]
"""It gets the same, and the total up to and including that element."""


@dataclass(frozen=True)
class _Tile:
    """The part of a matrix that a block scans: `segments` of `items` rows each, and `columns`.

    A thread takes one column of one segment. `items` is odd, so that the threads of a warp then
    read different banks of local memory.
    """

    grid: Grid
    how: str
    dtype: DType
    segments: int
    items: int
    columns: int

    @staticmethod
    def of(grid: Grid, how: str, dtype: DType, rows: Expr, columns: int) -> _Tile:
        segments = power_of_two_above(rows, grid.threads // columns)
        fitting = grid.target.local_bytes // (segments * columns * grid.target.stored_bytes(dtype))
        most = max(min(grid.costs.tile_items, fitting - 3), 1)  # three rows hold partial totals
        needed = int(min(bounds(ceildiv(rows, segments))[1], most)) | 1
        return _Tile(grid, how, dtype, segments, needed - 2 * (needed > most), columns)

    @property
    def rows(self) -> int:
        return self.segments * self.items

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def nothing(self) -> Value:
        return self.grid.loops.number(neutral(self.how, self.dtype), self.dtype)

    def combined(self, count: Index, term: Callable[[Expr], Value]) -> Value:
        return self.grid.loops.fold(
            "earlier", count, self.nothing, lambda i, total: total.combine(self.how, term(i))
        )

    @property
    def group(self) -> int:
        """The segments' totals are combined in two levels: in groups of so many, and then those."""
        return 1 << (self.segments.bit_length() // 2)

    def reduce(self, load: Callable[[Expr, Expr], Value], width: Expr) -> Callable[[Expr], Value]:
        """Combine all rows of the first `width` columns. Gives a function that reads the total of
        a column, for a later phase."""
        grid, loops, columns, count = (
            self.grid,
            self.grid.loops,
            self.columns,
            self.segments // self.group,
        )
        own = loops.local(self.dtype, self.segments, columns)
        groups = loops.local(self.dtype, count, columns)
        with grid.each(self.segments * columns) as i, loops.when(width - 1 - i % columns):
            row, c = i // columns, i % columns
            own[row, c] = self.combined(self.items, lambda n: load(n * self.segments + row, c))
        with grid.each(count * columns) as i, loops.when(width - 1 - i % columns):
            row, c = i // columns, i % columns
            groups[row, c] = self.combined(self.group, lambda n: own[n * count + row, c])
        return lambda c: self.combined(count, lambda n: groups[n, c])

    def scan(
        self, load: Callable[[Expr, Expr], Value], extents: tuple[Expr, Expr]
    ) -> Callable[[Expr, Expr], Value]:
        """Scan the tile, of which only so many rows and columns exist. Gives a function that reads
        the total at a row and a column, for a later phase."""
        grid, loops, columns, items = self.grid, self.grid.loops, self.columns, self.items
        group = self.group
        own = loops.local(self.dtype, self.rows, columns)
        before = loops.local(self.dtype, self.segments, columns)
        groups = loops.local(self.dtype, self.segments // group, columns)
        with grid.each(self.size) as i:
            row, c = i // columns, i % columns
            own[row, c] = self.nothing
            with loops.when(extents[0] - 1 - row, extents[1] - 1 - c):
                own[row, c] = load(row, c)

        with grid.each(self.segments * columns) as i:
            segment, c = i // columns, i % columns

            def advance(item: Expr, total: Value) -> Value:
                total = total.combine(self.how, own[segment * items + item, c])
                own[segment * items + item, c] = total
                return total

            loops.fold("item", items, self.nothing, advance)

        with grid.each(self.segments * columns) as i:
            segment, c = i // columns, i % columns

            def total_of(other: Expr) -> Value:
                return own[(segment - segment % group + other + 1) * items - 1, c]

            before[segment, c] = earlier = self.combined(segment % group, total_of)
            with loops.when(segment % group - group + 1):
                groups[segment // group, c] = earlier.combine(self.how, total_of(ONE * group - 1))
        with grid.each(self.segments * columns) as i:
            segment, c = i // columns, i % columns
            earlier = self.combined(segment // group, lambda other: groups[other, c])
            before[segment, c] = earlier.combine(self.how, before[segment, c])
        return lambda row, c: before[row // items, c].combine(self.how, own[row, c])


class _Scan:
    """The launches that scan each column of [batch, rows, width]."""

    def __init__(self, tile: _Tile, shape: Shape, load: _Load, store: _Store) -> None:
        self.tile, self.grid, self.loops = tile, tile.grid, tile.grid.loops
        (self.batch, self.rows, self.width), self.load, self.store = shape, load, store
        self.tiles, self.strips = ceildiv(self.rows, tile.rows), ceildiv(self.width, tile.columns)
        self.count = maximum(self.tiles - 1, 0)
        """Of totals in a column. Nothing needs that of the last tile."""
        self.totals = self.loops.argument(tile.dtype, [self.batch, self.count, self.width])
        self.surplus = self.count - self.grid.costs.max_serial_elements
        """Positive if the totals are too many for each block to add up."""

    def emit(self) -> None:
        with self.loops.when(self.count - 1):
            self._find_totals()
        with self.loops.when(self.surplus - 1):
            self._scan_totals()
        self._scan_tiles()

    def _find_totals(self) -> None:
        grid, tile = self.grid, self.tile
        with grid.blocks(b=self.batch, tile=self.count, strip=self.strips) as (b, number, strip):
            top, left = number * tile.rows, strip * tile.columns
            total_of = tile.reduce(lambda i, c: self.load(b, top + i, left + c), self.width - left)
            with grid.each(tile.columns) as c, self.loops.when(self.width - 1 - left - c):
                self.totals[b, number, left + c] = total_of(c)

    def _scan_totals(self) -> None:
        """In place, by one block for each column."""
        grid, loops, totals = self.grid, self.loops, self.totals
        tile = _Tile.of(grid, self.tile.how, totals.dtype, self.count, columns=1)
        with (
            grid.blocks(b=self.batch, c=self.width) as (b, c),
            loops.serial("tile", ceildiv(self.count, tile.rows)) as number,
        ):
            top = number * tile.rows
            total_at = tile.scan(lambda row, _: totals[b, top + row, c], (self.count - top, ONE))
            with grid.each(tile.rows) as row, loops.when(self.count - 1 - top - row):
                before = totals.load_or((b, top - 1, c), neutral(tile.how, tile.dtype), top - 1)
                totals[b, top + row, c] = before.combine(tile.how, total_at(row, ZERO))

    def _scan_tiles(self) -> None:
        grid, loops, tile = self.grid, self.loops, self.tile
        with grid.blocks(b=self.batch, tile=self.tiles, strip=self.strips) as (b, number, strip):
            top, left = number * tile.rows, strip * tile.columns
            before = loops.local(tile.dtype, tile.columns)
            first = is_positive(self.surplus) * maximum(number - 1, 0)
            with grid.each(tile.columns) as c, loops.when(self.width - 1 - left - c):
                before[c] = self.tile.nothing
                with loops.when(self.count - 1):
                    before[c] = tile.combined(
                        number - first, lambda i: self.totals[b, first + i, left + c]
                    )
            extents = self.rows - top, self.width - left
            total_at = tile.scan(lambda row, c: self.load(b, top + row, left + c), extents)
            with grid.each(tile.size) as i:
                row, c = i // tile.columns, i % tile.columns
                with loops.when(self.rows - 1 - top - row, self.width - 1 - left - c):
                    total = before[c].combine(tile.how, total_at(row, c))
                    self.store(b, top + row, left + c, total)


def cumulate(op: graph.CumulateOp, loops: Loops, y: Buffer, x: Buffer) -> None:
    """A thread takes a whole column if that is short, or if enough columns lie side by side.

    So it does for a product of floats, which in another order might overflow on its way to 0.
    """
    grid, (batch, rows, width), how = Grid(loops), y.shape, reducer(op.kind.data, y.dtype)
    warp = power_of_two_below(min(grid.target.warp, grid.threads))
    is_full = minimum(width - warp, batch * width - grid.busy_threads)
    is_serial = maximum(grid.costs.max_serial_elements - rows, is_full)
    if how == Combiner.MUL and y.dtype.is_float:
        is_serial = ZERO
    with loops.when(is_serial), loops.parallel("b", batch) as b, loops.parallel("c", width) as c:
        nothing = loops.number(neutral(how, y.dtype), y.dtype)
        scan_column(loops, how, x.part(b), y.part(b), c, (ZERO, rows), nothing)

    def store(b: Expr, row: Expr, c: Expr, total: Value) -> None:
        y[b, row, c] = total

    # A tile is as wide as the matrix, up to a warp. An open width gets a narrow and a wide one.
    widest = power_of_two_above(width, warp)
    narrow = grid.costs.max_strided_columns if width.names and widest > 1 else 0
    for columns, fits in ((1, narrow - width), (widest, width - narrow - 1)):
        if loops.may_hold(-is_serial - 1, width - 1, fits):
            with loops.when(-is_serial - 1, width - 1, fits):
                tile = _Tile.of(grid, how, y.dtype, rows, columns)
                _Scan(tile, y.shape, lambda b, row, c: x[b, row, c], store).emit()


def compact(op: graph.CompactOp, loops: Loops, result: Buffer, mask: Buffer) -> None:
    """A scan counts the true elements. The false ones write the -1s, from the far end back."""
    grid, (length,), (room,) = Grid(loops), mask.shape, result.shape

    def store(b: Expr, i: Expr, c: Expr, found: Value) -> None:
        is_true = mask[i]
        place = (found + grid.position(length - 1 - i)).where(is_true, found - 1)
        with grid.only_if(place < grid.position(room)):
            result[place] = loops.number(-1).where(is_true, loops.index(i))

    tile = _Tile.of(grid, Combiner.ADD, grid.position_type, length, columns=1)
    with loops.when(room - 1, length - 1):
        _Scan(tile, (ONE, length, ONE), lambda b, i, c: counted(mask[i], tile.dtype), store).emit()
    with loops.when(room - length - 1), loops.parallel("i", room - length) as i:
        result[length + i] = -1
