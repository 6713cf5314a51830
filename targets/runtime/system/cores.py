"""How many processors this process can keep busy. `linux.ll` and its like do the same for C."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ....dialects.core.interface.forks import import_whole
from .processors import sysctl

_ROOT = Path("/")


def usable_cores() -> int:
    """The processors that this process may keep busy, by its affinity and its container's quota."""
    return min([len(_allowed()), *_quotas()])


def physical_cores() -> int:
    """Those under the allowed processors. On Apple silicon only the performance cores count, since
    a loop would wait for its chunks on the others."""
    if sys.platform == "linux":
        topology = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        return len({_text(topology.format(number)) or number for number in _allowed()})
    fast = sysctl("hw.perflevel0.physicalcpu") if sys.platform == "darwin" else 0
    return fast or import_whole("psutil").cpu_count(logical=False) or len(_allowed())


def _allowed() -> set[int]:
    if sys.platform == "linux":
        return os.sched_getaffinity(0)
    masked = import_whole("psutil").Process().cpu_affinity() if sys.platform == "win32" else ()
    return set(masked or range(os.cpu_count() or 1))


def _quotas() -> Iterator[int]:
    """Those of this process's cgroup and of all above it, in processors. Libraries such as loky
    read only the root's, which misses a systemd unit or a container that sees the host's groups."""
    for line in ("0::/", "0:cpu:/", *_text("proc/self/cgroup").splitlines()):
        _, controllers, own = line.split(":", 2)
        for group in (PurePosixPath(own), *PurePosixPath(own).parents):
            if not controllers:  # version 2
                files = [f"sys/fs/cgroup{group}/cpu.max"]
            elif "cpu" in controllers.split(","):
                files = [f"sys/fs/cgroup/cpu{group}/cpu.cfs_{x}_us" for x in ("quota", "period")]
            else:
                break
            numbers = " ".join(map(_text, files)).split()
            if len(numbers) == 2 and numbers[0].isdecimal():  # with no limit it is "max" or -1
                yield math.ceil(int(numbers[0]) / int(numbers[1]))


def _text(path: str) -> str:
    """A file that is missing, as all are on other systems, sets no limit."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.fsdecode((_ROOT / path).read_bytes())
    return ""
