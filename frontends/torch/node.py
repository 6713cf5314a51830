"""One call of an ATen operator, as its definition sees it, and the table of definitions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.index import Expr, Shape
from ..builder import GraphBuilder
from ..sizes import size
from ..tensor import Tensor
from .values import Sizes, element_type


@dataclass(frozen=True)
class Node:
    """An argument is a tensor, a size, a number, None, or a list of those."""

    builder: GraphBuilder
    arguments: Mapping[str, Any]
    """All that the operator's schema has, in its order, with the defaults filled in."""
    source: Any
    """The node of the FX graph."""
    sizes: Sizes

    def __getitem__(self, position: int) -> Tensor:
        return list(self.arguments.values())[position]

    def get(self, name: str, default: Any = None) -> Any:
        value = self.arguments.get(name)
        return default if value is None else value

    def operand(self, position: int, dtype: DType | None = None) -> Tensor:
        """A tensor or a number, in the type of the result, as PyTorch promotes it."""
        return self.tensor(self[position], dtype)

    def tensor(self, value: Any, dtype: DType | None = None) -> Tensor:
        dtype = dtype or self.dtype
        if isinstance(value, Tensor | Expr):
            return (size(self.builder, value) if isinstance(value, Expr) else value).cast(dtype)
        with np.errstate(over="ignore"):
            return self.builder.constant(np.array(value).astype(dtype.numpy))

    @property
    def _example(self) -> Any:
        results: Any = self.source.meta["val"]
        return results if hasattr(results, "dtype") else results[0]

    @property
    def dtype(self) -> DType:
        """In which the first result is computed. That of a half type is rounded afterwards."""
        return element_type(self._example.dtype).widened

    @property
    def shape(self) -> Shape:
        """Of the first result, as PyTorch has inferred it."""
        return tuple(map(self.sizes.of, self._example.shape))

    def wants(self, number: int) -> bool:
        """Whether that result is used, of an operator that has several."""
        return any(user.args[1:] == (number,) and user.users for user in self.source.users)


Definition = Callable[[Node], Tensor | Sequence[Tensor | None] | None]

OPERATORS: dict[str, Definition] = {}
"""By a name such as `aten.sum`, for all overloads, or `aten.max.dim` for one."""

MOVES: set[Definition] = set()
"""Those that only move elements, and so get half types as they are."""

F = TypeVar("F", bound=Callable[..., Any])


def define(definitions: Mapping[str, Definition], *, moves: bool = False) -> None:
    """Each key lists names in the namespace `aten`."""
    for names, definition in definitions.items():
        OPERATORS.update((f"aten.{name}", definition) for name in names.split())
        MOVES.update([definition] * moves)


def operator(names: str, *, moves: bool = False) -> Callable[[Definition], Definition]:
    def register(definition: Definition) -> Definition:
        define({names: definition}, moves=moves)
        return definition

    return register


def custom_operator(name: str) -> Callable[[F], F]:
    """Define a custom op, such as "mylib::swish", by a function of its arguments. It gets a
    `Tensor` for each tensor, and gives one or several."""

    def register(function: F) -> F:
        OPERATORS[name.replace("::", ".")] = lambda node: function(*node.arguments.values())
        return function

    return register


def definition_of(target: Any) -> Definition | None:
    name = str(target)
    return OPERATORS.get(name) or OPERATORS.get(name.rpartition(".")[0])
