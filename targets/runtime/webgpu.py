"""WebGPU, through wgpu, as a driver for launch plans."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.interface.forks import Lock
from .drivers import (
    Command,
    Dispatch,
    Move,
    Pointer,
    Timed,
    Timeline,
    entry_name,
    raw_bytes,
    require_device,
)
from .extras import import_extra
from .programs import DeviceProgram
from .staging import Staging

MAX_GROUPS = 65535
"""The most blocks along one dimension. A kernel delinearises its ids from the block's number."""

KERNEL_MARK = "// kernel "
"""Starts each kernel in saved shader code. Each is compiled with what precedes the first."""

ENABLE_SUBGROUPS = "enable subgroups;"
"""Starts shader code that needs subgroups. wgpu has them, but does not know this directive."""

_TIMESTAMPS = "timestamp-query"

_lock = Lock()


@cache
def _first_process() -> int:
    return os.getpid()


def _wgpu(submodule: str = "") -> Any:
    if _first_process() != os.getpid():  # the driver's threads are gone, so any call might hang
        raise Error("WebGPU can't be used after fork: start processes with the method 'spawn'")
    return import_extra("wgpu" + submodule, "webgpu")


def _gpu() -> Any:
    # Not OpenGL: Mesa's puts its LLVM among the process's global symbols, where the next library
    # with an LLVM of its own finds it and aborts.
    with suppress(RuntimeError):  # the program has started wgpu itself, with its own choice
        _wgpu(".backends.wgpu_native.extras").set_instance_extras(["Primary"])
    return _wgpu().gpu


def adapters() -> list[Any]:
    return _gpu().enumerate_adapters_sync()


@cache
def open_device(number: int | None) -> Any:
    """Without a number, the one that wgpu takes for the fastest."""
    try:
        if number is None:
            adapter = _gpu().request_adapter_sync(power_preference="high-performance")
        else:
            require_device(number, len(found := adapters()), "WebGPU")
            adapter = found[number]
        features = adapter.features & {"subgroup", _TIMESTAMPS}
        return adapter.request_device_sync(required_features=features)
    except RuntimeError as error:
        advice = "without a GPU, install Debian's mesa-vulkan-drivers and libvulkan1"
        raise Error(f"there is no WebGPU device ({advice}): {error}") from None


@dataclass(frozen=True, eq=False)
class _Buffer:
    handle: Any
    size: int


class WgpuDriver:
    def __init__(
        self, program: DeviceProgram, number: int | None, timeline: Timeline | None
    ) -> None:
        self.device = open_device(number)
        self.pipelines, self.timeline = dict[str, Any](), timeline
        if timeline is not None and _TIMESTAMPS not in self.device.features:
            raise UnsupportedError(f"this WebGPU device can't time kernels: it lacks {_TIMESTAMPS}")
        shared, *kernels = program.code.decode().split(KERNEL_MARK)
        if ENABLE_SUBGROUPS in shared and "subgroup" not in self.device.features:
            raise Error("this WebGPU device has no subgroups: compile for the target webgpu")
        shared = shared.replace(ENABLE_SUBGROUPS, "")
        with self.active():
            for name, _, code in (kernel.partition("\n") for kernel in kernels):
                module = self.device.create_shader_module(code=shared + code)
                stage = {"module": module, "entry_point": entry_name(name)}
                self.pipelines[name] = self.device.create_compute_pipeline(
                    layout="auto", compute=stage
                )

    @contextmanager
    def active(self) -> Generator[None]:
        """A device has one queue, and one place for errors."""
        failure = _wgpu().GPUError
        with _lock.held():
            try:
                yield
            except failure as error:
                raise Error(f"WebGPU: {error}") from None

    def allocate(self, size: int) -> _Buffer:
        most = self.device.limits["max-storage-buffer-binding-size"]
        if size > most:
            raise Error(f"a tensor has {size:,} bytes; this device's limit is {most:,}")
        size = max(size + -size % 16, 16)  # a kernel may see the buffer as an array of vec4
        return self.buffer(size, "STORAGE|COPY_SRC|COPY_DST")

    def buffer(self, size: int, usage: str) -> _Buffer:
        return _Buffer(self.device.create_buffer(size=size, usage=usage), size)

    def seconds_per_tick(self) -> float:
        """Unlike a browser, wgpu does not convert timestamps, and only its C library tells how."""
        library = _wgpu(".backends.wgpu_native._ffi").lib
        return library.wgpuQueueGetTimestampPeriod(self.device.queue._internal) / 1e9

    def queue(self) -> _Commands:
        return _Commands(self)


class _Commands:
    """A queue whose commands are collected, and submitted together. Launches share one pass."""

    def __init__(self, driver: WgpuDriver) -> None:
        self._driver, self._device = driver, driver.device
        self._open_encoder: Any = None
        self._open_pass: Any = None
        self._staging = Staging(
            partial(driver.buffer, usage="MAP_READ|COPY_DST"),
            self._device.limits["max-buffer-size"],
        )
        self._reads: dict[_Buffer, list[tuple[int, Array]]] = {}
        self._stamps: list[tuple[Dispatch, Array]] = []

    def _encoder(self) -> Any:
        """For any command but a launch."""
        open_pass, self._open_pass = self._open_pass, None
        if open_pass is not None:
            open_pass.end()
        self._open_encoder = self._open_encoder or self._device.create_command_encoder()
        return self._open_encoder

    def _submit(self) -> None:
        if self._open_encoder is not None:
            encoder, self._open_encoder = self._encoder(), None
            self._device.queue.submit([encoder.finish()])

    def write(self, pointer: Pointer, data: Array) -> None:
        self._submit()  # or the write would overtake the collected commands
        self._device.queue.write_buffer(pointer[0].handle, pointer[1], data)

    def read(self, pointer: Pointer, data: Array) -> None:
        buffer, offset = self._staging.take(data.size)
        self._move(pointer, (buffer, offset), data.size)
        self._reads.setdefault(buffer, []).append((offset, data))

    def _move(self, source: Pointer, target: Pointer, size: int) -> None:
        places = source[0].handle, source[1], target[0].handle, target[1]
        self._encoder().copy_buffer_to_buffer(*places, size)

    def put(self, commands: Sequence[Command]) -> None:
        self.recorded(commands)()

    def recorded(self, commands: Sequence[Command]) -> Callable[[], None]:
        """WebGPU submits a command buffer only once, so what can be kept is the bind groups."""
        encoders = [
            partial(self._move, *each) if isinstance(each, Move) else self._launcher(each)
            for each in commands
        ]

        def replay() -> None:
            for encode in encoders:
                encode()

        return replay

    def _launcher(self, dispatch: Dispatch) -> Callable[[], None]:
        pipeline, total = self._driver.pipelines[dispatch.launch.kernel], math.prod(dispatch.blocks)
        buffers = [buffer.handle for buffer, _ in dispatch.pointers]
        if numbers := dispatch.numbers:
            sizes = np.array([*numbers, *[0] * (-len(numbers) % 4)], np.int32)
            buffers.append(self._device.create_buffer_with_data(data=sizes, usage="UNIFORM"))
        entries = [{"binding": i, "resource": {"buffer": each}} for i, each in enumerate(buffers)]
        layout = pipeline.get_bind_group_layout(0)
        group = self._device.create_bind_group(layout=layout, entries=entries)

        def launch() -> None:
            self._open_pass = commands = self._open_pass or self._encoder().begin_compute_pass()
            commands.set_pipeline(pipeline)
            commands.set_bind_group(0, group)
            commands.dispatch_workgroups(min(total, MAX_GROUPS), -(-total // MAX_GROUPS))

        return launch if self._driver.timeline is None else self._timing(dispatch, launch)

    def _timing(self, dispatch: Dispatch, launch: Callable[[], None]) -> Callable[[], None]:
        """Only a pass can be timed, so the launch gets one of its own."""
        queries = self._device.create_query_set(type="timestamp", count=2)
        results = self._driver.buffer(16, "QUERY_RESOLVE|COPY_SRC")
        ends = {"beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}

        def timed() -> None:
            writes = {"query_set": queries, **ends}
            self._open_pass = self._encoder().begin_compute_pass(timestamp_writes=writes)
            launch()
            self._encoder().resolve_query_set(queries, 0, 2, results.handle, 0)
            self.read((results, 0), raw_bytes(ticks := np.empty(2, np.uint64)))
            self._stamps.append((dispatch, ticks))

        return timed

    def finish(self) -> None:
        reads, stamps, self._reads, self._stamps = self._reads, self._stamps, {}, []
        self._submit()
        for buffer, parts in reads.items():
            buffer.handle.map_sync("READ")
            mapped = np.frombuffer(buffer.handle.read_mapped(copy=False), np.uint8)
            for offset, data in parts:
                data[:] = mapped[offset : offset + data.size]
            del mapped
            buffer.handle.unmap()
        self._staging.reset()
        if (timeline := self._driver.timeline) is not None:
            tick = self._driver.seconds_per_tick()
            timeline += (Timed(each, *(ticks * tick).tolist()) for each, ticks in stamps)
