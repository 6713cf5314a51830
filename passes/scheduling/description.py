"""What the schedule rules know of a kernel. Each fact is computed once, when first asked for."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.interface.forks import cached_property
from ...dialects.core.ops import indices_of
from ...dialects.graph import ComputeOp
from ...dialects.index import Expr, names_in, product, variable
from ...dialects.loop import LoadOp, Reduction, Scope
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.roles import AxisRole, Role
from ...dialects.program import Kernel
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.estimates import points, size_estimate
from ..analysis.strides import by_stride
from .knobs import Knobs


@dataclass(frozen=True)
class KernelDescription:
    """For `y[m, n] = sum(k) a[m, k] * b[k, n]`, `axes` is [m, n] and `extents` has k too."""

    ops: Sequence[ComputeOp]
    """Its structured ops, in order. There are several only if they share rows, as in softmax."""
    target: Target
    costs: Costs
    is_inner: bool = False
    """Whether it is one op of a chain, which runs inside loops that threads share already. Its axes
    are then not collapsed, since those loops cut them first."""
    taken: set[str] = field(default_factory=set[str])
    """The names that other ops of that chain use. The builder adds its own."""

    @staticmethod
    def of(kernel: Kernel, module: ModuleOp) -> KernelDescription | None:
        """None for a kernel that is written as loops, which leaves nothing to schedule."""
        ops = [op for op in kernel.block.ops if isinstance(op, ComputeOp)]
        return KernelDescription(ops, target_of(module), costs_of(module)) if ops else None

    def varying(self, knobs: Knobs, *fields: str) -> KernelDescription:
        """The same kernel, with these fields of its cost record in the tuner's hands."""
        costs = knobs.vary(self.costs, *fields)
        return self if costs is self.costs else replace(self, costs=costs)

    @property
    def root(self) -> ComputeOp:
        """The last op, which gives the kernel's result."""
        return self.ops[-1]

    def has_role(self, role: Role) -> bool:
        """Whether it is a single op with that role."""
        return len(self.ops) == 1 and self.root.has_role(role)

    @cached_property
    def contraction(self) -> Contraction | None:
        """Its reduction and its two operands, if it is a contraction."""
        return Contraction.of(self.root) if self.has_role(Role.CONTRACTION) else None

    @cached_property
    def extents(self) -> dict[str, Expr]:
        """Of all axes of all ops, the reduced ones included."""
        scopes = (scope for op in self.ops for scope in (op, *op.reductions()))
        return {name: extent for scope in scopes for name, extent in scope.axes}

    def size(self, axes: Iterable[str]) -> int:
        """The size estimate of these axes together."""
        return size_estimate(product(self.extents[name] for name in axes))

    @cached_property
    def axes(self) -> list[str]:
        """The parallel axes of the result, from the largest stride to the smallest."""
        return by_stride(self.root.offset, dict(self.root.axes))

    def in_order(self, axes: Collection[str]) -> list[str]:
        """Some parallel axes, from the largest stride in the result to the smallest."""
        return [name for name in self.axes if name in axes]

    def axes_with_role(self, *roles: AxisRole) -> list[str]:
        """In the order in which the root declares them."""
        return self.root.axes_with_role(*roles)

    @cached_property
    def rows(self) -> list[str]:
        """The parallel axes that all ops share, in the order of `axes`."""
        return [name for name in self.axes if self._is_row(name)]

    def _is_row(self, name: str) -> bool:
        """In a kernel that was written by hand, an op may read its producer's other rows too."""
        if len({dict(op.axes).get(name) for op in self.ops}) > 1:
            return False
        loads, row = [load for op in self.ops for load in op.loads()], variable(name)
        for op in self.ops[:-1]:
            accesses = [op.at.data, *(load.indices for load in loads if load.source is op.result)]
            if not any(set(indices) == {row} for indices in zip(*accesses, strict=True)):
                return False
        return True

    @cached_property
    def runs(self) -> list[list[str]]:
        """`axes`, in groups that can be collapsed at no cost."""
        return [[name] for name in self.axes] if self.is_inner else contiguous_runs(self.root)

    def run_ending_in(self, axis: str) -> list[str]:
        """The axes that can be collapsed with this one at no cost, in its op or its reduction."""
        scopes = [scope for op in self.ops for scope in (op, *op.reductions())]
        owners = [scope for scope in scopes if axis in dict(scope.axes)]
        runs = contiguous_runs(owners[0]) if len(owners) == 1 and not self.is_inner else []
        run = next((run for run in runs if run[-1] == axis), [axis])
        return [name for name in run if name not in self.rows or name == axis]

    @cached_property
    def lanes(self) -> int:
        """Of a vector that suits the results of all ops."""
        return min(self.target.lanes(op.type.dtype) for op in self.ops)

    @cached_property
    def operations(self) -> int:
        """Roughly how many scalar operations it does."""
        return sum(operations_in(op, self.costs) for op in self.ops)


def operations_in(scope: Scope, costs: Costs) -> int:
    """Roughly how many scalar operations a structured op, or a reduction, does."""
    each = 0
    for op in scope.block.ops:
        if isinstance(op, Scope):
            each += operations_in(op, costs)
        else:
            each += costs.math_op_cost if op.dialect_name() == "math" else 1
    return size_estimate(points(scope.axes)) * each


def contiguous_runs(op: ComputeOp | Reduction) -> list[list[str]]:
    """The axes in the order of the result, grouped where every access takes them as one. A
    reduction's are in the order of its first load.

    `y[i, j, k] = x[i, j, k] + b[k]` has the runs [i, j] and [k].
    """
    extents = dict(op.axes)
    offsets = [op.offset] if isinstance(op, ComputeOp) else []
    offsets += (load.offset for load in op.loads())
    # An axis whose value is used for more than an address would have to be delinearised again.
    others = (each for each in op.body.walk() if not isinstance(each, LoadOp))
    used_alone = names_in(itertools.chain.from_iterable(map(indices_of, others)))
    used_alone |= names_in(condition for load in op.loads() for condition in load.conditions)

    def joins(outer: str, inner: str) -> bool:
        strides = [(offset.stride(outer), offset.stride(inner)) for offset in offsets]
        is_contiguous = all(
            a is not None and b is not None and a == b * extents[inner] for a, b in strides
        )
        return is_contiguous and used_alone.isdisjoint((outer, inner))

    runs: list[list[str]] = []
    for name in by_stride(offsets[0], extents) if offsets else ():
        if runs and joins(runs[-1][-1], name):
            runs[-1].append(name)
        else:
            runs.append([name])
    return runs
