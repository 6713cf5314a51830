"""The undocumented methods that the first release's `GraphBuilder` had, for programs that use them.

Stair's own front ends call the functions that these stand for.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from xdsl.ir import Block, Operation

from ..dialects.core.dtypes import DType
from ..dialects.index import Expr, Index
from . import sizes as _sizes
from .op_builder import OpBuilder
from .tensor import Operand, Tensor, as_tensor, emit


class FirstReleaseMethods(OpBuilder):
    def emit(self, op: Operation) -> Tensor:
        return emit(self, op)

    def tensor(self, operand: Operand, dtype: DType | None = None) -> Tensor:
        return as_tensor(self, operand, dtype)

    def bind(self, sizes: Tensor, message: str = "a size is out of range") -> list[Expr]:
        return _sizes.bind(sizes, message)

    def check(self, holds: Tensor, message: str) -> None:
        _sizes.check(holds, message)

    def sizes(self, elements: Sequence[Index] | Expr) -> Tensor:
        if isinstance(elements, Expr):
            return _sizes.size(self, elements)
        return _sizes.sizes(self, elements)

    def named(self, dim: Expr) -> Expr:
        return self.abbreviated(dim)

    def inside(self, block: Block, turn: Expr | None = None) -> AbstractContextManager[None]:
        return self.scope(block, turn)
