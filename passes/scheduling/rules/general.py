"""The schedule of everything else: elementwise ops, copies, reductions, windows and rows."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ....dialects.core.ops import indices_of
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr, names_in, product
from ....dialects.loop import LoadOp, ReduceOp
from ....dialects.loop.roles import AxisRole
from ....dialects.program.schedule import Directive, Interleave, Unroll, Vectorize
from ....targets.descriptions.record import Target
from ...analysis.estimates import points, size_estimate
from ...analysis.strides import by_stride, lane_stride, stride_estimate
from ...graph.fusion.measures import moved_load
from ..builder import ScheduleBuilder, even_piece, operations
from ..knobs import Knobs

CHUNK = 2048
"""A long contiguous axis is shared between threads in pieces of this many elements."""

MAX_UNROLLED_TAPS = 25
PARTIAL_SUMS = 4
"""Independent sums that hide the latency of an addition."""

_LONG_CHAINS = 2
"""How many vectors go through a polynomial side by side."""

_SOME = (1, 2, 4, 8)


def schedule_general(
    stages: Sequence[ComputeOp], target: Target, choices: Knobs
) -> list[Directive]:
    root, plan = stages[-1], ScheduleBuilder(stages)
    lanes = min(target.lanes(stage.type.dtype) for stage in stages)
    work = sum(map(operations, stages)) / lanes
    lanes = choices.pick("lanes", lanes, (lanes, max(lanes // 2, 1)))
    if len(stages) > 1:
        return _schedule_rows(stages, plan, lanes, work, choices)

    runs, extents = contiguous_runs(root), dict(root.axes)
    axis = _vector_axis(
        root, lanes, {run[-1]: product(map(extents.__getitem__, run)) for run in runs}
    )
    names = {run[-1]: plan.fuse(run) for run in runs}
    outer = [name for last, name in names.items() if last != axis]
    vector = names.get(axis or "")

    tail: list[Directive] = [Vectorize(vector or axis, lanes)] if axis else []
    sliding = [name for name in outer if name in root.axes_with_role(AxisRole.SLIDING)]
    # Vectors that are gathered lane by lane gain little from more copies, and are slow to compile.
    gathers = bool(axis) and any(
        lane_stride(load.offset, axis or "", lanes, extents) not in (0, 1)
        for reduction in root.reductions()
        for load in reduction.loads()
    )
    if vector and sliding:
        # Neighbouring windows share their loads, and their sums hide each other's latency.
        counts, most = dict.fromkeys(outer, 1), 1 if gathers else target.registers // 2
        across = choices.pick("across", most, range(1, target.registers))
        down = choices.pick("down", 1, (1, 2, 3, 4) if len(sliding) > 1 else (1,))
        for name, count in zip(reversed(sliding), (across, down), strict=False):
            counts[name] = even_piece(plan.size(name), count)
        if vectors := choices.pick("block_vectors", 0, (0, 2, 4, 8, 16)):
            plan.tile(vector, vectors * lanes)
        for name in outer:
            plan.tile(name, counts[name])
        tail += [Interleave(name, counts[name]) for name in sliding if counts[name] > 1]
    elif vector and axis and (crossing := _crossing_axis(root, axis, names)):
        # A transposition goes by squares, so that each line of either side is fetched once.
        for name in outer:
            plan.tile(name, target.line_bytes // root.type.dtype.size if name == crossing else 1)
        plan.tile(vector, lanes)
        plan.tile(crossing, 1)
    else:
        for name in outer:
            plan.tile(name, 1)
        moved = moved_load(root)
        # The vectors of a padded copy share the work on their masks.
        pads = (
            moved is not None
            and bool(moved.conditions)
            and stride_estimate(moved.offset, axis or "") == 1
        )
        usual = PARTIAL_SUMS if (root.reductions() and not gathers) or pads else 1
        together = lanes * choices.pick("vectors", usual, _SOME)
        if vector and root.reductions():
            plan.tile(vector, together)
        elif vector and (plan.size(vector) > CHUNK or plan.extents[vector].names):
            plan.tile(vector, CHUNK)
        if axis and together > lanes:
            tail.append(Interleave(vector or axis, together))
    plan.parallelize(work, None, choices)
    return plan.directives + tail + unroll_windows(root, axis)


def schedule_transform(
    stages: Sequence[ComputeOp], target: Target, choices: Knobs
) -> list[Directive] | None:
    """All points of the outputs axes are computed together, with vectors along the last other."""
    op, plan = stages[-1], ScheduleBuilder(stages)
    if len(stages) > 1 or not (outputs := op.axes_with_role(AxisRole.OUTPUT)):
        return None
    *outer, last = (name for name, _ in op.axes if name not in outputs)
    for name in outer:
        plan.tile(name, 1)
    lanes = target.lanes(op.type.dtype)
    plan.parallelize(operations(op) / lanes / 8, None, choices)
    return [
        *plan.directives,
        Vectorize(last, lanes),
        *(Interleave(n, plan.size(n)) for n in outputs),
    ]


def _schedule_rows(
    stages: Sequence[ComputeOp], plan: ScheduleBuilder, lanes: int, work: float, choices: Knobs
) -> list[Directive]:
    root = stages[-1]
    rows = [name for name, _ in root.axes if all(name in dict(stage.axes) for stage in stages)]
    axes = [_vector_axis(stage, lanes, dict(stage.axes)) for stage in stages]
    # Each shared axis with vectors multiplies the copies of every stage, so there is only one.
    shared = next((axis for axis in axes if axis in rows), None)
    axes = [shared if axis in rows else axis for axis in axes]
    for name in by_stride(root.offset, rows):
        plan.tile(name, 2 * lanes if name in axes else 1)
    plan.parallelize(work, None, choices)
    sums = choices.pick("sums", PARTIAL_SUMS, _SOME)
    vectors = choices.pick("vectors", _LONG_CHAINS, _SOME)
    slow = {name for stage in stages if _has_long_chains(stage) for name, _ in stage.axes}
    # A stage follows the first directive that names one of its axes, so the shared axes come last.
    for axis in sorted(dict.fromkeys(filter(None, axes)), key=rows.__contains__):
        plan.directives.append(Vectorize(axis, lanes))
        if not any(axis in dict(stage.axes) for stage in stages):
            plan.directives.append(Interleave(axis, sums * lanes))
        elif axis in rows or (axis in slow and vectors > 1):
            plan.directives.append(Interleave(axis, (2 if axis in rows else vectors) * lanes))
    return plan.directives


def _crossing_axis(op: ComputeOp, axis: str, names: dict[str, str]) -> str | None:
    """The axis along which an access is contiguous, if it is not so along the vectors."""
    for position in (op.offset, *(load.offset for load in op.loads())):
        if stride_estimate(position, axis) > 1 and not op.reductions():
            return next(
                (names[last] for last in names if stride_estimate(position, last) == 1), None
            )
    return None


def _has_long_chains(op: ComputeOp) -> bool:
    return any(each.dialect_name() == "math" for each in op.block.ops)


def contiguous_runs(op: ComputeOp) -> list[list[str]]:
    """The axes in the order of the result, grouped where every access takes them as one."""
    extents = dict(op.axes)
    positions = [op.offset, *(load.offset for load in op.loads())]
    others = (each for each in op.body.walk() if not isinstance(each, LoadOp))
    apart = names_in(itertools.chain.from_iterable(map(indices_of, others)))
    apart |= names_in(condition for load in op.loads() for condition in load.conditions)

    def joins(outer: str, inner: str) -> bool:
        strides = [(position.stride(outer), position.stride(inner)) for position in positions]
        steady = all(
            a is not None and b is not None and a == b * extents[inner] for a, b in strides
        )
        return steady and apart.isdisjoint((outer, inner))

    runs: list[list[str]] = []
    for name in by_stride(op.offset, extents):
        if runs and joins(runs[-1][-1], name):
            runs[-1].append(name)
        else:
            runs.append([name])
    return runs


def _vector_axis(op: ComputeOp, lanes: int, lengths: dict[str, Expr]) -> str | None:
    """The axis, of those in `lengths` or of a reduction, along which vectors save the most."""
    extents = dict(op.axes) | {n: e for each in op.reductions() for n, e in each.axes}
    whole = operations(op) / max(size_estimate(points(op.axes)), 1)

    def gathers(axis: str, scope: ComputeOp | ReduceOp) -> float:
        """The extra operations, for each point of the scope, of accesses that go lane by lane."""
        total = 0
        if isinstance(scope, ComputeOp):
            total += lanes * 2 * (lane_stride(scope.offset, axis, lanes, extents) != 1)
        for inner in scope.block.ops:
            if isinstance(inner, ReduceOp):
                total += gathers(axis, inner) * size_estimate(points(inner.axes))
            elif isinstance(inner, LoadOp):
                stride = lane_stride(inner.offset, axis, lanes, extents)
                chosen = any(axis in names_in(indices_of(each)) for each in _index_loads(inner))
                total += lanes * 1.5 * (stride not in (0, 1) or chosen)
        return total

    def filled(length: Expr) -> float:
        size = max(size_estimate(length), 1)
        return size / -(-size // lanes)

    costs: dict[str | None, float] = {None: whole}
    for name, length in lengths.items():
        costs[name] = (whole + gathers(name, op)) / filled(length)
    for reduction in op.reductions():
        first = next(reduction.loads(), None)
        if reduction.axes and first is not None and reduction.parent is op.block:
            name = by_stride(first.offset, dict(reduction.axes))[-1]
            length = extents[name]
            inside, count = operations(reduction), size_estimate(points(reduction.axes))
            vectorized = (inside + gathers(name, reduction) * count) / filled(length)
            costs[name] = whole - inside + vectorized + lanes
    return min(costs, key=costs.__getitem__)


def _index_loads(load: LoadOp) -> list[LoadOp]:
    """The loads whose values decide where `load` reads."""
    found: list[LoadOp] = []
    waiting, seen = list(load.bound), set(load.bound)
    while waiting:
        owner = waiting.pop().owner
        found += [owner] if isinstance(owner, LoadOp) else []
        waiting += (new := set(getattr(owner, "operands", ())) - seen)
        seen |= new
    return found


def unroll_windows(op: ComputeOp, vector_axis: str | None) -> list[Directive]:
    directives: list[Directive] = []
    for reduction in op.reductions() if op.axes_with_role(AxisRole.TAP) else ():
        taps = 1
        for name, extent in reversed(reduction.axes):
            taps *= extent.constant or MAX_UNROLLED_TAPS + 1
            if taps <= MAX_UNROLLED_TAPS and name != vector_axis:
                directives.append(Unroll(name, int(extent)))
    return directives
