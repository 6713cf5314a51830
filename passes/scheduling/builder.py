"""The schedule builder, with which a rule writes its directives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

from ...dialects.index import bounds
from ...dialects.program.schedule import (
    Collapse,
    Cyclic,
    Directive,
    Parallel,
    Schedule,
    Spread,
    Tile,
)
from ..analysis.estimates import size_estimate
from ..analysis.names import fresh
from .description import KernelDescription
from .knobs import Knobs


class ScheduleBuilder:
    """It names the new loops and axes, and keeps track of what is left of each axis.

    Loops are made from the outside in. With `m: 100`,

        builder.tile("m", 24)       gives "m0", a loop of 5 iterations, and `size("m")` is 24
        builder.tile("m", 6)        gives "m1", a loop of 4 iterations inside it
    """

    def __init__(self, kernel: KernelDescription) -> None:
        self.loops: list[str] = []
        """Those made by `tile` so far, outermost first."""
        self._costs, self._extents = kernel.costs, dict(kernel.extents)
        self._directives: list[Directive] = []
        self._iterations: dict[str, int] = {}
        self._left = {name: size_estimate(extent) for name, extent in self._extents.items()}
        self._is_inner = kernel.is_inner
        self._taken = kernel.taken if kernel.is_inner else set(self._extents)
        self._levels: dict[str, int] = {}
        self._has_remainder: set[str] = set()
        self._reduced = {
            name for op in kernel.ops for each in op.reductions() for name, _ in each.axes
        }
        self._sequential: set[str] = set()
        """The loops that threads can't share: a reduction's, and those whose extents depend on
        another loop."""

    def schedule(self) -> Schedule:
        """The directives so far, as the attribute that a rule returns."""
        return Schedule.of(self._directives)

    def size(self, axis: str) -> int:
        """The size estimate of what is left of the axis inside the loops made so far."""
        return self._left[axis]

    def is_symbolic(self, axis: str) -> bool:
        """Whether the axis's extent is known only in a run."""
        return bool(self._extents[axis].names)

    def may_exceed(self, axis: str, size: int) -> bool:
        """Whether tiles of this size could cut what is left of the axis."""
        is_open = self.is_symbolic(axis) and bounds(self._extents[axis])[1] > size
        return self.size(axis) > size or is_open

    @property
    def iterations(self) -> int:
        """Of all loops so far together."""
        return math.prod(self._iterations.values())

    def add(self, *directives: Directive) -> None:
        """For the directives that make no loop and no axis, such as `Vectorize` and `Unroll`."""
        self._directives += directives

    def collapse(self, axes: Sequence[str]) -> str:
        """Make one axis of several, of which the last changes fastest, and give its name."""
        outer = axes[0]
        for inner in axes[1:]:
            name = fresh(f"{outer}_{inner}", self._taken)
            self.add(Collapse(name, outer, inner))
            self._extents[name] = self._extents[outer] * self._extents[inner]
            self._left[name] = size_estimate(self._extents[name])
            if inner in self._reduced:
                self._reduced.add(name)
            outer = name
        return outer

    def tile(self, axis: str, size: int) -> str:
        """Make a loop that takes `size` points of the axis at a time, and give its name."""
        level = self._levels[axis] = self._levels.get(axis, -1) + 1
        loop = fresh(f"{axis}{level}", self._taken)
        self.add(Tile(loop, axis, size))
        if axis in self._has_remainder or axis in self._reduced:
            self._sequential.add(loop)
        if self._extents[axis] % size != 0 or self._left[axis] % size:
            self._has_remainder.add(axis)
        self.loops.append(loop)
        self._iterations[loop] = pieces(self._left[axis], size)
        self._left[axis] = min(self._left[axis], size)
        return loop

    def cyclic(self, axis: str, count: int) -> str:
        """Make a loop of `count` iterations that each take every `count`-th point of the axis."""
        loop = self.tile(axis, pieces(self._left[axis], count))
        self._directives[-1] = Cyclic(loop, axis, count)
        return loop

    def split_reduction(self, axis: str, count: int) -> str:
        """Make a loop over `count` partial results of a reduction, and give its name."""
        loop = fresh(f"{axis}_part", self._taken)
        self.add(Spread(loop, axis, count))
        return loop

    def parallelize_all(self) -> None:
        """Mark every loop so far as parallel, as a GPU's grid needs."""
        if not self._is_inner:
            self.add(*map(Parallel, self.loops))

    def parallelize(self, knobs: Knobs, work: float, at_most: int | None = None) -> None:
        """Share the fewest outer loops that give a CPU's threads enough tasks.

        `work` is the kernel's number of vector instructions, and `at_most` limits the loops. It
        stops at the first loop that threads can't share, such as a reduction's.
        """
        if self._is_inner:
            return
        # A symbolic extent may be far larger than its estimate, or it may well be 1.
        symbolic, enough = any(map(self.is_symbolic, self._extents)), self._costs.parallel_tasks
        usual = enough if work >= self._costs.min_parallel_work or symbolic else 0
        if not (wanted := knobs.pick("tasks", usual, (usual, 2, 16, enough))):
            return
        tasks = 1
        for loop in takewhile(lambda loop: loop not in self._sequential, self.loops[:at_most]):
            self.add(Parallel(loop))
            tasks *= self._iterations[loop]
            if tasks >= wanted and not symbolic:
                return


def pieces(extent: int, size: int) -> int:
    """How many pieces of `size` cover `extent`."""
    return -(-extent // size)


def even_piece(extent: int, most: int) -> int:
    """The size of the fewest pieces of at most `most`, when they are as equal as they can be."""
    return max(pieces(extent, max(pieces(extent, most), 1)), 1)
