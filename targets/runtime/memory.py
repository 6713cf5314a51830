"""Aligned memory for weights, arenas and outputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from ...dialects.core.interface.dlpack import address
from ...dialects.core.interface.signature import TensorSpec

ALIGNMENT = 64
"""A cache line, and the widest vector."""

REMEMBERED_SIZES = 1024
"""What follows from the sizes of a run is worked out once, and kept for so many sets of sizes."""

_SMALL_BYTES = 4096
"""Below this, aligning an output costs more than it saves."""


def aligned_bytes(size: int) -> Array:
    try:
        memory = np.empty(size + ALIGNMENT, np.uint8)
    except (MemoryError, ValueError, OverflowError):
        raise Error(f"there is not enough memory for {size:,} bytes") from None
    start = -address(memory) % ALIGNMENT
    return memory[start : start + size]


def aligned_arrays(layouts: Sequence[tuple[Sequence[int], np.dtype[Any]]]) -> list[Array]:
    """Arrays of the given shapes and types in one allocation, which can then use huge pages."""
    sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in layouts]
    starts = [0]
    for size in sizes:
        starts.append(starts[-1] + size + -size % ALIGNMENT)
    memory = aligned_bytes(starts[-1])
    return [
        memory[start : start + size].view(dtype).reshape(shape)
        for start, size, (shape, dtype) in zip(starts, sizes, layouts, strict=False)
    ]


def allocator(spec: TensorSpec, sizes: Mapping[str, int]) -> Callable[[], Array]:
    """A function that makes a new array for an output of these sizes."""
    shape, dtype = spec.shape_at(sizes), spec.dtype
    if math.prod(filter(None, shape)) * dtype.itemsize < _SMALL_BYTES:
        return functools.partial(np.empty, shape, dtype)
    size = math.prod(shape) * dtype.itemsize
    return lambda: np.ndarray(shape, dtype, aligned_bytes(size))


def new_output(spec: TensorSpec, sizes: Mapping[str, int]) -> Array:
    return allocator(spec, sizes)()


def aligned(array: Array) -> Array:
    """The array, or a copy if it is not dense and aligned."""
    if array.flags.c_contiguous and address(array) % ALIGNMENT == 0:
        return array
    (copy,) = aligned_arrays([(array.shape, array.dtype)])
    np.copyto(copy, array)
    return copy
