"""Finding the k least keys of a row, in order, without sorting the row.

1. One pass in vectors finds the least key of each block.
2. The row is dealt into at least 2k groups. The k-th least of their minima is a bound: k keys are
   at most that, so no larger one is wanted. In a random row about 1.4k keys are within it.
3. Those are collected, from the few blocks whose least key is within the bound, and sorted.

At worst all keys are collected, and the radix sort still takes linear time.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from .....dialects import graph
from .....dialects.core.dtypes import DType
from .....dialects.graph.kinds import ReduceKind
from .....dialects.index import ZERO, Expr, ceildiv, expr, maximum, minimum
from .....dialects.loop.kinds import Combiner, Comparison
from .....dialects.loop.scalar import Value
from .loops import Buffer, Loops, Shares, counted
from .sorting import Records, Sorter, key_type, sort_key, sort_with_threads, threads_sort_from

BLOCK = 32
"""A longer block spreads the cost of combining a vector's lanes, and is slower to collect from."""
_SORTED_SHARE = 4
"""If one in so many keys is wanted, the bound saves less than it costs."""


@dataclass(frozen=True)
class Selection:
    """The selection in one row. `key` loads the key at an index."""

    loops: Loops
    length: Expr
    key: Callable[[Expr], Value]
    minima: Buffer
    records: Records

    def find_minima(self, first: Expr, count: Expr) -> None:
        """For `count` blocks from the `first` on, as far as the row goes."""
        loops, whole = self.loops, self.length // BLOCK
        dtype = self.minima.dtype

        def find(block: Expr, size: Expr | int, vectors: int) -> None:
            with loops.nest():
                self.minima[block] = loops.reduction(
                    Combiner.MIN, size, lambda i: self.key(block * BLOCK + i), dtype, vectors
                )

        with loops.serial("block", minimum(count, whole - first)) as block:
            find(first + block, BLOCK, max(BLOCK // loops.lanes(dtype) // 2, 1))
        with loops.when(self.length % BLOCK - 1, first + count - whole - 1):
            find(whole, self.length % BLOCK, 1)

    @contextmanager
    def least(self, k: Expr, limit: float) -> Generator[tuple[Expr, Expr]]:
        """Sort the k least keys, among those that are at most `limit`. Gives the records' side
        and their number, which may be above k. Those after the first k mean nothing."""
        loops, sorter = self.loops, Sorter(self.loops, self.minima.dtype)
        bound, count = loops.local(self.minima.dtype), loops.local(DType.i64)
        bound[()], count[()] = limit, 0
        with loops.when(
            self.length - _SORTED_SHARE * k, self.length - 2 * loops.lanes(bound.dtype) - 1
        ):
            self._lower_bound(bound, k, sorter)
        self._collect(bound[()], k, count)
        with (
            loops.let("count", count[()], self.length) as found,
            sorter.sorted_side(self.records, found) as side,
        ):
            yield side, found

    def _lower_bound(self, bound: Buffer, k: Expr, sorter: Sorter) -> None:
        loops, keys, blocks = self.loops, self.records.keys, ceildiv(self.length, BLOCK)
        groups = loops.in_vectors(2 * maximum(k, 1), keys.dtype)

        def deal(source: Callable[[Expr], Value], count: Expr) -> None:
            with loops.vectors("group", groups, keys.dtype) as group:
                keys[0, group] = loops.reduction(
                    Combiner.MIN, count // groups, lambda i: source(i * groups + group)
                )
            with loops.serial("group", count % groups) as group:
                last = source(count // groups * groups + group)
                keys[0, group] = keys[0, group].combine(Combiner.MIN, last)

        with loops.when(blocks - groups):
            deal(self.minima.__getitem__, blocks)
        with loops.when(groups - blocks - 1):
            deal(self.key, self.length)
        with sorter.sorted_side(Records(self.records.memory, has_indices=False), groups) as side:
            bound[()] = bound[()].combine(Combiner.MIN, keys[side, k - 1])

    def _collect(self, bound: Value, k: Expr, count: Buffer) -> None:
        loops = self.loops
        with loops.serial("block", ceildiv(self.length, BLOCK)) as block:
            least, start = self.minima[block], block * BLOCK
            with loops.unless(least > bound):
                # Once there are k keys, a later one that only equals the bound comes too late.
                is_full = count[()] > loops.index(k - 1)
                with loops.unless(is_full & least.equals(bound)):
                    highest = bound - counted(is_full, bound.dtype)

                    def keep(i: Expr, taken: Value) -> Value:
                        key = self.key(start + i)
                        self.records.put(
                            taken, key, loops.index(start + i)
                        )  # the next may replace it
                        return taken + counted(key.compare(Comparison.SLE, highest))

                    size = minimum(BLOCK, self.length - start)
                    count[()] = loops.fold("i", size, count[()], keep)


def selection_key(op: graph.TopKOp, x: Value, dtype: DType) -> Value:
    """The best element has the least key."""
    ascending = sort_key(x, dtype)
    return ascending ^ -1 if op.kind.data == ReduceKind.MAX else ascending


def top_k(op: graph.TopKOp, loops: Loops, result: Buffer, x: Buffer) -> None:
    (batch, length), k, dtype = x.shape, result.shape[1], key_type(x.dtype)
    shares, blocks = Shares(loops, batch), ceildiv(length, BLOCK)
    records = Records.of(loops, dtype, shares.count, length)
    minima = loops.argument(dtype, [batch, blocks])

    def key(b: Expr, i: Expr) -> Value:
        return selection_key(op, x[b, i], x.dtype)

    def row(b: Expr, task: Expr = ZERO) -> Selection:
        return Selection(loops, length, partial(key, b), minima.part(b), records.part(task))

    def fill(b: Expr, i: Expr) -> None:
        records.part(ZERO).put(i, key(b, i), loops.index(i))

    def read(b: Expr, task: Expr, side: Expr, first: Expr, count: Expr) -> None:
        with loops.serial("i", minimum(count, k - first)) as i:
            result[b, first + i] = records.part(task).index(side, first + i)

    is_long_sort = minimum(length - threads_sort_from(loops), _SORTED_SHARE * k - length - 1)
    with loops.when(is_long_sort), loops.serial("b", batch) as b:
        filler, reader = partial(fill, b), partial(read, b, ZERO)
        sort_with_threads(loops, records.part(ZERO), length, filler, reader)
    with loops.when(-is_long_sort - 1, k - 1):
        share = max(loops.costs.shared_row_elements // BLOCK, 1)
        with (
            loops.parallel("b", batch) as b,
            loops.parallel("part", ceildiv(blocks, share)) as part,
        ):
            row(b).find_minima(part * share, expr(share))
        with shares.each() as (task, b), row(b, task).least(k, dtype.highest) as (side, _):
            read(b, task, side, ZERO, k)
