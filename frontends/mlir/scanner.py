"""Reading MLIR's types and attributes from text."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from ...dialects.core.errors import Error, Origin, TextPosition, UnsupportedError
from ...dialects.index import Expr, ceildiv, expr, variable
from .nodes import Bits, Map, Resource, Type

T = TypeVar("T")

WORD = re.compile(r"[A-Za-z_][\w$.]*")
STRING = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"')
_SPACE = re.compile(r"(?:\s+|//[^\n]*)*")
_NUMBER = re.compile(r"0x[\da-fA-F]+|-?\d+(?:\.\d*(?:[eE][-+]?\d+)?)?")
ALIAS = re.compile(r"[#!][\w$.]+")
_TENSOR = re.compile(r"tensor<((?:(?:\d+|\?)x)*)(\w+)>")
_BRACKET = re.compile(rf"{STRING.pattern}|->|>=|<=|[<>()]")
_ESCAPE = re.compile(rb"\\([\da-fA-F]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}


class Scanner:
    def __init__(self, text: str, name: str) -> None:
        self.text, self.name, self.at = text, name, 0
        self.aliases: dict[str, Any] = {}
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._move(0)

    def _move(self, to: int) -> None:
        space = _SPACE.match(self.text, to)
        self.at = space.end() if space else to

    @property
    def position(self) -> TextPosition:
        line = bisect.bisect_right(self._line_starts, self.at)
        return TextPosition(self.name, line, self.at - self._line_starts[line - 1] + 1)

    def fail(
        self, message: str, kind: type[Error] = Error, position: TextPosition | None = None
    ) -> NoReturn:
        error = kind(message)
        error.origin = Origin(position or self.position, None)
        raise error

    def sees(self, *tokens: str) -> bool:
        return self.text.startswith(tokens, self.at)

    def take(self, token: str) -> bool:
        word = WORD.match(self.text, self.at) if token[0].isalpha() else None
        if not self.sees(token) or (word and word[0] != token):
            return False
        self._move(self.at + len(token))
        return True

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.take(token):
                self.fail(f"expected '{token}'")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self._move(found.end())
        return found

    def token(self, pattern: re.Pattern[str], what: str) -> str:
        return (self.match(pattern) or self.fail(f"expected {what}"))[0]

    def separated(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def listed(self, brackets: str, item: Callable[[], T]) -> list[T]:
        self.expect(brackets[0])
        items = [] if self.sees(brackets[1]) else self.separated(item)
        self.expect(brackets[1])
        return items

    def bracketed(self) -> str:
        """The text inside the angle brackets or parentheses that start here."""
        start, depth = self.at, 0
        for found in _BRACKET.finditer(self.text, start):
            depth += (found[0] in ("<", "(")) - (found[0] in (">", ")"))
            if not depth:
                self._move(found.end())
                return self.text[start + 1 : found.start()]
        self.fail("this bracket is not closed")

    def skip_location(self) -> None:
        if self.take("loc"):
            self.bracketed()

    def string(self) -> str:
        def unescaped(found: re.Match[bytes]) -> bytes:
            code = found[1]
            return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)

        text = self.token(STRING, "a string")[1:-1]
        if "\\" not in text:
            return text
        return _ESCAPE.sub(unescaped, text.encode()).decode(errors="replace")

    def name_or_string(self) -> str:
        return self.string() if self.sees('"') else self.token(WORD, "a name")

    def type(self) -> Type:
        if found := self.match(_TENSOR):
            dims = found[1].split("x")[:-1]
            return Type(found[2], tuple(None if dim == "?" else int(dim) for dim in dims))
        name = self.token(ALIAS if self.sees("!") else WORD, "a type")
        if isinstance(known := self.aliases.get(name), Type):
            return known
        return Type(f"{name}<{self.bracketed()}>" if self.sees("<") else name)

    def result_types(self) -> list[Type]:
        return self.listed("()", self.type) if self.sees("(") else [self.type()]

    def function_type(self) -> tuple[list[Type], list[Type]]:
        inputs = self.listed("()", self.type)
        self.expect("->")
        return inputs, self.result_types()

    def dictionary(self) -> dict[str, Any]:
        """The attributes in braces, if any stand here."""

        def entry() -> tuple[str, Any]:
            return self.name_or_string(), self.attribute() if self.take("=") else True

        return dict(self.listed("{}", entry)) if self.sees("{") else {}

    def attribute(self) -> Any:
        value = self.untyped_attribute()
        if self.take(":"):
            self.type()
        return value

    def untyped_attribute(self) -> Any:
        """An attribute as a Python value. That of a dialect is the text inside its brackets."""
        if number := self.match(_NUMBER):
            text = number[0]
            return Bits(int(text, 16)) if "x" in text else float(text) if "." in text else int(text)
        if self.sees('"'):
            return self.string()
        if self.sees("["):
            return self.listed("[]", self.attribute)
        if self.sees("{"):
            return self.dictionary()
        if self.sees("("):
            return self.function_type()
        if self.take("@"):
            return self.name_or_string()
        if self.sees("#"):
            name = self.token(ALIAS, "an attribute")
            if self.sees("<"):
                return self.bracketed()
            return self.aliases[name] if name in self.aliases else self.fail(f"{name} is undefined")
        for word, value in (("true", True), ("false", False), ("unit", True)):
            if self.take(word):
                return value
        if self.sees("loc("):
            return self.skip_location()
        if self.take("dense_resource"):
            return Resource(self.bracketed().strip().strip('"'))
        for word, read in (
            ("affine_map", self._map),
            ("dense", self._dense),
            ("array", self._array),
        ):
            if self.take(word):
                self.expect("<")
                inner = read()
                self.expect(">")
                return inner
        return self.type()

    def _dense(self) -> Any:
        return [] if self.sees(">") else self.untyped_attribute()

    def _array(self) -> list[Any]:
        self.type()
        return self.separated(self.untyped_attribute) if self.take(":") else []

    def _map(self) -> Map:
        """Symbols are numbered after the dimensions, as the operands of `affine.apply` are."""
        names = self.listed("()", self.name_or_string)
        names += self.listed("[]", self.name_or_string) if self.sees("[") else []
        loops = {name: variable(f"d{number}") for number, name in enumerate(names)}
        self.expect("->")
        return Map(len(names), tuple(self.listed("()", lambda: self._sum(loops))))

    def _sum(self, loops: dict[str, Expr]) -> Expr:
        total = self._product(loops)
        while self.sees("+", "-"):
            self.take("+")
            total += -self._product(loops) if self.take("-") else self._product(loops)
        return total

    def _product(self, loops: dict[str, Expr]) -> Expr:
        value = self._factor(loops)
        while name := next(filter(self.take, ("*", "floordiv", "ceildiv", "mod")), None):
            other = self._factor(loops)
            if name == "*":
                value *= other
            elif (other.constant or 0) <= 0:
                self.fail("a divisor must be a positive number", UnsupportedError)
            elif name == "mod":
                value %= other
            else:
                value = value // other if name == "floordiv" else ceildiv(value, other)
        return value

    def _factor(self, loops: dict[str, Expr]) -> Expr:
        if self.take("-"):
            return -self._factor(loops)
        if self.take("("):
            value = self._sum(loops)
            self.expect(")")
            return value
        if number := self.match(re.compile(r"\d+")):
            return expr(int(number[0]))
        name = self.token(WORD, "an affine expression")
        return loops[name] if name in loops else self.fail(f"{name} is no dimension of the map")
