"""CUDA and ROCm as drivers for launch plans."""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from .drivers import Command, Dispatch, Move, Pointer, Timed, Timeline, entry_name
from .memory import address
from .plan import Launch, actions
from .programs import DeviceProgram
from .staging import Staging
from .system.loading import native_sleep
from .vendors import DriverError, Vendor

_NON_BLOCKING = 1
"""The flag of a stream that does not wait for the default one."""

_WITH_TIMING, _WITHOUT_TIMING = 0, 2
"""The flags of an event."""

_TIMED_TOGETHER, _MICROSECONDS_TO_QUEUE = 128, 60
"""So many launches and their events fit in a driver's queue, and each takes Python so long."""


class DeviceMemory:
    def __init__(self, vendor: Vendor, size: int) -> None:
        self.size = max(size, 1)
        self.address = int(vendor.call("MemAlloc", min(self.size, 2**62)))
        vendor.release_with(self, "MemFree", self.address)


class _PinnedMemory:
    """The host's memory, locked so that the device can copy it while the host goes on."""

    def __init__(self, vendor: Vendor, size: int) -> None:
        self.size, self.address = size, int(vendor.call("MemHostAlloc", size, 0))
        memory: Any = (ctypes.c_char * size).from_address(self.address)
        self.bytes: Array = np.frombuffer(memory, np.uint8)
        vendor.release_with(self, "MemFreeHost", self.address)


def _address(pointer: Pointer) -> int:
    return pointer[0].address + pointer[1]


class StreamDriver:
    def __init__(self, vendor: Vendor, program: DeviceProgram, timeline: Timeline | None) -> None:
        self.vendor, self._timeline = vendor, timeline
        self._image = np.frombuffer(program.code + b"\0", np.uint8)  # PTX must end with a 0
        names = {step.kernel for step in actions(program.plan.steps) if isinstance(step, Launch)}
        with vendor.active():
            try:
                module = vendor.call("ModuleLoadData", address(self._image))
            except Error as error:
                ours, its = program.processor.cpu, vendor.architecture()
                raise Error(f"{error}; the code is for {ours}, and the device is {its}") from None
            vendor.release_with(self, "ModuleUnload", module)
            self.kernels = {
                n: vendor.call("ModuleGetFunction", module, entry_name(n).encode()) for n in names
            }

    def active(self) -> AbstractContextManager[object]:
        return self.vendor.active()

    def allocate(self, size: int) -> DeviceMemory:
        return DeviceMemory(self.vendor, size)

    def queue(self) -> Stream:
        return Stream(self) if self._timeline is None else _TimedStream(self, self._timeline)


class Stream:
    def __init__(self, driver: StreamDriver) -> None:
        self._driver, self._vendor, self._call = driver, driver.vendor, driver.vendor.call
        self._handle = self._call("StreamCreate", _NON_BLOCKING)
        self._vendor.release_with(self, "StreamDestroy", self._handle)
        self._staging = Staging(partial(_PinnedMemory, self._vendor))
        self._reads: list[tuple[Array, Array]] = []
        self._default_event = self._event(_WITHOUT_TIMING)

    def _event(self, flags: int) -> Any:
        event = self._call("EventCreate", flags)
        self._vendor.release_with(self, "EventDestroy", event)
        return event

    def _staged(self, size: int) -> Array:
        memory, offset = self._staging.take(size)
        return memory.bytes[offset : offset + size]

    def write(self, pointer: Pointer, data: Array) -> None:
        np.copyto(staged := self._staged(data.size), data)
        self._call("MemcpyHtoDAsync", _address(pointer), address(staged), data.size, self._handle)

    def read(self, pointer: Pointer, data: Array) -> None:
        staged = self._staged(data.size)
        self._call("MemcpyDtoHAsync", address(staged), _address(pointer), data.size, self._handle)
        self._reads.append((data, staged))

    def follow_default_stream(self) -> None:
        """The device does all that is now on the default stream before any more of this one."""
        self._call("EventRecord", self._default_event, self._vendor.default_stream)
        self._call("StreamWaitEvent", self._handle, self._default_event, 0)

    def put(self, commands: Sequence[Command]) -> None:
        for command in commands:
            if isinstance(command, Move):
                ends = _address(command.target), _address(command.source)
                self._call("MemcpyDtoDAsync", *ends, command.size, self._handle)
            else:
                self._launch(command)

    def _launch(self, dispatch: Dispatch) -> None:
        """Each parameter has 64 bits. The driver takes a table of their addresses, and has copied
        them when the call returns."""
        launch, pointers, numbers, blocks, threads = dispatch
        self._vendor.check_grid(blocks, threads)
        values = np.array([*map(_address, pointers), *numbers], np.uint64)
        table = address(values) + 8 * np.arange(values.size, dtype=np.uint64)
        kernel = self._driver.kernels[launch.kernel]
        self._call("LaunchKernel", kernel, *blocks, *threads, 0, self._handle, address(table), 0)

    def recorded(self, commands: Sequence[Command]) -> Callable[[], None]:
        """A graph, which is one call however many commands it has."""
        if len(commands) > 1:
            try:
                graph = self._captured(commands)
            except DriverError as error:  # as when another thread has waited for the whole device
                warnings.warn(f"each kernel is launched by itself, since {error}", stacklevel=1)
            else:
                replay = partial(self._call, "GraphLaunch", graph, self._handle)
                self._vendor.release_with(replay, "GraphExecDestroy", graph)
                return replay
        return partial(self.put, commands)

    def _captured(self, commands: Sequence[Command]) -> Any:
        try:
            self._vendor.begin_capture(self._handle)
            self.put(commands)
        except BaseException:
            with suppress(Error):  # until the capture has ended, the stream can't be waited for
                self._call("GraphDestroy", self._call("StreamEndCapture", self._handle))
            raise
        graph = self._call("StreamEndCapture", self._handle)
        try:
            return self._call("GraphInstantiate", graph, 0)
        finally:
            self._call("GraphDestroy", graph)

    def finish(self) -> None:
        reads, self._reads = self._reads, []
        self._call("StreamSynchronize", self._handle)
        for data, staged in reads:
            np.copyto(data, staged)
        self._staging.reset()


class _TimedStream(Stream):
    """It has an event before and after each kernel. It makes no graphs, in which HIP can't time."""

    def __init__(self, driver: StreamDriver, timeline: Timeline) -> None:
        super().__init__(driver)
        self._timeline, self._launched = timeline, list[Dispatch]()
        self._events: list[tuple[Any, Any]] = []

    def put(self, commands: Sequence[Command]) -> None:
        """A small kernel is over before Python has launched the next, and the events would time
        Python. So the stream sleeps until the launches are all on it."""
        for start in range(0, len(commands), _TIMED_TOGETHER):
            some = commands[start : start + _TIMED_TOGETHER]
            # A function in Python would need the interpreter's lock, which a waiter might hold.
            sleep = native_sleep(_MICROSECONDS_TO_QUEUE * len(some))
            self._call("LaunchHostFunc", self._handle, *sleep)
            super().put(some)

    def _launch(self, dispatch: Dispatch) -> None:
        if len(self._launched) == len(self._events):
            self._events.append((self._event(_WITH_TIMING), self._event(_WITH_TIMING)))
        before, after = self._events[len(self._launched)]
        self._call("EventRecord", before, self._handle)
        super()._launch(dispatch)
        self._call("EventRecord", after, self._handle)
        self._launched.append(dispatch)

    def recorded(self, commands: Sequence[Command]) -> Callable[[], None]:
        return partial(self.put, commands)

    def finish(self) -> None:
        launched, self._launched = self._launched, []
        super().finish()
        # Events tell only the time between them, so these follow on from the timeline's end.
        origin = self._timeline[-1].end if self._timeline else 0
        for dispatch, (before, after) in zip(launched, self._events, strict=False):
            start = origin + self._call("EventElapsedTime", self._events[0][0], before) / 1e3
            seconds = self._call("EventElapsedTime", before, after) / 1e3
            self._timeline.append(Timed(dispatch, start, start + seconds))
