"""A model's inputs and outputs as .npy and .npz files."""

from __future__ import annotations

import argparse
import io
import reprlib
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..dialects.core.dtypes import Array, DType
from ..dialects.core.errors import Error
from ..dialects.core.interface.signature import TensorSpec
from ..pipelines.feeds import random_feeds
from ..targets.runtime.files import write_atomically

_DAMAGE = (
    *(ValueError, TypeError, EOFError, SyntaxError, tokenize.TokenError, OverflowError),
    *(MemoryError, zipfile.BadZipFile, zlib.error, RuntimeError),
)
"""What NumPy raises on a damaged header or archive."""


def feeds_for(
    args: argparse.Namespace, inputs: Sequence[TensorSpec], sizes: Mapping[str, int] | None = None
) -> dict[str, Array]:
    """The inputs that the command names, or else random ones."""
    if given := args.inputs + args.input:
        return read_feeds(given, [spec.name for spec in inputs])
    feeds = random_feeds(inputs, args.seed, sizes)
    for name, array in feeds.items():
        print(f"input {name}: {array.dtype}{list(array.shape)}, random with seed {args.seed}")
    return feeds


def read_feeds(arguments: Sequence[str], names: Sequence[str]) -> dict[str, Array]:
    """Each argument is an .npz file, NAME=FILE.npy, or FILE.npy for the next input in order."""
    feeds: dict[str, Array] = {}
    unnamed: list[Array] = []
    for argument in arguments:
        name = max((n for n in names if argument.startswith(f"{n}=")), key=len, default=None)
        if name is None and "=" in argument and not Path(argument).exists():
            raise Error(f"{argument!r} names no input; the inputs are {list(names)}")
        loaded = _load(Path(argument if name is None else argument[len(name) + 1 :]))
        if isinstance(loaded, dict):
            feeds |= loaded
        elif name is None:
            unnamed.append(loaded)
        else:
            feeds[name] = loaded
    free = [name for name in names if name not in feeds]
    if len(unnamed) > len(free):
        raise Error(f"there are more arrays than inputs; the inputs are {list(names)}")
    return feeds | dict(zip(free, unnamed, strict=False))


def _load(path: Path) -> Array | dict[str, Array]:
    try:
        with path.open("rb") as file:
            loaded: Any = np.load(file)
            return dict(loaded) if hasattr(loaded, "files") else loaded
    except _DAMAGE:
        raise Error(f"{path} is not an .npy or .npz file of numbers, or is damaged") from None


def summary(output: Any) -> str:
    """Its type and its first elements."""
    if type(output) is not np.ndarray:
        return reprlib.repr(output)
    array: Array = output
    kind, show = ("string", repr) if array.dtype.hasobject else (array.dtype, str)
    first = ", ".join(map(show, array.flat[:6])) + ", ..." * (array.size > 6)
    return f"{kind}{list(array.shape)} = [{first}]"


def _storable(output: Any) -> Array:
    """An array that loads without pickling. Maps become records, with a field for each key."""
    if type(output) is np.ndarray:
        array: Array = output
        if array.dtype.hasobject:
            return array.astype(str)
        dtype = DType.of(array.dtype)  # the format has no narrow types
        return array.astype(dtype.widened.numpy) if dtype.is_narrow else array
    fields = [(str(key), float) for key in (output[0] if output else ())]
    return np.array([tuple(row.values()) for row in output], fields)


def _one_by_one(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The arrays of a sequence become NAME.0, NAME.1 and so on. An absent value is left out."""
    for name, value in values.items():
        if value.__class__ is list and any(isinstance(each, np.ndarray) for each in value):
            yield from ((f"{name}.{number}", each) for number, each in enumerate(value))
        elif value is not None:
            yield name, value


def write_outputs(path: Path, values: Mapping[str, Any]) -> None:
    data, outputs = io.BytesIO(), {name: _storable(x) for name, x in _one_by_one(values)}
    if not outputs and path.suffix.lower() == ".npy":
        raise Error(f"there is no array to write to {path}")
    if path.suffix.lower() == ".npy":
        np.save(data, next(iter(outputs.values())))
    else:  # np.savez takes the names as keywords, so it can't store one that is called "file"
        with zipfile.ZipFile(data, "w") as archive:
            for name, array in outputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, array)
    write_atomically(path, [data.getbuffer()])
