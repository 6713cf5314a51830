"""Finding and reshaping the structured ops of a kernel: what the loop passes share."""

from __future__ import annotations

from collections.abc import Sequence, Set

from xdsl.ir import Block, Operation, SSAValue

from ...dialects.core.attributes import Axes
from ...dialects.core.ops import around, extents_around, require
from ...dialects.core.rewriting import erase, insert_before, substitute
from ...dialects.index import Expr, ceildiv, expr, largest, minimum, simplify, variable
from ...dialects.loop import ForOp, LetOp, NestOp, Reduction, Scope
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.kinds import LoopKind
from ...dialects.loop.scalar import Body
from ...dialects.program import Kernel
from ..analysis.bounds import symbolic_bound


def nests_of(kernel: Kernel) -> list[NestOp]:
    return [op for op in kernel.walk() if isinstance(op, NestOp)]


def index_names(root: Operation) -> set[str]:
    """The index variables that an op binds, or that the ops inside it bind."""
    return {name for op in root.walk() if isinstance(op, Scope) for name, _ in op.axes}


def drop_orphaned_directives(kernel: Kernel) -> None:
    """Drop the directives whose loop or axis is gone, or was never made."""
    if kernel.schedule is not None and kernel.schedule.data:
        scopes = (op for op in kernel.walk() if isinstance(op, Scope))
        names = {name for op in scopes for name in op.directive_names}
        kernel.schedule = kernel.schedule.within(names)


def move_into(block: Block, ops: Sequence[Operation]) -> None:
    for op in ops:
        op.detach()
        block.add_op(op)


def set_extent(scope: Scope, axis: str, extent: Expr) -> None:
    scope.axes = tuple((name, extent if name == axis else old) for name, old in scope.axes)


def narrow(scope: Scope, axis: str, start: Expr, extent: Expr) -> None:
    """Make the op cover only `extent` points of the axis, from `start` on."""
    for op in scope.block.ops:
        substitute(op, {axis: variable(axis) + start})
    set_extent(scope, axis, simplify(extent, extents_around(scope)))


def room_for(axes: Axes, op: Operation) -> list[Expr]:
    """A shape that holds the points of the axes in any iteration of the loops around the op."""
    known, shape = extents_around(op), list[Expr]()
    for _, extent in axes:
        if (most := largest(extent, known)) is not None:
            shape.append(expr(max(most, 0)))
        else:
            bound = symbolic_bound(extent, list(known), known, upper=True)
            shape.append(extent if bound is None else bound)
    return shape


def copy_up_to(nest: NestOp, reduction: Reduction) -> tuple[NestOp, Reduction]:
    """Insert before the nest a copy that ends with one of its reductions, and stores nothing.

    Gives that, and its copy of the reduction. The copy keeps the role unless a reduction is lost.
    """
    copies: dict[SSAValue, SSAValue] = {}
    insert_before(nest, partial := nest.clone(copies))
    copy = copies[reduction.results[0]].owner
    assert isinstance(copy, Reduction)
    while (last := partial.block.last_op) is not None and last is not copy:
        if isinstance(last, Reduction):
            last.forget_role()
        erase(last)
    for store in partial.stores():
        erase(store)
    return partial, copy


def require_independent(kernel: Operation, names: Sequence[str], threads: Set[str]) -> None:
    """The loops with these names are to be shared. `threads` are those for the threads of a block,
    which may be inside a `loop.let` if it gives them all the same value."""
    for op in kernel.walk():
        if isinstance(op, ForOp) and op.variable in names:
            require(
                op.kind.data == LoopKind.SERIAL and not op.initial,
                f"the loop {op.variable} is a reduction, so its iterations can't run at the same "
                "time",
            )
            lets = [each for each in around(op) if isinstance(each, LetOp)]
            require(
                not lets
                or (op.variable in threads and threads.isdisjoint(extents_around(lets[-1]))),
                f"the loop {op.variable} is inside a loop.let, so threads can't share it",
            )


def joins(loop: ForOp, chain: Sequence[Scope]) -> bool:
    """Whether the loop and the chain of loops around it are perfectly nested, and rectangular."""
    block = chain[-1].block
    is_rectangular = loop.extent.names.isdisjoint(name for each in chain for name, _ in each.axes)
    return is_rectangular and block.first_op is loop and block.last_op is loop


def strip_mine(
    nests: Sequence[NestOp],
    scopes: Sequence[Scope],
    axis: str,
    size: int,
    name: str,
    kind: LoopKind,
) -> ForOp:
    """Put the nests under a new loop, each iteration of which covers `size` points of an axis.

    `scopes` are the ops that have the axis: the nests, or reductions in them. The last iteration
    covers what is left, so the inner extent is min(size, extent - size * iteration).
    """
    extent = dict(scopes[0].axes)[axis]
    loop = ForOp.of(name, simplify(ceildiv(extent, size), extents_around(nests[0])), kind)
    loop.location = nests[0].location
    insert_before(nests[0], loop)
    move_into(loop.block, nests)
    start = variable(name) * size
    divides = simplify(extent % size, extents_around(loop)) == 0
    for scope in scopes:
        narrow(scope, axis, start, expr(size) if divides else minimum(size, extent - start))
    return loop


def read_results_from(
    places: Sequence[tuple[SSAValue, Sequence[Expr]]], nest: NestOp, reduction: Reduction
) -> None:
    """Replace a reduction of the nest by loads of its results, which another nest has stored."""
    body = Body(before=reduction)
    for result, (buffer, point) in zip(reduction.results, places, strict=True):
        result.replace_all_uses_with(body.load(buffer, point).ssa)
    reduction.forget_role()
    erase(reduction)
    erase_unused(nest.block)
