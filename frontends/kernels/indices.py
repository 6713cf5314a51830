"""Indices and conditions on them, as the author of a kernel handles them."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ...dialects.core.errors import Error, InputError
from ...dialects.core.ops import require
from ...dialects.index import Conditions, Expr, bounds, equal, expr, maximum, minimum


def common_lanes(*counts: int | None) -> int | None:
    """The lanes of a result, given those of its operands. None stands for a scalar."""
    vectors = sorted({count for count in counts if count is not None})
    require(len(vectors) < 2, f"vectors of {' and '.join(map(str, vectors))} lanes can't be mixed")
    return vectors[0] if vectors else None


@dataclass(frozen=True, eq=False)
class Condition:
    """A comparison of indices. Join several with `&`."""

    conditions: Conditions
    lanes: int | None = None

    def __and__(self, other: Condition) -> Condition:
        if type(other) is not Condition:
            return NotImplemented
        return Condition(self.conditions + other.conditions, common_lanes(self.lanes, other.lanes))

    def _as_an_element(self, other: object = None) -> Any:
        if hasattr(other, "builder"):  # an element, whose own operator can do it
            return NotImplemented
        raise InputError("conditions have only `&`; for more, write k.element(condition, bool)")

    __or__ = __xor__ = __invert__ = __eq__ = __ne__ = _as_an_element
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise Error("a condition has no truth value while a kernel is built; use `when` or `where`")


@dataclass(frozen=True, eq=False)
class Index:
    """A loop's variable, a size, or arithmetic on those. A ramp has one value in each lane."""

    expr: Expr
    lanes: int | None = None

    @staticmethod
    def of(value: IndexLike) -> Index:
        given: Any = value
        if isinstance(given, Index):
            return given
        require(isinstance(given, Integral), f"an index must be a whole number, not {value!r}")
        return Index(expr(int(given)))

    def __repr__(self) -> str:
        return str(self.expr).replace("?", "")

    def __int__(self) -> int:
        require(self.expr.constant is not None, f"{self} is known only at run time")
        return int(self.expr)

    __index__ = __int__

    def __bool__(self) -> bool:
        return bool(int(self))

    def _with(self, other: Any, operation: Any) -> Any:
        if not isinstance(other, Index | Integral):
            require(
                not isinstance(other, float),
                f"{self} is an index: use `element` to make it a float",
            )
            return NotImplemented
        second = Index.of(other)  # pyright: ignore[reportArgumentType]
        result, lanes = operation(self.expr, second.expr), common_lanes(self.lanes, second.lanes)
        return Index(result, lanes) if isinstance(result, Expr) else Condition(result, lanes)

    def __add__(self, other: IndexLike) -> Index:
        return self._with(other, Expr.__add__)

    def __sub__(self, other: IndexLike) -> Index:
        return self._with(other, Expr.__sub__)

    def __rsub__(self, other: IndexLike) -> Index:
        return self._with(other, Expr.__rsub__)

    def __mul__(self, other: IndexLike) -> Index:
        return self._with(other, Expr.__mul__)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __floordiv__(self, other: IndexLike) -> Index:
        return self._with(_divisor(other), Expr.__floordiv__)

    def __mod__(self, other: IndexLike) -> Index:
        return self._with(_divisor(other), Expr.__mod__)

    def __rfloordiv__(self, other: IndexLike) -> Index:
        return Index.of(other) // self

    def __rmod__(self, other: IndexLike) -> Index:
        return Index.of(other) % self

    def _as_an_element(self, other: object = None) -> Any:
        if hasattr(other, "builder"):  # an element, whose own operator can do it
            return NotImplemented
        raise InputError(f"{self} is an index, with + - * // %; for more, write k.element({self})")

    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __abs__ = __invert__ = _as_an_element
    __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _as_an_element

    def min(self, other: IndexLike) -> Index:
        return self._with(Index.of(other), minimum)

    def max(self, other: IndexLike) -> Index:
        return self._with(Index.of(other), maximum)

    def __le__(self, other: IndexLike) -> Condition:
        return self._with(other, _at_most)

    def __lt__(self, other: IndexLike) -> Condition:
        return self._with(other, _below)

    def __ge__(self, other: IndexLike) -> Condition:
        return self._with(other, _at_least)

    def __gt__(self, other: IndexLike) -> Condition:
        return self._with(other, _above)

    def __eq__(self, other: object) -> Condition:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._with(other, equal)

    def __ne__(self, other: object) -> Condition:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._with(other, _differs)


IndexLike = Index | int


def _divisor(value: IndexLike) -> Index:
    divisor = Index.of(value)
    loops = dict.fromkeys(divisor.expr.names, expr(2**62))  # their variables count from 0
    low, high = bounds(divisor.expr, loops)
    require(low >= 0 and high > 0, f"an index's divisor must be positive, unlike {divisor}")
    return divisor


def _at_most(a: Expr, b: Expr) -> Conditions:
    return (b - a,)


def _below(a: Expr, b: Expr) -> Conditions:
    return (b - a - 1,)


def _at_least(a: Expr, b: Expr) -> Conditions:
    return _at_most(b, a)


def _above(a: Expr, b: Expr) -> Conditions:
    return _below(b, a)


def _differs(a: Expr, b: Expr) -> Conditions:
    return (maximum(a - b, b - a) - 1,)
