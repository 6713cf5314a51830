"""Passing any value as plain tensors: out of a branch, around a loop, and into or out of a model.

Where two values meet, their *forms* are joined, as types are. Each value is then flattened to the
tensors of that form, and the value that comes out is put together from tensors again.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from ..dialects.core.dtypes import DType
from ..dialects.core.ops import require
from .tensor import Tensor, constant
from .values import AnyRank, Maybe, Outline, Packed, TensorList, Value, joined, row_length


@dataclass(frozen=True)
class Form:
    """All that is known of a value before the run."""

    element: DType
    outline: Outline
    is_list: bool = False
    is_optional: bool = False

    @staticmethod
    def of(value: Value) -> Form:
        items, is_optional = _items(value), isinstance(value, Maybe)
        is_list = value.is_list if isinstance(value, Maybe) else isinstance(value, TensorList)
        return Form(items.element, items.outline, is_list, is_optional)

    @property
    def is_plain(self) -> bool:
        """Whether the value is one tensor of a known rank."""
        return not self.is_list and not self.is_optional and len(self.outline) == 1

    def join(self, other: Form, visible: Set[str]) -> Form:
        """The form of a value that is either. It keeps only dimensions of the `visible` symbols."""
        elements = {form.element for form in (self, other) if form.outline} or {self.element}
        message = f"one is {self}, and the other {other}"
        require(len(elements) == 1 and self.is_list == other.is_list, message)
        outline = {
            rank: tuple(dim if dim is not None and dim.names <= visible else None for dim in dims)
            for rank, dims in joined([self.outline, other.outline]).items()
        }
        return Form(elements.pop(), outline, self.is_list, self.is_optional or other.is_optional)

    def covers(self, other: Form) -> bool:
        """Whether it passes a value as the other does. Plain tensors may differ in their sizes."""
        return self == other or (self.is_plain and other.is_plain)

    def flatten(self, value: Value) -> list[Tensor]:
        if self.is_plain:
            assert isinstance(value, Tensor)
            return [value]
        items = _items(value)
        tensors = list(items.pack(self.element, row_length(self.outline)))
        if not self.is_optional:
            return tensors
        flag = value.is_present if isinstance(value, Maybe) else constant(items.builder, True)
        return [*tensors, flag]

    def unflatten(self, tensors: Iterator[Tensor]) -> Value:
        """It takes from the iterator as many tensors as `flatten` gives."""
        if self.is_plain:
            return next(tensors)
        packed = Packed.of(next(tensors), next(tensors), self.outline)
        if self.is_optional:
            return Maybe(next(tensors), TensorList.of_packed(packed), self.is_list)
        return TensorList.of_packed(packed) if self.is_list else AnyRank(packed)

    def narrowed(self, value: Value, known: Form) -> Value:
        """A value of this form, which turns out to have one of the ranks of `known`."""
        if not isinstance(value, AnyRank):
            return value
        if len(known.outline) == 1:
            return value.of_rank(*known.outline)
        outline = {rank: self.outline[rank] for rank in known.outline}
        return AnyRank(replace(value.packed, outline=outline))

    def __str__(self) -> str:
        kind = "sequence" if self.is_list else "tensor"
        return f"{'an optional' if self.is_optional else 'a'} {kind} of {self.element}"


def _items(value: Value) -> TensorList:
    if isinstance(value, Maybe):
        return value.items
    return value if isinstance(value, TensorList) else TensorList.of(value)
