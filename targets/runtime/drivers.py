"""What following a launch plan needs of a device's driver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import InputError
from .plan import Launch

Buffer = Any
"""Memory on the device, which has a `size` and is freed when it is dropped."""

Pointer = tuple[Buffer, int]
"""A buffer, and an offset in bytes."""


def entry_name(kernel: str) -> str:
    """A kernel's name in the device's code, where its own might be that of a built-in function."""
    return f"stair_{kernel}"


def require_device(number: int, count: int, kind: str) -> None:
    if number >= count:
        raise InputError(f"there is no {kind} device {number}; the last of them is {count - 1}")


def raw_bytes(array: Array) -> Array:
    """A view as bytes, since the buffer protocol, which drivers use, can't describe bfloat16."""
    return array.reshape(-1).view(np.uint8)


class Dispatch(NamedTuple):
    """A launch with its arguments, and its numbers of blocks and threads in three dimensions."""

    launch: Launch
    pointers: Sequence[Pointer]
    numbers: Sequence[int]
    blocks: Sequence[int]
    threads: Sequence[int]


class Move(NamedTuple):
    """A copy within the device's memory."""

    source: Pointer
    target: Pointer
    size: int


Command = Dispatch | Move
"""What a device does with no help from the host."""


class Timed(NamedTuple):
    """When a kernel ran, in seconds on the device's clock."""

    dispatch: Dispatch
    start: float
    end: float


Timeline = list[Timed]
"""A driver that is given one adds each launch to it, once its queue has finished."""


class Queue(Protocol):
    """The device does what is put on it in order, and has done it all when `finish` returns."""

    def write(self, pointer: Pointer, data: Array) -> None: ...

    def read(self, pointer: Pointer, data: Array) -> None: ...

    def put(self, commands: Sequence[Command]) -> None: ...

    def recorded(self, commands: Sequence[Command]) -> Callable[[], None]:
        """A function that does what `put` does. It is slower to make, and faster to call."""
        ...

    def finish(self) -> None: ...


class Driver(Protocol):
    """A device with a program's code on it."""

    def active(self) -> AbstractContextManager[object]:
        """The context in which a thread makes every other call."""
        ...

    def allocate(self, size: int) -> Buffer: ...

    def queue(self) -> Queue: ...
