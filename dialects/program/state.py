"""The text of a model's state."""

from __future__ import annotations

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from ..core.attributes import Bare, IndexAttr
from ..core.interface.signature import Append
from ..core.syntax import list_text, parse_list, parse_string, quoted
from ..index import is_symbol

Entry = tuple[str, str, Append | None]
"""An input, the output that is its next value, and how that is written in place, if it is."""


@irdl_attr_definition
class StateAttr(Bare[tuple[Entry, ...]]):
    """As in `["h" from "next", "past" from "present" axis 2 kept ?kept spare ?spare]`."""

    name = "stair.state"

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        return tuple((old, new) for old, new, _ in self.data)

    @property
    def appends(self) -> tuple[Append, ...]:
        return tuple(append for _, _, append in self.data if append)

    def text(self) -> str:
        return list_text(
            f"{quoted(old)} from {quoted(new)}"
            + (f" axis {append.axis} kept {append.kept} spare {append.spare}" if append else "")
            for old, new, append in self.data
        )

    @classmethod
    def read(cls, parser: AttrParser) -> tuple[Entry, ...]:
        def symbol(keyword: str) -> str:
            parser.parse_keyword(keyword)
            start, name = parser.pos, IndexAttr.read(parser).variable
            if name is None or not is_symbol(name):
                parser.raise_error(f"`{keyword}` takes a symbol, such as ?{keyword}", start)
            return name

        def entry() -> Entry:
            old = parse_string(parser)
            parser.parse_keyword("from")
            new = parse_string(parser)
            if not parser.parse_optional_keyword("axis"):
                return old, new, None
            axis = parser.parse_integer(allow_boolean=False, allow_negative=False)
            return old, new, Append(new, axis, symbol("kept"), symbol("spare"))

        return parse_list(parser, entry)
