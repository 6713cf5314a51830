"""The file that holds a program: a preamble, JSON, and aligned arrays, under one checksum."""

from __future__ import annotations

import json
import mmap
import os
import secrets
import struct
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, os_errors
from .encoding import Encoder, decode
from .memory import ALIGNMENT, aligned_bytes
from .system.files import MAPPING_BLOCKS_REPLACING, open_like, replace

FORMAT_VERSION = 1
_MAGIC = b"\x89STAIR\r\n"
PREAMBLE = struct.Struct("<8sQQQ16x16s")
"""The magic, the version, the bytes of the JSON and of the file, and the checksum of all else."""
_CHECKSUM_BYTES = 16

Chunk = bytes | memoryview


def container(text: bytes, arrays: Sequence[Array]) -> list[Chunk]:
    """The pieces of a file, which need not be joined to be written."""
    chunks: list[Chunk] = []
    for part in (memoryview(text), *(array.data for array in arrays)):
        chunks += [part, bytes(-len(part) % ALIGNMENT)]
    size = PREAMBLE.size + sum(map(len, chunks))
    start = PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(text), size, b"")[:-_CHECKSUM_BYTES]
    return [start + _checksum([start, *chunks]), *chunks]


def _checksum(chunks: Iterable[Chunk]) -> bytes:
    total = xxhash.xxh3_128()
    for chunk in chunks:
        total.update(chunk)
    return total.digest()


def require_version(version: Any, name: str) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise Error(
            f"{name} has format version {version}, but this Stair reads up to {FORMAT_VERSION}"
        )


def is_saved(path: Path) -> bool:
    """Whether it starts as a saved model does, whatever its name."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_MAGIC)) == _MAGIC
    return False


def contents(file: Array, name: str) -> tuple[bytes, Array]:
    """The JSON and the arrays' data, once the file is known to be whole."""
    if bytes(file[: len(_MAGIC)]) != _MAGIC:
        raise Error(f"{name} is not a saved Stair model")
    if file.size < PREAMBLE.size:
        raise Error(f"{name} is cut short")
    _, version, length, size, checksum = PREAMBLE.unpack_from(file.data)
    require_version(version, name)
    if file.size < size:
        raise Error(f"{name} is cut short: it has {file.size:,} of {size:,} bytes")
    rest = file[PREAMBLE.size :]
    if _checksum([file[: PREAMBLE.size - _CHECKSUM_BYTES].data, rest.data]) != checksum:
        raise Error(f"{name} is damaged or was altered: its checksum does not match")
    return bytes(rest[:length]), rest[length + -length % ALIGNMENT :]


@contextmanager
def understanding(name: str) -> Generator[None]:
    """Report what goes wrong while decoding a file as an `Error` that names the file."""
    try:
        yield
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise Error(f"{name} can't be understood: {error!r}") from None


def dump(value: Any) -> list[Chunk]:
    encoder = Encoder()
    return container(
        json.dumps(encoder.encode(value), separators=(",", ":")).encode(), encoder.arrays
    )


def parse(file: Array, name: str) -> Any:
    text, data = contents(file, name)
    with understanding(name):
        return decode(json.loads(text), data)


@contextmanager
def _opened(path: Path) -> Generator[tuple[BufferedReader, int]]:
    with os_errors(path), path.open("rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):
            raise Error(f"{path} is empty")
        yield file, size


def mapped(path: Path) -> Array:
    """The file's bytes, mapped into memory for reading."""
    with _opened(path) as (file, _):
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def read_aligned(path: Path) -> Array:
    with _opened(path) as (file, size):
        file.readinto((data := aligned_bytes(size)).data)
    return data


def lasting_bytes(path: Path) -> Array:
    """The file's bytes for a model to keep, while the file may be replaced or deleted."""
    return read_aligned(path) if MAPPING_BLOCKS_REPLACING else mapped(path)


def write_atomically(path: Path, chunks: Iterable[Chunk], durable: bool = True) -> None:
    write_together({path: chunks}, durable)


def write_together(files: Mapping[Path, Iterable[Chunk]], durable: bool = True) -> None:
    """No file changes until all are on the disk. A model that maps an old one keeps it."""
    drafts: dict[Path, Path] = {}
    try:
        for path, chunks in files.items():
            target = Path(os.path.realpath(path))
            is_stream = path.exists() and not path.is_file() and not path.is_dir()
            draft = path if is_stream else target.with_name(f".{secrets.token_hex(8)}.part")
            drafts |= {} if is_stream else {draft: target}
            with (
                os_errors(path),
                draft.open("wb") if is_stream else open_like(target, draft) as file,
            ):
                file.writelines(chunks)
                if durable and not is_stream:
                    file.flush()
                    os.fsync(file.fileno())
        for draft, target in drafts.items():
            with os_errors(target):
                replace(draft, target)
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
