"""Conversions to narrow types that differ from `Tensor.cast` at the ends of the type's range."""

from __future__ import annotations

from enum import auto

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.loop.floats import FORMATS
from ..tensor import Tensor, where
from .modes import Mode


class Rounding(Mode):
    """Which of the two powers of two around a number stands for it."""

    UP = auto()
    DOWN = auto()
    NEAREST = auto()
    """Halfway between them, it is the larger."""


def saturating_cast(x: Tensor, dtype: DType) -> Tensor:
    """A number beyond a narrow type's range becomes the nearest one in it, infinity too."""
    if not dtype.is_narrow:
        return x.cast(dtype)
    values = np.array(range(2**dtype.bits), np.uint8).view(dtype.numpy).astype(np.float32)
    finite = values[np.isfinite(values)]
    return x.cast(DType.f32).clip(finite.min(), finite.max()).cast(dtype)


def to_power_of_two(
    x: Tensor, rounding: Rounding = Rounding.UP, *, saturate: bool = True
) -> Tensor:
    """The magnitude of `x` as an f8e8m0fnu, which is an exponent and nothing else.

    A number outside its range becomes the nearest end or, without `saturate`, NaN.
    """
    # An f32 has subnormal numbers where the type has its least, so those are first scaled up.
    size, least, largest, nan = abs(x if x.element.is_float else x.cast(DType.f32)), 0, 0xFE, 0xFF
    form, is_small = FORMATS[size.element], size < 1
    bits = where(is_small, size * 2, size).bitcast(form.integer)
    unit = 1 << form.mantissa
    carry = {Rounding.UP: unit - 1, Rounding.DOWN: 0, Rounding.NEAREST: unit // 2}[
        Rounding(rounding)
    ]
    code = ((bits + carry) >> form.mantissa) - is_small.cast(form.integer) + (127 - form.bias)
    if saturate:
        code = where(size.apply(Fn.IS_NAN), nan, code.clip(least, largest))
    else:
        code = where((size * 2 >= 2.0**-126) & (size <= 2.0**127), code, nan)
    return code.cast(DType.u8).bitcast(DType.f8e8m0fnu)
