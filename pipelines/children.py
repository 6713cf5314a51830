"""A child process that runs one of Stair's functions, and talks to its parent through a pipe.

It is a new interpreter that never imports the user's `__main__`. So, unlike those of
`multiprocessing`, it can be started from any script, notebook, thread or daemonic process.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Sequence
from multiprocessing.connection import Pipe
from typing import IO

from ..dialects.core.interface.forks import no_fork


class Child:
    """It calls `serve` with the descriptors of its end of the pipe and of `files`.

    `prelude` is Python code to run before any import.
    """

    def __init__(
        self, serve: Callable[..., object], files: Sequence[IO[bytes]] = (), prelude: str = ""
    ) -> None:
        with no_fork():  # a forked process would keep the child's end open
            self.connection, theirs = Pipe()
            with theirs:
                descriptors = [theirs.fileno(), *(file.fileno() for file in files)]
                code = (
                    f"import sys; sys.path[:] = sys.argv[1:]\n{prelude}\n"
                    f"from {serve.__module__} import {serve.__name__} as serve\n"
                    f"serve(*{descriptors})"
                )
                self.process = subprocess.Popen(
                    [sys.executable, "-c", code, *map(str, sys.path)],
                    pass_fds=descriptors,
                    start_new_session=True,  # Ctrl-C is for its parent to handle
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()
