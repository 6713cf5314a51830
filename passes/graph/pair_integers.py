from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import derive_from
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import insert_before
from ...dialects.core.types import shaped
from ...dialects.graph.kinds import ElementwiseKind
from ...dialects.index import ONE, Shape, is_nonnegative, product
from ...dialects.program import ConstantOp, MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import arguments, constant_values, ops_of
from ..base import MainPass
from . import winograd
from .dot_products import (
    DotProduct,
    Emitter,
    Product,
    Shared,
    shared_difference,
    subscripts,
    summed_axes,
)

_NARROW = (DType.i8, DType.u8, DType.i16)
"""The types whose values fit in half of a pair."""


@dataclass(frozen=True)
class PairIntegers(MainPass):
    """Multiply narrow integers two or four at a time, where the target has a widening dot product.

    It reads a product's integers and zero points from the `graph.dequantize` ops that give its
    operands. The two halves of the summed axis go into one i32, 16 bits each, or its four quarters,
    8 bits each. Nothing saturates, so sums are exact.

        %x = graph.dequantize %a, %zero : i32[8, 64]
        %w = graph.dequantize %b : i32[64, 16]
        %y = graph.contract "mk,kn->mn" %x, %w : i32[8, 16]

    becomes, with p[m, k] = (x[m, k], x[m, k + 32]) and q[k, n] = (w[k, n], w[k + 32, n]),

        %y = graph.contract "mk,kn->mn" %p, %q product pairs : i32[8, 16]

    Operands with scales are first multiplied as integers, and scaled afterwards. That changes
    rounding.
    """

    name = "pair-integers"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, shared = target_of(module), Shared()
        if not (target.dot_instructions or target.dot_bytes):
            return
        patterns: list[RewritePattern] = [
            CastAsDequantize(),
            TransposeBeforeDequantize(),
            ScaleAfterProduct(target, _faster_as_winograd(main, target, costs_of(module))),
        ]
        if target.dot_bytes:
            patterns.append(UseByteDotProduct(shared, target.dot_bytes))
        if target.has_dot(DType.i16, DType.i16):
            patterns.append(UseHalfwordDotProduct(shared))
        rewrite_ops(ops_of(main, graph.Named), patterns)
        rewrite_ops(ops_of(main, graph.DequantizeOp), [ReuseDifference(shared)])


class CastAsDequantize(RewritePattern):
    """cast(q) to i32 -> dequantize(q), and cast(q) to f32 * scale -> dequantize(q, scale)

    That is how a user of the graph builder writes the operand of a product of narrow integers.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: graph.CastOp | graph.ElementwiseOp, rewriter: PatternRewriter
    ) -> None:
        if isinstance(op, graph.CastOp):
            cast, scale, dtype = op, (), DType.i32
        elif op.kind.data == ElementwiseKind.MUL:
            cast, scale, dtype = op.inputs[0].owner, op.inputs[1:], DType.f32
        else:
            return
        if not (isinstance(cast, graph.CastOp) and cast.type == op.type and op.type.dtype is dtype):
            return
        if cast.types()[0].dtype in _NARROW and _feeds_product(op.result):
            rewriter.replace(op, graph.DequantizeOp.of(cast.inputs[0], *scale))


class TransposeBeforeDequantize(RewritePattern):
    """transpose(dequantize(q, ...)) -> dequantize(transpose(q), ...), for a product's operand"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.TransposeOp, rewriter: PatternRewriter) -> None:
        source = op.inputs[0].owner
        if not (isinstance(source, graph.DequantizeOp) and _feeds_product(op.result)):
            return
        emit = Emitter(rewriter)

        def transposed(x: SSAValue) -> SSAValue:
            whole = emit.reshape(x, _with_rank(shaped(x).shape, len(op.type.shape)))
            return emit(graph.TransposeOp.of(whole, order=op.order))

        integers, *parameters = source.inputs
        parameters = [x if shaped(x).size == 1 else transposed(x) for x in parameters]
        moved = graph.DequantizeOp.of(transposed(integers), *parameters)
        derive_from(moved, source)
        rewriter.replace(op, moved)


def _faster_as_winograd(main: MainOp, target: Target, costs: Costs) -> set[Operation]:
    """Pairs are only a little faster than floats, so fewer multiplications can be worth more."""
    if target.dot_bytes:
        return set()
    constants = constant_values(main)
    suitable = (op for op in ops_of(main, graph.ConvOp) if winograd.applies(op, constants))
    return {op for op in suitable if winograd.speedup(op, target, costs) > costs.pairs_speedup}


@dataclass
class ScaleAfterProduct(RewritePattern):
    """dequantize(a, s) @ dequantize(b, t) -> cast(dequantize(a) @ dequantize(b)) * (s * t)

    Each scale must be the same all along the sum, and the sum of integers must fit in an i32.
    """

    target: Target
    left_to_winograd: set[Operation]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Product, rewriter: PatternRewriter) -> None:
        if op.type.dtype is not DType.f32 or not (operands := _narrow_operands(op)):
            return
        if op in self.left_to_winograd:
            return remark(op, "it stays in floats: Winograd is estimated to be faster than pairs")
        if not (self.target.has_dot(DType.i16, DType.i16) or _fit_in_bytes(op, *operands)):
            return remark(op, "it stays in floats: the target's dot products take only bytes")
        (a, b), (*own, result) = operands, subscripts(op)
        s, t = _shape_in_result(a.scale, own[0], result), _shape_in_result(b.scale, own[1], result)
        if a.scale is None or b.scale is None or s is None or t is None:
            remark(op, "it stays in floats: a scale varies along the sum, or along several axes")
            return
        extents = zip(own[1], b.type.shape, strict=True)
        terms = product(extent for letter, extent in extents if letter not in result).constant
        if terms is None or terms * _magnitude(a) * _magnitude(b) > DType.i32.highest:
            remark(op, "it stays in floats: a sum of the integers might not fit in an i32")
            return

        emit = Emitter(rewriter)
        scales = emit.reshape(a.scale, s), emit.reshape(b.scale, t)
        unscaled = [emit(_without_scale(x)) for x in operands]
        total = emit.cast(emit(type(op).of(*unscaled, type=None, **op.properties)), DType.f32)
        scale = emit.apply(ElementwiseKind.MUL, *scales)
        rewriter.replace(op, [], [emit.apply(ElementwiseKind.MUL, total, scale)])


@dataclass
class UseByteDotProduct(RewritePattern):
    """x @ w -> quads(x + o) @ quads(w) - o * (1 @ w), with x = dequantize(a, z), w = dequantize(b)

    The instruction multiplies bytes of the type `left` by signed ones. From the zero point of `a`
    follows the offset `o` that brings x into their range. If `b` is unsigned, or has a zero point
    for each column, the sum of each row of x corrects for that in the same way.
    """

    shared: Shared
    left: DType = DType.u8

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Product, rewriter: PatternRewriter) -> None:
        if op.type.dtype is not DType.i32 or not (operands := _narrow_operands(op)):
            return
        a, b = operands
        columns = _shape_in_result(b.zero_point, *subscripts(op)[1:])
        if columns is not None and _fit_in_bytes(op, a, b):
            quads = DotProduct(op, rewriter, self.shared, self.left).in_quads(a, b, columns)
            rewriter.replace(op, [], [quads])


def _fit_in_bytes(op: Product, a: graph.DequantizeOp, b: graph.DequantizeOp) -> bool:
    """Whether both are bytes, with zero points that sums of rows and of columns can correct for."""
    pads, groups = (op.pads.data, op.groups.data) if isinstance(op, graph.ConvOp) else ((), 1)
    return (
        a.stored_type.size == b.stored_type.size == 1
        and (a.zero_point is None or shaped(a.zero_point).size == 1)
        and all(map(is_nonnegative, pads))
        and _shape_in_result(b.zero_point, *subscripts(op)[1:]) is not None
        and (groups == 1 or (b.stored_type is DType.i8 and b.zero_point is None))
    )


@dataclass
class UseHalfwordDotProduct(RewritePattern):
    """dequantize(a, y) @ dequantize(b, z) -> pairs(a - y) @ pairs(b - z)"""

    shared: Shared

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Product, rewriter: PatternRewriter) -> None:
        if op.type.dtype is DType.i32 and (operands := _narrow_operands(op)):
            rewriter.replace(op, [], [DotProduct(op, rewriter, self.shared).in_pairs(*operands)])


@dataclass
class ReuseDifference(RewritePattern):
    """dequantize(q, z, s) -> dequantize(d, s), where a product has built d = q - z

    In a residual block, a tensor feeds a product and an addition. If both read `d`, then `q` has
    one user and is fused into it, and only one of the two is stored.
    """

    shared: Shared

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DequantizeOp, rewriter: PatternRewriter) -> None:
        if op.result.first_use is None or not (difference := shared_difference(self.shared, op)):
            return
        for value in (*arguments(difference), difference):
            if isinstance(owner := value.owner, Operation) and op.is_before_in_block(owner):
                owner.detach()
                insert_before(op, owner)
        rewriter.replace(op, graph.DequantizeOp.of(difference, *op.inputs[2:]))


def _feeds_product(x: SSAValue) -> bool:
    return any(
        isinstance(user := use.operation, Product)
        or (isinstance(user, graph.TransposeOp) and _feeds_product(user.result))
        for use in x.uses
    )


def _narrow_operands(op: Product) -> tuple[graph.DequantizeOp, graph.DequantizeOp] | None:
    """What gives the operands, if both fit in 16 bits and there is an axis to pack them along."""
    a, b = (x.owner for x in op.inputs)
    if not (isinstance(a, graph.DequantizeOp) and isinstance(b, graph.DequantizeOp)):
        return None
    are_narrow = a.difference_type in _NARROW and b.difference_type in _NARROW
    return (a, b) if are_narrow and op.product is None and summed_axes(op) else None


def _without_scale(op: graph.DequantizeOp) -> graph.DequantizeOp:
    unscaled = graph.DequantizeOp.of(*op.inputs[:-1])
    derive_from(unscaled, op)
    return unscaled


def _with_rank(shape: Shape, rank: int) -> Shape:
    return (ONE,) * (rank - len(shape)) + shape


def _shape_in_result(parameter: SSAValue | None, letters: str, result: str) -> Shape | None:
    """The shape in which an operand's scale or zero point applies to the result, if it has one."""
    shape = _with_rank(() if parameter is None else shaped(parameter).shape, len(letters))
    varying = {letter: extent for letter, extent in zip(letters, shape, strict=True) if extent != 1}
    if len(varying) > 1 or not varying.keys() <= set(result):
        return None
    return tuple(varying.get(letter, ONE) for letter in result)


def _magnitude(op: graph.DequantizeOp) -> int:
    """How far an integer may be from its zero point."""
    low, high = _range(op.integers)
    least, most = (0, 0) if op.zero_point is None else _range(op.zero_point)
    return max(high - least, most - low)


def _range(x: SSAValue) -> tuple[int, int]:
    while isinstance(x.owner, graph.TransposeOp):
        x = x.owner.inputs[0]
    if isinstance(x.owner, ConstantOp):
        values = x.owner.array()
        return int(values.min(initial=0)), int(values.max(initial=0))
    return int(shaped(x).dtype.lowest), int(shaped(x).dtype.highest)
