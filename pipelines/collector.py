"""Pausing Python's garbage collector while compiling."""

import gc
import sys
from collections.abc import Generator
from contextlib import contextmanager

from ..dialects.index.memo import forget_all

_YOUNG_OBJECTS = 10_000
"""They take a few megabytes. A small compilation has fewer, and leaves the collector alone."""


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
        free_recent_garbage()
    finally:
        if pauses:
            gc.enable()


def free_recent_garbage() -> None:
    """Free the IR that was made and dropped of late, while it is still in the processor's cache.

    Ops refer to each other in circles, so only the collector frees them. It takes several times as
    long once they have left the cache, and by then the next ops have had to take new memory.
    What is remembered of its indices goes too, or each later collection would scan that.
    """
    if gc.get_count()[0] > _YOUNG_OBJECTS:
        forget_all()
        gc.collect(0)
