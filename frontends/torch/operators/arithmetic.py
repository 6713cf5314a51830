"""ATen's elementwise operators."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ....dialects.core.dtypes import DType
from ....dialects.graph.kinds import ElementwiseKind as Fn
from ...operators import elementwise
from ...tensor import Tensor, where
from ..node import Definition, Node, define, operator
from ..values import element_type, torch

_SAME_NAME = (
    "abs neg sqrt exp expm1 log log1p erf sigmoid sin cos tan asin acos atan"
    " sinh cosh tanh asinh acosh atanh"
)


def _unary(function: Callable[[Tensor], Tensor]) -> Definition:
    return lambda node: function(node.operand(0))


def _function(name: str, arity: int = 1, dtype: DType | None = None) -> Definition:
    return lambda n: n.builder.elementwise(name, *(n.operand(i, dtype) for i in range(arity)))


def _rounding(function: Callable[[Tensor], Tensor]) -> Definition:
    return _unary(lambda x: function(x) if x.element.is_float else x)


def _truncated(x: Tensor) -> Tensor:
    return where(x < 0, x.apply(Fn.CEIL), x.apply(Fn.FLOOR))


def _comparison(compare: Callable[[Tensor, Tensor], Tensor]) -> Definition:
    def definition(node: Node) -> Tensor:
        examples = (getattr(x, "meta", {"val": x})["val"] for x in node.source.args[:2])
        a, b = (0 if isinstance(x, torch.SymInt) else x for x in examples)
        dtype = element_type(torch.result_type(a, b))
        dtype = DType.u8 if dtype is DType.bool else dtype
        return compare(*(node.operand(i, dtype).cast(dtype.widened) for i in range(2)))

    return definition


def _scaled(node: Node) -> Tensor:
    alpha: Any = node.get("alpha", 1)
    is_one = isinstance(alpha, int | float) and alpha == 1
    return node.operand(1) if is_one else node.operand(1) * node.tensor(alpha)


define({name: _function(name) for name in _SAME_NAME.split()})
define({f"bitwise_{name}": _function(name, 2) for name in ("and", "or", "xor")})
define({f"logical_{name}": _function(name, 2, DType.bool) for name in ("and", "or", "xor")})
define(
    {
        "bitwise_not": _function(Fn.NOT),
        "logical_not": _function(Fn.NOT, 1, DType.bool),
        "bitwise_left_shift __lshift__": _function(Fn.SHIFT_LEFT, 2),
        "bitwise_right_shift __rshift__": _function(Fn.SHIFT_RIGHT, 2),
        "maximum": _function(Fn.MAX, 2),
        "minimum": _function(Fn.MIN, 2),
        "remainder": _function(Fn.MOD, 2),
        "fmod": _function(Fn.REM, 2),
        "pow": _function(Fn.POW, 2),
        "add": lambda n: n.operand(0).apply(Fn.OR if n.dtype is DType.bool else Fn.ADD, _scaled(n)),
        "sub": lambda n: n.operand(0) - _scaled(n),
        "mul": lambda n: _function(Fn.AND if n.dtype is DType.bool else Fn.MUL, 2)(n),
        "floor": _rounding(lambda x: x.apply(Fn.FLOOR)),
        "ceil": _rounding(lambda x: x.apply(Fn.CEIL)),
        "round.default": _rounding(lambda x: x.apply(Fn.ROUND)),
        "trunc": _rounding(_truncated),
        "reciprocal": _unary(lambda x: 1 / x),
        "rsqrt": _unary(lambda x: 1 / x.apply(Fn.SQRT)),
        "log2": _unary(lambda x: x.apply(Fn.LOG) / math.log(2)),
        "log10": _unary(lambda x: x.apply(Fn.LOG) / math.log(10)),
        "sign": _unary(lambda x: (x > 0).cast(x.element) - (x < 0).cast(x.element)),
        "relu": _unary(Tensor.relu),
        "hardswish": _unary(elementwise.hard_swish),
        "hardsigmoid": _unary(elementwise.hard_sigmoid),
        "leaky_relu": lambda n: elementwise.leaky_relu(n[0], n.operand(1)),
        "gelu": lambda n: n[0].apply(Fn.GELU_TANH if n.get("approximate") == "tanh" else Fn.GELU),
        "isnan": lambda n: n[0] != n[0],
        "isinf": lambda n: elementwise.is_infinite(
            n[0] if n[0].element.is_float else n.operand(0, DType.f32)
        ),
        "where.self": lambda n: where(n[0], n.operand(1), n.operand(2)),
        "eq": _comparison(lambda a, b: a == b),
        "ne": _comparison(lambda a, b: a != b),
        "lt": _comparison(lambda a, b: a < b),
        "le": _comparison(lambda a, b: a <= b),
        "gt": _comparison(lambda a, b: a > b),
        "ge": _comparison(lambda a, b: a >= b),
    }
)


@operator("div")
def _divide(node: Node) -> Tensor:
    a, b, rounding = node.operand(0), node.operand(1), node.get("rounding_mode")
    if rounding == "floor":
        return a // b
    return _truncated(a / b) if rounding and node.dtype.is_float else a / b


@operator("clamp hardtanh")
def _clamp(node: Node) -> Tensor:
    limits = list(node.arguments.values())[1:3]
    return node.operand(0).clip(*(None if x is None else node.tensor(x) for x in limits))


@operator("elu")
def _elu(node: Node) -> Tensor:
    x, (alpha, scale, input_scale) = node[0], map(node.operand, (1, 2, 3))
    return where(x > 0, x * scale, (x * input_scale).apply(Fn.EXPM1) * (alpha * scale))
