"""Between sizes and data: index expressions as tensors, and tensors as data-dependent sizes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..dialects import graph
from ..dialects.core.attributes import TextAttr
from ..dialects.core.dtypes import DType
from ..dialects.graph.constants import known_scalar
from ..dialects.graph.kinds import ReduceKind
from ..dialects.index import Expr, Index, expr
from ..dialects.interpreter import folding
from ..dialects.program import CheckOp, ConstantOp
from .op_builder import OpBuilder
from .tensor import Tensor, emit


def size(builder: OpBuilder, value: Index, dtype: DType = DType.i64) -> Tensor:
    """An index expression as a tensor of rank 0."""
    return emit(builder, folding.sizes(np.array(expr(value), object))).cast(dtype)


def sizes(builder: OpBuilder, values: Sequence[Index]) -> Tensor:
    """Index expressions as a vector of i64."""
    return emit(builder, folding.sizes(np.array(values, object)))


def bind(x: Tensor, message: str = "a size is out of range") -> list[Expr]:
    """A tensor's elements as sizes, in row-major order. A negative one fails the run.

    Those that follow from constants and shapes are known now. The others become data-dependent
    sizes: symbols that get their values during the run.
    """
    known = folding.known_elements(x.value)
    if None in known and isinstance(x.value.owner, ConstantOp):  # it holds floats
        known = folding.known_elements(x.cast(DType.i64).value)
    if None in known:
        source = x.cast(DType.i64).value
        while isinstance(source.owner, graph.ReshapeOp):
            source = source.owner.inputs[0]
        symbols = x.builder.symbols_for(source, message)
        known = [own or symbol for own, symbol in zip(known, symbols, strict=True)]
    found = [each for each in known if each is not None]
    x.builder.require(found, message)
    return found


def check(predicate: Tensor, message: str) -> None:
    """Fail the run unless every element is true."""
    failed = (~predicate).cast(DType.u8).reduce(ReduceKind.MAX).cast(DType.i32)
    if known_scalar(failed.value) != 0:
        predicate.builder.add(CheckOp([failed.value], message=TextAttr(message)))
