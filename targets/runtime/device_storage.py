"""A session's state in a device's memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from .drivers import Buffer, Driver
from .storage import rows_of
from .transfers import Transfers


@dataclass(frozen=True, eq=False)
class DeviceArray:
    buffer: Buffer
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @staticmethod
    def new(
        driver: Driver, transfers: Transfers, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> DeviceArray:
        return DeviceArray(driver.allocate(transfers.room(shape, dtype)), shape, dtype)


class DeviceStorage:
    """`queued` lends a queue, and waits for it afterwards."""

    grows_in_place = True

    def __init__(
        self, queued: Callable[[], AbstractContextManager[tuple[Driver, Transfers]]]
    ) -> None:
        self._queued = queued

    def allocate(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], count: int
    ) -> list[DeviceArray]:
        with self._queued() as (driver, transfers):
            return [DeviceArray.new(driver, transfers, shape, dtype) for _ in range(count)]

    def store(self, arrays: Sequence[Array]) -> list[DeviceArray]:
        tensors = self.allocate(arrays[0].shape, arrays[0].dtype, len(arrays))
        with self._queued() as (_, transfers):
            for tensor, array in zip(tensors, arrays, strict=True):
                transfers.write(tensor.buffer, 0, np.asarray(array, order="C"))
        return tensors

    def fetch(self, tensors: Sequence[DeviceArray]) -> list[Array]:
        arrays = [np.empty(tensor.shape, tensor.dtype) for tensor in tensors]
        with self._queued() as (_, transfers):
            for tensor, array in zip(tensors, arrays, strict=True):
                transfers.read(tensor.buffer, 0, array)
        return arrays

    def copy_rows(
        self, sources: Sequence[DeviceArray], targets: Sequence[DeviceArray], axis: int, rows: int
    ) -> None:
        shape, dtype = sources[0].shape, sources[0].dtype
        pieces, old, new = (
            math.prod(shape[:axis]),
            *(rows_of(each[0].shape, axis) for each in (sources, targets)),
        )
        if old == new:  # the room between the pieces is copied too, which takes just one call
            pieces, rows = 1, pieces * old
        with self._queued() as (_, transfers):
            row = transfers.room(shape[axis + 1 :], dtype)
            for source, target in zip(sources, targets, strict=True):
                for piece in range(pieces if rows * row else 0):
                    starts = (source.buffer, piece * old * row), (target.buffer, piece * new * row)
                    transfers.move(*starts, rows * row)
