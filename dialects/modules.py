"""Making and verifying modules."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.context import Context
from xdsl.dialects.arith import Arith
from xdsl.dialects.builtin import Builtin, IntegerAttr, ModuleOp
from xdsl.dialects.math import Math
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException

from .core.errors import Error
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


@contextmanager
def short_diagnostics() -> Generator[None]:
    """xDSL's errors carry the text of the whole module. Keep the message alone."""
    try:
        yield
    except DiagnosticException as error:
        raise Error(f"the IR is invalid: {error}") from None


def verify(module: ModuleOp) -> None:
    with short_diagnostics():
        module.verify()
