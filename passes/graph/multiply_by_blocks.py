from __future__ import annotations

import functools
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.dtypes import DType
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.types import shaped
from ...dialects.graph.constants import known_scalar
from ...dialects.graph.elementwise import convert
from ...dialects.index import ONE, ZERO, Expr, expr
from ...dialects.loop import DotBytePairsOp, DotPairsOp, DotQuadsOp, DotSignedQuadsOp
from ...dialects.loop.kinds import Combiner
from ...dialects.loop.roles import AxisRole, Packing, Role, RoleAttr
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, ops_of
from ..base import MainPass
from .computes import Point, axis_names, compute, emit_compute, reduce, space
from .dot_products import Emitter

_DOTS_IN_A_TERM = 8
"""Each holds a vector of weights in a register. With 4-bit weights, their sums fit in 16 bits."""


@dataclass(frozen=True)
class MultiplyByBlocks(MainPass):
    """Multiply data and weights that are both quantised by blocks as integers, block by block.

    Only each block's sum is converted and scaled, which changes rounding. The weights keep their
    bits, and a mask and a shift take them apart in registers.

        %x = graph.dequantize %a, %s : f32[8, 2, 32]
        %w = graph.dequantize %q, %z, %t : f32[64, 2, 32]
        %y = graph.contract "mbj,nbj->mn" %x, %w : f32[8, 64]

    becomes, with each dot(...) made of widening dot products,

        c[m, b] = s[m, b] * sum(j) a[m, b, j]
        y[m, n] = sum(b) t[n, b] * (s[m, b] * dot(a[m, b], q[n, b]) - z * c[m, b])
    """

    name = "multiply-by-blocks"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        pattern = UseBlockSums(target_of(module), constant_values(main))
        rewrite_ops(ops_of(main, graph.ContractOp), [pattern])


@dataclass(frozen=True)
class _Terms:
    """How a block is cut into terms, and a term into the i32s that dot products take.

    With 8 dots of 4 fields, field f of operand d is element d + 8 * f of the term, so that whole
    vectors of the data make an operand. The weights of neighbouring operands share a field.
    """

    dot: type[Operation]
    field_bits: int
    weight_bits: int
    block: int

    @staticmethod
    def of(target: Target, weight_bits: int, block: int) -> _Terms | None:
        """A byte that holds fewer than 8 bits is as good as a signed one, and never saturates."""
        is_small = weight_bits < 8
        ways: list[tuple[bool, type[Operation], int]] = [
            (target.has_dot(DType.u8, DType.i8), DotQuadsOp, 8),
            (target.has_dot(DType.i8, DType.i8) and is_small, DotSignedQuadsOp, 8),
            (target.has_dot(DType.u8, DType.i8, DType.i16) and is_small, DotBytePairsOp, 8),
            (target.has_dot(DType.i16, DType.i16), DotPairsOp, 16),
        ]
        terms = (_Terms(dot, bits, weight_bits, block) for has, dot, bits in ways if has)
        return next(
            (x for x in terms if block % x.length == x.length * weight_bits % 32 == 0), None
        )

    @property
    def fields(self) -> int:
        return 32 // self.field_bits

    @property
    def length(self) -> int:
        """The elements in a term."""
        return min(self.block, _DOTS_IN_A_TERM * self.fields)

    @property
    def dots(self) -> int:
        return self.length // self.fields

    @property
    def sharing(self) -> int:
        """How many weights share a field."""
        return self.field_bits // self.weight_bits

    def sum(self, data: Sequence[Value], words: Sequence[Value]) -> Value:
        ones = sum(1 << self.field_bits * place for place in range(self.fields))
        total = data[0].like(0)
        for number, x in enumerate(data):
            word, place = divmod(number, self.sharing)
            weights = words[word].shift_in_zeros(place * self.weight_bits) if place else words[word]
            weights = weights & ones * (2**self.weight_bits - 1) if self.sharing > 1 else weights
            if self.dot is DotPairsOp:
                total = weights.apply(DotPairsOp, x) + total
            else:
                total = weights.apply(self.dot, x, total)
        return total.apply(DotPairsOp, 1 << 16 | 1) if self.dot is DotBytePairsOp else total


@dataclass
class UseBlockSums(RewritePattern):
    """dequantize(a, s) @ dequantize(q, z, t) -> a sum of scaled sums of integers"""

    target: Target
    constants: Set[SSAValue]
    prepared: dict[tuple[object, ...], list[SSAValue]] = field(
        default_factory=dict[tuple[object, ...], list[SSAValue]]
    )
    """Products that have the same data prepare it once."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ContractOp, rewriter: PatternRewriter) -> None:
        (x, w), emit = (each.owner for each in op.inputs), Emitter(rewriter)
        if not (isinstance(x, graph.DequantizeOp) and isinstance(w, graph.DequantizeOp)):
            return
        if not self._is_by_blocks(op, x, w) or x.scale is None or w.scale is None:
            return
        integers = _before_widening(w.integers)
        terms = _Terms.of(self.target, shaped(integers).dtype.bits, int(w.type.shape[2]))
        if terms is None:
            return remark(op, "it stays in floats: the target has no dot product for its blocks")

        zero = 0 if w.zero_point is None else known_scalar(w.zero_point)
        zero = None if zero is None else int(zero)
        if (key := (op.parent, x, terms, zero)) not in self.prepared:
            self.prepared[key] = _prepare_data(op, emit, x.integers, x.scale, terms, zero)
        columns = self.target.lanes(DType.i32) * max(self.target.registers // 8, 2)
        parameters = [w.scale] if zero is not None or not w.zero_point else [w.scale, w.zero_point]
        weights = [_as_words(emit, integers, terms)]
        weights += (emit.broadcast(each, [*w.type.shape[:2], ONE]) for each in parameters)
        packed = [emit.pack(each, columns) for each in weights]
        rewriter.replace(op, [], [_product(op, terms, self.prepared[key], packed)])

    def _is_by_blocks(
        self, op: graph.ContractOp, x: graph.DequantizeOp, w: graph.DequantizeOp
    ) -> bool:
        """Whether it is "...bj,nbj->...n", with parameters that are the same all along j."""
        left, right, result = op.letters
        if len(right) != 3 or (left[-2:], result) != (right[1:], left[:-2] + right[0]):
            return False
        parameters = (shaped(each).shape for each in (*x.inputs[1:], *w.inputs[1:]))
        return (
            len(set(left + right)) == len(left) + 1
            and x.type.shape[-2:] == w.type.shape[1:]
            and (x.stored_type, w.stored_type, x.zero_point) == (DType.i8, DType.u8, None)
            and all(shape[-1:] in ((), (ONE,)) for shape in parameters)
            and w.result in self.constants
            and x.result not in self.constants
            and w.type.size != 0
        )


def _before_widening(x: SSAValue) -> SSAValue:
    op = x.owner
    is_widened = isinstance(op, graph.CastOp) and op.types()[0].dtype in (DType.u4, DType.u2)
    return op.inputs[0] if is_widened and isinstance(op, graph.CastOp) else x


def _as_words(emit: Emitter, weights: SSAValue, terms: _Terms) -> SSAValue:
    """From [columns, blocks, block] to [columns, blocks, terms in a block, words in a term]."""
    outer = (*shaped(weights).shape[:2], terms.block // terms.length)
    words, field_bytes = terms.dots // terms.sharing, terms.field_bits // 8
    fields = emit.reshape(
        emit.bitcast(weights, DType.u8), [*outer, terms.fields, words, field_bytes]
    )
    joined = emit.reshape(emit.transpose(fields, (0, 1, 2, 4, 3, 5)), [*outer, words * 4])
    return emit.bitcast(joined, DType.i32)


def _prepare_data(
    anchor: Operation,
    emit: Emitter,
    integers: SSAValue,
    scale: SSAValue,
    terms: _Terms,
    zero_point: int | None,
) -> list[SSAValue]:
    """The dots' operands, each block's scale, and what each term must add for the weights' zero
    point. If that is not known, it is for a zero point of 1."""
    blocks = shaped(integers).shape[:-1]
    outer, scale = (
        (*blocks, expr(terms.block // terms.length)),
        emit.broadcast(scale, [*blocks, ONE]),
    )

    def operand(body: Body, at: Point) -> Value:
        *block, term, dot = at
        places = (term * terms.length + dot + terms.dots * f for f in range(terms.fields))
        values = (body.load(integers, [*block, place]).cast(DType.i32) for place in places)
        fields = (x & (2**terms.field_bits - 1) for x in values)
        return functools.reduce(
            Value.__or__, (x << f * terms.field_bits for f, x in enumerate(fields))
        )

    def correction(body: Body, at: Point) -> Value:
        def part(inner: Body, dot: Point) -> Value:
            word, bits = inner.load(operands, [*at, *dot]), terms.field_bits
            fields = (word << 32 - bits * (f + 1) >> 32 - bits for f in range(terms.fields))
            return functools.reduce(Value.__add__, fields)

        total = reduce(body, Combiner.ADD, ["r"], (expr(terms.dots),), part).cast(DType.f32)
        return (
            total * body.load(scale, [*at[:-1], ZERO]) * -(1 if zero_point is None else zero_point)
        )

    operands = compute(anchor, DType.i32, (*outer, expr(terms.dots)), operand)
    return [operands, scale, compute(anchor, DType.f32, outer, correction)]


def _product(
    op: graph.ContractOp, terms: _Terms, data: Sequence[SSAValue], weights: Sequence[SSAValue]
) -> SSAValue:
    (operands, scales, corrections), (words, steps, *zero_points) = data, weights
    *_, blocks, parts, count, width = shaped(words).shape
    rows = axis_names(len(op.type.shape) - 1, "ijml")
    axes, (*row, n) = space([*rows, "n"], op.type.shape)

    def term(body: Body, at: Point) -> Value:
        def of_column(tensor: SSAValue, *indices: Expr) -> Value:
            return body.load(tensor, [n // width, *indices, n % width])

        x = [body.load(operands, [*row, *at, expr(dot)]) for dot in range(terms.dots)]
        total = terms.sum(x, [of_column(words, *at, expr(word)) for word in range(int(count))])
        added = body.load(corrections, [*row, *at])
        for each in zero_points:
            added *= convert(of_column(each, at[0], ZERO), DType.u8, DType.f32)
        scaled = total.cast(DType.f32).fma(body.load(scales, [*row, at[0], ZERO]), added)
        return scaled * of_column(steps, at[0], ZERO)

    total = reduce(Body(), Combiner.ADD, ["b", "t"], (blocks, parts), term)
    roles = {name: AxisRole.COLUMN if name == "n" else AxisRole.ROW for name, _ in axes}
    summed = (name for name, extent in (("b", blocks), ("t", parts)) if extent != 1)
    roles |= dict.fromkeys(summed, AxisRole.REDUCTION)
    role = RoleAttr.of(Role.CONTRACTION, roles, Packing(1, "n", int(width)))
    return emit_compute(op, op.type, axes, (*row, n), total, role=role)
