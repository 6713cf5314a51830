import math as numbers
from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.utils.hints import isa

from ...dialects.core.dtypes import DType
from ...dialects.core.patterns import rewrite_ops
from ...dialects.loop import BroadcastOp, CastOp, DotFloatsOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.floats import HALF_TYPES, TF32_DROPPED_BITS, from_half, to_half
from ...dialects.loop.kinds import CastKind, Comparison, PackedFloats
from ...dialects.loop.scalar import Value
from ...dialects.program import Kernel
from ...targets.descriptions.attribute import has_target, target_of
from ..base import KernelPass
from .derived import DerivedBody
from .functions import angles, exponentials, powers


@dataclass(frozen=True)
class ExpandMath(KernelPass):
    """Expand `exp`, `log`, `tanh`, `sin` and the like into polynomials, scalar or vector.

    No target then needs a maths library, and all give the same results. On a target with no
    instruction for it, a maximum or minimum with a constant, as in ReLU, becomes a comparison and a
    select, and a conversion to or from a half type becomes integer operations.

        %y = math.exp %x : vector<8xf32>

    becomes a reduction of the argument to x = n ln 2 + r, a polynomial in r, and a scaling by 2^n.
    """

    name = "expand-math"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        target = target_of(module) if has_target(module) else None
        native = target.converted_halves if target else ()
        candidates = [op for op in kernel.walk() if _needs_expanding(op, native)]
        if candidates:
            # Most GPUs that have f64 at all run it 32 or 64 times slower than f32.
            has_fast_doubles = target is None or (target.has_doubles and not target.is_gpu)
            bodies = _Bodies()
            clamps = [] if target and target.has_exact_extremes else [ClampByConstant(bodies)]
            patterns = [ExpandFunction(bodies, has_fast_doubles), *clamps]
            rewrite_ops(
                candidates, [*patterns, ExpandHalfCast(bodies), ExpandDotFloats(bodies, native)]
            )
            erase_unused(kernel.block)


def is_expanded(op: Operation) -> bool:
    """Whether it is one of the functions that become polynomials."""
    return type(op) in _FUNCTIONS


def _needs_expanding(op: Operation, native: tuple[DType, ...]) -> bool:
    """`native` has the half types that the target converts by itself."""
    if isinstance(op, CastOp):
        return op.kind.data in HALF_TYPES and HALF_TYPES[op.kind.data] not in native
    return type(op) in _FUNCTIONS or type(op) in _SIGNS or isinstance(op, DotFloatsOp)


class _Bodies:
    """One body for each block, so that the expansions in it share their constants."""

    def __init__(self) -> None:
        self._bodies: dict[Block | None, DerivedBody] = {}

    def operands_of(self, op: Operation) -> list[Value]:
        """Arithmetic on these values is built just before the op."""
        body = self._bodies.setdefault(op.parent, DerivedBody(op))
        body.before = body.source = op
        return [body(operand) for operand in op.operands]


@dataclass(frozen=True)
class ExpandFunction(RewritePattern):
    """exp(x) -> 2^n * polynomial(x - n ln 2), and likewise for the other functions"""

    bodies: _Bodies
    has_fast_doubles: bool

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if type(op) not in _FUNCTIONS:
            return
        operands = self.bodies.operands_of(op)
        is_single = operands[0].dtype is DType.f32
        if isinstance(op, math.PowFOp) and is_single and not self.has_fast_doubles:
            result = powers.power_in_pairs(*operands)
        elif isinstance(op, math.ErfOp) and is_single and _is_added_to_one(op):
            result = exponentials.erf_beside_one(operands[0])
        else:
            result = _FUNCTIONS[type(op)](*operands)
        rewriter.replace(op, [], [result.ssa])


@dataclass(frozen=True)
class ClampByConstant(RewritePattern):
    """maximumf(x, 6.0) -> select(x < 6.0, 6.0, x), and likewise for minimumf

    Against a constant, one comparison keeps NaN and orders the zeros as these ops must.
    """

    bodies: _Bodies

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (sign := _SIGNS.get(type(op))) is None:
            return
        number = _constant_of(op.operands[1])
        # Up to LLVM 15, which drivers have inside, `x < -0.0 ? -0.0 : x` loses the sign of 0.0.
        if number is None or numbers.isnan(number) or repr(number) == "-0.0":
            return
        x, limit = self.bodies.operands_of(op)
        ties_go_to_limit = number == 0 and sign > 0
        low, high = (x, limit) if sign > 0 else (limit, x)
        beyond = low.compare(Comparison.OLE if ties_go_to_limit else Comparison.OLT, high)
        rewriter.replace(op, [], [x.where(beyond, limit).ssa])


@dataclass(frozen=True)
class ExpandHalfCast(RewritePattern):
    """cast half %bits : f32 -> shifts and selects that move the exponent and the mantissa"""

    bodies: _Bodies

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, CastOp) and op.kind.data in HALF_TYPES:
            (x,) = self.bodies.operands_of(op)
            convert = to_half if x.dtype is DType.f32 else from_half
            rewriter.replace(op, [], [convert(x, HALF_TYPES[op.kind.data]).ssa])


@dataclass(frozen=True)
class ExpandDotFloats(RewritePattern):
    """dot_floats f16 a, b -> low(a) * low(b) + high(a) * high(b)"""

    bodies: _Bodies
    native: tuple[DType, ...]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: DotFloatsOp, rewriter: PatternRewriter) -> None:
        a, b = (self._floats(word, op.kind.data) for word in self.bodies.operands_of(op))
        total = a[0] * b[0]
        rewriter.replace(op, [], [(a[1].fma(b[1], total) if a[1:] else total).ssa])

    def _floats(self, word: Value, kind: str) -> list[Value]:
        if kind == PackedFloats.TF32:
            return [(word & -(1 << TF32_DROPPED_BITS)).cast(DType.f32, CastKind.BITS)]
        halves = word.cast(DType.i16), (word >> 16).cast(DType.i16)
        if kind == PackedFloats.F16 and DType.f16 in self.native:
            return [each.cast(DType.f32, CastKind.HALF) for each in halves]
        return [from_half(each, DType[kind]) for each in halves]


def _is_added_to_one(op: math.ErfOp) -> bool:
    """Whether its only use is as in GELU, in c * erf + c."""
    user = op.result.get_user_of_unique_use()
    if not isinstance(user, math.FmaOp):
        return False
    _, factor, addend = map(_constant_of, user.operands)
    return factor is not None and factor == addend


def _constant_of(value: SSAValue) -> float | None:
    """The number in every lane, if the value is a constant."""
    op = value.owner
    op = op.value.owner if isinstance(op, BroadcastOp) else op
    if isinstance(op, arith.ConstantOp) and isa(op.value, FloatAttr):
        return op.value.value.data
    return None


_SIGNS: dict[type[Operation], int] = {arith.MaximumfOp: 1, arith.MinimumfOp: -1}

_FUNCTIONS: dict[type[Operation], Callable[..., Value]] = {
    math.PowFOp: powers.power_in_doubles,
    math.ExpM1Op: exponentials.expm1,
    math.Log1pOp: exponentials.log1p,
    math.ExpOp: exponentials.exp,
    math.LogOp: exponentials.log,
    math.SinhOp: exponentials.sinh,
    math.CoshOp: exponentials.cosh,
    math.TanhOp: exponentials.tanh,
    math.AsinhOp: exponentials.asinh,
    math.AcoshOp: exponentials.acosh,
    math.AtanhOp: exponentials.atanh,
    math.ErfOp: exponentials.erf,
    math.SinOp: angles.sin,
    math.CosOp: angles.cos,
    math.TanOp: angles.tan,
    math.AsinOp: angles.asin,
    math.AcosOp: angles.acos,
    math.AtanOp: angles.atan,
}
