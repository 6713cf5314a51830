"""Replacing files, and the folders that are the user's own."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

MAPPING_BLOCKS_REPLACING = sys.platform == "win32"
"""Whether a file can be neither replaced nor deleted while some process has it mapped."""

_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6) if sys.platform == "win32" else ()


def replace(draft: Path, target: Path) -> None:
    """Windows refuses while either is open, as it briefly is in a reader or a virus scanner."""
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(seconds)
    os.replace(draft, target)


def open_like(old: Path, draft: Path) -> BinaryIO:
    """A new file with the mode and, if that is allowed, the owner of the one that it replaces.
    On Windows it gets the rights of its folder."""
    if sys.platform == "win32" or not old.is_file():
        return draft.open("wb")
    draft.touch(0o600)  # until it has the old mode, no one else may open it
    file, facts = draft.open("wb"), old.stat()
    for owner in (-1, facts.st_uid):
        with suppress(OSError):
            os.chown(draft, owner, facts.st_gid)
    with suppress(OSError):  # some file systems have no modes
        shutil.copymode(old, draft)
    return file


def cache_folder() -> Path:
    return platformdirs.user_cache_path("stair", appauthor=False)


def lock_file(name: str) -> Path:
    """One that all of this user's processes agree on. Windows gives each user a folder apart."""
    user = "" if sys.platform == "win32" else f"-{os.getuid()}"
    return Path(tempfile.gettempdir(), f"stair-{name}{user}.lock")
