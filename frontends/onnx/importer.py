"""An ONNX model as a source: its inputs, its files, and its conversion to a module."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import onnx
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.dtypes import Array, DType
from ...dialects.core.errors import Error, InputError, UnsupportedError
from ...dialects.core.interface.edge import Port
from ...dialects.core.interface.forms import specs_at_edge
from ...dialects.core.interface.signature import TensorSpec
from ...dialects.core.ops import require
from ...dialects.index import exprs, variable
from ..builder import GraphBuilder
from ..edge import Strings
from ..shapes import Shapes, Symbols, Values, pinned_sizes
from ..tensor import Tensor
from .conversion import Converter
from .files import ExternalData, element_type, load_model
from .graphs import all_tensors, declared_shape, nested, node_name, require_bounded
from .strings import holds_strings


class OnnxModel:
    """A model, and the file that it came from, beside which its external data lies."""

    def __init__(self, proto: onnx.ModelProto, path: Path | None = None) -> None:
        require_bounded(proto)
        self.proto, self.path, self.data = proto, path, ExternalData(path)

    @staticmethod
    def of(source: Path | onnx.ModelProto) -> OnnxModel:
        if isinstance(source, Path):
            return OnnxModel(load_model(source), source.absolute())
        return OnnxModel(source)

    def detach(self) -> None:
        """Stop sharing the caller's `ModelProto`, which may be edited once its call returns."""
        if self.path is None:
            given, self.proto = self.proto, onnx.ModelProto()
            self.proto.CopyFrom(given)

    @property
    def inputs(self) -> list[onnx.ValueInfoProto]:
        """An initializer is a constant, even if the graph lists it as an input."""
        constants = {each.name for each in self.proto.graph.initializer}
        return [each for each in self.proto.graph.input if each.name not in constants]

    def external_files(self) -> list[Path]:
        """The files of external data that its tensors are in."""
        found: set[Path] = set()
        for tensor in all_tensors(self.proto):
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                with suppress(Error):  # the import reports it, if it needs the tensor
                    found.add(self.data.locate(tensor)[0])
        return sorted(found)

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
        graph, builder = self.proto.graph, GraphBuilder()
        converter = Converter.of(self.proto, self.path, self.data, builder)
        require(graph.output, "the model has no outputs")
        converter.note_missing_operators(graph.node)
        converter.add_initializers(graph)
        converter.values.update(self._declare_inputs(builder, shapes, values))
        converter.convert(graph.node)
        if converter.refusals:
            raise converter.refusals.error(converter.opsets[""])
        outputs = {each.name: converter.value(each.name) for each in graph.output}
        tensors = {name: x for name, x in outputs.items() if isinstance(x, Tensor)}
        for name in outputs.keys() - tensors.keys():
            raise UnsupportedError(f"the output {name!r} is not a tensor of a known rank")
        return builder.build(tensors)

    def _declare_inputs(
        self, builder: GraphBuilder, shapes: Shapes, values: Values
    ) -> dict[str, Tensor]:
        """An input whose value is pinned becomes a constant."""
        names = [each.name for each in self.inputs]
        for name in values:
            require(name in names, f"values names {name!r}, but the inputs are {names}", InputError)
        arrays = {
            each.name: _pinned(each, values[each.name])
            for each in self.inputs
            if each.name in values
        }
        shapes = {**shapes, **{name: array.shape for name, array in arrays.items()}}
        declared = {each.name: declared_shape(each, shapes) for each in self.inputs}
        sizes = pinned_sizes(declared, shapes)
        tensors = {name: builder.constant(array, name) for name, array in arrays.items()}
        for each in (each for each in self.inputs if each.name not in arrays):
            shape = [sizes.get(d, d) if isinstance(d, str) else d for d in declared[each.name]]
            tensors[each.name] = builder.input(each.name, shape, input_type(each))
            if holds_strings(each):
                tensors[each.name] = strings = Strings(tensors[each.name])
                builder.input_ports.append(strings.port(each.name))
        return tensors


def input_type(value: onnx.ValueInfoProto) -> DType:
    require(
        value.type.HasField("tensor_type"),
        f"the input {value.name!r} is not a tensor",
        UnsupportedError,
    )
    if holds_strings(value):
        return DType.i64  # of their numbers
    try:
        return element_type(value.type.tensor_type.elem_type)
    except Error as error:
        raise error.reworded(f"the input {value.name!r}: {error}") from None


def declared_spec(value: onnx.ValueInfoProto) -> TensorSpec:
    """An input as the model declares it. Without a rank, it has the one dimension `...`."""
    symbols, ranked = Symbols(), value.type.tensor_type.HasField("shape")
    shape = declared_shape(value, {}) if ranked else []
    dims = exprs(symbols[dim] if isinstance(dim, str) else dim for dim in shape)
    spec = TensorSpec(value.name, input_type(value), dims if ranked else (variable("?..."),))
    ports = [Port("strings", value.name, (value.name,))] if holds_strings(value) else []
    return specs_at_edge([spec], ports)[0]


def _pinned(declared: onnx.ValueInfoProto, value: ArrayLike) -> Array:
    message = f"the input {declared.name!r} holds strings, which can't be pinned"
    require(not holds_strings(declared), message, InputError)
    try:
        return input_type(declared).array(value)
    except Error as error:
        raise InputError(f"the input {declared.name!r}: {error}") from None
