"""When the graph's form depends on its inputs: finding the inputs on which to specialise."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.ir import Operation, SSAValue

from ..dialects.core.dtypes import DType
from ..dialects.core.errors import Error, NeedsInputsError, UnsupportedError
from ..dialects.core.ops import indices_of
from ..dialects.core.types import shaped
from ..dialects.index import Expr, equal, expr, is_symbol, names_in
from .op_builder import OpBuilder


class UndecidedError(Error):
    """A rank or an axis follows from these tensors and sizes, which are not known yet."""

    def __init__(self, message: str, *causes: SSAValue | Expr) -> None:
        super().__init__(message)
        self.causes = causes


def _inputs_behind(
    builder: OpBuilder, causes: Iterable[SSAValue | Expr]
) -> tuple[list[str], list[str]]:
    """The inputs from whose values the causes are computed, and those from whose shapes."""
    inputs, waiting = builder.inputs, list[SSAValue | str]()
    for cause in causes:
        waiting += cause.names if isinstance(cause, Expr) else [cause]
    seen = set(waiting)
    while waiting:
        found = waiting.pop()
        op = builder.binders.get(found) if isinstance(found, str) else found.owner
        for inner in op.walk() if isinstance(op, Operation) else ():
            new = {*inner.operands, *filter(is_symbol, names_in(indices_of(inner)))} - seen
            seen |= new
            waiting += new
    values = [name for name, value in inputs.items() if value in seen]
    return values, [name for name, value in inputs.items() if names_in(shaped(value).shape) & seen]


def _can_pin(builder: OpBuilder, values: Iterable[str], shapes: Iterable[str]) -> bool:
    """Only a plain tensor can be pinned to a value, and only it or one of strings to a shape."""
    ports = builder.input_ports
    encoded = {name for port in ports for name in port.tensors}
    pieces = encoded - {port.name for port in ports}
    return encoded.isdisjoint(values) and pieces.isdisjoint(shapes)


def explain(message: str, error: UndecidedError, builder: OpBuilder) -> Error:
    """The error for the user, which names the inputs that the causes are computed from.

    A model is compiled again for each value of those, so they must be shapes, or integers of rank
    0 or 1. Any other input is data, and the model is refused.
    """
    values, shapes = _inputs_behind(builder, error.causes)
    types = (shaped(builder.inputs[name]) for name in values)
    if (
        not (values or shapes)
        or not _can_pin(builder, values, shapes)
        or any(type.dtype.is_real or len(type.shape) > 1 for type in types)
    ):
        return UnsupportedError(f"{message}, and can't depend on data")
    return NeedsInputsError(message, values, set(shapes).difference(values))


def prefer_to_specialize(builder: OpBuilder, message: str, cause: Expr) -> None:
    """A rank follows from `cause`. If only the inputs' shapes and flags decide that, there are few
    cases, and a version for each is faster than code for all ranks."""
    values, shapes = _inputs_behind(builder, [cause])
    types = (shaped(builder.inputs[name]) for name in values)
    if (
        (values or shapes)
        and not cause.names & names_in(builder.iterations)
        and _can_pin(builder, values, shapes)
        and all(type.dtype is DType.bool and type.size == 1 for type in types)
    ):
        raise UndecidedError(message, cause)


def as_in_example(builder: OpBuilder, predicate: Expr) -> Expr:
    """A size that is 0 or 1. If the builder's example tells which, it is required to be that."""
    if builder.example is None or not predicate.names <= builder.example.keys():
        return predicate
    outcome = expr(int(predicate.evaluate(builder.example)))
    builder.require_always(
        equal(predicate, outcome), "this version of the model is for other sizes"
    )
    return outcome
