"""NVIDIA's driver interface and AMD's HIP, which have the same calls under other names."""

from __future__ import annotations

import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any, ClassVar

from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import import_whole
from ...dialects.core.limits import MAX_BLOCKS, require_at_most
from .drivers import require_device
from .extras import how_to_install

CUDA, ROCM = "cuda", "rocm"


class DriverError(Error):
    """After some of these, such as a kernel's stray access, the process can't use the GPU again."""


class Vendor(ABC):
    """A GPU, by its number among those that the driver shows."""

    title: ClassVar[str]
    extra: ClassVar[str]
    binding: ClassVar[str]
    prefix: ClassVar[str]
    other_names: ClassVar[Mapping[str, str]] = {}
    attributes: ClassVar[Mapping[str, str]]
    """The device attribute that tells each of these fields of a target's record."""
    memory_attributes: ClassVar[tuple[str, str]]
    """Those of the memory's clock, in kHz, and of the width of its bus, in bits."""
    dlpack_type: ClassVar[int]
    default_stream: ClassVar[int]
    """The handle of the stream that libraries use unless told otherwise, also in DLPack."""
    max_threads: ClassVar[int | None] = None
    """The most threads of a whole grid along one dimension, if there is a limit."""

    def __init__(self, number: int) -> None:
        self.number = number
        try:
            self._api: Any = import_whole(self.binding)
        except ImportError:
            raise Error(f"{self.title} needs its bindings: {how_to_install(self.extra)}") from None
        self._process = os.getpid()
        try:
            self.call("Init", 0)
            self.count: int = self.call("DeviceGetCount")
        except (RuntimeError, Error) as error:  # the bindings raise the first without a driver
            raise Error(f"there is no {self.title} device or driver: {error}") from None
        if not self.count:
            raise Error(f"there is no {self.title} device")
        require_device(number, self.count, self.title)

    def call(self, name: str, *arguments: Any) -> Any:
        """The bindings give a status, and then the results."""
        if self._process != os.getpid():
            raise Error(f"{self.title} can't be used after fork: start processes with 'spawn'")
        function = self.prefix + self.other_names.get(name, name)
        status, *results = getattr(self._api, function)(*arguments)
        if status:
            raise DriverError(f"{self.title} failed in {function}: {status.name}")
        return results[0] if results else None

    def release_with(self, owner: object, function: str, handle: Any) -> None:
        """Release the handle when its owner is collected."""
        weakref.finalize(owner, self._release, function, handle).atexit = False

    def _release(self, function: str, handle: Any) -> None:
        with suppress(Error), self.active():
            self.call(function, handle)

    @classmethod
    def check_grid(cls, blocks: Sequence[int], threads: Sequence[int]) -> None:
        for dim, count, size, most in zip("xyz", blocks, threads, MAX_BLOCKS, strict=True):
            what = f"along {dim}, a launch on {cls.title} has {{}}"
            require_at_most(count, most, f"{what} blocks")
            require_at_most(count * size, cls.max_threads or count * size, f"{what} threads")

    def facts(self) -> dict[str, int]:
        """Fields of the target's record, without those that this driver does not tell."""

        def told(name: str) -> int:
            try:
                return self._attribute(name)
            except Error:
                return 0

        facts = {field: told(name) for field, name in self.attributes.items()}
        kilohertz, bits = map(told, self.memory_attributes)
        facts["bandwidth"] = kilohertz * self._transfers_per_clock() * bits // (8 * 10**6)
        return {field: value for field, value in facts.items() if value > 0}

    def _transfers_per_clock(self) -> int:
        return 2

    @abstractmethod
    def _attribute(self, name: str) -> int: ...

    @abstractmethod
    def architecture(self) -> str: ...

    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def begin_capture(self, stream: Any) -> None:
        """In the relaxed mode: a thread that captures may collect garbage, which frees memory."""

    @abstractmethod
    def active(self) -> AbstractContextManager[None]:
        """Make the GPU this thread's current one, and afterwards restore what was."""


class _Cuda(Vendor):
    title, extra, binding, prefix = "CUDA", CUDA, "cuda.bindings.driver", "cu"
    attributes: ClassVar[Mapping[str, str]] = {
        "compute_units": "MULTIPROCESSOR_COUNT",
        "warp": "WARP_SIZE",
        "unit_threads": "MAX_THREADS_PER_MULTIPROCESSOR",
        "unit_blocks": "MAX_BLOCKS_PER_MULTIPROCESSOR",
        "unit_registers": "MAX_REGISTERS_PER_MULTIPROCESSOR",
        "unit_local_bytes": "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
    }
    memory_attributes = "MEMORY_CLOCK_RATE", "GLOBAL_MEMORY_BUS_WIDTH"

    dlpack_type, default_stream = 2, 1

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._device, self._context = self.call("DeviceGet", number), None

    def name(self) -> str:
        return self.call("DeviceGetName", 256, self._device).partition(b"\0")[0].decode()

    def begin_capture(self, stream: Any) -> None:
        mode = self._api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        self.call("StreamBeginCapture", stream, mode)

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return self.call("DeviceGetAttribute", attribute, self._device)

    def architecture(self) -> str:
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{x}") for x in ("MAJOR", "MINOR"))
        return f"sm_{major}{minor}"

    @contextmanager
    def active(self) -> Generator[None]:
        if self._context is None:  # the primary one, which other libraries share
            self._context = self.call("DevicePrimaryCtxRetain", self._device)
        self.call("CtxPushCurrent", self._context)
        try:
            yield
        finally:
            self.call("CtxPopCurrent")


class _Hip(Vendor):
    title, extra, binding, prefix = "ROCm", ROCM, "rocm.bindings.hip", "hip"
    dlpack_type, default_stream = 10, 0
    max_threads = 2**32 - 1
    other_names: ClassVar[Mapping[str, str]] = {
        "DeviceGetCount": "GetDeviceCount",
        "MemAlloc": "Malloc",
        "MemFree": "Free",
        "MemHostAlloc": "HostMalloc",
        "MemFreeHost": "HostFree",
        "StreamCreate": "StreamCreateWithFlags",
        "EventCreate": "EventCreateWithFlags",
        "GraphInstantiate": "GraphInstantiateWithFlags",
        "LaunchKernel": "ModuleLaunchKernel",
    }
    # The code object decides the warp. HIP does not know how many blocks a unit holds: it divides
    # the unit's threads by a number that has changed between its versions.
    attributes: ClassVar[Mapping[str, str]] = {
        "compute_units": "MultiprocessorCount",
        "unit_threads": "MaxThreadsPerMultiProcessor",
        "unit_registers": "MaxRegistersPerMultiprocessor",
        "unit_local_bytes": "MaxSharedMemoryPerMultiprocessor",
    }
    memory_attributes = "MemoryClockRate", "MemoryBusWidth"

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._api.hipDeviceAttribute_t, f"hipDeviceAttribute{name}")
        return self.call("DeviceGetAttribute", attribute, self.number)

    def _transfers_per_clock(self) -> int:
        """HIP gives the memory controller's clock, and not the kind of memory."""
        if (architecture := self.architecture()) in ("gfx942", "gfx950"):
            return 4  # HBM3
        has_gddr6 = architecture.startswith(("gfx10", "gfx11", "gfx120"))
        return 16 if has_gddr6 and not self._properties().integrated else 2

    def architecture(self) -> str:
        """Without what may follow it, as in gfx90a:xnack-. The code suits either setting."""
        return self._properties().gcnArchName.partition(":")[0]

    def name(self) -> str:
        return self._properties().name

    def _properties(self) -> Any:
        return self.call("GetDeviceProperties", self.number)

    def begin_capture(self, stream: Any) -> None:
        mode = self._api.hipStreamCaptureMode.hipStreamCaptureModeRelaxed
        self.call("StreamBeginCapture", stream, mode)

    @contextmanager
    def active(self) -> Generator[None]:
        former = self.call("GetDevice")
        self.call("SetDevice", self.number)
        try:
            yield
        finally:
            self.call("SetDevice", former)


VENDORS: dict[str, Callable[[int], Vendor]] = {CUDA: cache(_Cuda), ROCM: cache(_Hip)}
