"""Copies between the host and a device, and the checks of the flags that they bring back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.words import narrow_into, widened
from .drivers import Buffer, Command, Move, Pointer, Queue, raw_bytes


class Transfers:
    """Each is put on the queue, and has taken effect once `wait` returns.

    On a device with `word_bytes`, narrower elements are widened on the way in and narrowed on the
    way out.
    """

    def __init__(self, queue: Queue, word_bytes: int) -> None:
        self.queue, self._word_bytes = queue, word_bytes
        self._flags: list[tuple[Array, Sequence[str]]] = []
        self._held: list[object] = []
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
            self.put([Move(source, target, size)])

    def put(self, commands: Sequence[Command]) -> None:
        self.hold(commands)
        self.queue.put(commands)

    def hold(self, used: object) -> None:
        """Keep something that the queue's work uses from being freed, until the next wait."""
        self._held.append(used)

    def fail(self, message: str) -> None:
        """End the run with this message, unless a check that is still on the queue fails first."""
        self.wait()
        raise InputError(message)

    def check(self, buffer: Buffer, messages: Sequence[str]) -> None:
        """The buffer has a flag for each message. They are looked at after the next wait, since
        kernels stay in bounds even if one is set."""
        self._flags.append((flags := np.zeros(len(messages), np.int32), messages))
        self.read(buffer, 0, flags)

    def wait(self) -> None:
        self.queue.finish()
        self._held.clear()
        while self._narrow:
            narrow_into(*self._narrow.pop())
        checks, self._flags = self._flags, []
        for flags, messages in checks:
            if flags.any():
                raise InputError(messages[np.flatnonzero(flags)[0]])

    def abandon(self) -> None:
        """End a failed run. The device must be done with the host's arrays before they go."""
        with suppress(Error):
            self.wait()
        self._flags.clear()
