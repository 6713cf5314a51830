"""Tuning records: a file of JSON Lines that only ever grows."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from ...dialects.core.errors import os_errors
from ...dialects.core.ops import require
from ...targets.descriptions.record import Target

FORMAT_VERSION = 2

_COSTS_OF_VERSION_1 = {
    "uneven_tile_penalty": 0,
    "max_chain_ops": 1,
    "max_share_to_shrink": 0,
    "max_merged_products": 1,
    "long_row_per_l2": 0,
    "max_columns_to_split_sum": 0,
    "max_operand_ops": -1,
    "min_narrow_elements": 1 << 40,
    "min_shared_elements": 1 << 40,
}
"""With these, weights are packed and ops are fused as in the kernels of version 1."""


class Status(StrEnum):
    """What became of a candidate."""

    FILTERED = auto()
    """The static filter rejected it, so it was not timed."""
    FAILED = auto()
    """It did not compile, crashed or took too long."""
    WRONG = auto()
    """Its outputs differ from the default's."""
    TIMED = auto()
    CHOSEN = auto()
    """It was the fastest so far."""
    WITHDRAWN = auto()
    """It had been chosen, but was no faster in the whole model."""


@dataclass(frozen=True)
class Record:
    kernel: str
    """The structural hash of a kernel, or of a convolution whose algorithm is the choice."""
    target: str
    threads: int
    choice: str
    status: Status
    index: int = 0
    """The candidate's number in its search space."""
    ratio: float | None = None
    """Its time over that of the default, which was timed in alternation with it."""
    seconds: float | None = None
    note: str = ""
    version: int = FORMAT_VERSION


_TYPES = (str, str, int, str, str, int, float | int | None, float | int | None, str, int)
"""Of the fields of `Record`, as JSON gives them."""


def target_key(target: Target) -> str:
    """It is made of facts that no later release will change, so that records stay valid."""
    return f"{target.family}:{target.cpu}/{8 * target.vector_bytes}{'/gpu' * target.is_gpu}"


def read_records(path: Path, data: bytes | None = None) -> list[Record]:
    """Lines that are damaged, as the last may be after a kill, are skipped with a warning. `data`
    is the file's content, if it has been read already."""
    with os_errors(path):
        data = path.read_bytes() if data is None else data
    lines = [line for line in data.splitlines() if line.strip()]
    records = [record for line in lines if (record := _parse(line, path))]
    # A file with no whole record is ours only if each line starts as a record does.
    torn = all(line.startswith(b'{"version"'[: len(line)]) for line in lines)
    require(records or torn, f"{path} is not a file of tuning records")
    if count := len(lines) - len(records):
        warnings.warn(f"{path}: skipping {count} damaged line{'s' * (count > 1)}", stacklevel=2)
    return records


def _parse(line: bytes, path: Path) -> Record | None:
    try:
        entries: dict[str, Any] = {**json.loads(line)}
        version = entries["version"]
        newer = f"{path} has format version {version}, but this Stair reads up to {FORMAT_VERSION}"
        require(version <= FORMAT_VERSION, newer)
        entries["status"] = Status(entries["status"])
        record = Record(**entries)
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    values = (getattr(record, field.name) for field in fields(record))
    return record if all(map(isinstance, values, _TYPES)) else None


def costs_for(records: Iterable[Record]) -> Mapping[str, float]:
    """The costs under which a model has the kernels that these records were measured on."""
    return _COSTS_OF_VERSION_1 if any(each.version == 1 for each in records) else {}


def winners(records: Iterable[Record]) -> dict[str, str]:
    """For each kernel, the last choice that was made, unless it has been withdrawn since."""
    chosen: dict[str, str] = {}
    for record in records:
        if record.status == Status.CHOSEN:
            chosen[record.kernel] = record.choice
        elif record.status == Status.WITHDRAWN:
            chosen.pop(record.kernel, None)
    return chosen


class Journal:
    """The records for one target and thread count. Each new one is on the disk at once."""

    def __init__(self, path: Path | None, target: str, threads: int) -> None:
        self.path, self.target, self.threads = path, target, threads
        known = read_records(path) if path and path.exists() else []
        self._records = [r for r in known if (r.target, r.threads) == (target, threads)]
        self._append(b"")

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records)

    def add(self, record: Record) -> None:
        self._records.append(record)
        self._append(json.dumps({"version": FORMAT_VERSION, **asdict(record)}).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        if self.path is not None:
            with os_errors(self.path), self.path.open("a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                ends_torn = file.read(1) not in (b"", b"\n")  # as a kill may have left it
                file.write(b"\n" + line if ends_torn else line)
                file.flush()
                os.fsync(file.fileno())
