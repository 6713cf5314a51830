"""Lists of arrays as two arrays: all their elements, and a table of their shapes. No xDSL here.

A row of the table is a rank, and then the dimensions, padded in front with ones.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..dtypes import Array


def pack(arrays: Sequence[Array], dtype: np.dtype[Any], columns: int) -> tuple[Array, Array]:
    rows = [(x.ndim, *[1] * (columns - 1 - x.ndim), *x.shape) for x in arrays]
    elements = np.concatenate(arrays, axis=None) if arrays else np.empty(0, dtype)
    return elements, np.array(rows, np.int64).reshape(len(rows), columns)


def unpack(elements: Array, shapes: Array) -> list[Array]:
    """The arrays are views of `elements`."""
    arrays, end = list[Array](), 0
    for rank, *dims in shapes.tolist():
        start, end = end, end + math.prod(dims)
        arrays.append(elements[start:end].reshape(dims[len(dims) - rank :]))
    return arrays
