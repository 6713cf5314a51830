"""From a model to the text of upstream MLIR's `linalg`."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph
from ..dialects.core.diagnostics import blame, diagnostics
from ..dialects.core.errors import UnsupportedError
from ..dialects.core.interface.forks import no_fork
from ..dialects.core.ops import require
from ..dialects.core.rewriting import replace
from ..dialects.core.types import TensorType
from ..dialects.loop.cleanup import erase_unused
from ..dialects.modules import context
from ..dialects.program import kernels_of, main_of


def linalg_text(module: ModuleOp) -> str:
    """A module on tensors as one `func.func`. Named ops are decomposed first, in a copy."""
    with no_fork():
        from ..passes.analysis.estimates import estimates_of
        from ..passes.check_accesses import CheckAccesses
        from ..passes.graph.decompositions.irregular.kernels import LOOP_RULES
        from ..passes.graph.decompositions.table import decomposed
        from ..targets.emitters.linalg.functions import function_text

    main = main_of(module := module.clone())
    with diagnostics(), estimates_of(module):
        with blame(main):
            fault = "linalg on tensors can't be made from buffers: stop before `bufferize`"
            require(not main.is_bufferized, fault, UnsupportedError)
        for kernel in kernels_of(module).values():
            with blame(kernel):
                is_on_tensors = all(isinstance(x.type, TensorType) for x in kernel.block.args)
                fault = f"@{kernel.symbol} is a kernel of loops, so it has no form in linalg"
                require(is_on_tensors, fault, UnsupportedError)
        # MLIR leaves an access out of bounds undefined, so a doubtful one needs its check.
        CheckAccesses().apply(context(), module)
        for op in list(main.block.ops):
            if isinstance(op, graph.Named) and not isinstance(op, graph.ReshapeOp):
                with blame(op):
                    fault = f"{op.name} is no structured op, so it has no form in linalg"
                    require(type(op) not in LOOP_RULES, fault, UnsupportedError)
                    replace(op, decomposed(op))
        erase_unused(main.block)
        return function_text(module)
