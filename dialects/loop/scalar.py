"""Building scalar and vector arithmetic with Python's operators."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, IntegerType, i1, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ..core.attributes import (
    Axes,
    AxesAttr,
    ConditionsAttr,
    IndexAttr,
    IntAttr,
    IntsAttr,
    NumberAttr,
    WordAttr,
)
from ..core.dtypes import DType
from ..core.types import as_scalar, dtype_of, lanes_of, scalar_type, split_type, with_lanes
from ..index import Conditions, Expr
from .kinds import CastKind, Combiner, Comparison
from .lanes import (
    BroadcastOp,
    CastOp,
    CompareOp,
    ExtractOp,
    IndexOp,
    PredicateOp,
    SelectOp,
    ShuffleOp,
)
from .memory import LoadOp
from .scopes import YieldOp
from .structured import ReduceOp

# For floats, then for integers.
_ARITHMETIC: dict[str, tuple[type[Operation], type[Operation]]] = {
    Combiner.ADD: (arith.AddfOp, arith.AddiOp),
    "sub": (arith.SubfOp, arith.SubiOp),
    Combiner.MUL: (arith.MulfOp, arith.MuliOp),
    Combiner.MAX: (arith.MaximumfOp, arith.MaxSIOp),
    Combiner.MIN: (arith.MinimumfOp, arith.MinSIOp),
    Combiner.UMAX: (arith.MaximumfOp, arith.MaxUIOp),
    Combiner.UMIN: (arith.MinimumfOp, arith.MinUIOp),
}


class Body:
    """Adds ops to a block, at its end or before one op, and reuses those that it already added."""

    def __init__(self, block: Block | None = None, before: Operation | None = None) -> None:
        self.block = block or (before and before.parent) or Block()
        self.before = before
        self._known: dict[Hashable, SSAValue] = {}

    def insert(self, op: Operation) -> None:
        if self.before is None:
            self.block.add_op(op)
        else:
            self.block.insert_op_before(op, self.before)

    def emit(self, op: Operation) -> Value:
        """Add an op that has one result and no side effect, unless an equal one is there."""
        if op.regions:
            self.insert(op)
            return Value(self, op.results[0])
        result = op.results[0].type
        own = (value for name, value in op.properties.items() if name != "fastmath")
        key = (type(op), *op.operands, dtype_of(result), split_type(result)[1], *own)
        if (known := self._known.get(key)) is None:
            self.insert(op)
            known = self._known[key] = op.results[0]
        else:
            op.drop_all_references()
        return Value(self, known)

    def __call__(self, value: SSAValue) -> Value:
        return Value(self, value)

    def constant(self, number: float, type: Attribute) -> Value:
        element, lanes = split_type(type)
        key = (repr(number), dtype_of(type), lanes)
        if key in self._known:
            return Value(self, self._known[key])
        attribute: Attribute
        if isa(element, IntegerType):
            attribute = IntegerAttr(int(number), element, truncate_bits=True)
        else:
            with np.errstate(over="ignore"):
                rounded = float(as_scalar(number, dtype_of(element)))
            attribute = FloatAttr(rounded, 8 * dtype_of(element).size)
        op = arith.ConstantOp.create(result_types=[element], properties={"value": attribute})
        self._known[key] = self.emit(op).broadcast(lanes).ssa
        return Value(self, self._known[key])

    def broadcast(self, scalar: SSAValue, lanes: int) -> Value:
        if (scalar, lanes) not in self._known:  # looking first saves making an op only to drop it
            self.insert(op := BroadcastOp([scalar], [with_lanes(scalar.type, lanes)]))
            self._known[scalar, lanes] = op.result
        return Value(self, self._known[scalar, lanes])

    def load(
        self,
        source: SSAValue,
        indices: Sequence[Expr],
        conditions: Conditions = (),
        fill: float = 0,
        bound: Sequence[SSAValue] = (),
    ) -> Value:
        return self.emit(LoadOp.of(source, indices, conditions, NumberAttr.of(fill), bound))

    def index(self, index: Expr, lanes: int | None = None) -> Value:
        return self.emit(IndexOp(types=[with_lanes(i64, lanes)], kind=IndexAttr(index)))

    def predicate(self, conditions: Conditions, lanes: int | None = None) -> Value:
        type = with_lanes(i1, lanes)
        return self.emit(PredicateOp(types=[type], kind=ConditionsAttr(conditions)))

    def reduce(self, kind: str, axes: Axes, term: Value) -> Value:
        """Reduce `term`, whose own body becomes that of the reduction."""
        term.body.insert(YieldOp([term.ssa]))
        blocks = [term.body.block]
        types = [term.type]
        return self.emit(ReduceOp((), types, blocks, kind=WordAttr(kind), over=AxesAttr(axes)))


def number_of(value: SSAValue) -> float | None:
    """The value of a scalar constant."""
    attribute = value.owner.value if isinstance(value.owner, arith.ConstantOp) else None
    return attribute.value.data if isa(attribute, FloatAttr | IntegerAttr) else None


def identity(kind: str, dtype: DType) -> float:
    """The result of reducing no values, as a signless scalar."""
    if dtype is DType.bool:
        return kind in (Combiner.MUL, Combiner.UMIN, Combiner.MAX)  # as a signed i1, true is -1
    identities: dict[str, float] = {
        Combiner.ADD: 0,
        Combiner.MUL: 1,
        Combiner.MAX: dtype.lowest,
        Combiner.MIN: dtype.highest,
        Combiner.UMAX: 0,
        Combiner.UMIN: -1,
    }
    return identities[kind]


@dataclass(frozen=True, eq=False)
class Value:
    """A scalar or a vector, and the body in which arithmetic on it is built."""

    body: Body
    ssa: SSAValue

    @property
    def type(self) -> Attribute:
        return self.ssa.type

    @property
    def dtype(self) -> DType:
        return dtype_of(self.type)

    @property
    def lanes(self) -> int | None:
        return lanes_of(self.ssa)

    def like(self, other: Value | float) -> Value:
        """A number as a constant of this value's type. A value stays as it is."""
        return other if isinstance(other, Value) else self.body.constant(other, self.type)

    def apply(self, kind: type[Operation], *others: Value | float) -> Value:
        """An `arith` or `math` op whose operands and result all have this value's type."""
        operands = [self.ssa, *(self.like(other).ssa for other in others)]
        return self.body.emit(kind.create(operands=operands, result_types=[self.type]))

    def combine(self, kind: str, other: Value | float) -> Value:
        return self.apply(_ARITHMETIC[kind][not self.dtype.is_float], other)

    def __add__(self, other: Value | float) -> Value:
        return self.combine(Combiner.ADD, other)

    def __sub__(self, other: Value | float) -> Value:
        return self.combine("sub", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Value | float) -> Value:
        return self.combine(Combiner.MUL, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Value | float) -> Value:
        return self.apply(arith.DivfOp, other)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        return self.apply(arith.NegfOp) if self.dtype.is_float else 0 - self

    def __abs__(self) -> Value:
        return self.apply(math.AbsFOp) if self.dtype.is_float else self.combine(Combiner.MAX, -self)

    def __and__(self, other: Value | int) -> Value:
        return self.apply(arith.AndIOp, other)

    def __or__(self, other: Value | int) -> Value:
        return self.apply(arith.OrIOp, other)

    def __xor__(self, other: Value | int) -> Value:
        return self.apply(arith.XOrIOp, other)

    def __lshift__(self, other: Value | int) -> Value:
        return self.apply(arith.ShLIOp, other)

    def __rshift__(self, other: Value | int) -> Value:
        return self.apply(arith.ShRSIOp, other)

    def shift_in_zeros(self, other: Value | int) -> Value:
        return self.apply(arith.ShRUIOp, other)

    def fma(self, factor: Value | float, addend: Value | float) -> Value:
        return self.apply(math.FmaOp, factor, addend)

    def compare(self, predicate: str, other: Value | float) -> Value:
        type = with_lanes(i1, lanes_of(self.ssa))
        operands = [self.ssa, self.like(other).ssa]
        return self.body.emit(CompareOp(operands, [type], kind=WordAttr(predicate)))

    def __lt__(self, other: Value | float) -> Value:
        return self.compare(Comparison.OLT if self.dtype.is_float else Comparison.SLT, other)

    def __gt__(self, other: Value | float) -> Value:
        return self.like(other) < self

    def equals(self, other: Value | float) -> Value:
        return self.compare(Comparison.OEQ if self.dtype.is_float else Comparison.EQ, other)

    def differs(self, other: Value | float) -> Value:
        return self.compare(Comparison.UNE if self.dtype.is_float else Comparison.NE, other)

    def where(self, condition: Value, instead: Value | float) -> Value:
        """`instead` where the condition holds, and this value elsewhere."""
        operands = [condition.ssa, self.like(instead).ssa, self.ssa]
        return self.body.emit(SelectOp(operands, [self.type]))

    def cast(self, dtype: DType, kind: str = CastKind.SIGNED) -> Value:
        type = with_lanes(scalar_type(dtype), lanes_of(self.ssa))
        if type == self.type:
            return self
        return self.body.emit(CastOp([self.ssa], [type], kind=WordAttr(kind)))

    def extract(self, lane: int) -> Value:
        element = split_type(self.type)[0]
        return self.body.emit(ExtractOp([self.ssa], [element], lane=IntAttr(lane)))

    def shuffle(self, other: Value, order: Sequence[int]) -> Value:
        type = with_lanes(split_type(self.type)[0], len(order))
        return self.body.emit(
            ShuffleOp([self.ssa, other.ssa], [type], order=IntsAttr(tuple(order)))
        )

    def broadcast(self, lanes: int | None) -> Value:
        """A vector of this scalar. A vector, or any value if `lanes` is None, stays as it is."""
        if lanes is None or lanes_of(self.ssa):
            return self
        return self.body.broadcast(self.ssa, lanes)
