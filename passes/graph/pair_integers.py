from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue

from ...dialects import graph
from ...dialects.core.attributes import IndicesAttr, IntsAttr, NumberAttr, WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.rewriting import emit_before, replace
from ...dialects.core.types import TensorType, shaped
from ...dialects.graph.kinds import ProductKind
from ...dialects.index import ONE, ZERO, Expr, Index, ceildiv, is_nonnegative, product
from ...dialects.interpreter.folding import known_scalar
from ...dialects.program import ConstantOp, MainOp
from ...targets.descriptions.attribute import target_of
from ..analysis.dataflow import arguments, function_of, ops_of
from ..analysis.estimates import size_estimate
from ..base import MainPass

Product = graph.ContractOp | graph.ConvOp
_Made = dict[tuple[object, ...], SSAValue]
"""What is packed so far, for products that share an operand."""


@dataclass(frozen=True)
class PairIntegers(MainPass):
    """Multiply narrow integers two or four at a time, on a target with an instruction for it.

    Both halves of the summed axis go into one i32, 16 bits each. Nothing saturates, so sums are
    exact. With `a` and `b` in i16,

        y[m, n] = sum(k: 64) i32(a[m, k]) * i32(b[k, n])

    becomes

        p[m, k] = (a[m, k], a[m, k + 32]);  q[k, n] = (b[k, n], b[k + 32, n])
        y[m, n] = sum(k: 32) dot_pairs(p[m, k], q[k, n])

    Four go into one i32 if `b` is in i8, and `a` is 8 bits less a zero point. The instruction wants
    `a` unsigned, so an offset `o` is added to it, and `o * sum(k) b[k, n]` taken from the result.

    A product of dequantised 8-bit tensors is first made one of integers, scaled afterwards.
    """

    name = "pair-integers"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        if not (target := target_of(module)).has_dot(DType.i16, DType.i16):
            return
        made: _Made = {}
        for op in ops_of(main, graph.Named):
            if isinstance(op, Product) and op.product is None and (axes := _summed_axis(op)):
                rewrite = _Rewrite(op, axes, made, target.has_dot(DType.u8, DType.i8))
                result = rewrite.dequantized() if op.type.dtype is DType.f32 else rewrite.widened()
                if result is not None:
                    replace(op, result)


def _letters(op: Product) -> list[str]:
    """Subscripts for the operands and the result, with marks for the axes that windows mix."""
    if isinstance(op, graph.ContractOp):
        return op.letters
    rest = "?" * len(op.window_shape)
    return ["nc" + rest, "kc" + rest, "nk" + "!" * len(rest)]


def _summed_axis(op: Product) -> tuple[int, int] | None:
    """Where the longest axis that can be cut is in each operand."""
    (a, b, result), (x, y) = _letters(op), op.types(2)
    if isinstance(op, graph.ConvOp):
        return (1, 1) if size_estimate(y.shape[1]) > 1 else None
    summed = [
        (a.index(c), b.index(c)) for c in a if a.count(c) == b.count(c) == 1 and c not in result
    ]
    summed = [
        (i, j) for i, j in summed if x.shape[i] == y.shape[j] and size_estimate(x.shape[i]) > 1
    ]
    return max(summed, key=lambda axes: size_estimate(x.shape[axes[0]]), default=None)


def _narrow(value: SSAValue) -> SSAValue | None:
    """What the value was converted from, if that fits in an i16."""
    cast = value.owner
    fits = isinstance(cast, graph.CastOp) and cast.types()[0].dtype in (
        DType.i8,
        DType.u8,
        DType.i16,
    )
    return arguments(value)[0] if fits else None


def _reach(value: SSAValue) -> int:
    """How far from 0 a narrow integer may be."""
    if isinstance(value.owner, ConstantOp):
        return int(np.abs(value.owner.array().astype(np.int32)).max(initial=0))
    if function_of(value) == "sub":
        return sum(map(_reach, arguments(value)))
    return 256 ** shaped(_narrow(value) or value).dtype.size


def _untransposed(value: SSAValue) -> SSAValue:
    return arguments(value)[0] if isinstance(value.owner, graph.TransposeOp) else value


def _bytes_and_zero(value: SSAValue) -> tuple[DType, SSAValue | None] | None:
    """The type and the zero point, if the value is 8-bit integers, perhaps less one such."""
    if shaped(value).dtype.size == 1:
        return shaped(value).dtype, None
    if function_of(value) != "sub":
        return None
    (whole, own_zero), zero = map(_narrow, arguments(value)), arguments(value)[1]
    if whole is None or (dtype := shaped(whole).dtype).size > 1 or shaped(zero).size != 1:
        return None
    if (known := known_scalar(zero)) is not None:
        return (dtype, zero) if dtype.lowest <= known <= dtype.highest else None
    return (dtype, zero) if own_zero and shaped(own_zero).dtype is dtype else None


class _Rewrite:
    def __init__(self, op: Product, axes: tuple[int, int], made: _Made, has_quads: bool) -> None:
        self.op, self.axes, self.made, self.has_quads = op, axes, made, has_quads
        self.groups = op.groups.data if isinstance(op, graph.ConvOp) else 1
        self.pads = op.pads.data if isinstance(op, graph.ConvOp) else ()

    def widened(self) -> SSAValue | None:
        a, b = map(_narrow, self.op.inputs)
        return self._multiplied(a, b) if a and b and self.op.type.dtype is DType.i32 else None

    def dequantized(self) -> SSAValue | None:
        """Scales that are the same along the summed axes can wait until after the sum."""
        *letters, result = _letters(self.op)
        found = [
            self._factors(x, own, result) for x, own in zip(self.op.inputs, letters, strict=True)
        ]
        if found[0] is None or found[1] is None:
            return None
        (a, first), (b, second) = found[0], found[1]
        sizes = zip(letters[1], self.op.types()[1].shape, strict=True)
        depth = product(size for letter, size in sizes if letter not in result).constant
        if depth is None or depth * _reach(a) * _reach(b) >= 2**31:
            return None
        a, b = (
            self._emit(graph.TransposeOp.of(x, order=old.order))
            if isinstance(old, graph.TransposeOp)
            else x
            for x, old in zip((a, b), (each.owner for each in self.op.inputs), strict=True)
        )
        total = self._cast(self._multiplied(a, b), DType.f32)
        return self._apply("mul", total, self._apply("mul", first, second))

    def _factors(self, x: SSAValue, letters: str, result: str) -> tuple[SSAValue, SSAValue] | None:
        """The integers of a dequantised operand, and its scale, shaped to fit the result."""
        if isinstance(transpose := x.owner, graph.TransposeOp):
            letters = "".join(letters[transpose.order.data.index(d)] for d in range(len(letters)))
            x = transpose.inputs[0]
        if function_of(x) != "mul":
            return None
        whole, scale = _narrow(arguments(x)[0]), arguments(x)[1]
        pairs = zip(reversed(letters), reversed(shaped(scale).shape), strict=False)
        varying = {letter: size for letter, size in pairs if size != 1}
        if whole is None or shaped(whole).shape != shaped(x).shape:
            return None
        if len(varying) > 1 or not varying.keys() <= set(result):
            return None
        return whole, self._reshape(scale, [varying.get(letter, ONE) for letter in result])

    def _multiplied(self, a: SSAValue, b: SSAValue) -> SSAValue:
        found = _bytes_and_zero(_untransposed(a))
        fits = shaped(b).dtype is DType.i8 and all(map(is_nonnegative, self.pads))
        if self.has_quads and found and fits:
            return self._in_quads(a, b, self._offset(*found))
        operands = self._packed(a, 0, 2), self._packed(b, 1, 2)
        return self._product(*operands, product=WordAttr(ProductKind.PAIRS))

    def _offset(self, dtype: DType, zero: SSAValue | None) -> SSAValue | None:
        """What makes the first operand unsigned."""
        if zero is None:
            return self._constant(128) if dtype is DType.i8 else None
        zero = self._cast(self._reshape(zero, []), DType.i32)
        return self._apply("add", zero, 128) if dtype is DType.i8 else zero

    def _in_quads(self, a: SSAValue, b: SSAValue, offset: SSAValue | None) -> SSAValue:
        quads, weights = WordAttr(ProductKind.QUADS), self._packed(b, 1, 4)
        if offset is None:
            return self._product(self._packed(a, 0, 4), weights, product=quads)
        unpadded = {"pads": IndicesAttr((ZERO,) * len(self.pads))} if self.pads else {}
        if any(each != 0 for each in self.pads):  # the padding needs the offset too
            rank = len(self.pads) // 2
            a = self._pad(a, (ZERO, ZERO, *self.pads[:rank], ZERO, ZERO, *self.pads[rank:]))
        total = self._product(self._packed(a, 0, 4, offset), weights, product=quads, **unpadded)
        type = TensorType.of(DType.i32, self._one_row())
        ones = self._emit(graph.BroadcastOp.of(self._constant(1), type=type))
        sums = self._product(ones, self._cast(b, DType.i32), **unpadded)
        return self._apply("sub", total, self._apply("mul", sums, offset))

    def _one_row(self) -> list[Expr]:
        """The shape of as much of the first operand as one element of the result needs."""
        op, shape = self.op, self.op.types()[0].shape
        if isinstance(op, graph.ConvOp):
            window = zip(op.window_shape, op.dilations.data, strict=True)
            return [ONE, shape[1], *((size - 1) * step + 1 for size, step in window)]
        own, _, result = op.letters
        return [ONE if letter in result else size for letter, size in zip(own, shape, strict=True)]

    def _product(self, a: SSAValue, b: SSAValue, **changed: Attribute) -> SSAValue:
        return self._emit(type(self.op).of(a, b, type=None, **self.op.properties | changed))

    def _packed(
        self, x: SSAValue, operand: int, parts: int, offset: SSAValue | None = None
    ) -> SSAValue:
        axis, groups = self.axes[operand], 1 if operand else self.groups
        if (key := (self.op.parent, x, axis, groups, parts, bool(offset))) not in self.made:
            self.made[key] = self._pack(x, axis, groups, parts, offset)
        return self.made[key]

    def _pack(
        self, x: SSAValue, axis: int, groups: int, parts: int, offset: SSAValue | None
    ) -> SSAValue:
        shape = shaped(x).shape
        before, size, after = shape[:axis], shape[axis] // groups, shape[axis + 1 :]
        piece, rank, bits = ceildiv(size, parts), len(shape) + 1, 32 // parts

        def along(amount: Expr) -> tuple[Expr, ...]:
            return tuple(amount if d == axis + 1 else ZERO for d in range(rank))

        x = self._reshape(x, [*before, groups, size, *after])
        if piece * parts != size:
            x = self._pad(x, along(ZERO) + along(piece * parts - size))
        type = TensorType.of(shaped(x).dtype, [*before, groups, piece, *after])

        def field(part: int) -> SSAValue:
            starts, steps = IndicesAttr(along(piece * part)), IntsAttr((1,) * rank)
            cut = self._emit(graph.SliceOp.of(x, type=type, starts=starts, steps=steps))
            value = self._cast(cut, DType.i32)
            if offset:
                value = self._apply("add", value, offset)
            elif part < parts - 1:
                value = self._apply("and", value, 2**bits - 1)
            return self._apply("mul", value, 2 ** (bits * part)) if part else value

        joined = reduce(lambda a, b: self._apply("or", a, b), map(field, range(parts)))
        return self._reshape(joined, [*before, piece * groups, *after])

    def _pad(self, x: SSAValue, pads: tuple[Expr, ...]) -> SSAValue:
        return self._emit(graph.PadOp.of(x, pads=IndicesAttr(pads), fill=NumberAttr.of(0)))

    def _constant(self, value: int) -> SSAValue:
        return emit_before(self.op, ConstantOp.of(np.array(value, np.int32)))

    def _emit(self, op: graph.Named) -> SSAValue:
        return emit_before(self.op, op)

    def _reshape(self, x: SSAValue, shape: Sequence[Index]) -> SSAValue:
        return self._emit(graph.ReshapeOp.of(x, type=TensorType.of(shaped(x).dtype, shape)))

    def _cast(self, x: SSAValue, dtype: DType) -> SSAValue:
        return self._emit(graph.CastOp.of(x, type=TensorType.of(dtype, shaped(x).shape)))

    def _apply(self, function: str, x: SSAValue, y: SSAValue | int) -> SSAValue:
        y = self._constant(y) if isinstance(y, int) else y
        return self._emit(graph.ElementwiseOp.of(x, y, kind=WordAttr(function)))
