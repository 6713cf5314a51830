"""The model's edge: the inputs and outputs that are not tensors of numbers. No xDSL here.

Compiled code knows only tensors. So each such value is held in one or more of them, and these
records say how. A string, for one, is its number in the model's table of strings.
"""

from __future__ import annotations

from dataclasses import dataclass

ANY_RANK = ("...",)


@dataclass(frozen=True)
class Port:
    """An input or output as the caller sees it. Saved models hold the names of these fields."""

    form: str
    """A key of `forms.FORMS`, such as "strings"."""
    name: str
    tensors: tuple[str, ...]
    """The tensors that hold it. It takes the place of the first in the model's order."""
    keys: tuple[int | str, ...] = ()
    """Of maps: the key of each column."""
    shape: tuple[int | str, ...] = ()
    """Of packed tensors: the sizes that all have, with "?" for the others, or else `ANY_RANK`."""


@dataclass(frozen=True)
class Edge:
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    strings: tuple[str, ...] = ()
    """Every string that the model knows. Others get the numbers after these, anew in each run."""

    def __bool__(self) -> bool:
        return bool(self.inputs or self.outputs)
