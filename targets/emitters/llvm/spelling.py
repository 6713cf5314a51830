"""How LLVM spells types and constants."""

from __future__ import annotations

import struct

from xdsl.ir import Attribute

from ....dialects.core.dtypes import DType
from ....dialects.core.types import as_scalar, dtype_of, split_type


def memory_type(dtype: DType) -> str:
    return ("float" if dtype.size == 4 else "double") if dtype.is_float else f"i{8 * dtype.size}"


def vector_of(element: str, lanes: int | None) -> str:
    return element if lanes is None else f"<{lanes} x {element}>"


def value_type(type: Attribute) -> str:
    dtype = dtype_of(type)
    return vector_of("i1" if dtype is DType.bool else memory_type(dtype), split_type(type)[1])


def literal(number: float, dtype: DType) -> str:
    """LLVM spells every float as the bits of a double."""
    value = as_scalar(number, dtype)
    return "0x" + struct.pack(">d", value).hex().upper() if dtype.is_float else str(int(value))
