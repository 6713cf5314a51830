"""The patterns that xDSL's `canonicalize` applies to `loop` ops."""

from __future__ import annotations

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ..core.ops import around, extents_around
from ..core.patterns import canonicalizes
from ..core.rewriting import substitute
from ..core.types import lanes_of, split_type
from ..index import LANE, NEVER, ZERO, Conditions, expr, is_nonnegative, simplify_conditions
from ..program import Kernel
from .control import ForOp, IfOp
from .lanes import BroadcastOp, ExtractOp, IndexOp, PredicateOp, SelectOp
from .memory import Access, LoadOp, StoreOp, ViewOp
from .scopes import Scope
from .structured import ReduceOp, ReduceTupleOp, Reduction


@canonicalizes(LoadOp, StoreOp)
class DropTrueMask(RewritePattern):
    """for [i: 4] { load %x[i] if i < 8 } -> for [i: 4] { load %x[i] }"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Access, rewriter: PatternRewriter) -> None:
        needed = _simplified(op.conditions, op, op.lanes)
        if needed != NEVER and len(needed) < len(op.conditions):
            op.conditions = needed
            if not needed:
                op.properties.pop("fill", None)
            rewriter.notify_op_modified(op)


@canonicalizes(StoreOp)
class EraseMaskedOutStore(RewritePattern):
    """for [i: 4] { store %v, %y[i] if 8 <= i } -> for [i: 4] { }"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: StoreOp, rewriter: PatternRewriter) -> None:
        if _simplified(op.conditions, op, op.lanes) == NEVER:
            rewriter.erase(op)


@canonicalizes(IfOp)
class InlineDecidedBranch(RewritePattern):
    """for [i: 4] { if i < 8 { A } else { B } } -> for [i: 4] { A }"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: IfOp, rewriter: PatternRewriter) -> None:
        conditions = _simplified(op.kind.data, op)
        if conditions in ((), NEVER) and not _is_scheduled(*op.walk()):
            taken = op.otherwise if conditions else op.then
            rewriter.inline_block(taken.block, InsertPoint.before(op))
            rewriter.erase(op)


@canonicalizes(ForOp)
class EraseLoopWithoutIterations(RewritePattern):
    """%r = for [i: 0] carry (%a = %x) { ... } -> %x"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        if is_nonnegative(-op.extent, extents_around(op)) and not _is_scheduled(*op.walk()):
            rewriter.replace(op, (), op.initial)


@canonicalizes(ForOp)
class InlineSingleIteration(RewritePattern):
    """%r = for [i: 1] carry (%a = %x) { yield f(i, %a) } -> f(0, %x)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        if op.extent != 1 or _is_scheduled(op):
            return
        end = op.block.last_op if op.yielded else None
        for inner in op.block.ops:
            substitute(inner, {op.variable: ZERO})
        rewriter.inline_block(op.block, InsertPoint.before(op), op.initial)
        rewriter.replace(op, (), end.operands if end else ())
        if end:
            rewriter.erase(end)


@canonicalizes(ReduceOp, ReduceTupleOp)
class EraseUnusedReduction(RewritePattern):
    """nest role row_reduction { %unused = reduce ...  A } -> nest { A }"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Reduction, rewriter: PatternRewriter) -> None:
        if all(result.first_use is None for result in op.results) and not _is_scheduled(*op.walk()):
            op.forget_role()
            rewriter.erase(op)


@canonicalizes(IndexOp)
class FoldConstantIndex(RewritePattern):
    """index 3 -> constant 3"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: IndexOp, rewriter: PatternRewriter) -> None:
        if (number := op.kind.data.constant) is not None:
            _replace_by_constant(op, number, rewriter)


@canonicalizes(PredicateOp)
class FoldDecidedPredicate(RewritePattern):
    """for [i: 4] { holds i < 8 } -> for [i: 4] { constant true }"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PredicateOp, rewriter: PatternRewriter) -> None:
        conditions = _simplified(op.kind.data, op, lanes_of(op.result))
        if conditions in ((), NEVER):
            _replace_by_constant(op, int(not conditions), rewriter)


@canonicalizes(SelectOp)
class FoldSelectOnConstant(RewritePattern):
    """select(true, a, b) -> a, and select(false, a, b) -> b"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SelectOp, rewriter: PatternRewriter) -> None:
        condition = _scalar_of(op.condition).owner
        if isinstance(condition, arith.ConstantOp) and isa(condition.value, IntegerAttr):
            rewriter.replace(op, (), [op.if_true if condition.value.value.data else op.if_false])


@canonicalizes(SelectOp)
class FoldSelectOfEqualValues(RewritePattern):
    """select(c, a, a) -> a"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SelectOp, rewriter: PatternRewriter) -> None:
        if op.if_true is op.if_false:
            rewriter.replace(op, (), [op.if_true])


@canonicalizes(ExtractOp)
class FoldExtractOfBroadcast(RewritePattern):
    """extract(broadcast(x)) -> x"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ExtractOp, rewriter: PatternRewriter) -> None:
        if (scalar := _scalar_of(op.value)) is not op.value:
            rewriter.replace(op, (), [scalar])


@canonicalizes(ViewOp)
class MergeViews(RewritePattern):
    """view(view(x)) -> view(x)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ViewOp, rewriter: PatternRewriter) -> None:
        if isinstance(inner := op.source.owner, ViewOp):
            rewriter.replace(op, ViewOp([inner.source], [op.result.type]))


def _simplified(conditions: Conditions, op: Operation, lanes: int | None = None) -> Conditions:
    extents = extents_around(op) | ({LANE: expr(lanes)} if lanes else {})
    return simplify_conditions(conditions, extents)


def _is_scheduled(*ops: Operation) -> bool:
    """Whether a directive that has yet to be applied names one of the ops, and so needs it."""
    names = {name for op in ops if isinstance(op, Scope) for name in op.directive_names}
    kernel = next((each for each in around(ops[0]) if isinstance(each, Kernel)), None)
    return bool(kernel and kernel.schedule and kernel.schedule.within(names).data)


def _scalar_of(value: SSAValue) -> SSAValue:
    return value.owner.value if isinstance(value.owner, BroadcastOp) else value


def _replace_by_constant(op: Operation, number: int, rewriter: PatternRewriter) -> None:
    type = op.results[0].type
    element, lanes = split_type(type)
    assert isa(element, IntegerType)
    constant = arith.ConstantOp(IntegerAttr(number, element, truncate_bits=True))
    rewriter.replace(op, [constant, BroadcastOp([constant.result], [type])] if lanes else constant)
