"""Checking the names in a schedule. `tile` is the first pass to read one, so it checks them all."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.ops import require
from ....dialects.loop import ForOp, NestOp, Reduction
from ....dialects.loop.roles import Role
from ....dialects.program import Kernel
from ....dialects.program import schedule as directives
from ....dialects.program.schedule import Schedule
from ..nests import index_names, nests_of


def check_schedule(kernel: Kernel, nests: Sequence[NestOp]) -> None:
    """`nests` are those at the top of the kernel, which are the ones that `tile` can reshape."""
    schedule = kernel.take()
    names = _Names(kernel, nests)
    for directive in schedule.data:
        names.define(directive)
    for directive in schedule.data:
        names.check_use(directive)
    _check_threads(schedule)
    _check_packing(schedule, kernel)
    _check_producers(schedule, len(nests))


class _Names:
    """The axes and loops that the kernel has, and those that its directives make."""

    def __init__(self, kernel: Kernel, nests: Sequence[NestOp]) -> None:
        loops = [op for op in kernel.walk() if isinstance(op, ForOp)]
        self.taken = index_names(kernel)
        self.axes = set[str]().union(*map(index_names, nests))
        self.loops = {op.variable for op in loops}
        self.vectorized = {op.along.data for op in loops if op.along}
        reductions = (op for op in kernel.walk() if isinstance(op, Reduction))
        self.reduced = {name for op in reductions for name, _ in op.axes}

    def define(self, directive: directives.Directive) -> None:
        match directive:
            case directives.Collapse():
                new, used = directive.name, {directive.outer, directive.inner}
            case directives.Tile() | directives.Spread():
                new, used = directive.loop, {directive.axis}
            case _:
                return
        require(used <= self.axes, f"{directive} names an axis that the kernel does not have")
        require(new not in self.taken, f"{directive} reuses the name {new}")
        if isinstance(directive, directives.Spread):
            require(used <= self.reduced, f"{directive} names no reduction")
        if isinstance(directive, directives.Cyclic):
            require(used.isdisjoint(self.reduced), f"{directive} names a reduction; use spread")
        self.taken.add(new)
        if isinstance(directive, directives.Collapse):
            self.axes = (self.axes - used) | {new}
            if used <= self.reduced:
                self.reduced.add(new)
        else:
            self.loops.add(new)

    def check_use(self, directive: directives.Directive) -> None:
        match directive:
            case (
                directives.Parallel()
                | directives.Bind()
                | directives.Pack()
                | directives.ComputeAt()
            ):
                hint = "; tile makes a loop of that axis" if directive.loop in self.axes else ""
                require(directive.loop in self.loops, f"{directive} names no loop{hint}")
            case directives.Cluster() | directives.Tensorize():
                require(directive.axis in self.reduced, f"{directive} names no reduction")
            case directives.Unroll():  # an axis will do, since it becomes a loop later
                known = self.taken | self.vectorized
                require(directive.loop in known, f"{directive} names no loop")
            case directives.Vectorize() | directives.Interleave():
                axes = self.taken - self.loops
                require(directive.axis in axes, f"{directive} names no axis of a nest")
            case _:
                pass


def _check_threads(schedule: Schedule) -> None:
    shared = [d.loop for d in schedule.data if isinstance(d, directives.Parallel | directives.Bind)]
    for loop in shared:
        require(shared.count(loop) == 1, f"the loop {loop} is bound twice")


def _check_packing(schedule: Schedule, kernel: Kernel) -> None:
    for directive in schedule.all(directives.Pack):
        has_contraction = any(nest.has_role(Role.CONTRACTION) for nest in nests_of(kernel))
        require(has_contraction, f"{directive} needs an op whose role is contraction")
        require(directive.operand < 2, f"{directive} names no operand: a product has 0 and 1")


def _check_producers(schedule: Schedule, count: int) -> None:
    placed: dict[int, str] = {}
    for directive in schedule.all(directives.ComputeAt):
        number = directive.producer
        require(number < count, f"{directive} names no op: the kernel has {count}, counted from 0")
        require(
            number not in placed,
            f"{directive} names an op that is already placed at the loop {placed.get(number)}",
        )
        placed[number] = directive.loop
