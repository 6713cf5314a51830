"""Turning an ONNX model into a module, node by node."""

from __future__ import annotations

import functools
import itertools
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import onnx
from numpy.typing import ArrayLike
from onnx.shape_inference import InferenceError
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.constants import INLINE_LIMIT, DataAttr, Weight
from ...dialects.core.dtypes import Array, DType
from ...dialects.core.errors import Error, InputError, NeedsInputsError, UnsupportedError
from ...dialects.core.interface.signature import TensorSpec
from ...dialects.core.ops import require
from ...dialects.core.types import TensorType
from ...dialects.index import exprs, variable
from ...dialects.program import ConstantOp
from ..builder import GraphBuilder
from ..shapes import Shapes, Symbols, Values, pinned_sizes
from ..tensor import Tensor, emit
from ..undecided import UndecidedError, explain
from .files import ExternalData, element_type, load_model
from .functions import called_nodes, has_body, standard_body
from .graphs import all_tensors, declared_shape, in_order, nested, node_name, require_bounded
from .node import KEEP_HALVES, Definition, Node
from .operators import OPERATORS

OLDEST_OPSET = 7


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
        constants = {each.name for each in self.proto.graph.initializer}
        return [each for each in self.proto.graph.input if each.name not in constants]

    def external_files(self) -> list[Path]:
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
        graph, builder = self.proto.graph, GraphBuilder()
        functions = {(f.domain, f.name, f.overload): f for f in self.proto.functions}
        scope = _Scope(self, builder, functions, _opsets(self.proto.opset_import))
        opset, newest = scope.opsets[""], onnx.defs.onnx_opset_version()
        require(
            opset <= newest,
            f"the model uses opset {opset}; Stair reads up to opset {newest}",
            UnsupportedError,
        )
        require(graph.output, "the model has no outputs")
        scope.refuse_unsupported(graph.node)
        scope.add_initializers(graph)
        scope.values.update(self._declare_inputs(builder, shapes, values))
        scope.convert(graph.node)
        return builder.build({each.name: scope.value(each.name) for each in graph.output})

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
        return tensors


def input_type(value: onnx.ValueInfoProto) -> DType:
    require(
        value.type.HasField("tensor_type"),
        f"the input {value.name!r} is not a tensor",
        UnsupportedError,
    )
    try:
        return element_type(value.type.tensor_type.elem_type)
    except Error as error:
        raise error.reworded(f"the input {value.name!r}: {error}") from None


def declared_spec(value: onnx.ValueInfoProto) -> TensorSpec:
    """Without a rank, it has the one dimension `...`."""
    symbols, ranked = Symbols(), value.type.tensor_type.HasField("shape")
    shape = declared_shape(value, {}) if ranked else []
    dims = exprs(symbols[dim] if isinstance(dim, str) else dim for dim in shape)
    return TensorSpec(value.name, input_type(value), dims if ranked else (variable("?..."),))


def _pinned(declared: onnx.ValueInfoProto, value: ArrayLike) -> Array:
    try:
        return input_type(declared).array(value)
    except Error as error:
        raise InputError(f"the input {declared.name!r}: {error}") from None


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"": onnx.defs.onnx_opset_version()} | {_domain(e.domain): e.version for e in imports}


def _kind(node: onnx.NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if _domain(node.domain) else node.op_type


@dataclass(frozen=True)
class _Scope:
    """The graph, a branch or a loop's body in it, or one call of a function."""

    model: OnnxModel
    builder: GraphBuilder
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    opsets: Mapping[str, int]
    values: ChainMap[str, Tensor | onnx.TensorProto | None] = field(
        default_factory=ChainMap[str, Tensor | onnx.TensorProto | None]
    )
    depth: int = 0
    call: str | None = None
    """The node whose function this is. What it builds goes by that node's name."""

    def add_initializers(self, graph: onnx.GraphProto) -> None:
        for sparse in graph.sparse_initializer:
            raise UnsupportedError(
                f"the tensor {sparse.values.name!r} is sparse, which is not supported"
            )
        self.values.update({tensor.name: tensor for tensor in graph.initializer})

    def stored(self, tensor: onnx.TensorProto, name: str) -> Tensor:
        """A constant. A large one is not read until a pass needs it."""
        path, type = self.model.path, TensorType.of(element_type(tensor.data_type), tensor.dims)
        load = functools.partial(self.model.data.array, tensor)
        if int(type.size) <= INLINE_LIMIT:
            return self.builder.constant(load())
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            self.model.data.locate(tensor)
        file = str(path) if path and not self.depth else None  # inner names need not be unique
        return emit(self.builder, ConstantOp(types=[type], kind=DataAttr(Weight(name, file, load))))

    def optional(self, name: str) -> Tensor | None:
        require(not name or name in self.values, f"nothing computes the tensor {name!r}")
        found = self.values.get(name)
        if isinstance(found, onnx.TensorProto):
            home = next(each for each in self.values.maps if name in each)
            found = home[name] = self.stored(found, name)
        return found

    def value(self, name: str) -> Tensor:
        if (found := self.optional(name)) is None:
            raise Error(f"the tensor {name!r} is left out")
        return found

    def subgraph(self, graph: onnx.GraphProto, inputs: Sequence[Tensor]) -> list[Tensor]:
        inner = replace(self, values=self.values.new_child(), depth=self.depth + 1)
        inner.add_initializers(graph)
        require(len(graph.input) == len(inputs), f"its body must take {len(inputs)} inputs")
        inner.values.update(zip((each.name for each in graph.input), inputs, strict=True))
        inner.convert(graph.node)
        return [inner.value(each.name) for each in graph.output]

    def _function_scope(self, function: onnx.FunctionProto, call: onnx.NodeProto) -> _Scope:
        opsets = {**self.opsets, **{_domain(e.domain): e.version for e in function.opset_import}}
        name = self.call or node_name(call)
        return replace(self, opsets=opsets, values=ChainMap(), depth=self.depth + 1, call=name)

    def _local_function(self, node: onnx.NodeProto) -> onnx.FunctionProto | None:
        return self.functions.get((node.domain, node.op_type, node.overload))

    def _schema(self, node: onnx.NodeProto) -> onnx.defs.OpSchema | None:
        where = node.op_type, self.opsets.get(_domain(node.domain), 1), _domain(node.domain)
        schema = onnx.defs.get_schema(*where) if onnx.defs.has(*where) else None
        if schema and not where[2] and where[1] < OLDEST_OPSET:  # will do if it has not changed
            oldest = onnx.defs.get_schema(node.op_type, OLDEST_OPSET)
            return schema if schema.since_version == oldest.since_version else None
        return schema

    def _definition(self, node: onnx.NodeProto) -> Definition | None:
        versions, opset = OPERATORS.get(_kind(node), {}), self.opsets.get(_domain(node.domain), 1)
        if not _domain(node.domain) and self._schema(node) is None:
            return None
        return versions.get(max((since for since in versions if since <= opset), default=0))

    def refuse_unsupported(self, nodes: Iterable[onnx.NodeProto]) -> None:
        missing: dict[str, list[str]] = defaultdict(list)
        waiting, seen = [(self, node) for node in nodes], set[str]()
        for scope, outer in waiting:
            for node in nested(outer):
                if (function := scope._local_function(node)) is not None:
                    if (key := f"{_kind(node)}:{node.overload}") not in seen:
                        seen.add(key)
                        waiting += [
                            (self._function_scope(function, node), n) for n in function.node
                        ]
                elif not scope._definition(node) and not (
                    (s := scope._schema(node)) and has_body(s)
                ):
                    missing[_kind(node)].append(node_name(node))
        lines = [
            f"  {kind}: {len(names)} node{'s' * (len(names) > 1)}, such as {names[0]!r}"
            for kind, names in sorted(missing.items())
        ]
        header = f"the model (opset {self.opsets['']}) uses operators that Stair does not support:"
        require(not missing, "\n".join([header, *lines]), UnsupportedError)

    def convert(self, nodes: Sequence[onnx.NodeProto]) -> None:
        for node in in_order(nodes):
            name = self.call or node_name(node)
            try:
                with self.builder.node(name):
                    self._define(node, self._results(node))
            except (Error, onnx.checker.ValidationError, InferenceError) as error:
                if self.depth and isinstance(error, UndecidedError | NeedsInputsError):
                    raise
                cause = str(error).splitlines()[0].removeprefix(f"node {name!r}: ")
                where = f"in its {node.op_type}" if self.call else f"node {name!r} ({node.op_type})"
                if isinstance(error, UndecidedError):
                    raise explain(f"{where}: {cause}", error, self.builder) from None
                reworded = error.reworded if isinstance(error, Error) else Error
                raise reworded(f"{where}: {cause}") from None

    def _define(self, node: onnx.NodeProto, results: Sequence[Tensor | None]) -> None:
        for number, name in enumerate(node.output):
            if name:
                require(number < len(results), f"it has no output {number}")
                require(name not in self.values.maps[0], f"the tensor {name!r} is defined twice")
                self.values[name] = results[number]

    def _results(self, node: onnx.NodeProto) -> Sequence[Tensor | None]:
        inputs, schema = list(map(self.optional, node.input)), self._schema(node)
        if (function := self._local_function(node)) is not None:
            return self._expand(function, node, inputs)
        given = {each.name: each.type for each in node.attribute}
        for name, wanted in schema.attributes.items() if schema else ():
            fits = (
                given[name] == cast(Any, wanted.type).value
                if name in given
                else not wanted.required
            )
            require(fits, f"its attribute {name} is missing or has the wrong type")
        holds_much = any(each.HasField("t") or each.HasField("g") for each in node.attribute)
        if schema is not None and not node.domain and not holds_much:  # checking would copy that
            checks = onnx.checker.C.CheckerContext()
            checks.ir_version, checks.opset_imports = onnx.IR_VERSION, dict(self.opsets)
            onnx.checker.check_node(node, checks)
        definition = self._definition(node)
        halves = {} if _kind(node) in KEEP_HALVES else _half_types(schema, inputs)
        if definition is None and schema is not None and _body_needs_types(schema, node):
            halves = {}
        if halves:
            inputs = [
                x.cast(DType.f32) if x is not None and x.element.is_half else x for x in inputs
            ]
        if definition is not None:
            made = definition(Node(node, schema, self, inputs))
            results: list[Tensor | None] = [made] if isinstance(made, Tensor) else list(made)
        elif schema is not None and has_body(schema):
            body = standard_body(schema, self.opsets.get(_domain(node.domain), 1), node, inputs)
            results = self._expand(body, node, inputs)
        else:
            raise UnsupportedError("the operator is not supported")
        for number, output in enumerate(schema.outputs[: len(results)] if schema else ()):
            if output.type_str in halves and (result := results[number]) is not None:
                results[number] = result.cast(halves[output.type_str])
        return results

    def _expand(
        self, function: onnx.FunctionProto, call: onnx.NodeProto, inputs: Sequence[Tensor | None]
    ) -> list[Tensor | None]:
        require(len(inputs) <= len(function.input), f"it takes {len(function.input)} inputs")
        inner = self._function_scope(function, call)
        inner.values.update(itertools.zip_longest(function.input, inputs))
        inner.convert(called_nodes(function, call))
        pairs = zip(function.output, call.output, strict=False)
        return [inner.value(own) if wanted else None for own, wanted in pairs]


def _body_needs_types(schema: onnx.defs.OpSchema, node: onnx.NodeProto) -> bool:
    """The node's own graphs are written for its types, and the type of an output that no input
    shares is for the body to derive."""
    shared = {
        formal.type_str for formal, name in zip(schema.inputs, node.input, strict=False) if name
    }
    variables = {each.type_param_str for each in schema.type_constraints}
    derived = {each.type_str for each in schema.outputs} & variables - shared
    return bool(derived) or any(each.HasField("g") for each in node.attribute)


def _half_types(
    schema: onnx.defs.OpSchema | None, inputs: Sequence[Tensor | None]
) -> dict[str, DType]:
    """The operator's type variables that stand for f16 or bf16 here."""
    pairs = zip(schema.inputs if schema else (), inputs, strict=False)
    return {
        formal.type_str: x.element for formal, x in pairs if x is not None and x.element.is_half
    }
