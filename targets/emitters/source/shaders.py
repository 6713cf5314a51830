"""What WGSL and GLSL have in common: only 32-bit types, vectors of up to four, and strict typing.

Arithmetic on floats is printed on whole vectors. All else goes lane by lane, from a table.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import loop, simt
from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.core.syntax import number_text
from ....dialects.core.types import Shaped, as_scalar, dtype_of, lanes_of, shaped, split_type
from ....dialects.index import NEVER, Expr, in_lane
from ....dialects.loop.kinds import CastKind, Comparison
from ...runtime.webgpu import KERNEL_MARK
from ..lowering import not_lowered
from .c_family import (
    BOOLEAN_AND,
    BOOLEAN_OR,
    BOOLEAN_XOR,
    LANE_REDUCTIONS,
    RELATIONS,
    KernelPrinter,
    grouped,
    print_kernels,
)

# In these templates, {0} and so on are the operands, and the other fields are a language's `words`.
_ON_VECTORS: dict[Hashable, str] = {
    arith.AddfOp: "{0} + {1}",
    arith.SubfOp: "{0} - {1}",
    arith.MulfOp: "{0} * {1}",
    arith.DivfOp: "{0} / {1}",
    arith.NegfOp: "-{0}",
    arith.MaximumfOp: "max({0}, {1})",
    arith.MinimumfOp: "min({0}, {1})",
    math.AbsFOp: "abs({0})",
    math.FmaOp: "{0} * {1} + {2}",
    math.FloorOp: "floor({0})",
    math.CeilOp: "ceil({0})",
    math.SqrtOp: "sqrt({0})",
    math.RoundEvenOp: "{round}({0})",
}
_ON_SCALARS: dict[Hashable, str] = {
    **_ON_VECTORS,
    arith.AddiOp: "{0} + {1}",
    arith.SubiOp: "{0} - {1}",
    arith.MuliOp: "{0} * {1}",
    arith.AndIOp: "{0} & {1}",
    arith.OrIOp: "{0} | {1}",
    arith.XOrIOp: "{0} ^ {1}",
    arith.ShLIOp: "{0} << {uint}({1})",
    arith.ShRSIOp: "{0} >> {uint}({1})",
    arith.ShRUIOp: "{int}({uint}({0}) >> {uint}({1}))",
    arith.DivSIOp: "quotient({0}, {1})",
    arith.DivUIOp: "{int}({uint}({0}) / {uint}({1}))",
    arith.MaxSIOp: "max({0}, {1})",
    arith.MinSIOp: "min({0}, {1})",
    arith.MaxUIOp: "{int}(max({uint}({0}), {uint}({1})))",
    arith.MinUIOp: "{int}(min({uint}({0}), {uint}({1})))",
    math.CopySignOp: "from_bits((to_bits({0}) & 2147483647) | (to_bits({1}) & ~2147483647))",
    **{comparison: "{0} " + relation + " {1}" for comparison, relation in RELATIONS.items()},
    Comparison.ULT: "{uint}({0}) < {uint}({1})",
    Comparison.ULE: "{uint}({0}) <= {uint}({1})",
    (DType.f32, CastKind.SIGNED, DType.i32): "to_signed({0})",
    (DType.f32, CastKind.UNSIGNED, DType.i32): "to_unsigned({0})",
    (DType.f32, CastKind.BITS, DType.i32): "to_bits({0})",
    (DType.i32, CastKind.SIGNED, DType.f32): "{float}({0})",
    (DType.i32, CastKind.UNSIGNED, DType.f32): "{float}({uint}({0}))",
    (DType.i32, CastKind.BITS, DType.f32): "from_bits({0})",
}
"""By the op's class, by a comparison's kind, or by a cast's source, kind and result."""

_ON_BOOLEANS: dict[Hashable, str] = {
    **dict.fromkeys((*BOOLEAN_XOR, Comparison.NE), "{0} != {1}"),
    **dict.fromkeys(BOOLEAN_AND, "{0} && {1}"),
    **dict.fromkeys(BOOLEAN_OR, "{0} || {1}"),
    Comparison.EQ: "{0} == {1}",
    (DType.bool, CastKind.SIGNED, DType.i32): "-{int}({0})",
    (DType.bool, CastKind.UNSIGNED, DType.i32): "{int}({0})",
    (DType.bool, CastKind.SIGNED, DType.f32): "{float}(-{int}({0}))",
    (DType.bool, CastKind.UNSIGNED, DType.f32): "{float}({0})",
}
_INT_MAX = 2**31 - 1


def print_shaders(module: ModuleOp, start: str, text: Callable[[simt.KernelOp], str]) -> str:
    kernels = print_kernels(module, "a shader", text).items()
    return "\n".join([start, *(f"{KERNEL_MARK}{name}\n{code}\n" for name, code in kernels)])


class ShaderPrinter(KernelPrinter):
    words: ClassVar[Mapping[str, str]]
    """Its names for `int`, `uint`, `float`, `bool`, and the function that rounds to even."""

    @abstractmethod
    def vector_name(self, element: str, lanes: int) -> str: ...

    @abstractmethod
    def choice(self, condition: str, if_true: str, if_false: str) -> str: ...

    @abstractmethod
    def element(self, memory: SSAValue, offset: Expr, may_be_outside: bool = False) -> str:
        """An offset that may lie outside the buffer gives any value where it does."""

    def element_name(self, dtype: DType) -> str:
        legal = dtype.size == 4 or dtype is DType.bool
        require(legal, f"{self.language} has no {dtype.name}: run legalize-types first")
        return self.words["float" if dtype.is_float else "bool" if dtype.size < 4 else "int"]

    def type_name(self, type: Attribute) -> str:
        element, lanes = self.element_name(dtype_of(type)), split_type(type)[1] or 1
        require(lanes <= 4, f"{self.language} has no vectors of {lanes} lanes", UnsupportedError)
        return self.vector_name(element, lanes) if lanes > 1 else element

    def index_type(self, wide: bool = False) -> str:
        return self.words["int"]

    def index_function(self, name: str, wide: bool) -> str:
        return {"floordiv": "floor_quotient", "mod": "floor_rest"}.get(name, name)

    def name(self, wish: str) -> str:
        reserved = wish.lstrip("?$_").startswith(
            ("gl_", "webgl", "GL_", "i32", "u32", "f32", "f16")
        )
        return super().name(f"the_{wish}" if reserved else wish)

    def index(self, index: Expr, wide: bool = False) -> str:
        """Constants are clamped to 32 bits. No size is so large, so no comparison changes."""
        if index.constant is not None:
            return str(max(min(index.constant, _INT_MAX), -_INT_MAX))
        if index.constant_term < -_INT_MAX and all(c == 1 for atoms, c in index.terms if atoms):
            # A size that is counted back from so far is negative either way.
            index += -_INT_MAX - index.constant_term
        require(
            all(abs(c) <= _INT_MAX for _, c in index.terms),
            f"{index} needs more than 32 bits",
            UnsupportedError,
        )
        return super().index(index)

    def literal(self, number: float, dtype: DType) -> str:
        value = as_scalar(number, dtype)
        if dtype is DType.bool:
            return "true" if value else "false"
        if not dtype.is_float:
            return f"~{_INT_MAX}" if value < -_INT_MAX else str(value)
        if 2.0**-126 < abs(float(value)) < 2.0**127 or repr(float(value)) == "0.0":
            return number_text(value)
        return f"from_bits({self.literal(int(np.float32(value).view(np.int32)), DType.i32)})"

    def component(self, value: SSAValue, lane: int) -> str:
        text = self.values[value]
        if isinstance(value.owner, loop.BroadcastOp):
            return self.values[value.owner.value]
        return f"{text}.{'xyzw'[lane]}" if (lanes_of(value) or 1) > 1 else text

    def by_lane(self, result: SSAValue, scalar: Callable[[int], str]) -> str:
        """The result, put together from the text of each lane."""
        name, scalars = self.type_name(result.type), list(map(scalar, range(lanes_of(result) or 1)))
        if len(scalars) == 1:
            return scalars[0]
        return f"{name}({', '.join(scalars if len(set(scalars)) > 1 else scalars[:1])})"

    def expression(self, op: Operation, operands: Sequence[str]) -> str | None:
        if not op.results or isinstance(op.results[0].type, Shaped):
            return None
        result = op.results[0]
        match op:
            case arith.ConstantOp(value=FloatAttr() | IntegerAttr() as value):
                return self.constant(self.literal(value.value.data, dtype_of(result.type)), result)
            case loop.BroadcastOp():
                return self.by_lane(result, lambda _: operands[0])
            case loop.LoadOp():
                return self.load(op)
            case loop.IndexOp():
                return self.by_lane(result, lambda lane: self.index(in_lane(op.kind.data, lane)))
            case loop.PredicateOp():
                return self.by_lane(
                    result, lambda lane: self.predicate(self.mask(op.kind.data, lane))
                )
            case loop.ExtractOp():
                return self.component(op.value, op.lane.data)
            case loop.SelectOp():
                return self.by_lane(result, lambda lane: self.choice(*self._lane_of(op, lane)))
            case loop.ReduceLanesOp():
                return self._reduce_lanes(op)
            case loop.CastOp():
                key = dtype_of(op.value.type), op.kind.data, dtype_of(result.type)
            case loop.CompareOp():
                key = op.kind.data
            case _:
                key = type(op)
        if key in _ON_VECTORS:
            return _ON_VECTORS[key].format(*operands, **self.words)
        template = self._template(key, op)
        return self.by_lane(result, lambda i: template.format(*self._lane_of(op, i), **self.words))

    def constant(self, literal: str, value: SSAValue) -> str:
        return literal

    def _reduce_lanes(self, op: loop.ReduceLanesOp) -> str:
        combine = LANE_REDUCTIONS[op.kind.data][not dtype_of(op.result.type).is_float]
        total, *others = (self.component(op.value, i) for i in range(lanes_of(op.value) or 1))
        for other in others:
            total = grouped(self._template(combine, op).format(total, other, **self.words))
        return total

    def _template(self, key: Hashable, op: Operation) -> str:
        table = _ON_BOOLEANS if dtype_of(op.operands[0].type) is DType.bool else _ON_SCALARS
        if key not in table:
            raise not_lowered(self.language, op)
        return table[key]

    def _lane_of(self, op: Operation, lane: int) -> list[str]:
        return [self.component(value, lane) for value in op.operands]

    def bind(self, op: loop.Access, lane: int) -> None:
        """Give the loaded indices `%0`, `%1`, ... their values in one lane."""
        for number, value in enumerate(op.bound):
            self.variables[f"%{number}"] = self.component(value, lane)

    def load(self, op: loop.LoadOp) -> str:
        """There is no branch: the element is read in any case, and the mask chooses the value."""
        fill = self.literal(op.fill_value, shaped(op.source).dtype)

        def scalar(lane: int) -> str:
            self.bind(op, lane)
            if (mask := self.mask(op.conditions, lane)) == NEVER:
                return fill
            element = self.element(op.source, in_lane(op.offset, lane), may_be_outside=bool(mask))
            return self.choice(self.predicate(mask), element, fill) if mask else element

        return self.by_lane(op.result, scalar)
