"""NVIDIA's driver interface and AMD's HIP, which have the same calls under other names."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, ClassVar

from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import import_whole
from ...dialects.core.limits import MAX_BLOCKS, require_at_most

CUDA, ROCM = "cuda", "rocm"


class Vendor(ABC):
    """The first GPU that the driver shows. Each call gives a status, and then its results."""

    title: ClassVar[str]
    extra: ClassVar[str]
    binding: ClassVar[str]
    prefix: ClassVar[str]
    other_names: ClassVar[Mapping[str, str]] = {}
    max_threads: ClassVar[int | None] = None
    """The most threads of a whole grid along one dimension, if there is a limit."""

    def __init__(self) -> None:
        try:
            self._api: Any = import_whole(self.binding)
        except ImportError:
            raise Error(
                f"{self.title} needs its bindings: "
                f"in Stair's folder, run pip install '.[{self.extra}]'"
            ) from None
        self._process = os.getpid()
        try:
            self.call("Init", 0)
            count = self.call("DeviceGetCount")
        except (RuntimeError, Error) as error:  # the bindings raise the first without a driver
            raise Error(f"there is no {self.title} device or driver: {error}") from None
        if not count:
            raise Error(f"there is no {self.title} device")

    def call(self, name: str, *arguments: Any) -> Any:
        if self._process != os.getpid():
            raise Error(f"{self.title} can't be used after fork: start processes with 'spawn'")
        function = self.prefix + self.other_names.get(name, name)
        status, *results = getattr(self._api, function)(*arguments)
        if status:
            raise Error(f"{self.title} failed in {function}: {status.name}")
        return results[0] if results else None

    @classmethod
    def check_grid(cls, blocks: Sequence[int], threads: Sequence[int]) -> None:
        for dim, count, size, most in zip("xyz", blocks, threads, MAX_BLOCKS, strict=True):
            what = f"along {dim}, a launch on {cls.title} has {{}}"
            require_at_most(count, most, f"{what} blocks")
            require_at_most(count * size, cls.max_threads or count * size, f"{what} threads")

    @abstractmethod
    def architecture(self) -> str: ...

    @abstractmethod
    def active(self) -> AbstractContextManager[None]:
        """Make the GPU this thread's current one, and afterwards restore what was."""


class _Cuda(Vendor):
    title, extra, binding, prefix = "CUDA", CUDA, "cuda.bindings.driver", "cu"

    def __init__(self) -> None:
        super().__init__()
        self._device, self._context = self.call("DeviceGet", 0), None

    def architecture(self) -> str:
        names = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
        attributes = (getattr(self._api.CUdevice_attribute, name) for name in names)
        return "sm_{}{}".format(
            *(self.call("DeviceGetAttribute", a, self._device) for a in attributes)
        )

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
    max_threads = 2**32 - 1
    other_names: ClassVar[Mapping[str, str]] = {
        "DeviceGetCount": "GetDeviceCount",
        "MemAlloc": "Malloc",
        "MemFree": "Free",
        "StreamCreate": "StreamCreateWithFlags",
        "LaunchKernel": "ModuleLaunchKernel",
    }

    def architecture(self) -> str:
        """Without what may follow it, as in gfx90a:xnack-. The code suits either setting."""
        return self.call("GetDeviceProperties", 0).gcnArchName.partition(":")[0]

    @contextmanager
    def active(self) -> Generator[None]:
        former = self.call("GetDevice")
        self.call("SetDevice", 0)
        try:
            yield
        finally:
            self.call("SetDevice", former)


VENDORS: dict[str, Callable[[], Vendor]] = {CUDA: cache(_Cuda), ROCM: cache(_Hip)}
