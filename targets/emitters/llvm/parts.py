"""Generating a large module's code in parts, at the same time.

llvmlite holds one lock for all that it does, so each part but the first goes to another process.
"""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ...runtime.frame import ENTRY
from ...runtime.native import Processor, generate
from ...runtime.pool import usable_cores
from .processes import generate_in_child
from .unit import Definition, Unit

PART_BYTES = 200_000
"""So much text takes LLVM about three times as long as a process takes to start."""

_MAX_PARTS = 8


def generate_objects(unit: Unit, processor: Processor) -> list[bytes]:
    count = min(_size(unit.functions) // PART_BYTES, usable_cores(), _MAX_PARTS)
    if count < 2:
        return [generate(unit.text(), processor, "object")]
    first, *others = split(unit, count)
    with ThreadPoolExecutor(len(others)) as threads:
        elsewhere = [threads.submit(generate_in_child, part, processor) for part in others]
        return [generate(first, processor, "object"), *(each.result() for each in elsewhere)]


def split(unit: Unit, count: int) -> list[str]:
    """Modules of about equal size, each with a copy of the globals and of the shared functions.

    A kernel and its tasks stay together. The first module has the entry point, and declares the
    kernels that went to the others.
    """
    owned: dict[str | None, list[Definition]] = {}
    for function in unit.functions:
        owned.setdefault(function.owner, []).append(function)
    shared, entry = owned.pop(None, []), owned.pop(ENTRY)
    parts, declared = [entry, *(list[Definition]() for _ in range(1, count))], list[Definition]()
    for functions in sorted(owned.values(), key=_size, reverse=True):
        smallest = min(parts, key=_size)
        for function in functions:
            if smallest is not entry and function.name == function.owner:
                declared.append(function := replace(function, linkage=""))
            smallest.append(function)
    return [unit.text_of([*shared, *part], declared if part is entry else ()) for part in parts]


def _size(functions: Iterable[Definition]) -> int:
    return sum(len(function.body) for function in functions)
