"""Scalar bodies that take floats apart, with integer operations that every target has."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, nan

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import i16
from xdsl.ir import SSAValue

from ..core.dtypes import DType
from ..core.types import dtype_of
from .kinds import CastKind, Combiner
from .lanes import CastOp
from .scalar import Value, number_of


@dataclass(frozen=True)
class Format:
    """An IEEE 754 type: the integer of its size, its stored mantissa bits and its exponent bias."""

    integer: DType
    mantissa: int
    bias: int


FORMATS = {DType.f32: Format(DType.i32, 23, 127), DType.f64: Format(DType.i64, 52, 1023)}

TF32_DROPPED_BITS = 13

HALF_TYPES: dict[str, DType] = {CastKind.HALF: DType.f16, CastKind.BFLOAT: DType.bf16}
"""The type whose bits the i16 holds, for each kind of cast that has one."""


def bits_of(x: Value) -> Value:
    return x.cast(FORMATS[x.dtype].integer, CastKind.BITS)


def power_of_two(n: Value, dtype: DType) -> Value:
    """2^n, for an n in the range of normal numbers."""
    form = FORMATS[dtype]
    return ((n + form.bias) << form.mantissa).cast(dtype, CastKind.BITS)


def significand_and_exponent(x: Value) -> tuple[Value, Value]:
    """The integers m and e for which |x| is m * 2^(e - bias - mantissa)."""
    bits, mantissa = bits_of(abs(x)), FORMATS[x.dtype].mantissa
    exponent = (bits >> mantissa).combine(Combiner.MAX, 1)
    return bits - ((exponent - 1) << mantissa), exponent


def from_half(half: Value, dtype: DType) -> Value:
    """The f32 whose value is that of the f16 or bf16 with these bits."""
    bits = half.cast(DType.i32, CastKind.UNSIGNED)
    if dtype is DType.bf16:
        return (bits << 16).cast(DType.f32, CastKind.BITS)
    size, rebias = bits & 0x7FFF, (127 - 15) << 23
    wide = (size << 13) + size.like(rebias).where(size > 0x7BFF, 2 * rebias)
    wide = wide.where(size < 0x400, bits_of(size.cast(DType.f32) * 2.0**-24))
    return (wide | ((bits & 0x8000) << 16)).cast(DType.f32, CastKind.BITS)


def to_half(x: Value, dtype: DType) -> Value:
    """The bits of the f16 or bf16 that is nearest to an f32.

    Adding just under half a unit, and the last bit that is kept, rounds ties to even.
    """
    bits, size = bits_of(x), bits_of(abs(x))
    if dtype is DType.bf16:
        rounded = bits + 0x7FFF + ((bits >> 16) & 1)
        return (rounded.where(x.differs(x), bits | 0x400000) >> 16).cast(DType.i16)
    half = (size + (0xFFF - ((127 - 15) << 23)) + ((size >> 13) & 1)) >> 13
    # Beside 0.5, the last place of an f32 is that of a subnormal f16.
    half = half.where(abs(x) < 2.0**-14, bits_of(abs(x) + 0.5) - bits_of(x.like(0.5)))
    half = half.combine(Combiner.MIN, 0x7C00).where(x.differs(x), 0x7E00)
    return (half | ((bits >> 16) & 0x8000)).cast(DType.i16)


def narrow_bits(x: SSAValue, dtype: DType) -> SSAValue | None:
    """The i16 that holds this f32 as a half type, if it was widened from one."""
    op = x.owner
    if not isinstance(op, CastOp) or dtype_of(x.type) is not DType.f32:
        return None
    if dtype is DType.f16:
        return op.value if op.kind.data == CastKind.HALF else None
    shift = op.value.owner if op.kind.data == CastKind.BITS else None
    if not (isinstance(shift, arith.ShLIOp) and number_of(shift.rhs) == 16):
        return None
    wide = shift.lhs.owner
    return wide.value if isinstance(wide, CastOp) and wide.value.type == i16 else None


def exact_half_bits(x: Value, dtype: DType) -> Value:
    """The bits of an f32 as a half type, which must have that value."""
    if (bits := narrow_bits(x.ssa, dtype)) is not None:
        return x.body(bits)
    return x.cast(DType.i16, CastKind.HALF if dtype is DType.f16 else CastKind.BFLOAT)


def to_tf32(x: Value) -> Value:
    """A word that is the TF32 nearest to an f32, ties away from 0, once its low bits are dropped.
    Infinity and NaN stay, and no finite number becomes infinite."""
    bits, size = bits_of(x), bits_of(abs(x))
    rounded = (bits + (1 << (TF32_DROPPED_BITS - 1))).where(size > 0x7F7FEFFF, bits)
    return rounded.where(size > 0x7F800000, 0x7FC00000)


def remainder(x: Value, y: Value) -> Value:
    """C's `fmod`, exactly: with x = a 2^i and y = b 2^j, it is (a 2^(i - j) mod b) 2^j."""
    form = FORMATS[x.dtype]
    (a, i), (b, j) = map(significand_and_exponent, (x, y))
    b, gap = b.combine(Combiner.MAX, 1), i - j
    inverse = 1 / b.cast(x.dtype)

    def reduced(product: Value, estimate: Value) -> Value:
        """The product may overflow, but minus a nearby multiple of b it is exact."""
        return product - (estimate * inverse).cast(form.integer) * b

    def times(p: Value, q: Value) -> Value:
        """Congruent to p * q, and about b at most. Dividing integers would go lane by lane."""
        near = reduced(p * q, p.cast(x.dtype) * q.cast(x.dtype))
        return reduced(near, near.cast(x.dtype))

    # The high bits of the gap give a power that fits an integer as it is. The others are squarings.
    squarings = (bits := form.bias.bit_length() + 1) - form.mantissa.bit_length() + 1
    power = b.like(1) << ((gap & (2**bits - 1)) >> squarings)
    power = reduced(power, power.cast(x.dtype))
    for bit in reversed(range(squarings)):
        power = times(power, power << ((gap >> bit) & 1))
    rest = times(a, power)
    for _ in range(2):
        rest = rest.where(rest < 0, rest + b)
    size = (rest - b).where(rest < b, rest).cast(x.dtype) * 2.0**-form.mantissa
    result = (size * power_of_two(j - form.bias, x.dtype)).apply(math.CopySignOp, x)
    return x.like(nan).where((abs(x) < inf) & (abs(y) > 0), result.where(abs(x) < abs(y), x))
