"""Cutting the axes of a `loop.nest`: what `tile` and `vectorize` share."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from ...dialects.core.attributes import Axes
from ...dialects.core.ops import extents_around, require
from ...dialects.core.rewriting import erase, insert_before, substitute
from ...dialects.index import Expr, ceildiv, expr, largest, minimum, simplify, variable
from ...dialects.loop import ForOp, NestOp, ReduceOp, Scope
from ...dialects.loop.kinds import LoopKind
from ...dialects.program import Kernel


def nests_of(kernel: Kernel) -> list[NestOp]:
    return [op for op in kernel.walk() if isinstance(op, NestOp)]


def index_names(kernel: Operation) -> set[str]:
    return {name for op in kernel.walk() if isinstance(op, Scope) for name, _ in op.axes}


def move_into(block: Block, ops: Sequence[Operation]) -> None:
    for op in ops:
        op.detach()
        block.add_op(op)


def set_extent(scope: Scope, axis: str, extent: Expr) -> None:
    scope.axes = tuple((name, extent if name == axis else old) for name, old in scope.axes)


def narrow(scope: Scope, axis: str, start: Expr, extent: Expr) -> None:
    """Make the op cover only `extent` points of the axis, from `start`."""
    for op in scope.block.ops:
        substitute(op, {axis: variable(axis) + start})
    set_extent(scope, axis, simplify(extent, extents_around(scope)))


def room_for(axes: Axes, op: Operation) -> list[Expr]:
    """A shape that holds the points of the axes in any turn of the loops around the op."""
    known = extents_around(op)
    return [n if (most := largest(n, known)) is None else expr(max(most, 0)) for _, n in axes]


def only_reduction(nest: NestOp, reduction: ReduceOp) -> tuple[NestOp, ReduceOp]:
    """Put before the nest a copy that stores nothing. Gives that, and its copy of the reduction."""
    copies: dict[SSAValue, SSAValue] = {}
    insert_before(nest, partial := nest.clone(copies))
    for store in partial.stores():
        erase(store)
    copy = copies[reduction.result].owner
    assert isinstance(copy, ReduceOp)
    if len(nest.reductions()) > 1:  # the others are about to go
        partial.role = None
    return partial, copy


def require_independent(kernel: Operation, names: Sequence[str]) -> None:
    for op in kernel.walk():
        if isinstance(op, ForOp) and op.variable in names:
            require(
                op.kind.data == LoopKind.SERIAL and not op.initial,
                f"the loop {op.variable} is a reduction, so its turns can't run at the same time",
            )


def joins(loop: ForOp, chain: Sequence[Scope]) -> bool:
    """Whether the loop's turns and those of the loops around it form one rectangular space."""
    block = chain[-1].block
    steady = loop.extent.names.isdisjoint(name for each in chain for name, _ in each.axes)
    return steady and block.first_op is loop and block.last_op is loop


def strip_mine(
    nests: Sequence[NestOp], scopes: Sequence[Scope], axis: str, step: int, name: str, kind: str
) -> ForOp:
    """Put the nests under a new loop, each turn of which covers `step` points of an axis.

    `scopes` are the ops that have the axis: the nests, or reductions in them. The last turn
    covers what is left, so the inner extent is min(step, extent - step * turn).
    """
    extent = dict(scopes[0].axes)[axis]
    loop = ForOp.of(name, simplify(ceildiv(extent, step), extents_around(nests[0])), kind)
    insert_before(nests[0], loop)
    move_into(loop.block, nests)
    start = variable(name) * step
    even = simplify(extent % step, extents_around(loop)) == 0
    for scope in scopes:
        narrow(scope, axis, start, expr(step) if even else minimum(step, extent - start))
    return loop
