"""Linking object files, which is the one thing that llvmlite can't do."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...dialects.core.errors import Error, os_errors
from ...dialects.core.interface.forks import no_fork
from ..runtime.native import Processor, host_processor
from ..runtime.system.coff import link
from ..runtime.system.dll import dll
from ..runtime.system.systems import MACOS, WINDOWS

OLDEST_LLD = 15
"""Earlier ones reject AMD's code objects of version 5."""
_NAMES = [*(f"ld.lld-{version}" for version in range(30, 9, -1)), "ld.lld"]
_ADVICE = f"install LLVM's linker, version {OLDEST_LLD} or later, such as Debian's package lld-22"

_LIB_SYSTEM = b"""--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ arm64-macos ]
    symbols: [ dyld_stub_binder ]
...
"""
"""A stand-in for Apple's SDK. macOS refuses a library that does not name this one."""


def _run(*command: str | Path) -> str:
    with os_errors(command[0]), no_fork():  # a forked child would keep its pipes open
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    if done.returncode:
        raise Error(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def find_lld() -> str:
    """Never the plain `lld`, which is only a driver that refuses to run under that name."""
    too_old: list[str] = []
    for path in filter(None, map(shutil.which, _NAMES)):
        version = re.search(r"LLD (\d+)", _run(path, "--version"))
        if version and int(version[1]) >= OLDEST_LLD:
            return path
        too_old.append(path)
    raise Error(
        f"{too_old[0]} is too old: {_ADVICE}" if too_old else f"there is no ld.lld: {_ADVICE}"
    )


def link_shared(code: bytes, processor: Processor) -> bytes:
    """For this machine the C compiler links, if there is one, since it knows where libc is."""
    if processor.system == WINDOWS.name:
        return dll(link([code]), WINDOWS.shared_library)
    host = host_processor()
    is_native = (processor.architecture, processor.system) == (host.architecture, host.system)
    compiler = shutil.which("cc") if is_native else None
    if processor.system == MACOS.name:
        return _link_for_macos(code, compiler)
    libraries = ["-lm", "-lpthread"] if compiler else []
    return _link([code], [compiler or find_lld(), "-shared"], libraries)


def _link_for_macos(code: bytes, compiler: str | None) -> bytes:
    """Both linkers sign the library, without which Apple silicon would not load it."""
    name = ["-install_name", f"@rpath/{MACOS.shared_library}"]
    if compiler:
        return _link([code], [compiler, "-dynamiclib"], name)
    platform = ["-arch", "arm64", "-platform_version", "macos", "12.0", "12.0"]
    command = [find_lld(), "-flavor", "darwin", "-dylib", *platform]
    return _link([code, _LIB_SYSTEM], command, [*name, "-undefined", "dynamic_lookup"])


def link_wasm(objects: Sequence[bytes]) -> bytes:
    return _link(objects, [find_lld(), "-flavor", "wasm", "--no-entry", "--strip-all"], [])


def _link(objects: Sequence[bytes], command: list[str], options: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        sources = [Path(folder, f"model{number}.o") for number in range(len(objects))]
        for source, code in zip(sources, objects, strict=True):
            source.write_bytes(code)
        _run(*command, *sources, "-o", result := Path(folder, "model"), *options)
        return result.read_bytes()
