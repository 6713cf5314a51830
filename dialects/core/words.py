"""How a target whose memory has only 32-bit words holds the other element types.

A narrower element takes a whole word, sign-extended. A 64-bit integer takes two, the
low one first, which is how the host has it too.
"""

from __future__ import annotations

import numpy as np

from ..index import Shape, expr
from .dtypes import Array, DType

WORD_BYTES = 4


def in_words(dtype: DType, shape: Shape) -> tuple[DType, Shape]:
    if dtype.size == WORD_BYTES or dtype is DType.f64:
        return dtype, shape
    return DType.i32, (*shape, expr(2)) if dtype.size > WORD_BYTES else shape


def widened(array: Array) -> Array:
    return array.view(f"i{array.itemsize}").astype(np.int32) if array.itemsize < 4 else array


def narrow_into(array: Array, words: Array) -> None:
    np.copyto(array.view(f"i{array.itemsize}"), words, casting="unsafe")
