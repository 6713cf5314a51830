"""Upstream ops as plain records, which are the same for the custom and the generic form."""

from __future__ import annotations

from collections.abc import Collection, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error, Origin, TextPosition, UnsupportedError
from ...dialects.index import Expr

_ELEMENTS = {
    **{name: DType[name] for name in ("f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64")},
    **{f"si{bits}": DType[f"i{bits}"] for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": DType[f"u{bits}"] for bits in (8, 16, 32, 64)},
    "i1": DType.bool,
    "index": DType.i64,
}


@dataclass(frozen=True)
class Type:
    """A scalar has no shape, and a dynamic dimension is None. Other types keep their text."""

    element: str
    shape: tuple[int | None, ...] | None = None

    @property
    def dtype(self) -> DType:
        if self.element not in _ELEMENTS:
            raise UnsupportedError(
                f"the type {self.element} is not supported: Stair reads ranked tensors and "
                "scalars of f16, bf16, f32, f64, i1, i8 to i64 and index"
            )
        return _ELEMENTS[self.element]


@dataclass(frozen=True)
class Map:
    """An affine map of the loops `d0`, `d1` and so on."""

    loops: int
    indices: tuple[Expr, ...]


@dataclass(frozen=True)
class Bits:
    """A hexadecimal literal. For a float, it is the bit pattern."""

    value: int


@dataclass(frozen=True)
class Resource:
    """The name of a blob at the end of the text."""

    name: str


@dataclass
class Region:
    arguments: list[str]
    types: list[Type]
    nodes: list[Node]

    @property
    def yielded(self) -> list[str]:
        if not self.nodes or not self.nodes[-1].name.endswith((".yield", ".return")):
            raise Error("its body must end with a yield or a return")
        return self.nodes[-1].operands

    def used(self) -> set[str]:
        """The values that its nodes read, at any depth."""
        inner = (region.used() for node in self.nodes for region in node.regions)
        return {name for node in self.nodes for name in node.operands}.union(*inner)

    def maker(self, value: str) -> Node | None:
        return next((node for node in self.nodes if value in node.results), None)

    def needed_for(self, values: Collection[str]) -> tuple[list[Node], set[str]]:
        """The nodes that these values depend on, in order, and all the values on the way."""
        needed, found = set(values), list[Node]()
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.results):
                needed.update(node.operands)
                found.append(node)
        return found[::-1], needed


@dataclass
class Node:
    name: str
    position: TextPosition
    operands: list[str] = field(default_factory=list[str])
    types: list[Type] = field(default_factory=list[Type])
    """Those of the results."""
    results: list[str] = field(default_factory=list[str])
    attributes: dict[str, Any] = field(default_factory=dict[str, Any])
    """With the properties. A list of offsets or sizes has the names of its dynamic entries."""
    regions: list[Region] = field(default_factory=list[Region])


@contextmanager
def about(node: Node) -> Generator[None]:
    """An error in this block is about the node. No verifier has seen the text, so an operand or an
    attribute may be missing, or be of the wrong kind."""
    try:
        try:
            yield
        except (LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
            raise Error(f"its operands or attributes are invalid ({error!r})") from error
    except Error as error:
        if error.origin is not None:
            raise
        placed = error.reworded(f"{node.name}: {error}")
        placed.origin = Origin(node.position, None)
        raise placed from error.__cause__
