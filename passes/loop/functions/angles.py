"""The trigonometric functions and their inverses."""

from __future__ import annotations

import math as numbers

from xdsl.dialects import math

from ....dialects.core.dtypes import DType
from ....dialects.loop.floats import FORMATS, bits_of, significand_and_exponent
from ....dialects.loop.kinds import CastKind
from ....dialects.loop.scalar import Value
from .exponentials import polynomial, terms

_TURNS_PER_RADIAN = (
    "0000000000000000"
    "28be60db9391054a7f09d5f47d4d377036d8a5664f10e4107f9458eaf7aef1586dc91b8e909374b8"
    "01924bba827464873f877ac72c4a69cfba208d7d4baed1213a671c09ad17df904e64758e60d4ce7d"
    "272117e2ef7e4a0ec7fe25fff7816603fbcbc462d6829b47db4d9fb3c9f2c26dd3d18fd9a797fa8b"
    "5d49eeb1faf97c5ecf41ce7de294a4ba9afed7ec47e357421580cc11bf1edaea"
)
"""The hexadecimal digits of 1 / (2 pi), after 64 zero bits."""

_LOW_WORD = 2**32 - 1


def _digits_from(start: Value, count: int, largest: int) -> list[Value]:
    """`count` words of 32 bits from bit `start` of the table on, chosen without a load."""
    words = [int(_TURNS_PER_RADIAN[i : i + 8], 16) for i in range(0, len(_TURNS_PER_RADIAN), 8)]
    start = start.cast(DType.i32)  # a vector holds twice as many of these
    row = [start.like(word - (word >> 31 << 32)) for word in words[: largest // 32 + count + 1]]
    for bit in reversed(range((largest // 32).bit_length())):
        step, moves = 1 << bit, (start & (32 << bit)).differs(0)
        row = [
            word.where(moves, row[i + step]) if i + step < len(row) else word
            for i, word in enumerate(row[: count + step])
        ]
    shift = start & 31
    lows = (word.shift_in_zeros(1).shift_in_zeros(31 - shift) for word in row[1 : count + 1])
    pairs = zip(row, lows, strict=False)
    return [((high << shift) | low).cast(DType.i64, CastKind.UNSIGNED) for high, low in pairs]


def _quarter_turns(x: Value) -> tuple[Value, Value]:
    """|x| as whole quarter turns and a remainder of at most pi / 4, for x of any size.

    This is Payne and Hanek's reduction. With |x| = m 2^e, the digits of 1 / (2 pi) before the e-th
    give whole turns, so only a few words after it are multiplied by m.
    """
    form = FORMATS[x.dtype]
    m, exponent = significand_and_exponent(x)
    m = m.cast(DType.i64, CastKind.UNSIGNED)
    start = (exponent + (64 - form.bias - form.mantissa)).combine("max", 0)
    digits = _digits_from(start, 3 * x.dtype.size // 4, form.bias + 65 - form.mantissa)
    words, carry = list[Value](), m.like(0)
    for digit in reversed(digits):
        total = (m & _LOW_WORD) * digit + (carry & _LOW_WORD)
        words.insert(0, total.cast(DType.i32))
        carry = total.shift_in_zeros(32) + (carry >> 32) + (m >> 32) * digit
    quarters = (words[0] + 2**29).shift_in_zeros(30)
    words[0] = words[0] - (quarters << 30)
    sign, size = words[0] >> 31, x.like(0)
    for word in reversed(words):
        size = size.fma(2.0**-32, (word ^ sign).cast(x.dtype, CastKind.UNSIGNED))
    rest = size * (2 * numbers.pi / 2**32)
    near = abs(x) < numbers.pi / 4
    rest = rest.where(sign < 0, -rest).where(near, abs(x))
    return quarters.where(near, 0), x.like(numbers.nan).where(abs(x) < numbers.inf, rest)


def _sine_and_cosine(x: Value) -> tuple[Value, Value]:
    quarters, r = _quarter_turns(x)
    square, orders = r * r, terms(x, 5, 9)
    sine, cosine = (
        square * polynomial(square, [(-1) ** n / numbers.factorial(2 * n + odd) for n in orders])
        for odd in (1, 0)
    )
    sine, cosine = sine.fma(r, r), cosine + 1
    swapped = (quarters & 1).differs(0)
    sine, cosine = sine.where(swapped, cosine), cosine.where(swapped, sine)
    return (
        sine.where((quarters & 2).differs(0) ^ (bits_of(x) < 0), -sine),
        cosine.where(((quarters + 1) & 2).differs(0), -cosine),
    )


def sin(x: Value) -> Value:
    return _sine_and_cosine(x)[0]


def cos(x: Value) -> Value:
    return _sine_and_cosine(x)[1]


def tan(x: Value) -> Value:
    sine, cosine = _sine_and_cosine(x)
    return sine / cosine


def _angle(rise: Value, run: Value) -> Value:
    """atan(rise / run), for two sizes: from the nearest multiple of pi / 4, a series converges."""
    edge = numbers.tan(numbers.pi / 8)
    flat, steep = rise < run * edge, run < rise * edge
    above = (rise - run).where(flat, rise).where(steep, -run)
    z = above / (rise + run).where(flat, run).where(steep, rise)
    base = z.like(numbers.pi / 4).where(flat, 0).where(steep, numbers.pi / 2)
    series = polynomial(z * z, [(-1) ** n / (2 * n + 1) for n in terms(z, 9, 20)])
    return base + (z * z * series).fma(z, z)


def atan(x: Value) -> Value:
    return _angle(abs(x), x.like(1)).apply(math.CopySignOp, x)


def asin(x: Value) -> Value:
    return _angle(abs(x), ((1 - x) * (x + 1)).apply(math.SqrtOp)).apply(math.CopySignOp, x)


def acos(x: Value) -> Value:
    angle = _angle(((1 - x) * (x + 1)).apply(math.SqrtOp), abs(x))
    return angle.where(x < 0, numbers.pi - angle)
