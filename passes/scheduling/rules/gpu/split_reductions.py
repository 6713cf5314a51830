"""Sharing a reduction between the threads of a block."""

from __future__ import annotations

from dataclasses import dataclass

from .....dialects.core.types import shaped
from .....dialects.graph import ComputeOp
from .....dialects.loop import Reduction
from .....dialects.loop.roles import AxisRole, Role
from .....dialects.program.schedule import Cluster, Threads, Unroll
from ....analysis.estimates import points, size_estimate
from ....analysis.requests import SECTOR_BYTES
from ....analysis.strides import by_stride, largest_load, stride_estimate, vector_lanes
from ...builder import ScheduleBuilder, pieces
from ...description import KernelDescription
from ...knobs import Knobs
from .blocks import THREAD_COUNTS, block_threads, power_of_two


@dataclass(frozen=True)
class Clusters:
    """A block of `threads` takes `results` results. Each has `count` threads, `stride` apart."""

    threads: int
    results: int
    count: int
    stride: int = 1

    def share(
        self, kernel: KernelDescription, builder: ScheduleBuilder, *reductions: Reduction
    ) -> None:
        """A thread's loop is unrolled, so that it waits for several loads at once."""
        builder.add(Threads(self.threads))
        for each in reductions:
            axis = builder.collapse(by_stride(largest_load(each).offset, dict(each.axes)))
            builder.add(Cluster(axis, self.count, self.stride))
            lanes = _lanes_along(each, kernel)
            if (iterations := _terms(each) // (self.count * lanes)) > 1:
                builder.add(Unroll(axis, min(iterations, kernel.costs.reduction_unroll)))


def long_reduction(kernel: KernelDescription, op: ComputeOp) -> Reduction | None:
    """The op's only reduction, if it is over no sliding window and is worth several threads.

    One that runs along memory is worth them much sooner, if they can shuffle."""
    reductions, target = op.reductions(), kernel.target
    if len(reductions) != 1 or op.axes_with_role(AxisRole.SLIDING):
        return None
    (reduction,) = reductions
    if not (reduction.axes and any(reduction.loads())):
        return None
    is_cheap = target.subgroup_size and runs_along_memory(op, reduction)
    least = kernel.costs.min_shuffled_terms if is_cheap else target.warp
    return reduction if _terms(reduction) >= least else None


def runs_along_memory(op: ComputeOp, reduction: Reduction) -> bool:
    """Whether neighbours in the largest operand go into the same result."""
    offset = largest_load(reduction).offset
    strides = {name: stride_estimate(offset, name) for name, _ in op.axes + reduction.axes}
    moving = [name for name, stride in strides.items() if stride]
    return min(moving, key=strides.__getitem__, default=None) in dict(reduction.axes)


def along_rows(
    kernel: KernelDescription, reduction: Reduction, rows: int, most_rows: int, knobs: Knobs
) -> Clusters:
    """Neighbouring threads read neighbours in one of `rows` rows. A block takes several short ones.

    A row has a thread for each few elements. If rows are many, it has at most a subgroup, whose
    threads need no barrier, unless each would then be left with too much."""
    target, costs, terms = kernel.target, kernel.costs, _terms(reduction)
    lanes = _lanes_along(reduction, kernel)
    wanted = min(_most_sharers(reduction, kernel), pieces(terms, lanes))
    if lanes == 1:  # it then takes a warp to read whole sectors
        wanted = max(wanted, min(terms, target.warp))
    if target.subgroup_size and rows * target.warp >= costs.busy_threads * target.compute_units:
        wanted = min(wanted, max(target.warp, terms // costs.max_elements_per_thread))
    usual = power_of_two(wanted, block_threads(target, costs))
    count = min(knobs.pick("threads", usual, THREAD_COUNTS), _most_threads(kernel))

    # Fewer rows to a block reach more compute units, but a block has at least a warp.
    most = min(costs.row_block_threads, _most_threads(kernel)) // count
    results = max(min(most, rows // target.compute_units), target.warp // count, 1)
    results = _floor_power(min(results, most_rows, _most_threads(kernel) // count))
    return Clusters(_whole_warps(results * count, kernel), results, count)


def across_columns(
    kernel: KernelDescription,
    reduction: Reduction,
    axis: str,
    columns: int,
    most_columns: int,
    knobs: Knobs,
) -> Clusters:
    """Neighbouring threads read neighbouring columns, a vector each, and those further apart share
    a reduction. A block takes fewer columns, down to one sector, until there are enough blocks."""
    target, costs, load = kernel.target, kernel.costs, largest_load(reduction)
    lanes, threads = vector_lanes(load, axis, target), block_threads(target, costs)
    narrowest = pieces(SECTOR_BYTES, lanes * shaped(load.source).dtype.size)
    across = max(_floor_power(pieces(columns, lanes) // target.compute_units), narrowest)
    usual = power_of_two(pieces(most_columns, lanes), min(across, target.warp, threads))
    across = min(
        knobs.pick("threads_across", usual, (1, 2, *THREAD_COUNTS[:4])), _most_threads(kernel)
    )
    wanted = _most_sharers(reduction, kernel)
    usual = power_of_two(max(wanted, target.warp // across), threads // across)
    count = knobs.pick("threads_down", usual, (2, *THREAD_COUNTS[:6]))
    count = min(count, _most_threads(kernel) // across)
    return Clusters(_whole_warps(across * count, kernel), across * lanes, count, across)


def _terms(reduction: Reduction) -> int:
    return size_estimate(points(reduction.axes))


def _most_sharers(reduction: Reduction, kernel: KernelDescription) -> int:
    """How many threads each have elements enough to pay for combining their results."""
    costs, factor = kernel.costs, 1 if kernel.target.subgroup_size else kernel.costs.tree_factor
    return pieces(_terms(reduction), costs.min_elements_per_thread * factor)


def _lanes_along(reduction: Reduction, kernel: KernelDescription) -> int:
    load = largest_load(reduction)
    axis = by_stride(load.offset, dict(reduction.axes))[-1]
    lanes = vector_lanes(load, axis, kernel.target)
    return lanes if points(reduction.axes) % lanes == 0 else 1


def _floor_power(number: int) -> int:
    return 1 << (max(number, 1).bit_length() - 1)


def _most_threads(kernel: KernelDescription) -> int:
    return _floor_power(kernel.target.max_threads)


def _whole_warps(threads: int, kernel: KernelDescription) -> int:
    return max(threads, power_of_two(kernel.target.warp, kernel.target.max_threads))


def unroll_short_sums(kernel: KernelDescription) -> list[Unroll]:
    """For those that one thread takes. All pieces of a split product are then loaded at once."""
    ops = [op for op in kernel.ops if op.has_role(Role.ROW_REDUCTION)]
    alone = [each for op in ops if not long_reduction(kernel, op) for each in op.reductions()]
    axes, most = [x.axes[0] for x in alone if len(x.axes) == 1], kernel.costs.max_product_splits
    return [
        Unroll(name, int(extent)) for name, extent in axes if 1 < (extent.constant or 0) <= most
    ]
