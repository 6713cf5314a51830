"""WebGPU, through wgpu, as a driver for launch plans."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import Lock
from .drivers import Pointer, entry_name
from .extras import import_extra
from .plan import Launch
from .programs import DeviceProgram

MAX_GROUPS = 65535
"""The most blocks along one dimension. A kernel delinearises its ids from the block's number."""

KERNEL_MARK = "// kernel "
"""Starts each kernel in saved shader code. Each is compiled with what precedes the first."""

ENABLE_SUBGROUPS = "enable subgroups;"
"""Starts shader code that needs subgroups. wgpu has them, but does not know this directive."""

_lock = Lock()


@cache
def _first_process() -> int:
    return os.getpid()


def _wgpu(submodule: str = "") -> Any:
    if _first_process() != os.getpid():  # the driver's threads are gone, so any call might hang
        raise Error("WebGPU can't be used after fork: start processes with the method 'spawn'")
    return import_extra("wgpu" + submodule, "webgpu")


@cache
def _device() -> Any:
    # Not OpenGL: Mesa's puts its LLVM among the process's global symbols, where the next library
    # with an LLVM of its own finds it and aborts.
    with suppress(RuntimeError):  # the program has started wgpu itself, with its own choice
        _wgpu(".backends.wgpu_native.extras").set_instance_extras(["Primary"])
    try:
        adapter = _wgpu().gpu.request_adapter_sync(power_preference="high-performance")
        return adapter.request_device_sync(required_features=adapter.features & {"subgroup"})
    except RuntimeError as error:
        advice = "without a GPU, install Debian's mesa-vulkan-drivers and libvulkan1"
        raise Error(f"there is no WebGPU device ({advice}): {error}") from None


@dataclass(frozen=True, eq=False)
class _Buffer:
    handle: Any
    size: int


class WgpuDriver:
    def __init__(self, program: DeviceProgram) -> None:
        self.device, self.pipelines = _device(), dict[str, Any]()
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
        return _Buffer(
            self.device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST"), size
        )

    def queue(self) -> _Commands:
        return _Commands(self)


class _Commands:
    """A queue whose commands are collected, and submitted together."""

    def __init__(self, driver: WgpuDriver) -> None:
        self._driver, self._device = driver, driver.device
        self._open: Any = None
        self._reads: list[tuple[Any, Array]] = []

    @property
    def _encoder(self) -> Any:
        self._open = self._open or self._device.create_command_encoder()
        return self._open

    def _submit(self) -> None:
        encoder, self._open = self._open, None
        if encoder is not None:
            self._device.queue.submit([encoder.finish()])

    def write(self, pointer: Pointer, data: Array) -> None:
        self._submit()  # or the write would overtake the collected commands
        self._device.queue.write_buffer(pointer[0].handle, pointer[1], data)

    def read(self, pointer: Pointer, data: Array) -> None:
        staging = self._device.create_buffer(size=data.size, usage="MAP_READ|COPY_DST")
        self._encoder.copy_buffer_to_buffer(pointer[0].handle, pointer[1], staging, 0, data.size)
        self._reads.append((staging, data))

    def move(self, source: Pointer, target: Pointer, size: int) -> None:
        places = source[0].handle, source[1], target[0].handle, target[1]
        self._encoder.copy_buffer_to_buffer(*places, size)

    def launcher(
        self,
        launch: Launch,
        pointers: Sequence[Pointer],
        numbers: Sequence[int],
        blocks: Sequence[int],
        threads: Sequence[int],
    ) -> Callable[[], None]:
        pipeline, total = self._driver.pipelines[launch.kernel], math.prod(blocks)
        buffers = [buffer.handle for buffer, _ in pointers]
        if numbers:
            sizes = np.array([*numbers, *[0] * (-len(numbers) % 4)], np.int32)
            buffers.append(self._device.create_buffer_with_data(data=sizes, usage="UNIFORM"))
        entries = [{"binding": i, "resource": {"buffer": each}} for i, each in enumerate(buffers)]
        layout = pipeline.get_bind_group_layout(0)
        group = self._device.create_bind_group(layout=layout, entries=entries)

        def enqueue() -> None:
            commands = self._encoder.begin_compute_pass()
            commands.set_pipeline(pipeline)
            commands.set_bind_group(0, group)
            commands.dispatch_workgroups(min(total, MAX_GROUPS), -(-total // MAX_GROUPS))
            commands.end()

        return enqueue

    def finish(self) -> None:
        reads, self._reads = self._reads, []
        self._submit()
        for staging, data in reads:
            staging.map_sync("READ")
            data[:] = np.frombuffer(staging.read_mapped(), np.uint8)
            staging.unmap()
