"""How OpenCL C spells scalars, vectors and the ops on them.

Integers are held as signed, and wrap by way of their unsigned twins. A vector of booleans is one
of `int`, with all bits set for true, as OpenCL's own comparisons give it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, isnan

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation

from ....dialects import loop
from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.core.syntax import number_text
from ....dialects.core.types import as_scalar, dtype_of, split_type
from ....dialects.loop.floats import HALF_TYPES
from ....dialects.loop.kinds import CastKind
from .c_family import (
    BOOLEAN_AND,
    BOOLEAN_OR,
    BOOLEAN_XOR,
    LANE_REDUCTIONS,
    RELATIONS,
    UNSIGNED_COMPARISONS,
    OpType,
    grouped,
)

WIDTHS = (2, 4, 8, 16)
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}


def element_name(dtype: DType) -> str:
    """The type of an element in memory."""
    return ("float" if dtype.size == 4 else "double") if dtype.is_float else _INTEGERS[dtype.size]


def literal(number: float, dtype: DType) -> str:
    value = as_scalar(number, dtype)
    if dtype is DType.bool:
        return "true" if value else "false"
    if dtype.is_float and isfinite(value):
        return number_text(value) + "f" * (dtype is DType.f32)
    if dtype.is_float:
        text = "NAN" if isnan(value) else "-" * bool(value < 0) + "INFINITY"
        return text if dtype is DType.f32 else f"(double){text}"
    if value == -(2 ** (8 * dtype.size - 1)):
        return f"({element_name(dtype)}){element_name(dtype).upper().replace('SHORT', 'SHRT')}_MIN"
    return {4: f"{value}", 8: f"{value}L"}.get(dtype.size, f"({element_name(dtype)}){value}")


@dataclass(frozen=True)
class Type:
    dtype: DType
    lanes: int | None

    @staticmethod
    def of(type: Attribute) -> Type:
        return Type(dtype_of(type), split_type(type)[1])

    @property
    def width(self) -> str:
        """The lanes of the narrowest vector that is wide enough. Spare lanes repeat the last."""
        if self.lanes is None:
            return ""
        require(
            self.lanes <= WIDTHS[-1],
            f"OpenCL has no vectors of {self.lanes} lanes",
            UnsupportedError,
        )
        return str(next(width for width in WIDTHS if width >= self.lanes))

    def __str__(self) -> str:
        if self.dtype is DType.bool:
            return f"int{self.width}" if self.lanes else "bool"
        return element_name(self.dtype) + self.width

    @property
    def bits(self) -> str:
        """The signed integers of the same size."""
        return _INTEGERS[4 if self.dtype is DType.bool else self.dtype.size] + self.width

    def component(self, vector: str, lane: int) -> str:
        if self.lanes is None:
            return vector
        return f"{vector if vector.isidentifier() else f'({vector})'}.s{lane:x}"

    def assemble(self, scalars: Sequence[str]) -> str:
        if self.lanes is None:
            return scalars[0]
        if self.dtype is DType.bool:
            scalars = [f"-(int){grouped(each)}" for each in scalars]
        padded = [*scalars, *[scalars[-1]] * (int(self.width) - len(scalars))]
        return f"({self})({', '.join(padded if len(set(padded)) > 1 else padded[:1])})"

    def unsigned(self, x: str) -> str:
        """C would widen a narrow scalar to a signed `int`."""
        return f"{'(uint)' * (not self.lanes and self.dtype.size < 4)}as_u{self}({x})"

    def signed(self, x: str) -> str:
        narrowed = not self.lanes and self.dtype.size < 4
        return f"as_{self}({f'(u{self})({x})' if narrowed else x})"


_OPERATORS: dict[OpType, str] = {
    arith.AddfOp: "+",
    arith.SubfOp: "-",
    arith.MulfOp: "*",
    arith.DivfOp: "/",
    arith.AndIOp: "&",
    arith.OrIOp: "|",
    arith.XOrIOp: "^",
    arith.DivSIOp: "/",
    arith.ShRSIOp: ">>",
}
_UNSIGNED_OPERATORS: dict[OpType, str] = {
    arith.AddiOp: "+",
    arith.SubiOp: "-",
    arith.MuliOp: "*",
    arith.DivUIOp: "/",
    arith.ShLIOp: "<<",
    arith.ShRUIOp: ">>",
}
_BOOLEAN_OPERATORS = {
    **dict.fromkeys(BOOLEAN_XOR, "^"),
    **dict.fromkeys(BOOLEAN_AND, "&"),
    **dict.fromkeys(BOOLEAN_OR, "|"),
}
_FUNCTIONS: dict[OpType, str] = {
    math.FloorOp: "floor",
    math.CeilOp: "ceil",
    math.SqrtOp: "sqrt",
    math.CopySignOp: "copysign",
    math.FmaOp: "fma",
    math.AbsFOp: "fabs",
    math.RoundEvenOp: "rint",
    arith.MaxSIOp: "max",
    arith.MinSIOp: "min",
}
_UNSIGNED_FUNCTIONS: dict[OpType, str] = {arith.MaxUIOp: "max", arith.MinUIOp: "min"}
_EXTREMES: dict[OpType, tuple[str, str, str]] = {
    arith.MaximumfOp: ("maximum", ">", "&"),
    arith.MinimumfOp: ("minimum", "<", "|"),
}
"""The helper's name, the test that `a` wins, and what joins the bits of two equal numbers."""


class Arithmetic:
    """Prints expressions, and collects the helper functions that they call."""

    def __init__(self) -> None:
        self.helpers: dict[str, str] = {}

    def helper(self, name: str, type: str, body: str) -> str:
        self.helpers[name] = f"static {type} {name}({type} a, {type} b) {{ return {body}; }}"
        return name

    def unaligned(self, type: Type) -> str:
        """A type that holds a vector, `v`, and is only as aligned as one element is."""
        name, layout = f"unaligned_{type}", f"packed, aligned({type.dtype.size})"
        self.helpers[name] = f"typedef struct __attribute__(({layout})) {{ {type} v; }} {name};"
        return name

    def expression(self, op: Operation, operands: Sequence[str]) -> str | None:
        if not op.results or op.dialect_name() == "graph":
            return None
        type = Type.of(op.results[0].type)
        match op:
            case arith.ConstantOp(value=FloatAttr() | IntegerAttr() as value):
                return literal(value.value.data, type.dtype)
            case loop.BroadcastOp():
                return type.assemble(operands)
            case loop.ExtractOp():
                lane = Type.of(op.value.type).component(operands[0], op.lane.data)
                return f"{lane} != 0" if type.dtype is DType.bool else lane
            case loop.SelectOp():
                condition = operands[0]
                if type.lanes and type.bits != f"int{type.width}":
                    condition = f"convert_{type.bits}({condition})"
                return f"{condition} ? {operands[1]} : {operands[2]}"
            case loop.CompareOp():
                return _compare(op.kind.data, Type.of(op.lhs.type), *operands)
            case loop.CastOp() if op.kind.data in HALF_TYPES:
                return self._convert_half(op.kind.data, type, operands[0])
            case loop.CastOp():
                return _cast(op.kind.data, Type.of(op.value.type), type, operands[0])
            case loop.ReduceLanesOp():
                return self._reduce_lanes(op.kind.data, Type.of(op.value.type), operands[0])
            case loop.DotPairsOp():
                return _dot_pairs(type, operands)
            case loop.ByteDotOp():
                return _dot_quads(type, operands, isinstance(op, loop.DotSignedQuadsOp))
            case _:
                return self._apply(op.__class__, type, operands)

    def _apply(self, kind: OpType, type: Type, operands: Sequence[str]) -> str | None:
        if type.dtype is DType.bool:
            operator = _BOOLEAN_OPERATORS.get(kind)
            return operator and f" {operator} ".join(operands)
        if kind in _OPERATORS:
            return f" {_OPERATORS[kind]} ".join(operands)
        if kind in _FUNCTIONS:
            return f"{_FUNCTIONS[kind]}({', '.join(operands)})"
        unsigned = map(type.unsigned, operands)
        if kind in _UNSIGNED_OPERATORS:
            return type.signed(f" {_UNSIGNED_OPERATORS[kind]} ".join(unsigned))
        if kind in _UNSIGNED_FUNCTIONS:
            return type.signed(f"{_UNSIGNED_FUNCTIONS[kind]}({', '.join(unsigned)})")
        if kind in _EXTREMES:
            # Unlike `fmax`, this keeps NaN. Equal numbers differ at most in the sign of a zero.
            name, beats, tie = _EXTREMES[kind]
            equal = f"as_{type}(as_{type.bits}(a) {tie} as_{type.bits}(b))"
            body = f"a == b ? {equal} : (a {beats} b || a != a) ? a : b"
            return f"{self.helper(f'{name}_{type}', str(type), body)}({', '.join(operands)})"
        return f"-{operands[0]}" if kind is arith.NegfOp else None

    def _convert_half(self, kind: str, type: Type, x: str) -> str | None:
        """Without an extension, f16 exists only in memory, so the bits pass through a variable."""
        if kind != CastKind.HALF:
            return None
        real, bits = Type(DType.f32, type.lanes), Type(DType.i16, type.lanes)
        if type == real:
            name, given = f"widen_{bits}", bits
            body = f"return vload_half{type.width}(0, (const half *)&x);"
        else:
            name, given = f"narrow_{real}", real
            body = f"{bits} y; vstore_half{type.width}_rte(x, 0, (half *)&y); return y;"
        self.helpers[name] = f"static {type} {name}({given} x) {{ {body} }}"
        return f"{name}({x})"

    def _reduce_lanes(self, kind: str, type: Type, vector: str) -> str:
        combine, scalar = LANE_REDUCTIONS[kind][not type.dtype.is_float], Type(type.dtype, None)

        def tree(lanes: range) -> str:
            if len(lanes) == 1:
                return type.component(vector, lanes[0])
            return grouped(str(self._apply(combine, scalar, [tree(lanes[::2]), tree(lanes[1::2])])))

        return tree(range(type.lanes or 1))


def _dot_pairs(type: Type, operands: Sequence[str]) -> str:
    low = [f"({type.signed(type.unsigned(x) + ' << 16')} >> 16)" for x in operands]
    high = [f"({x} >> 16)" for x in operands]
    return type.signed(" + ".join(type.unsigned(" * ".join(half)) for half in (low, high)))


def _dot_quads(type: Type, operands: Sequence[str], are_signed: bool) -> str:
    a, b, addend = map(type.unsigned, operands)
    lefts = [type.signed(f"({a} >> {at}) & 255") for at in (0, 8, 16, 24)]
    if are_signed:
        lefts = [f"({x} ^ 128) - 128" for x in lefts]
    rights = [type.signed(f"{b} << {by}") for by in (24, 16, 8, 0)]
    products = [f"({x}) * ({y} >> 24)" for x, y in zip(lefts, rights, strict=True)]
    return type.signed(" + ".join([addend, *map(type.unsigned, products)]))


def _compare(predicate: str, type: Type, a: str, b: str) -> str:
    if type.dtype is DType.bool and not type.lanes:
        type, a, b = Type(DType.i32, None), f"-(int){a}", f"-(int){b}"
    if predicate in UNSIGNED_COMPARISONS:
        a, b = type.unsigned(a), type.unsigned(b)
    test = f"{a} {RELATIONS[predicate]} {b}"
    same_size = not type.lanes or type.bits == f"int{type.width}"
    return test if same_size else f"convert_int{type.width}({test})"


def _cast(kind: str, source: Type, target: Type, x: str) -> str:
    if kind == CastKind.BITS:
        return f"as_{target}({x})"
    if source.dtype is DType.bool:
        all_ones = x if source.lanes else f"-(int){x}"
        return f"convert_{target}({all_ones if kind == CastKind.SIGNED else f'-({all_ones})'})"
    if source.dtype.is_float and not target.dtype.is_float:
        x = f"{x} == {x} ? {x} : ({source})(0)"  # drivers differ on NaN
        unsigned = f"as_{target}(convert_u{target}_sat({x}))"
        return f"convert_{target}_sat({x})" if kind == CastKind.SIGNED else unsigned
    if kind == CastKind.UNSIGNED and not source.dtype.is_float:
        x = f"as_u{source}({x})"
    if target.dtype.is_float or target.dtype.size > source.dtype.size:
        return f"convert_{target}({x})"
    return f"as_{target}(convert_u{target}({x}))"
