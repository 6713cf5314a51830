"""Writing a schedule, with names for its loops that clash with nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

from ...dialects.graph import ComputeOp
from ...dialects.index import Expr
from ...dialects.loop import Scope
from ...dialects.program.schedule import Collapse, Directive, Parallel, Spread, Tile
from ..analysis.estimates import points, size_estimate
from ..analysis.names import fresh
from .knobs import Knobs

PARALLEL_WORK = 8192
"""Below about this many vector operations, sharing a kernel out costs more than it saves."""

ENOUGH_TASKS = 96
"""Threads share work evenly when it comes in about this many pieces."""


class ScheduleBuilder:
    def __init__(self, stages: Sequence[ComputeOp]) -> None:
        scopes = [op for stage in stages for op in stage.walk() if isinstance(op, Scope)]
        self.extents: dict[str, Expr] = {name: n for op in scopes for name, n in op.axes}
        self.directives: list[Directive] = []
        self.loops: list[tuple[str, int]] = []
        self._left = {name: size_estimate(extent) for name, extent in self.extents.items()}
        self._taken = set(self.extents)
        self._levels: dict[str, int] = {}
        self._uneven: set[str] = set()
        self._ragged: set[str] = set()
        """The loops whose extents depend on another loop."""

    def size(self, axis: str) -> int:
        """How much of the axis is left inside the loops made so far."""
        return self._left[axis]

    @property
    def turns(self) -> int:
        """Of all loops so far."""
        return math.prod(turns for _, turns in self.loops)

    def fuse(self, axes: Sequence[str]) -> str:
        outer = axes[0]
        for inner in axes[1:]:
            name = fresh(f"{outer}_{inner}", self._taken)
            self.directives.append(Collapse(name, outer, inner))
            self.extents[name] = self.extents[outer] * self.extents[inner]
            self._left[name] = size_estimate(self.extents[name])
            outer = name
        return outer

    def tile(self, axis: str, step: int) -> str:
        level = self._levels[axis] = self._levels.get(axis, -1) + 1
        loop = fresh(f"{axis}{level}", self._taken)
        self.directives.append(Tile(loop, axis, step))
        if axis in self._uneven:
            self._ragged.add(loop)
        if self.extents[axis] % step != 0 or self._left[axis] % step:
            self._uneven.add(axis)
        self.loops.append((loop, -(-self._left[axis] // step)))
        self._left[axis] = min(self._left[axis], step)
        return loop

    def spread(self, axis: str, count: int) -> str:
        loop = fresh(f"{axis}_part", self._taken)
        self.directives.append(Spread(loop, axis, count))
        return loop

    def parallelize_all(self) -> None:
        self.directives += [Parallel(loop) for loop, _ in self.loops]

    def parallelize(self, work: float, at_most: int | None, choices: Knobs) -> None:
        """Share out as few of the outer loops as give enough tasks."""
        symbolic = any(extent.names for extent in self.extents.values())
        usual = ENOUGH_TASKS if work >= PARALLEL_WORK or symbolic else 0
        if not (tasks := choices.pick("tasks", usual, (usual, 2, 16, ENOUGH_TASKS))):
            return
        loops = list(takewhile(lambda each: each[0] not in self._ragged, self.loops[:at_most]))
        for count in range(1, len(loops) + 1):
            self.directives.append(Parallel(loops[count - 1][0]))
            # A symbolic extent may well be 1, so it can't be counted on.
            if math.prod(turns for _, turns in loops[:count]) >= tasks and not symbolic:
                return


def operations(op: Scope) -> int:
    """Roughly how many scalar operations a structured op does."""
    each = sum(
        operations(inner) if isinstance(inner, Scope) else 12 if "math." in inner.name else 1
        for inner in op.block.ops
    )
    return size_estimate(points(op.axes)) * each


def even_piece(extent: int, most: int) -> int:
    """The size of the fewest pieces of at most `most`, as equal as they can be."""
    return max(-(-extent // max(-(-extent // most), 1)), 1)
