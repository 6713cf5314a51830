"""What the ops of `arith` and `math` mean, for whole tensors and for one element alike.

MLIR's integers are signless. Here they are signed, and an unsigned op casts its operands.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import require
from ...dialects.core.types import as_scalar, scalar_type
from ...dialects.graph.elementwise import FUNCTIONS, convert
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.loop.kinds import CastKind
from ...dialects.loop.scalar import Value
from ..tensor import Tensor, as_tensor
from .nodes import Node


@dataclass(frozen=True)
class Element:
    """A scalar in the body of a `graph.compute`, with the few methods of `Tensor` used here."""

    value: Value
    element: DType

    def apply(self, function: str, *others: Element) -> Element:
        operands, row = (self, *others), FUNCTIONS[function]
        dtypes = {each.element for each in operands[function == Fn.WHERE :]}
        dtype = dtypes.pop()
        require(not dtypes, "its operands have different types")
        require(dtype in row.dtypes, f"it can't compute in {dtype.name}", UnsupportedError)
        result = row.body(dtype, *(each.value for each in operands))
        return Element(result, DType.bool if row.is_predicate else dtype)

    def cast(self, dtype: DType) -> Element:
        return Element(convert(self.value, self.element, dtype), dtype)

    def bitcast(self, dtype: DType) -> Element:
        return Element(self.value.cast(dtype, CastKind.BITS), dtype)


Number = Any
"""A `Tensor` or an `Element`. The operands of one op are all of the same kind."""
Rule = Callable[..., Number]


def like(x: Number, number: float) -> Number:
    if isinstance(x, Tensor):
        return as_tensor(x.builder, number, x.element)
    scalar = x.value.body.constant(as_scalar(number, x.element), scalar_type(x.element))
    return Element(scalar, x.element)


def call(function: str, *operands: Number) -> Number:
    """A function of `graph.elementwise`. Python's numbers take the type of the last value."""
    last = next(x for x in reversed(operands) if isinstance(x, Tensor | Element))
    first, *others = (x if isinstance(x, Tensor | Element) else like(last, x) for x in operands)
    apply: Rule = first.apply
    return apply(function, *others)


def _function(function: str) -> Rule:
    return lambda *operands: call(function, *operands)


def unsigned(x: Number) -> Number:
    return x.cast(DType[f"u{x.element.bits}"])


def signed(x: Number) -> Number:
    """As a signed number, a true i1 is -1."""
    return call(Fn.NEG, x.cast(DType.i8)) if x.element is DType.bool else x


def _on(view: Callable[[Number], Number], rule: Rule) -> Rule:
    return lambda *operands: rule(*map(view, operands))


def _is_nan(x: Number) -> Number:
    return call(Fn.IS_NAN, x)


def _ignoring_nan(function: str) -> Rule:
    def rule(a: Number, b: Number) -> Number:
        return call(Fn.WHERE, _is_nan(a), b, call(Fn.WHERE, _is_nan(b), a, call(function, a, b)))

    return rule


def _rounded_quotient(is_up: bool) -> Rule:
    def rule(a: Number, b: Number) -> Number:
        quotient, rest = call(Fn.DIV, a, b), call(Fn.REM, a, b)
        is_below = call(Fn.XOR, call(Fn.LESS, rest, 0), call(Fn.LESS, b, 0))
        is_kept = call(Fn.OR, call(Fn.EQUAL, rest, 0), is_below if is_up else _not(is_below))
        return call(Fn.WHERE, is_kept, quotient, call(Fn.ADD if is_up else Fn.SUB, quotient, 1))

    return rule


def _not(x: Number) -> Number:
    return call(Fn.NOT, x)


def _copy_sign(size: Number, sign: Number) -> Number:
    is_negative = call(Fn.LESS, sign.bitcast(DType[f"i{sign.element.bits}"]), 0)
    return call(Fn.WHERE, is_negative, call(Fn.NEG, call(Fn.ABS, size)), call(Fn.ABS, size))


def _round_away(x: Number) -> Number:
    size = call(Fn.ABS, x)
    whole = call(Fn.FLOOR, size)
    is_up = call(Fn.LESS_EQUAL, 0.5, call(Fn.SUB, size, whole))
    return _copy_sign(call(Fn.WHERE, is_up, call(Fn.ADD, whole, 1), whole), x)


def _integer_power(x: Number, n: Number) -> Number:
    """The exponent's parity gives the sign, since a large one is even once it is a float."""
    size = call(Fn.POW, call(Fn.ABS, x), n.cast(x.element))
    return call(Fn.WHERE, call(Fn.EQUAL, call(Fn.AND, n, 1), 0), size, _copy_sign(size, x))


def _clamp(x: Number, low: Number, high: Number) -> Number:
    return call(Fn.MAX, call(Fn.MIN, x, high), low)


def _fused_multiply_add(a: Element, b: Element, c: Element) -> Element:
    require(a.element is b.element is c.element and a.element.is_float, "it needs equal floats")
    return Element(a.value.fma(b.value, c.value), a.element)


ONLY_ON_ELEMENTS = ("math.fma",)

_SAME_NAME = "floor ceil sqrt exp log expm1 log1p sin cos tan asin acos atan sinh cosh tanh erf"
_SIGNED = {"divsi": Fn.DIV, "remsi": Fn.REM, "maxsi": Fn.MAX, "minsi": Fn.MIN}
_UNSIGNED = {"divui": Fn.DIV, "remui": Fn.REM, "maxui": Fn.MAX, "minui": Fn.MIN}
_ANY_SIGN = {"addi": Fn.ADD, "subi": Fn.SUB, "muli": Fn.MUL, "shli": Fn.SHIFT_LEFT}
_DIRECT = {
    "addf": Fn.ADD,
    "subf": Fn.SUB,
    "mulf": Fn.MUL,
    "divf": Fn.DIV,
    "remf": Fn.REM,
    "negf": Fn.NEG,
    "maximumf": Fn.MAX,
    "minimumf": Fn.MIN,
    "select": Fn.WHERE,
    "andi": Fn.AND,
    "ori": Fn.OR,
    "xori": Fn.XOR,
}

_UNARY: dict[str, Callable[[Number], Number]] = {
    "math.trunc": lambda x: _copy_sign(call(Fn.FLOOR, call(Fn.ABS, x)), x),
    "math.rsqrt": lambda x: call(Fn.DIV, 1, call(Fn.SQRT, x)),
    "math.exp2": lambda x: call(Fn.POW, 2, x),
    "math.log2": lambda x: call(Fn.DIV, call(Fn.LOG, x), math.log(2)),
    "math.log10": lambda x: call(Fn.DIV, call(Fn.LOG, x), math.log(10)),
    "math.isinf": lambda x: call(Fn.EQUAL, call(Fn.ABS, x), math.inf),
    "math.isfinite": lambda x: call(Fn.LESS, call(Fn.ABS, x), math.inf),
}

_RULES: dict[str, Rule] = {
    **_UNARY,
    **{f"arith.{name}": _function(kind) for name, kind in _DIRECT.items()},
    **{f"arith.{name}": _on(signed, _function(f)) for name, f in (_SIGNED | _ANY_SIGN).items()},
    **{f"arith.{name}": _on(unsigned, _function(kind)) for name, kind in _UNSIGNED.items()},
    **{f"math.{name}": _function(name) for name in f"{_SAME_NAME} asinh acosh atanh".split()},
    "arith.shrsi": _on(signed, _function(Fn.SHIFT_RIGHT)),
    "arith.shrui": _on(unsigned, _function(Fn.SHIFT_RIGHT)),
    "arith.floordivsi": _on(signed, _rounded_quotient(is_up=False)),
    "arith.ceildivsi": _on(signed, _rounded_quotient(is_up=True)),
    "arith.ceildivui": _on(unsigned, _rounded_quotient(is_up=True)),
    "arith.maxnumf": _ignoring_nan(Fn.MAX),
    "arith.minnumf": _ignoring_nan(Fn.MIN),
    **{f"arith.{name}": signed for name in ("extsi", "sitofp", "index_cast", "trunci")},
    **{f"arith.{name}": unsigned for name in ("extui", "uitofp", "index_castui")},
    **{f"arith.{name}": signed for name in ("extf", "truncf", "fptosi")},
    "math.absf": _function(Fn.ABS),
    "math.absi": _on(signed, _function(Fn.ABS)),
    "math.powf": _function(Fn.POW),
    "math.ipowi": _function(Fn.POW),
    "math.fpowi": _integer_power,
    "math.roundeven": _function(Fn.ROUND),
    "math.round": _round_away,
    "math.copysign": _copy_sign,
    "math.clampf": _clamp,
    "math.isnan": _is_nan,
    "math.fma": _fused_multiply_add,
}

_ORDERS: dict[str, Callable[[Number, Number], Number]] = {
    "eq": _function(Fn.EQUAL),
    "ne": lambda a, b: _not(call(Fn.EQUAL, a, b)),
    "lt": _function(Fn.LESS),
    "le": _function(Fn.LESS_EQUAL),
    "gt": lambda a, b: call(Fn.LESS, b, a),
    "ge": lambda a, b: call(Fn.LESS_EQUAL, b, a),
}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_PREDICATES = {
    "arith.cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "arith.cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}
"""In the order of the numbers that the generic form has for them."""

SCALAR_OPS = frozenset({*_RULES, *_PREDICATES, "arith.bitcast", "arith.fptoui"})


def _compare_floats(predicate: str, a: Number, b: Number) -> Number:
    if predicate in ("true", "false"):
        return like(_is_nan(a), predicate == "true")
    if predicate in ("ord", "uno"):
        either = call(Fn.OR, _is_nan(a), _is_nan(b))
        return either if predicate == "uno" else _not(either)
    if predicate[0] == "u":
        return _not(_compare_floats("o" + _OPPOSITES[predicate[1:]], a, b))
    if predicate == "one":
        return call(Fn.OR, call(Fn.LESS, a, b), call(Fn.LESS, b, a))
    return _ORDERS[predicate[1:]](a, b)


def _compare(node: Node, a: Number, b: Number) -> Number:
    known, given = _PREDICATES[node.name].split(), node.attributes["predicate"]
    predicate = known[given] if isinstance(given, int) else known[known.index(given)]
    if node.name == "arith.cmpf":
        return _compare_floats(predicate, a, b)
    view = unsigned if predicate[0] == "u" else signed
    return _ORDERS[predicate[-2:]](view(a), view(b))


def widened(x: Number) -> Number:
    """Half types compute in f32, and each op rounds its result."""
    return x.cast(DType.f32) if x.element.is_half else x


def evaluate(node: Node, operands: Sequence[Number]) -> Number:
    dtype = node.types[0].dtype
    is_nearest = node.attributes.get("roundingmode", 0) == 0
    require(is_nearest, "only rounding to the nearest is supported", UnsupportedError)
    if node.name == "arith.bitcast":
        (x,) = operands
        require(x.element.bits == dtype.bits, "the sizes of its types differ")
        return x if x.element is dtype else x.bitcast(dtype)
    wide = [widened(x) for x in operands]
    if node.name in _PREDICATES:
        result = _compare(node, *wide)
    elif node.name == "arith.fptoui":
        result = wide[0].cast(DType[f"u{dtype.bits}"])
    else:
        result = _RULES[node.name](*wide)
    if dtype is DType.bool and result.element is not dtype:  # an i1 keeps the lowest bit
        result = call(Fn.AND, result.cast(DType.i8), 1)
    return result.cast(dtype)
