"""Programs as JSON, with their arrays kept apart. Decoding makes only the types listed here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array, DType
from ...dialects.core.interface.edge import Edge, Port
from ...dialects.core.interface.packed import PackedCall
from ...dialects.core.interface.signature import Append, Requirement, Signature, TensorSpec
from ...dialects.index import Atom, Expr, apply, expr, product, variable
from . import plan
from .memory import ALIGNMENT
from .native import Processor
from .programs import CpuProgram, DeviceProgram

# The names of these classes and of their fields are part of the format.
_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(CpuProgram, DeviceProgram, Processor, Signature, TensorSpec, Requirement, PackedCall),
        *(Edge, Port, Append),
        *(plan.LaunchPlan, plan.Place, plan.Launch, plan.Invoke, plan.Check, plan.Require),
        *(plan.Bind, plan.Reserve, plan.Copy, plan.While, plan.Repeat, plan.Branch),
    )
}


class Encoder:
    """Turns a value into what `json` can write, and collects its arrays."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        """In order, each to start at the next multiple of `ALIGNMENT`."""
        self.size = 0

    def place(self, array: Array) -> int:
        """Add an array, and give its offset in bytes."""
        start = self.size
        self.arrays.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        self.size += array.nbytes + -array.nbytes % ALIGNMENT
        return start

    def encode(self, value: Any) -> Any:
        kind: type = value.__class__
        if kind.__name__ in _RECORDS:
            return {
                kind.__name__: {f.name: self.encode(getattr(value, f.name)) for f in fields(value)}
            }
        if kind in (tuple, list):
            return list(map(self.encode, value))
        if kind is frozenset:
            return {"set": sorted(value)}
        if kind is Expr:
            return {"index": spelled(value)}
        if kind is DType:
            return {"type": value.name}
        if kind is bytes:
            return {"bytes": [self.place(np.frombuffer(value, np.uint8)), len(value)]}
        if issubclass(kind, np.ndarray):
            return {"array": [self.place(value), DType.of(value.dtype).name, list(value.shape)]}
        return value


def spelled(index: Expr) -> Any:
    """An index in JSON: a number, a name, or a list of an operation and its operands."""

    def factor(atom: Atom) -> Any:
        return [atom.kind, *map(spelled, atom.args)] if atom.args else str(atom)

    def joined(operation: str, parts: Sequence[Any]) -> Any:
        return parts[0] if len(parts) == 1 else [operation, *parts]

    terms = ([*map(factor, atoms), *[c] * (c != 1 or not atoms)] for atoms, c in index.terms)
    return joined("+", [joined("*", factors) for factors in terms] or [0])


def _index(text: Any) -> Expr:
    if isinstance(text, int | str):
        return variable(text) if isinstance(text, str) else expr(text)
    operation, parts = text[0], list(map(_index, text[1:]))
    if operation == "+":
        return Expr(term for part in parts for term in part.terms)
    return product(parts) if operation == "*" else apply(operation, parts)


def decode(value: Any, data: Array) -> Any:
    """Arrays are views of `data`."""
    if value.__class__ is list:
        return tuple(decode(each, data) for each in value)
    if value.__class__ is not dict:
        return value
    ((kind, content),) = value.items()
    match kind:
        case "set":
            return frozenset(content)
        case "index":
            return _index(content)
        case "type":
            return DType[content]
        case "bytes":
            return data[content[0] :][: content[1]].tobytes()
        case "array":
            start, dtype, shape = content[0], DType[content[1]], content[2]
            return data[start:][: math.prod(shape) * dtype.size].view(dtype.numpy).reshape(shape)
        case _:
            return _RECORDS[kind](**{name: decode(each, data) for name, each in content.items()})
