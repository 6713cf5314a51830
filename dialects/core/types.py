"""Tensors, buffers, and the scalar and vector types that their elements are computed in."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable
from functools import cache
from typing import Any, Self, cast

import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType, VectorType
from xdsl.ir import Attribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.utils.hints import isa

from ..index import Expr, Index, Shape, exprs, product
from .attributes import Bare, IndexChange
from .dtypes import DType
from .errors import Error
from .syntax import list_text, next_is, parse_index, parse_list


class Shaped(Bare[tuple[DType, Shape]], TypeAttribute, ABC):
    """A dense row-major array."""

    @classmethod
    def of(cls, dtype: DType, shape: Iterable[Index]) -> Self:
        return cls.new((dtype, exprs(shape)))

    @property
    def dtype(self) -> DType:
        return self.data[0]

    @property
    def shape(self) -> Shape:
        return self.data[1]

    @property
    def size(self) -> Expr:
        return product(self.shape)

    @property
    def is_static(self) -> bool:
        return all(dim.constant is not None for dim in self.shape)

    def text(self) -> str:
        return f"{self.dtype.name}{list_text(self.shape)}"

    @classmethod
    def read(cls, parser: AttrParser) -> tuple[DType, Shape]:
        dtype = DType[parser.parse_keyword_in(DType.__members__)]
        return dtype, parse_list(parser, lambda: parse_index(parser))

    def indices(self) -> Shape:
        return self.shape

    def map_indices(self, change: IndexChange) -> Self:
        return self.of(self.dtype, map(change, self.shape))


@irdl_attr_definition
class TensorType(Shaped):
    """A value: it has no address and never changes."""

    name = "graph.tensor"


@irdl_attr_definition
class BufferType(Shaped):
    """A place in memory."""

    name = "loop.buffer"


def shaped(value: SSAValue) -> Shaped:
    if not isinstance(value.type, Shaped):
        raise Error(f"expected a tensor or a buffer, not {value.type}")
    return value.type


@cache
def scalar_type(dtype: DType) -> Attribute:
    """Scalars are signless, as in `arith`: each op says how it reads them."""
    if dtype.is_float:
        return builtin.f32 if dtype is DType.f32 else builtin.f64
    return IntegerType(1 if dtype is DType.bool else 8 * dtype.size)


def with_lanes(element: Attribute, lanes: int | None) -> Attribute:
    return element if lanes is None else _vector_type(dtype_of(element), lanes)


@cache
def _vector_type(dtype: DType, lanes: int) -> Attribute:
    return VectorType(scalar_type(dtype), [lanes])


def split_type(type: Attribute) -> tuple[Attribute, int | None]:
    """The element type, and the number of lanes if it is a vector."""
    if type.__class__ is not VectorType:
        return type, None
    vector = cast(VectorType[Attribute], type)
    if len(vector.shape.data) != 1 or vector.shape.data[0].data < 1:
        raise Error(f"a vector has one dimension, of at least 1, unlike {type}")
    return vector.element_type, vector.shape.data[0].data


def lanes_of(value: SSAValue) -> int | None:
    return split_type(value.type)[1]


_FLOATS: dict[object, DType] = {builtin.Float32Type: DType.f32, builtin.Float64Type: DType.f64}
_INTEGERS = {1: DType.bool} | {8 * each.size: each for each in DType if each.is_signed}


def dtype_of(type: Attribute) -> DType:
    """The element type, read as signed, of a scalar or vector type."""
    element = split_type(type)[0]
    dtype = _FLOATS.get(element.__class__)
    if dtype is None and isa(element, IntegerType):
        dtype = _INTEGERS.get(element.width.data)
    if dtype is None:
        raise Error(f"{type} is not a supported scalar or vector type")
    return dtype


def as_scalar(value: Any, dtype: DType) -> Any:
    """An element of `dtype` as its signless scalar holds it."""
    return np.asarray(value, dtype.numpy).view(dtype_of(scalar_type(dtype)).numpy)[()]


def type_text(type: Attribute) -> str:
    if isinstance(type, Shaped):
        return ("buffer " if isinstance(type, BufferType) else "") + type.text()
    return str(type)


def parse_type(parser: AttrParser) -> Attribute:
    if parser.parse_optional_keyword("buffer"):
        return BufferType(Shaped.read(parser))
    if any(next_is(parser, f"{name}[") for name in DType.__members__):
        return TensorType(Shaped.read(parser))
    return parser.parse_type()
