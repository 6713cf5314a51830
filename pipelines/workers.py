"""Worker processes that share a list of tasks with the process that started them.

The tasks lie in one file, and their numbers in another. All processes share the second file's
offset, so each takes its next task by reading a number, and none waits for another to hand it one.
"""

from __future__ import annotations

import mmap
import os
import pickle
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait
from tempfile import TemporaryFile
from typing import IO, Any, Self

from ..dialects.core.errors import Error, os_errors
from ..dialects.core.interface.forks import cached_property
from ..targets.runtime.system.children import Child, Connection
from .progress import LOGGER

Task = Callable[[], bytes]
"""It must be something that `pickle` can store."""

_NUMBER = struct.Struct("<Q")


class _Worker(Child):
    def __init__(self, prepare: Callable[[], object], files: Sequence[IO[bytes]]) -> None:
        prelude = f"from {prepare.__module__} import {prepare.__name__} as prepare; prepare()"
        super().__init__(serve, files, f"import gc; gc.disable(); {prelude}")
        self.has_started = False


class Workers(ExitStack):
    """They end with the `with` block. Each calls `prepare` as it starts, to load what it needs."""

    def __init__(self, prepare: Callable[[], object]) -> None:
        super().__init__()
        self._prepare, self._workers = prepare, dict[Any, _Worker]()

    def __enter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._workers)

    @cached_property
    def _files(self) -> list[IO[bytes]]:
        return [self.enter_context(TemporaryFile()) for _ in ("tasks", "numbers")]

    def start(self, count: int) -> None:
        """Have so many, if they can be had. An application that embeds Python may have none."""
        with suppress(OSError):
            while len(self) < count and sys.executable and not getattr(sys, "frozen", False):
                self.callback((worker := _Worker(self._prepare, self._files)).stop)
                self._workers[worker.connection] = worker

    def share(self, tasks: Sequence[Task]) -> Iterator[tuple[int, bytes | None]]:
        """Give each task's number once, with a worker's result. Where that is None, the caller is
        to do the task: either it is the caller's turn, or the task raised an exception, which the
        caller will now see for itself. It can be called only once."""
        if not self._workers:
            yield from ((number, None) for number in range(len(tasks)))
            return
        self._hand_out(tasks)
        for _ in tasks:
            while not (result := self._receive(timeout=0) or self._take() or self._receive(None)):
                pass
            yield result

    def _hand_out(self, tasks: Sequence[Task]) -> None:
        contents = pickle.dumps(tasks), b"".join(map(_NUMBER.pack, range(len(tasks))))
        with os_errors("a temporary file"):
            for file, content in zip(self._files, contents, strict=True):
                file.write(content)
                file.flush()
                os.lseek(file.fileno(), 0, os.SEEK_SET)
        for connection in self._workers:
            with suppress(OSError):  # `_receive` will find that it has ended
                connection.send(len(contents[0]))

    def _take(self) -> tuple[int, None] | None:
        number = _next_number(self._files[1].fileno())
        return None if number is None else (number, None)

    def _receive(self, timeout: float | None) -> tuple[int, bytes | None] | None:
        for connection in wait(list(self._workers), timeout):
            worker = self._workers[connection]
            try:
                message, worker.has_started = worker.connection.recv(), True
                return message
            except (EOFError, OSError):
                status = self._workers.pop(connection).process.wait()
            if worker.has_started or status < 0:
                how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
                advice = "if memory ran out, set STAIR_WORKERS to fewer, or to 0"
                raise Error(f"a worker process {how} while compiling; {advice}")
            LOGGER.warning("a worker process could not import Stair, so compiling takes longer")
        return None


def _next_number(descriptor: int) -> int | None:
    data = os.read(descriptor, _NUMBER.size)
    return _NUMBER.unpack(data)[0] if data else None


def serve(connection: Connection, tasks_file: int, numbers_file: int) -> None:
    """A worker's life. It says that it has started, and then waits for the tasks."""
    connection.send(None)
    # Mapped, since reading would move the offset that all workers share.
    with mmap.mmap(tasks_file, connection.recv(), access=mmap.ACCESS_READ) as data:
        tasks: Sequence[Task] = pickle.loads(data)
    while (number := _next_number(numbers_file)) is not None:
        result = None
        with suppress(Exception):
            result = tasks[number]()
        connection.send((number, result))
    connection.poll(None)  # to end now would look like a crash
