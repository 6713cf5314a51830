"""What WGSL and GLSL have in common: only 32-bit types, vectors of up to four, and strict typing.

Arithmetic on floats is printed on whole vectors. All else goes lane by lane, from a table.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import loop, simt
from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.core.syntax import number_text
from ....dialects.core.types import Shaped, as_scalar, dtype_of, lanes_of, shaped, split_type
from ....dialects.index import NEVER, Expr, in_lane
from ...runtime.webgpu import KERNEL_MARK
from ..lowering import not_lowered
from .c_family import LANE_REDUCTIONS, KernelPrinter, grouped, print_kernels

_WHOLE = {
    "addf": "{0} + {1}",
    "subf": "{0} - {1}",
    "mulf": "{0} * {1}",
    "divf": "{0} / {1}",
    "negf": "-{0}",
    "absf": "abs({0})",
    "maximumf": "max({0}, {1})",
    "minimumf": "min({0}, {1})",
    "fma": "{0} * {1} + {2}",
    **{name: name + "({0})" for name in ("floor", "ceil", "sqrt")},
}
_BY_LANE = {
    "addi": "{0} + {1}",
    "subi": "{0} - {1}",
    "muli": "{0} * {1}",
    "andi": "{0} & {1}",
    "ori": "{0} | {1}",
    "xori": "{0} ^ {1}",
    "shli": "{0} << {uint}({1})",
    "shrsi": "{0} >> {uint}({1})",
    "shrui": "{int}({uint}({0}) >> {uint}({1}))",
    "divsi": "quotient({0}, {1})",
    "divui": "{int}({uint}({0}) / {uint}({1}))",
    "maxsi": "max({0}, {1})",
    "minsi": "min({0}, {1})",
    "maxui": "{int}(max({uint}({0}), {uint}({1})))",
    "minui": "{int}(min({uint}({0}), {uint}({1})))",
    "copysign": "from_bits((to_bits({0}) & 2147483647) | (to_bits({1}) & ~2147483647))",
    **dict.fromkeys(("oeq", "eq"), "{0} == {1}"),
    **dict.fromkeys(("une", "ne"), "{0} != {1}"),
    **dict.fromkeys(("olt", "slt"), "{0} < {1}"),
    **dict.fromkeys(("ole", "sle"), "{0} <= {1}"),
    "ult": "{uint}({0}) < {uint}({1})",
    "ule": "{uint}({0}) <= {uint}({1})",
    "f32 signed i32": "to_signed({0})",
    "f32 unsigned i32": "to_unsigned({0})",
    "f32 bits i32": "to_bits({0})",
    "i32 signed f32": "{float}({0})",
    "i32 unsigned f32": "{float}({uint}({0}))",
    "i32 bits f32": "from_bits({0})",
    "bool signed i32": "-{int}({0})",
    "bool unsigned i32": "{int}({0})",
    "bool signed f32": "{float}(-{int}({0}))",
    "bool unsigned f32": "{float}({0})",
}
_BOOLEAN = {
    **dict.fromkeys(("addi", "subi", "xori", "ne"), "{0} != {1}"),
    **dict.fromkeys(("muli", "andi", "minui", "maxsi"), "{0} && {1}"),
    **dict.fromkeys(("ori", "maxui", "minsi"), "{0} || {1}"),
    "eq": "{0} == {1}",
}
_MOST = 2**31 - 1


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
    def element(self, memory: SSAValue, position: Expr) -> str: ...

    def any_element(self, memory: SSAValue, position: Expr) -> str:
        """The element, or, if the position lies outside the buffer, any value."""
        return self.element(memory, position)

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
        """No size reaches the largest word, so as a bound or a divisor that is as good as more."""
        if index.constant is not None:
            return str(max(min(index.constant, _MOST), -_MOST))
        if index.constant_term < -_MOST and all(c == 1 for atoms, c in index.terms if atoms):
            index += (
                -_MOST - index.constant_term
            )  # a size counted back from so far is negative either way
        require(
            all(abs(c) <= _MOST for _, c in index.terms),
            f"{index} needs more than 32 bits",
            UnsupportedError,
        )
        return super().index(index)

    def literal(self, number: float, dtype: DType) -> str:
        value = as_scalar(number, dtype)
        if dtype is DType.bool:
            return "true" if value else "false"
        if not dtype.is_float:
            return f"~{_MOST}" if value < -_MOST else str(value)
        if 2.0**-126 < abs(float(value)) < 2.0**127 or repr(float(value)) == "0.0":
            return number_text(value)
        return f"from_bits({self.literal(int(np.float32(value).view(np.int32)), DType.i32)})"

    def component(self, value: SSAValue, lane: int) -> str:
        text = self.values[value]
        if isinstance(value.owner, loop.BroadcastOp):
            return self.values[value.owner.value]
        return f"{text}.{'xyzw'[lane]}" if (lanes_of(value) or 1) > 1 else text

    def by_lane(self, result: SSAValue, scalar: Callable[[int], str]) -> str:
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
            case loop.SelectOp():
                return self.by_lane(result, lambda lane: self.choice(*self._lane_of(op, lane)))
            case loop.ReduceLanesOp():
                name = LANE_REDUCTIONS[op.kind.data][not dtype_of(result.type).is_float]
                total, *others = (
                    self.component(op.value, i) for i in range(lanes_of(op.value) or 1)
                )
                for other in others:
                    total = grouped(self._template(name, op).format(total, other, **self.words))
                return total
            case loop.CastOp():
                name = f"{dtype_of(op.value.type).name} {op.kind.data} {dtype_of(result.type).name}"
            case loop.CompareOp():
                name = op.kind.data
            case _:
                name = op.name.partition(".")[2]
        if name in _WHOLE or name == "roundeven":
            return _WHOLE.get(name, "{round}({0})").format(*operands, **self.words)
        template = self._template(name, op)
        return self.by_lane(result, lambda i: template.format(*self._lane_of(op, i), **self.words))

    def constant(self, literal: str, value: SSAValue) -> str:
        return literal

    def _template(self, name: str, op: Operation) -> str:
        on_booleans = dtype_of(op.operands[0].type) is DType.bool and not isinstance(
            op, loop.CastOp
        )
        if (template := (_BOOLEAN if on_booleans else _WHOLE | _BY_LANE).get(name)) is None:
            raise not_lowered(self.language, op)
        return template

    def _lane_of(self, op: Operation, lane: int) -> list[str]:
        return [self.component(value, lane) for value in op.operands]

    def bind(self, op: loop.Access, lane: int) -> None:
        for number, value in enumerate(op.bound):
            self.variables[f"%{number}"] = self.component(value, lane)

    def load(self, op: loop.LoadOp) -> str:
        """There is no branch: the element is read in any case, and the mask chooses the value."""
        fill = self.literal(op.fill_value, shaped(op.source).dtype)

        def scalar(lane: int) -> str:
            self.bind(op, lane)
            if (mask := self.mask(op.conditions, lane)) == NEVER:
                return fill
            position = in_lane(op.offset, lane)
            if not mask:
                return self.element(op.source, position)
            return self.choice(self.predicate(mask), self.any_element(op.source, position), fill)

        return self.by_lane(op.result, scalar)
