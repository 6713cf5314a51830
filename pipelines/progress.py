"""Telling the user how far a long job is: on a bar, and to the logger `stair`."""

from __future__ import annotations

import logging
import math
import sys
import time
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from ..dialects.core.interface.forks import no_fork

LOGGER = logging.getLogger("stair")

_LINE_SECONDS = 5
"""How often a stream that is no terminal gets a line, within one stage."""


class Stage:
    """A part of a job. It has `total` steps, if they can be counted."""

    def __init__(self, name: str, total: float | None, unit: str, is_shown: bool) -> None:
        self.name, self.note = name, ""
        self._total, self._unit, self._done = total, unit, 0.0
        self._bar = _bar(name, total, unit) if is_shown and is_terminal() else None
        self._next_line = 0 if is_shown and self._bar is None else math.inf
        self.show()

    def show(self, done: float | None = None, note: str | None = None) -> None:
        self._done = self._done if done is None else done
        self.note = self.note if note is None else note
        if self._bar is not None:
            self._bar.set_postfix_str(self.note, refresh=False)
            self._bar.update(self._done - self._bar.n)
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _LINE_SECONDS
            count = f" {self._done:.0f}/{self._total:.0f}{self._unit}" if self._total else ""
            print(f"{self.name}{count}{self.note and ', '}{self.note}", file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Progress:
    """`shown` puts it on standard error. None does so only if that is a terminal."""

    def __init__(self, shown: bool | None = False) -> None:
        self._is_shown = is_terminal() if shown is None else shown

    @contextmanager
    def stage(self, name: str, total: float | None = None, unit: str = "") -> Generator[Stage]:
        """When it ends it is logged, in a record that has a `stage`, `seconds` and a `note`."""
        start, stage = time.perf_counter(), Stage(name, total, unit, self._is_shown)
        try:
            yield stage
        finally:
            stage.close()
        seconds, note = time.perf_counter() - start, stage.note
        facts = {"stage": name, "seconds": seconds, "note": note}
        LOGGER.info("%s: %.2f s%s", name, seconds, note and f" ({note})", extra=facts)


def is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _bar(name: str, total: float | None, unit: str) -> Any:
    with no_fork():
        from tqdm import tqdm

    class Bar(tqdm):  # pyright: ignore[reportMissingTypeArgument]
        monitor_interval = 0  # its thread would keep `collector_paused` from pausing

    count = f" |{{bar:20}}| {{n:.0f}}/{{total:.0f}}{unit}" if total else ""
    form = f"{{desc}}{count}{{postfix}}"
    return Bar(desc=name, total=total, bar_format=form, leave=False, miniters=0)
