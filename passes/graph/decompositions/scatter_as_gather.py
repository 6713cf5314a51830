"""A scatter for targets whose threads write only their own element."""

from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects import graph
from ....dialects.core.dtypes import DType
from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.core.types import shaped
from ....dialects.index import variable, within
from ....dialects.loop.kinds import CastKind, Combiner
from ....dialects.loop.scalar import Body, Value
from ....targets.descriptions.record import Target
from ...analysis.kernel_limits import can_scatter
from ..computes import Point, check_in_the_run, compute, compute_result, read, reduce


@dataclass
class ScatterAsGather(RewritePattern):
    """y = x; y[indices[u]] = updates[u]  ->  y[row] = updates[the u that names row], or else x[row]

    This is for targets on which a thread can't scatter. To search all updates for each row would
    take quadratic time, so the op must list each row's candidates, as an unpooling can. A row takes
    the last candidate whose index is that row. The run fails if this misses an update.
    """

    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ScatterOp, rewriter: PatternRewriter) -> None:
        has_candidates = len(op.inputs) == 4
        if has_candidates and not can_scatter(self.target):
            rewriter.replace(op, [], [_gather_updates(op)])


def _gather_updates(op: graph.ScatterOp) -> SSAValue:
    (x, indices, updates, candidates), loaded = op.inputs, variable("%0")
    rows, count, tries = op.type.shape[1], shaped(indices).shape[1], shaped(candidates).shape[1:]

    def last(body: Body, at: Point) -> Value:
        def naming(inner: Body, attempt: Point) -> Value:
            update = inner.load(candidates, [at[1], *attempt])
            row = inner.load(indices, [at[0], loaded], within(loaded, count), -1, [update.ssa])
            return update.like(-1).where(row.equals(inner.index(at[1])), update)

        return reduce(body, Combiner.MAX, ["t"], tries, naming)

    chosen = compute(op, DType.i64, op.type.shape[:2], last)

    def is_missed(body: Body, at: Point) -> Value:
        row = [body.load(indices, at).ssa]
        taken = body.load(chosen, [at[0], loaded], within(loaded, rows), MAX_SIZE, row)
        return (taken < body.index(at[1])).cast(DType.i32, CastKind.UNSIGNED)

    def element(body: Body, at: Point) -> Value:
        update = body.load(chosen, at[:2])
        new = body.load(updates, [at[0], loaded, at[2]], within(loaded, count), 0, [update.ssa])
        return new.where(update < 0, read(body, x, at))

    message = "an index lies outside its pooling window, which this target does not support"
    check_in_the_run(op, shaped(indices).shape, is_missed, message)
    return compute_result(op, element)
