"""The file that `enable_profiling` asks for, in Chrome's trace format."""

from __future__ import annotations

import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from ...dialects.core.errors import os_errors


class Trace:
    def __init__(self, prefix: str) -> None:
        self.started_ns, self._origin = time.time_ns(), time.perf_counter_ns()
        moment = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.started_ns // 10**6 % 1000:03}"
        self._path = Path(f"{prefix}_{moment}.json")
        self._events: list[dict[str, Any]] = []

    def now(self) -> int:
        """In microseconds."""
        return (time.perf_counter_ns() - self._origin) // 1000

    def record(self, name: str, start: int) -> None:
        where = {"cat": "Session", "pid": os.getpid(), "tid": threading.get_native_id()}
        when = {"ph": "X", "ts": start, "dur": self.now() - start}
        self._events.append({"name": name, **where, **when, "args": {}})

    def write(self) -> str:
        with os_errors(self._path):
            self._path.write_text(json.dumps(self._events))
        return str(self._path)
