"""Generating a large module's code in parts, at the same time. llvmlite takes one lock for all that
it does, so each part but the first goes to another process."""

from __future__ import annotations

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple
from subprocess import DEVNULL, Popen
from tempfile import TemporaryFile

from ....dialects.core.interface.forks import no_fork
from ...runtime import native
from ...runtime.native import Processor, generate
from ...runtime.pool import usable_cores

PART_BYTES = 200_000
"""So much text takes LLVM about three times as long as a process takes to start."""

_MOST_PARTS = 8
_CHILD = f"""
import sys
from {native.__name__} import Processor, generate
sys.stdout.buffer.write(generate(sys.stdin.read(), Processor(*sys.argv[1:]), "object"))
"""


def generate_objects(text: str, processor: Processor) -> list[bytes]:
    first, *others = split(text, min(len(text) // PART_BYTES, usable_cores(), _MOST_PARTS))
    if not others:
        return [generate(first, processor, "object")]
    with ThreadPoolExecutor(len(others)) as threads:
        elsewhere = [threads.submit(_in_child, part, processor) for part in others]
        return [generate(first, processor, "object"), *(each.result() for each in elsewhere)]


def _in_child(text: str, processor: Processor) -> bytes:
    """An application that embeds Python may have no interpreter to start."""
    command = [sys.executable, "-P", "-c", _CHILD, *astuple(processor)]
    if sys.executable and not getattr(sys, "frozen", False):
        # Files, since a pipe would stay open in a child that another thread forks meanwhile.
        with suppress(OSError), TemporaryFile() as source, TemporaryFile() as code:
            source.write(text.encode())
            source.seek(0)
            with no_fork():
                child = Popen(command, stdin=source, stdout=code, stderr=DEVNULL)
            if child.wait() == 0:
                code.seek(0)
                return code.read()
    return generate(text, processor, "object")


def split(text: str, count: int) -> list[str]:
    """Modules of about equal size. The first has the entry point, and each has all that is no
    kernel."""
    if count < 2:
        return [text]
    constants, *functions, entry = re.split(r"^(?=define )", text, flags=re.MULTILINE)
    kernels: dict[str, str] = {}
    for function in functions:
        owner, name, *_ = *function.partition("@")[2].partition("(")[0].split("."), ""
        if owner == "kernel":
            kernels[name] = kernels.get(name, "") + function
        else:
            constants += function
    parts = [constants + entry, *[constants] * (count - 1)]
    for name, code in sorted(kernels.items(), key=lambda item: -len(item[1])):
        header = re.search(rf"define internal (void @kernel\.{name}\(.*\)) ", code)
        assert header is not None
        if smallest := min(range(count), key=lambda number: len(parts[number])):
            code = code.replace(header[0], f"define {header[1]} ")
            parts[0] += f"declare {header[1]}\n"
        parts[smallest] += code
    return parts
