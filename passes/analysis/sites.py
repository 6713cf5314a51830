"""What can be shown of one place that reads or writes: by ranges, or by trying its points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.arith import ConstantOp
from xdsl.ir import Operation, SSAValue

from ...dialects import loop, simt
from ...dialects.core.attributes import IndicesAttr
from ...dialects.core.errors import Error
from ...dialects.core.ops import around, extents_around
from ...dialects.core.types import shaped
from ...dialects.graph import ComputeOp
from ...dialects.index import (
    LANE,
    ONE,
    Conditions,
    Expr,
    follows,
    is_satisfied,
    is_symbol,
    largest,
    linearize,
    names_in,
    within,
)
from ...dialects.loop.effects import origin
from ...dialects.program import Function, Kernel
from ...dialects.program.schedule import Bind, Parallel
from .size_checks import divisions_in
from .strides import linearized_axes

MAX_POINTS = 1 << 22
"""The most points that are tried in place of a proof."""

SAMPLED_POINTS = 1 << 14
SAMPLED_SIZE = 70
"""The largest value of a symbol in the search for a race."""
_OUTER_ITERATIONS: list[Callable[[int], int]] = [
    lambda n: 0,
    lambda n: min(1, n - 1),
    lambda n: n - 1,
]
"""Which iterations of the loops around it the search tries, given their extents."""


def name_of(buffer: SSAValue) -> str:
    return f"%{buffer.name_hint}" if buffer.name_hint else f"a {shaped(buffer).text()}"


@dataclass(frozen=True)
class Site:
    """It is reached where all of `facts` hold, and none of `exceptions`."""

    op: Operation
    memory: SSAValue
    indices: tuple[Expr, ...]
    shape: tuple[Expr, ...]
    extents: Mapping[str, Expr]
    facts: Conditions
    exceptions: tuple[Conditions, ...]
    known: Conditions
    """What `stair.require` says of the symbols."""

    @staticmethod
    def of(op: loop.Access | ComputeOp, known: Conditions) -> Site:
        extents, facts, exceptions = extents_around(op), list[Expr](), list[Conditions]()
        for outer, inner in itertools.pairwise([*around(op), op]):
            if isinstance(outer, loop.IfOp) and inner.parent is outer.then.block:
                facts += outer.kind.data
            elif isinstance(outer, loop.IfOp):
                exceptions.append(outer.kind.data)
            elif isinstance(outer, simt.PointOp):
                facts += outer.guard()
        if isinstance(op, ComputeOp):
            memory, indices, extents = op.result, op.at.data, extents | dict(op.axes)
        else:
            memory, indices, facts = op.memory, op.indices, [*facts, *op.conditions]
            extents |= {LANE: ONE * op.lanes} if op.lanes else {}
        shape = shaped(memory).shape
        if isinstance(window := memory.owner, loop.WindowOp):
            memory, indices = window.source, (window.position.data + indices[0],)
            shape, facts = (shaped(memory).size,), [*facts, *window.when.data]
        return Site(op, memory, indices, shape, extents, (*facts,), (*exceptions,), known)

    def __str__(self) -> str:
        return f"the access to {name_of(self.memory)} at {IndicesAttr(self.indices).text()}"

    def unproved_bounds(self, where: str) -> Conditions:
        """What is left to check at run time. An access that is sure to stray is an error."""
        otherwise = [-each[0] - 1 for each in self.exceptions if len(each) == 1]
        facts, doubts = [*self.facts, *otherwise, *self.known], list[Expr]()
        for index, dim in zip(self.indices, self.shape, strict=True):
            for goal in within(index, dim):
                if follows(goal, facts, self.extents):
                    continue
                points = self.points(goal.names, {}, MAX_POINTS, sample=False)
                if points is None:
                    doubts.append(goal)
                elif np.any(strays := _spread(goal.evaluate(points) < 0, points)):
                    reached = _spread(index.evaluate(points), points)[strays][0]
                    raise Error(
                        f"{where}{self} is out of bounds: {index} reaches {reached}, "
                        f"and its dimension is {dim}"
                    )
        # `size_checks.py` sees to the divisors that are sizes.
        divisors = (divisor for _, divisor in divisions_in([*self.indices, *self.facts]))
        varying = (each - 1 for each in divisors if not all(map(is_symbol, each.names)))
        doubts += (goal for goal in varying if not follows(goal, facts, self.extents))
        return tuple(doubts)

    def points(
        self, wanted: frozenset[str], fixed: Mapping[str, int], limit: int, sample: bool
    ) -> dict[str, Any] | None:
        """The values of the variables wherever the site is reached, if they can be listed. A sample
        takes only the first turns of long loops."""
        tests = [*self.facts, *itertools.chain(*self.exceptions)]
        varying = {name for name, n in self.extents.items() if (n.constant or 0) <= 0}
        names = wanted | names_in(tests) | varying | names_in(self.extents[n] for n in varying)
        free = [name for name in self.extents if name in names and name not in fixed]
        if not names <= {*free, *fixed}:
            return None
        numbers = {name: ONE * value for name, value in fixed.items()}
        known = {name: extent.substitute(numbers) for name, extent in self.extents.items()}
        turns = [max(largest(known[name], known) or 0, 0) for name in free]
        while sample and math.prod(turns) > limit:
            turns[turns.index(max(turns))] = (max(turns) + 1) // 2
        if math.prod(turns) > limit:
            return None
        grid = np.indices(turns).reshape(len(turns), math.prod(turns))
        values: dict[str, Any] = {**fixed, **dict(zip(free, grid, strict=True))}
        reached = np.ones(math.prod(turns), bool)
        for name in (name for name in self.extents if name in names):
            reached &= values[name] < self.extents[name].evaluate(values)
        for fact in self.facts:
            reached &= fact.evaluate(values) >= 0
        for exception in self.exceptions:
            reached &= np.any(
                [_spread(c.evaluate(values) < 0, {"": reached}) for c in exception], 0
            )
        return {"": reached[reached]} | {
            n: _spread(v, {"": reached})[reached] for n, v in values.items()
        }


def _spread(value: Any, points: Mapping[str, Any]) -> Any:
    """One for each point. The entry "" is there to count them."""
    return np.broadcast_to(value, points[""].shape)


def _independent(function: Function) -> Iterator[loop.Scope]:
    schedule = function.take() if isinstance(function, Kernel) else None
    shared = {e.loop for e in schedule.data if isinstance(e, Parallel | Bind)} if schedule else ()
    for op in function.walk():
        if isinstance(op, loop.ParallelOp | loop.NestOp | ComputeOp) or (
            isinstance(op, loop.ForOp) and op.variable in shared
        ):
            yield op


def require_no_race(function: Function, known: Conditions, where: str) -> None:
    """Look, at a few sizes, for two turns that should be independent and share an element that
    one of them writes. What is found is a fault; a search that finds nothing proves nothing."""
    for scope in _independent(function):
        if isinstance(scope, ComputeOp):
            if not scope.is_plain and linearized_axes(scope.offset, scope.axes) is None:
                _search(scope, [Site.of(scope, known)], where)
            continue
        accesses = [op for op in scope.walk() if isinstance(op, loop.Access) and not op.bound]
        stores = [op for op in accesses if isinstance(op, loop.StoreOp)]
        for buffer in dict.fromkeys(origin(op.target) for op in stores):
            own = [op for op in accesses if origin(op.memory) is buffer]
            if not scope.is_ancestor(buffer.owner) and not _all_store_one_number(own):
                sites = [Site.of(op, known) for op in own]
                _search(scope, sites, where)


def _all_store_one_number(accesses: list[loop.Access]) -> bool:
    """As to a flag. Then the order of the turns does not matter."""
    makers = [op.value.owner if isinstance(op, loop.StoreOp) else op for op in accesses]
    scalars = [op.value.owner if isinstance(op, loop.BroadcastOp) else op for op in makers]
    numbers = {str(op.value) if isinstance(op, ConstantOp) else None for op in scalars}
    return len(numbers) == 1 and None not in numbers


def _search(scope: loop.Scope, sites: list[Site], where: str) -> None:
    expressions = (
        each
        for site in sites
        for part in (site.indices, site.shape, site.facts, site.extents.values(), *site.exceptions)
        for each in part
    )
    used, outer = names_in(expressions), extents_around(scope)
    mentioned = used | names_in(sites[0].known)
    symbols = sorted(filter(is_symbol, mentioned))
    samples = [
        dict.fromkeys(symbols, SAMPLED_SIZE),
        {name: SAMPLED_SIZE - 6 * number for number, name in enumerate(symbols, 1)},
        {name: 3 + 2 * number for number, name in enumerate(symbols)},
    ]
    for sizes in samples if any(map(is_symbol, used)) else samples[:1]:
        if min(sizes.values(), default=0) < 0 or not is_satisfied(sites[0].known, sizes):
            continue
        for choose in _OUTER_ITERATIONS if used & outer.keys() else _OUTER_ITERATIONS[:1]:
            fixed = dict(sizes)
            for name, extent in outer.items():
                fixed[name] = max(choose(int(extent.evaluate(fixed))), 0)
            _search_at(scope, sites, fixed, where)


def _search_at(scope: loop.Scope, sites: list[Site], fixed: Mapping[str, int], where: str) -> None:
    turns: dict[int, set[tuple[int, ...]]] = {}
    written: set[int] = set()
    for site in sites:
        position = linearize(site.indices, site.shape)
        own = frozenset(dict(scope.axes))
        points = site.points(position.names | own, fixed, SAMPLED_POINTS // len(sites), sample=True)
        if points is None:
            continue
        elements = _spread(position.evaluate(points), points).tolist()
        for element, *turn in zip(
            elements, *(points[n].tolist() for n, _ in scope.axes), strict=True
        ):
            turns.setdefault(element, set()).add(tuple(turn))
        written.update(() if isinstance(site.op, loop.LoadOp) else elements)
    if shared := sorted(element for element in written if len(turns[element]) > 1):
        a, b = sorted(turns[shared[0]])[:2]
        name = next(name for (name, _), i, j in zip(scope.axes, a, b, strict=True) if i != j)
        raise Error(
            f"{where}the turns of the loop {name} can't run at the same time: two of them use "
            f"element {shared[0]} of {name_of(sites[0].memory)}, and one writes it"
        )
