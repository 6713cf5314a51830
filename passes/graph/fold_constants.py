from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.patterns import rewrite_ops
from ...dialects.interpreter.folding import fold
from ...dialects.program import MainOp
from ..analysis.dataflow import graph_ops
from ..base import MainPass


@dataclass(frozen=True)
class FoldConstants(MainPass):
    """Compute the small ops whose operands are constants or sizes.

    Ops on large constants are left for `evaluate-weights`, which copies each weight only once.

        %a = stair.constant [1, 2] : i64[2]
        %b = graph.sizes [?n, 4] : i64[2]
        %c = graph.elementwise mul %a, %b : i64[2]

    becomes

        %c = graph.sizes [?n, 8] : i64[2]
    """

    name = "fold-constants"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        rewrite_ops(graph_ops(main), [FoldSmallOp()])


class FoldSmallOp(RewritePattern):
    """add(constant [1, 2], constant [3, 4]) -> constant [4, 6]"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.Named, rewriter: PatternRewriter) -> None:
        if (op.operands or op.type.size == 0) and (folded := fold(op)) is not None:
            rewriter.replace(op, folded)
