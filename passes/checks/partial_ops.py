"""Giving a result to the integer ops that trap, or give none, for some right operands."""

from __future__ import annotations

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.utils.hints import isa

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import describe, require
from ...dialects.core.types import dtype_of
from ...dialects.graph.elementwise import FUNCTIONS
from ...dialects.graph.kinds import ElementwiseKind
from ..loop.derived import DerivedBody

_FUNCTIONS: dict[type[Operation], tuple[ElementwiseKind, bool]] = {
    arith.DivSIOp: (ElementwiseKind.DIV, True),
    arith.DivUIOp: (ElementwiseKind.DIV, False),
    arith.ShLIOp: (ElementwiseKind.SHIFT_LEFT, False),
    arith.ShRSIOp: (ElementwiseKind.SHIFT_RIGHT, True),
    arith.ShRUIOp: (ElementwiseKind.SHIFT_RIGHT, False),
}
"""Each op's elementwise function, and whether it reads its operands as signed."""

PARTIAL_OPS = frozenset(_FUNCTIONS)


class GuardPartialOp(RewritePattern):
    """divui(x, y) -> select(y == 0, 0, divui(x, select(y == 0, 1, y))), and likewise for shifts

    The op then means what its elementwise function does, as it does in the interpreter.
    """

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if type(op) not in _FUNCTIONS:
            return
        (function, signed), dtype = _FUNCTIONS[type(op)], dtype_of(op.results[0].type)
        require(dtype is not DType.bool, f"{describe(op)} can't compute in i1", UnsupportedError)
        right = op.operands[1].owner
        if isinstance(right, arith.ConstantOp) and isa(right.value, IntegerAttr):
            number = right.value.value.data
            if number > 0 if function == ElementwiseKind.DIV else 0 <= number < 8 * dtype.size:
                return
        body, read_as = DerivedBody(op), dtype if signed else DType[f"u{8 * dtype.size}"]
        rewriter.replace(op, [], [FUNCTIONS[function].body(read_as, *map(body, op.operands)).ssa])
