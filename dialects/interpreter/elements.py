"""What happens to single elements: the functions of `graph.elementwise`, and the scalar ops."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.dtypes import Array, DType
from ..loop.floats import TF32_DROPPED_BITS
from ..loop.kinds import Combiner, Comparison, PackedFloats

Function = Callable[..., Any]


def convert(x: Array, dtype: np.dtype[Any]) -> Array:
    """A float saturates on its way to an integer, and NaN gives 0."""
    source, target = DType.of(x.dtype), DType.of(dtype)
    if source.is_only_stored and source is not target:
        x = x.astype(source.widened.numpy)
    if target.is_only_stored and source is not target:
        x = convert(x, target.widened.numpy)
        x = np.where(np.isnan(x), 0, x) if target.is_real and target.bits < 8 else x
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    low, high = x <= float(limits.min), x >= float(limits.max)
    inside = np.where(low | high | np.isnan(x), 0, x).astype(dtype)
    return np.where(low, dtype.type(limits.min), np.where(high, dtype.type(limits.max), inside))


def bitcast(x: Array, dtype: DType) -> Array:
    """NumPy gives each element of fewer than 8 bits a byte, so those go by way of packed bytes."""
    source = DType.of(x.dtype)
    if source.bits == dtype.bits:
        return x.view(dtype.numpy)
    if source.bits < 8:
        fields, count = x.view(np.uint8), 8 // source.bits
        x = fields[..., ::count] & np.uint8(2**source.bits - 1)
        for place in range(1, count):
            x |= (fields[..., place::count] & np.uint8(2**source.bits - 1)) << place * source.bits
    x = np.ascontiguousarray(x)
    if dtype.bits >= 8:
        return x.view(dtype.numpy)
    packed, count = x.view(np.uint8), 8 // dtype.bits
    fields = np.empty((*packed.shape[:-1], packed.shape[-1] * count), np.uint8)
    for place in range(count):
        np.bitwise_and(packed >> place * dtype.bits, 2**dtype.bits - 1, fields[..., place::count])
    return fields.view(dtype.numpy)


def sum_type(kind: str, terms: Array) -> np.dtype[Any]:
    """Along most axes NumPy adds one term at a time, so a long float32 sum would lose digits."""
    return np.dtype(np.float64) if kind == Combiner.ADD and terms.dtype.kind == "f" else terms.dtype


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return a / b
    return np.where(b == 0, 0, (a - np.fmod(a, b)) // b).astype(a.dtype)


def _maximum(a: Array, b: Array) -> Array:
    """As in IEEE 754: NaN wins, and 0.0 is above -0.0."""
    return np.where((a == b) & np.signbit(a), b, np.where(a == b, a, np.maximum(a, b)))


def _minimum(a: Array, b: Array) -> Array:
    return np.where((a == b) & np.signbit(a), a, np.where(a == b, b, np.minimum(a, b)))


def _precisely(function: Function) -> Function:
    """Compute in double precision and round once."""

    def rounded(*operands: Array) -> Array:
        wide = function(*(operand.astype(np.float64) for operand in operands))
        return np.asarray(wide, np.float64).astype(operands[0].dtype)

    return rounded


_erf: Function = np.frompyfunc(math.erf, 1, 1)


def _gelu(x: Array) -> Array:
    return x * (1 + _erf(x / math.sqrt(2))) / 2


def _gelu_tanh(x: Array) -> Array:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _power(a: Array, b: Array) -> Array:
    # NumPy takes a square root for a single exponent of 0.5, which differs at -0.0 and -inf.
    base, exponent = (np.array(each).ravel() for each in np.broadcast_arrays(a, b))
    return np.float_power(base, exponent).reshape(np.broadcast_shapes(a.shape, b.shape))


def _any_power(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return _precisely(_power)(a, b)
    return np.where(b < 0, np.where(abs(a) == 1, a ** (b & 1), 0), a ** np.maximum(b, 0))


def factors(product: str, a: Array, b: Array) -> list[tuple[Array, Array]]:
    """The narrow factors of a widening dot product, unpacked from the i32s that hold them."""
    if product == "pairs":
        return [(a << shift >> 16, b << shift >> 16) for shift in (16, 0)]
    mask = 255 if product == "quads" else -1
    return [(a << shift >> 24 & mask, b << shift >> 24) for shift in (24, 16, 8, 0)]


def unpacked(kind: str, words: Array) -> list[Array]:
    """The floats or the signed bytes that these i32s hold, as f32 or i32, from the low bits up."""
    if kind == PackedFloats.TF32:
        return [np.asarray(words >> TF32_DROPPED_BITS << TF32_DROPPED_BITS).view(np.float32)]
    if kind in (PackedFloats.F16, PackedFloats.BF16):
        halves = (np.asarray(words >> shift).astype(np.int16) for shift in (0, 16))
        return [each.view(DType[kind].numpy).astype(np.float32) for each in halves]
    return [words << shift >> 24 for shift in (24, 16, 8, 0)]


def _dot(product: str) -> Function:
    def function(a: Array, b: Array, addend: Array | int = 0) -> Any:
        return sum((x * y for x, y in factors(product, a, b)), addend)

    return function


def _dot_byte_pairs(a: Array, b: Array, addend: Array) -> Array:
    p = [x * y for x, y in factors("quads", a, b)]
    low, high = (np.clip(x + y, -(2**15), 2**15 - 1) for x, y in (p[:2], p[2:]))
    return (low + addend) & 0xFFFF | (high + (addend >> 16)) << 16


_TRANSCENDENTAL: dict[str, Function] = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "tan")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asinh", "acosh", "atanh")},
    "erf": _erf,
}


def _fma(a: Array, b: Array, c: Array) -> Array:
    return a * b + c


FUNCTIONS: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "rem": np.fmod,
    "mod": np.mod,
    "pow": _any_power,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "max": _maximum,
    "min": _minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "equal": np.equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "is_nan": np.isnan,
    "where": np.where,
    "not": np.invert,
    "neg": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "sqrt": np.sqrt,
    "round": np.rint,
    **{name: _precisely(function) for name, function in _TRANSCENDENTAL.items()},
    "sigmoid": _precisely(_sigmoid),
    "gelu": _precisely(_gelu),
    "gelu_tanh": _precisely(_gelu_tanh),
}


def as_unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}") if x.dtype.kind == "i" else x


def _unsigned(function: Function) -> Function:
    def on_bits(a: Array, b: Array) -> Array:
        result = np.asarray(function(as_unsigned(a), as_unsigned(b)))
        return result if result.dtype == bool else result.view(a.dtype)

    return on_bits


SCALAR_OPS: dict[str, Function] = {
    **{f"arith.{name}{kind}": FUNCTIONS[name] for name in ("add", "sub", "mul") for kind in "fi"},
    **{f"arith.{name}i": FUNCTIONS[name] for name in ("and", "or", "xor")},
    **{f"math.{name}": FUNCTIONS[name] for name in ("floor", "ceil", "sqrt")},
    **{f"math.{name}": FUNCTIONS[name] for name in _TRANSCENDENTAL},
    "math.roundeven": np.rint,
    "arith.shrui": _unsigned(np.right_shift),
    **{f"loop.dot_{product}": _dot(product) for product in ("pairs", "quads", "signed_quads")},
    "loop.dot_byte_pairs": _dot_byte_pairs,
    "arith.negf": np.negative,
    "arith.divf": _divide,
    "arith.divsi": _divide,
    "arith.divui": _unsigned(_divide),
    "arith.maximumf": _maximum,
    "arith.minimumf": _minimum,
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.maxui": _unsigned(np.maximum),
    "arith.minui": _unsigned(np.minimum),
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "math.absf": np.abs,
    "math.copysign": np.copysign,
    "math.fma": _precisely(_fma),
    "math.powf": FUNCTIONS["pow"],
    "loop.select": np.where,
}

PREDICATES: dict[str, Function] = {
    **dict.fromkeys((Comparison.OEQ, Comparison.EQ), np.equal),
    **dict.fromkeys((Comparison.UNE, Comparison.NE), np.not_equal),
    **dict.fromkeys((Comparison.OLT, Comparison.SLT), np.less),
    **dict.fromkeys((Comparison.OLE, Comparison.SLE), np.less_equal),
    Comparison.ULT: _unsigned(np.less),
    Comparison.ULE: _unsigned(np.less_equal),
}
