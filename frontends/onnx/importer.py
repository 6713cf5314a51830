"""An ONNX model as a source: its inputs, its files, and its conversion to a module."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import onnx
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError, NeedsInputsError, UnsupportedError
from ...dialects.core.ops import require
from ...dialects.core.types import shaped
from ..builder import GraphBuilder
from ..shapes import Shapes, Values, pinned_sizes
from .conversion import Converter
from .files import ExternalData, load_model
from .graphs import all_tensors, declared_dims, nested, node_name, require_bounded
from .ports import add_input, input_type, is_tensor, output_tensors
from .reading import Axis, Reading, groups_apart, rename
from .strings import holds_strings


class OnnxModel:
    """A model, and the file that it came from, beside which its external data lies."""

    def __init__(
        self, proto: onnx.ModelProto, path: Path | None = None, data: ExternalData | None = None
    ) -> None:
        require_bounded(proto)
        self.proto, self.path, self.data = proto, path, data or ExternalData(path)
        self.reading = Reading()

    @staticmethod
    def of(source: Path | onnx.ModelProto) -> OnnxModel:
        if isinstance(source, Path):
            data = ExternalData(source.absolute())
            return OnnxModel(load_model(source, data), source.absolute(), data)
        return OnnxModel(source)

    def detach(self) -> None:
        """Stop sharing the caller's `ModelProto` or file, which may be edited after the call."""
        self.data.hold_own_file()
        if self.path is None:
            given, self.proto = self.proto, onnx.ModelProto()
            self.proto.CopyFrom(given)

    def read_as(self, reading: Reading) -> OnnxModel:
        other = copy.copy(self)
        other.reading = reading
        return other

    @property
    def inputs_with_initializers(self) -> frozenset[str]:
        graph = self.proto.graph
        return frozenset({x.name for x in graph.initializer} & {x.name for x in graph.input})

    def inputs(self, *pins: Iterable[str]) -> list[onnx.ValueInfoProto]:
        """One that has an initializer is a constant instead, unless it is fed or pinned."""
        constants = self.inputs_with_initializers.difference(self.reading.fed, *pins)
        return [each for each in self.proto.graph.input if each.name not in constants]

    def shared_dimensions(self) -> list[Axis]:
        """Those of the inputs that have the name of an earlier one."""
        seen, shared = set[int | str](), list[Axis]()
        for each in self.inputs():
            for axis, dim in enumerate(declared_dims(each.type, each.name)):
                shared += [(each.name, axis)] * (isinstance(dim, str) and dim in seen)
                seen.add(dim)
        return shared

    def external_files(self) -> list[Path]:
        """The files of external data that its tensors are in."""
        found: set[Path] = set()
        for tensor in all_tensors(self.proto):
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                with suppress(Error):  # the import reports it, if it needs the tensor
                    found.add(self.data.locate(tensor)[0])
        return sorted(found - {self.path})

    def nodes_by_tensor(self) -> dict[str, list[str]]:
        """The node that computes each tensor or, for an input or a weight, those that read it."""
        made, read = dict[str, list[str]](), defaultdict[str, list[str]](list)
        for node in (inner for outer in self.proto.graph.node for inner in nested(outer)):
            made |= {name: [node_name(node)] for name in node.output if name}
            for name in filter(None, node.input):
                read[name].append(node_name(node))
        return read | made

    def to_module(self, shapes: Shapes, values: Values) -> ModuleOp:
        """`shapes` pins the sizes of some inputs, and `values` makes constants of some."""
        try:
            return self._converted(shapes, values)
        except Error as error:
            if type(error) is not Error or not (shared := self.shared_dimensions()):
                raise
            # The graph may rule out that the dimensions of one name are equal.
            apart = replace(self.reading, groups=tuple((axis,) for axis in shared))
            with suppress(Error):
                return self.read_as(apart)._converted(shapes, values)
            raise

    def _converted(self, shapes: Shapes, values: Values) -> ModuleOp:
        graph, builder = self.proto.graph, GraphBuilder()
        converter = Converter.of(self.proto, self.path, self.data, builder)
        require(graph.output, "the model has no outputs")
        converter.note_missing_operators(graph.node)
        converter.add_initializers(graph)
        try:
            self._declare_inputs(converter, shapes, values)
        except NeedsInputsError:
            converter.refusals.raise_any(converter.opsets[""])  # no input would help then
            raise
        converter.convert(graph.node)
        converter.refusals.raise_any(converter.opsets[""])
        outputs = {each.name: converter.value(each.name) for each in graph.output}
        return builder.build(output_tensors(builder, outputs))

    def _declare_inputs(self, converter: Converter, shapes: Shapes, values: Values) -> None:
        """An input whose value is pinned becomes a constant."""
        builder, inputs = converter.builder, {x.name: x for x in self.inputs(shapes, values)}
        for name in values:
            fault = f"values names {name!r}, but the inputs are {list(inputs)}"
            require(name in inputs, fault, InputError)
        for name, each in list(inputs.items()):
            try:
                input_type(each)
            except UnsupportedError as error:
                where = f"the input {name!r}"
                converter.refuse_tensor(name, where, str(error).removeprefix(f"{where}: "))
                del inputs[name]
        arrays = {name: _pinned(x, values[name]) for name, x in inputs.items() if name in values}
        shapes = {**shapes, **{name: array.shape for name, array in arrays.items()}}
        declared = self._declared_shapes(inputs.values(), shapes)
        sizes = pinned_sizes(declared, shapes)
        for name, each in inputs.items():
            shape = [sizes.get(d, d) if isinstance(d, str) else d for d in declared.get(name, ())]
            converter.values[name] = (
                builder.constant(arrays[name], name)
                if name in arrays
                else add_input(builder, each, shape)
            )
        if self.reading.example is not None:
            builder.example = {
                dim.variable: size
                for name, shape in self.reading.example
                if name in builder.inputs
                for dim, size in zip(shaped(builder.inputs[name]).shape, shape, strict=False)
                if dim.variable
            }

    def _declared_shapes(
        self, inputs: Iterable[onnx.ValueInfoProto], shapes: Shapes
    ) -> dict[str, list[int | str]]:
        """The sizes of the inputs that are tensors, and names that only equal sizes share."""
        pinned = {name: shape for name, shape in shapes.items() if not isinstance(shape, int)}
        given, declared = dict(self.reading.example or ()) | pinned, dict[str, list[int | str]]()
        for each in filter(is_tensor, inputs):
            if each.type.tensor_type.HasField("shape"):
                declared[each.name] = declared_dims(each.type, each.name)
            elif each.name in given:
                declared[each.name] = [f"{each.name}_{d}" for d in range(len(given[each.name]))]
            else:
                raise NeedsInputsError(f"the input {each.name!r} has no rank", shapes=[each.name])
        rename(declared, self.reading.groups)
        rename(declared, groups_apart(declared, pinned))
        return declared


def _pinned(declared: onnx.ValueInfoProto, value: ArrayLike) -> Array:
    message = f"the input {declared.name!r} holds strings or lists, which can't be pinned"
    require(is_tensor(declared) and not holds_strings(declared), message, InputError)
    try:
        return input_type(declared).array(value)
    except Error as error:
        raise InputError(f"the input {declared.name!r}: {error}") from None
