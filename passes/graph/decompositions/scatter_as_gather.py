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
from ..computes import Point, check_in_the_run, compute, compute_result, read, reduce


@dataclass
class ScatterAsGather(RewritePattern):
    """y[indices[u]] = updates[u]  ->  y[row] = updates[find(row)], or x[row] if none is found

    This is for targets on which a thread can't scatter. Each row searches for the update that is
    meant for it. To search all updates would take quadratic time, so the op must list a few
    candidates for each row, as an unpooling can. If several candidates are meant for the row, the
    last one wins. The run fails if an update is no candidate of its row.
    """

    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ScatterOp, rewriter: PatternRewriter) -> None:
        has_candidates = len(op.inputs) == 4
        if has_candidates and not self.target.can_scatter:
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

    message = "this target can unpool only if each index lies inside its pooling window"
    check_in_the_run(op, shaped(indices).shape, is_missed, message)
    return compute_result(op, element)
