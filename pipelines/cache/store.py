"""The compile cache: a folder of programs, from which those used longest ago are dropped.

It needs no lock. An entry appears by a rename, has a checksum, and is read whole. Whatever goes
wrong with it only costs a compilation.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from ...dialects.core.errors import Error
from ...targets.runtime import files
from ...targets.runtime.memory import aligned_bytes
from ...targets.runtime.programs import Program
from .fingerprints import of_file

DEFAULT_BYTES = 4 << 30
_ABANDONED_SECONDS = 3600
_OWN_NAMES = re.compile(r"[0-9a-f]{32}\.entry|\.[0-9a-f]{16}\.part")

Needs = Sequence[tuple[str, str | None]]
"""The external data that a program was made from: each file's name and fingerprint."""


def limit() -> int:
    text = os.environ.get("STAIR_CACHE_BYTES") or str(DEFAULT_BYTES)
    if not text.isdecimal():
        raise Error(f"STAIR_CACHE_BYTES must be a whole number, not {text!r}")
    return int(text)


def _folder() -> Path:
    return Path(os.environ.get("STAIR_CACHE_DIR") or platformdirs.user_cache_dir("stair"))


def fetch(key: str, model_folder: Path) -> Program | None:
    path = _folder() / f"{key}.entry"
    try:
        # Read, and not mapped: a model then runs from huge pages, as when it was compiled.
        with path.open("rb") as file:
            file.readinto((data := aligned_bytes(os.fstat(file.fileno()).st_size)).data)
        stored_key, program, needs = files.parse(data, str(path))
    except (OSError, Error, ValueError, TypeError):
        return None
    with suppress(OSError):
        _mark_used(path)
    fresh = all(of_file(model_folder / name) == held for name, held in needs)
    return program if fresh and stored_key == key else None


def store(key: str, program: Program, needs: Needs) -> None:
    chunks, folder = files.dump((key, program, needs)), _folder()
    if (room := limit() - sum(map(len, chunks))) >= 0:
        with suppress(OSError, Error):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _shrink(folder, room)
            files.write_atomically(path := folder / f"{key}.entry", chunks, durable=False)
            _mark_used(path)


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
