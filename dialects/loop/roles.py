"""What a structured op is for, and what each of its axes is for.

The pass that makes an op knows these things, and writes them on it. Later passes read them, and
never work them out from names, extents or strides. Roles steer only speed, not results.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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


class AxisRole(StrEnum):
    BATCH = auto()
    """A parallel axis along which nothing is reused."""
    ROW = auto()
    """Of a contraction's operands, only the first depends on it. Or it counts reduced rows."""
    COLUMN = auto()
    """Only the second operand depends on it. Or it is a transform's channel."""
    SLIDING = auto()
    """A row along which a window slides, so that neighbours read some of the same elements."""
    OUTPUT = auto()
    """It counts the outputs of one transform. They are cheap only if computed together."""
    REDUCTION = auto()
    TAP = auto()
    """A reduction's axis that runs over a sliding window."""


@irdl_attr_definition
class RoleAttr(Bare[tuple[Role, tuple[tuple[str, AxisRole], ...]]]):
    """As in `contraction [m: row, n: column, k: reduction]`."""

    name = "loop.role"

    @staticmethod
    def of(role: Role, axes: Mapping[str, AxisRole]) -> RoleAttr:
        return RoleAttr((role, tuple(axes.items())))

    @property
    def role(self) -> Role:
        return self.data[0]

    @property
    def axes(self) -> dict[str, AxisRole]:
        return dict(self.data[1])

    def renamed(self, names: Mapping[str, str]) -> RoleAttr:
        return RoleAttr.of(self.role, {names.get(n, n): role for n, role in self.axes.items()})

    def without(self, names: Iterable[str]) -> RoleAttr:
        gone = set(names)
        return RoleAttr.of(self.role, {n: role for n, role in self.axes.items() if n not in gone})

    def text(self) -> str:
        return f"{self.role} {list_text(f'{name}: {role}' for name, role in self.data[1])}"

    @classmethod
    def read(cls, parser: AttrParser) -> tuple[Role, tuple[tuple[str, AxisRole], ...]]:
        def axis() -> tuple[str, AxisRole]:
            name = parser.parse_identifier()
            parser.parse_punctuation(":")
            return name, AxisRole(parser.parse_keyword_in(list(AxisRole)))

        return Role(parser.parse_keyword_in(list(Role))), parse_list(parser, axis)
