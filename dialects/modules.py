"""Making and verifying modules."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.arith import Arith
from xdsl.dialects.builtin import Builtin, IntegerAttr, ModuleOp
from xdsl.dialects.math import Math
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException

from .core.diagnostics import blamed, diagnostics
from .core.errors import Error
from .core.ops import describe
from .graph import GRAPH
from .loop import LOOP
from .program import FORMAT_VERSION, PROGRAM
from .simt import SIMT

DIALECTS = (PROGRAM, GRAPH, LOOP, SIMT)


def context() -> Context:
    made = Context()
    for dialect in (Builtin, Arith, Math, *DIALECTS):
        made.load_dialect(dialect)
    return made


def new_module(*ops: Operation) -> ModuleOp:
    return ModuleOp(list(ops), {"stair.version": IntegerAttr(FORMAT_VERSION, 64)})


def take_over(module: ModuleOp, new: ModuleOp) -> None:
    """Give a module the contents of another, since a pass must work in place."""
    module.body.erase_block(module.body.block, safe_erase=False)
    new.body.move_blocks(module.body)
    module.attributes = new.attributes


def verify(module: ModuleOp, prefix: str = "") -> None:
    """Raise an error that points at the op that is invalid. `prefix` starts its message."""
    with diagnostics():
        if (error := _fault_in(module)) is not None:
            raise error.reworded(f"{prefix}{error}")


def _fault_in(op: Operation) -> Error | None:
    """xDSL's errors don't say which op they are about, so look for the innermost that fails."""
    try:
        op.verify()
    except (Error, DiagnosticException) as error:
        if isinstance(error, Error) and error.origin is not None:
            return error
        children = (child for region in op.regions for b in region.blocks for child in b.ops)
        invalid = Error(f"the IR is invalid: {describe(op)}: {error}")
        inner = next(filter(None, map(_fault_in, children)), None)
        return inner or blamed(error if isinstance(error, Error) else invalid, op)
    return None
