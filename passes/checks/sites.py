"""What can be shown of one place that reads or writes: by ranges, or by trying its points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import loop, simt
from ...dialects.core.attributes import IndicesAttr
from ...dialects.core.errors import Error
from ...dialects.core.limits import MAX_INDEX
from ...dialects.core.ops import around, extents_around
from ...dialects.core.types import shaped
from ...dialects.graph import ComputeOp
from ...dialects.index import (
    LANE,
    ONE,
    Conditions,
    Expr,
    follows,
    is_symbol,
    largest,
    magnitude,
    names_in,
    within,
)
from .sizes import divisions_in

MAX_POINTS = 1 << 22
"""The most points that are tried in place of a proof."""

_COUNT = ""
"""Each table of points has this entry, which is no variable, so that it always has a length."""


def name_of(buffer: SSAValue) -> str:
    return f"%{buffer.name_hint}" if buffer.name_hint else f"a {shaped(buffer).text()}"


@dataclass(frozen=True)
class Site:
    """An access, which is reached where all of `facts` hold and none of `exceptions` does."""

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
        """The conditions to check at run time. It is an error if the access is sure to fail one."""
        otherwise = [-each[0] - 1 for each in self.exceptions if len(each) == 1]
        facts, doubts = [*self.facts, *otherwise, *self.known], list[Expr]()
        for index, dim in zip(self.indices, self.shape, strict=True):
            for goal in within(index, dim):
                if follows(goal, facts, self.extents):
                    continue
                points = self.points([goal], {}, MAX_POINTS, sample=False)
                if points is None:
                    doubts.append(goal)
                elif np.any(strays := per_point(goal.evaluate(points) < 0, points)):
                    reached = per_point(index.evaluate(points), points)[strays][0]
                    raise Error(
                        f"{where}{self} is out of bounds: {index} reaches {reached}, "
                        f"and its dimension is {dim}"
                    )
        # `sizes.py` sees to the divisors that are sizes.
        divisors = (divisor for _, divisor in divisions_in([*self.indices, *self.facts]))
        varying = (each - 1 for each in divisors if not all(map(is_symbol, each.names)))
        doubts += (goal for goal in varying if not follows(goal, facts, self.extents))
        return tuple(doubts)

    def points(
        self, wanted: Sequence[Expr], fixed: Mapping[str, int], limit: int, sample: bool
    ) -> dict[str, Any] | None:
        """The values of the variables wherever the site is reached, if they can be listed and
        `wanted` can be evaluated there. A sample takes only the first iterations of long loops."""
        tests = [*self.facts, *itertools.chain(*self.exceptions)]
        varying = {name for name, n in self.extents.items() if (n.constant or 0) <= 0}
        evaluated = [*wanted, *tests, *(self.extents[name] for name in varying)]
        names = names_in(evaluated) | varying
        free = [name for name in self.extents if name in names and name not in fixed]
        if not names <= {*free, *fixed}:
            return None
        numbers = {name: ONE * value for name, value in fixed.items()}
        known = {name: extent.substitute(numbers) for name, extent in self.extents.items()}
        counts = [max(largest(known[name], known) or 0, 0) for name in free]
        while sample and math.prod(counts) > limit:
            counts[counts.index(max(counts))] = (max(counts) + 1) // 2
        ends = {**fixed, **{name: max(n, 1) for name, n in zip(free, counts, strict=True)}}
        may_overflow = any(magnitude(each).evaluate(ends) > MAX_INDEX for each in evaluated)
        if math.prod(counts) > limit or may_overflow:
            return None
        grid = np.indices(counts).reshape(len(counts), math.prod(counts))
        values: dict[str, Any] = {**fixed, **dict(zip(free, grid, strict=True))}
        reached = np.ones(math.prod(counts), bool)
        for name in (name for name in self.extents if name in names):
            reached &= values[name] < self.extents[name].evaluate(values)
        for fact in self.facts:
            reached &= fact.evaluate(values) >= 0
        for exception in self.exceptions:
            reached &= np.any(
                [per_point(c.evaluate(values) < 0, {_COUNT: reached}) for c in exception], 0
            )
        return {_COUNT: reached[reached]} | {
            n: per_point(v, {_COUNT: reached})[reached] for n, v in values.items()
        }


def per_point(value: Any, points: Mapping[str, Any]) -> Any:
    """The value, repeated if need be, for each point."""
    return np.broadcast_to(value, points[_COUNT].shape)
