"""Building the widening dot products that `pair-integers` chooses, and packing their operands."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import graph
from ...dialects.core.attributes import IndicesAttr, IntAttr, IntsAttr, NumberAttr, WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import derive_from
from ...dialects.core.types import TensorType, shaped
from ...dialects.graph.kinds import ElementwiseKind, ProductKind
from ...dialects.index import ONE, ZERO, Expr, Index, Shape, ceildiv
from ...dialects.interpreter.folding import fold
from ...dialects.program import ConstantOp
from ..analysis.estimates import size_estimate

Product = graph.ContractOp | graph.ConvOp

Shared = dict[Hashable, SSAValue]
"""What has been built so far, so that products with a common operand prepare it only once."""

_SIGN_OFFSET = 128
"""What brings an i8 into the range of a u8."""


def shared_difference(shared: Shared, op: graph.DequantizeOp) -> SSAValue | None:
    """The op's integers less their zero point, if a product in its block has built that."""
    return shared.get((op.parent, ("centered", op.integers, op.zero_point)))


def subscripts(op: Product) -> list[str]:
    """Those of the two operands and of the result. A window's axes have marks, not letters."""
    if isinstance(op, graph.ContractOp):
        return op.letters
    rank = len(op.window_shape)
    return ["nc" + "?" * rank, "kc" + "?" * rank, "nk" + "!" * rank]


def summed_axes(op: Product) -> tuple[int, int] | None:
    """The axis along which to pack, in each operand: the longest that both sum over."""
    (a, b, result), (x, y) = subscripts(op), op.types(2)
    if isinstance(op, graph.ConvOp):
        return (1, 1) if size_estimate(y.shape[1]) > 1 else None
    summed = [
        (a.index(c), b.index(c)) for c in a if a.count(c) == b.count(c) == 1 and c not in result
    ]
    summed = [
        (i, j) for i, j in summed if x.shape[i] == y.shape[j] and size_estimate(x.shape[i]) > 1
    ]
    return max(summed, key=lambda axes: size_estimate(x.shape[axes[0]]), default=None)


@dataclass(frozen=True)
class Emitter:
    """Inserts named ops before the op that a pattern has matched."""

    rewriter: PatternRewriter

    def __call__(self, op: graph.Named | ConstantOp) -> SSAValue:
        return self.rewriter.insert(op).results[0]

    def constant(self, value: int) -> SSAValue:
        return self(ConstantOp.of(np.array(value, np.int32)))

    def ones(self, shape: Sequence[Index]) -> SSAValue:
        return self(graph.BroadcastOp.of(self.constant(1), type=TensorType.of(DType.i32, shape)))

    def reshape(self, x: SSAValue, shape: Sequence[Index]) -> SSAValue:
        return self(graph.ReshapeOp.of(x, type=TensorType.of(shaped(x).dtype, shape)))

    def broadcast(self, x: SSAValue, shape: Sequence[Index]) -> SSAValue:
        type = TensorType.of(shaped(x).dtype, shape)
        return x if x.type == type else self(graph.BroadcastOp.of(x, type=type))

    def transpose(self, x: SSAValue, order: Sequence[int]) -> SSAValue:
        return self(graph.TransposeOp.of(x, order=IntsAttr(tuple(order))))

    def pack(self, x: SSAValue, block: int) -> SSAValue:
        """In panels along the first dimension."""
        how = {"axis": IntAttr(0), "order": IntsAttr(tuple(range(len(shaped(x).shape))))}
        return self(graph.PackOp.of(x, type=None, block=IntAttr(block), **how))

    def bitcast(self, x: SSAValue, dtype: DType) -> SSAValue:
        if shaped(x).dtype is dtype:
            return x
        return self(graph.BitcastOp.of(x, type=TensorType.of(dtype, ())))

    def cast(self, x: SSAValue, dtype: DType) -> SSAValue:
        return self(graph.CastOp.of(x, type=TensorType.of(dtype, shaped(x).shape)))

    def folded_cast(self, x: SSAValue, dtype: DType) -> SSAValue:
        """A constant scalar is written into its users' bodies, so it is worth folding at once."""
        cast = graph.CastOp.of(x, type=TensorType.of(dtype, shaped(x).shape))
        if (constant := fold(cast)) is None:
            return self(cast)
        cast.drop_all_references()
        return self.rewriter.insert(constant).results[0]

    def pad(self, x: SSAValue, pads: tuple[Expr, ...]) -> SSAValue:
        return self(graph.PadOp.of(x, pads=IndicesAttr(pads), fill=NumberAttr.of(0)))

    def apply(self, function: ElementwiseKind, x: SSAValue, y: SSAValue | int) -> SSAValue:
        y = self.constant(y) if isinstance(y, int) else y
        return self(graph.ElementwiseOp.of(x, y, kind=WordAttr(function)))


class DotProduct:
    """Builds a product in i32 again, with two or four of its operands' elements in each i32."""

    def __init__(
        self, op: Product, rewriter: PatternRewriter, shared: Shared, left: DType = DType.u8
    ) -> None:
        """`left` is what the instruction for quads takes the first operand's bytes to be."""
        axes = summed_axes(op)
        assert axes is not None
        self._left = left
        self._op, self._axes, self._emit, self._shared = op, axes, Emitter(rewriter), shared

    def in_pairs(self, a: graph.DequantizeOp, b: graph.DequantizeOp) -> SSAValue:
        (x, _), (y, _) = self._centered(a), self._centered(b)
        operands = self._packed(x, operand=0, depth=2), self._packed(y, operand=1, depth=2)
        return self._product(*operands, product=WordAttr(ProductKind.PAIRS))

    def in_quads(self, a: graph.DequantizeOp, b: graph.DequantizeOp, columns: Shape) -> SSAValue:
        """`columns` is the shape in which the zero point of `b` applies to the result."""
        emit, (x, zero_point) = self._emit, self._centered(a)
        offset = self._offset(a.stored_type, zero_point)
        if offset is None:
            return self._times_bytes(self._packed(x, operand=0, depth=4), b, columns)

        # Padding needs the offset too, so it is added before the packing and not by the product.
        pads = self._op.pads.data if isinstance(self._op, graph.ConvOp) else ()
        unpadded = {"pads": IndicesAttr((ZERO,) * len(pads))} if pads else {}
        if any(each != 0 for each in pads):
            rank = len(pads) // 2
            x = emit.pad(x, (ZERO, ZERO, *pads[:rank], ZERO, ZERO, *pads[rank:]))
        data = self._packed(x, operand=0, depth=4, offset=offset)
        total = self._times_bytes(data, b, columns, **unpadded)
        sums = self._product(emit.ones(self._shape_for_one_row()), b.result, **unpadded)
        return emit.apply(ElementwiseKind.SUB, total, emit.apply(ElementwiseKind.MUL, sums, offset))

    def _times_bytes(
        self, data: SSAValue, b: graph.DequantizeOp, columns: Shape, **changed: Attribute
    ) -> SSAValue:
        """data @ (b - z) is data @ (b - s) - (data @ 1) * (z - s), where s makes b signed."""
        emit, shift = self._emit, _SIGN_OFFSET * (b.stored_type is DType.u8)

        kind = ProductKind.SIGNED_QUADS if self._left.is_signed else ProductKind.QUADS

        def times(signed: SSAValue) -> SSAValue:
            weights = self._packed(signed, operand=1, depth=4)
            return self._product(data, weights, product=WordAttr(kind), **changed)

        def shifted(x: SSAValue) -> SSAValue:
            return emit.apply(ElementwiseKind.SUB, emit.cast(x, DType.i32), shift)

        total = times(shifted(b.integers) if shift else b.integers)
        if b.zero_point is None and not shift:
            return total
        zero = emit.constant(0) if b.zero_point is None else emit.reshape(b.zero_point, columns)
        sums = times(emit.ones(self._summed_shape(operand=1)))
        excess = emit.apply(ElementwiseKind.MUL, sums, shifted(zero))
        return emit.apply(ElementwiseKind.SUB, total, excess)

    def _centered(self, op: graph.DequantizeOp) -> tuple[SSAValue, SSAValue | None]:
        """The integers less their zero point, and that zero point, in a type that holds both."""
        emit, wide, x, narrow_zero = self._emit, op.difference_type, op.integers, op.zero_point
        if narrow_zero is None:
            return x, None
        widened = self._once(("widened", x), lambda: emit.cast(x, wide))
        zero = self._once(("zero", narrow_zero), lambda: emit.folded_cast(narrow_zero, wide))
        key = "centered", x, narrow_zero
        difference = self._once(key, lambda: emit.apply(ElementwiseKind.SUB, widened, zero))
        assert isinstance(difference.owner, graph.Named)
        derive_from(difference.owner, difference.owner, op)
        return difference, zero

    def _once(self, what: Hashable, build: Callable[[], SSAValue]) -> SSAValue:
        if (key := (self._op.parent, what)) not in self._shared:
            self._shared[key] = build()
        return self._shared[key]

    def _offset(self, stored: DType, zero_point: SSAValue | None) -> SSAValue | None:
        """What to add to bytes less their zero point, to bring them into the range of `left`."""
        emit, shift = self._emit, int(self._left.lowest - stored.lowest)
        if zero_point is None:
            return emit.constant(shift) if shift else None
        offset = emit.cast(emit.reshape(zero_point, []), DType.i32)
        return emit.apply(ElementwiseKind.ADD, offset, shift) if shift else offset

    def _shape_for_one_row(self) -> list[Expr]:
        """The shape of as much of the first operand as one row or pixel of the result reads."""
        op, shape = self._op, self._op.types()[0].shape
        if isinstance(op, graph.ConvOp):
            window = zip(op.window_shape, op.dilations.data, strict=True)
            return [ONE, shape[1], *((taps - 1) * dilation + 1 for taps, dilation in window)]
        return self._summed_shape(operand=0)

    def _summed_shape(self, operand: int) -> list[Expr]:
        """The operand's shape, with 1 for each axis that the result has."""
        letters, shape = subscripts(self._op), self._op.types(2)[operand].shape
        own, result = letters[operand], letters[-1]
        return [ONE if letter in result else size for letter, size in zip(own, shape, strict=True)]

    def _product(self, a: SSAValue, b: SSAValue, **changed: Attribute) -> SSAValue:
        return self._emit(type(self._op).of(a, b, type=None, **self._op.properties | changed))

    def _packed(
        self, x: SSAValue, operand: int, depth: int, offset: SSAValue | None = None
    ) -> SSAValue:
        op, axis = self._op, self._axes[operand]
        groups = op.groups.data if isinstance(op, graph.ConvOp) and operand == 0 else 1
        key = "packed", x, axis, groups, depth, offset is None
        return self._once(key, lambda: self._pack(x, axis, groups, depth, offset))

    def _pack(
        self, x: SSAValue, axis: int, groups: int, depth: int, offset: SSAValue | None
    ) -> SSAValue:
        """Cut each group of the axis into `depth` parts, and make each a bit field of one i32."""
        emit, shape = self._emit, shaped(x).shape
        before, size, after = shape[:axis], shape[axis] // groups, shape[axis + 1 :]
        length, rank, bits = ceildiv(size, depth), len(shape) + 1, 32 // depth

        def along(amount: Expr) -> tuple[Expr, ...]:
            return tuple(amount if d == axis + 1 else ZERO for d in range(rank))

        x = emit.reshape(x, [*before, groups, size, *after])
        if length * depth != size:
            x = emit.pad(x, along(ZERO) + along(length * depth - size))
        type = TensorType.of(shaped(x).dtype, [*before, groups, length, *after])

        def bit_field(part: int) -> SSAValue:
            starts, steps = IndicesAttr(along(length * part)), IntsAttr((1,) * rank)
            value = emit(graph.SliceOp.of(x, type=type, starts=starts, steps=steps))
            value = emit.cast(value, DType.i32)
            if offset is not None:
                value = emit.apply(ElementwiseKind.ADD, value, offset)
            # A negative number's high bits would cover the next fields.
            if part < depth - 1 and (offset is None or self._left.is_signed):
                value = emit.apply(ElementwiseKind.AND, value, 2**bits - 1)
            return emit.apply(ElementwiseKind.MUL, value, 2 ** (bits * part)) if part else value

        fields = map(bit_field, range(depth))
        joined = reduce(lambda a, b: emit.apply(ElementwiseKind.OR, a, b), fields)
        return emit.reshape(joined, [*before, length * groups, *after])
