"""OpenCL as a driver for launch plans."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.interface.forks import Lock
from .drivers import Buffer, Pointer, entry_name
from .opencl_devices import devices, driver_errors, find_device, pyopencl
from .plan import Launch
from .programs import DeviceProgram

Timed = tuple[Launch, Sequence[int], Any]
"""A launch, the values that it was given, and its event, which knows when it ran."""


_building = Lock()
"""Two threads that restore the warnings' filters out of order would leave them changed."""


@cache
def _context(device: Any) -> Any:
    return pyopencl().Context([device])


class OpenClDriver:
    """It uses the device that the code was compiled for, or else the default one."""

    def __init__(self, program: DeviceProgram, timed: list[Timed] | None = None) -> None:
        self.timed = timed
        name, cl = program.processor.cpu, pyopencl()
        self.device = find_device(name if any(each.name == name for each in devices()) else "")
        self.index = np.dtype(f"int{program.plan.index_bits}")
        handle, options = self.device.handle, ["-cl-std=CL1.2", "-w"]
        if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        with (
            driver_errors(f"building for {self.device}"),
            _building.held(),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore", cl.CompilerWarning)  # drivers chat when all is well
            self.context = _context(handle)
            self.program = cl.Program(self.context, program.code.decode()).build(options)

    def active(self) -> AbstractContextManager[object]:
        return nullcontext(pyopencl())

    def allocate(self, size: int) -> Buffer:
        cl, limit = pyopencl(), self.device.handle.max_mem_alloc_size
        if size > limit:
            raise Error(f"a buffer needs {size:,} bytes; the limit of {self.device} is {limit:,}")
        with driver_errors("allocating memory"):
            return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size, 1))

    def check_block(self, kernel: Any, launch: Launch) -> None:
        """A kernel that needs many registers may allow fewer threads than its device does."""
        with driver_errors(f"asking about {launch.kernel}"):
            query = pyopencl().kernel_work_group_info.WORK_GROUP_SIZE
            most = kernel.get_work_group_info(query, self.device.handle)
        if (threads := math.prod(launch.threads)) > most:
            raise UnsupportedError(
                f"the kernel {launch.kernel} has {threads} threads in a block, but {self.device} "
                f"runs it with at most {most}: bind fewer, or give set-target max-threads={most}"
            )

    def queue(self) -> _Queue:
        with driver_errors("making a queue"):
            cl = pyopencl()
            timing = 0 if self.timed is None else cl.command_queue_properties.PROFILING_ENABLE
            return _Queue(self, cl.CommandQueue(self.context, properties=timing))


class _Queue:
    def __init__(self, driver: OpenClDriver, queue: Any) -> None:
        self._driver, self._queue = driver, queue
        self._events: list[Any] = []  # pyopencl would wait for one that was dropped
        self._kernels: dict[str, Any] = {}

    def write(self, pointer: Pointer, data: Array) -> None:
        self._copy(pointer[0], data, dst_offset=pointer[1], is_blocking=False)

    def read(self, pointer: Pointer, data: Array) -> None:
        self._copy(data, pointer[0], src_offset=pointer[1], is_blocking=False)

    def move(self, source: Pointer, target: Pointer, size: int) -> None:
        self._copy(
            target[0], source[0], src_offset=source[1], dst_offset=target[1], byte_count=size
        )

    def _copy(self, target: Any, source: Any, **options: int) -> None:
        with driver_errors("copying"):
            self._events.append(pyopencl().enqueue_copy(self._queue, target, source, **options))

    def launcher(
        self,
        launch: Launch,
        pointers: Sequence[Pointer],
        numbers: Sequence[int],
        blocks: Sequence[int],
        threads: Sequence[int],
    ) -> Callable[[], None]:
        if launch.kernel not in self._kernels:
            with driver_errors(f"finding {launch.kernel}"):
                made = pyopencl().Kernel(self._driver.program, entry_name(launch.kernel))
                made.set_scalar_arg_dtypes(
                    [None, np.int64] * len(pointers) + [self._driver.index] * len(numbers)
                )
            self._driver.check_block(made, launch)
            self._kernels[launch.kernel] = made
        kernel, arguments = self._kernels[launch.kernel], list[Any]()
        for (buffer, offset), place in zip(pointers, launch.buffers, strict=True):
            arguments += [buffer, offset // place.element_bytes]
        total = tuple(a * b for a, b in zip(blocks, threads, strict=True))
        doing = f"launching {launch.kernel}"

        def enqueue() -> None:
            with driver_errors(doing):
                event = kernel(self._queue, total, threads, *arguments, *numbers)
            if self._driver.timed is not None:
                self._driver.timed.append((launch, numbers, event))

        return enqueue

    def finish(self) -> None:
        events, self._events = self._events, []
        with driver_errors("running"):
            self._queue.finish()
            for event in events:
                event.wait()  # this is where a failed launch shows
