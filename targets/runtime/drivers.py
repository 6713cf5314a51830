"""What following a launch plan needs of a device's driver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from ...dialects.core.dtypes import Array
from .plan import Launch

Buffer = Any
"""Memory on the device, which has a `size` and is freed when it is dropped."""

Pointer = tuple[Buffer, int]
"""A buffer, and an offset in bytes."""


def entry_name(kernel: str) -> str:
    """A kernel's name in the device's code, where its own might be that of a built-in function."""
    return f"stair_{kernel}"


def raw_bytes(array: Array) -> Array:
    """A view as bytes, since the buffer protocol, which drivers use, can't describe bfloat16."""
    return array.reshape(-1).view(np.uint8)


class Queue(Protocol):
    """The device does what is put on it in order, and has done it all when `finish` returns."""

    def write(self, pointer: Pointer, data: Array) -> None: ...

    def read(self, pointer: Pointer, data: Array) -> None: ...

    def move(self, source: Pointer, target: Pointer, size: int) -> None: ...

    def launcher(
        self,
        launch: Launch,
        pointers: Sequence[Pointer],
        numbers: Sequence[int],
        blocks: Sequence[int],
        threads: Sequence[int],
    ) -> Callable[[], None]:
        """A function that puts the launch on the queue, as often as it is called."""
        ...

    def finish(self) -> None: ...


class Driver(Protocol):
    """A device with a program's code on it."""

    def active(self) -> AbstractContextManager[object]:
        """The context in which a thread makes every other call."""
        ...

    def allocate(self, size: int) -> Buffer: ...

    def queue(self) -> Queue: ...
