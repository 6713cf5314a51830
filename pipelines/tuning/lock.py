"""The lock that keeps a timing apart from the tuner's other work on the same machine."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import ReadWriteLock


@contextmanager
def machine_lock(exclusive: bool) -> Generator[None]:
    """All of a user's tuners on a machine may build at once, but one that times has it alone."""
    path = Path(tempfile.gettempdir(), f"stair-timing-{os.getuid()}.lock")
    with (
        closing(ReadWriteLock(path, is_singleton=False)) as lock,
        lock.write_lock() if exclusive else lock.read_lock(),
    ):
        yield
