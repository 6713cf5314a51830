from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph
from ...dialects.core.rewriting import insert_before, replace
from ...dialects.interpreter.folding import fold
from ...dialects.program import MainOp
from ..analysis.dataflow import ops_of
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
        for op in ops_of(main, graph.Named):
            if (op.operands or op.type.size == 0) and (folded := fold(op)) is not None:
                insert_before(op, folded)
                replace(op, folded.results[0])
