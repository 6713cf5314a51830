from collections.abc import Hashable
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.ops import derive_from
from ...dialects.core.patterns import Canonicalize, rewrite_ops
from ...dialects.core.rewriting import fingerprint
from ...dialects.program import ConstantOp, MainOp
from ..analysis.dataflow import graph_ops
from ..base import MainPass


@dataclass(frozen=True)
class Simplify(MainPass):
    """Remove ops that do nothing or repeat another, and rewrite some as cheaper ones.

    It does the work of `canonicalize`, `cse` and `dce` on the named ops, in one walk. The patterns
    are in `dialects/graph/canonicalization.py`.

        %a = graph.transpose %x order [1, 0] : f32[3, 2]
        %b = graph.transpose %a order [1, 0] : f32[2, 3]
        %y = graph.elementwise pow %b, %two : f32[2, 3]

    becomes

        %y = graph.elementwise mul %x, %x : f32[2, 3]
    """

    name = "simplify"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        rewrite_ops(graph_ops(main), [Canonicalize(), MergeEqualOps()])


@dataclass
class MergeEqualOps(RewritePattern):
    """a = exp(x); b = exp(x); a - b  ->  a = exp(x); a - a

    This is `cse`, but the op that stays takes over the node names of the one that goes.
    """

    seen: dict[Hashable, Operation] = field(default_factory=dict[Hashable, Operation])

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.Named | ConstantOp, rewriter: PatternRewriter) -> None:
        twin = self.seen.setdefault((op.parent, fingerprint(op)), op)
        if twin is not op:
            derive_from(twin, twin, op)
            rewriter.replace(op, [], twin.results)
