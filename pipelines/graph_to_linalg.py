from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.core.diagnostics import diagnostics
from ..dialects.core.interface.forks import no_fork
from ..dialects.modules import take_over
from ..frontends.parser import parse_module
from .linalg import linalg_text

_DIALECTS = ("builtin", "func", "linalg", "tensor", "arith", "math", "cf")


@dataclass(frozen=True)
class GraphToLinalg(ModulePass):
    """Convert a module on tensors to xDSL's `func` and `linalg`, for passes written for those.

    `stair-opt -t linalg` prints the same program, and is faster where there are large weights.

        %y = graph.elementwise exp %x : f32[4]

    becomes

        %y = linalg.generic {...} ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
        ^bb0(%in: f32, %out: f32):
          %e = math.exp %in : f32
          linalg.yield %e : f32
        } -> tensor<4xf32>
    """

    name = "graph-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        text, upstream = linalg_text(op), Context()
        with no_fork():
            for name in _DIALECTS:
                upstream.load_dialect(get_all_dialects()[name]())
        with diagnostics():
            take_over(op, parse_module(upstream, text, "<linalg>", implicit_module=True))
