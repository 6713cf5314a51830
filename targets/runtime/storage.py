"""The memory in which a session's state lies between runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ...dialects.core.dtypes import Array
from .memory import aligned_arrays

Tensor = Any
"""A dense tensor with a `shape` and a `dtype`, which the executor takes like an array."""


class Storage(Protocol):
    """Each call takes or gives tensors of one shape and type."""

    grows_in_place: bool
    """Whether the executor writes to the tensors themselves, and not to copies."""

    def allocate(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], count: int
    ) -> list[Tensor]: ...

    def store(self, arrays: Sequence[Array]) -> list[Tensor]:
        """Copies of the arrays."""
        ...

    def fetch(self, tensors: Sequence[Tensor]) -> list[Array]:
        """Arrays that may share the tensors' memory."""
        ...

    def copy_rows(
        self, sources: Sequence[Tensor], targets: Sequence[Tensor], axis: int, rows: int
    ) -> None:
        """Copy the first rows. The shapes differ at most along the axis."""
        ...


class HostStorage:
    def __init__(self, grows_in_place: bool) -> None:
        self.grows_in_place = grows_in_place

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], count: int) -> list[Array]:
        return aligned_arrays([(shape, dtype)] * count)

    def store(self, arrays: Sequence[Array]) -> list[Array]:
        copies = self.allocate(arrays[0].shape, arrays[0].dtype, len(arrays))
        for copy, array in zip(copies, arrays, strict=True):
            np.copyto(copy, array)
        return copies

    def fetch(self, tensors: Sequence[Array]) -> list[Array]:
        return list(tensors)

    def copy_rows(
        self, sources: Sequence[Array], targets: Sequence[Array], axis: int, rows: int
    ) -> None:
        for source, target in zip(sources, targets, strict=True):
            np.copyto(first_rows(target, axis, rows), first_rows(source, axis, rows))


def first_rows(array: Array, axis: int, count: int) -> Array:
    """A view. A scalar counts as one row."""
    return array[(slice(None),) * axis + (slice(count),)] if array.ndim else array


def with_rows(shape: tuple[int, ...], axis: int, count: int) -> tuple[int, ...]:
    return shape and (*shape[:axis], count, *shape[axis + 1 :])


def rows_of(shape: tuple[int, ...], axis: int) -> int:
    return shape[axis] if shape else 1
