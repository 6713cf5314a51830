"""The element types of tensors."""

from __future__ import annotations

import re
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
    So are the narrow types, in the low bits of an i8: the floats of 8 bits or fewer, and the
    integers of fewer. Each element of those takes a byte, as it does in NumPy.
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
    f8e4m3fn = "float8_e4m3fn"
    f8e4m3fnuz = "float8_e4m3fnuz"
    f8e5m2 = "float8_e5m2"
    f8e5m2fnuz = "float8_e5m2fnuz"
    f8e8m0fnu = "float8_e8m0fnu"
    f6e2m3fn = "float6_e2m3fn"
    f6e3m2fn = "float6_e3m2fn"
    f4e2m1fn = "float4_e2m1fn"
    i4 = "int4"
    u4 = "uint4"
    i2 = "int2"
    u2 = "uint2"

    def __init__(self, name: str) -> None:
        self.bits = int(digits[0]) if (digits := re.search(r"\d+", name)) else 8
        self.size = max(self.bits // 8, 1)
        self.is_half = name in ("float16", "bfloat16")
        self.is_narrow = self.bits < 8 or name.startswith("float8")
        self.is_only_stored = self.is_half or self.is_narrow
        self.is_real = "float" in name
        # These three are false for the types that are only stored, since none computes in them.
        self.is_float = self.is_real and not self.is_only_stored
        self.is_integer = "int" in name and not self.is_narrow
        self.is_signed = self.is_integer and name.startswith("int")

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self is DType.bf16 or self.is_narrow:
            return np.dtype(getattr(import_whole("ml_dtypes"), self.value))
        return np.dtype(self.value)

    @property
    def widened(self) -> DType:
        """For a type that is only stored, the one by way of which it is converted."""
        return self if not self.is_only_stored else DType.f32 if self.is_real else DType.i32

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
        if self.is_real:
            return -np.inf
        return -(2 ** (self.bits - 1)) if self.value.startswith("int") else 0

    @property
    def highest(self) -> float:
        return (
            np.inf if self.is_real else 1 if self is DType.bool else self.lowest + 2**self.bits - 1
        )
