"""The cost model that chooses the axis along which an op's vectors run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from xdsl.ir import Operation

from .....dialects.core.ops import indices_of
from .....dialects.graph import ComputeOp
from .....dialects.index import Expr, names_in
from .....dialects.loop import LoadOp, Reduction
from .....targets.descriptions.costs import Costs
from .....targets.descriptions.instructions import MAX_SHUFFLED_STRIDE
from ....analysis.estimates import points, size_estimate
from ....analysis.strides import by_stride, lane_stride
from ...builder import pieces
from ...description import operations_in


def vector_axis(op: ComputeOp, sizes: Mapping[str, int], lanes: int, costs: Costs) -> str | None:
    """The axis with the fewest instructions for each result, or None if scalars take the fewest.

    The candidates are the parallel axes in `sizes`, and the innermost axis of each reduction.
    """
    extents = dict(op.axes) | {n: e for each in op.reductions() for n, e in each.axes}
    scalar = operations_in(op, costs) / max(size_estimate(points(op.axes)), 1)

    def gathers(scope: ComputeOp | Reduction, axis: str) -> float:
        """The extra instructions, at each point of the scope, of loads that go lane by lane."""
        total = 0.0
        for inner in scope.block.ops:
            if isinstance(inner, Reduction):
                total += gathers(inner, axis) * size_estimate(points(inner.axes))
            elif isinstance(inner, LoadOp):
                stride = lane_stride(inner.offset, axis, lanes, extents)
                is_indirect = any(axis in names_in(indices_of(n)) for n in _index_loads(inner))
                if is_indirect or is_gathered(stride):
                    total += lanes * costs.gather_cost_per_lane
                elif stride is not None and stride not in (0, 1):
                    total += 2 * abs(int(stride))  # a load and a shuffle for each vector
        return total

    def used_lanes(size: int) -> float:
        """On average, since the last vector may be partly empty."""
        return max(size, 1) / pieces(max(size, 1), lanes)

    instructions: dict[str | None, float] = {None: scalar + costs.scalar_iteration_cost}
    for name, size in sizes.items():
        scatters = lane_stride(op.offset, name, lanes, extents) != 1
        extra = scatters * lanes * costs.scatter_cost_per_lane + gathers(op, name)
        instructions[name] = (scalar + extra) / used_lanes(size)
    for reduction in op.reductions():
        first = next(reduction.loads(), None)
        if reduction.axes and first is not None and reduction.parent is op.block:
            name = by_stride(first.offset, dict(reduction.axes))[-1]
            inside, terms = operations_in(reduction, costs), size_estimate(points(reduction.axes))
            vectorized = inside + gathers(reduction, name) * terms
            vectorized /= used_lanes(size_estimate(extents[name]))
            # The rest of the op stays scalar, and the lanes have to be combined at the end.
            instructions[name] = scalar - inside + vectorized + lanes
    return min(instructions, key=instructions.__getitem__)


def is_gathered(stride: Expr | None) -> bool:
    """Whether a load with this distance between its lanes goes lane by lane."""
    return stride is None or stride.constant is None or abs(stride.constant) > MAX_SHUFFLED_STRIDE


def _index_loads(load: LoadOp) -> Iterator[LoadOp]:
    """The loads whose values decide where `load` reads, as a gather's indices do."""
    waiting, seen = list(load.bound), set(load.bound)
    while waiting:
        owner = waiting.pop().owner
        if isinstance(owner, LoadOp):
            yield owner
        if isinstance(owner, Operation):
            waiting += (new := set(owner.operands) - seen)
            seen |= new
