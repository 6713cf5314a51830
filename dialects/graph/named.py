"""What the named ops share: each infers its one result from its operands."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from ..core.dtypes import Array, DType
from ..core.errors import Error, UnsupportedError
from ..core.ops import Op, require
from ..core.syntax import list_text
from ..core.types import Shaped, TensorType, shaped
from ..index import Expr, Shape, bounds, simplify
from .elementwise import NUMBERS


class Named(Op, ABC):
    """An op from tensors to one tensor."""

    inputs = var_operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    @classmethod
    def of(
        cls, *inputs: SSAValue, type: TensorType | None = None, **properties: Attribute | None
    ) -> Self:
        """Ops that take their shape or element type from their result need `type`."""
        draft = cls(inputs, [type or shaped(inputs[0])], (), **properties)
        try:
            return cls(inputs, [TensorType.of(*draft.infer())], (), **properties)
        finally:
            draft.drop_all_references()

    @abstractmethod
    def infer(self) -> tuple[DType, Iterable[Expr]]:
        """The result's element type and shape. Raises `Error` if the operands don't fit."""

    def evaluate(self, inputs: Sequence[Array]) -> Array:
        """The meaning of a plugin's op. The interpreter itself knows those of Stair's ops."""
        raise Error(f"the interpreter does not know {self.name}")

    def types(self, count: int | None = None) -> list[Shaped]:
        given = len(self.operands)
        require(given == count if count is not None else given, f"it can't take {given} operands")
        return [shaped(value) for value in self.operands]

    @property
    def type(self) -> TensorType:
        return self.result.type

    def check(self) -> None:
        inferred = TensorType.of(*self.infer())
        fits = inferred.dtype is self.type.dtype and same_shape(inferred.shape, self.type.shape)
        require(fits, f"the result is {inferred.text()}, not {self.type.text()}")
        require(all(bounds(dim)[1] >= 0 for dim in self.type.shape), "a dimension is negative")


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(simplify(x - y) == 0 for x, y in zip(a, b, strict=True))


def same_dtype(types: Sequence[Shaped]) -> DType:
    names = dict.fromkeys(type.dtype.name for type in types)
    require(len(names) == 1, f"the operands mix the element types {' and '.join(names)}")
    return types[0].dtype


def check_axes(axes: Sequence[int], type: Shaped) -> None:
    valid = all(0 <= axis < len(type.shape) for axis in axes) and len(set(axes)) == len(axes)
    require(valid, f"{list_text(axes)} are not distinct axes of {type.text()}")


def check_float(type: Shaped) -> None:
    require(type.dtype.is_float, f"it needs floats, not {type.dtype.name}")


def check_number(type: Shaped) -> None:
    require(type.dtype in NUMBERS, f"it can't compute in {type.dtype.name}", UnsupportedError)
