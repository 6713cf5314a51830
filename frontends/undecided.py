"""When the graph's form depends on its inputs: finding the inputs on which to specialise."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from ..dialects.core.errors import Error, NeedsInputsError, UnsupportedError
from ..dialects.core.ops import indices_of
from ..dialects.core.types import shaped
from ..dialects.index import Expr, is_symbol, names_in
from .op_builder import OpBuilder


class UndecidedError(Error):
    """A rank or an axis follows from these tensors and sizes, which are not known yet."""

    def __init__(self, message: str, *causes: SSAValue | Expr) -> None:
        super().__init__(message)
        self.causes = causes


def explain(message: str, error: UndecidedError, builder: OpBuilder) -> Error:
    """The error for the user, which names the inputs that the causes are computed from.

    A model is compiled again for each value of those, so they must be shapes, or integers of rank
    0 or 1. Any other input is data, and the model is refused.
    """
    inputs, waiting = builder.inputs, list[SSAValue | str]()
    for cause in error.causes:
        waiting += cause.names if isinstance(cause, Expr) else [cause]
    seen = set(waiting)
    while waiting:
        found = waiting.pop()
        op = builder.binders.get(found) if isinstance(found, str) else found.owner
        for inner in op.walk() if isinstance(op, Operation) else ():
            new = {*inner.operands, *filter(is_symbol, names_in(indices_of(inner)))} - seen
            seen, waiting = seen | new, [*waiting, *new]
    values = [name for name, value in inputs.items() if value in seen]
    shapes = [name for name, value in inputs.items() if names_in(shaped(value).shape) & seen]
    types = (shaped(inputs[name]) for name in values)
    if not (values or shapes) or any(type.dtype.is_real or len(type.shape) > 1 for type in types):
        return UnsupportedError(f"{message}, and can't depend on data")
    return NeedsInputsError(message, values, set(shapes).difference(values))
