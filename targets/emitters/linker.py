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

OLDEST_LLD = 15
"""Earlier ones reject AMD's code objects of version 5."""
_NAMES = [*(f"ld.lld-{version}" for version in range(30, 9, -1)), "ld.lld"]
_ADVICE = f"install LLVM's linker, version {OLDEST_LLD} or later, such as Debian's package lld-22"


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
    host = host_processor()
    is_native = (processor.architecture, processor.system) == (host.architecture, host.system)
    compiler = shutil.which("cc") if is_native else None
    libraries = ["-lm", "-lpthread"] if compiler else []
    return _link([code], [compiler or find_lld(), "-shared"], libraries)


def link_wasm(objects: Sequence[bytes]) -> bytes:
    return _link(objects, [find_lld(), "-flavor", "wasm", "--no-entry", "--strip-all"], [])


def _link(objects: Sequence[bytes], command: list[str], libraries: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        sources = [Path(folder, f"model{number}.o") for number in range(len(objects))]
        for source, code in zip(sources, objects, strict=True):
            source.write_bytes(code)
        _run(*command, *sources, "-o", result := Path(folder, "model"), *libraries)
        return result.read_bytes()
