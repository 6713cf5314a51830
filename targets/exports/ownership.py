"""Which files in a folder an earlier export wrote, so that a new one replaces those and no others.

The file that describes an export holds, on one line, its name and a digest of each of its files.
A file that has been edited since no longer matches, and so counts as the user's.
"""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import xxhash

from ...dialects.core.errors import Error, os_errors
from ..runtime.files import Chunk

Files = Mapping[str, list[Chunk]]

_EXAMPLES = ("main.c", "index.html")
"""They are meant to be edited, and an export works without them."""
_KEY = b'"stair-export": '
_RECORD = re.compile(rb"^(?:/[*/])? " + _KEY + rb"(\{.*\}).*\n", re.MULTILINE)
_LINES = {"model.h": b"/* %s */\n", "model.mjs": b"// %s\n", "model.json": b" %s,\n"}
"""How each describing file spells the record."""
_FIRST_FORMAT = {
    "model.h": rb"A model that Stair compiled.*#define NAME_H\b",
    "model.mjs": rb"\nconst RUNTIMES = .*\nconst MODEL = ",
    "model.json": rb'"version": 1,\s*"weights": "89535441',
}
"""How to know the describing files of exports that have no record."""


def _digest(chunks: Iterable[Chunk]) -> str:
    total = xxhash.xxh3_64()
    for chunk in chunks:
        total.update(chunk)
    return total.hexdigest()


def with_record(files: Files, name: str) -> dict[str, list[Chunk]]:
    (describing,) = files.keys() & _LINES.keys()
    record = {"name": name, "files": {file: _digest(chunks) for file, chunks in files.items()}}
    line = _LINES[describing] % (_KEY + json.dumps(record).replace("<", "\\u003c").encode())
    text = b"".join(files[describing])
    at = text.index(b"\n") + 1 if describing == "model.json" else len(text)
    return {**files, describing: [text[:at], line, text[at:]]}


def replaceable(files: Files, folder: Path, name: str) -> dict[str, list[Chunk]]:
    """The files less the examples that are now the user's. Refuses to replace any other."""
    with os_errors(folder):
        texts = {file: (folder / file).read_bytes() for file in _LINES if (folder / file).is_file()}
        records = [record for text in texts.values() if (record := _record_in(text))]
        known = {entry for owner, digests in records if owner == name for entry in digests.items()}
        foreign = [
            file
            for file, chunks in files.items()
            if (folder / file).is_file()
            and (file, found := _digest_of(folder / file)) not in known
            and (found != _digest(chunks) or file in _LINES)
        ]
    essential = [file for file in foreign if file not in _EXAMPLES]
    if essential and not any(_is_of_first_format(file, texts, name) for file in files):
        others = [owner for owner, digests in records if owner != name and essential[0] in digests]
        cause = (
            f"belongs to the export named {others[0]!r}"
            if others
            else f"is not as an export named {name!r} wrote it"
        )
        raise Error(f"{folder / essential[0]} {cause}: remove it, or export to another folder")
    kept = [file for file in foreign if file in _EXAMPLES]
    for file in kept:
        warnings.warn(f"kept {folder / file}, which is not as Stair wrote it", stacklevel=2)
    return {file: chunks for file, chunks in files.items() if file not in kept}


def _digest_of(path: Path) -> str:
    data = path.read_bytes()
    return _digest([_RECORD.sub(b"", data) if path.name in _LINES else data])


def _record_in(text: bytes) -> tuple[str, dict[str, str]] | None:
    if found := _RECORD.search(text):
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(found[1])
            return record["name"], {str(file): str(x) for file, x in dict(record["files"]).items()}
    return None


def _is_of_first_format(file: str, texts: Mapping[str, bytes], name: str) -> bool:
    if file not in texts or _KEY in texts[file]:
        return False
    pattern = _FIRST_FORMAT[file].replace(b"NAME", re.escape(name.upper().encode(errors="replace")))
    return re.search(pattern, texts[file], re.DOTALL) is not None
