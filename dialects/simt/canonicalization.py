"""The patterns that xDSL's `canonicalize` applies to `simt` ops."""

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..core.patterns import canonicalizes
from .kinds import AddressSpace
from .ops import BarrierOp


@canonicalizes(BarrierOp)
class MergeBarriers(RewritePattern):
    """barrier local; barrier global -> barrier global"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: BarrierOp, rewriter: PatternRewriter) -> None:
        if isinstance(following := op.next_op, BarrierOp):
            rewriter.erase(op if op.kind.data == AddressSpace.LOCAL else following)
