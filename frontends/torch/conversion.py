"""Converting the nodes of a functional FX graph of ATen operators."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from typing import Any, cast

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.ops import require
from ...dialects.index import Expr, equal
from ..builder import GraphBuilder
from ..sizes import bind
from ..tensor import Tensor
from . import operators
from .node import MOVES, Node, definition_of
from .values import Sizes, as_array, element_type, torch

_ = operators  # importing it fills the table

_ASSERTION = "aten._assert_scalar.default"
_ITEM = "aten._local_scalar_dense.default"


def without_defined(decompositions: Any) -> dict[Any, Any]:
    """PyTorch's decompositions of all operators but those that Stair defines itself."""
    return {op: rule for op, rule in decompositions.items() if definition_of(op) is None}


class Converter:
    """The caller gives each placeholder its value, by `input` or `constant`, and then converts."""

    def __init__(self, graph_module: Any) -> None:
        self.builder, self.sizes, self._module = GraphBuilder(), Sizes(), graph_module
        self.placeholders: list[Any] = graph_module.graph.find_nodes(op="placeholder")
        self._values: dict[Any, Any] = {}
        self._declared: list[tuple[str, Any, Expr]] = []

    def input(self, node: Any, name: str) -> None:
        example, dims = node.meta["val"], list[int | str]()
        for axis, size in enumerate(example.shape):
            formula = size.node.expr if isinstance(size, torch.SymInt) else None
            if formula is None or formula.is_Integer:
                dims.append(int(size if formula is None else formula))
            else:
                dims.append(str(formula) if formula.is_Symbol else f"{name}_{axis}")
        self._values[node] = x = self.builder.input(name, dims, element_type(example.dtype))
        self._declared += [(name, *pair) for pair in zip(example.shape, x.shape, strict=True)]

    def constant(self, node: Any, tensor: Any, name: str) -> None:
        if node.users:
            self._values[node] = self.builder.constant(as_array(tensor), name)

    def size_input(self, size: Any, name: str) -> None:
        """A symbol that is no tensor's size comes in as that of an empty tensor."""
        self._declared.append((name, size, self.builder.input(name, [name, 0]).dim(0)))

    def bind_symbols(self) -> None:
        """A symbol that is a whole size comes first, so that `2 * s` follows from it."""
        for _, size, dim in sorted(self._declared, key=lambda x: len(str(x[1]))):
            self.sizes.bind(size, dim)
        for name, size, dim in self._declared:
            self.builder.require(
                equal(self.sizes.of(size), dim), f"a size of {name!r} must be {size}"
            )

    def convert(self) -> list[Any]:
        """The values of the graph's outputs."""
        *nodes, output = self._module.graph.nodes
        calls = [node for node in nodes if node.op == "call_function"]
        if missing := {str(x.target): x for x in reversed(calls) if not _is_supported(x)}:
            lines = (f"\n  {_describe(node)}" for node in reversed(missing.values()))
            raise UnsupportedError(f"Stair does not support these operators:{''.join(lines)}")
        for node in (each for each in nodes if each not in self._values):
            try:
                with self.builder.node("/".join(filter(None, [_module_path(node), node.name]))):
                    self._values[node] = self._value_of(node)
            except Error as error:
                raise error.reworded(f"{_describe(node)}: {error}") from None
        return list(self._argument(output.args[0]))

    def _argument(self, given: Any) -> Any:
        return torch.fx.node.map_arg(given, self._values.__getitem__)

    def _value_of(self, node: Any) -> Any:
        example = node.meta.get("val")
        if node.op == "get_attr":
            return self.builder.constant(as_array(operator.attrgetter(node.target)(self._module)))
        if str(node.target) == _ITEM:
            x = self._argument(node.args[0]).reshape([])
            if not isinstance(example, torch.SymInt):
                return x
            self.sizes.bind(example, bind(x)[0])
        if isinstance(example, torch.SymInt):
            size = self.sizes.of(example) if node.users else None
            return size if size is None or size.names else int(size)
        if str(node.target) == _ASSERTION:
            return self._assert(node.args[0].meta["val"].node.expr, node.args[1])
        if node.op == "placeholder" or isinstance(example, torch.SymBool):
            return None if isinstance(example, torch.SymBool) else example
        if node.target is operator.getitem:
            results, number = self._argument(node.args)
            require(
                number < len(results) or not node.users,
                "this result is not supported",
                UnsupportedError,
            )
            return self._fitted(results[number], example) if node.users else None
        return self._call(node, example)

    def _assert(self, relation: Any, message: str) -> None:
        kind = getattr(relation, "rel_op", None)
        if kind is None and relation.is_Atom and relation:
            return
        require(
            kind in (">=", ">", "<=", "<", "==", "!="),
            f"{relation} can't be checked",
            UnsupportedError,
        )
        gap = self.sizes.of(relation.lhs) - self.sizes.of(relation.rhs)
        bounds = {">=": [gap], ">": [gap - 1], "<=": [-gap], "<": [-gap - 1], "==": [gap, -gap]}
        self.builder.require(bounds.get(str(kind), [gap * gap - 1]), message)

    def _call(self, node: Any, example: Any) -> Any:
        definition, schema = definition_of(node.target), node.target._schema
        assert definition is not None
        given = dict(zip((x.name for x in schema.arguments), node.args, strict=False)) | node.kwargs
        arguments = {
            x.name: self._argument(given.get(x.name, x.default_value)) for x in schema.arguments
        }
        if definition not in MOVES:  # an operator on a half type computes in f32
            arguments = {name: _widened(value) for name, value in arguments.items()}
        result = definition(Node(self.builder, arguments, node, self.sizes))
        return self._fitted(result, example) if isinstance(result, Tensor) else result

    def _fitted(self, x: Tensor, example: Any) -> Tensor:
        """With PyTorch's type and its expressions for the sizes, which later ops are given."""
        for size, dim in zip(example.shape, x.shape, strict=False):
            self.sizes.bind(size, dim)
        return x.cast(element_type(example.dtype)).assume([*map(self.sizes.of, example.shape)])


def _widened(value: Any) -> Any:
    if isinstance(value, Tensor) and value.element.is_half:
        return value.cast(DType.f32)
    return value


def _is_supported(node: Any) -> bool:
    is_size = isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool)
    is_plain = node.target is operator.getitem or str(node.target) in (_ASSERTION, _ITEM)
    return is_size or is_plain or definition_of(node.target) is not None


def _module_path(node: Any) -> str:
    stack = cast(Sequence[tuple[str, Any]], [*(node.meta.get("nn_module_stack") or {}).values()])
    return re.sub(r"^L\['\w+'\]\.?", "", stack[-1][0]) if stack else ""


def _describe(node: Any) -> str:
    """The operator, the module that calls it, and the last line of the user's own source."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [each for each in frames if not each[0].startswith(torch.__path__[0])] or frames
    module = f" in the module {path!r}" if (path := _module_path(node)) else ""
    return f"{node.target}{module}" + (f" at {':'.join(own[-1])}" if own else "")
