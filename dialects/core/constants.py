"""The data of a constant tensor: small ones are in the text, large ones are named by it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from .attributes import Bare
from .dtypes import Array
from .errors import Error
from .syntax import (
    list_text,
    number_text,
    parse_list,
    parse_number,
    parse_optional_string,
    parse_string,
    quoted,
)
from .types import Shaped

INLINE_LIMIT = 32
"""The most elements that a constant may have and still be written out in the text."""


@dataclass(frozen=True)
class Inline:
    elements: tuple[str, ...]

    def array(self, type: Shaped) -> Array:
        read = float if type.dtype.is_real else int
        try:
            flat = np.array([read(text) for text in self.elements], type.dtype.numpy)
            return flat.reshape([int(dim) for dim in type.shape])
        except (ValueError, OverflowError):
            raise Error(f"{list_text(self.elements)} is not a {type.text()}") from None


@dataclass(frozen=True, eq=False)
class Weight:
    """An array that stays out of the text. One that a pass made has no file until it is saved."""

    name: str
    file: str | None = None
    load: Callable[[], Array] | None = field(default=None, repr=False)

    def array(self, type: Shaped) -> Array:
        if self.load is None:
            raise Error(
                f"the weight {self.name!r} is in no file: "
                "write the IR with `stair-opt -o`, which saves its weights beside it"
            )
        array = self.load()
        if array.dtype != type.dtype.numpy or array.shape != type.shape:
            found = f"{array.dtype}{list_text(array.shape)}"
            raise Error(f"the weight {self.name!r} in {self.file} is {found}, not {type.text()}")
        return array


@irdl_attr_definition
class DataAttr(Bare[Inline | Weight]):
    name = "stair.data"

    @staticmethod
    def of(array: Array, name: str) -> DataAttr:
        if array.size <= INLINE_LIMIT:
            return DataAttr(Inline(tuple(map(number_text, array.flat))))
        return DataAttr(Weight(name, load=lambda: array))

    def text(self) -> str:
        if isinstance(self.data, Inline):
            return list_text(self.data.elements)
        return quoted(self.data.name) + (f" in {quoted(self.data.file)}" if self.data.file else "")

    @classmethod
    def read(cls, parser: AttrParser) -> Inline | Weight:
        if (name := parse_optional_string(parser)) is None:
            return Inline(parse_list(parser, lambda: number_text(parse_number(parser))))
        file = parse_string(parser) if parser.parse_optional_keyword("in") else None
        return Weight(name, file)
