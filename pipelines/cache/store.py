"""The compile cache: a folder of programs and one of kernels. Those used longest ago are dropped.

It needs no lock. An entry appears by a rename, has a checksum, and is read whole. Whatever goes
wrong with it only costs a compilation.
"""

from __future__ import annotations

import os
import re
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ...dialects.core.errors import Error
from ...targets.runtime import files
from ...targets.runtime.programs import Program
from ...targets.runtime.system.files import cache_folder
from .fingerprints import of_file

DEFAULT_BYTES = 4 << 30
_ABANDONED_SECONDS = 3600
_OWN_NAMES = re.compile(r"[0-9a-f]{32}\.entry|\.[0-9a-f]{16}\.part")
_KERNELS = "kernels"

Entry = Sequence[Any]

Needs = Sequence[tuple[str, str | None]]
"""The external data that a program was made from: each file's name and fingerprint."""


def limit() -> int:
    text = os.environ.get("STAIR_CACHE_BYTES") or str(DEFAULT_BYTES)
    if not text.isdecimal():
        raise Error(f"STAIR_CACHE_BYTES must be a whole number, not {text!r}")
    return int(text)


def _folder() -> Path:
    return Path(os.environ.get("STAIR_CACHE_DIR") or cache_folder())


def _kernel_limit() -> int:
    """Kernels have no weights, so this share holds some ten thousand by default."""
    return limit() // 32


def fetch(key: str, model_folder: Path) -> Program | None:
    if (entry := _read(_folder(), key)) is None:
        return None
    program, needs = entry
    return program if all(of_file(model_folder / name) == held for name, held in needs) else None


def store(key: str, program: Program, needs: Needs) -> None:
    _write(_folder(), {key: (program, needs)}, limit() - _kernel_limit())


def fetch_kernels(keys: Iterable[str]) -> dict[str, Entry]:
    folder, wanted = _folder() / _KERNELS, keys if _kernel_limit() else ()
    return {key: entry for key in wanted if (entry := _read(folder, key)) is not None}


def store_kernels(entries: Mapping[str, Entry]) -> None:
    if _kernel_limit():
        _write(_folder() / _KERNELS, entries, _kernel_limit())


def _read(folder: Path, key: str) -> Entry | None:
    path = folder / f"{key}.entry"
    try:
        # Read, and not mapped: a model then runs from huge pages, as when it was compiled.
        stored_key, *entry = files.parse(files.read_aligned(path), str(path))
    except (OSError, Error, ValueError, TypeError):
        return None
    with suppress(OSError):
        _mark_used(path)
    return entry if stored_key == key else None


def _write(folder: Path, entries: Mapping[str, Entry], room: int) -> None:
    """Those that don't fit in `room` bytes are left out."""
    fitting: dict[Path, list[files.Chunk]] = {}
    for key, entry in entries.items():
        chunks = files.dump((key, *entry))
        if (size := sum(map(len, chunks))) <= room:
            fitting[folder / f"{key}.entry"], room = chunks, room - size
    try:
        for each in (_folder(), folder):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        _shrink(folder, room)
        files.write_together(fitting, durable=False)
        for path in fitting:
            _mark_used(path)
    except (OSError, Error):
        _warn_of_no_cache(_folder())


@cache
def _warn_of_no_cache(folder: Path) -> None:
    message = f"compiled models are not cached, since {folder} can't be written"
    warnings.warn(f"{message}: set STAIR_CACHE_DIR, or STAIR_CACHE_BYTES=0", stacklevel=1)


def _mark_used(path: Path) -> None:
    """The file system's own clock ticks only every few milliseconds, and so gives ties."""
    os.utime(path, ns=(now := time.time_ns(), now))


def _shrink(folder: Path, room: int) -> None:
    """Also drop what a killed process left half written. Others' files are left alone."""
    entries: list[tuple[float, int, str]] = []
    for entry in os.scandir(folder):
        with suppress(OSError):
            if _OWN_NAMES.fullmatch(entry.name):
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    for used, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0 or (path.endswith(".part") and used < time.time() - _ABANDONED_SECONDS):
            with suppress(OSError):
                os.unlink(path)
