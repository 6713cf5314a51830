"""Finding OpenCL devices, and what a compiler needs to know of each."""

from __future__ import annotations

import atexit
import ctypes
import os
import shutil
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import platformdirs

from ...dialects.core.errors import Error, InputError
from .drivers import require_device
from .extras import import_extra
from .system.loading import library_behind

NO_DRIVER = (
    "there is no OpenCL device: install your GPU's OpenCL driver, or, to run on the CPU, PoCL "
    '(pip install "pyopencl[pocl]", or Debian\'s pocl-opencl-icd)'
)
_OLD_POCL = (
    "this PoCL is older than the processor, and can build nothing for it: install another, such as "
    "Debian's pocl-opencl-icd"
)
_SUB_GROUP_SIZES_INTEL = 0x4108
_KINDS = ("GPU", "accelerator", "CPU", "simulator")
"""In the order of preference."""


@cache
def _loaded() -> tuple[Any, int]:
    try:
        tempfile.TemporaryFile(dir=platformdirs.user_cache_dir(ensure_exists=True)).close()
    except OSError:  # pyopencl raises where it can't write its caches, and PoCL hides its device
        os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
        if "POCL_CACHE_DIR" not in os.environ:
            os.environ["POCL_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="stair-pocl-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return import_extra("pyopencl", "opencl"), os.getpid()  # it is slow to import


def pyopencl() -> Any:
    module, process = _loaded()
    if process != os.getpid():  # the drivers' threads are gone, so any call might hang
        raise Error("OpenCL can't be used after fork: start processes with the method 'spawn'")
    return module


def failure(doing: str, error: Exception) -> Error:
    cause = _OLD_POCL if "unknown target CPU" in str(error) else error
    return Error(f"OpenCL failed while {doing}: {cause}")


@contextmanager
def driver_errors(doing: str) -> Generator[None]:
    try:
        yield
    except pyopencl().Error as error:
        raise failure(doing, error) from None


@dataclass(frozen=True)
class Device:
    name: str
    platform: str
    kind: str
    handle: Any = field(compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.name} ({self.platform})"

    def subgroup_sizes(self) -> list[int]:
        """Those that Intel's extension lets a kernel ask for. pyopencl does not know the query, so
        it goes to the loader that pyopencl is linked with."""
        loader = library_behind(pyopencl()._cl.__file__, "OpenCL")
        sizes = (ctypes.c_size_t * self.handle.max_work_group_size)()
        device = ctypes.c_void_p(self.handle.int_ptr)
        room = ctypes.c_size_t(ctypes.sizeof(sizes))
        failed = loader.clGetDeviceInfo(device, _SUB_GROUP_SIZES_INTEL, room, sizes, None)
        return [] if failed else [size for size in sizes if size]


@cache
def devices() -> tuple[Device, ...]:
    """The default one first."""
    cl = pyopencl()
    found: list[Device] = []
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # this is how the loader says that there are none
        platforms = ()
    with driver_errors("listing the devices"):
        for platform in platforms:
            for handle in platform.get_devices():
                types = (cl.device_type.GPU, cl.device_type.ACCELERATOR, cl.device_type.CPU)
                kinds = [k for k, bit in zip(_KINDS, types, strict=False) if handle.type & bit]
                # Only a simulator, such as Oclgrind, claims to be several kinds of device.
                kind = kinds[0] if len(kinds) == 1 else "simulator"
                if handle.available and handle.compiler_available:
                    found.append(Device(handle.name.strip(), platform.name.strip(), kind, handle))
    # Among GPUs, one with memory of its own comes before an integrated one.
    return tuple(sorted(found, key=lambda d: (_KINDS.index(d.kind), d.handle.host_unified_memory)))


def find_device(part_of_name: str = "", number: int | None = None) -> Device:
    """The first device whose name, or whose platform's, holds the text in any case. With a number,
    it must be the one at that place in `devices`."""
    if not devices():
        raise Error(NO_DRIVER)
    exact = [each for each in devices() if each.name == part_of_name]
    found = exact or [each for each in devices() if part_of_name.lower() in str(each).lower()]
    if not found:
        listed = ", ".join(map(str, devices()))
        raise Error(f"no OpenCL device is named {part_of_name!r}; there is {listed}")
    if number is None:
        return found[0]
    require_device(number, len(devices()), "OpenCL")
    if part_of_name.lower() not in str(device := devices()[number]).lower():
        raise InputError(f"the OpenCL device {number} is {device}, and not {part_of_name!r}")
    return device
