"""The scalar ops of a body, in `arith` and `math`."""

from __future__ import annotations

from xdsl.dialects import arith
from xdsl.ir import Operation

from ....dialects import loop
from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.types import dtype_of
from ....dialects.loop.floats import HALF_TYPES
from ....dialects.loop.kinds import CastKind
from ....dialects.loop.scalar import number_of
from .writer import Writer, element_text


def scalar_op(out: Writer, op: Operation, operands: list[str]) -> str:
    dtype, listed = dtype_of(op.results[0].type), ", ".join(operands)
    match op:
        case arith.ConstantOp() if (number := number_of(op.result)) is not None:
            return out.constant(number, dtype)
        case loop.IndexOp():
            return out.op(f"arith.index_cast {out.index(op.kind.data)} : index to i64")
        case loop.PredicateOp():
            return out.predicate(op.kind.data)
        case loop.CompareOp():
            type = op.operands[0].type
            name = "cmpf" if dtype_of(type).is_float else "cmpi"
            return out.op(f"arith.{name} {op.kind.data}, {listed} : {type}")
        case loop.SelectOp():
            return out.op(f"arith.select {listed} : {op.results[0].type}")
        case loop.CastOp():
            return _cast(out, operands[0], op.kind.data, dtype_of(op.value.type), dtype)
        case _ if op.dialect_name() in ("arith", "math") and set(op.operand_types) == {
            op.results[0].type
        }:
            return out.op(f"{op.name} {listed} : {op.results[0].type}")
        case _:
            raise UnsupportedError(f"{op.name} has no form in linalg")


def converted(out: Writer, name: str, x: str, source: DType, target: DType) -> str:
    return out.op(f"arith.{name} {x} : {element_text(source)} to {element_text(target)}")


def _cast(out: Writer, x: str, kind: str, source: DType, target: DType) -> str:
    sign = "u" if kind == CastKind.UNSIGNED else "s"
    if half := HALF_TYPES.get(kind):
        first, second = ("truncf", "bitcast") if source.is_float else ("bitcast", "extf")
        return converted(out, second, converted(out, first, x, source, half), half, target)
    if kind == CastKind.BITS:
        return converted(out, "bitcast", x, source, target)
    if source.is_float and not target.is_float:
        return _saturated(out, x, sign, source, target)
    is_wider = source is DType.bool or target.size > source.size
    if source.is_float:
        return converted(out, "extf" if is_wider else "truncf", x, source, target)
    name = f"{sign}itofp" if target.is_float else f"ext{sign}i" if is_wider else "trunci"
    return converted(out, name, x, source, target)


def _saturated(out: Writer, x: str, sign: str, source: DType, target: DType) -> str:
    """MLIR's conversion is poison where Stair's saturates, or gives 0 for NaN."""
    limits = DType[f"{'i' if sign == 's' else 'u'}{target.bits}"]
    result = converted(out, f"fpto{sign}i", x, source, target)
    cases = (("ole", limits.lowest), ("oge", limits.highest), ("uno", 0))
    for predicate, limit in cases:
        bound = out.constant(float(limit), source)
        is_outside = out.op(f"arith.cmpf {predicate}, {x}, {bound} : {source.name}")
        instead = out.constant(limit, target)
        result = out.op(f"arith.select {is_outside}, {instead}, {result} : {target.name}")
    return result
