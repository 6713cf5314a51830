"""ONNX's elementwise operators."""

from __future__ import annotations

import functools
from collections.abc import Callable

import onnx

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.graph.kinds import ElementwiseKind as Fn
from ...edge import Strings
from ...operators import conversions, elementwise
from ...operators.conversions import Rounding
from ...tensor import Tensor, where
from ..files import element_type
from ..node import Definition, Node, define, operator

_SAME_NAME = (
    *("Add", "Sub", "Mul", "Div", "And", "Or", "Xor", "Not", "Neg", "Abs", "Equal", "Less"),
    *("Floor", "Ceil", "Round", "Sqrt", "Exp", "Expm1", "Log", "Log1p", "Erf", "Sigmoid"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan"),
    *("Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"),
)
_FUNCTIONS = {
    **{name: Fn(name.lower()) for name in _SAME_NAME},
    **{f"Bitwise{name}": Fn(name.lower()) for name in ("And", "Or", "Xor", "Not")},
    "LessOrEqual": Fn.LESS_EQUAL,
}
_SHIFTS = {"LEFT": Fn.SHIFT_LEFT, "RIGHT": Fn.SHIFT_RIGHT}
_GELUS = {"none": Fn.GELU, "tanh": Fn.GELU_TANH}


def _function(function: Fn) -> Definition:
    return lambda node: node.builder.elementwise(function, *node.tensors)


def _chain(function: Fn) -> Callable[[Node], Tensor]:
    return lambda node: functools.reduce(lambda a, b: a.apply(function, b), node.tensors)


define({name: _function(function) for name, function in _FUNCTIONS.items()})
define(
    {
        "Sum": _chain(Fn.ADD),
        "Max": _chain(Fn.MAX),
        "Min": _chain(Fn.MIN),
        "Mean": lambda n: _chain(Fn.ADD)(n) / len(n.inputs),
        "Greater": lambda n: n[0] > n[1],
        "GreaterOrEqual": lambda n: n[0] >= n[1],
        "Reciprocal": lambda n: 1 / n[0],
        "Relu": lambda n: n[0].relu(),
        "LeakyRelu": lambda n: elementwise.leaky_relu(n[0], n.attribute("alpha")),
        "PRelu": lambda n: elementwise.leaky_relu(n[0], n[1]),
        "HardSigmoid": lambda n: elementwise.hard_sigmoid(
            n[0], n.attribute("alpha"), n.attribute("beta")
        ),
        "HardSwish": lambda n: elementwise.hard_swish(n[0]),
        "Softplus": lambda n: elementwise.softplus(n[0]),
        "Gelu": lambda n: n[0].apply(n.mode("approximate", _GELUS)),
        "Mod": lambda n: n[0].apply(Fn.REM if n.flag("fmod") else Fn.MOD, n[1]),
        "BitShift": lambda n: n[0].apply(n.mode("direction", _SHIFTS), n[1]),
        "Pow": lambda n: elementwise.power(n[0], n[1]),
        "Sign": lambda n: elementwise.sign(n[0]),
        "IsNaN": lambda n: n[0].cast(n[0].element.widened).apply(Fn.IS_NAN),
        "IsInf": lambda n: elementwise.is_infinite(
            n[0].cast(n[0].element.widened),
            positive=n.flag("detect_positive"),
            negative=n.flag("detect_negative"),
        ),
    }
)
define(
    {
        "Where": lambda n: where(n[0], n[1], n[2]),
        "CastLike": lambda n: _converted(n, n[1].element),
    },
    moves=True,
)


def _converted(node: Node, dtype: DType) -> Tensor:
    x, saturate = node[0], bool(node.attribute("saturate", 1))
    if dtype is DType.f8e8m0fnu and x.element is not dtype:
        rounding = Rounding(node.choice("round_mode", *Rounding))
        return conversions.to_power_of_two(x, rounding, saturate=saturate)
    saturate = saturate and dtype.is_real and x.element is not dtype
    return conversions.saturating_cast(x, dtype) if saturate else x.cast(dtype)


@operator("Cast", moves=True)
def _cast(node: Node) -> Tensor:
    x, to_strings = node[0], node.attribute("to") == onnx.TensorProto.STRING
    message = "a cast between strings and numbers is not supported"
    require(isinstance(x, Strings) == to_strings, message, UnsupportedError)
    return x if to_strings else _converted(node, element_type(node.attribute("to")))


@operator("BitCast", moves=True)
def _bitcast(node: Node) -> Tensor:
    x, dtype = node[0], element_type(node.attribute("to"))
    if DType.bool in (x.element, dtype) and x.element.size == dtype.size:
        return x.cast(dtype)
    return x.bitcast(dtype)


@operator("Clip")
def _clip_by_attributes(node: Node) -> Tensor:
    return node[0].clip(node.attribute("min"), node.attribute("max"))


@operator("Clip", since=11)
def _clip(node: Node) -> Tensor:
    return node[0].clip(node.optional(1), node.optional(2))
