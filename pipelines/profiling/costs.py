"""How much arithmetic and memory a kernel needs, read off its IR before it is lowered."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import Operation

from ...dialects import loop
from ...dialects.core.ops import extents_around
from ...dialects.core.types import lanes_of, shaped
from ...dialects.index import ZERO, Expr, is_symbol, minimum, product
from ...dialects.loop.roles import AxisRole
from ...dialects.program import Kernel

_OPERATIONS = {
    "math.fma": 2,
    "loop.dot_pairs": 3,
    "loop.dot_floats": 3,
    "loop.dot_quads": 7,
    "loop.dot_signed_quads": 7,
    "loop.dot_byte_pairs": 8,
}


@dataclass(frozen=True)
class Cost:
    operations: Expr = ZERO
    bytes: Expr = ZERO
    """Each element of each argument counts once, as if caches were perfect and cold."""

    def at(self, sizes: Mapping[str, int]) -> tuple[int, int]:
        known = dict.fromkeys(self.operations.names | self.bytes.names, 0) | dict(sizes)
        return int(self.operations.evaluate(known)), int(self.bytes.evaluate(known))


def _lanes(op: Operation) -> int:
    """More than 1 only in a kernel that was given with vectors."""
    lanes = op.lanes if isinstance(op, loop.Access) else next(map(lanes_of, op.results), None)
    return lanes or 1


def cost_of(kernel: Kernel) -> Cost:
    operations, touched = ZERO, dict.fromkeys(kernel.block.args, ZERO)
    outputs: dict[object, list[str]] = {
        op: op.axes_with_role(AxisRole.OUTPUT)
        for op in kernel.block.ops
        if isinstance(op, loop.Computation)
    }
    for op in kernel.walk():
        extents, parent = extents_around(op), op.parent_op()
        shared = outputs.get(parent, ())
        points = product(n for name, n in extents.items() if name not in shared)
        points *= _lanes(op)
        if not all(map(is_symbol, points.names)):
            continue
        if isinstance(op, loop.Access):
            touched |= {
                each: count + points for each, count in touched.items() if each is op.memory
            }
        elif isinstance(op, loop.YieldOp):
            operations += points * isinstance(parent, loop.ReduceOp)
        elif not isinstance(op, arith.ConstantOp):
            operations += points * _OPERATIONS.get(
                op.name, int(op.dialect_name() in ("arith", "math"))
            )
    read = (
        minimum(count, shaped(each).size) * shaped(each).dtype.size
        for each, count in touched.items()
    )
    written = (shaped(each).size * shaped(each).dtype.size for each in kernel.terminator.operands)
    return Cost(operations, sum((*read, *written), ZERO))
