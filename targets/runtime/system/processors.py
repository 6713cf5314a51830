"""What the system tells of this machine's processor, beyond what LLVM finds out by itself."""

from __future__ import annotations

import ctypes
import platform
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

APPLE_FEATURES = {
    "lse": "hw.optional.arm.FEAT_LSE",
    "fullfp16": "hw.optional.arm.FEAT_FP16",
    "dotprod": "hw.optional.arm.FEAT_DotProd",
    "i8mm": "hw.optional.arm.FEAT_I8MM",
    "bf16": "hw.optional.arm.FEAT_BF16",
}
"""The name in macOS's sysctl for each of LLVM's features that Stair's code may use."""

HWCAPS = {
    16: {"lse": 8, "fullfp16": 10, "dotprod": 20, "sve": 22},
    26: {"sve2": 1, "i8mm": 13, "bf16": 14},
}
"""For Linux's AT_HWCAP and AT_HWCAP2 on Arm, the bit of each feature."""

_WINDOWS_RELATION = struct.Struct("<8xI4xBxHII4x")
"""Of a SYSTEM_LOGICAL_PROCESSOR_INFORMATION: its kind, and a cache's level, line, size and type."""
_RELATION_CACHE, _INSTRUCTION_CACHE = 2, 1


@dataclass(frozen=True)
class Caches:
    """One core's data caches, in bytes. What the system does not tell is 0."""

    l1_bytes: int
    l2_bytes: int


def reported_features() -> list[str]:
    """Of an Arm processor's features, LLVM finds none on macOS, and no dot products on Linux."""
    if sys.platform == "linux" and platform.machine() == "aarch64":
        getauxval = ctypes.CDLL(None).getauxval
        getauxval.argtypes, getauxval.restype = [ctypes.c_ulong], ctypes.c_ulong
        found = ((getauxval(entry), bits) for entry, bits in HWCAPS.items())
        return [name for word, bits in found for name, bit in bits.items() if word >> bit & 1]
    if sys.platform != "darwin":
        return []
    return [feature for feature, name in APPLE_FEATURES.items() if sysctl(name)]


def data_caches() -> Caches:
    if sys.platform == "win32":
        relations, size = ctypes.create_string_buffer(1 << 16), ctypes.c_uint32(1 << 16)
        is_told = ctypes.windll.kernel32.GetLogicalProcessorInformation(
            relations, ctypes.byref(size)
        )
        return windows_caches(relations.raw[: size.value] if is_told else b"")
    return _apple_caches() if sys.platform == "darwin" else _linux_caches()


def sysctl(name: str) -> int:
    """It is 0 for an unknown name. A value of 4 bytes fills the low half."""
    value, size = ctypes.c_int64(0), ctypes.c_size_t(8)
    ctypes.CDLL(None).sysctlbyname(
        name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0)
    )
    return value.value


def _apple_caches() -> Caches:
    """Names without a performance level describe the slowest cores. A cluster shares its L2."""
    l1, l2, sharing = (
        sysctl(f"hw.perflevel0.{name}") for name in ("l1dcachesize", "l2cachesize", "cpusperl2")
    )
    return Caches(l1, l2 // max(sharing, 1))


def _linux_caches() -> Caches:
    sizes: dict[str, int] = {}
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        files = [folder / name for name in ("level", "type", "size")]
        if all(file.exists() for file in files):
            level, kind, size = (file.read_text("ascii").strip() for file in files)
            if kind != "Instruction" and level in ("1", "2"):
                sizes[level] = int(size.rstrip("K")) * 1024
    return Caches(sizes.get("1", 0), sizes.get("2", 0))


def windows_caches(relations: bytes) -> Caches:
    """Those of the first core, which on a processor with two kinds is of the faster one."""
    sizes: dict[int, int] = {}
    for relation, level, _, size, kind in _WINDOWS_RELATION.iter_unpack(relations):
        if relation == _RELATION_CACHE and kind != _INSTRUCTION_CACHE:
            sizes.setdefault(level, size)
    return Caches(sizes.get(1, 0), sizes.get(2, 0))
