from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects.core.limits import MAX_UNROLLED_OPS, require_at_most
from ...dialects.core.ops import around, extents_around, indices_of, map_indices, require
from ...dialects.core.rewriting import erase, insert_before, substitute
from ...dialects.index import ZERO, Expr, Extents, names_in, simplify, variable
from ...dialects.loop import ForOp, IfOp, YieldOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.scalar import Body
from ...dialects.program import Kernel
from ...dialects.program import schedule as directives
from ..base import KernelPass

MAX_FACTOR = 256


@dataclass(frozen=True)
class Unroll(KernelPass):
    """Apply a schedule's `unroll` directives, and remove loops of a single turn.

    With `unroll(k, 2)`,

        loop.for [k: 5] { f(k) }

    becomes

        loop.for [k: 2] { f(k * 2)  f(k * 2 + 1) }
        f(4)
    """

    name = "unroll"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        factors = {e.loop: e.factor for e in kernel.take(directives.Unroll).all(directives.Unroll)}
        for name, factor in factors.items():
            require(
                factor <= MAX_FACTOR, f"{name} can be unrolled {MAX_FACTOR} times, not {factor}"
            )
        for loop in [op for op in kernel.walk(region_first=True) if isinstance(op, ForOp)]:
            factor = factors.get(loop.variable, 1)
            if _is_in_remainder(loop) and (loop.extent.constant or MAX_FACTOR) > 2 * factor:
                factor = 1
            if factor > 1 or loop.extent == 1:
                _unroll(loop, factor)
        kernel.forget_lost_names()


def _is_in_remainder(loop: ForOp) -> bool:
    """`vectorize` puts the versions for partial tiles in `else` branches. They run too seldom to be
    worth the time that a long loop's copies take to compile."""
    return any(isinstance(op, IfOp) and op.otherwise.is_ancestor(loop) for op in around(loop))


def _unroll(loop: ForOp, factor: int) -> None:
    known, name = extents_around(loop), loop.variable
    whole, rest = (simplify(each, known) for each in (loop.extent // factor, loop.extent % factor))
    copies = min(factor, loop.extent.constant or factor) * sum(1 for _ in loop.body.walk())
    if factor > 1:
        require_at_most(copies, MAX_UNROLLED_OPS, f"unrolling {name} makes {{}} ops")
    values: Sequence[SSAValue] = loop.initial
    outside = Body(before=loop)
    if whole.constant not in (0, 1):
        insert_before(loop, main := ForOp.of(name, whole, loop.kind.data, values))
        turns = [variable(name) * factor + i for i in range(factor)]
        carried = _repeat(loop, turns, main.block.args, Body(main.block), {**known, name: whole})
        if carried:
            main.block.add_op(YieldOp(carried))
        values = main.results
    elif whole == 1:
        values = _repeat(loop, [ZERO + i for i in range(factor)], values, outside, known)

    start = whole * factor
    if rest.constant is None:
        for op in loop.block.ops:
            substitute(op, {name: variable(name) + start})
        loop.axes, loop.operands = ((name, rest),), values
        return
    values = _repeat(loop, [start + i for i in range(rest.constant)], values, outside, known)
    for result, value in zip(loop.results, values, strict=True):
        result.replace_all_uses_with(value)
    erase(loop)


def _repeat(
    loop: ForOp, turns: list[Expr], values: Sequence[SSAValue], body: Body, known: Extents
) -> Sequence[SSAValue]:
    """Emit the loop's body for each turn. Gives the values that the last turn carries on."""
    # Equal loads can be shared, unless something in between may write.
    shares = all(op.results or isinstance(op, YieldOp) for op in loop.body.walk())
    for turn in turns:
        copies: dict[SSAValue, SSAValue] = dict(zip(loop.block.args, values, strict=True))
        for op in loop.block.ops:
            if isinstance(op, YieldOp):
                values = [copies.get(value, value) for value in op.operands]
            elif op.regions or not shares:
                copy = op.clone(copies)
                substitute(copy, {loop.variable: turn})
                simplify_indices(copy, known)
                body.insert(copy)
            else:
                copies[op.results[0]] = body.emit(_copy(op, copies, loop.variable, turn, known)).ssa
    return values


def _copy(
    op: Operation, copies: dict[SSAValue, SSAValue], name: str, turn: Expr, known: Extents
) -> Operation:
    copy = op.clone_without_regions(copies)
    if name in names_in(indices_of(op)):
        map_indices(copy, lambda index: index.substitute({name: turn}))
        simplify_indices(copy, known)
    return copy
