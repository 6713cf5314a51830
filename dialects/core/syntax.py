"""Reading and writing the pieces of text that all of Stair's ops share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.parser import AttrParser, Parser

from ..index import Conditions, Expr, apply, expr, variable

T = TypeVar("T")


def list_text(items: Iterable[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


def parse_list(parser: AttrParser, item: Callable[[], T]) -> tuple[T, ...]:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, item))


def quoted(text: str) -> str:
    """A string literal in ASCII, whatever the text holds."""
    data = text.encode(errors="replace")
    return '"' + re.sub(rb'[^ -~]|["\\]|/(?=/)', _escape, data).decode() + '"'


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\%02X" % match[0][0]


def parse_optional_string(parser: AttrParser) -> str | None:
    if not next_is(parser, '"'):
        return None
    # xDSL takes a literal that escapes anything beyond ASCII for bytes.
    if (data := parser.parse_optional_bytes_literal()) is not None:
        return data.decode(errors="replace")
    return parser.parse_str_literal()


def parse_string(parser: AttrParser) -> str:
    return parser.expect(lambda: parse_optional_string(parser), "expected a string")


def number_text(value: Any) -> str:
    """The shortest text that reads back as the same number of the same type."""
    dtype = np.asarray(value).dtype
    if dtype.kind in "biuO" or (dtype.kind == "V" and "int" in dtype.name):
        return str(int(value))
    if dtype.itemsize <= 2:
        value = np.float32(value)
    text = str(value)
    # NumPy's print options may have rounded it.
    is_exact = "e" not in text and np.asarray(text, np.asarray(value).dtype) == value
    return text if is_exact else np.format_float_scientific(value, trim="0")


def parse_number(parser: AttrParser) -> int | float:
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    if (word := parser.parse_optional_keyword_in(("inf", "nan"))) is not None:
        return sign * float(word)
    return sign * parser.parse_number()


def parse_operand(parser: Parser) -> SSAValue:
    """A value that is already defined: Stair's regions have no forward references."""
    operand = parser.parse_unresolved_operand()
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        parser.raise_error(f"%{operand.operand_name} is used before it is defined", operand.span)
    return values[operand.index]


def next_is(parser: AttrParser, start: str) -> bool:
    content = parser.lexer.input.slice(parser.pos, parser.pos + len(start))
    return content in (start, start.encode())


def parse_index(parser: AttrParser, operands: list[SSAValue] | None = None) -> Expr:
    """An index expression. SSA values in it are added to `operands`, and become `%0`, `%1`, ..."""
    total = _parse_term(parser, operands)
    while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
        total += _parse_term(parser, operands) * (1 if sign == "+" else -1)
    return total


def _parse_term(parser: AttrParser, operands: list[SSAValue] | None) -> Expr:
    term = _parse_factor(parser, operands)
    while True:
        if parser.parse_optional_punctuation("*"):
            term *= _parse_factor(parser, operands)
        elif word := parser.parse_optional_keyword_in(("floordiv", "mod")):
            start = parser.pos
            divisor = _parse_factor(parser, operands)
            if divisor.constant is not None and divisor.constant <= 0:
                parser.raise_error("a divisor must be positive", start)
            term = term // divisor if word == "floordiv" else term % divisor
        else:
            return term


def _parse_factor(parser: AttrParser, operands: list[SSAValue] | None) -> Expr:
    if parser.parse_optional_punctuation("-"):
        return -_parse_factor(parser, operands)
    if parser.parse_optional_punctuation("?"):
        return variable("?" + parser.parse_identifier())
    if parser.parse_optional_punctuation("("):
        inner = parse_index(parser, operands)
        parser.parse_punctuation(")")
        return inner
    if word := parser.parse_optional_keyword_in(("min", "max")):
        with parser.in_parens():
            first = parse_index(parser, operands)
            parser.parse_punctuation(",")
            return apply("min" if word == "min" else "max", (first, parse_index(parser, operands)))
    if operands is not None and isinstance(parser, Parser) and next_is(parser, "%"):
        if (value := parse_operand(parser)) not in operands:
            operands.append(value)
        return variable(f"%{operands.index(value)}")
    if isinstance(parser, Parser) and next_is(
        parser, "%"
    ):  # an operand's number, in the generic form
        return variable("%" + parser.parse_unresolved_operand().operand_name)
    if (name := parser.parse_optional_identifier()) is not None:
        return variable(name)
    return expr(parser.parse_integer(allow_boolean=False, context_msg=" or a name in an index"))


def parse_conditions(parser: AttrParser, operands: list[SSAValue] | None = None) -> Conditions:
    """Comparisons with `<` or `<=`, joined by `and`."""
    conditions: list[Expr] = []
    while not conditions or parser.parse_optional_keyword("and"):
        left = parse_index(parser, operands)
        parser.parse_punctuation("<")
        strict = parser.parse_optional_punctuation("=") is None
        conditions.append(parse_index(parser, operands) - left - strict)
    return tuple(conditions)
