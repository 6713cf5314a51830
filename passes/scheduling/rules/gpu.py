"""The schedules for a GPU: thousands of threads, whose neighbours should read neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....dialects.core.types import shaped
from ....dialects.graph import ComputeOp
from ....dialects.index import product
from ....dialects.loop import ReduceOp
from ....dialects.loop.contraction import Contraction
from ....dialects.loop.roles import AxisRole
from ....dialects.program.schedule import Bind, Directive, Interleave, Pack, Unroll, Vectorize
from ....targets.descriptions.record import Target
from ...analysis.estimates import points, size_estimate
from ...analysis.strides import by_stride, lane_stride, stride_estimate
from ..builder import ScheduleBuilder, even_piece
from ..knobs import Knobs
from .general import contiguous_runs, unroll_windows

BLOCK_THREADS = 256
THREAD_TILE = 4
"""A thread's share of a product is this many columns, by as many rows or twice as many."""

DEPTH = 16
"""How much of a product's reduction is in local memory at a time."""

BUSY_THREADS = 512
"""How many threads keep one compute unit busy while others wait for memory."""

_THREADS = (4, 8, 16, 32, 64, 128, 256, 512)


def _block_threads(target: Target) -> int:
    return min(BLOCK_THREADS, target.max_threads)


def _power_of_two(size: int, most: int) -> int:
    """The smallest that holds `size`, or else the largest up to `most`."""
    return min(1 << (max(size, 1) - 1).bit_length(), 1 << (max(most, 1).bit_length() - 1))


def panel_columns(columns: int, target: Target) -> int:
    """The width of a block's tile of a product, and so of a panel of packed weights."""
    threads = _power_of_two(-(-columns // THREAD_TILE), min(16, _block_threads(target)))
    return threads * THREAD_TILE


@dataclass(frozen=True)
class _Side:
    axes: list[str]
    size: int


def _sides(op: ComputeOp, contraction: Contraction) -> list[_Side]:
    """The rows and the columns of the result. The columns are nearer one another in memory."""
    extents = contraction.extents
    own = (by_stride(op.offset, contraction.own_axes(operand)) for operand in (0, 1))
    sides = [_Side(axes, size_estimate(product(extents[name] for name in axes))) for axes in own]
    return sorted(
        sides, key=lambda side: -stride_estimate(op.offset, side.axes[-1]) if side.axes else 0
    )


def schedule_product(
    stages: Sequence[ComputeOp], target: Target, choices: Knobs
) -> list[Directive] | None:
    """A block stages a tile of each operand in local memory, and each thread keeps a tile of the
    result in registers. A convolution is such a product of its positions and its filters."""
    op = stages[-1]
    contraction = Contraction.of(op) if len(stages) == 1 else None
    if contraction is None or not contraction.reduction.axes:
        return None
    down, across = _sides(op, contraction)
    if min(down.size, across.size) < THREAD_TILE:
        return None
    plan, shared = ScheduleBuilder(stages), by_stride(op.offset, contraction.batch_axes())
    rows, columns = plan.fuse(down.axes), plan.fuse(across.axes)
    depth = plan.fuse([name for name, _ in contraction.reduction.axes])
    width = panel_columns(across.size, target)
    most = min(_block_threads(target) * THREAD_TILE // width, 32)
    threads_down = _power_of_two(-(-down.size // THREAD_TILE), most)
    # A taller tile does more arithmetic for each load, if there are threads enough to spare.
    threads = size_estimate(points(op.axes)) // (2 * THREAD_TILE**2)
    tall = threads >= BUSY_THREADS * target.compute_units and down.size >= 8 * THREAD_TILE * most
    height = choices.pick("thread_rows", THREAD_TILE * (2 if tall else 1), (1, 2, 4, 8))
    breadth = choices.pick("thread_columns", THREAD_TILE, (1, 2, 4, 8))
    threads_across = choices.pick("threads_across", width // THREAD_TILE, _THREADS[:4])
    threads_down = choices.pick("threads_down", threads_down, (1, 2, *_THREADS[:4]))
    threads_down = min(threads_down, max(target.max_threads // threads_across, 1))

    for name in shared:
        plan.tile(name, 1)
    plan.tile(rows, threads_down * height)
    plan.tile(columns, threads_across * breadth)
    plan.parallelize_all()
    plan.directives += [
        Bind(plan.tile(rows, height), "thread.y"),
        Bind(plan.tile(columns, breadth), "thread.x"),
    ]
    deep = even_piece(plan.size(depth), DEPTH) if plan.size(depth) < 2 * DEPTH else DEPTH
    loop = plan.tile(depth, deep := choices.pick("depth", deep, (4, 8, 16, 32, 64)))
    lanes = min(target.lanes(contraction.dtype), breadth)
    return [
        *plan.directives,
        *(Pack(loop, side) for side in (0, 1) if choices.decide(f"stage_{side}", True)),
        *(Vectorize(columns, lanes), Interleave(columns, breadth), Interleave(rows, height)),
        Unroll(depth, min(deep, choices.pick("unroll", 4, (1, 2, 4, 8)))),
    ]


def _long_reduction(op: ComputeOp, target: Target) -> ReduceOp | None:
    """The op's one reduction, if it has work for a warp."""
    reductions = op.reductions()
    if (
        len(reductions) != 1
        or op.axes_with_role(AxisRole.SLIDING)
        or next(reductions[0].loads(), None) is None
    ):
        return None
    return reductions[0] if size_estimate(points(reductions[0].axes)) >= target.warp else None


def _runs_along_memory(op: ComputeOp, reduction: ReduceOp) -> bool:
    """Whether the largest operand's neighbours in memory go into the same result."""
    load = max(reduction.loads(), key=lambda each: size_estimate(shaped(each.source).size))
    steps = {name: stride_estimate(load.offset, name) for name, _ in op.axes + reduction.axes}
    moving = [name for name in steps if steps[name]]
    return min(moving, key=steps.__getitem__, default="") in dict(reduction.axes)


def _spread(plan: ScheduleBuilder, reduction: ReduceOp, count: int, id: str) -> None:
    first = max(reduction.loads(), key=lambda each: size_estimate(shaped(each.source).size))
    axis = plan.fuse(by_stride(first.offset, dict(reduction.axes)))
    plan.directives.append(Bind(plan.spread(axis, count), id))


def _row_threads(reduction: ReduceOp, target: Target) -> int:
    """Enough that each has a few elements."""
    wanted = max(size_estimate(points(reduction.axes)) // 4, target.warp)
    return _power_of_two(wanted, _block_threads(target))


def schedule_rows(
    stages: Sequence[ComputeOp], target: Target, choices: Knobs
) -> list[Directive] | None:
    """Softmax and the like: a row goes to a block, or, if it is short or strided, to a thread."""
    if len(stages) == 1:
        return None
    root, plan = stages[-1], ScheduleBuilder(stages)
    rows = [name for name, _ in root.axes if all(name in dict(stage.axes) for stage in stages)]
    for name in by_stride(root.offset, rows):
        plan.tile(name, 1)
    plan.parallelize_all()
    long = {stage: found for stage in stages if (found := _long_reduction(stage, target))}
    few = (
        size_estimate(product(plan.extents[name] for name in rows))
        < target.warp * target.compute_units
    )
    if long and (few or _runs_along_memory(*next(iter(long.items())))):
        count = max(_row_threads(reduction, target) for reduction in long.values())
        count = choices.pick("threads", count, _THREADS)
        for reduction in long.values():
            _spread(plan, reduction, count, "thread.x")
    return plan.directives


def schedule_reduction(
    stages: Sequence[ComputeOp], target: Target, choices: Knobs
) -> list[Directive] | None:
    """Long reductions, matrix-vector products among them, are shared between a block's threads."""
    (op,) = stages
    if (reduction := _long_reduction(op, target)) is None:
        return None
    plan, outputs = ScheduleBuilder(stages), size_estimate(points(op.axes))
    axes = by_stride(op.offset, dict(op.axes))
    if not axes or _runs_along_memory(op, reduction):
        for name in axes:
            plan.tile(name, 1)
        plan.parallelize_all()
        count = choices.pick("threads", _row_threads(reduction, target), _THREADS)
        _spread(plan, reduction, count, "thread.x")
        return plan.directives
    if outputs >= BUSY_THREADS * target.compute_units:
        return None
    # Neighbours along x take neighbouring results, and those along y share each reduction.
    columns = plan.fuse(axes)
    width = _power_of_two(outputs, min(target.warp, _block_threads(target)))
    width = choices.pick("threads_across", width, _THREADS[:5])
    count = min(max(_block_threads(target) // width, 1), target.warp)
    plan.tile(columns, width)
    plan.parallelize_all()
    plan.directives.append(Bind(plan.tile(columns, 1), "thread.x"))
    _spread(plan, reduction, choices.pick("threads_down", count, (2, *_THREADS[:4])), "thread.y")
    return plan.directives


def schedule_points(stages: Sequence[ComputeOp], target: Target, choices: Knobs) -> list[Directive]:
    """A thread for each vector of the result. Under a sliding window, as in a depthwise
    convolution, it takes a few neighbours, which share their loads."""
    (op,) = stages
    plan, runs = ScheduleBuilder(stages), contiguous_runs(op)
    names = [plan.fuse(run) for run in runs]
    pieces, tail = dict.fromkeys(names, 1), list[Directive]()
    lanes = choices.pick("lanes", target.lanes(op.type.dtype), (1, 2, 4, 8))
    if names and plan.size(names[-1]) >= lanes > 1:
        extents = dict(op.axes)
        if lane_stride(op.offset, runs[-1][-1], lanes, extents) == 1:
            pieces[names[-1]] = lanes
            tail.append(Vectorize(names[-1], lanes))
    if sliding := [name for name in names[:-1] if name in op.axes_with_role(AxisRole.SLIDING)]:
        pieces[sliding[-1]] = even_piece(
            plan.size(sliding[-1]), choices.pick("across", 2, (1, 2, 3, 4, 8))
        )
        tail.append(Interleave(sliding[-1], pieces[sliding[-1]]))
    for name, size in pieces.items():
        plan.tile(name, size)
    plan.parallelize_all()
    return plan.directives + tail + unroll_windows(op, None)
