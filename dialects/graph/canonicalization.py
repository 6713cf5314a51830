"""The canonicalisation patterns of the `graph` ops, which `simplify` and `canonicalize` apply.

Each holds for NaN, infinity and signed zero: `x * 1` goes, but `x + 0` stays, since it turns -0
into 0.
"""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ..core.attributes import IndicesAttr, IntsAttr, WordAttr
from ..core.ops import derive_from
from ..core.patterns import canonicalizes
from ..core.types import TensorType, shaped
from ..index import ONE, ZERO, is_nonnegative, is_within, product
from .arithmetic import BitcastOp, CastOp, ConvOp, ElementwiseOp
from .constants import known_scalar
from .control import LoopOp
from .kinds import ElementwiseKind
from .movement import BroadcastOp, ConcatOp, GatherOp, PadOp, ReshapeOp, SliceOp, TransposeOp
from .named import Named


def _insert(rewriter: PatternRewriter, op: Named, *sources: Operation) -> SSAValue:
    """xDSL's own driver knows nothing of nodes, so these patterns pass them on themselves."""
    derive_from(op, *sources)
    return rewriter.insert(op).result


@canonicalizes(ReshapeOp, BroadcastOp, CastOp, BitcastOp, TransposeOp, SliceOp, PadOp, ConcatOp)
class RemoveIdentity(RewritePattern):
    """reshape(x) -> x, if the type is the same. Likewise for the other ops that change nothing."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Named, rewriter: PatternRewriter) -> None:
        if op.inputs[0].type == op.type and self._keeps_the_order(op):
            rewriter.replace(op, [], [op.inputs[0]])

    @staticmethod
    def _keeps_the_order(op: Named) -> bool:
        match op:
            case TransposeOp():
                return list(op.order.data) == sorted(op.order.data)
            case SliceOp():
                return set(op.starts.data) <= {ZERO} and set(op.steps.data) <= {1}
            case PadOp():
                return set(op.pads.data) <= {ZERO}
            case _:
                return len(op.inputs) == 1


@canonicalizes(ReshapeOp)
class MergeReshapes(RewritePattern):
    """reshape(reshape(x)) -> reshape(x)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ReshapeOp, rewriter: PatternRewriter) -> None:
        if isinstance(inner := op.inputs[0].owner, ReshapeOp):
            merged = ReshapeOp.of(inner.inputs[0], type=op.type)
            rewriter.replace(op, [], [_insert(rewriter, merged, inner, op)])


@canonicalizes(CastOp)
class RemoveRoundTrip(RewritePattern):
    """cast(cast(x) to f32) to f16 -> x, for an x in f16 or likewise in bf16"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CastOp, rewriter: PatternRewriter) -> None:
        if not isinstance(inner := op.inputs[0].owner, CastOp):
            return
        if inner.type.dtype.is_float and op.type.dtype.is_half and inner.inputs[0].type == op.type:
            rewriter.replace(op, [], [inner.operands[0]])


@canonicalizes(TransposeOp)
class MergeTransposes(RewritePattern):
    """transpose(transpose(x, p), q) -> transpose(x, p[q])"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: TransposeOp, rewriter: PatternRewriter) -> None:
        if isinstance(inner := op.inputs[0].owner, TransposeOp):
            order = IntsAttr(tuple(inner.order.data[d] for d in op.order.data))
            merged = TransposeOp.of(inner.inputs[0], order=order)
            rewriter.replace(op, [], [_insert(rewriter, merged, inner, op)])


@canonicalizes(ElementwiseOp)
class RemoveFactorOne(RewritePattern):
    """x * 1, 1 * x, x / 1 and pow(x, 1) -> x, unless the 1 gives the result more dimensions."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ElementwiseOp, rewriter: PatternRewriter) -> None:
        match op.kind.data:
            case ElementwiseKind.MUL:
                orders = [op.inputs, op.inputs[::-1]]
            case ElementwiseKind.DIV | ElementwiseKind.POW:
                orders = [op.inputs]
            case _:
                return
        for x, other in orders:
            if x.type == op.type and known_scalar(other) == 1:
                return rewriter.replace(op, [], [x])


@canonicalizes(ElementwiseOp)
class ExpandSmallPower(RewritePattern):
    """pow(x, 2) -> x * x, and likewise for the exponents 3 and 4."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ElementwiseOp, rewriter: PatternRewriter) -> None:
        if op.kind.data != ElementwiseKind.POW:
            return
        x, exponent = op.inputs[0], known_scalar(op.inputs[1])
        if x.type != op.type or exponent not in (2, 3, 4):
            return

        def times(a: SSAValue, b: SSAValue) -> SSAValue:
            return _insert(rewriter, ElementwiseOp.of(a, b, kind=WordAttr(ElementwiseKind.MUL)), op)

        square = times(x, x)
        power = square if exponent == 2 else times(square, x if exponent == 3 else square)
        rewriter.replace(op, [], [power])


@canonicalizes(GatherOp)
class GatherAsSlice(RewritePattern):
    """gather(x, 3) -> reshape(slice(x, 3)), since one constant index needs no check in the run."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GatherOp, rewriter: PatternRewriter) -> None:
        x, axis, index = op.inputs[0], op.axis.data, known_scalar(op.inputs[1])
        if index is None or op.batch is not None or op.fill is not None:
            return
        shape = list(shaped(x).shape)
        starts = [ZERO] * len(shape)
        starts[axis] = (shape[axis] if index < 0 else ZERO) + int(index)
        if not is_within(starts[axis], shape[axis], {}):
            return
        shape[axis] = ONE
        window = {"starts": IndicesAttr(tuple(starts)), "steps": IntsAttr((1,) * len(shape))}
        row = _insert(
            rewriter, SliceOp.of(x, type=TensorType.of(op.type.dtype, shape), **window), op
        )
        rewriter.replace(op, [], [_insert(rewriter, ReshapeOp.of(row, type=op.type), op)])


@canonicalizes(ConvOp)
class AbsorbPadding(RewritePattern):
    """conv(pad(x) with zeros, w) -> conv(x, w) with larger `pads`, which costs no copy."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConvOp, rewriter: PatternRewriter) -> None:
        if not isinstance(pad := op.inputs[0].owner, PadOp):
            return
        rank, pads = len(op.type.shape), pad.pads.data
        only_spatial = set(pads[:2] + pads[rank : rank + 2]) == {ZERO}
        if pad.fill.data != "0.0" or not only_spatial or not all(map(is_nonnegative, pads)):
            return
        added = pads[2:rank] + pads[rank + 2 :]
        total = IndicesAttr(tuple(a + b for a, b in zip(op.pads.data, added, strict=True)))
        properties = {**op.properties, "pads": total}
        padded = ConvOp((pad.inputs[0], *op.inputs[1:]), [op.type], (), **properties)
        rewriter.replace(op, [], [_insert(rewriter, padded, op, pad)])


@canonicalizes(LoopOp)
class AppendInPlace(RewritePattern):
    """loop(a = x) { yield concat(a, b) } -> loop(a = x) grows [0] { yield b }

    A carried tensor is copied in each iteration, so growing it by joins would take quadratic time.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LoopOp, rewriter: PatternRewriter) -> None:
        end = op.end(op.body.block)
        for number, argument in enumerate(op.body.block.args):
            joined = end.operands[number].owner
            if (
                number not in op.appended
                and isinstance(joined, ConcatOp)
                and joined.inputs[0] is argument
                and len(joined.inputs) > 1
                and product(joined.type.shape[: joined.axis.data]) == 1
            ):
                rows = ConcatOp.of(*joined.inputs[1:], axis=joined.axis)
                derive_from(rows, joined)
                end.operands[number] = rewriter.insert(rows, InsertPoint.before(end)).result
                op.grows = IntsAttr((*(op.grows.data if op.grows else ()), number))
                return rewriter.notify_op_modified(op)
