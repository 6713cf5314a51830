"""Python's operators, for the values that builders hand out: tensors, and a kernel's elements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Generic, NoReturn, Self, TypeVar, cast

from ..dialects.core.dtypes import DType
from ..dialects.core.errors import InputError
from ..dialects.graph.kinds import ElementwiseKind as Fn

O = TypeVar("O")  # noqa: E741


class Arithmetic(ABC, Generic[O]):
    """Each operator is elementwise, comparisons too, as in NumPy. `O` is what an operand may be."""

    __array_ufunc__ = None  # so that `array + value` comes here

    @abstractmethod
    def _elementwise(self, function: str, *operands: Any) -> Self: ...

    @property
    @abstractmethod
    def _element_type(self) -> DType: ...

    def __bool__(self) -> NoReturn:
        raise InputError(f"{self} has no truth value while it is being built; use `where`")

    def __float__(self) -> NoReturn:
        raise InputError(f'{self} has no value yet; for a function of it, write x.apply("exp")')

    def __add__(self, other: O) -> Self:
        return self._elementwise(Fn.ADD, self, other)

    def __sub__(self, other: O) -> Self:
        return self._elementwise(Fn.SUB, self, other)

    def __mul__(self, other: O) -> Self:
        return self._elementwise(Fn.MUL, self, other)

    def __truediv__(self, other: O) -> Self:
        return self._elementwise(Fn.DIV, self, other)

    def __floordiv__(self, other: O) -> Self:
        return self._floored(self, other)

    def __mod__(self, other: O) -> Self:
        return self._elementwise(Fn.MOD, self, other)

    def __pow__(self, other: O) -> Self:
        return self._elementwise(Fn.POW, self, other)

    def __and__(self, other: O) -> Self:
        return self._elementwise(Fn.AND, self, other)

    def __or__(self, other: O) -> Self:
        return self._elementwise(Fn.OR, self, other)

    def __xor__(self, other: O) -> Self:
        return self._elementwise(Fn.XOR, self, other)

    def __lshift__(self, other: O) -> Self:
        return self._elementwise(Fn.SHIFT_LEFT, self, other)

    def __rshift__(self, other: O) -> Self:
        return self._elementwise(Fn.SHIFT_RIGHT, self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __rsub__(self, other: O) -> Self:
        return self._elementwise(Fn.SUB, other, self)

    def __rtruediv__(self, other: O) -> Self:
        return self._elementwise(Fn.DIV, other, self)

    def __rfloordiv__(self, other: O) -> Self:
        return self._floored(other, self)

    def __rmod__(self, other: O) -> Self:
        return self._elementwise(Fn.MOD, other, self)

    def __rpow__(self, other: O) -> Self:
        return self._elementwise(Fn.POW, other, self)

    def __rlshift__(self, other: O) -> Self:
        return self._elementwise(Fn.SHIFT_LEFT, other, self)

    def __rrshift__(self, other: O) -> Self:
        return self._elementwise(Fn.SHIFT_RIGHT, other, self)

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> Self:
        return self._elementwise(Fn.NEG, self)

    def __abs__(self) -> Self:
        return self._elementwise(Fn.ABS, self)

    def __invert__(self) -> Self:
        return self._elementwise(Fn.NOT, self)

    def __lt__(self, other: O) -> Self:
        return self._elementwise(Fn.LESS, self, other)

    def __le__(self, other: O) -> Self:
        return self._elementwise(Fn.LESS_EQUAL, self, other)

    def __gt__(self, other: O) -> Self:
        return self._elementwise(Fn.LESS, other, self)

    def __ge__(self, other: O) -> Self:
        return self._elementwise(Fn.LESS_EQUAL, other, self)

    def __eq__(self, other: Any) -> Self:  # pyright: ignore[reportIncompatibleMethodOverride]
        if _is_no_operand(other):
            return NotImplemented
        return self._elementwise(Fn.EQUAL, self, other)

    def __ne__(self, other: Any) -> Self:  # pyright: ignore[reportIncompatibleMethodOverride]
        if _is_no_operand(other):
            return NotImplemented
        return ~self._elementwise(Fn.EQUAL, self, other)

    def __hash__(self) -> int:
        return id(self)

    def _floored(self, a: Self | O, b: Self | O) -> Self:
        """Division that rounds down. `a` less its remainder divides exactly, to the truncated
        quotient. That is one too large where the remainder and the modulus differ."""
        apply, one = self._elementwise, cast(O, 1)
        rest = apply(Fn.REM, a, b)
        quotient = apply(Fn.DIV, apply(Fn.SUB, a, rest), b)
        if self._element_type.is_float:
            quotient = apply(Fn.ROUND, quotient)
        return apply(Fn.WHERE, rest == apply(Fn.MOD, a, b), quotient, apply(Fn.SUB, quotient, one))


def _is_no_operand(value: object) -> bool:
    return value is None or isinstance(value, str)
