"""Copies between the host and a device, and the checks of the flags that they bring back."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.words import narrow_into, widened
from .drivers import Buffer, Pointer, Queue, raw_bytes


class Transfers:
    """Each is put on the queue, and has taken effect once `wait` returns.

    On a device with `word_bytes`, narrower elements are widened on the way in and narrowed on the
    way out.
    """

    def __init__(self, queue: Queue, word_bytes: int) -> None:
        self.queue, self._word_bytes = queue, word_bytes
        self._flags: list[tuple[Array, str]] = []
        self._narrow: list[tuple[Array, Array]] = []

    def room(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
        """The bytes that such an array takes on the device."""
        return math.prod(shape) * max(dtype.itemsize, self._word_bytes)

    def write(self, buffer: Buffer, offset: int, array: Array) -> None:
        if array.size:
            self.queue.write(
                (buffer, offset), raw_bytes(widened(array) if self._word_bytes else array)
            )

    def read(self, buffer: Buffer, offset: int, array: Array) -> None:
        if array.itemsize < self._word_bytes:
            self._narrow.append((array, words := np.empty(array.shape, np.int32)))
            array = words
        if array.size:
            self.queue.read((buffer, offset), raw_bytes(array))

    def move(self, source: Pointer, target: Pointer, size: int) -> None:
        if size > 0:
            self.queue.move(source, target, size)

    def fail(self, message: str) -> None:
        """End the run with this message, unless a check that is still on the queue fails first."""
        self.wait()
        raise InputError(message)

    def check(self, buffer: Buffer, offset: int, message: str) -> None:
        """The flag is looked at after the next wait. Kernels stay in bounds even if it is set."""
        self._flags.append((flag := np.zeros(1, np.int32), message))
        self.read(buffer, offset, flag)

    def wait(self) -> None:
        self.queue.finish()
        while self._narrow:
            narrow_into(*self._narrow.pop())
        flags, self._flags = self._flags, []
        for flag, message in flags:
            if flag[0]:
                raise InputError(message)

    def abandon(self) -> None:
        """End a failed run. The device must be done with the host's arrays before they go."""
        with suppress(Error):
            self.wait()
        self._flags.clear()
