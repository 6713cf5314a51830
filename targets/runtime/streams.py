"""CUDA and ROCm as drivers for launch plans."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from .drivers import Pointer, entry_name
from .memory import address
from .plan import Launch, actions
from .programs import DeviceProgram
from .vendors import Vendor

_NON_BLOCKING = 1
"""The flag of a stream that does not wait for the default one."""


def _release(vendor: Vendor, function: str, handle: Any) -> None:
    with suppress(Error), vendor.active():
        vendor.call(function, handle)


def _owns(owner: object, vendor: Vendor, release: str, handle: Any) -> None:
    """Release the handle when its owner is collected."""
    weakref.finalize(owner, _release, vendor, release, handle).atexit = False


class _Buffer:
    def __init__(self, vendor: Vendor, size: int) -> None:
        self.size = max(size, 1)
        self.address = int(vendor.call("MemAlloc", min(self.size, 2**62)))
        _owns(self, vendor, "MemFree", self.address)


def _address(pointer: Pointer) -> int:
    return pointer[0].address + pointer[1]


class StreamDriver:
    def __init__(self, vendor: Vendor, program: DeviceProgram) -> None:
        self.vendor = vendor
        self._image = np.frombuffer(program.code + b"\0", np.uint8)  # PTX must end with a 0
        names = {step.kernel for step in actions(program.plan.steps) if isinstance(step, Launch)}
        with vendor.active():
            try:
                module = vendor.call("ModuleLoadData", address(self._image))
            except Error as error:
                ours, its = program.processor.cpu, vendor.architecture()
                raise Error(f"{error}; the code is for {ours}, and the device is {its}") from None
            _owns(self, vendor, "ModuleUnload", module)
            self.kernels = {
                n: vendor.call("ModuleGetFunction", module, entry_name(n).encode()) for n in names
            }

    def active(self) -> AbstractContextManager[object]:
        return self.vendor.active()

    def allocate(self, size: int) -> _Buffer:
        return _Buffer(self.vendor, size)

    def queue(self) -> _Stream:
        return _Stream(self)


class _Stream:
    def __init__(self, driver: StreamDriver) -> None:
        self._driver, self._call = driver, driver.vendor.call
        self._handle = self._call("StreamCreate", _NON_BLOCKING)
        self._in_use: list[Array] = []  # a copy may go on until the stream is waited for
        _owns(self, driver.vendor, "StreamDestroy", self._handle)

    def write(self, pointer: Pointer, data: Array) -> None:
        self._in_use.append(data)
        self._call("MemcpyHtoDAsync", _address(pointer), address(data), data.size, self._handle)

    def read(self, pointer: Pointer, data: Array) -> None:
        self._in_use.append(data)
        self._call("MemcpyDtoHAsync", address(data), _address(pointer), data.size, self._handle)

    def move(self, source: Pointer, target: Pointer, size: int) -> None:
        self._call("MemcpyDtoDAsync", _address(target), _address(source), size, self._handle)

    def launcher(
        self,
        launch: Launch,
        pointers: Sequence[Pointer],
        numbers: Sequence[int],
        blocks: Sequence[int],
        threads: Sequence[int],
    ) -> Callable[[], None]:
        """Each parameter has 64 bits. The driver takes a table of their addresses."""
        self._driver.vendor.check_grid(blocks, threads)
        values = np.array([*map(_address, pointers), *numbers], np.uint64)
        table = address(values) + 8 * np.arange(values.size, dtype=np.uint64)
        shape = (
            self._driver.kernels[launch.kernel],
            *blocks,
            *threads,
            0,
            self._handle,
            address(table),
            0,
        )

        def enqueue(_kept: object = (values, table)) -> None:
            self._call("LaunchKernel", *shape)

        return enqueue

    def finish(self) -> None:
        self._call("StreamSynchronize", self._handle)
        self._in_use.clear()
