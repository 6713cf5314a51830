from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.core.attributes import WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.fragments import Factors
from ...dialects.core.ops import extents_around
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.graph import ComputeOp
from ...dialects.index import Expr, ceildiv, plain_conditions, variable
from ...dialects.loop import DotFloatsOp, ReduceOp, YieldOp
from ...dialects.loop.cleanup import erase_unused, simplify_indices
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.floats import exact_half_bits, to_tf32
from ...dialects.loop.kinds import CastKind
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, ops_of
from ..analysis.estimates import size_estimate
from ..base import MainPass
from ..loop.nests import set_extent
from ..scheduling.rules.gpu.matrix_tiling import instruction_for
from ..scheduling.rules.gpu.tiling import Product
from .fusion.chains import members_of
from .online.copying import Copier


@dataclass(frozen=True)
class PairHalves(MainPass):
    """Give a product of floats the form that matrix instructions take: a sum over words.

    If both operands have only values of f16, or only of bf16, the two halves of a summed axis go
    into one word, and no value changes. Sums stay in f32.

        y[m, n] = sum(k: 64) a[m, k] * b[k, n]

    becomes

        y[m, n] = sum(k: 32) loop.dot_floats f16 (a[m, k], a[m, k + 32]), (b[k, n], b[k + 32, n])

    Other floats are rounded to TF32, one to a word, but only on a target that asks for it.
    """

    name = "pair-halves"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        if (target := target_of(module)).matrix_instructions:
            constants = constant_values(main)
            ops = [op for op in ops_of(main, ComputeOp) if op.result not in constants]
            rewrite_ops(ops, [MultiplyWords(target, costs_of(module))])


@dataclass(frozen=True)
class MultiplyWords(RewritePattern):
    """sum(k) a[k] * b[k] -> sum(k) dot_floats(word(a, k), word(b, k))"""

    target: Target
    costs: Costs

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        contraction = Contraction.of(op)
        if contraction is None or op.place or len(members_of(op)) > 1:
            return
        reduction, sizes = contraction.reduction, Product.of(contraction, self.costs)
        term = reduction.yielded[0].owner
        if not (isinstance(term, arith.MulfOp) and term.result.type == f32 and sizes):
            return
        if (instruction := instruction_for(contraction, sizes, self.target, self.costs)) is None:
            return remark(op, "no matrix instruction takes its sizes and its operands' values")
        body, factors = Body(), instruction.factors
        if factors is Factors.TF32:
            words = [to_tf32(Copier(body, {})(value)) for value in term.operands]
        else:
            axis, half = _axis_to_halve(reduction, self.target.lanes(DType.f32))
            dtype = DType[factors.value]
            words = [_pair(body, value, dtype, reduction, axis, half) for value in term.operands]
            set_extent(reduction, axis, half)
        dot = DotFloatsOp([word.ssa for word in words], [f32], kind=WordAttr(factors))
        body.insert(YieldOp([body.emit(dot).ssa]))
        reduction.body.erase_block(0)
        reduction.body.add_block(body.block)
        erase_unused(op.block)
        simplify_indices(reduction)
        remark(op, f"multiplies {factors} in words, for a matrix instruction")


def _axis_to_halve(reduction: ReduceOp, lanes: int) -> tuple[str, Expr]:
    """An even one, or else the longest, and where its second half starts. If it is made of whole
    vectors, so is each half."""

    def merit(axis: tuple[str, Expr]) -> tuple[bool, int]:
        return axis[1] % 2 == 0, size_estimate(axis[1])

    name, extent = max(reduction.axes, key=merit)
    unit = lanes if extent % lanes == 0 and extent != lanes else 1
    return name, ceildiv(extent, 2 * unit) * unit


def _pair(
    body: Body, value: SSAValue, dtype: DType, reduction: ReduceOp, axis: str, half: Expr
) -> Value:
    """The value at a point of the first half, and above it that in the second half, or else 0."""
    second, known = variable(axis) + half, extents_around(reduction) | dict(reduction.axes)
    exists = plain_conditions([known[axis] - second - 1], known | {axis: half})
    low, high = (
        exact_half_bits(copier(value), dtype).cast(DType.i32, CastKind.UNSIGNED)
        for copier in (Copier(body, {}), Copier(body, {axis: second}, exists))
    )
    return low | (high.like(0).where(body.predicate(exists), high) if exists else high) << 16
