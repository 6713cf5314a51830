"""The functions of `graph.elementwise`: for each, its types and its scalar body."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import pi, sqrt

from xdsl.dialects import arith, math
from xdsl.ir import Operation

from ..core.dtypes import DType
from ..loop.floats import from_half, remainder
from ..loop.kinds import CastKind
from ..loop.narrow import from_narrow, to_narrow
from ..loop.scalar import Value
from .kinds import ElementwiseKind

STORED = frozenset(DType)
BOOL = frozenset({DType.bool})
INTEGERS = frozenset(dtype for dtype in DType if dtype.is_integer)
FLOATS = frozenset(dtype for dtype in DType if dtype.is_float)
NUMBERS = INTEGERS | FLOATS
BITS = INTEGERS | BOOL
ANY = NUMBERS | BOOL


@dataclass(frozen=True)
class Function:
    """`body` takes the element type, then the operands. All have that type, but for `where`'s
    first."""

    arity: int
    dtypes: frozenset[DType]
    body: Callable[..., Value]
    is_predicate: bool = False


def _unary(dtypes: frozenset[DType], body: Callable[[Value], Value]) -> Function:
    def ignoring_type(_: DType, x: Value) -> Value:
        return body(x)

    return Function(1, dtypes, ignoring_type)


def _math(kind: type[Operation]) -> Function:
    return _unary(FLOATS, lambda x: x.apply(kind))


def _binary(
    dtypes: frozenset[DType], body: Callable[[DType, Value, Value], Value], predicate: bool = False
) -> Function:
    return Function(2, dtypes, body, predicate)


def reducer(kind: str, dtype: DType) -> str:
    """The signless spelling of `max` or `min`; other kinds have only one."""
    unsigned = kind in ("max", "min") and not (dtype.is_float or dtype.is_signed)
    return "u" + kind if unsigned else kind


def convert(x: Value, source: DType, target: DType) -> Value:
    if source is DType.f16 and source is not target:
        return convert(x.cast(DType.f32, CastKind.HALF), DType.f32, target)
    if target.is_half and source is not target:
        kind = CastKind.HALF if target is DType.f16 else CastKind.BFLOAT
        return convert(x, source, DType.f32).cast(DType.i16, kind)
    if source.is_only_stored and source is not target:
        wide = (from_half if source.is_half else from_narrow)(x, source)
        return convert(wide, source.widened, target)
    if target.is_only_stored and source is not target:
        return to_narrow(convert(x, source, target.widened), target)
    if target is DType.bool:
        return x if source is DType.bool else x.differs(0)
    integer = target if source.is_float else source
    return x.cast(target, "signed" if integer.is_float or integer.is_signed else "unsigned")


def _order(dtype: DType) -> str:
    return "o" if dtype.is_float else "s" if dtype.is_signed else "u"


def _divide(dtype: DType, a: Value, b: Value) -> Value:
    """Integers truncate. The processor would trap on 0, and on the lowest value over -1."""
    if dtype.is_float:
        return a / b
    by_zero = b.equals(0)
    if not dtype.is_signed:
        return a.apply(arith.DivUIOp, b.where(by_zero, 1)).where(by_zero, 0)
    by_minus_one = b.equals(-1)
    quotient = a.apply(arith.DivSIOp, b.where(by_zero | by_minus_one, 1))
    return quotient.where(by_minus_one, -a).where(by_zero, 0)


def _remainder(dtype: DType, a: Value, b: Value) -> Value:
    """With the sign of `a`."""
    return (
        remainder(a, b) if dtype.is_float else (a - _divide(dtype, a, b) * b).where(b.equals(0), 0)
    )


def _modulo(dtype: DType, a: Value, b: Value) -> Value:
    """With the sign of `b`."""
    rest = _remainder(dtype, a, b)
    if not (dtype.is_float or dtype.is_signed):
        return rest
    zero = rest.apply(math.CopySignOp, b) if dtype.is_float else rest
    return rest.where((rest < 0) ^ (b < 0), rest + b).where(rest.equals(0), zero)


def _power(dtype: DType, base: Value, exponent: Value) -> Value:
    """Integers wrap, and a negative power truncates."""
    if dtype.is_float:
        return base.apply(math.PowFOp, exponent)
    result, square = base.like(1), base
    for bit in range(8 * dtype.size - dtype.is_signed):
        result = result.where((exponent & (1 << bit)).differs(0), result * square)
        square = square * square
    return result.where((exponent < 0) & abs(base).differs(1), 0) if dtype.is_signed else result


def _shift(dtype: DType, x: Value, count: Value, left: bool) -> Value:
    """A count that is negative, or the width or more, shifts all bits out."""
    limited = count.combine("umin", 8 * dtype.size - 1)
    if dtype.is_signed and not left:
        return x >> limited
    return (x << limited if left else x.shift_in_zeros(limited)).where(limited.differs(count), 0)


def _abs(dtype: DType, x: Value) -> Value:
    return abs(x) if dtype.is_float or dtype.is_signed else x


def _is_nan(_: DType, x: Value) -> Value:
    return x.differs(x)


def _where(_: DType, condition: Value, a: Value, b: Value) -> Value:
    return b.where(condition, a)


def _sigmoid(x: Value) -> Value:
    return 1 / (1 + (-x).apply(math.ExpOp))


def _gelu_tanh(x: Value) -> Value:
    # (1 + tanh(u)) / 2 is sigmoid(2u), which costs one exponential and does not cancel.
    scale = -2 * sqrt(2 / pi)
    return x / (1 + (x * (x * x).fma(scale * 0.044715, scale)).apply(math.ExpOp))


FUNCTIONS: dict[str, Function] = {
    ElementwiseKind.ADD: _binary(NUMBERS, lambda _, a, b: a + b),
    ElementwiseKind.SUB: _binary(NUMBERS, lambda _, a, b: a - b),
    ElementwiseKind.MUL: _binary(NUMBERS, lambda _, a, b: a * b),
    ElementwiseKind.DIV: _binary(NUMBERS, _divide),
    ElementwiseKind.REM: _binary(NUMBERS, _remainder),
    ElementwiseKind.MOD: _binary(NUMBERS, _modulo),
    ElementwiseKind.POW: _binary(NUMBERS, _power),
    ElementwiseKind.SHIFT_LEFT: _binary(
        INTEGERS, lambda dtype, a, b: _shift(dtype, a, b, left=True)
    ),
    ElementwiseKind.SHIFT_RIGHT: _binary(
        INTEGERS, lambda dtype, a, b: _shift(dtype, a, b, left=False)
    ),
    ElementwiseKind.MAX: _binary(ANY, lambda dtype, a, b: a.combine(reducer("max", dtype), b)),
    ElementwiseKind.MIN: _binary(ANY, lambda dtype, a, b: a.combine(reducer("min", dtype), b)),
    ElementwiseKind.AND: _binary(BITS, lambda _, a, b: a & b),
    ElementwiseKind.OR: _binary(BITS, lambda _, a, b: a | b),
    ElementwiseKind.XOR: _binary(BITS, lambda _, a, b: a ^ b),
    ElementwiseKind.EQUAL: _binary(ANY, lambda _, a, b: a.equals(b), predicate=True),
    ElementwiseKind.LESS: _binary(
        NUMBERS, lambda t, a, b: a.compare(_order(t) + "lt", b), predicate=True
    ),
    ElementwiseKind.LESS_EQUAL: _binary(
        NUMBERS, lambda t, a, b: a.compare(_order(t) + "le", b), predicate=True
    ),
    ElementwiseKind.IS_NAN: Function(1, FLOATS, _is_nan, is_predicate=True),
    ElementwiseKind.WHERE: Function(3, STORED, _where),
    ElementwiseKind.NOT: _unary(BITS, lambda x: x ^ -1),
    ElementwiseKind.NEG: _unary(NUMBERS, lambda x: -x),
    ElementwiseKind.ABS: Function(1, NUMBERS, _abs),
    ElementwiseKind.FLOOR: _math(math.FloorOp),
    ElementwiseKind.CEIL: _math(math.CeilOp),
    ElementwiseKind.SQRT: _math(math.SqrtOp),
    ElementwiseKind.EXP: _math(math.ExpOp),
    ElementwiseKind.LOG: _math(math.LogOp),
    ElementwiseKind.ROUND: _math(math.RoundEvenOp),
    ElementwiseKind.EXPM1: _math(math.ExpM1Op),
    ElementwiseKind.LOG1P: _math(math.Log1pOp),
    ElementwiseKind.SIN: _math(math.SinOp),
    ElementwiseKind.COS: _math(math.CosOp),
    ElementwiseKind.TAN: _math(math.TanOp),
    ElementwiseKind.ASIN: _math(math.AsinOp),
    ElementwiseKind.ACOS: _math(math.AcosOp),
    ElementwiseKind.ATAN: _math(math.AtanOp),
    ElementwiseKind.SINH: _math(math.SinhOp),
    ElementwiseKind.COSH: _math(math.CoshOp),
    ElementwiseKind.TANH: _math(math.TanhOp),
    ElementwiseKind.ASINH: _math(math.AsinhOp),
    ElementwiseKind.ACOSH: _math(math.AcoshOp),
    ElementwiseKind.ATANH: _math(math.AtanhOp),
    ElementwiseKind.ERF: _math(math.ErfOp),
    ElementwiseKind.SIGMOID: _unary(FLOATS, _sigmoid),
    ElementwiseKind.GELU: _unary(
        FLOATS, lambda x: x * (x * sqrt(0.5)).apply(math.ErfOp).fma(0.5, 0.5)
    ),
    ElementwiseKind.GELU_TANH: _unary(FLOATS, _gelu_tanh),
}
