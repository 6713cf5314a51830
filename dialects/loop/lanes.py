"""The ops on scalars and vectors that `arith` lacks."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import VectorType, f32, i1, i32, i64
from xdsl.ir import Attribute
from xdsl.irdl import (
    EqAttrConstraint,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import (
    Commutative,
    Pure,
)

from ..core.attributes import ConditionsAttr, IndexAttr, IntAttr, IntsAttr
from ..core.dtypes import DType
from ..core.kinds import one_of
from ..core.ops import Op, require
from ..core.types import dtype_of, lanes_of, split_type, with_lanes
from ..index import LANE
from .kinds import CastKind, Combiner, Comparison, PackedFloats
from .traits import ReadsSymbols

FLOAT_PREDICATES = (Comparison.OEQ, Comparison.UNE, Comparison.OLT, Comparison.OLE)
INTEGER_PREDICATES = tuple(each for each in Comparison if each not in FLOAT_PREDICATES)


class _OfIndices(Op, ABC):
    """An op that turns index expressions into a value."""

    result = result_def()

    traits = traits_def(Pure(), ReadsSymbols())

    def check_result(self, *elements: Attribute) -> None:
        require(split_type(self.result.type)[0] in elements, f"the result must hold {elements[0]}")

    @property
    def own_indices(self) -> Sequence[str]:
        return [LANE] if lanes_of(self.result) else []


@irdl_op_definition
class IndexOp(_OfIndices):
    """An index expression as a value. With `lane` in it, this is a ramp."""

    name = "loop.index"

    kind = prop_def(IndexAttr)

    def check(self) -> None:
        self.check_result(i64, i32)


@irdl_op_definition
class PredicateOp(_OfIndices):
    """A predicate: conditions on indices as an `i1`. With `lane` in them, this is a mask."""

    name = "loop.holds"

    kind = prop_def(ConditionsAttr)

    def check(self) -> None:
        self.check_result(i1)


@irdl_op_definition
class BroadcastOp(Op):
    """Put a scalar in every lane of a vector."""

    name = "loop.broadcast"

    value = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        element, lanes = split_type(self.result.type)
        require(lanes and element == self.value.type, f"expected a vector of {self.value.type}")


@irdl_op_definition
class ExtractOp(Op):
    """Take one lane of a vector."""

    name = "loop.extract"

    value = operand_def()
    lane = prop_def(IntAttr)
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        element, lanes = split_type(self.value.type)
        require(lanes and element == self.result.type, f"expected a vector of {self.result.type}")
        lane = self.lane.data
        require(0 <= lane < (lanes or 0), f"{self.value.type} has no lane {lane}")


@irdl_op_definition
class ShuffleOp(Op):
    """A vector of lanes of two others. `order` counts the lanes of `lhs`, then those of `rhs`."""

    name = "loop.shuffle"

    lhs = operand_def()
    rhs = operand_def()
    order = prop_def(IntsAttr)
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        (element, lanes), order = split_type(self.lhs.type), self.order.data
        require(lanes and self.lhs.type == self.rhs.type, "it takes two vectors of one type")
        count = 2 * (lanes or 0)
        require(order and all(0 <= n < count for n in order), f"the operands have {count} lanes")
        wanted = with_lanes(element, len(order))
        require(self.result.type == wanted, f"the result must be {wanted}")


@irdl_op_definition
class ReduceLanesOp(Op):
    """Combine the lanes of a vector, in any order."""

    name = "loop.reduce_lanes"

    kind = prop_def(one_of(Combiner))
    value = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        element, lanes = split_type(self.value.type)
        require(lanes and element == self.result.type, f"expected a vector of {self.result.type}")


@irdl_op_definition
class CompareOp(Op):
    """Compare lane by lane, with LLVM's names for the predicates."""

    name = "loop.compare"

    kind = prop_def(one_of(Comparison))
    lhs = operand_def()
    rhs = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        allowed = FLOAT_PREDICATES if dtype_of(self.lhs.type).is_float else INTEGER_PREDICATES
        require(self.kind.data in allowed, f"the predicate must be one of {', '.join(allowed)}")
        require(self.lhs.type == self.rhs.type, "the operands' types differ")
        require(self.result.type == with_lanes(i1, lanes_of(self.lhs)), "the result must hold i1")


_WORDS = EqAttrConstraint(i32) | VectorType.constr(EqAttrConstraint(i32))


@irdl_op_definition
class DotPairsOp(IRDLOperation):
    """A widening dot product: each i32 holds two signed 16-bit integers, and the result is
    lhs[0] * rhs[0] + lhs[1] * rhs[1]."""

    name = "loop.dot_pairs"

    T: ClassVar = VarConstraint("T", _WORDS)
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)

    traits = traits_def(Pure(), Commutative())
    assembly_format = "$lhs `,` $rhs `:` type($result) attr-dict"


class _DotWithAddend(IRDLOperation):
    T: ClassVar = VarConstraint("T", _WORDS)
    lhs = operand_def(T)
    rhs = operand_def(T)
    addend = operand_def(T)
    result = result_def(T)

    traits = traits_def(Pure())
    assembly_format = "$lhs `,` $rhs `,` $addend `:` type($result) attr-dict"


class ByteDotOp(_DotWithAddend):
    """A widening dot product of four bytes in each i32, which is added to a third operand."""


@irdl_op_definition
class DotQuadsOp(ByteDotOp):
    """A widening dot product: `lhs` holds four unsigned bytes and `rhs` four signed ones, and the
    result is addend + lhs[0] * rhs[0] + ... + lhs[3] * rhs[3]."""

    name = "loop.dot_quads"


@irdl_op_definition
class DotSignedQuadsOp(ByteDotOp):
    """As `loop.dot_quads`, but the bytes of `lhs` are signed too."""

    name = "loop.dot_signed_quads"


@irdl_op_definition
class DotBytePairsOp(_DotWithAddend):
    """Two narrow sums in each i32. The low 16 bits are those of `addend` plus
    lhs[0] * rhs[0] + lhs[1] * rhs[1], and the high ones likewise of the other two bytes.

    The bytes are as in `loop.dot_quads`. The two products' sum saturates, and the addition wraps.
    """

    name = "loop.dot_byte_pairs"


DotOp = DotPairsOp | ByteDotOp | DotBytePairsOp
"""The widening dot products of integers."""


@irdl_op_definition
class DotFloatsOp(Op):
    """A widening dot product of the floats that two i32s hold. Its products and its sum are f32."""

    name = "loop.dot_floats"

    kind = prop_def(one_of(PackedFloats))
    lhs = operand_def(_WORDS)
    rhs = operand_def(_WORDS)
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        wanted = with_lanes(f32, lanes_of(self.lhs))
        require(self.lhs.type == self.rhs.type, "the operands' types differ")
        require(self.result.type == wanted, f"the result must be {wanted}")


@irdl_op_definition
class SelectOp(Op):
    """Choose between two values, lane by lane."""

    name = "loop.select"

    condition = operand_def()
    if_true = operand_def()
    if_false = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        require(self.if_true.type == self.if_false.type == self.result.type, "the types differ")
        wanted = with_lanes(i1, lanes_of(self.result))
        require(self.condition.type == wanted, f"the condition must be {wanted}")


@irdl_op_definition
class CastOp(Op):
    """Convert lane by lane. The kind says how integers are read, `signed` or `unsigned`, or is
    `bits` to keep the bit pattern. A float saturates on its way to an integer, and NaN gives 0."""

    name = "loop.cast"

    kind = prop_def(one_of(CastKind))
    value = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def check(self) -> None:
        require(
            lanes_of(self.value) == lanes_of(self.result),
            "the operand and the result must have as many lanes",
        )
        source, target = dtype_of(self.value.type), dtype_of(self.result.type)
        require(source is not target, "the types are the same")
        require(target is not DType.bool, "compare with 0 to get an i1")
        require(
            self.kind.data != CastKind.BITS or source.size == target.size > 1, "the sizes differ"
        )
        is_half = {source, target} == {DType.i16, DType.f32}
        require(self.kind.data != CastKind.HALF or is_half, "it converts between i16 and f32")
        narrows = is_half and source is DType.f32
        require(self.kind.data != CastKind.BFLOAT or narrows, "it converts f32 to i16")
