"""A child process that runs one of Stair's functions, and talks to its parent through a pipe.

It is a new interpreter that never imports the user's `__main__`. So, unlike those of
`multiprocessing`, it can be started from any script, notebook, thread or daemonic process.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import IO, Any

from ....dialects.core.interface.forks import import_whole, no_fork

if sys.platform == "win32":
    import msvcrt
    from multiprocessing.connection import PipeConnection as Connection

    def _handle_of(file: IO[bytes]) -> int:
        return msvcrt.get_osfhandle(file.fileno())

    def _descriptor_of(handle: int) -> int:
        return msvcrt.open_osfhandle(handle, os.O_RDONLY)

    def _options(handles: list[int]) -> dict[str, Any]:
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        options: dict[str, Any] = {
            "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW,
        }
        # A virtual environment's Python only launches the real one, which `kill` must reach. This
        # goes around it as `multiprocessing` does.
        if sys.prefix != sys.base_prefix:
            options["executable"] = vars(sys)["_base_executable"]
            options["env"] = os.environ | {"__PYVENV_LAUNCHER__": sys.executable}
        return options

else:
    from multiprocessing.connection import Connection as Connection

    def _handle_of(file: IO[bytes]) -> int:
        return file.fileno()

    def _descriptor_of(handle: int) -> int:
        return handle

    def _options(handles: list[int]) -> dict[str, Any]:
        return {"pass_fds": handles, "start_new_session": True}


__all__ = ["Child", "Connection", "kill_group"]


class Child:
    """It calls `serve` with its end of the pipe, and with descriptors of `files` that share their
    offsets with the parent's. Ctrl-C does not reach it, since that is for the parent to handle.

    `prelude` is Python code to run before any import.
    """

    def __init__(
        self, serve: Callable[..., object], files: Sequence[IO[bytes]] = (), prelude: str = ""
    ) -> None:
        with no_fork():  # a forked process would keep the child's end open
            self.connection, theirs = Pipe()
            with theirs:
                handles = [theirs.fileno(), *map(_handle_of, files)]
                code = (
                    f"import sys; sys.path[:] = sys.argv[1:]\n{prelude}\n"
                    f"from {__name__} import {inherited.__name__} as inherited\n"
                    f"from {serve.__module__} import {serve.__name__} as serve\n"
                    f"serve(*inherited(*{handles}))"
                )
                self.process = subprocess.Popen(
                    [sys.executable, "-c", code, *map(str, sys.path)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    **_options(handles),
                )

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


def kill_group(leader: int) -> None:
    """End a process that was started with `process_group=0`, and all that it has started."""
    if sys.platform == "win32":
        psutil = import_whole("psutil")
        with suppress(psutil.Error):
            for process in (*(first := psutil.Process(leader)).children(recursive=True), first):
                process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for zombies
            os.killpg(leader, signal.SIGKILL)


def inherited(pipe: int, *files: int) -> list[object]:
    """The arguments of `serve`, in the child."""
    return [Connection(pipe), *map(_descriptor_of, files)]
