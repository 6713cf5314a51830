"""Reading and writing IR text, together with the files that hold its weights."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.utils.hints import isa

from ..dialects.core.attributes import TextAttr
from ..dialects.core.constants import DataAttr, Weight
from ..dialects.core.diagnostics import blame, diagnostics
from ..dialects.core.dtypes import Array
from ..dialects.core.errors import Error, os_errors
from ..dialects.core.interface.forks import no_fork
from ..dialects.core.ops import require
from ..dialects.program import FORMAT_VERSION, ConstantOp
from ..targets.descriptions.attribute import has_target, target_of
from .migration import from_version_1
from .parser import parse_module

WEIGHTS_SUFFIX = ".safetensors"


@contextmanager
def file_errors(path: Path | str) -> Generator[None]:
    try:
        with os_errors(path):
            yield
    except safetensors.SafetensorError as error:
        raise Error(f"{path}: {error}") from None


def read_text(context: Context, path: Path) -> ModuleOp:
    with file_errors(path):
        data = path.read_bytes()
    return parse_text(context, data, str(path), path.parent)


def parse_text(
    context: Context,
    data: bytes,
    name: str,
    folder: Path,
    implicit_module: bool = True,
    lines_before: int = 0,
) -> ModuleOp:
    """Parse IR whose weight files are named relative to `folder`. They are read when needed.

    `lines_before` is for a part of a file, so that its locations count from the file's start.
    """
    try:
        with diagnostics():
            text = data.decode("utf-8-sig")
            require(text.strip(), f"{name} is empty")
            module = parse_module(context, "\n" * lines_before + text, name, implicit_module)
    except UnicodeDecodeError as error:
        raise Error(f"{name} is not UTF-8 text: {error}") from None
    except RecursionError:
        raise Error(f"{name} is nested too deeply") from None

    version = module.attributes.get("stair.version", IntegerAttr(1, 64))
    require(
        isa(version, IntegerAttr) and 1 <= version.value.data <= FORMAT_VERSION,
        f"{name} has format version {version}, but this Stair reads up to {FORMAT_VERSION}",
    )
    if has_target(module):
        with diagnostics(), blame(module):
            target_of(module)
    if isa(version, IntegerAttr) and version.value.data == 1:
        from_version_1(module)
        if "stair.version" in module.attributes:
            module.attributes["stair.version"] = IntegerAttr(FORMAT_VERSION, 64)
    opened = functools.cache(_open)
    for op, weight in _weights(module):
        if weight.file is not None:
            path = (folder / weight.file).absolute()  # a link's external data lies beside the link
            load = functools.partial(_load, opened, path, weight.name)
            op.kind = DataAttr(Weight(weight.name, weight.file, load))
    return module


def weight_files(module: ModuleOp, text_path: Path, source_folder: Path) -> dict[Path, list[bytes]]:
    """Prepare a module to be written to `text_path`, and give what must be written with it.

    Weights that are in no file go to one beside the text, and the others' files are named so
    that they are found from there.
    """
    target = _weights_path(text_path)
    arrays: dict[str, Array] = {}
    for op, weight in _weights(module):
        path = None if weight.file is None else (source_folder / weight.file).resolve()
        name = weight.name
        if path == target or (path is None and weight.load is not None):
            name = next(each for each in _spellings(name) if each not in arrays)
            path, arrays[name] = target, np.ascontiguousarray(op.array())
        if path is not None:
            beside = path.parent == target.parent and path.suffix == WEIGHTS_SUFFIX
            op.kind = DataAttr(Weight(name, path.name if beside else str(path), weight.load))
    return {target: [safetensors.numpy.save(arrays)]} if arrays else {}  # pyright: ignore[reportUnknownMemberType]


def _weights_path(text_path: Path) -> Path:
    """A file that is in the way is replaced only if the text that is being replaced names it."""
    with os_errors(text_path):
        old = text_path.read_bytes() if text_path.is_file() else b""
    paths = (text_path.with_name(stem + WEIGHTS_SUFFIX) for stem in _spellings(text_path.stem))
    return next(
        path for path in paths if not path.exists() or TextAttr(path.name).text().encode() in old
    ).resolve()


def _spellings(name: str) -> Iterator[str]:
    count = 0
    while True:
        yield f"{name}.{count}" if count or name == "__metadata__" else name
        count += 1


def _weights(module: ModuleOp) -> list[tuple[ConstantOp, Weight]]:
    constants = (op for op in module.walk() if isinstance(op, ConstantOp))
    return [(op, op.kind.data) for op in constants if isinstance(op.kind.data, Weight)]


def _open(path: Path) -> Mapping[str, Callable[[], Array]]:
    if path.suffix != WEIGHTS_SUFFIX:
        with no_fork():
            from .onnx.files import stored_tensors

        return stored_tensors(path)
    with file_errors(path):
        arrays = safetensors.numpy.load_file(path)  # pyright: ignore[reportUnknownMemberType]
    return {name: array.view for name, array in arrays.items()}


def _load(
    opened: Callable[[Path], Mapping[str, Callable[[], Array]]], path: Path, name: str
) -> Array:
    require(name in opened(path), f"{path} holds no weight {name!r}")
    return opened(path)[name]()
