"""The lock that keeps a timing apart from the tuner's other work on the same machine."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing, contextmanager

from filelock import ReadWriteLock

from ...targets.runtime.system.files import lock_file


@contextmanager
def machine_lock(exclusive: bool) -> Generator[None]:
    """All of a user's tuners on a machine may build at once, but one that times has it alone."""
    with (
        closing(ReadWriteLock(lock_file("timing"), is_singleton=False)) as lock,
        lock.write_lock() if exclusive else lock.read_lock(),
    ):
        yield
