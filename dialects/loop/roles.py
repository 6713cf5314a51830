"""What a structured op is for, and what each of its axes is for.

The pass that makes an op knows these things, and writes them on it. Later passes read them, and
never work them out from names, extents or strides. Roles steer only speed, not results.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from ..core.attributes import Bare
from ..core.syntax import list_text, parse_list


class Role(StrEnum):
    """An op without a role is a map: elementwise arithmetic, or a movement of elements."""

    CONTRACTION = auto()
    """A sum of products of two operands, at least one of which is used for several results."""
    TRANSFORM = auto()
    """A small fixed transform, such as Winograd's, whose outputs share most of their work."""
    WINDOW = auto()
    """A reduction over a sliding window that is no contraction: a pooling."""
    ROW_REDUCTION = auto()
    """Any other reduction. Its rows can share a kernel with the ops that use them."""
    MERGE = auto()
    """It merges the partial results that other ops of its kernel make block by block. Its axes
    keep the roles that they have in the product which it finishes."""


class AxisRole(StrEnum):
    BATCH = auto()
    """A parallel axis along which nothing is reused."""
    ROW = auto()
    """Of a contraction's operands, only the first depends on it. In a row reduction, the row."""
    COLUMN = auto()
    """Of a contraction's operands, only the second depends on it. In a transform, the channel."""
    SLIDING = auto()
    """A row along which a window slides, so that neighbours read some of the same elements."""
    OUTPUT = auto()
    """It counts the outputs of one transform. They are cheap only if computed together."""
    REDUCTION = auto()
    TAP = auto()
    """A reduction's axis that runs over a sliding window."""


@dataclass(frozen=True)
class Packing:
    """A contraction's operand is stored in panels, each `block` elements wide along `axis`.

    A panel is contiguous, and in the order in which the reduction reads it.
    """

    operand: int
    axis: str
    block: int

    def __str__(self) -> str:
        return f"packed operand {self.operand} axis {self.axis} block {self.block}"

    @staticmethod
    def parse_optional(parser: AttrParser) -> Packing | None:
        if not parser.parse_optional_keyword("packed"):
            return None
        start = parser.pos
        parser.parse_keyword("operand")
        operand = parser.parse_integer(allow_negative=False)
        parser.parse_keyword("axis")
        axis = parser.parse_identifier()
        parser.parse_keyword("block")
        block = parser.parse_integer(allow_negative=False)
        if operand > 1 or block == 0:
            parser.raise_error("the operand must be 0 or 1, and the block must be positive", start)
        return Packing(operand, axis, block)


_Roles = tuple[Role, tuple[tuple[str, AxisRole], ...], Packing | None]


@irdl_attr_definition
class RoleAttr(Bare[_Roles]):
    """As in `contraction [m: row, n: column, k: reduction] packed operand 1 axis n block 16`."""

    name = "loop.role"

    @staticmethod
    def of(role: Role, axes: Mapping[str, AxisRole], packing: Packing | None = None) -> RoleAttr:
        """A packing along an axis that is not among `axes` is dropped."""
        kept = packing if packing and packing.axis in axes else None
        return RoleAttr((role, tuple(axes.items()), kept))

    @property
    def role(self) -> Role:
        return self.data[0]

    @property
    def axes(self) -> dict[str, AxisRole]:
        return dict(self.data[1])

    @property
    def packing(self) -> Packing | None:
        return self.data[2]

    def with_packing(self, packing: Packing) -> RoleAttr:
        return RoleAttr.of(self.role, self.axes, packing)

    def renamed(self, names: Mapping[str, str]) -> RoleAttr:
        axes, packing = {names.get(n, n): role for n, role in self.axes.items()}, self.packing
        packing = packing and replace(packing, axis=names.get(packing.axis, packing.axis))
        return RoleAttr.of(self.role, axes, packing)

    def without(self, names: Iterable[str]) -> RoleAttr:
        gone = set(names)
        axes = {name: role for name, role in self.axes.items() if name not in gone}
        return RoleAttr.of(self.role, axes, self.packing)

    def text(self) -> str:
        axes = list_text(f"{name}: {role}" for name, role in self.data[1])
        return f"{self.role} {axes} {self.packing}" if self.packing else f"{self.role} {axes}"

    @classmethod
    def read(cls, parser: AttrParser) -> _Roles:
        def axis() -> tuple[str, AxisRole]:
            name = parser.parse_identifier()
            parser.parse_punctuation(":")
            return name, AxisRole(parser.parse_keyword_in(list(AxisRole)))

        role, axes = Role(parser.parse_keyword_in(list(Role))), parse_list(parser, axis)
        start, packing = parser.pos, Packing.parse_optional(parser)
        if packing and (role is not Role.CONTRACTION or packing.axis not in dict(axes)):
            parser.raise_error("only a contraction is packed, and along one of its axes", start)
        return role, axes, packing
