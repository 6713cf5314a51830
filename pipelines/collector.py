"""Pausing Python's garbage collector while compiling."""

import gc
import sys
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Generator[None]:
    """The IR is a great many long-lived objects. Scanning them takes a sixth of the time.

    The collector is the whole process's, so it is paused only if no other thread could tell.
    """
    pauses = gc.isenabled() and len(sys._current_frames()) == 1  # pyright: ignore[reportPrivateUsage]
    try:
        if pauses:
            gc.disable()
        yield
    finally:
        if pauses:
            gc.enable()
