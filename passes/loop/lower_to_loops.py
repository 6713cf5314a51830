from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.core.patterns import rewrite_ops
from ...dialects.loop import NestOp
from ...dialects.program import Kernel
from ...targets.descriptions.costs import Costs, costs_of
from ..base import KernelPass
from .nests import drop_orphaned_directives, nests_of
from .register_tiles.remainders import cut_to_tiles
from .register_tiles.replication import replicate


@dataclass(frozen=True)
class LowerToLoops(KernelPass):
    """Turn each nest that is left into scalar loops. This is why the optimisations are optional.

        loop.nest over [i: 4] { %s = loop.reduce add over [k: 3] : f32 { ... } ... }

    becomes

        loop.for [i: 4] { %s = loop.for reduction [k: 3] carry (%sum = %zero) { ... } ... }
    """

    name = "lower-to-loops"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        if nests := nests_of(kernel):
            rewrite_ops(nests, [NestToLoops(costs_of(module))])
        drop_orphaned_directives(kernel)


@dataclass(frozen=True)
class NestToLoops(RewritePattern):
    """nest [i: 4, j: 3] { f(i, j) } -> for [i: 4] { for [j: 3] { f(i, j) } }"""

    costs: Costs

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NestOp, rewriter: PatternRewriter) -> None:
        for tile in cut_to_tiles(op, {name: 1 for name, _ in op.axes}, self.costs):
            replicate(tile, None)
            rewriter.erase(tile.nest)
