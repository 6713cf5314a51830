"""The files that hold the weights which IR text names."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from xdsl.dialects.builtin import ModuleOp

from ..dialects.core.attributes import TextAttr
from ..dialects.core.constants import DataAttr, Weight
from ..dialects.core.dtypes import Array, DType
from ..dialects.core.errors import Error, os_errors
from ..dialects.core.interface.forks import no_fork
from ..dialects.core.ops import require
from ..dialects.program import ConstantOp

WEIGHTS_SUFFIX = ".safetensors"


def attach_weights(module: ModuleOp, folder: Path) -> None:
    """Let each weight load itself, when it is needed, from its file relative to `folder`."""
    opened = functools.cache(_open)
    for op, weight in _weights(module):
        if weight.file is not None:
            path = (folder / weight.file).absolute()  # a link's external data lies beside the link
            load = functools.partial(_load, opened, path, weight.name, op.result.type.dtype)
            op.kind = DataAttr(Weight(weight.name, weight.file, load))


def weight_files(module: ModuleOp, text_path: Path, source_folder: Path) -> dict[Path, list[bytes]]:
    """Prepare a module to be written to `text_path`, and give the files to write with it.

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
            array, is_narrow = np.ascontiguousarray(op.array()), op.result.type.dtype.is_narrow
            path, arrays[name] = target, array.view(np.uint8) if is_narrow else array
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
    """The name, and then numbered ones. The safetensors format reserves `__metadata__`."""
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
    try:
        with os_errors(path):
            arrays = safetensors.numpy.load_file(path)  # pyright: ignore[reportUnknownMemberType]
    except safetensors.SafetensorError as error:
        raise Error(f"{path}: {error}") from None
    return {name: array.view for name, array in arrays.items()}


def _load(
    opened: Callable[[Path], Mapping[str, Callable[[], Array]]], path: Path, name: str, dtype: DType
) -> Array:
    """The safetensors format lacks most narrow types, so those are saved as their bytes."""
    require(name in opened(path), f"{path} holds no weight {name!r}")
    array = opened(path)[name]()
    return array.view(dtype.numpy) if dtype.is_narrow and array.dtype == np.uint8 else array
