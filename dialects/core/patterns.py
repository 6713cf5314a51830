"""Applying xDSL's rewrite patterns in one walk."""

from collections.abc import Sequence

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from .ops import derive_from


def apply_patterns(root: Operation, patterns: Sequence[RewritePattern]) -> None:
    """Offer each op inside `root`, from the top down, to the patterns until one rewrites it.

    The ops that a pattern inserts take the nodes and the location of the op that it matched. They
    are offered next, and so is that op if it is still there. xDSL's greedy walker would also
    revisit all users and then repeat the whole walk. Here producers come before their users, so
    one walk is enough.
    """
    waiting = [*root.walk()][:0:-1]
    inserted: list[Operation] = []
    rewriter: PatternRewriter | None = None
    while waiting:
        op = waiting.pop()
        if op.parent is None:  # an earlier rewrite has erased it
            continue
        if rewriter is None:
            rewriter = PatternRewriter(op)
            rewriter.operation_insertion_handler.append(inserted.append)
        rewriter.current_operation, rewriter.insertion_point = op, InsertPoint.before(op)
        for pattern in patterns:
            pattern.match_and_rewrite(op, rewriter)
            if rewriter.has_done_action:
                for each in inserted:
                    derive_from(each, each, op)
                waiting += [op, *reversed(inserted)]
                inserted.clear()
                rewriter = None
                break
