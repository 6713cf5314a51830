"""ONNX's elementwise operators."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.interpreter.folding import known_scalar
from ...tensor import Tensor
from ..files import element_type
from ..node import Definition, Node, define, operator

_FUNCTIONS = {
    **{name: name.lower() for name in ("Add", "Sub", "Mul", "Div", "And", "Or", "Xor", "Not")},
    **{name: name.lower() for name in ("Neg", "Abs", "Floor", "Ceil", "Sqrt", "Equal", "Less")},
    **{name: name.lower() for name in ("Exp", "Log", "Tanh", "Erf", "Sigmoid")},
    **{name: name.lower() for name in ("Round", "Expm1", "Log1p", "Sin", "Cos", "Tan", "Asin")},
    **{name: name.lower() for name in ("Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh")},
    **{f"Bitwise{name}": name.lower() for name in ("And", "Or", "Xor", "Not")},
    "LessOrEqual": "less_equal",
    "IsNaN": "is_nan",
}


def _function(name: str) -> Definition:
    return lambda node: node.builder.elementwise(name, *node.tensors)


def _chain(name: str) -> Callable[[Node], Tensor]:
    return lambda node: functools.reduce(lambda a, b: a.apply(name, b), node.tensors)


def _hard_sigmoid(x: Tensor, alpha: float, beta: float) -> Tensor:
    return (x * alpha + beta).clip(0, 1)


define({name: _function(function) for name, function in _FUNCTIONS.items()})
define(
    {
        "Sum": _chain("add"),
        "Max": _chain("max"),
        "Min": _chain("min"),
        "Mean": lambda n: _chain("add")(n) / len(n.inputs),
        "Greater": lambda n: n[0] > n[1],
        "GreaterOrEqual": lambda n: n[0] >= n[1],
        "Reciprocal": lambda n: 1 / n[0],
        "Relu": lambda n: n[0].relu(),
        "LeakyRelu": lambda n: n.builder.where(n[0] < 0, n[0] * n.attribute("alpha"), n[0]),
        "PRelu": lambda n: n.builder.where(n[0] < 0, n[0] * n[1], n[0]),
        "HardSigmoid": lambda n: _hard_sigmoid(n[0], n.attribute("alpha"), n.attribute("beta")),
        "HardSwish": lambda n: n[0] * _hard_sigmoid(n[0], 1 / 6, 0.5),
        "Mod": lambda n: n[0].apply("rem" if n.attribute("fmod") else "mod", n[1]),
        "BitShift": lambda n: n[0].apply(
            f"shift_{n.choice('direction', 'LEFT', 'RIGHT').lower()}", n[1]
        ),
        "Softplus": lambda n: softplus(n[0]),
    }
)
define(
    {
        "Where": lambda n: n.builder.where(n[0], n[1], n[2]),
        "Cast": lambda n: n[0].cast(element_type(n.attribute("to"))),
        "CastLike": lambda n: n[0].cast(n[1].element),
    },
    moves=True,
)


def softplus(x: Tensor) -> Tensor:
    """ONNX's own body, log(exp(x) + 1), overflows."""
    return x.relu() + (-abs(x)).apply("exp").apply("log1p")


@operator("BitCast", moves=True)
def _bitcast(node: Node) -> Tensor:
    x, dtype = node[0], element_type(node.attribute("to"))
    if DType.bool in (x.element, dtype) and x.element.size == dtype.size:
        return x.cast(dtype)
    return x.bitcast(dtype)


@operator("Sign")
def _sign(node: Node) -> Tensor:
    x, where = node[0], node.builder.where
    return where(x > 0, 1, x if x.element.lowest == 0 else where(x < 0, -1, x))


@operator("IsInf")
def _is_infinite(node: Node) -> Tensor:
    above, below = (bool(node.attribute(f"detect_{side}")) for side in ("positive", "negative"))
    return (node[0].equals(math.inf) & above) | (node[0].equals(-math.inf) & below)


@operator("Clip")
def _clip_by_attributes(node: Node) -> Tensor:
    return node[0].clip(node.attribute("min"), node.attribute("max"))


@operator("Clip", since=11)
def _clip(node: Node) -> Tensor:
    return node[0].clip(node.optional(1), node.optional(2))


@operator("Gelu")
def _gelu(node: Node) -> Tensor:
    functions, approximate = {"none": "gelu", "tanh": "gelu_tanh"}, node.attribute("approximate")
    require(approximate in functions, f"there is no approximation {approximate!r}")
    return node[0].apply(functions[approximate])


@operator("Pow")
def _power(node: Node) -> Tensor:
    base, exponent = node[0], node[1]
    if exponent.element is base.element or known_scalar(exponent.value) in (2, 3):
        return base ** exponent.cast(base.element)
    common = DType.f64 if base.element.is_float or exponent.element.is_float else DType.i64
    result = base.cast(common) ** exponent.cast(common)
    if base.element.is_integer and exponent.element.is_float:
        # Truncation would turn the last bit's error in a whole power into a whole 1.
        nearest = result.apply("round")
        result = node.builder.where(abs(result - nearest) <= abs(result) * 1e-13, nearest, result)
    return result.cast(base.element)
