"""xDSL's parser, with a location on each op and on each error."""

from __future__ import annotations

import bisect
import re

from xdsl.context import Context
from xdsl.dialects.builtin import UNKNOWN_LOC, FileLineColLoc, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException, ParseError

from ..dialects.core.diagnostics import remember_text
from ..dialects.core.errors import Error, Origin, TextPosition

_RESULTS = re.compile(r"%[^=]*=\s*")
"""What comes before an op's name. As in MLIR, an op's location is that of its name."""

_LOCATION_ALIAS = re.compile(r"^(#loc\d*) = (loc\(.*\))\s*?$", re.MULTILINE)
"""`mlir-opt --mlir-print-debuginfo` defines these after their uses, which xDSL does not allow."""


def parse_module(context: Context, text: str, name: str, implicit_module: bool) -> ModuleOp:
    remember_text(name, text)
    try:
        parser = _LocatingParser(context, _LOCATION_ALIAS.sub("", text), name)
        for alias, definition in _LOCATION_ALIAS.findall(text):
            reader = _LocatingParser(context, definition, f"{name}, {alias}")
            reader.attribute_aliases = parser.attribute_aliases
            parser.attribute_aliases[alias] = reader.parse_attribute()
        return parser.parse_module(implicit_module)
    except ParseError as error:
        is_at_end = not error.span.text and error.msg.startswith(" ")  # xDSL names only the place
        message = f"the text ends{error.msg}: expected '}}'" if is_at_end else error.msg
        raise _error_at(TextPosition(*error.span.get_location()), Error(message)) from None


def _error_at(position: TextPosition, error: Error) -> Error:
    error.origin = error.origin or Origin(position, None)
    return error


class _LocatingParser(Parser):
    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, text, name)
        self._text, self._name = text, StringAttr(name.encode(errors="replace").decode())
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def parse_operation(self) -> Operation:
        results = _RESULTS.match(self._text, self.pos)
        start = results.end() if results else self.pos
        line = bisect.bisect_right(self._line_starts, start)
        position = TextPosition(self._name.data, line, start - self._line_starts[line - 1] + 1)
        try:
            op = super().parse_operation()
        except Error as error:
            raise _error_at(position, error) from None
        except DiagnosticException as error:  # an attribute does not verify
            raise _error_at(position, Error(f"the IR is invalid: {error}")) from None
        if op.location is UNKNOWN_LOC:  # and not another that `loc(unknown)` in the text made
            op.location = FileLineColLoc(self._name, IntAttr(line), IntAttr(position.column))
        return op

    def parse_optional_str_literal(self) -> str | None:
        """So that a location's file, or an attribute's name, need not be ASCII."""
        if (text := super().parse_optional_str_literal()) is not None:
            return text
        data = self.parse_optional_bytes_literal()
        return None if data is None else data.decode(errors="replace")
