"""Exponentials and logarithms, and the functions that are made of them."""

from __future__ import annotations

import math as numbers
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import math

from ....dialects.core.dtypes import DType
from ....dialects.loop.floats import FORMATS, power_of_two
from ....dialects.loop.kinds import CastKind
from ....dialects.loop.scalar import Value


@dataclass(frozen=True)
class _Fit:
    exp_range: tuple[float, float]
    """Below the first, exp is 0; above the second, infinite."""
    ln2: tuple[float, float]
    """In two parts. The first is short enough for its product with an exponent to be exact."""
    exp_terms: Sequence[float]
    """(exp r - 1 - r) / r^2 for |r| <= ln(2) / 2. Coefficients are listed highest power first."""
    log_terms: int


# The f32 coefficients in this file are minimax fits, weighted by their effect on the result.
_FITS = {
    DType.f32: _Fit(
        (-104, 89),
        (0.693359375, numbers.log(2) - 0.693359375),
        (0.0013814559, 0.008368735, 0.04166839, 0.16666521, 0.49999994),
        4,
    ),
    DType.f64: _Fit(
        (-746, 710),
        (0.6931471803691238, 1.9082149292705877e-10),
        [1 / numbers.factorial(n) for n in range(13, 1, -1)],
        10,
    ),
}
# (tanh(x) / x - 1) / x^2 in x^2, for |x| < 0.625
_TANH_NEAR = (-0.005717045, 0.020650588, -0.053743497, 0.13331491, -0.33333284)
# erf(x) / x - 1 in x^2, for |x| < 1
_ERF_NEAR = (
    7.889123e-5,
    -8.020842e-4,
    0.0051895357,
    -0.026854444,
    0.112836,
    -0.37612626,
    0.12837917,
)
# log2(erfc(x)) for 1 <= x <= 4
_ERF_FAR = (
    2.6772672e-4,
    -0.004240957,
    0.031458426,
    -0.1486515,
    -0.92076504,
    -1.625975,
    -5.1030907e-4,
)
# log2(erfc(x)) / x for 0 <= x <= 4
_ERFC_LOG = (
    *(1.00221325e-4, -4.6157578e-4, -0.0023022285, 0.0294525),
    *(-0.14896366, -0.91832864, -1.6279137),
)
# (2^x - 1) / x for |x| <= 1/2
_EXP2 = (0.0013264739, 0.009671517, 0.055507336, 0.24022242, 0.693147)


# erfc(x) exp(x^2) in (x - 3) / (x + 3), for 1 <= x <= 6 in f64: a Chebyshev fit
_ERFC_SCALED = (
    *(3.381355142042904e-09, 1.2755818949624478e-06, 2.0135111426447427e-06, -8.00978093907608e-06),
    *(
        -1.2845780030775907e-05,
        6.406279226046039e-05,
        4.525434558991009e-05,
        -5.970624964924544e-04,
    ),
    *(0.0007077464666941425, 0.004269136356961225, -0.024392499318915004, 0.07166583719747308),
    *(-0.15011593650077898, 0.24560380171233487, -0.3262335600430372, 0.17900115118138996),
)
_HUGE = 2.0**28
"""Beside the square of this, 1 is lost in either format."""


def terms(x: Value, single: int, double: int) -> range:
    """The numbers of a series' terms, from the last that x's format can see down to 1."""
    return range(single if x.dtype is DType.f32 else double, 0, -1)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total.fma(x, coefficient)
    return total


def _at_most(x: Value, limit: float) -> Value:
    """NaN passes through."""
    return x.where(x > limit, limit)


def nearest_integer(x: Value, scale: float) -> tuple[Value, Value]:
    """The integer nearest to x * scale, as a float and as an integer.

    Adding 1.5 * 2^mantissa pushes the fraction out, and leaves the integer in the low bits.
    """
    form = FORMATS[x.dtype]
    shift = 1.5 * 2**form.mantissa
    shifted = x.fma(scale, shift)
    bits = shifted.cast(form.integer, CastKind.BITS) - x.like(shift).cast(
        form.integer, CastKind.BITS
    )
    # A shader compiler may take (a + b) - b for a. Vectors of 64-bit integers convert slowly.
    return bits.cast(x.dtype) if x.dtype is DType.f32 else shifted - shift, bits


def _exp_near_zero(r: Value) -> Value:
    return polynomial(r, [*_FITS[r.dtype].exp_terms, 1, 1])


def scaled(x: Value, n: Value) -> Value:
    """x 2^n. In two steps it reaches the subnormals and infinity."""
    half = n >> 1
    return x * power_of_two(half, x.dtype) * power_of_two(n - half, x.dtype)


def exp(x: Value) -> Value:
    fit = _FITS[x.dtype]
    # Computing an underflow would be slow on some processors, and masked scores are full of them.
    vanishes = x < fit.exp_range[0]
    x = _at_most(x, fit.exp_range[1]).where(vanishes, 0)
    n, exponent = nearest_integer(x, 1 / numbers.log(2))
    r = n.fma(-fit.ln2[1], n.fma(-fit.ln2[0], x))
    return scaled(_exp_near_zero(r), exponent).where(vanishes, 0)


def reduced_for_log(x: Value) -> tuple[Value, Value]:
    """The whole number n and the f for which x = 2^n (1 + f), with 1 + f as near to 1 as can be."""
    form = FORMATS[x.dtype]
    subnormal = x < 2.0 ** (1 - form.bias)
    bits = x.where(subnormal, x * 2.0**form.mantissa).cast(form.integer, CastKind.BITS)
    exponent = (bits - x.like(numbers.sqrt(0.5)).cast(form.integer, CastKind.BITS)) >> form.mantissa
    f = (bits - (exponent << form.mantissa)).cast(x.dtype, CastKind.BITS) - 1
    return exponent.where(subnormal, exponent - form.mantissa).cast(DType.i32).cast(x.dtype), f


def log(x: Value) -> Value:
    """With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh(s) = f - s (f - tail)."""
    (n, f), fit = reduced_for_log(x), _FITS[x.dtype]
    s = f / (f + 2)
    tail = s * s * polynomial(s * s, [2 / (2 * i + 1) for i in range(fit.log_terms, 0, -1)])
    result = n.fma(fit.ln2[0], f - n.fma(-fit.ln2[1], s * (f - tail)))
    special = x.where(x < 0, numbers.nan).where(x.equals(0), -numbers.inf)
    return special.where((x > 0) & (x < numbers.inf), result)


def expm1(x: Value) -> Value:
    series = polynomial(x, [1 / numbers.factorial(n + 1) for n in terms(x, 10, 18)])
    return (exp(x) - 1).where(abs(x) < 1, (x * series).fma(x, x).apply(math.CopySignOp, x))


def log1p(x: Value) -> Value:
    """The second term makes up for the rounding of 1 + x."""
    u = x + 1
    plain = log(u)
    corrected = plain.where(abs(plain) < numbers.inf, plain + (x - (u - 1)) / u)
    return corrected.where(u.equals(1), x)


def _half_exp(size: Value) -> Value:
    """exp(x) / 2, which overflows later than exp(x)."""
    root = exp(size * 0.5)
    return root * 0.5 * root


def sinh(x: Value) -> Value:
    t = expm1(abs(x))
    return ((t + t / (t + 1)) * 0.5).where(abs(x) > 80, _half_exp(abs(x))).apply(math.CopySignOp, x)


def cosh(x: Value) -> Value:
    t = exp(abs(x))
    return (t * 0.5 + 0.5 / t).where(abs(x) > 80, _half_exp(abs(x)))


def _log_of_sum(x: Value, small: Value) -> Value:
    """log(1 + small), or, where the square of x inside `small` might overflow, log(2 x)."""
    huge = x > _HUGE
    result = log1p(small.where(huge, x - 1))
    return result.where(huge, result + numbers.log(2))


def asinh(x: Value) -> Value:
    size, square = abs(x), x * x
    small = size + square / ((square + 1).apply(math.SqrtOp) + 1)
    return _log_of_sum(size, small).apply(math.CopySignOp, x)


def acosh(x: Value) -> Value:
    t = x - 1
    return _log_of_sum(x, t + t.fma(t, t + t).apply(math.SqrtOp)).where(x < 1, numbers.nan)


def atanh(x: Value) -> Value:
    size = abs(x)
    return (log1p((size + size) / (1 - size)) * 0.5).apply(math.CopySignOp, x)


def tanh(x: Value) -> Value:
    if x.dtype is DType.f64:
        t = expm1(_at_most(abs(x), 20) * 2)
        return (t / (t + 2)).apply(math.CopySignOp, x)
    size, square = abs(x), x * x
    near = (square * polynomial(square, _TANH_NEAR)).fma(size, size)
    limited = _at_most(size, 10)
    n, exponent = nearest_integer(limited, 2 / numbers.log(2))
    r = n.fma(-_FITS[x.dtype].ln2[1], n.fma(-_FITS[x.dtype].ln2[0], limited + limited))
    far = 1 - 2 / _exp_near_zero(r).fma(power_of_two(exponent, x.dtype), 1)
    return far.where(size < 0.625, near).apply(math.CopySignOp, x)


def _erf_in_double(x: Value) -> Value:
    scale, size = 2 / numbers.sqrt(numbers.pi), _at_most(abs(x), 6)
    series = [scale * (-1) ** n / numbers.factorial(n) / (2 * n + 1) for n in range(18, 0, -1)]
    near = polynomial(x * x, [*series, scale - 1]).fma(size, size)
    far = 1 - exp(-size * size) * polynomial((size - 3) / (size + 3), _ERFC_SCALED)
    return far.where(size < 1, near).apply(math.CopySignOp, x)


def erf(x: Value) -> Value:
    if x.dtype is DType.f64:
        return _erf_in_double(x)
    size = abs(x)
    near = polynomial(x * x, _ERF_NEAR).fma(size, size)
    power = polynomial(_at_most(size, 4), _ERF_FAR)
    n, exponent = nearest_integer(power, 1)
    fraction = _exp_near_zero((power - n) * numbers.log(2))
    far = (-fraction).fma(power_of_two(exponent, x.dtype), 1)
    return far.where(size < 1, near).apply(math.CopySignOp, x)


def erf_beside_one(x: Value) -> Value:
    """Its error is small beside 1, but not beside a result near 0, so one polynomial is enough."""
    size = _at_most(abs(x), 4)
    power = polynomial(size, _ERFC_LOG) * size
    n, exponent = nearest_integer(power, 1)
    fraction = polynomial(power - n, [*_EXP2, 1])
    return (-fraction).fma(power_of_two(exponent, x.dtype), 1).apply(math.CopySignOp, x)
