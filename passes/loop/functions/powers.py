"""Powers. They magnify the error of a logarithm, so an f32 needs one of more than 24 bits."""

from __future__ import annotations

import math as numbers
from dataclasses import dataclass

from xdsl.dialects import math

from ....dialects.core.dtypes import DType
from ....dialects.loop.floats import bits_of
from ....dialects.loop.kinds import CastKind
from ....dialects.loop.scalar import Value
from .exponentials import exp, log, nearest_integer, polynomial, reduced_for_log, scaled

_HEAD_BITS = 12
"""Half of an f32's significand, so that the product of two heads is exact."""

_SATURATING_EXPONENT = 2.0**32
"""To this power, even the neighbours of 1 overflow or vanish."""


def power_in_doubles(base: Value, exponent: Value) -> Value:
    x, y = base.cast(DType.f64), exponent.cast(DType.f64)
    return _with_special_cases(x, y, exp(y * log(abs(x)))).cast(base.dtype)


def power_in_pairs(x: Value, y: Value) -> Value:
    """For f32, with no wider type: 2^(y log2 |x|), whose exponent is a pair of floats."""
    size, is_huge = abs(x), abs(y) > _SATURATING_EXPONENT
    limited = y.where(is_huge, y.like(_SATURATING_EXPONENT).apply(math.CopySignOp, y))
    z = _Pair.of(limited) * _log2(size)
    is_plain = (size > 0) & (size < numbers.inf)
    # A power of 0 or of infinity is one of those two, and only a sign says which.
    rises = (z.head > 0).where(is_plain ^ 1, (size > 1) ^ (y < 0))
    result = x.like(0).where(rises, numbers.inf).where(is_plain & (abs(z.head) < 160), _exp2(z))
    return _with_special_cases(x, y, result.where(x.differs(x) | y.differs(y), numbers.nan))


def _with_special_cases(x: Value, y: Value, size: Value) -> Value:
    """C's `pow`, from the power of |x|."""
    size = size.where(abs(x).equals(1) & y.equals(y), 1)
    whole = y.apply(math.FloorOp).equals(y)
    odd = whole & (y * 0.5).apply(math.FloorOp).differs(y * 0.5)
    result = size.where(odd, size.apply(math.CopySignOp, x))
    result = result.where((x < 0) & (x > -numbers.inf) & (whole ^ 1), numbers.nan)
    return result.where(y.equals(0) | x.equals(1), 1)


def _head(x: Value) -> Value:
    """The nearest number that has only `_HEAD_BITS` bits."""
    unit = 1 << (24 - _HEAD_BITS)
    return ((bits_of(x) + unit // 2) & -unit).cast(DType.f32, CastKind.BITS)


@dataclass(frozen=True)
class _Pair:
    """A short head and a small tail, whose sum has about 35 bits.

    Products of heads are exact whether or not a target fuses its multiply-adds.
    """

    head: Value
    tail: Value

    @staticmethod
    def of(x: Value) -> _Pair:
        return _Pair(head := _head(x), x - head)

    def like(self, number: float) -> _Pair:
        fraction, exponent = numbers.frexp(number)
        head = numbers.ldexp(round(fraction * 2**_HEAD_BITS), exponent - _HEAD_BITS)
        return _Pair(self.head.like(head), self.head.like(number - head))

    @property
    def rounded(self) -> Value:
        return self.head + self.tail

    def plus(self, larger: Value) -> _Pair:
        """Add a short number that is 0, or else no smaller than this one."""
        head = _head(larger + self.rounded)
        return _Pair(head, ((larger - head) + self.head) + self.tail)

    def __mul__(self, other: _Pair) -> _Pair:
        exact = self.head * other.head
        rest = self.head.fma(other.tail, self.tail * other.rounded)
        head = _head(exact + rest)
        return _Pair(head, (exact - head) + rest)


def _log2(x: Value) -> _Pair:
    """With x = 2^n (1 + f) and s = f / (2 + f), it is n + 2 s (3 + s^2 + 3/5 s^4 + ...) / ln 8."""
    n, f = reduced_for_log(x)
    inverse, divisor = 1 / (f + 2), _head(f + 2)
    head = _head(f * inverse)
    # The tail is the remainder of the division, so an inexact reciprocal does no harm.
    s = _Pair(head, ((f - head * divisor) - head * (f - (divisor - 2))) * inverse)
    square = s * s
    t = square.rounded
    higher = t * t * polynomial(t, [3 / (2 * i + 1) for i in range(6, 1, -1)])
    series = _Pair(square.head, square.tail + higher).plus(x.like(3))
    return (s * series * s.like(2 / numbers.log(8))).plus(n)


def _exp2(z: _Pair) -> Value:
    """With z = n + r / ln 2, it is 2^n (1 + r + r^2 / 2 + ...)."""
    n, exponent = nearest_integer(z.rounded, 1)
    r = _Pair(z.head - n, z.tail) * z.like(numbers.log(2))
    t = r.rounded
    higher = (t * t).fma(polynomial(t, [1 / numbers.factorial(i) for i in range(8, 1, -1)]), r.tail)
    lead = r.head + 1
    return scaled(lead + ((r.head - (lead - 1)) + higher), exponent)
