"""The values of a graph that stand for strings or maps, and are converted at the model's edge."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..dialects.core.dtypes import Array
from ..dialects.core.interface.edge import Port
from .op_builder import OpBuilder
from .tensor import Tensor, constant


class Encoded(Tensor):
    """A tensor that stands for something else. Its methods act on the numbers that hold it."""

    form: str
    keys: tuple[int | str, ...] = ()

    def __init__(self, numbers: Tensor) -> None:
        super().__init__(numbers.builder, numbers.value)

    @property
    def numbers(self) -> Tensor:
        return Tensor(self.builder, self.value)

    def port(self, name: str) -> Port:
        """What the edge says of it, as the input or output of this name."""
        return Port(self.form, name, (name,), self.keys)


class Strings(Encoded):
    """Each string is its number in the model's table, so strings can be moved and compared."""

    form = "strings"


class Maps(Encoded):
    """A matrix whose rows become maps from the keys to their elements."""

    form = "maps"

    def __init__(self, numbers: Tensor, keys: Sequence[int | str]) -> None:
        super().__init__(numbers.assume([numbers.dim(0), len(keys)]))
        self.keys = tuple(keys)


def string_numbers(builder: OpBuilder, strings: Array) -> Array:
    """The number of each string in the model's table, to which new ones are added."""
    table = builder.strings
    numbers = [table.setdefault(each, len(table)) for each in strings.flat]
    return np.array(numbers, np.int64).reshape(strings.shape)


def literal(builder: OpBuilder, values: Array, name: str = "constant") -> Tensor:
    """A constant of numbers, or of `str` objects."""
    if values.dtype.hasobject:
        return Strings(constant(builder, string_numbers(builder, values), name))
    return constant(builder, values, name)
