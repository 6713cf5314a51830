"""Reading ONNX files and the tensors in them."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ...dialects.core.dtypes import Array, DType
from ...dialects.core.errors import Error, InputError, UnsupportedError, os_errors
from ...dialects.core.limits import MAX_NESTING
from ...dialects.core.ops import require
from ...targets.runtime.files import is_saved, mapped
from .wire import OWN_FILE, without_large_tensors

_LFS = b"version https://git-lfs"
_LARGE_FILE_BYTES = 16 << 20


def load_model(path: Path, data_files: ExternalData | None = None) -> onnx.ModelProto:
    """With `data_files`, the tensors of a large model stay in its file, for that to read."""
    model, data = onnx.ModelProto(), mapped(path).data if path.is_file() else _read(path)
    if is_saved(path):
        raise InputError(f"{path} is already compiled: use stair.load({str(path)!r})")
    is_pointer = bytes(data[: len(_LFS)]) == _LFS
    require(not is_pointer, f"{path} is a Git LFS pointer, not the model: run `git lfs pull`")
    if data_files and path.is_file() and len(data) >= _LARGE_FILE_BYTES:
        with suppress(ValueError):  # protobuf then tells what is wrong
            data = without_large_tensors(memoryview(data))
            data_files.watch_own_file()
    try:  # `onnx.load` would first copy the file
        model.ParseFromString(cast(bytes, data))
    except DecodeError as error:
        require(
            "depth" not in str(error).lower(),
            f"{path} nests too deeply; the limit is {MAX_NESTING}",
        )
        raise Error(f"{path} is not an ONNX model, or is cut short") from None
    require(model.HasField("graph"), f"{path} is not an ONNX model: it holds no graph")
    return model


def _read(path: Path) -> bytes:
    exported = (path / "model.json").is_file() and (path / "model.weights").is_file()
    require(not exported, f"{path} is already compiled: use stair.load({str(path)!r})", InputError)
    with os_errors(path):
        return path.read_bytes()


def element_type(code: int) -> DType:
    require(code in onnx.helper.get_all_tensor_dtypes(), f"{code} is not an element type")
    require(
        code != onnx.TensorProto.STRING,
        "the element type string is not supported",
        UnsupportedError,
    )
    return DType.of(onnx.helper.tensor_dtype_to_np_dtype(code))


class ExternalData:
    """The files beside a model that hold its tensors.

    A tensor is read only when a pass needs it. If its file has changed since the model was read,
    that is an error, so that weights of two versions are never mixed.
    """

    def __init__(self, model: Path | None) -> None:
        self._model = model
        self._versions: dict[Path, tuple[int, ...]] = {}
        self.held: dict[Path, Array] = {}
        """The contents of those that `hold` has read."""

    def locate(self, tensor: onnx.TensorProto) -> tuple[Path, int]:
        """The file that holds a tensor's data, and where in it they start."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset = entries.get("location", ""), entries.get("offset", "0")
        what = f"the tensor {tensor.name!r}"
        if self._model is None:
            raise Error(
                f"{what} is in the external file {location}: compile the model from its path"
            )
        is_own, size = OWN_FILE in entries, _byte_count(tensor)
        path = self._model if is_own else self._model.parent / location
        require(
            is_own or path in self.held or _is_beside(location, self._model),
            f"{what} is in {location!r}, which is outside the model's folder",
        )
        require(offset.isdecimal(), f"{what} has the offset {offset!r}")
        length = entries.get("length", str(size))
        require(
            length.isdecimal() and int(length) == size, f"{what} has {size} bytes, not {length}"
        )
        with os_errors(f"the external data of {what}, {path}"):
            available = self.held[path].size if path in self.held else self._unchanged_size(path)
        require(available >= int(offset) + size, f"{path} is too short to hold {what}")
        return path, int(offset)

    def watch_own_file(self) -> None:
        """Note the version of the model's file, in which tensors have been left."""
        assert self._model is not None
        with os_errors(self._model):
            self._unchanged_size(self._model)

    def hold_own_file(self) -> None:
        if self._model in self._versions and self._model not in self.held:
            self.hold([self._model])

    def _unchanged_size(self, path: Path) -> int:
        status = path.stat()
        version = status.st_ino, status.st_size, status.st_mtime_ns
        same = self._versions.setdefault(path, version) == version
        require(same, f"{path} has changed since its model was read: read the model again")
        return status.st_size

    def hold(self, paths: Iterable[Path]) -> None:
        """Read the files now, and never again."""
        for path in paths:
            with os_errors(path):
                self.held[path] = np.fromfile(path, np.uint8)
                self._unchanged_size(path)

    def array(self, tensor: onnx.TensorProto) -> Array:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            return embedded_array(tensor)
        # Not by way of protobuf, which would keep a copy, and holds at most 2 GB.
        (path, offset), size = self.locate(tensor), _byte_count(tensor)
        if path in self.held:
            data = self.held[path][offset : offset + size].copy()
        else:
            with os_errors(path):
                data = np.fromfile(path, np.uint8, size, offset=offset)
                self._unchanged_size(path)
        if (dtype := element_type(tensor.data_type)).bits < 8:  # several share a byte
            return embedded_array(
                onnx.TensorProto(
                    dims=tensor.dims, data_type=tensor.data_type, raw_data=data.tobytes()
                )
            )
        return data.view(dtype.numpy).reshape(tuple(tensor.dims))


def _byte_count(tensor: onnx.TensorProto) -> int:
    return (math.prod(tensor.dims) * element_type(tensor.data_type).bits + 7) // 8


def _is_beside(location: str, model: Path) -> bool:
    """Whether external data lies in the model's folder or below it.

    If the model is a symbolic link, its data may be a link to any place: model hubs cache both so.
    """
    if "\0" in location or Path(location).anchor or ".." in Path(location).parts:
        return False
    data = model.parent / location
    if model.is_symlink() and data.is_symlink():
        data = data.parent
    real, folder, file = (Path(os.path.realpath(each)) for each in (data, model.parent, model))
    return real.is_relative_to(folder) or real.parent == file.parent


def embedded_array(tensor: onnx.TensorProto) -> Array:
    try:
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, OSError, onnx.checker.ValidationError) as error:
        raise Error(f"the data of the tensor {tensor.name!r} can't be read: {error}") from None


def stored_tensors(path: Path) -> dict[str, Callable[[], Array]]:
    """The tensors of a model that IR text may name: initializers and the values of Constants."""
    graph = load_model(path).graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        for attribute in node.attribute if node.op_type == "Constant" else ():
            if attribute.name == "value":
                tensors[node.output[0]] = attribute.t
    data = ExternalData(path)
    return {name: functools.partial(data.array, tensor) for name, tensor in tensors.items()}
