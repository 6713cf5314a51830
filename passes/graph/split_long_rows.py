from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import math
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.index import ZERO, Conditions, ceildiv, expr, minimum, product, variable
from ...dialects.loop.floats import FORMATS
from ...dialects.loop.kinds import Combiner
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import MainOp
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, ops_of
from ..analysis.estimates import size_estimate
from ..analysis.kernel_limits import target_or_any
from ..base import MainPass
from .computes import Element, Point, axis_names, compute, compute_result, reduce
from .decompositions.reductions import to_ordered
from .online.merges import Merge, Partial, softmax_merge, softmax_shift, variance_merge

RowOp = graph.SoftmaxOp | graph.LayerNormOp


@dataclass(frozen=True)
class SplitLongRows(MainPass):
    """Let a softmax or a norm read a row that overflows the cache block by block.

    Both of its reductions are done on one block while that is in the cache, and a tuple reduction
    merges the blocks, as in `online-softmax`. That saves a pass over memory, and lets threads share
    a single row. On a GPU it lets all compute units share a few long rows.

        y[n] = (x[n] - mean) / sqrt(variance)

    becomes, with n = b * 4096 + j,

        m[b] = mean(j) x[n];  s[b] = sum(j) (x[n] - m[b])^2
        (N, M, S) = merge(b) (count[b], m[b], s[b]);  y[n] = (x[n] - M) / sqrt(S / N)
    """

    name = "split-long-rows"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        costs, constants = costs_of(module), constant_values(main)
        target, named = target_or_any(module), ops_of(main, graph.Named)
        ops = [op for op in named if isinstance(op, RowOp) and op.result not in constants]
        long = [op for op in ops if _is_long(op, target, costs) and _has_dense_rows(op)]
        rewrite_ops(long, [SplitSoftmax(costs.row_block), SplitNorm(costs.row_block)])


def _is_long(op: RowOp, target: Target, costs: Costs) -> bool:
    length = size_estimate(product(op.type.shape[d] for d in op.axes.data))
    rows = size_estimate(op.type.size) // max(length, 1)
    if target.is_gpu and rows < target.compute_units:  # with a block for each, units would be idle
        return length >= costs.min_reduction_splits * costs.row_block
    least_bytes = costs.long_row_per_l2 * target.l2_bytes
    if isinstance(op, graph.SoftmaxOp):
        least_bytes *= min(max(rows, 1), costs.min_rows_to_share)
    return 0 < least_bytes < length * op.type.dtype.size


def _has_dense_rows(op: RowOp) -> bool:
    rank = len(op.type.shape)
    return sorted(op.axes.data) == list(range(rank - len(op.axes.data), rank)) and rank > 0


@dataclass
class SplitSoftmax(RewritePattern):
    """softmax(x) -> exp(x - M) / T, where (M, T) merge each block's maximum and sum of powers"""

    block: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SoftmaxOp, rewriter: PatternRewriter) -> None:
        if _feeds_a_product(op.result):
            return  # `online-softmax` takes it from here
        rows, dtype = _Blocks(op, self.block), op.type.dtype

        def top(body: Body, at: Point) -> Value:
            key = rows.reduce(body, at, Combiner.MAX, to_ordered, FORMATS[dtype].integer.lowest)
            return softmax_shift(key, dtype)

        def total(body: Body, at: Point) -> Value:
            def power(x: Value) -> Value:
                return (x - x.body.load(tops, at)).apply(math.ExpOp)

            return rows.reduce(body, at, Combiner.ADD, power, 0)

        tops = rows.for_each(top)
        partial = rows.pair(tops, rows.for_each(total))
        merge = softmax_merge(dtype, sums=1)
        largest = rows.merged(merge, partial, lambda merged: merged[0])
        scale = rows.merged(merge, partial, lambda merged: 1 / merged[1])

        def element(body: Body, at: Point) -> Value:
            shifted = body.load(op.inputs[0], at) - largest(body, at)
            return shifted.apply(math.ExpOp) * scale(body, at)

        rewriter.replace(op, [], [compute_result(op, element)])


@dataclass
class SplitNorm(RewritePattern):
    """layer_norm(x) -> (x - M) / sqrt(S / N + epsilon), where (N, M, S) merge the blocks' moments

    As in the plain decomposition, elements are counted from their row's first.
    """

    block: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.LayerNormOp, rewriter: PatternRewriter) -> None:
        rows = _Blocks(op, self.block)

        def mean(body: Body, at: Point) -> Value:
            total = rows.reduce(body, at, Combiner.ADD, lambda x: rows.from_first(x, at), 0)
            return total / rows.count(body, at)

        def squares(body: Body, at: Point) -> Value:
            def square(x: Value) -> Value:
                centred = rows.from_first(x, at) - x.body.load(means, at)
                return centred * centred

            return rows.reduce(body, at, Combiner.ADD, square, 0)

        def moments(body: Body, at: Point) -> Partial:
            return rows.count(body, at), *pair(body, at)

        def inverse_deviation(merged: Partial) -> Value:
            return 1 / (merged[2] / merged[0] + op.epsilon.value).apply(math.SqrtOp)

        means = rows.for_each(mean)
        pair = rows.pair(means, rows.for_each(squares))
        centre = rows.merged(variance_merge(), moments, lambda merged: merged[1])
        scale = rows.merged(variance_merge(), moments, inverse_deviation)

        def element(body: Body, at: Point) -> Value:
            x = rows.from_first(body.load(op.inputs[0], at), at)
            return (x - centre(body, at)) * scale(body, at)

        rewriter.replace(op, [], [compute_result(op, element)])


def _feeds_a_product(x: SSAValue) -> bool:
    """Directly, or after a guard against NaN."""
    users = [use.operation for use in x.uses]
    users += [use.operation for op in users for result in op.results for use in result.uses]
    return any(isinstance(op, graph.ContractOp) for op in users)


class _Blocks:
    """The rows of an op, cut along their first dimension. A block's point is its row's, and then
    its number."""

    def __init__(self, op: RowOp, elements: int) -> None:
        self.op, self.rank = op, len(op.type.shape) - len(op.axes.data)
        self.outer = op.type.shape[: self.rank]
        self.length, *self.inner = op.type.shape[self.rank :]
        self.step = max(elements // max(size_estimate(product(self.inner)), 1), 1)
        self.blocks = ceildiv(self.length, self.step)
        remark(op, f"takes each row in {self.blocks} blocks")

    def for_each(self, element: Element) -> SSAValue:
        return compute(self.op, self.op.type.dtype, (*self.outer, self.blocks), element)

    def reduce(
        self, body: Body, at: Point, kind: str, term: Callable[[Value], Value], neutral: float
    ) -> Value:
        """Over one block's elements. The last block may reach past the end of the row."""

        def masked(inner: Body, point: Point) -> Value:
            index = at[-1] * self.step + point[0]
            exists: Conditions = (self.length - index - 1,)
            value = term(inner.load(self.op.inputs[0], [*at[:-1], index, *point[1:]], exists))
            return value.like(neutral).where(inner.predicate(exists), value)

        extents = (expr(self.step), *self.inner)
        return reduce(body, kind, axis_names(len(extents), "rstuv"), extents, masked)

    def count(self, body: Body, at: Point) -> Value:
        size = minimum(self.length - at[-1] * self.step, self.step) * product(self.inner)
        return body.index(size).cast(self.op.type.dtype)

    def from_first(self, x: Value, at: Point) -> Value:
        first = [*at[: self.rank], *[ZERO] * len(self.op.axes.data)]
        return x - x.body.load(self.op.inputs[0], first)

    def pair(self, first: SSAValue, second: SSAValue) -> Callable[[Body, Point], Partial]:
        """A kernel has one result, so two statistics share a kernel by sharing a tensor."""

        def either(body: Body, at: Point) -> Value:
            a, b = (body.load(each, at[:-1]) for each in (first, second))
            return a.where(body.predicate((at[-1] - 1,)), b)

        both = compute(self.op, self.op.type.dtype, (*self.outer, self.blocks, expr(2)), either)
        return lambda body, at: [body.load(both, [*at, expr(n)]) for n in (0, 1)]

    def merged(
        self,
        merge: Merge,
        partial: Callable[[Body, Point], Partial],
        finish: Callable[[Partial], Value],
    ) -> Element:
        """One number for each row. It gives the reader of that, for a point of the op."""

        def element(body: Body, row: Point) -> Value:
            terms = partial(Body(), (*row, variable("b")))
            return finish(merge.reduce(body, (("b", self.blocks),), terms))

        tensor = compute(self.op, self.op.type.dtype, self.outer, element)
        return lambda body, at: body.load(tensor, at[: self.rank])
