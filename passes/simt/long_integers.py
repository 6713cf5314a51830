"""Arithmetic on 64-bit integers that are held as two words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import math

from ...dialects.core.dtypes import DType
from ...dialects.index import expr
from ...dialects.loop import ForOp, YieldOp
from ...dialects.loop.kinds import CastKind, Combiner, Comparison, LoopKind
from ...dialects.loop.scalar import Body, Value

_WORD = 2.0**32

_WORD_COMPARISONS: dict[str, tuple[Comparison, Comparison]] = {
    Comparison.SLT: (Comparison.SLT, Comparison.ULT),
    Comparison.SLE: (Comparison.SLT, Comparison.ULE),
    Comparison.ULT: (Comparison.ULT, Comparison.ULT),
    Comparison.ULE: (Comparison.ULT, Comparison.ULE),
}
"""How to compare the high words, and how to compare the low ones if those are equal."""


def _bit(condition: Value) -> Value:
    return condition.cast(DType.i32, CastKind.UNSIGNED)


def _high_product(a: Value, b: Value) -> Value:
    """The upper word of the product of two unsigned words, from their halves."""
    (a0, a1), (b0, b1) = ((x & 0xFFFF, x.shift_in_zeros(16)) for x in (a, b))
    first = a1 * b0 + (a0 * b0).shift_in_zeros(16)
    second = a0 * b1 + (first & 0xFFFF)
    return a1 * b1 + first.shift_in_zeros(16) + second.shift_in_zeros(16)


@dataclass(frozen=True)
class Long:
    """Its methods mirror those of `Value`."""

    low: Value
    high: Value

    @staticmethod
    def of_word(word: Value, signed: bool = True) -> Long:
        return Long(word, word >> 31 if signed else word.like(0))

    @staticmethod
    def of_float(x: Value, signed: bool) -> Long:
        """It saturates. Both words are exact, since a float has fewer bits than either."""
        size = abs(x)
        upper = (size * (1 / _WORD)).apply(math.FloorOp)
        whole = Long(
            *(y.cast(DType.i32, CastKind.UNSIGNED) for y in (upper.fma(-_WORD, size), upper))
        )
        if not signed:
            return whole.where(x > _WORD**2 * (1 - 2**-24), whole.like(-1)).where(
                x < 0, whole.like(0)
            )
        inside = whole.negated_where(x < 0).where(x < -(2.0**63), whole.like(-(2**63)))
        return inside.where(x.like(2.0**63).compare(Comparison.OLE, x), whole.like(2**63 - 1))

    def like(self, number: int) -> Long:
        return Long(self.low.like(number), self.low.like(number >> 32))

    @property
    def is_negative(self) -> Value:
        return self.high < 0

    def to_float(self, signed: bool) -> Value:
        size = self.negated_where(self.is_negative) if signed else self
        low, high = (word.cast(DType.f32, CastKind.UNSIGNED) for word in (size.low, size.high))
        total = high.fma(_WORD, low)
        return total.where(self.is_negative, -total) if signed else total

    def to_index(self) -> Value:
        """One word. A value beyond every buffer stays so, and is small enough to be added to."""
        word = self.low.where(self.high.differs(self.low >> 31), (self.high >> 31) ^ (2**31 - 1))
        return word.combine(Combiner.MIN, 2**30).combine(Combiner.MAX, -(2**30))

    def where(self, condition: Value, instead: Long) -> Long:
        return self.each(lambda own, other: own.where(condition, other), instead)

    def each(self, function: Callable[[Value, Value], Value], other: Long) -> Long:
        return Long(function(self.low, other.low), function(self.high, other.high))

    def __add__(self, other: Long) -> Long:
        low = self.low + other.low
        return Long(low, self.high + other.high + _bit(low.compare(Comparison.ULT, self.low)))

    def __sub__(self, other: Long) -> Long:
        borrow = _bit(self.low.compare(Comparison.ULT, other.low))
        return Long(self.low - other.low, self.high - other.high - borrow)

    def __mul__(self, other: Long) -> Long:
        crossed = self.low * other.high + self.high * other.low
        return Long(self.low * other.low, _high_product(self.low, other.low) + crossed)

    def negated_where(self, condition: Value) -> Long:
        return self.where(condition, self.like(0) - self)

    def compare(self, predicate: str, other: Long) -> Value:
        if predicate == Comparison.NE:
            return self.low.differs(other.low) | self.high.differs(other.high)
        tied = self.high.equals(other.high)
        if predicate == Comparison.EQ:
            return tied & self.low.equals(other.low)
        of_high, of_low = _WORD_COMPARISONS[predicate]
        by_low = tied & self.low.compare(of_low, other.low)
        return self.high.compare(of_high, other.high) | by_low

    def shifted_left(self, count: Value) -> Long:
        """Words can't be shifted by 32, so what crosses over goes in two steps."""
        n = count & 31
        low, crossing = self.low << n, self.low.shift_in_zeros(1).shift_in_zeros(31 - n)
        return Long(low, (self.high << n) | crossing).where(count > 31, Long(low.like(0), low))

    def shifted_right(self, count: Value, signed: bool) -> Long:
        n = count & 31
        high = self.high >> n if signed else self.high.shift_in_zeros(n)
        low = self.low.shift_in_zeros(n) | ((self.high << 1) << (31 - n))
        return Long(low, high).where(count > 31, Long.of_word(high, signed))

    def divided(self, divisor: Long, signed: bool, name: str) -> Long:
        """Long division, in a loop of that name: the dividend's bits move out into the remainder
        as those of the quotient move in."""
        if signed:
            a, b = (x.negated_where(x.is_negative) for x in (self, divisor))
            return a.divided(b, False, name).negated_where(self.is_negative ^ divisor.is_negative)
        zero = self.low.like(0).ssa
        loop = ForOp.of(
            name, expr(64), LoopKind.REDUCTION, [self.low.ssa, self.high.ssa, zero, zero]
        )
        body = Body(loop.block)
        words = [body(each) for each in (*loop.block.args, divisor.low.ssa, divisor.high.ssa)]
        bits, rest, by = Long(*words[:2]), Long(*words[2:4]), Long(*words[4:])
        doubled = rest + rest + Long.of_word(_bit(bits.is_negative))
        fits = rest.is_negative | by.compare(Comparison.ULE, doubled)
        bits, rest = bits + bits + Long.of_word(_bit(fits)), doubled.where(fits, doubled - by)
        body.insert(YieldOp([x.ssa for x in (bits.low, bits.high, rest.low, rest.high)]))
        self.low.body.insert(loop)
        return Long(*map(self.low.body, loop.results[:2]))
