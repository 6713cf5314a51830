"""Scalar bodies that convert the narrow types: floats of 8 bits or fewer, and integers of fewer.

An element is in the low bits of an i8. Like those of the half types, the conversions use only
operations that every target has.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, nan

from ..core.dtypes import DType
from .floats import FORMATS, bits_of
from .kinds import CastKind, Combiner
from .scalar import Value

_F32 = FORMATS[DType.f32]


@dataclass(frozen=True)
class Minifloat:
    """A sign, an exponent and a mantissa. The last three fields are codes without the sign."""

    mantissa: int
    bias: int
    largest: int
    overflow: int
    """What a larger number becomes: infinity, NaN, or the largest again in a type with neither."""
    nan: int
    """A type that has none gives 0. One that uses the sign bit for it has no negative zero."""


MINIFLOATS = {
    DType.f8e4m3fn: Minifloat(mantissa=3, bias=7, largest=0x7E, overflow=0x7F, nan=0x7F),
    DType.f8e4m3fnuz: Minifloat(mantissa=3, bias=8, largest=0x7F, overflow=0x80, nan=0x80),
    DType.f8e5m2: Minifloat(mantissa=2, bias=15, largest=0x7B, overflow=0x7C, nan=0x7E),
    DType.f8e5m2fnuz: Minifloat(mantissa=2, bias=16, largest=0x7F, overflow=0x80, nan=0x80),
    DType.f6e2m3fn: Minifloat(mantissa=3, bias=1, largest=0x1F, overflow=0x1F, nan=0),
    DType.f6e3m2fn: Minifloat(mantissa=2, bias=3, largest=0x1F, overflow=0x1F, nan=0),
    DType.f4e2m1fn: Minifloat(mantissa=1, bias=1, largest=0x7, overflow=0x7, nan=0),
}


def from_narrow(x: Value, dtype: DType) -> Value:
    """The f32, or for an integer type the i32, whose value is that of these bits."""
    bits = x.cast(DType.i32, CastKind.UNSIGNED) & (2**dtype.bits - 1)
    if dtype is DType.f8e8m0fnu:  # it is the exponent of an f32, in which its least is subnormal
        power = (bits << _F32.mantissa).combine(Combiner.MAX, 1 << (_F32.mantissa - 1))
        return power.cast(DType.f32, CastKind.BITS).where(bits.equals(0xFF), nan)
    sign = 1 << (dtype.bits - 1)
    if not dtype.is_real:
        return (bits ^ sign) - sign if dtype.lowest else bits
    form, code = MINIFLOATS[dtype], bits & (sign - 1)
    normal = (code << (_F32.mantissa - form.mantissa)) + ((_F32.bias - form.bias) << _F32.mantissa)
    subnormal = code.cast(DType.f32) * 2.0 ** (1 - form.bias - form.mantissa)
    size = normal.cast(DType.f32, CastKind.BITS).where(code < (1 << form.mantissa), subnormal)
    if form.nan:
        size = size.where(bits.equals(sign) if form.nan == sign else code > form.largest, nan)
    if form.largest < form.overflow < form.nan:
        size = size.where(code.equals(form.overflow), inf)
    return (bits_of(size) | ((bits & sign) << (32 - dtype.bits))).cast(DType.f32, CastKind.BITS)


def to_narrow(x: Value, dtype: DType) -> Value:
    """The bits of the float that is nearest to an f32, or the low bits of an i32.

    Adding just under half a unit, and the last bit that is kept, rounds ties to even.
    """
    if not dtype.is_real:
        return (x & (2**dtype.bits - 1)).cast(DType.i8)
    form, size, sign = MINIFLOATS[dtype], bits_of(abs(x)), 1 << (dtype.bits - 1)
    dropped, rebias = _F32.mantissa - form.mantissa, (_F32.bias - form.bias) << _F32.mantissa
    code = (size + ((1 << (dropped - 1)) - 1 - rebias) + ((size >> dropped) & 1)) >> dropped
    # Beside this number, the last place of an f32 is that of a subnormal of the type.
    anchor = x.like(2.0 ** (dropped + 1 - form.bias))
    code = code.where(abs(x) < 2.0 ** (1 - form.bias), bits_of(abs(x) + anchor) - bits_of(anchor))
    code = code.combine(Combiner.MIN, form.overflow)
    signed = code | ((bits_of(x) >> (32 - dtype.bits)) & sign)
    if form.nan == sign:
        signed = signed.where(code.equals(0), 0)
    is_nan = size > 0x7F800000  # a shader compiler may take x != x for false
    return signed.where(is_nan, form.nan).cast(DType.i8)
