"""Schedules written as in Halide or TVM, by calls on a list of loops, and their directives."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from enum import StrEnum, auto

from ...dialects.core.errors import Error
from ...dialects.core.interface.calls import public_methods
from ...dialects.core.ops import require
from ...dialects.graph import ComputeOp
from ...dialects.index import Expr, ceildiv, expr
from ...dialects.loop.roles import Role
from ...dialects.program import schedule as directives
from ...dialects.program.schedule import IDS, Directive, Schedule
from .elements import Array

MAX_LANES = 16
"""By default, a loop of at most so many iterations becomes one vector."""

DEFAULT_LANES = 8
"""The lanes for a longer loop. A schedule is written before the target is known."""

MAX_JAMMED_VECTORS = 8
"""A vectorised loop that is at most so many vectors long is unrolled and jammed as a whole."""


class _Use(StrEnum):
    PARALLEL = auto()
    VECTORIZED = auto()
    UNROLLED = auto()


@dataclass(eq=False)
class _Loop:
    name: str
    pieces: list[tuple[str, int]]
    """Its axis, and its stride along that. A loop that was collapsed after a split has several."""

    extent: Expr
    reduction: int | None
    """Which of the reductions it belongs to."""

    use: str = ""
    """A `_Use`, or the id that it is bound to. A plain loop has none."""

    count: int = 1
    """Its lanes, its unroll factor or its threads."""

    packed: list[int] = field(default_factory=list[int])
    """The operands that each iteration packs."""

    @property
    def axis(self) -> str:
        return self.pieces[0][0]

    @property
    def is_innermost_piece(self) -> bool:
        return self.pieces == [(self.axis, 1)]


@public_methods()
class Scheduler:
    """The loops of one compute definition, by name. They start as its axes, reductions last.

    No call changes the result, and one that would is an error that names the loop.
    """

    def __init__(self, name: str, op: ComputeOp) -> None:
        self._name, self._op, self._used = name, op, False
        scopes = [(None, op), *enumerate(op.reductions())]
        self._loops = [
            _Loop(axis, [(axis, 1)], extent, number)
            for number, scope in scopes
            for axis, extent in scope.axes
        ]
        self._collapsed: list[directives.Collapse] = []
        self._taken = set(self.loops)

    @property
    def loops(self) -> tuple[str, ...]:
        """Outermost first."""
        return tuple(loop.name for loop in self._loops)

    def split(self, loop: str, factor: int) -> tuple[str, str]:
        """Make an outer and an inner loop. `factor`, the inner extent, need not divide the old."""
        old = self._plain(loop, "split")
        self._require(len(old.pieces) == 1, loop, "split: it was collapsed from parts of axes")
        self._require_count(factor, loop, "split")
        axis, stride = old.pieces[0]
        names = self._fresh(f"{loop}_outer"), self._fresh(f"{loop}_inner")
        outer = _Loop(
            names[0], [(axis, stride * factor)], ceildiv(old.extent, factor), old.reduction
        )
        inner = _Loop(names[1], [(axis, stride)], expr(factor), old.reduction)
        self._replace([old], [outer, inner])
        return names

    def fuse(self, outer: str, inner: str) -> str:
        """Collapse two loops, one directly inside the other, into one."""
        a, b = self._plain(outer, "collapsed"), self._plain(inner, "collapsed")
        beside = self._loops.index(b) == self._loops.index(a) + 1
        self._require(beside, outer, f"collapsed with {inner}, which is not directly inside it")
        self._require(
            a.reduction == b.reduction, outer, f"collapsed with {inner}: only one reduces"
        )
        name, pieces = self._fresh(f"{outer}_{inner}"), a.pieces + b.pieces
        axes = [axis for loop in self._loops for axis, _ in loop.pieces]
        if (
            a.is_innermost_piece
            and b.is_innermost_piece
            and axes.count(a.axis) == axes.count(b.axis) == 1
        ):
            self._collapsed.append(directives.Collapse(name, a.axis, b.axis))
            pieces = [(name, 1)]
        self._replace([a, b], [_Loop(name, pieces, a.extent * b.extent, a.reduction)])
        return name

    def reorder(self, *loops: str) -> None:
        """Put these loops, in this order, in the places that they have between them."""
        moved = [self._find(name) for name in loops]
        for name in loops:
            self._require(loops.count(name) == 1, name, "in two places")
        waiting = iter(moved)
        order = [next(waiting) if loop in moved else loop for loop in self._loops]
        for axis in {axis for loop in order for axis, _ in loop.pieces}:
            old, new = (
                [loop.name for loop in each if axis in dict(loop.pieces)]
                for each in (self._loops, order)
            )
            for before, after in zip(old, new, strict=True):
                self._require(before == after, after, f"outside {before}, which it is a part of")
        self._loops, self._used = order, True

    def parallel(self, loop: str) -> None:
        """Share the iterations between a CPU's cores, or a GPU's blocks and threads."""
        self._require(self._find(loop).reduction is None, loop, "parallel: it is a reduction")
        self._mark(loop, _Use.PARALLEL)

    def bind(self, loop: str, id: str) -> None:
        """Give each iteration to a block or a thread: "block.x" to "thread.z".

        A CPU shares blocks between its cores, and runs a block's threads as a loop. The innermost
        part of a reduction may be bound to threads, which then combine their results.
        """
        found = self._find(loop)
        self._require(id in IDS, loop, f"bound to {id!r}; the ids are {', '.join(IDS)}")
        for other in (each.name for each in self._loops if each.use == id):
            self._require(False, loop, f"bound to {id}: {other} already is")
        if id.startswith("thread"):
            fixed = found.extent.constant is not None
            self._require(fixed, loop, f"bound to {id}: its extent is not fixed; split it first")
        if found.reduction is not None:
            legal = id.startswith("thread") and found.is_innermost_piece
            why = "it is a reduction, of which only the innermost part can go to threads"
            self._require(legal, loop, f"bound to {id}: {why}")
        self._mark(loop, id, max(found.extent.constant or 1, 1))

    def vectorize(self, loop: str, lanes: int | None = None) -> None:
        """By default, up to 16 iterations become one vector, and more become vectors of 8."""
        found = self._find(loop)
        self._require(
            found.is_innermost_piece, loop, "vectorized: its iterations are not neighbours"
        )
        for other in (each.name for each in self._loops if each.use == _Use.VECTORIZED):
            self._require(False, loop, f"vectorized: {other} already is")
        if lanes is None:
            short = 0 < (found.extent.constant or 0) <= MAX_LANES
            lanes = int(found.extent) if short else DEFAULT_LANES
        self._mark(loop, _Use.VECTORIZED, lanes)

    def unroll(self, loop: str, factor: int | None = None) -> None:
        """By default, completely. Unrolled loops inside a reduction form a register tile."""
        found = self._find(loop)
        self._require(len(found.pieces) == 1, loop, "unrolled: it was collapsed from parts of axes")
        if factor is None:
            self._require(found.extent.constant is not None, loop, "unrolled without a factor")
            factor = max(int(found.extent), 1)
        self._mark(loop, _Use.UNROLLED, factor)

    def stage(self, loop: str, operand: Array) -> None:
        """In each iteration, pack what the sum of products reads of an operand in a dense buffer.

        Under loops that are bound to threads, a block's threads make one copy in local memory.
        """
        found, sources = self._find(loop), [load.source for load in self._op.factors() or ()]
        why = f"{self._name!r} is not a sum of its products with another array"
        self._require(operand.value in sources, loop, f"made to pack {operand.name!r}: {why}")
        if not self._op.has_role(Role.CONTRACTION):
            message = f"{self._name!r} reads each element once, so {operand.name!r} is not packed"
            warnings.warn(message, stacklevel=2)
            self._used = True
            return
        found.packed += [n for n in (0, 1) if sources[n] is operand.value and n not in found.packed]
        self._used = True

    def apply_to(self, op: ComputeOp) -> Schedule | None:
        """Order the reductions' axes in a copy of the op, and give the directives for all else."""
        if not self._used:
            return None
        loops = self._loops_to_keep()
        place = {axis: number for number, loop in enumerate(loops) for axis, _ in loop.pieces}
        for collapse in reversed(self._collapsed):
            place[collapse.outer] = place[collapse.inner] = place[collapse.name]
        for reduction in op.reductions():
            reduction.axes = tuple(sorted(reduction.axes, key=lambda axis: place[axis[0]]))
        inner = len(loops)
        while inner and _stays_in_nest(loops[inner - 1]):
            inner -= 1
        found: list[Directive] = [*self._collapsed]
        for loop in loops[:inner]:
            why = "only reductions and unrolled loops may be inside it, and no packing"
            self._require(loop.use != _Use.VECTORIZED, loop.name, f"vectorized: {why}")
            found += self._as_loops(loop)
        return Schedule.of(
            [*found, *(each for loop in loops[inner:] for each in self._in_nest(loop))]
        )

    def _loops_to_keep(self) -> list[_Loop]:
        """Threads stride through a split reduction, so it needs no outer loop of its own."""
        return [
            loop
            for loop, inner in zip(self._loops, [*self._loops[1:], None], strict=False)
            if not (
                inner and _is_split_reduction(inner) and loop.pieces == [(inner.axis, inner.count)]
            )
            or loop.use
            or loop.packed
        ]

    def _loop_name(self, loop: _Loop) -> str:
        """A loop can't have the name of an axis."""
        name = loop.name
        while name == loop.axis or (name != loop.name and name in self._taken):
            name += "_loop"
        return name

    def _as_loops(self, loop: _Loop) -> list[Directive]:
        """The directives for a loop that `tile` makes, around the innermost `loop.nest`."""
        why = "only reductions and vectorized or unrolled loops may be inside it, and no packing"
        self._require(not _is_split_reduction(loop), loop.name, f"bound to {loop.use}: {why}")
        found: list[Directive] = []
        name = self._loop_name(loop)
        for number, (axis, stride) in enumerate(loop.pieces):
            name = f"{loop.name}_part{number}" if number else name
            found.append(directives.Tile(name, axis, stride))
            if loop.use == _Use.UNROLLED:
                found.append(directives.Unroll(name, loop.count))
            elif loop.use:
                found.append(
                    directives.Bind(name, loop.use)
                    if loop.use in IDS
                    else directives.Parallel(name)
                )
        return found + [directives.Pack(name, operand) for operand in loop.packed]

    def _in_nest(self, loop: _Loop) -> list[Directive]:
        """The directives for a loop that stays an axis of the innermost `loop.nest`."""
        if _is_split_reduction(loop):
            name = self._loop_name(loop)
            return [directives.Spread(name, loop.axis, loop.count), directives.Bind(name, loop.use)]
        if loop.use == _Use.VECTORIZED:
            whole = loop.extent.constant or 0
            width = whole if loop.count < whole <= MAX_JAMMED_VECTORS * loop.count else loop.count
            return [
                directives.Vectorize(loop.axis, loop.count),
                directives.Interleave(loop.axis, width),
            ]
        kind = directives.Interleave if loop.reduction is None else directives.Unroll
        return [kind(loop.axis, loop.count)] if loop.use else []

    def _find(self, name: str) -> _Loop:
        for loop in self._loops:
            if loop.name == name:
                return loop
        raise Error(f"{self._name!r} has no loop {name!r}; it has {', '.join(self.loops)}")

    def _require(self, condition: bool, loop: str, what: str) -> None:
        require(condition, f"in {self._name!r}, the loop {loop} can't be {what}")

    def _require_count(self, count: object, loop: str, what: str) -> None:
        valid = type(count) is int and count > 0
        self._require(valid, loop, f"{what} by {count!r}, which is not a whole number above 0")

    def _plain(self, name: str, what: str) -> _Loop:
        loop = self._find(name)
        self._require(not loop.use and not loop.packed, name, f"{what}: it already has a use")
        return loop

    def _mark(self, name: str, use: str, count: int = 1) -> None:
        loop, what = self._find(name), f"bound to {use}" if use in IDS else use
        self._require(not loop.use, name, f"{what}: it is already {loop.use}")
        self._require_count(count, name, what)
        loop.use, loop.count, self._used = use, count, True

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _replace(self, old: list[_Loop], new: list[_Loop]) -> None:
        start = self._loops.index(old[0])
        self._loops[start : start + len(old)], self._used = new, True


def _is_split_reduction(loop: _Loop) -> bool:
    """Whether threads share this part of a reduction, and then combine their results."""
    return loop.reduction is not None and loop.use in IDS


def _stays_in_nest(loop: _Loop) -> bool:
    """A nest runs its reductions outside its register tile, so those need no loop from `tile`."""
    in_registers = loop.use in (_Use.VECTORIZED, _Use.UNROLLED)
    return (
        loop.is_innermost_piece and not loop.packed and (in_registers or loop.reduction is not None)
    )
