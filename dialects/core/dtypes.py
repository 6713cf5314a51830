"""The element types of tensors."""

from __future__ import annotations

import string
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .errors import Error, InputError, UnsupportedError
from .interface.forks import cached_property, import_whole

Array = NDArray[Any]


class DType(Enum):
    """A member's name is its spelling in the IR, and its value is NumPy's.

    The half types are only stored, moved and converted, and scalars hold their bits as an i16.
    """

    f16 = "float16"
    bf16 = "bfloat16"
    f32 = "float32"
    f64 = "float64"
    i8 = "int8"
    i16 = "int16"
    i32 = "int32"
    i64 = "int64"
    u8 = "uint8"
    u16 = "uint16"
    u32 = "uint32"
    u64 = "uint64"
    bool = "bool"

    def __init__(self, name: str) -> None:
        self.size = int(name.lstrip(string.ascii_letters) or 8) // 8
        self.is_half = name in ("float16", "bfloat16")
        self.is_float = name in ("float32", "float64")
        self.is_real = self.is_float or self.is_half
        self.is_signed = name.startswith("int")
        self.is_integer = "int" in name

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype(import_whole("ml_dtypes").bfloat16 if self is DType.bf16 else self.value)

    @staticmethod
    def of(dtype: DType | DTypeLike) -> DType:
        if isinstance(dtype, DType):
            return dtype
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError, SyntaxError):
            raise InputError(
                f'{dtype!r} is no element type, such as np.float32 or "int64"'
            ) from None
        try:
            return DType(name)
        except ValueError:
            raise UnsupportedError(f"the element type {name} is not supported") from None

    def exactly(self, number: Any) -> Any:
        """Convert a number to this type. A float may be rounded; an integer must fit."""
        real = isinstance(number, int | float) or (
            getattr(number, "shape", None) == () and np.can_cast(number.dtype, np.longdouble)
        )
        if not real or not (
            self.is_real or (self.lowest <= number <= self.highest and number % 1 == 0)
        ):
            raise Error(f"{number!r} is not a value of {self.name}")
        return self.numpy.type(number)

    def array(self, values: ArrayLike) -> Array:
        """Convert each of the values as `exactly` does, into a new array."""
        given = np.asarray(values)
        if not np.can_cast(given.dtype, np.longdouble):
            return np.array(list(map(self.exactly, given.flat)), self.numpy).reshape(given.shape)
        with np.errstate(all="ignore"):
            converted = given.astype(self.numpy)
            if not self.is_real and (lost := converted != given).any():
                raise Error(f"{given[lost].flat[0].item()!r} is not a value of {self.name}")
        return converted

    @property
    def lowest(self) -> float:
        return -np.inf if self.is_real else np.iinfo(self.numpy).min if self.is_integer else 0

    @property
    def highest(self) -> float:
        return np.inf if self.is_real else np.iinfo(self.numpy).max if self.is_integer else 1
