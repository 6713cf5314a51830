"""Loops for a GPU's blocks and threads, and the arithmetic with which they find their share.

Each loop of blocks is a launch. Each loop of threads in it is a phase, and `insert-barriers` makes
the threads wait between two phases that share memory.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ......dialects.core.dtypes import DType
from ......dialects.index import ZERO, Expr, Index, bounds, ceildiv, expr, maximum, minimum
from ......dialects.loop.kinds import Combiner
from ......dialects.loop.scalar import Value
from ......targets.descriptions.gpus import capacity_of
from .....analysis.estimates import likely_size
from ..loops import Loops


class Grid:
    """A kernel's loops, and the size of the blocks that run them."""

    def __init__(self, loops: Loops) -> None:
        self.loops, self.costs, self.target = loops, loops.costs, loops.target
        self.threads = power_of_two_below(min(self.costs.tile_threads, self.target.max_threads))
        self.position_type = DType.i32 if self.target.index_bits == 32 else DType.i64
        self.longest_row = 1 << min(self.target.index_bits - 2, 40)
        """Both sides of a longer one's records would not fit the indices, or any memory."""

    @property
    def busy_threads(self) -> int:
        """So many hide the latency of the device's memory."""
        capacity = capacity_of(self.target)
        resident = capacity.compute_units * capacity.unit_threads
        return int(resident * self.costs.busy_thread_share)

    @contextmanager
    def blocks(self, **extents: Index) -> Generator[list[Expr]]:
        """A block for each point of these axes."""
        with ExitStack() as nest:
            yield [
                nest.enter_context(self.loops.bound(*axis, "block.x")) for axis in extents.items()
            ]

    @contextmanager
    def each(self, count: int) -> Generator[Expr]:
        """A phase in which neighbouring threads take neighbouring numbers below the count."""
        loops, threads = self.loops, min(count, self.threads)
        with loops.bound("thread", threads, "thread.x") as thread:
            if count == threads:
                yield thread
                return
            with loops.serial("item", ceildiv(count, threads)) as item:
                number = item * threads + thread
                with loops.when(count - 1 - number):
                    yield number

    @contextmanager
    def thread_for_each(self, batch: Expr, count: Expr) -> Generator[tuple[Expr, Expr]]:
        """A launch over [batch, count], whose blocks are small enough to reach every unit."""
        per_unit = likely_size(batch * count) // self.target.compute_units
        threads = min(power_of_two_below(max(per_unit, self.target.warp)), self.threads)
        with (
            self.blocks(b=batch, part=ceildiv(count, threads)) as (b, part),
            self.each(threads) as thread,
            self.loops.when(count - 1 - part * threads - thread),
        ):
            yield b, part * threads + thread

    def only_if(self, condition: Value) -> AbstractContextManager[Expr]:
        return self.loops.unless(condition ^ 1)

    def position(self, index: Index) -> Value:
        """An index as a value, for the arithmetic that index expressions lack."""
        if (number := expr(index).constant) is not None:
            return self.loops.number(number, self.position_type)
        return self.loops.index(expr(index)).cast(self.position_type)

    def search(
        self, start: Value, end: Value, depth: Index, is_passed: Callable[[Value], Value]
    ) -> Value:
        """A binary search for the first position that is not passed, among at most 2^depth.

        It has no branch. So if there are no positions, it still tests the one before `end`, or 0.
        """
        last = larger(end - 1, 0)

        def advance(step: Expr, found: Value) -> Value:
            beyond = found + (self.position(1) << self.position(depth - step))
            return found.where((beyond < end + 1) & is_passed(smaller(beyond - 1, last)), beyond)

        return self.loops.fold("step", depth + 1, start, advance)


def smaller(a: Value, b: Value | int) -> Value:
    return a.combine(Combiner.MIN, b)


def larger(a: Value, b: Value | int) -> Value:
    return a.combine(Combiner.MAX, b)


def is_positive(number: Expr) -> Expr:
    """1 if it is, and else 0."""
    return minimum(maximum(number, 0), 1)


def power_of_two_below(number: int) -> int:
    """The largest that is at most the number, or else 1."""
    return 1 << max(number.bit_length() - 1, 0)


def power_of_two_above(size: Expr, most: int) -> int:
    """The least that is sure to be at least the size, but no more than `most`."""
    return min(1 << max(int(min(bounds(size)[1], most)) - 1, 0).bit_length(), most)


def doublings(size: Expr, most: int) -> Expr:
    """How often 1 must be doubled to reach the size, or `most` if that is less."""
    steps = range((power_of_two_above(size, most) - 1).bit_length())
    return sum((is_positive(size - 2**step) for step in steps), ZERO)
