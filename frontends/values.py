"""The values that are no plain tensors: lists, optional values, and tensors of a varying rank.

The IR has only tensors of known rank, so each of these is a Python record of such tensors. While
the number of a list's tensors is known, the list costs nothing. Otherwise they are *packed* into
two tensors, however many they are and whatever their shapes:

    [[1, 2], [[3, 4, 5]]]   ->   elements [1, 2, 3, 4, 5]   shapes [[1, 1, 2], [2, 1, 3]]

A row of `shapes` is a rank, and then the dimensions, padded in front with ones.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..dialects.core.dtypes import DType
from ..dialects.core.errors import UnsupportedError
from ..dialects.core.ops import require
from ..dialects.graph.kinds import ReduceKind
from ..dialects.index import ONE, ZERO, Expr, Shape, product
from .edge import Encoded
from .indexing import cumulate
from .op_builder import OpBuilder
from .sizes import bind, sizes
from .tensor import Tensor, concat, constant

Dims = tuple[Expr | None, ...]
Outline = Mapping[int, Dims]
"""What is known of some tensors' shapes: each rank that they may have, and the dimensions that all
of that rank share. None stands for one in which they may differ."""


def joined(outlines: Iterable[Outline]) -> Outline:
    """What holds for the tensors of all the outlines."""
    result: dict[int, Dims] = {}
    for rank, dims in itertools.chain.from_iterable(each.items() for each in outlines):
        pairs = zip(result.get(rank, dims), dims, strict=True)
        result[rank] = tuple(a if a == b else None for a, b in pairs)
    return dict(sorted(result.items()))


def shared_shape(outline: Outline) -> Shape | None:
    """The shape of every tensor, if all are known to have the same."""
    dims = next(iter(outline.values())) if len(outline) == 1 else (None,)
    return None if None in dims else tuple(dim for dim in dims if dim is not None)


def row_length(outline: Outline) -> int:
    """The columns of a table of shapes."""
    return 1 + max(outline, default=0)


@dataclass(frozen=True, eq=False)
class Packed:
    """Any number of tensors, one after another."""

    elements: Tensor
    shapes: Tensor
    outline: Outline
    offsets: Tensor | None
    """Where each tensor starts, and the last ends. Tensors of one shape need none."""

    @staticmethod
    def of(elements: Tensor, shapes: Tensor, outline: Outline) -> Packed:
        if shared_shape(outline) is not None:
            return Packed(elements, shapes, outline, None)
        counts = shapes.slice(1, 1, None).reduce(ReduceKind.MUL, 1)
        return Packed(elements, shapes, outline, cumulate(ReduceKind.ADD, counts.pad([1], [0]), 0))

    @staticmethod
    def rows_of(x: Tensor) -> Packed:
        """The tensors that `x` has along its first axis."""
        count, *shape = x.shape
        shapes = sizes(x.builder, [len(shape), *shape]).broadcast([count, 1 + len(shape)])
        return Packed.of(x.with_shape([product(x.shape)]), shapes, {len(shape): tuple(shape)})

    @property
    def count(self) -> Expr:
        return self.shapes.dim(0)

    def part(self, start: Expr, count: Expr) -> Packed:
        """Some of the tensors. The caller knows that they are there."""
        shapes = self.shapes.part(0, start, count)
        return Packed.of(self._elements(start, count), shapes, self.outline)

    def __getitem__(self, index: Expr) -> Tensor | AnyRank:
        if len(self.outline) > 1:
            return AnyRank(self.part(index, ONE))
        return self.tensor(index, *self.outline)

    def tensor(self, index: Expr, rank: int) -> Tensor:
        """One of the tensors. The caller knows that it is there, and has this rank."""
        if (shape := shared_shape(self.outline)) is not None:
            return self.elements.with_shape([self.count, *shape]).pick(0, index)
        assert self.offsets is not None
        row = concat([self.offsets.part(0, index, 1), self.shapes.pick(0, index)])
        offset, *found = bind(row)
        pairs = zip(self.outline[rank], found[len(found) - rank :], strict=True)
        dims = [dim if known is None else known for known, dim in pairs]
        return self.elements.part(0, offset, product(dims)).with_shape(dims)

    def _elements(self, start: Expr, count: Expr) -> Tensor:
        if self.offsets is None:
            each = product(shared_shape(self.outline) or ())
            return self.elements.part(0, start * each, count * each)
        first, end = (self.offsets.part(0, index, 1) for index in (start, start + count))
        offset, length = bind(concat([first, end - first]))
        return self.elements.part(0, offset, length)


@dataclass(frozen=True, eq=False)
class AnyRank:
    """A tensor whose rank is known only during the run, packed on its own."""

    packed: Packed

    @property
    def element(self) -> DType:
        return self.packed.elements.element

    @property
    def ranks(self) -> list[int]:
        return list(self.packed.outline)

    def rank(self) -> Expr:
        return bind(self.packed.shapes.part(1, 0, 1))[0]

    def of_rank(self, rank: int) -> Tensor:
        """The caller knows that this is the rank."""
        return self.packed.tensor(ZERO, rank)


Part = Tensor | Packed


def count_of(parts: Iterable[Part]) -> Expr:
    return sum((ONE if isinstance(part, Tensor) else part.count for part in parts), ZERO)


@dataclass(frozen=True, eq=False)
class TensorList:
    """Tensors of one element type, in parts that are each one tensor or many packed ones.

    Appending adds a part and copies nothing. Only a branch, a loop or an output packs the parts.
    """

    builder: OpBuilder
    element: DType
    parts: tuple[Part, ...] = ()

    @staticmethod
    def of(*items: Tensor | AnyRank) -> TensorList:
        message = "strings and maps can't be in a sequence, or have a rank that depends on data"
        require(not any(isinstance(item, Encoded) for item in items), message, UnsupportedError)
        elements = sorted({str(item.element) for item in items})
        require(len(elements) == 1, f"a list can't hold tensors of {' and '.join(elements)}")
        parts = tuple(item if isinstance(item, Tensor) else item.packed for item in items)
        first = parts[0] if isinstance(parts[0], Tensor) else parts[0].elements
        return TensorList(first.builder, first.element, parts)

    @staticmethod
    def of_packed(packed: Packed) -> TensorList:
        parts = (packed,) if packed.outline else ()
        return TensorList(packed.elements.builder, packed.elements.element, parts)

    @property
    def count(self) -> Expr:
        return count_of(self.parts)

    @property
    def outline(self) -> Outline:
        return joined({p.rank: p.shape} if isinstance(p, Tensor) else p.outline for p in self.parts)

    def __add__(self, other: TensorList) -> TensorList:
        """An empty list takes any type, since exporters often declare the wrong one."""
        if not (self.parts and other.parts):
            return self if self.parts else other
        message = f"a list can't hold tensors of {self.element} and {other.element}"
        require(self.element is other.element, message)
        return TensorList(self.builder, self.element, self.parts + other.parts)

    def with_parts(self, parts: Sequence[Part]) -> TensorList:
        return TensorList(self.builder, self.element, tuple(parts))

    def pack(self, element: DType, columns: int) -> tuple[Tensor, Tensor]:
        """The elements, and a table of shapes with so many columns."""
        if not self.parts:
            empty = np.empty(0, element.numpy), np.empty((0, columns), np.int64)
            return constant(self.builder, empty[0]), constant(self.builder, empty[1])
        packed = [
            Packed.rows_of(part.respell(0, [1], 0)) if isinstance(part, Tensor) else part
            for part in self.parts
        ]
        tables = [_with_columns(each.shapes, columns) for each in packed]
        return _joined([each.elements for each in packed]), _joined(tables)

    def packed(self) -> Packed:
        if len(self.parts) == 1 and isinstance(self.parts[0], Packed):
            return self.parts[0]
        return Packed.of(*self.pack(self.element, row_length(self.outline)), self.outline)


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    return concat(tensors) if len(tensors) > 1 else tensors[0]


def _with_columns(shapes: Tensor, columns: int) -> Tensor:
    """The table with more or fewer of the ones that pad its dimensions."""
    if not (missing := columns - int(shapes.dim(1))):
        return shapes
    dims = shapes.slice(1, 1 + max(-missing, 0), None).pad([0, max(missing, 0)], [0, 0], 1)
    return concat([shapes.part(1, 0, 1), dims], 1)


@dataclass(frozen=True, eq=False)
class Maybe:
    """A tensor or a list that may be absent. One that is known to be there needs no such record."""

    is_present: Tensor
    items: TensorList
    """The list, or a list of just the tensor. It is empty if the value is absent."""
    is_list: bool


Value = Tensor | AnyRank | TensorList | Maybe


def kind_of(value: Value) -> str:
    """For messages."""
    if isinstance(value, Maybe):
        return "an optional sequence" if value.is_list else "an optional tensor"
    return "a sequence" if isinstance(value, TensorList) else "a tensor"
