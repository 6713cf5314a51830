"""The one form to which every `linalg` op is brought: index maps and a scalar body."""

from __future__ import annotations

from dataclasses import dataclass

from ...dialects.core.errors import UnsupportedError
from ...dialects.index import Expr, Shape
from ..tensor import Tensor
from .nodes import Node, Region


@dataclass(frozen=True)
class Operand:
    tensor: Tensor
    indices: tuple[Expr, ...]

    @property
    def loops(self) -> list[str]:
        """Those that are an index all by themselves."""
        return [name for index in self.indices if (name := index.variable)]


@dataclass(frozen=True)
class Generic:
    """One result of a `linalg.generic`."""

    extents: dict[str, Expr]
    operands: dict[str, Operand]
    """By the names of the body's arguments."""
    body: Region
    output: str
    """The argument that is this result's initial value, or its partial result."""
    yielded: str

    @property
    def parallel(self) -> list[str]:
        return self.operands[self.output].loops

    @property
    def reduced(self) -> list[str]:
        return [name for name in self.extents if name not in self.parallel]

    def sizes(self, loops: list[str]) -> Shape:
        return tuple(self.extents[name] for name in loops)


COMBINERS = {
    **dict.fromkeys(("addf", "addi", "subf", "subi"), "add"),
    **dict.fromkeys(("mulf", "muli"), "mul"),
    **dict.fromkeys(("maximumf", "maxnumf", "maxsi", "maxui", "ori"), "max"),
    **dict.fromkeys(("minimumf", "minnumf", "minsi", "minui", "andi"), "min"),
}
"""The ops that may update a partial result, and how each one's terms are combined."""


def combiner_of(op: Generic, outputs: list[str]) -> tuple[Node, str]:
    """The op that updates the partial result, and the term that it takes in."""
    node = op.body.maker(op.yielded)
    name = node.name.removeprefix("arith.") if node else ""
    if node and name in COMBINERS and op.output in node.operands:
        first, second = node.operands
        term, is_bit = second if first == op.output else first, node.types[0].element == "i1"
        is_ordered = first == op.output or not name.startswith("sub")
        fits = name in ("ori", "andi", "maxui", "minui") if is_bit else name not in ("ori", "andi")
        if is_ordered and fits and op.body.needed_for([term])[1].isdisjoint(outputs):
            return node, term
    raise UnsupportedError(
        "a reduction must update each result with one sum, product, maximum or minimum, or one "
        "`and` or `or` of i1, whose other operand depends on no result"
    )
