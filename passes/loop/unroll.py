from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.core.limits import MAX_UNROLLED_OPS, require_at_most
from ...dialects.core.ops import extents_around, indices_of, map_indices, require
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import insert_before, substitute
from ...dialects.index import Expr, Extents, expr, names_in, simplify, variable
from ...dialects.loop import ForOp, YieldOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.scalar import Body
from ...dialects.program import Kernel
from ...dialects.program import schedule as directives
from ...targets.descriptions.costs import Costs, costs_of
from ..base import KernelPass
from .nests import drop_orphaned_directives

MAX_FACTOR = 256


@dataclass(frozen=True)
class Unroll(KernelPass):
    """Apply a schedule's `unroll` directives, and remove loops of a single iteration.

    A directive names a loop, or the axis that a vector loop runs along. With `unroll(k, 2)`,

        loop.for [k: 5] { f(k) }

    becomes

        loop.for [k: 2] { f(k * 2)  f(k * 2 + 1) }
        f(4)
    """

    name = "unroll"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        wanted = kernel.take(directives.Unroll).all(directives.Unroll)
        factors = {directive.loop: directive.factor for directive in wanted}
        for name, factor in factors.items():
            require(
                factor <= MAX_FACTOR, f"{name} can be unrolled {MAX_FACTOR} times, not {factor}"
            )
        # Inner loops go first, so that each is unrolled once and not in every copy of an outer one.
        loops = [op for op in kernel.walk(region_first=True) if isinstance(op, ForOp)]
        rewrite_ops(loops, [UnrollByFactor(factors, costs_of(module)), UnrollSingleIteration()])
        drop_orphaned_directives(kernel)


@dataclass(frozen=True)
class UnrollByFactor(RewritePattern):
    """for [k: 5] { f(k) } -> for [k: 2] { f(k * 2)  f(k * 2 + 1) }  f(4)"""

    factors: Mapping[str, int]
    costs: Costs

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        factor = max(self.factors.get(name, 1) for name in op.directive_names)
        if factor == 1:
            return
        count = op.extent.constant
        is_short = count is not None and count <= factor * self.costs.max_remainder_unroll_groups
        if op.remainder and not is_short:
            remark(
                op, f"the loop {op.variable} is not unrolled: it is a remainder, and runs seldom"
            )
            return
        copies = min(factor, count or factor) * sum(1 for _ in op.body.walk())
        require_at_most(copies, MAX_UNROLLED_OPS, f"unrolling {op.variable} makes {{}} ops")
        _unroll(op, factor, rewriter)


class UnrollSingleIteration(RewritePattern):
    """for [k: 1] { f(k) } -> f(0)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        if op.extent == 1:
            _unroll(op, 1, rewriter)


def _unroll(loop: ForOp, factor: int, rewriter: PatternRewriter) -> None:
    """The new ops bypass the rewriter, which would offer the unrolled loop to be unrolled again."""
    known, name = extents_around(loop), loop.variable
    groups, rest = (simplify(each, known) for each in (loop.extent // factor, loop.extent % factor))
    values: Sequence[SSAValue] = loop.initial
    outside = Body(before=loop)
    if groups == 1:
        values = _repeat(loop, [*map(expr, range(factor))], values, outside, known)
    elif groups != 0:
        insert_before(loop, main := ForOp.of(name, groups, loop.kind.data, values))
        main.properties, main.location = loop.properties | main.properties, loop.location
        indices = [variable(name) * factor + i for i in range(factor)]
        carried = _repeat(loop, indices, main.block.args, Body(main.block), known | {name: groups})
        if carried:
            main.block.add_op(YieldOp(carried))
        values = main.results

    start = groups * factor
    if rest.constant is None:  # the loop itself takes the iterations that are left over
        for op in loop.block.ops:
            substitute(op, {name: variable(name) + start})
        loop.axes, loop.operands, loop.remainder = ((name, rest),), values, UnitAttr()
        rewriter.notify_op_modified(loop)
    else:
        values = _repeat(loop, [start + i for i in range(rest.constant)], values, outside, known)
        for result, value in zip(loop.results, values, strict=True):
            result.replace_all_uses_with(value)
        rewriter.erase(loop)


def _repeat(
    loop: ForOp, indices: list[Expr], values: Sequence[SSAValue], body: Body, known: Extents
) -> Sequence[SSAValue]:
    """Emit the loop's body at each of the indices. Gives the values that the last copy yields."""
    # The copies can share equal loads, unless something between them may write.
    shares = all(op.results or isinstance(op, YieldOp) for op in loop.body.walk())
    for index in indices:
        copies: dict[SSAValue, SSAValue] = dict(zip(loop.block.args, values, strict=True))
        for op in loop.block.ops:
            if isinstance(op, YieldOp):
                values = [copies.get(value, value) for value in op.operands]
            elif op.regions or len(op.results) > 1 or not shares:
                copy = op.clone(copies)
                substitute(copy, {loop.variable: index})
                simplify_indices(copy, known)
                body.insert(copy)
            else:
                copy = _copy(op, copies, loop.variable, index, known)
                copies[op.results[0]] = body.emit(copy).ssa
    return values


def _copy(
    op: Operation, copies: dict[SSAValue, SSAValue], name: str, index: Expr, known: Extents
) -> Operation:
    copy = op.clone_without_regions(copies)
    if name in names_in(indices_of(op)):
        map_indices(copy, lambda each: each.substitute({name: index}))
        simplify_indices(copy, known)
    return copy
