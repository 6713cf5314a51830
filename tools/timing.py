"""Timing a function, and the stages of a compilation."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

from ..pipelines.progress import LOGGER


def time_calls(function: Callable[[], object], seconds: float, at_least: int = 1) -> list[float]:
    """How long each call takes, after one to warm up, for about `seconds` in all."""
    function()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < at_least or time.perf_counter() < end:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return times


@contextmanager
def logged_stages() -> Generator[list[logging.LogRecord]]:
    """A list that gets what Stair logs within the block."""
    handler, level = BufferingHandler(sys.maxsize), LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        yield handler.buffer
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
