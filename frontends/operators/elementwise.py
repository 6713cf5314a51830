"""Activations, and other functions of single elements."""

from __future__ import annotations

import math

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.graph.constants import known_scalar
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ..tensor import Tensor, where

_WHOLE_POWER_TOLERANCE = 1e-13
"""A power in f64 that is this close to a whole number, relative to its size, is that number."""


def sigmoid(x: Tensor) -> Tensor:
    return x.apply(Fn.SIGMOID)


def tanh(x: Tensor) -> Tensor:
    return x.apply(Fn.TANH)


def leaky_relu(x: Tensor, slope: Tensor | float = 0.01) -> Tensor:
    """With a tensor of slopes, this is PReLU."""
    return where(x < 0, x * slope, x)


def thresholded_relu(x: Tensor, threshold: float = 1) -> Tensor:
    """0 below the threshold, and `x` from there on."""
    return where(x < threshold, 0, x)


def elu(x: Tensor, scale: float = 1) -> Tensor:
    """scale * (exp(x) - 1) below 0, and `x` from there on."""
    return where(x < 0, x.apply(Fn.EXPM1) * scale, x)


def hard_sigmoid(x: Tensor, slope: float = 1 / 6, offset: float = 0.5) -> Tensor:
    """A straight line, clipped to [0, 1]."""
    return (x * slope + offset).clip(0, 1)


def hard_swish(x: Tensor) -> Tensor:
    return x * hard_sigmoid(x)


def softsign(x: Tensor) -> Tensor:
    return x / (abs(x) + 1)


def softplus(x: Tensor) -> Tensor:
    """log(exp(x) + 1), in a form that does not overflow."""
    return x.relu() + (-abs(x)).apply(Fn.EXP).apply(Fn.LOG1P)


def sign(x: Tensor) -> Tensor:
    """1 or -1. A zero or a NaN stays as it is."""
    return where(x > 0, 1, x if x.element.lowest == 0 else where(x < 0, -1, x))


def is_infinite(x: Tensor, *, positive: bool = True, negative: bool = True) -> Tensor:
    return (x.equals(math.inf) & positive) | (x.equals(-math.inf) & negative)


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """`base ** exponent` in the type of the base, whatever the type of the exponent."""
    if _fits(exponent, base.element):
        return base ** exponent.cast(base.element)
    if base.element is DType.f32 and exponent.element.is_integer:
        return _to_whole_power(base, exponent)
    common = DType.f64 if base.element.is_float or exponent.element.is_float else DType.i64
    result = base.cast(common) ** exponent.cast(common)
    if base.element.is_integer and exponent.element.is_float:
        # The cast truncates, which would make 124 of a cube that came out as 124.99999999999999.
        nearest = result.apply(Fn.ROUND)
        is_whole = abs(result - nearest) <= abs(result) * _WHOLE_POWER_TOLERANCE
        result = where(is_whole, nearest, result)
    return result.cast(base.element)


def _fits(exponent: Tensor, dtype: DType) -> bool:
    """Whether the type holds each value that the exponent can have."""
    number = known_scalar(exponent.value)
    if dtype is not DType.f32:
        return exponent.element is dtype or number in (2, 3)
    if number is None:
        return np.can_cast(exponent.dtype, dtype.numpy)
    return abs(number) <= 2**24 and float(np.float32(number)) == number


def _to_whole_power(base: Tensor, exponent: Tensor) -> Tensor:
    """A large integer loses its last digits in an f32, and with them the sign of the result.

    Only a base near 1 has a finite power then, and (1 + d)^lost is about 1 + d lost.
    """
    rounded = exponent.cast(DType.f32)
    lost = (exponent - rounded.cast(exponent.element)).cast(DType.i32).cast(DType.f32)
    change = (abs(base) - 1) * lost
    size = abs(base) ** rounded * where(abs(change) < 1, change + 1, 1)
    is_negative = (base < 0) | (1 / base < 0)
    return where(is_negative & exponent.apply(Fn.AND, 1).equals(1), -size, size)
