"""Converting ONNX's nodes, each by its definition or by expanding its function body."""

from __future__ import annotations

import functools
import itertools
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import onnx
from onnx.shape_inference import InferenceError

from ...dialects.core.constants import INLINE_LIMIT, DataAttr, Weight
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error, NeedsInputsError, UnsupportedError
from ...dialects.core.ops import require
from ...dialects.core.types import TensorType
from ...dialects.program import ConstantOp
from ..builder import GraphBuilder
from ..edge import Encoded, literal
from ..tensor import Tensor, emit
from ..undecided import UndecidedError, explain
from .files import ExternalData, element_type
from .functions import called_nodes, has_body, standard_body
from .graphs import in_order, nested, node_name
from .node import KEEP_HALVES, Definition, Node
from .operators import OPERATORS
from .strings import stored_strings, string_types, with_strings

OLDEST_OPSET = 7


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"": onnx.defs.onnx_opset_version()} | {_domain(e.domain): e.version for e in imports}


def _full_name(node: onnx.NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if _domain(node.domain) else node.op_type


@dataclass(frozen=True)
class Converter:
    """Converts one scope: the graph, a branch or a loop's body, or one call of a function."""

    path: Path | None
    data: ExternalData
    builder: GraphBuilder
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    opsets: Mapping[str, int]
    values: ChainMap[str, Tensor | onnx.TensorProto | None] = field(
        default_factory=ChainMap[str, Tensor | onnx.TensorProto | None]
    )
    """What each name stands for. An initializer becomes a tensor when it is first used."""
    depth: int = 0
    call: str | None = None
    """The node whose function this is. What it builds goes by that node's name."""

    @staticmethod
    def of(
        model: onnx.ModelProto, path: Path | None, data: ExternalData, builder: GraphBuilder
    ) -> Converter:
        """The converter for a model's own graph."""
        opsets, newest = _opsets(model.opset_import), onnx.defs.onnx_opset_version()
        message = f"the model uses opset {opsets['']}; Stair reads up to opset {newest}"
        require(opsets[""] <= newest, message, UnsupportedError)
        functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        return Converter(path, data, builder, functions, opsets)

    def add_initializers(self, graph: onnx.GraphProto) -> None:
        for sparse in graph.sparse_initializer:
            raise UnsupportedError(
                f"the tensor {sparse.values.name!r} is sparse, which is not supported"
            )
        self.values.update({tensor.name: tensor for tensor in graph.initializer})

    def stored(self, tensor: onnx.TensorProto, name: str) -> Tensor:
        """A constant. A large one is not read until a pass needs it."""
        if tensor.data_type == onnx.TensorProto.STRING:
            return literal(self.builder, stored_strings(tensor), name)
        path, type = self.path, TensorType.of(element_type(tensor.data_type), tensor.dims)
        load = functools.partial(self.data.array, tensor)
        if int(type.size) <= INLINE_LIMIT:
            return self.builder.constant(load())
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            self.data.locate(tensor)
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
        outputs = [inner.value(each.name) for each in graph.output]
        is_plain = not any(isinstance(each, Encoded) for each in outputs)
        require(is_plain, "a branch or a loop can't give strings or maps", UnsupportedError)
        return outputs

    def _function_scope(self, function: onnx.FunctionProto, call: onnx.NodeProto) -> Converter:
        opsets = {**self.opsets, **{_domain(e.domain): e.version for e in function.opset_import}}
        name = self.call or node_name(call)
        return replace(self, opsets=opsets, values=ChainMap(), depth=self.depth + 1, call=name)

    def _local_function(self, node: onnx.NodeProto) -> onnx.FunctionProto | None:
        return self.functions.get((node.domain, node.op_type, node.overload))

    def _schema(self, node: onnx.NodeProto) -> onnx.defs.OpSchema | None:
        where = node.op_type, self.opsets.get(_domain(node.domain), 1), _domain(node.domain)
        schema = onnx.defs.get_schema(*where) if onnx.defs.has(*where) else None
        if schema and not where[2] and where[1] < OLDEST_OPSET:
            # An operator of an older opset is read only if it has not changed since.
            oldest = onnx.defs.get_schema(node.op_type, OLDEST_OPSET)
            return schema if schema.since_version == oldest.since_version else None
        return schema

    def _definition(self, node: onnx.NodeProto) -> Definition | None:
        versions, opset = (
            OPERATORS.get(_full_name(node), {}),
            self.opsets.get(_domain(node.domain), 1),
        )
        if not _domain(node.domain) and self._schema(node) is None:
            return None
        return versions.get(max((since for since in versions if since <= opset), default=0))

    def _is_supported(self, node: onnx.NodeProto) -> bool:
        schema = self._schema(node)
        return self._definition(node) is not None or (schema is not None and has_body(schema))

    def refuse_unsupported(self, nodes: Iterable[onnx.NodeProto]) -> None:
        """List all unsupported operators in one error, before any node is converted."""
        missing: dict[str, list[str]] = defaultdict(list)
        waiting, seen = [(self, node) for node in nodes], set[str]()
        for scope, outer in waiting:
            for node in nested(outer):
                if (function := scope._local_function(node)) is not None:
                    if (key := f"{_full_name(node)}:{node.overload}") not in seen:
                        seen.add(key)
                        waiting += [
                            (self._function_scope(function, node), n) for n in function.node
                        ]
                elif not scope._is_supported(node):
                    missing[_full_name(node)].append(node_name(node))
        lines = [
            f"  {kind}: {len(names)} node{'s' * (len(names) > 1)}, such as {names[0]!r}"
            for kind, names in sorted(missing.items())
        ]
        header = f"the model (opset {self.opsets['']}) uses operators that Stair does not support:"
        require(not missing, "\n".join([header, *lines]), UnsupportedError)

    def convert(self, nodes: Sequence[onnx.NodeProto]) -> None:
        """An error names the node, and in a function the operator within it too."""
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
        if schema is not None:
            self._check(node, schema)
        definition, strings = self._definition(node), string_types(node, schema, inputs)
        # An operator on a half type computes in f32, and rounds its results.
        halves = {} if _full_name(node) in KEEP_HALVES else _half_types(schema, inputs)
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
        return with_strings(schema, strings, results) if schema and strings else results

    def _check(self, node: onnx.NodeProto, schema: onnx.defs.OpSchema) -> None:
        given = {each.name: each.type for each in node.attribute}
        for name, wanted in schema.attributes.items():
            if name in given:
                type = cast(Any, wanted.type)
                require(given[name] == type.value, f"its attribute {name} must be {type.name}")
            else:
                require(not wanted.required, f"its attribute {name} is missing")
        # ONNX's checker copies the node, which costs too much if that holds a tensor or a graph.
        is_large = any(each.HasField("t") or each.HasField("g") for each in node.attribute)
        if not node.domain and not is_large:
            checks = onnx.checker.C.CheckerContext()
            checks.ir_version, checks.opset_imports = onnx.IR_VERSION, dict(self.opsets)
            onnx.checker.check_node(node, checks)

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
    """Whether a function body must get half types as they are, and not as f32.

    It must if the node holds graphs, which are written for those types, or if the body derives the
    type of an output that no input shares.
    """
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
