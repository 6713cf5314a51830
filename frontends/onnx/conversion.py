"""Converting ONNX's nodes, each by its definition or by expanding its function body."""

from __future__ import annotations

import functools
import itertools
from collections import ChainMap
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
from ..operators.sequences import present
from ..ranks import for_each_rank
from ..tensor import Tensor, emit
from ..undecided import UndecidedError, explain
from ..values import Value
from .files import ExternalData, element_type
from .functions import called_nodes, has_body, standard_body, type_of
from .graphs import in_order, nested, node_name
from .node import CONTRIB_SCHEMAS, KEEP_HALVES, TAKE_VALUES, Definition, Node, plain
from .operators import OPERATORS
from .refusals import DependsOnRefusedError, Refusals, inferred_types, stand_in
from .strings import stored_strings, string_types, with_strings

OLDEST_OPSET = 7

Meaning = Value | onnx.TensorProto | DependsOnRefusedError | None
"""What a name stands for. An initializer becomes a tensor when it is first used."""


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
    values: ChainMap[str, Meaning] = field(default_factory=ChainMap[str, Meaning])
    refusals: Refusals = field(default_factory=Refusals)
    declared: Mapping[str, onnx.TypeProto] = field(default_factory=dict[str, onnx.TypeProto])
    """The types that the model's graph gives its tensors."""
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
        declared = {each.name: each.type for each in model.graph.value_info}
        return Converter(path, data, builder, functions, opsets, declared=declared)

    def add_initializers(self, graph: onnx.GraphProto) -> None:
        for sparse in graph.sparse_initializer:
            name = sparse.values.name
            self.refuse_tensor(name, f"the tensor {name!r} is sparse", "store it dense")
        self.values.update({tensor.name: tensor for tensor in graph.initializer})

    def refuse_tensor(self, name: str, where: str, cause: str) -> None:
        self.refusals.add(where, cause)
        self.values[name] = DependsOnRefusedError()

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

    def optional(self, name: str) -> Value | None:
        require(not name or name in self.values, f"nothing computes the tensor {name!r}")
        found = self.values.get(name)
        if isinstance(found, DependsOnRefusedError):
            raise found.with_traceback(None)
        if isinstance(found, onnx.TensorProto):
            home = next(each for each in self.values.maps if name in each)
            found = home[name] = self.stored(found, name)
        return found

    def value(self, name: str) -> Value:
        if (found := self.optional(name)) is None:
            raise Error(f"the tensor {name!r} is left out")
        return found

    def subgraph(self, graph: onnx.GraphProto, inputs: Sequence[Value]) -> list[Value]:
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
        domain = _domain(node.domain)
        schema = _standard_schema(node.op_type, self.opsets.get(domain, 1), domain)
        return schema or CONTRIB_SCHEMAS.get(_full_name(node))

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

    def note_missing_operators(self, nodes: Iterable[onnx.NodeProto]) -> None:
        """Conversion would miss those in the branches and functions that it can't get to."""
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
                    self.refusals.add_operator(_full_name(node), node_name(node))

    def convert(self, nodes: Sequence[onnx.NodeProto]) -> None:
        """It goes on after a node that is refused, so that one error can list them all."""
        for node in in_order(nodes):
            try:
                with self.builder.node(self.call or node_name(node)):
                    self._define(node, self._results(node))
            except (Error, onnx.checker.ValidationError, InferenceError) as error:
                self._fail(node, error)
                self._stand_in(node)

    def _fail(self, node: onnx.NodeProto, error: Exception) -> None:
        """Note a refusal, or raise an error that names the node, and in a function the operator."""
        if isinstance(error, DependsOnRefusedError):
            return
        if self.depth and isinstance(error, UndecidedError | NeedsInputsError):
            raise error
        name = self.call or node_name(node)
        cause = str(error).splitlines()[0].removeprefix(f"node {name!r}: ")
        where = f"in its {node.op_type}" if self.call else f"node {name!r} ({node.op_type})"
        if isinstance(error, UndecidedError):
            failure = explain(f"{where}: {cause}", error, self.builder)
        else:
            failure = (error.reworded if isinstance(error, Error) else Error)(f"{where}: {cause}")
        if isinstance(failure, UnsupportedError) and not self.call:
            self.refusals.add(where, str(failure).removeprefix(f"{where}: "))
        elif self.depth or not self.refusals:  # after a refusal, a stand-in may be at fault
            raise failure from None

    def _stand_in(self, node: onnx.NodeProto) -> None:
        types, schema = self.declared, self._schema(node)
        if schema is not None:
            given = {name: self.values.get(name) for name in node.input}
            known = {name: type_of(x) for name, x in given.items() if isinstance(x, Tensor)}
            types = {**inferred_types(node, schema, known), **types}
        for name in filter(None, node.output):
            tensor = stand_in(self.builder, types.get(name))
            self.values[name] = DependsOnRefusedError() if tensor is None else tensor

    def _define(self, node: onnx.NodeProto, results: Sequence[Value | None]) -> None:
        for number, name in enumerate(node.output):
            if name:
                is_made = number < len(results) and results[number] is not None
                require(is_made, f"it has no output {number}")
                require(name not in self.values.maps[0], f"the tensor {name!r} is defined twice")
                self.values[name] = results[number]

    def _results(self, node: onnx.NodeProto) -> Sequence[Value | None]:
        function, schema = self._local_function(node), self._schema(node)
        if function is None and not self._is_supported(node):
            raise DependsOnRefusedError  # it has been noted
        inputs = list(map(self.optional, node.input))
        if function is not None:
            return self._expand(function, node, inputs)
        if schema is not None:
            self._check(node, schema)
        if _full_name(node) in TAKE_VALUES and (definition := self._definition(node)):
            string_types(node, schema, inputs)  # it refuses strings in a sequence or a loop
            made = definition(Node(node, schema, self, inputs))
            return [made] if isinstance(made, Value) else made

        def wanted_results(operands: Sequence[Value | None]) -> list[Value]:
            results = self._on_tensors(node, schema, list(map(plain, operands)))
            return [
                x for x, name in zip(results, node.output, strict=False) if name and x is not None
            ]

        operands = [None if x is None else present(x) for x in inputs]
        wanted = iter(for_each_rank(self.builder, operands, wanted_results))
        return [next(wanted, None) if name else None for name in node.output]

    def _on_tensors(
        self, node: onnx.NodeProto, schema: onnx.defs.OpSchema | None, inputs: list[Tensor | None]
    ) -> Sequence[Value | None]:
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
            results: list[Value | None] = [made] if isinstance(made, Value) else list(made)
        else:
            assert schema is not None
            body = standard_body(schema, self.opsets.get(_domain(node.domain), 1), node, inputs)
            results = self._expand(body, node, inputs)
        for number, output in enumerate(schema.outputs[: len(results)] if schema else ()):
            if output.type_str in halves and isinstance(result := results[number], Tensor):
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
        if not node.domain and not is_large and onnx.defs.has(node.op_type, self.opsets[""]):
            checks = onnx.checker.C.CheckerContext()
            checks.ir_version, checks.opset_imports = onnx.IR_VERSION, dict(self.opsets)
            onnx.checker.check_node(node, checks)

    def _expand(
        self, function: onnx.FunctionProto, call: onnx.NodeProto, inputs: Sequence[Value | None]
    ) -> list[Value | None]:
        require(len(inputs) <= len(function.input), f"it takes {len(function.input)} inputs")
        inner = self._function_scope(function, call)
        inner.values.update(itertools.zip_longest(function.input, inputs))
        inner.convert(called_nodes(function, call))
        pairs = zip(function.output, call.output, strict=False)
        return [inner.value(own) if wanted else None for own, wanted in pairs]


def _standard_schema(name: str, opset: int, domain: str) -> onnx.defs.OpSchema | None:
    if not onnx.defs.has(name, opset, domain):
        return None
    schema = _known_schema(name, opset, domain)
    if not domain and opset < OLDEST_OPSET:
        # An operator of an older opset is read only if it has not changed since.
        oldest = _known_schema(name, OLDEST_OPSET, domain)
        return schema if schema.since_version == oldest.since_version else None
    return schema


_known_schema = functools.cache(onnx.defs.get_schema)
"""ONNX copies a schema each time that it is asked for one."""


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
