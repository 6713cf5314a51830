"""Folding one op whose operands are known: as numbers, or as expressions in the symbols."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from .. import graph
from ..core.attributes import IndicesAttr
from ..core.dtypes import Array, DType
from ..core.ops import indices_of
from ..core.types import TensorType, shaped
from ..index import Expr, expr, exprs, is_nonnegative, maximum, minimum, names_in, simplify
from ..program import ConstantOp
from .named import evaluate

FOLD_LIMIT = 256
"""The most elements that are folded at once. Larger constants wait for `evaluate-weights`."""

_SIZE_TYPES = (DType.i32, DType.i64)


class _UndecidedError(Exception):
    """The result depends on the values of the symbols."""


def _decide(is_true: bool, is_false: bool) -> bool:
    """Each argument says whether that outcome has been proved."""
    if not (is_true or is_false):
        raise _UndecidedError
    return is_true


def _less_equal(a: Expr, b: Expr) -> bool:
    return _decide(is_nonnegative(b - a), is_nonnegative(a - b - 1))


def _divide(a: Expr, b: Expr) -> Expr:
    """Integer division truncates, which is `floordiv` only for operands that are not negative."""
    _decide(is_nonnegative(a) and is_nonnegative(b) and b != 0, False)
    return a // b


def _remainder(a: Expr, b: Expr) -> Expr:
    return a - _divide(a, b) * b


def _equal(a: Expr, b: Expr) -> bool:
    return _decide(a == b, is_nonnegative(a - b - 1) or is_nonnegative(b - a - 1))


def _less(a: Expr, b: Expr) -> bool:
    return _less_equal(a + 1, b)


def _where(condition: Expr, a: Expr, b: Expr) -> Expr:
    return b if condition == 0 else a


_SYMBOLIC: dict[str, Callable[..., Any]] = {
    "add": Expr.__add__,
    "sub": Expr.__sub__,
    "mul": Expr.__mul__,
    "neg": Expr.__neg__,
    "div": _divide,
    "max": maximum,
    "min": minimum,
    "equal": _equal,
    "less": _less,
    "less_equal": _less_equal,
    "where": _where,
    "mod": _remainder,
    "rem": _remainder,
}
_MOVEMENT = (graph.ReshapeOp, graph.TransposeOp, graph.BroadcastOp, graph.SliceOp, graph.ConcatOp)


def is_small(value: SSAValue) -> bool:
    size = shaped(value).size.constant
    return size is not None and size <= FOLD_LIMIT


def known_integers(value: SSAValue) -> Array | None:
    """The elements of a constant, or of a tensor of sizes, as an array of index expressions."""
    op = value.owner
    if isinstance(op, graph.SizesOp):
        elements = op.kind.data
    elif isinstance(op, ConstantOp) and not op.result.type.dtype.is_real:
        elements = exprs(map(int, op.array().flat))
    else:
        return None
    return np.array(elements, object).reshape([int(dim) for dim in shaped(value).shape])


def known_elements(value: SSAValue) -> list[Expr | None]:
    """As `known_integers`, but flattened, and with None for each element that depends on data."""
    op, known = value.owner, known_integers(value)
    if known is not None:
        return list(known.flat)
    in_order = isinstance(op, graph.ConcatOp) and op.axis.data == 0
    if isinstance(op, graph.ReshapeOp | graph.ConcatOp) and (in_order or len(op.inputs) == 1):
        return [element for part in op.inputs for element in known_elements(part)]
    return [None] * int(shaped(value).size)


def sizes(elements: Array, dtype: DType = DType.i64) -> Operation:
    """A tensor of index expressions: a constant if it can be."""
    flat = tuple(simplify(expr(each)) for each in elements.flat)
    if names_in(flat):
        return graph.SizesOp.of(type=TensorType.of(dtype, elements.shape), kind=IndicesAttr(flat))
    wrapped = np.array([int(each) % 2**64 for each in flat], np.uint64)
    return ConstantOp.of(wrapped.astype(dtype.numpy).reshape(elements.shape))


def fold(op: graph.Named) -> Operation | None:
    """A constant or a tensor of sizes that can stand for `op`, if it is small and there is one."""
    if op.type.size == 0 and op.type.is_static:
        return ConstantOp.of(np.empty([int(dim) for dim in op.type.shape], op.type.dtype.numpy))
    owners = [value.owner for value in op.operands]
    if not all(isinstance(owner, ConstantOp | graph.SizesOp) for owner in owners):
        return None
    if not all(map(is_small, (*op.operands, op.result))) or names_in(indices_of(op)):
        return None
    constants = [owner.array() for owner in owners if isinstance(owner, ConstantOp)]
    if len(constants) == len(owners):
        return ConstantOp.of(evaluate(op, constants)) if op.type.is_static else None
    known = [array for array in map(known_integers, op.operands) if array is not None]
    if len(known) < len(owners) or op.type.dtype not in (*_SIZE_TYPES, DType.bool):
        return None
    try:
        return sizes(np.asarray(_fold_sizes(op, known), object), op.type.dtype)
    except _UndecidedError:
        return None


def _fold_sizes(op: graph.Named, operands: list[Array]) -> Any:
    match op:
        case graph.ElementwiseOp() if op.kind.data in _SYMBOLIC:
            return np.frompyfunc(_SYMBOLIC[op.kind.data], len(operands), 1)(*operands)
        case graph.CastOp() if op.type.dtype in _SIZE_TYPES:
            return operands[0]
        case graph.ReduceOp() if op.kind.data in _SYMBOLIC and op.type.size == 1:
            total = functools.reduce(_SYMBOLIC[op.kind.data], operands[0].flat)
            return np.full([1] * len(op.type.shape), total, object)
        case graph.GatherOp(fill=None) if isinstance(indices := op.operands[1].owner, ConstantOp):
            return evaluate(op, [operands[0], indices.array()])
        case _ if isinstance(op, _MOVEMENT):
            return evaluate(op, operands)
        case _:
            raise _UndecidedError
