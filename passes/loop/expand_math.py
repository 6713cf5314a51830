import functools
import math as numbers
from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, ModuleOp
from xdsl.ir import Block, Operation
from xdsl.utils.hints import isa

from ...dialects.core.dtypes import DType
from ...dialects.core.rewriting import replace
from ...dialects.loop import BroadcastOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import Kernel
from ...targets.descriptions.attribute import has_target, target_of
from ..base import KernelPass
from .functions import angles, exponentials


@dataclass(frozen=True)
class ExpandMath(KernelPass):
    """Expand `exp`, `log`, `tanh`, `sin` and the like into polynomials, scalar or vector.

    No target then needs a maths library, and all give the same results. A maximum or minimum with
    a constant, as in ReLU, becomes a comparison and a choice.

        %y = math.exp %x : vector<8xf32>

    becomes a reduction of the argument to x = n ln 2 + r, a polynomial in r, and a scaling by 2^n.
    """

    name = "expand-math"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        bodies: dict[Block | None, Body] = {}  # one for each block, so that constants are shared
        expansions = dict(_EXPANSIONS)
        if has_target(module) and target_of(module).word_bytes:  # it has no f64
            expansions[math.PowFOp] = functools.partial(exponentials.power, precision=DType.f32)
        for op in [op for op in kernel.walk() if type(op) in expansions]:
            body = bodies.setdefault(op.parent, Body(before=op))
            body.before = op
            if (expanded := expansions[type(op)](*map(body, op.operands))) is not None:
                replace(op, expanded.ssa)
        if bodies:
            erase_unused(kernel.block)


def _number(x: Value) -> float:
    """The value of a constant in every lane, or NaN."""
    op = x.ssa.owner
    op = op.value.owner if isinstance(op, BroadcastOp) else op
    if isinstance(op, arith.ConstantOp) and isa(op.value, FloatAttr):
        return op.value.value.data
    return numbers.nan


def _clamp(x: Value, limit: Value, sign: int) -> Value | None:
    """Against a constant, one comparison keeps NaN and orders the zeros as `maximumf` must."""
    number = _number(limit)
    # Up to LLVM 15, which drivers have inside, `x < -0.0 ? -0.0 : x` loses the sign of 0.0.
    if numbers.isnan(number) or repr(number) == "-0.0":
        return None
    ties_go_to_limit = number == 0 and numbers.copysign(1, number) == sign
    low, high = (x, limit) if sign > 0 else (limit, x)
    return x.where(low.compare("ole" if ties_go_to_limit else "olt", high), limit)


_EXPANSIONS: dict[type[Operation], Callable[..., Value | None]] = {
    arith.MaximumfOp: functools.partial(_clamp, sign=1),
    arith.MinimumfOp: functools.partial(_clamp, sign=-1),
    math.PowFOp: exponentials.power,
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
