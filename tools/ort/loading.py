"""A session's model, from a path or bytes, with what the session's options change in it."""

from __future__ import annotations

import copy
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from ...dialects.core.errors import Error, UnsupportedError, os_errors
from ...frontends.onnx.files import ExternalData, load_model
from ...frontends.onnx.graphs import all_tensors, nested
from ...pipelines.compiler import compile
from ...targets.runtime.model import Model
from . import errors
from .metadata import ModelMetadata, NodeArg
from .options import Overrides, SessionOptions, entry_of, overrides_of

_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_FIRST_IR_WITH_DEFAULTS = 4
"""Before it, every initializer had to be listed as an input, so that meant nothing."""


class ModelSource:
    def __init__(
        self, path_or_bytes: str | bytes | os.PathLike[str], options: SessionOptions
    ) -> None:
        try:
            is_bytes = isinstance(path_or_bytes, bytes)
            self._given = path_or_bytes if is_bytes else Path(path_or_bytes).absolute()
        except TypeError:
            kind = type(path_or_bytes).__name__
            raise errors.WrongTypeError(f"a model is a path or bytes, not {kind}") from None
        self._overrides = copy.deepcopy(overrides_of(options))
        self._data_folder = entry_of(options, _DATA_FOLDER)

        model = self._parsed(has_weights=False)
        graph, self.metadata = model.graph, ModelMetadata.of(model)
        constants = {each.name for each in graph.initializer}
        declared = [NodeArg.of(each, self._overrides) for each in graph.input]
        self.inputs = [each for each in declared if each.name not in constants]
        has_defaults = model.ir_version >= _FIRST_IR_WITH_DEFAULTS
        self.overridable = [x for x in declared if x.name in constants and has_defaults]
        self.outputs = [NodeArg.of(each, Overrides()) for each in graph.output]
        plain = {each.name: NodeArg.of(each, Overrides()).dims for each in graph.input}
        self._shapes = {
            each.name: tuple(dim if isinstance(dim, int) else None for dim in each.shape)
            for each in self.inputs
            if each.dims != plain[each.name] and each.type.startswith("tensor")
        }

    def compile(
        self, place: tuple[str, int | None], threads: int | None, unranked: Collection[str] = ()
    ) -> Model:
        """The inputs in `unranked` take any shape, whatever they declare."""
        target, device = place
        options: dict[str, Any] = {"threads": threads, "device": device, "shapes": self._shapes}
        is_edited = unranked or self._overrides.initializers or self._overrides.files
        try:
            if isinstance(self._given, Path) and not (is_edited or self._data_folder):
                return compile(self._given, target, **options)
            model = self._whole()
            for each in model.graph.input:
                if each.name in unranked:
                    each.type.tensor_type.ClearField("shape")
            return compile(model, target, **options)
        except errors.StatusError:
            raise
        except UnsupportedError as error:
            raise errors.UnsupportedModel.of(error) from None
        except Error as error:
            raise errors.InvalidModel.of(error) from None

    def save(self, path: Path) -> None:
        """Stair optimises no ONNX graph, but programs load the file that they have asked for."""
        if path.suffix == ".ort":
            raise errors.NotImplemented.of(f"Stair can't write the ORT format, as {path} would be")
        if isinstance(self._given, Path) and path.exists() and path.samefile(self._given):
            return
        model = self._whole()
        if sum(each.ByteSize() for each in all_tensors(model)) > onnx.checker.MAXIMUM_PROTOBUF:
            raise errors.NotImplemented.of(f"the model is too large for the one file {path}")
        with os_errors(path):
            path.write_bytes(model.SerializeToString())

    def _parsed(self, has_weights: bool) -> onnx.ModelProto:
        given = self._given
        if isinstance(given, bytes):
            return _from_bytes(given)
        if not os.path.exists(given):
            raise errors.NoSuchFile.of(f"there is no file {given}")
        try:
            return load_model(given, None if has_weights else ExternalData(given))
        except Error as error:
            if given.suffix == ".ort":
                raise _ort_format() from None
            raise errors.InvalidProtobuf.of(error) from None

    def _whole(self) -> onnx.ModelProto:
        """The model with all its weights inside it."""
        model, overrides = self._parsed(has_weights=True), self._overrides
        nodes = (inner for outer in model.graph.node for inner in nested(outer))
        graphs = [model.graph, *(x.g for node in nodes for x in node.attribute if x.HasField("g"))]
        tensors = [tensor for graph in graphs for tensor in graph.initializer]
        for name in overrides.required - {tensor.name for tensor in tensors}:
            raise errors.InvalidModel.of(f"the model has no initializer {name!r} to replace")
        for tensor in tensors:
            if (array := overrides.initializers.get(tensor.name)) is not None:
                new = onnx.numpy_helper.from_array(array, tensor.name)
                if (new.data_type, new.dims) != (tensor.data_type, tensor.dims):
                    raise errors.InvalidModel.of(
                        f"the initializer {tensor.name!r} differs in its type or shape from "
                        f"{array.dtype}{list(array.shape)}, which is to replace it"
                    )
                tensor.CopyFrom(new)
        place = self._given if isinstance(self._given, Path) else Path("model").absolute()
        place = Path(self._data_folder, place.name) if self._data_folder else place
        data = ExternalData(place)
        data.held |= {place.parent / name: content for name, content in overrides.files.items()}
        for tensor in all_tensors(model):
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                tensor.CopyFrom(onnx.numpy_helper.from_array(data.array(tensor), tensor.name))
        return model


def _from_bytes(data: bytes) -> onnx.ModelProto:
    if data[4:8] == b"ORTM":
        raise _ort_format()
    try:
        model = onnx.ModelProto.FromString(data)
    except DecodeError:
        raise errors.InvalidProtobuf.of("the bytes are no ONNX model, or are cut short") from None
    if not model.HasField("graph"):
        raise errors.InvalidArgument.of("the bytes are no ONNX model: they hold no graph")
    return model


def _ort_format() -> Error:
    return errors.NotImplemented.of("Stair can't read the ORT format: give it the .onnx file")
