"""OpenCL as a driver for launch plans."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.interface.forks import Lock
from .drivers import Buffer, Command, Dispatch, Move, Pointer, Timed, Timeline, entry_name
from .opencl_devices import devices, driver_errors, failure, find_device, pyopencl
from .plan import Launch, actions
from .programs import DeviceProgram

_building = Lock()
"""Two threads that restore the warnings' filters out of order would leave them changed."""


@cache
def _context(device: Any) -> Any:
    return pyopencl().Context([device])


class OpenClDriver:
    """Without a number, it uses the device that the code was compiled for, or the default one."""

    def __init__(
        self, program: DeviceProgram, number: int | None, timeline: Timeline | None
    ) -> None:
        self.timeline = timeline
        name, cl = program.processor.cpu, pyopencl()
        is_there = number is None and any(each.name == name for each in devices())
        self.device = find_device(name if is_there else "", number)
        self.index = np.dtype(f"int{program.plan.index_bits}")
        handle, options = self.device.handle, ["-cl-std=CL1.2", "-w"]
        if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        launched = (step.kernel for step in actions(program.plan.steps) if isinstance(step, Launch))
        self.entries = {kernel: entry_name(kernel) for kernel in launched}
        if self.device.kind == "simulator":
            # Oclgrind widens a vector of true bits to 255s, which only its optimiser asks it to do.
            options.append("-cl-opt-disable")
            # It also charges a kernel with the local memory of all whose names start with its own.
            options += [f"-D{entry}={entry}__end" for entry in self.entries.values()]
            self.entries = {kernel: f"{entry}__end" for kernel, entry in self.entries.items()}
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
            timing = 0 if self.timeline is None else cl.command_queue_properties.PROFILING_ENABLE
            return _Queue(self, cl.CommandQueue(self.context, properties=timing))


class _Queue:
    def __init__(self, driver: OpenClDriver, queue: Any) -> None:
        self._driver, self._queue = driver, queue
        self._events: list[Any] = []  # pyopencl would wait for one that was dropped
        self._kernels: dict[str, Any] = {}
        self._launched: list[tuple[Dispatch, Any]] = []

    def write(self, pointer: Pointer, data: Array) -> None:
        self._copy(pointer[0], data, dst_offset=pointer[1], is_blocking=False)

    def read(self, pointer: Pointer, data: Array) -> None:
        self._copy(data, pointer[0], src_offset=pointer[1], is_blocking=False)

    def _copy(self, target: Any, source: Any, **options: int) -> None:
        with driver_errors("copying"):
            self._events.append(pyopencl().enqueue_copy(self._queue, target, source, **options))

    def put(self, commands: Sequence[Command]) -> None:
        for command in commands:
            self._enqueuer(command, has_own_kernel=False)()

    def recorded(self, commands: Sequence[Command]) -> Callable[[], None]:
        """Each launch gets a kernel object of its own, which keeps its arguments. Making one takes
        as long as fifty launches, so the iterations of a loop share one."""
        launches = [id(each.launch) if isinstance(each, Dispatch) else None for each in commands]
        counts = Counter(launches)
        enqueuers = [
            self._enqueuer(command, has_own_kernel=counts[launch] == 1)
            for command, launch in zip(commands, launches, strict=True)
        ]

        def replay() -> None:
            for enqueue in enqueuers:
                enqueue()

        return replay

    def _shared_kernel(self, launch: Launch) -> Any:
        if launch.kernel not in self._kernels:
            self._kernels[launch.kernel] = self._new_kernel(launch)
        return self._kernels[launch.kernel]

    def _new_kernel(self, launch: Launch) -> Any:
        kernel = pyopencl().Kernel(self._driver.program, self._driver.entries[launch.kernel])
        kernel.set_scalar_arg_dtypes(
            [None, np.int64] * len(launch.buffers) + [self._driver.index] * len(launch.given)
        )
        self._driver.check_block(kernel, launch)
        return kernel

    def _enqueuer(self, command: Command, has_own_kernel: bool) -> Callable[[], None]:
        if isinstance(command, Move):
            (source, start), (target, end), size = command
            return partial(
                self._copy, target, source, src_offset=start, dst_offset=end, byte_count=size
            )
        cl, launch, arguments = pyopencl(), command.launch, list[Any]()
        for (buffer, offset), place in zip(command.pointers, launch.buffers, strict=True):
            arguments += [buffer, offset // place.element_bytes]
        with driver_errors(doing := f"launching {launch.kernel}"):
            kernel = self._new_kernel(launch) if has_own_kernel else self._shared_kernel(launch)
            if has_own_kernel:
                kernel.set_args(*arguments, *command.numbers)
        total = tuple(a * b for a, b in zip(command.blocks, command.threads, strict=True))

        def enqueue() -> None:
            try:
                if not has_own_kernel:
                    kernel.set_args(*arguments, *command.numbers)
                event = cl.enqueue_nd_range_kernel(self._queue, kernel, total, command.threads)
            except cl.Error as error:  # `driver_errors` would take as long as the launch
                raise failure(doing, error) from None
            if self._driver.timeline is not None:
                self._launched.append((command, event))

        return enqueue

    def finish(self) -> None:
        events, launched, self._events, self._launched = self._events, self._launched, [], []
        with driver_errors("running"):
            self._queue.finish()
            for event in events:
                event.wait()  # this is where a failed launch shows
            if (timeline := self._driver.timeline) is not None:
                timeline += (
                    Timed(dispatch, event.profile.start / 1e9, event.profile.end / 1e9)
                    for dispatch, event in launched
                )
