"""The text of a model's edge."""

from __future__ import annotations

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from ..core.attributes import Bare, TextsAttr
from ..core.interface.edge import Edge, Port
from ..core.syntax import list_text, parse_list, parse_optional_string, parse_string, quoted


@irdl_attr_definition
class EdgeAttr(Bare[Edge]):
    """As in `takes [strings "city"] gives [maps "scores" keys [0, 1]] strings ["Oslo", "Rome"]`.

    A port that is not just the tensor of its own name lists its tensors after `in`.
    """

    name = "stair.edge"

    def text(self) -> str:
        takes, gives = (
            list_text(map(_port_text, x)) for x in (self.data.inputs, self.data.outputs)
        )
        strings = f" strings {TextsAttr(self.data.strings).text()}" if self.data.strings else ""
        return f"takes {takes} gives {gives}{strings}"

    @classmethod
    def read(cls, parser: AttrParser) -> Edge:
        def ports(keyword: str) -> tuple[Port, ...]:
            parser.parse_keyword(keyword)
            return parse_list(parser, lambda: _parse_port(parser))

        inputs, outputs = ports("takes"), ports("gives")
        has_strings = parser.parse_optional_keyword("strings")
        return Edge(inputs, outputs, TextsAttr.read(parser) if has_strings else ())


def _port_text(port: Port) -> str:
    text = f"{port.form} {quoted(port.name)}"
    if port.tensors != (port.name,):
        text += f" in {TextsAttr(port.tensors).text()}"
    for word, items in (("keys", port.keys), ("shape", port.shape)):
        if items:
            text += f" {word} {list_text(quoted(x) if isinstance(x, str) else x for x in items)}"
    return text


def _parse_port(parser: AttrParser) -> Port:
    def key() -> int | str:
        text = parse_optional_string(parser)
        return parser.parse_integer(allow_boolean=False) if text is None else text

    form, name = parser.parse_identifier(), parse_string(parser)
    tensors = TextsAttr.read(parser) if parser.parse_optional_keyword("in") else (name,)
    keys = parse_list(parser, key) if parser.parse_optional_keyword("keys") else ()
    shape = parse_list(parser, key) if parser.parse_optional_keyword("shape") else ()
    return Port(form, name, tensors, keys, shape)
