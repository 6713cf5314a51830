"""A process that checks cases, so that a crash or a hang is one more kind of failure."""

import faulthandler
import gc
import multiprocessing
import os
import sys
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path

SECONDS = 60


@dataclass(frozen=True)
class Failure:
    kind: str
    """A smaller case has the same fault only if this is the same."""
    message: str
    evidence: str | None = None


def _serve(connection, folder, prepare, arguments):
    tempfile.tempdir = folder  # a process that is killed removes nothing itself
    os.environ["STAIR_CACHE_BYTES"] = "0"
    gc.set_threshold(100_000)
    faulthandler.enable()
    if prepare:
        prepare(*arguments)
    while True:
        try:
            function, arguments = connection.recv()
        except (EOFError, KeyboardInterrupt):
            return
        faulthandler.dump_traceback_later(SECONDS - 1)
        try:
            result = function(*arguments)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [each for each in frames if each.name != "require"][-1]
            kind = f"{type(error).__name__} in {Path(last.filename).name}:{last.name}"
            if last.name == "apply":  # shrinking must not turn one pass's error into another's
                kind += f" of {str(error).partition(',')[0]}"
            result = Failure(kind, str(error), getattr(error, "evidence", None))
        faulthandler.cancel_dump_traceback_later()
        connection.send(result)


def _context():
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["stair.onnx_backend", "stair.pipelines.named", "fuzz.kinds"])
    return context


class Worker:
    def __init__(self, prepare=None, *arguments):
        self._process, self._start = None, (prepare, arguments)

    def call(self, function, *arguments):
        """The function's result, or a `Failure`."""
        if self._process is None:
            context = _context()
            self._connection, other = context.Pipe()
            self._folder = tempfile.TemporaryDirectory(prefix="stair-fuzz-")
            start = (other, self._folder.name, *self._start)
            self._process = context.Process(target=_serve, args=start, daemon=True)
            self._process.start()
            other.close()
        self._connection.send((function, arguments))
        try:
            if self._connection.poll(SECONDS):
                return self._connection.recv()
            failure = Failure("hang", f"no result in {SECONDS} s")
        except (EOFError, BrokenPipeError):
            self._process.join()
            failure = Failure("crash", f"the process ended with {self._process.exitcode}")
        self.close()
        return failure

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._folder.cleanup()
            self._process = None
