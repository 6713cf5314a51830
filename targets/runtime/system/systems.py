"""The operating systems that code can be compiled for, whichever one Stair itself runs on.

Native code reaches its system only through these functions, which the files `*.ll` here define:

    @system.start_thread(function, argument) -> a handle, or 0      @system.join_thread(handle)
    @system.init_monitor, .lock, .unlock, .wait and .wake_all       of 256 bytes that are zero
    @system.yield()                                                 lets another thread run
    @system.nanoseconds()                                           the time of day
    @system.allocate(alignment, bytes)                              bytes is a multiple of alignment
    @system.free(memory)                                            for that memory, or null
    @system.prefer_huge_pages(memory, bytes)
    @system.open(path) -> a FILE to read, or null
    @system.cores()                                                 how many are worth a thread
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class System:
    name: str
    triples: dict[str, str]
    """LLVM's triple for each architecture that has built-in targets."""
    sources: tuple[str, ...]
    object_file: str
    shared_library: str
    """What an exported model's files are called there."""

    def llvm_text(self) -> str:
        return "".join(Path(__file__).with_name(name).read_text("utf-8") for name in self.sources)


LINUX = System(
    "linux",
    {"x86_64": "x86_64-unknown-linux-gnu", "aarch64": "aarch64-unknown-linux-gnu"},
    ("posix.ll", "linux.ll"),
    "model.o",
    "libmodel.so",
)
MACOS = System(
    "macos",
    {"aarch64": "arm64-apple-macosx12.0.0"},  # the first version whose sysctl tells cores apart
    ("posix.ll", "macos.ll"),
    "model.o",
    "libmodel.dylib",
)
WINDOWS = System(
    "windows", {"x86_64": "x86_64-pc-windows-msvc"}, ("windows.ll",), "model.obj", "model.dll"
)
SYSTEMS = {system.name: system for system in (LINUX, MACOS, WINDOWS)}

_OTHER_NAMES = {"arm64": "aarch64", "darwin": "macos", "macosx": "macos"}


def architecture_in(triple: str) -> str:
    name = triple.partition("-")[0]
    return _OTHER_NAMES.get(name, name)


def system_in(triple: str) -> str:
    """The name of the operating system, without its version."""
    name = [*triple.split("-"), "", ""][2].rstrip("0123456789.")
    return _OTHER_NAMES.get(name, name)


def this_system() -> System:
    return {"darwin": MACOS, "win32": WINDOWS}.get(sys.platform, LINUX)


def system_of(triple: str) -> System:
    """Any system that is not in the table is taken to be like Linux."""
    return SYSTEMS.get(system_in(triple), LINUX)
