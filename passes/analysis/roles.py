"""The roles of a structured op and of its axes."""

from __future__ import annotations

import math
from dataclasses import dataclass

from xdsl.dialects import arith

from ...dialects.core.dtypes import DType
from ...dialects.core.types import dtype_of
from ...dialects.index import Expr, names_in
from ...dialects.loop import DotPairsOp, DotQuadsOp, LoadOp, PredicateOp, ReduceOp, Scope
from .strides import axes_of


def sliding_axes(op: Scope) -> set[str]:
    """The axes of `op` along which a window moves: they share an index with a reduction's axis."""
    mixed = (
        index.names
        for reduction in op.reductions()
        for load in reduction.loads()
        for index in load.indices
        if not index.names.isdisjoint(dict(reduction.axes))
    )
    return {name for names in mixed for name in names} & dict(op.axes).keys()


MAX_CHOICES = 8


def choosing_axes(op: Scope) -> list[str]:
    """The short axes that only choose between values which all of their points share, as those of a
    fast transform do. Such an op is cheap only if those points are computed together."""
    tested = names_in(
        c for each in op.block.ops if type(each) is PredicateOp for c in each.kind.data
    )
    short = [name for name, n in op.axes if name in tested and 0 < (n.constant or 0) <= MAX_CHOICES]
    count = math.prod(int(dict(op.axes)[name]) for name in short)
    if count <= 2 or len(short) == len(op.axes) or op.reductions():
        return []
    loads = map(axes_of, op.loads())
    return short if sum(bool(axes) and axes.isdisjoint(short) for axes in loads) >= count else []


@dataclass(frozen=True)
class Contraction:
    """A structured op whose one reduction sums products of two loads, and reuses what it loads."""

    op: Scope
    reduction: ReduceOp
    operands: tuple[LoadOp, LoadOp]

    @property
    def extents(self) -> dict[str, Expr]:
        return dict(self.op.axes + self.reduction.axes)

    @property
    def dtype(self) -> DType:
        return dtype_of(self.reduction.result.type)

    def own_axes(self, operand: int) -> list[str]:
        """The parallel axes on which this operand depends and the other does not."""
        own = axes_of(self.operands[operand]) - axes_of(self.operands[1 - operand])
        return [name for name, _ in self.op.axes if name in own]

    def shared_axes(self) -> list[str]:
        own = self.own_axes(0) + self.own_axes(1)
        return [name for name, _ in self.op.axes if name not in own]


def contraction_of(op: Scope) -> Contraction | None:
    reductions = op.reductions()
    if len(reductions) != 1 or reductions[0].kind.data != "add":
        return None
    term = reductions[0].yielded[0].owner
    if not isinstance(term, arith.MulfOp | arith.MuliOp | DotPairsOp | DotQuadsOp):
        return None
    a, b = (value.owner for value in term.operands[:2])
    if not (isinstance(a, LoadOp) and isinstance(b, LoadOp)) or a.bound or b.bound:
        return None
    if not a.parent is b.parent is reductions[0].block:
        return None
    found = Contraction(op, reductions[0], (a, b))
    return found if found.own_axes(0) or found.own_axes(1) else None
