from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.patterns import rewrite_ops
from ...dialects.program import MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import constant_values, ops_of
from ..analysis.kernel_limits import target_or_any
from ..analysis.tables import computed_in_the_run, reads_in_the_run
from ..base import MainPass
from .decompositions.irregular.fourier import DftAsSums
from .decompositions.scatter_as_gather import ScatterAsGather
from .decompositions.table import decomposed


@dataclass(frozen=True)
class Decompose(MainPass):
    """Rewrite each named op as `graph.compute`: index maps and a scalar body.

    This is the one definition of each op that compiled code follows, on every target. Ops on
    constants alone stay named, for `evaluate-weights`, unless they make a range, a mask or another
    table that is cheaper to compute than to store. An irregular op becomes a kernel of loops.

        %y = graph.contract "mk,kn->mn" %a, %b : f32[2, 4]

    becomes

        %y = graph.compute over [m: 2, n: 4] at [m, n] : f32[2, 4] {
          %sum = loop.reduce add over [k: 3] : f32 {
            %0 = loop.load %a[m, k] : f32
            %1 = loop.load %b[k, n] : f32
            %2 = arith.mulf %0, %1 : f32
            loop.yield %2
          }
          loop.yield %sum
        }
    """

    name = "decompose"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, constants = target_or_any(module), constant_values(main)
        named = ops_of(main, graph.Named)
        tables = computed_in_the_run(main, constants, target, costs_of(module))
        # Users go first, so that a table's uses by kernels are loads by the time it is reached.
        for op in reversed([op for op in named if op.result in tables]):
            table = decomposed(op)
            for use in list(op.result.uses):  # the op stays for what is folded or packed
                if reads_in_the_run(use.operation, constants, set()):
                    use.operation.operands[use.index] = table
        varying = (op for op in named if op.result not in constants)
        rewrite_ops(varying, [ScatterAsGather(target), DftAsSums(target), DecomposeNamedOp()])


class DecomposeNamedOp(RewritePattern):
    """A named op -> the computes of its row in `DECOMPOSITIONS`"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.Named, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, [], [decomposed(op)])
