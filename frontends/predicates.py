"""Booleans as sizes that are 0 or 1, which is how branches and loops are steered."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import SSAValue

from ..dialects import graph
from ..dialects.core.dtypes import DType
from ..dialects.core.types import shaped
from ..dialects.graph.constants import known_scalar
from ..dialects.index import Expr, expr, maximum, minimum, simplify
from ..dialects.interpreter.folding import known_elements
from .sizes import bind
from .tensor import Tensor


def is_positive(x: Expr) -> Expr:
    return minimum(maximum(x, 0), 1)


def is_nonzero(x: Expr) -> Expr:
    return minimum(maximum(x, -x), 1)


_COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "equal": lambda a, b: 1 - is_nonzero(a - b),
    "less": lambda a, b: is_positive(b - a),
    "less_equal": lambda a, b: is_positive(b - a + 1),
    "and": minimum,
    "or": maximum,
}

_MAX_DEPTH = 4
"""Each level may double the length of the expression, so a deeper test is computed as data."""

_MAX_NUMBER = 1 << 48
"""Differences of larger numbers could overflow."""


def truth(condition: Tensor) -> Expr:
    """A comparison of sizes is an expression in them. Any other boolean is bound in the run."""
    scalar = condition.reshape([])
    known = _expression(scalar.value, _MAX_DEPTH)
    return bind(scalar.cast(DType.i64))[0] if known is None else simplify(known)


def _expression(value: SSAValue, depth: int) -> Expr | None:
    """The one element of a tensor of integers or booleans, if it follows from the sizes."""
    op, type = value.owner, shaped(value)
    if type.dtype.is_real or type.size != 1:
        return None
    if (number := known_scalar(value)) is not None:
        return expr(int(number)) if abs(int(number)) <= _MAX_NUMBER else None
    if (known := known_elements(value)[0]) is not None:
        return known
    if isinstance(op, graph.ReshapeOp):
        return _expression(op.inputs[0], depth)
    if depth and isinstance(op, graph.CastOp) and type.dtype is DType.bool:
        source = _expression(op.inputs[0], depth - 1)
        return None if source is None else is_nonzero(source)
    if depth and isinstance(op, graph.ElementwiseOp) and type.dtype is DType.bool:
        found = (_expression(each, depth - 1) for each in op.inputs)
        operands = [each for each in found if each is not None]
        if op.kind.data == "not" and operands:
            return 1 - operands[0]
        if op.kind.data in _COMPARISONS and len(operands) == 2:
            return _COMPARISONS[op.kind.data](*operands)
    return None
