"""How OpenCL C spells scalars, vectors and the ops on them.

Integers are held as signed, and wrap by way of their unsigned twins. A vector of booleans is one
of `int`, with all bits set for true, as OpenCL's own comparisons give it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation

from ....dialects import loop
from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.core.syntax import number_text
from ....dialects.core.types import as_scalar, dtype_of, split_type
from .c_family import LANE_REDUCTIONS, grouped

WIDTHS = (2, 4, 8, 16)
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}


def element_name(dtype: DType) -> str:
    """In memory."""
    return ("float" if dtype.size == 4 else "double") if dtype.is_float else _INTEGERS[dtype.size]


def literal(number: float, dtype: DType) -> str:
    value = as_scalar(number, dtype)
    if dtype is DType.bool:
        return "true" if value else "false"
    if dtype.is_float and math.isfinite(value):
        return number_text(value) + "f" * (dtype is DType.f32)
    if dtype.is_float:
        text = "NAN" if math.isnan(value) else "-" * bool(value < 0) + "INFINITY"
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
        """Of the narrowest vector that holds the lanes. The spare ones repeat the last."""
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


_OPERATORS = {
    "addf": "+",
    "subf": "-",
    "mulf": "*",
    "divf": "/",
    "andi": "&",
    "ori": "|",
    "xori": "^",
    "divsi": "/",
    "shrsi": ">>",
}
_UNSIGNED_OPERATORS = {
    "addi": "+",
    "subi": "-",
    "muli": "*",
    "divui": "/",
    "shli": "<<",
    "shrui": ">>",
}
_BOOLEAN_OPERATORS = {
    **dict.fromkeys(("addi", "subi", "xori"), "^"),
    **dict.fromkeys(("muli", "andi", "minui", "maxsi"), "&"),
    **dict.fromkeys(("ori", "maxui", "minsi"), "|"),
}
_FUNCTIONS = {
    **{name: name for name in ("floor", "ceil", "sqrt", "copysign", "fma")},
    "absf": "fabs",
    "roundeven": "rint",
    "maxsi": "max",
    "minsi": "min",
}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<="}


class Arithmetic:
    """It collects the helper functions that the expressions so far need."""

    def __init__(self) -> None:
        self.helpers: dict[str, str] = {}

    def helper(self, name: str, type: str, body: str) -> str:
        self.helpers[name] = f"static {type} {name}({type} a, {type} b) {{ return {body}; }}"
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
            case loop.SelectOp():
                condition = operands[0]
                if type.lanes and type.bits != f"int{type.width}":
                    condition = f"convert_{type.bits}({condition})"
                return f"{condition} ? {operands[1]} : {operands[2]}"
            case loop.CompareOp():
                return _compare(op.kind.data, Type.of(op.lhs.type), *operands)
            case loop.CastOp():
                return _cast(op.kind.data, Type.of(op.value.type), type, operands[0])
            case loop.ReduceLanesOp():
                return self._reduce_lanes(op.kind.data, Type.of(op.value.type), operands[0])
            case _:
                return self._apply(op.name.partition(".")[2], type, operands)

    def _apply(self, name: str, type: Type, operands: Sequence[str]) -> str | None:
        if type.dtype is DType.bool:
            operator = _BOOLEAN_OPERATORS.get(name)
            return operator and f" {operator} ".join(operands)
        if name == "dot_pairs":
            low = [f"({type.signed(type.unsigned(x) + ' << 16')} >> 16)" for x in operands]
            products = (" * ".join(low), " * ".join(f"({x} >> 16)" for x in operands))
            return self._apply("addi", type, products)
        if name == "dot_quads":
            a, b, addend = map(type.unsigned, operands)
            lefts = [type.signed(f"({a} >> {at}) & 255") for at in (0, 8, 16, 24)]
            rights = [type.signed(f"{b} << {by}") for by in (24, 16, 8, 0)]
            products = [f"({x}) * ({y} >> 24)" for x, y in zip(lefts, rights, strict=True)]
            return type.signed(" + ".join([addend, *map(type.unsigned, products)]))
        if name in _OPERATORS:
            return f" {_OPERATORS[name]} ".join(operands)
        if name in _UNSIGNED_OPERATORS:
            return type.signed(f" {_UNSIGNED_OPERATORS[name]} ".join(map(type.unsigned, operands)))
        if name in ("maxui", "minui"):
            return type.signed(f"{name[:3]}({', '.join(map(type.unsigned, operands))})")
        if name in ("maximumf", "minimumf"):
            # Unlike `fmax`, this keeps NaN. Equal numbers differ at most in the sign of a zero.
            beats, tie = (">", "&") if name == "maximumf" else ("<", "|")
            equal = f"as_{type}(as_{type.bits}(a) {tie} as_{type.bits}(b))"
            body = f"a == b ? {equal} : (a {beats} b || a != a) ? a : b"
            return f"{self.helper(f'{name[:-1]}_{type}', str(type), body)}({', '.join(operands)})"
        if name in _FUNCTIONS:
            return f"{_FUNCTIONS[name]}({', '.join(operands)})"
        return f"-{operands[0]}" if name == "negf" else None

    def _reduce_lanes(self, kind: str, type: Type, vector: str) -> str:
        name, scalar = LANE_REDUCTIONS[kind][not type.dtype.is_float], Type(type.dtype, None)

        def tree(lanes: range) -> str:
            if len(lanes) == 1:
                return type.component(vector, lanes[0])
            return grouped(str(self._apply(name, scalar, [tree(lanes[::2]), tree(lanes[1::2])])))

        return tree(range(type.lanes or 1))


def _compare(predicate: str, type: Type, a: str, b: str) -> str:
    if type.dtype is DType.bool and not type.lanes:
        type, a, b = Type(DType.i32, None), f"-(int){a}", f"-(int){b}"
    if predicate in ("ult", "ule"):
        a, b = type.unsigned(a), type.unsigned(b)
    test = f"{a} {_RELATIONS[predicate[-2:]]} {b}"
    same_size = not type.lanes or type.bits == f"int{type.width}"
    return test if same_size else f"convert_int{type.width}({test})"


def _cast(kind: str, source: Type, target: Type, x: str) -> str:
    if kind == "bits":
        return f"as_{target}({x})"
    if source.dtype is DType.bool:
        all_ones = x if source.lanes else f"-(int){x}"
        return f"convert_{target}({all_ones if kind == 'signed' else f'-({all_ones})'})"
    if source.dtype.is_float and not target.dtype.is_float:
        x = f"{x} == {x} ? {x} : ({source})(0)"  # drivers differ on NaN
        unsigned = f"as_{target}(convert_u{target}_sat({x}))"
        return f"convert_{target}_sat({x})" if kind == "signed" else unsigned
    if kind == "unsigned" and not source.dtype.is_float:
        x = f"as_u{source}({x})"
    if target.dtype.is_float or target.dtype.size > source.dtype.size:
        return f"convert_{target}({x})"
    return f"as_{target}(convert_u{target}({x}))"
