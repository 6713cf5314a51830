"""The small attributes that ops carry. Inside an op's own syntax each is printed bare."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Self, TypeVar

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..index import Conditions, Expr, conditions_text
from .syntax import (
    list_text,
    next_is,
    number_text,
    parse_conditions,
    parse_index,
    parse_list,
    parse_number,
    parse_string,
    quoted,
)

T = TypeVar("T", bound=Hashable, covariant=True)
IndexChange = Callable[[Expr], Expr]
Axes = tuple[tuple[str, Expr], ...]
"""Named axes with their extents, outermost first."""


class Bare(Data[T], ABC):
    """An attribute with a short text, such as `[1, 0]`, that ops print without its name."""

    @abstractmethod
    def text(self) -> str: ...

    @classmethod
    @abstractmethod
    def read(cls, parser: AttrParser) -> T: ...

    def indices(self) -> tuple[Expr, ...]:
        """The index expressions inside."""
        return ()

    def map_indices(self, change: IndexChange) -> Self:
        return self

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> T:
        with parser.in_angle_brackets():
            return cls.read(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.text()}>")


@irdl_attr_definition
class WordAttr(Bare[str]):
    name = "stair.word"

    def text(self) -> str:
        return self.data

    @classmethod
    def read(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()


@irdl_attr_definition
class TextAttr(Bare[str]):
    name = "stair.text"

    def text(self) -> str:
        return quoted(self.data)

    @classmethod
    def read(cls, parser: AttrParser) -> str:
        return parse_string(parser)


@irdl_attr_definition
class TextsAttr(Bare[tuple[str, ...]]):
    name = "stair.texts"

    def text(self) -> str:
        return list_text(map(quoted, self.data))

    @classmethod
    def read(cls, parser: AttrParser) -> tuple[str, ...]:
        return parse_list(parser, lambda: parse_string(parser))


@irdl_attr_definition
class IntAttr(Bare[int]):
    name = "stair.int"

    def text(self) -> str:
        return str(self.data)

    @classmethod
    def read(cls, parser: AttrParser) -> int:
        return parser.parse_integer()


@irdl_attr_definition
class IntsAttr(Bare[tuple[int, ...]]):
    name = "stair.ints"

    def text(self) -> str:
        return list_text(self.data)

    @classmethod
    def read(cls, parser: AttrParser) -> tuple[int, ...]:
        return parse_list(parser, parser.parse_integer)


@irdl_attr_definition
class NumberAttr(Bare[str]):
    """A number, held as text so that -0.0 differs from 0.0 and NaN equals itself."""

    name = "stair.number"

    @staticmethod
    def of(value: float) -> NumberAttr:
        return NumberAttr(number_text(value))

    @property
    def value(self) -> float:
        return int(self.data) if self.data.lstrip("-").isdigit() else float(self.data)

    def text(self) -> str:
        return self.data

    @classmethod
    def read(cls, parser: AttrParser) -> str:
        return number_text(parse_number(parser))


@irdl_attr_definition
class IndexAttr(Bare[Expr]):
    name = "stair.index"

    def text(self) -> str:
        return str(self.data)

    @classmethod
    def read(cls, parser: AttrParser) -> Expr:
        return parse_index(parser)

    def indices(self) -> tuple[Expr, ...]:
        return (self.data,)

    def map_indices(self, change: IndexChange) -> Self:
        return self.new(change(self.data))


class _Expressions(Bare[tuple[Expr, ...]], ABC):
    def indices(self) -> tuple[Expr, ...]:
        return self.data

    def map_indices(self, change: IndexChange) -> Self:
        return self.new(tuple(map(change, self.data)))


@irdl_attr_definition
class IndicesAttr(_Expressions):
    name = "stair.indices"

    def text(self) -> str:
        return list_text(self.data)

    @classmethod
    def read(cls, parser: AttrParser) -> tuple[Expr, ...]:
        return parse_list(parser, lambda: parse_index(parser))


@irdl_attr_definition
class ConditionsAttr(_Expressions):
    name = "stair.conditions"

    def text(self) -> str:
        return conditions_text(self.data) or "true"

    @classmethod
    def read(cls, parser: AttrParser) -> Conditions:
        return () if parser.parse_optional_keyword("true") else parse_conditions(parser)

    def print_parameter(self, printer: Printer) -> None:
        """MLIR would take the `<` of a comparison for a bracket. So the generic form lists the
        expressions that must not be negative."""
        printer.print_string(f"<{list_text(self.data)}>")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Conditions:
        with parser.in_angle_brackets():  # version 1 of the text has comparisons here too
            return IndicesAttr.read(parser) if next_is(parser, "[") else cls.read(parser)


@irdl_attr_definition
class AxesAttr(Bare[Axes]):
    name = "stair.axes"

    def text(self) -> str:
        return list_text(f"{name}: {extent}" for name, extent in self.data)

    @classmethod
    def read(cls, parser: AttrParser) -> Axes:
        def axis() -> tuple[str, Expr]:
            name = parser.parse_identifier()
            parser.parse_punctuation(":")
            return name, parse_index(parser)

        return parse_list(parser, axis)

    def indices(self) -> tuple[Expr, ...]:
        return tuple(extent for _, extent in self.data)

    def map_indices(self, change: IndexChange) -> Self:
        return self.new(tuple((name, change(extent)) for name, extent in self.data))


ATTRIBUTES = [
    WordAttr,
    TextAttr,
    TextsAttr,
    IntAttr,
    IntsAttr,
    NumberAttr,
    IndexAttr,
    IndicesAttr,
    ConditionsAttr,
    AxesAttr,
]
