"""One ONNX node as an operator's definition sees it, and the table of those definitions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import onnx

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error
from ...dialects.core.limits import require_at_most
from ...dialects.core.ops import require
from ...dialects.index import Expr, product
from ...dialects.interpreter.folding import known_elements
from ..builder import GraphBuilder
from ..operators.sequences import present
from ..sizes import bind
from ..tensor import Tensor
from ..undecided import UndecidedError
from ..values import AnyRank, TensorList, Value, kind_of
from .files import element_type

_MAX_ROW = 1 << 16
"""A row lists axes or sizes; the longest is that of the parts of a Split."""

T = TypeVar("T")


class Scope(Protocol):
    """What a definition may ask of the importer."""

    @property
    def builder(self) -> GraphBuilder: ...

    def stored(self, tensor: onnx.TensorProto, name: str) -> Tensor: ...

    def subgraph(self, graph: onnx.GraphProto, inputs: Sequence[Value]) -> list[Value]: ...


@dataclass(frozen=True)
class Node:
    """A node with its inputs as tensors. `node[0]` is the first input."""

    proto: onnx.NodeProto
    schema: onnx.defs.OpSchema | None
    """ONNX knows none for the operators of other domains."""
    scope: Scope
    inputs: Sequence[Value | None]
    """They are plain tensors, unless the definition was registered with `takes_values`."""

    @property
    def builder(self) -> GraphBuilder:
        return self.scope.builder

    @property
    def version(self) -> int:
        """The opset in which this operator last changed."""
        return self.schema.since_version if self.schema else 1

    @property
    def tensors(self) -> list[Tensor]:
        return [self[i] for i in range(len(self.inputs))]

    def __getitem__(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise Error(f"its input {position} is missing")
        return tensor

    def optional(self, position: int) -> Tensor | None:
        return plain(self.inputs[position]) if position < len(self.inputs) else None

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def value(self, position: int) -> Value:
        if position >= len(self.inputs) or (found := self.inputs[position]) is None:
            raise Error(f"its input {position} is missing")
        return found

    def sequence(self, position: int) -> TensorList:
        if not isinstance(found := present(self.value(position)), TensorList):
            raise Error(f"its input {position} must be a sequence, not a tensor")
        return found

    def of_any_rank(self, position: int) -> Tensor | AnyRank:
        return of_any_rank(self.value(position))

    def scalar(self, position: int) -> Tensor:
        return scalar(self.value(position))

    def wants(self, position: int) -> bool:
        """Whether the node has this optional output."""
        return position < len(self.proto.output) and self.proto.output[position] != ""

    def attribute(self, name: str, default: Any = None) -> Any:
        """The attribute's value, else the default of this version, else `default`."""
        found = next((each for each in self.proto.attribute if each.name == name), None)
        if found is None and self.schema and name in self.schema.attributes:
            found = self.schema.attributes[name].default_value
        if found is None or found.type == onnx.AttributeProto.UNDEFINED:
            return default
        value: Any = onnx.helper.get_attribute_value(found)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def named(self, name: str) -> Tensor | None:
        """The input that the specification calls `name` in this version."""
        names = [parameter.name for parameter in self.schema.inputs] if self.schema else []
        return self.optional(names.index(name)) if name in names else None

    def choice(self, name: str, *allowed: str) -> str:
        """A string attribute, which is by default the first that is allowed."""
        value = self.attribute(name, allowed[0])
        require(value in allowed, f"its {name} is {value!r}, not one of {', '.join(allowed)}")
        return value

    def mode(self, name: str, meanings: Mapping[str, T]) -> T:
        """What a string attribute stands for. The first spelling is the default."""
        return meanings[self.choice(name, *meanings)]

    def flag(self, name: str) -> bool:
        """An integer attribute as a boolean. It is false if this version lacks it."""
        return bool(self.attribute(name))

    def element_type(self, name: str, default: DType) -> DType:
        return element_type(code) if (code := self.attribute(name)) else default

    def operand(self, name: str) -> Tensor | None:
        """What some versions take as an input, and others as an attribute."""
        if (tensor := self.named(name)) is not None or (listed := self.attribute(name)) is None:
            return tensor
        array = np.array(listed, np.int64 if listed == [] else None)
        return self.builder.constant(array.astype(np.float32) if array.dtype.kind == "f" else array)

    def row(self, name: str) -> Tensor:
        """An operand as a row, whose length must be known, since it decides a rank or axes."""
        tensor = self.operand(name)
        if tensor is None:
            raise Error(f"its {name} is missing")
        if (length := product(tensor.shape)).names:
            raise UndecidedError(f"the length of its {name} decides the graph's form", length)
        require_at_most(int(length), _MAX_ROW, f"its {name} has {{}} elements")
        return tensor.with_shape([length])

    def sizes(self, name: str) -> list[Expr] | None:
        """Integers from 0 up. Those that depend on data become data-dependent sizes."""
        if self.operand(name) is None:
            return None
        return bind(self.row(name).cast(DType.i64), f"its {name} is negative or too large")

    def size(self, name: str, default: Expr | None = None) -> Expr:
        """As `sizes`, for an operand that is one number."""
        found = self.sizes(name) or ([default] if default is not None else [])
        require(len(found) == 1, f"its {name} must be one number, not {len(found)}")
        return found[0]

    def known(self, name: str) -> list[Expr] | None:
        """Integers of any sign, if all of them follow from constants and shapes."""
        elements = known_elements(self.row(name).value)
        return None if None in elements else [each for each in elements if each is not None]

    def integers(self, name: str) -> list[int] | None:
        """Integers that must be known now."""
        if self.operand(name) is None:
            return None
        tensor = self.named(name)
        known = None if tensor is not None and product(tensor.shape).names else self.known(name)
        if known is None or any(each.names for each in known):
            assert tensor is not None
            raise UndecidedError(f"the value of its {name} decides the graph's form", tensor.value)
        return [int(each) for each in known]


def plain(value: Value | None) -> Tensor | None:
    if value is None or isinstance(value, Tensor):
        return value
    raise Error(f"it takes a tensor, not {kind_of(value)}")


def of_any_rank(value: Value) -> Tensor | AnyRank:
    if isinstance(found := present(value), TensorList):
        raise Error("it needs a tensor where it has a sequence")
    return found


def scalar(value: Value) -> Tensor:
    """The one element of a tensor of any rank."""
    x = of_any_rank(value)
    return (x if isinstance(x, Tensor) else x.packed.elements).reshape([])


Definition = Callable[[Node], Value | Sequence[Value]]
D = TypeVar("D", bound=Definition)

OPERATORS: dict[str, dict[int, Definition]] = {}
"""For each operator, its definitions by the opset from which each holds. The name of one from
another domain than ONNX's own starts with that domain."""

CONTRIB_SCHEMAS: dict[str, onnx.defs.OpSchema] = {}
"""The schemas of ONNX Runtime's own operators, which hold wherever ONNX has none."""

KEEP_HALVES: set[str] = set()
"""The operators that take f16 and bf16 as they are. All others compute in f32, and round."""

TAKE_VALUES: set[str] = set()
"""The operators that take sequences, optional values and tensors of `AnyRank` as they are. All
others get plain tensors, and are built once for each rank that those may have."""


def operator(
    *names: str, since: int = 1, moves: bool = False, takes_values: bool = False
) -> Callable[[D], D]:
    """Register a definition of these operators, which holds from the opset `since` on.

    With `moves` it gets f16 and bf16 inputs as they are, which suits an operator that only moves
    elements or converts them itself. Otherwise it computes in f32, and its results are rounded.
    With `takes_values` it gets every input as it is, even one that is no plain tensor.
    """

    def register(definition: D) -> D:
        for name in names:
            OPERATORS.setdefault(name, {})[since] = definition
        KEEP_HALVES.update(names if moves or takes_values else ())
        TAKE_VALUES.update(names if takes_values else ())
        return definition

    return register


def define(table: dict[str, Definition], moves: bool = False, takes_values: bool = False) -> None:
    """As `operator`, for a table of short definitions."""
    for name, definition in table.items():
        operator(name, moves=moves, takes_values=takes_values)(definition)
