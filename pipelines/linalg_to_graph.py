from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.modules import take_over
from ..frontends.text import from_upstream


@dataclass(frozen=True)
class LinalgToGraph(ModulePass):
    """Convert upstream MLIR's `func`, `linalg`, `tensor`, `arith` and `math` to `graph`.

    Reading a file does the same, so this pass is for a module that other passes have made. One that
    is already in Stair's dialects stays as it is.

        %y = linalg.matmul ins(%a, %b : ...) outs(%zeros : tensor<2x4xf32>) -> tensor<2x4xf32>

    becomes

        %y = graph.contract "mk,kn->mn" %a, %b : f32[2, 4]
    """

    name = "linalg-to-graph"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (converted := from_upstream(op)) is not op:
            take_over(op, converted)
