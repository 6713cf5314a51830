"""A contraction as passes see it, and the role that a reduction's maker gives it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.ir import Operation

from ..core.dtypes import DType
from ..core.ops import indices_of
from ..core.types import dtype_of
from ..index import Expr, names_in
from .kinds import CastKind
from .lanes import CastOp, DotOp
from .memory import LoadOp
from .roles import AxisRole, Role, RoleAttr
from .structured import Computation, ReduceOp, made_of


@dataclass(frozen=True)
class Contraction:
    """The parts of an op whose role is `contraction`."""

    op: Computation
    reduction: ReduceOp
    operands: tuple[LoadOp, LoadOp]

    @staticmethod
    def of(op: Computation) -> Contraction | None:
        """The parts of `op`, or None if it has another role."""
        if not op.has_role(Role.CONTRACTION):
            return None
        operands = op.operand_loads()
        assert operands is not None, "a pass has changed the body, and kept the role"
        reduction = operands[0].parent_op()
        assert isinstance(reduction, ReduceOp)
        return Contraction(op, reduction, operands)

    @property
    def extents(self) -> dict[str, Expr]:
        return dict(self.op.axes + self.reduction.axes)

    @property
    def dtype(self) -> DType:
        """The type of the sums. An operand may be narrower in memory."""
        return dtype_of(self.reduction.result.type)

    @property
    def dots(self) -> list[Operation]:
        """The widening dot products in one term."""
        return [op for op in self.reduction.block.ops if isinstance(op, DotOp)]

    @property
    def scales_blocks(self) -> bool:
        """Whether each term is a block's sum of integers, which it scales."""
        return self.dtype.is_float and bool(self.dots)

    def staged(self, operand: int) -> list[Operation]:
        """The ops of a term whose last one gives what a copy of the operand should hold.

        That is the decoded value, unless a cast of the loaded one is all that it takes.
        """
        values = self.op.multiplicands()
        assert values is not None
        ops = made_of(values[operand], self.reduction.block)
        is_plain = all(isinstance(x, CastOp) and x.kind.data != CastKind.HALF for x in ops[1:])
        scalars = (x for op in ops for x in (op.bound if isinstance(op, LoadOp) else op.operands))
        is_closed = all(x.owner in ops for x in scalars)
        return (
            ops if is_closed and not (is_plain or self.scales_blocks) else [self.operands[operand]]
        )

    def own_axes(self, operand: int) -> list[str]:
        """The parallel axes that only one operand uses: the rows for 0, and the columns for 1."""
        roles = (AxisRole.COLUMN,) if operand else (AxisRole.ROW, AxisRole.SLIDING)
        return self.op.axes_with_role(*roles)

    def batch_axes(self) -> list[str]:
        own = self.own_axes(0) + self.own_axes(1)
        return [name for name, _ in self.op.axes if name not in own]


def assign_reduction_role(op: Computation, window: Collection[str] = ()) -> None:
    """Give a role to an op that has just been made, or whose reduction has just got a new body.

    `window` names the axes along which a window slides, and those of its taps. The other axes get
    their roles from the index maps of the operands, as in MLIR's `linalg`. A map gets no role.
    """
    reduced = [name for reduction in op.reductions() for name, _ in reduction.axes]
    if not op.reductions():
        op.role = None
        return
    left = right = frozenset[str]()
    if factors := op.factors():
        left, right = (names_in(indices_of(load)) for load in factors)
    parallel = [name for name, _ in op.axes]
    if (left ^ right).intersection(parallel):
        role = Role.CONTRACTION
        axes = dict.fromkeys(parallel, AxisRole.BATCH)
        axes |= {name: AxisRole.ROW for name in parallel if name in left - right}
        axes |= {name: AxisRole.COLUMN for name in parallel if name in right - left}
        axes |= {name: AxisRole.SLIDING for name in window if axes.get(name) is AxisRole.ROW}
    elif any(name in window for name in parallel):
        role = Role.WINDOW
        axes = {name: AxisRole.SLIDING if name in window else AxisRole.BATCH for name in parallel}
    else:
        role, axes = Role.ROW_REDUCTION, dict.fromkeys(parallel, AxisRole.ROW)
    axes |= {name: AxisRole.TAP if name in window else AxisRole.REDUCTION for name in reduced}
    op.role = RoleAttr.of(role, axes)


def window_in_indices(op: Computation) -> set[str]:
    """The axes of a sliding window, for front ends whose users write index maps and no roles.

    They are those in an index that has both a parallel and a reduced axis, as in `x[i + k]`.
    """
    parallel = dict(op.axes).keys()
    return {
        name
        for reduction in op.reductions()
        for load in reduction.loads()
        for index in load.indices
        if index.names & parallel and index.names & dict(reduction.axes).keys()
        for name in index.names
    }
