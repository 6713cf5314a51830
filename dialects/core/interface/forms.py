"""Converting between the values at a model's edge and the tensors that hold them. No xDSL here.

To add a kind of value, add a subclass of `Form` to `FORMS`, and have a front end write its ports.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import itemgetter
from typing import Any, cast

import numpy as np

from ..dtypes import Array, DType
from ..errors import Error, InputError
from .calls import described
from .edge import ANY_RANK, Port
from .forks import cached_property
from .lists import pack, unpack
from .signature import Signature, TensorSpec, require_names, typed_input

_FEW = 12
"""Of rows, and of keys: about where the two ways to make maps are equally fast."""


class StringTable:
    """The numbers of strings during one run: the model's own, then those that only inputs have."""

    def __init__(self, numbers: Mapping[str, int], strings: Array) -> None:
        self._known, self._strings = numbers, strings
        self._new: dict[str, int] = {}

    def numbers(self, strings: Sequence[Any], as_text: Callable[[Any], str]) -> list[int]:
        """What is not one of the model's strings goes through `as_text`, which may refuse it."""
        known, new = self._known, self._new
        numbers: list[Any] = list(map(known.get, strings))
        if None in numbers:
            for place in [place for place, number in enumerate(numbers) if number is None]:
                if (text := as_text(strings[place])) in known:
                    numbers[place] = known[text]
                else:
                    numbers[place] = new.setdefault(text, len(known) + len(new))
        return numbers

    def strings(self, numbers: Array) -> Array:
        table = self._strings
        if self._new:
            table = np.concatenate([table, np.array(list(self._new), object)])
        try:
            return table.take(numbers) if numbers.ndim else table[int(numbers), ...].copy()
        except IndexError:
            raise Error(f"the model gave the number {numbers.max()}, which is no string") from None


@dataclass(frozen=True, repr=False)
class Form(TensorSpec, ABC):
    """An input or output that is no tensor of numbers. `element` and `dims` are those of the first
    tensor that holds it."""

    port: Port
    parts: tuple[TensorSpec, ...]
    """The tensors that hold it."""

    @abstractmethod
    def fault(self) -> str | None:
        """Why its tensors can't hold it, if they can't."""

    @abstractmethod
    def layout(self) -> str:
        """How its tensors hold it, for those who get only the tensors, as from an export."""

    def encode(self, value: Any, table: StringTable) -> Sequence[Any]:
        """The tensors of an input. They are then checked like any others."""
        raise Error(f"the input {self.name!r} can't be {self.port.form}")

    @abstractmethod
    def decode(self, arrays: Sequence[Array], table: StringTable) -> Any:
        """An output, from its tensors."""


class Strings(Form):
    """An array of `str` objects."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(object)

    def __repr__(self) -> str:
        return f"{self.name}: string[{', '.join(map(str, self.shape))}]"

    def fault(self) -> str | None:
        fits = len(self.parts) == 1 and self.element is DType.i64
        return None if fits else "strings are held in one tensor of i64"

    def layout(self) -> str:
        return (
            "each element is the number of a string in the model's table of strings; "
            "give each other string a number of its own beyond the table's end"
        )

    def encode(self, value: Any, table: StringTable) -> Sequence[Any]:
        try:
            array = np.asarray(value, object)
            self.require_shape(array.shape)
            numbers = table.numbers(array.ravel().tolist(), self._text)
        except (ValueError, TypeError) as error:
            raise InputError(f"the input {self.name!r} is no array of strings: {error}") from None
        return [np.fromiter(numbers, np.int64, array.size).reshape(array.shape)]

    def _text(self, element: object) -> str:
        if not isinstance(element, str | bytes):
            raise InputError(f"the input {self.name!r} holds {described(element)}; expected {self}")
        return element.decode() if isinstance(element, bytes) else str(element)

    def decode(self, arrays: Sequence[Array], table: StringTable) -> Any:
        return table.strings(arrays[0])


class Maps(Form):
    """A list with a dict for each row of a matrix, from the port's keys to the row's numbers."""

    def __repr__(self) -> str:
        keys = "string" if str in map(type, self.port.keys) else "int64"
        return f"{self.name}: map({keys}, {self.dtype})[{self.shape[0]}]"

    def fault(self) -> str | None:
        fits = len(self.parts) == 1 and self.shape[1:] == (len(self.port.keys),)
        return None if fits else "maps are held in one matrix, with a column for each key"

    def layout(self) -> str:
        return "each row stands for a map, with one column for each of its keys"

    def decode(self, arrays: Sequence[Array], table: StringTable) -> Any:
        matrix, keys = arrays[0], self.port.keys
        if len(matrix) < _FEW or len(keys) > _FEW:  # `dict(zip(keys, row))` for each row
            return list(map(dict, map(zip, repeat(keys), matrix.tolist())))
        # Many small maps are made twice as fast as copies of one, and filled column by column.
        maps = list(map(dict[Any, Any].copy, repeat(dict.fromkeys(keys), len(matrix))))
        for key, column in zip(keys, matrix.T.tolist(), strict=True):
            for each, number in zip(maps, column, strict=True):
                each[key] = number
        return maps


class Packed(Form):
    """A list of arrays, an optional array or list, or an array whose rank depends on data. Each
    is held as a packed list, which for an array has one item, or none if it is absent."""

    @property
    def is_list(self) -> bool:
        return self.port.form.endswith("sequence")

    @property
    def is_optional(self) -> bool:
        return self.port.form.startswith("optional")

    @cached_property
    def shape(self) -> tuple[int | str, ...]:
        """That of each array."""
        return self.port.shape

    def __repr__(self) -> str:
        text = f"{self.dtype}[{', '.join(map(str, self.shape))}]"
        text = f"sequence({text})" if self.is_list else text
        return f"{self.name}: {f'optional({text})' if self.is_optional else text}"

    def fault(self) -> str | None:
        wanted = [(self.element, 1), (DType.i64, 2), *[(DType.bool, 0)] * self.is_optional]
        fits = [(part.element, len(part.dims)) for part in self.parts] == wanted
        if fits and (self.parts[1].dims[1].constant or 0) > len(self.shape) * self._has_rank:
            return None
        return "it is held in a vector, a table of i64 and, if it is optional, a bool"

    @property
    def _has_rank(self) -> bool:
        return self.shape != ANY_RANK

    def layout(self) -> str:
        return (
            "the first has the elements of all its tensors, one after another; the second has a "
            "row for each tensor, with its rank and then its dimensions, padded in front with ones"
        ) + "; the third says whether it is present" * self.is_optional

    def encode(self, value: Any, table: StringTable) -> Sequence[Any]:
        if value is None and self.is_optional:
            items = []
        elif not self.is_list:
            items = [value]
        elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) == len(self.shape) + 1:
            items = list[Any](cast(Any, value))
        else:
            fault = f"the input {self.name!r} is a list of arrays, unlike {described(value)}"
            raise InputError(fault)
        arrays, columns = [typed_input(self, item) for item in items], int(self.parts[1].dims[1])
        for array in arrays:
            if self._has_rank:
                self.require_shape(array.shape)
            elif array.ndim >= columns:
                limit = f"without a declared rank, the limit is {columns - 1}"
                raise InputError(f"the input {self.name!r} has rank {array.ndim}; {limit}")
        return [*pack(arrays, self.dtype, columns), *[value is not None] * self.is_optional]

    def decode(self, arrays: Sequence[Array], table: StringTable) -> Any:
        if self.is_optional and not arrays[2]:
            return None
        items = unpack(arrays[0], arrays[1])
        return items if self.is_list else items[0]


FORMS: dict[str, type[Form]] = {
    "strings": Strings,
    "maps": Maps,
    **dict.fromkeys(("sequence", "optional", "optional_sequence", "any_rank"), Packed),
}


def with_absent(inputs: Sequence[TensorSpec], feeds: Mapping[str, Any]) -> Mapping[str, Any]:
    """Feeds with the right names. An optional input that is left out is None."""
    absent = [spec.name for spec in inputs if isinstance(spec, Packed) and spec.is_optional]
    if absent and hasattr(feeds, "keys"):
        feeds = {**dict.fromkeys(absent), **feeds}
    require_names(inputs, feeds)
    return feeds


def specs_at_edge(tensors: Sequence[TensorSpec], ports: Sequence[Port]) -> tuple[TensorSpec, ...]:
    """The inputs or the outputs as the caller sees them: each port in place of its tensors."""
    specs = {spec.name: spec for spec in tensors}
    places: dict[str, TensorSpec | None] = dict(specs)
    for port in ports:
        if port.form not in FORMS:
            raise Error(f"{port.name!r} is {port.form}, not one of {', '.join(FORMS)}")
        if not port.tensors or not all(name in specs for name in port.tensors):
            raise Error(f"{port.name!r} must be held in tensors that are there, and hold no other")
        parts = tuple(specs.pop(name) for name in port.tensors)
        form = FORMS[port.form](port.name, parts[0].element, parts[0].dims, port, parts)
        if fault := form.fault():
            raise Error(f"{port.name!r}: {fault}")
        places |= dict.fromkeys(port.tensors) | {port.tensors[0]: form}
    return tuple(spec for spec in places.values() if spec is not None)


class Boundary:
    """It converts a run's inputs to tensors, and its tensors to outputs."""

    def __init__(self, signature: Signature) -> None:
        edge = signature.edge
        self.inputs = specs_at_edge(signature.inputs, edge.inputs)
        self.outputs = specs_at_edge(signature.outputs, edge.outputs)
        self._input_names = dict.fromkeys(spec.name for spec in self.inputs).keys()
        self._encoders = [
            (x.name, x.encode, x.port.tensors) for x in self.inputs if isinstance(x, Form)
        ]
        self._numbers = {string: number for number, string in enumerate(edge.strings)}
        self._strings = np.array(edge.strings, object)
        self._table = StringTable(self._numbers, self._strings)
        self._decoders = [
            (spec.name, spec.decode, _selector(spec.port.tensors))
            if isinstance(spec, Form)
            else (spec.name, None, _selector([spec.name]))
            for spec in self.outputs
        ]

    def encode(self, feeds: Mapping[str, Any]) -> tuple[Mapping[str, Any], StringTable]:
        if not self._encoders:
            return feeds, self._table
        if feeds.__class__ is not dict or feeds.keys() != self._input_names:
            feeds = with_absent(self.inputs, feeds)
        table, tensors = StringTable(self._numbers, self._strings), dict(feeds)
        for name, encode, parts in self._encoders:
            del tensors[name]
            for place, part in enumerate(encode(feeds[name], table)):
                tensors[parts[place]] = part
        return tensors, table

    def run(
        self,
        run_tensors: Callable[[Mapping[str, Any], Any], Mapping[str, Array]],
        feeds: Mapping[str, Any],
        out: Mapping[str, Array] | None = None,
    ) -> dict[str, Any]:
        """Call a function from tensors to tensors with the caller's values, and give its own."""
        if out:
            for spec in (x for x in self.outputs if isinstance(x, Form) and x.name in out):
                raise InputError(f"`out` holds only tensors of numbers, unlike {spec}")
        tensors, table = self.encode(feeds)
        return self.decode(run_tensors(tensors, out), table)

    def decode(self, arrays: Mapping[str, Array], table: StringTable) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for name, decode, select in self._decoders:
            results[name] = decode(select(arrays), table) if decode else arrays[name]
        return results


def _selector(names: Sequence[str]) -> Callable[[Mapping[str, Array]], Sequence[Array]]:
    """`itemgetter`, but it gives a sequence even for one name."""
    first = names[0]
    return itemgetter(*names) if len(names) > 1 else lambda arrays: (arrays[first],)
