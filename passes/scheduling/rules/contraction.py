"""The schedule of a matrix product, and of a convolution as an implicit one.

Vectors run along an axis of one operand, the *panel*. The other operand is broadcast, element by
element, and its own axes are fused into the *rows*. A register tile is a few rows by a few vectors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import BlockArgument

from ....dialects.core.types import shaped
from ....dialects.graph import ComputeOp
from ....dialects.loop.contraction import Contraction
from ....dialects.program.schedule import (
    Anticipate,
    Directive,
    Interleave,
    Pack,
    Prefetch,
    Unroll,
    Vectorize,
)
from ....targets.descriptions.record import Target
from ...analysis.estimates import points, size_estimate
from ...analysis.strides import by_stride, lane_stride, stride_estimate
from ..builder import ScheduleBuilder, even_piece, operations
from ..knobs import Knobs
from .general import contiguous_runs
from .register_tile import RegisterTile, register_tile

MIN_ROWS_TO_STAGE = 3
"""With fewer rows, copying the panel costs as much as using it."""

_MANY_TILES, _MANY_PANELS, _STAGED_PANELS = 12, 24, 4
_ROWS_THAT_HIDE_A_FETCH = 1000
_STREAMED_CACHES = 8
"""A block of rows may be this many times the size of the second-level cache."""


@dataclass(frozen=True)
class _Blocking:
    """What the loops around the register tile keep in the caches. A size of 0 means all of it."""

    rows: int = 0
    panels: int = 0
    depth: int = 0
    rows_outside: bool = False
    """Whether a tile's rows meet all panels of the block before the next rows do."""


@dataclass(frozen=True)
class _Product:
    """A contraction with its panel chosen, and its other axes fused or made loops."""

    op: ComputeOp
    contraction: Contraction
    operand: int
    rows: str | None
    columns: str
    tile: RegisterTile
    is_dense: bool


def schedule_contraction(
    stages: Sequence[ComputeOp], target: Target, choices: Knobs
) -> list[Directive] | None:
    op, plan = stages[-1], ScheduleBuilder(stages)
    contraction = Contraction.of(op) if len(stages) == 1 else None
    panels = contraction and _panels(op, contraction, target)
    if contraction is None or not panels:
        return None
    operand, axis = panels[choices.pick("panel", 0, range(min(len(panels), 2)))]
    row_axes = by_stride(op.offset, contraction.own_axes(1 - operand))
    rows = plan.fuse(row_axes) if row_axes else None
    run = next((run for run in contiguous_runs(op) if run[-1] == axis), [axis])
    columns = plan.fuse(run)
    for name in by_stride(op.offset, (n for n, _ in op.axes if n not in run + row_axes)):
        plan.tile(name, 1)
    usual = register_tile(contraction, operand, axis, target, plan.size(columns))
    tile = _choose_tile(usual, target, choices)
    dense = _is_dense(contraction, operand, axis, tile)
    product = _Product(op, contraction, operand, rows, columns, tile, dense)
    is_cut, summed = _add_loops(product, plan, target, choices), contraction.reduction.axes

    plan.directives += [Vectorize(columns, tile.lanes), Interleave(columns, tile.columns)]
    if rows:
        plan.directives.append(Interleave(rows, tile.rows))
    if (
        choices.decide("anticipate", stride_estimate(op.offset, axis) == 1)
        and summed
        and not is_cut
    ):
        plan.directives.append(Anticipate(summed[0][0]))
    return plan.directives + _unrolling(contraction, target, choices)


def _add_loops(product: _Product, plan: ScheduleBuilder, target: Target, choices: Knobs) -> bool:
    """From the outside in: blocks of the result, pieces of the sums, and register tiles. Gives
    whether the sums are cut."""
    rows, columns, tile = product.rows, product.columns, product.tile
    enough_rows = rows is not None and plan.size(rows) >= MIN_ROWS_TO_STAGE
    staged = choices.decide("stage", enough_rows and not product.is_dense)
    waits = rows is not None and plan.size(rows) <= _ROWS_THAT_HIDE_A_FETCH
    prefetched = choices.decide("prefetch", product.is_dense and waits)
    block = _choose_blocking(_blocking(product, plan, staged, target), tile, choices)

    blocks = [(rows, block.rows), (columns, block.panels * tile.columns)]
    for name, size in blocks[:: -1 if choices.decide("columns_first", False) else 1]:
        if name and size and (size < plan.size(name) or plan.extents[name].names):
            plan.tile(name, size)
    shared = None  # how many loops threads can share
    if summed := _summed_axis(product.contraction, block.depth):
        shared = len(plan.loops)
        plan.tile(*summed)
    if not (rows and block.rows_outside):
        plan.tile(columns, tile.columns)
    panel = product.contraction.operands[product.operand].source
    if plan.loops and staged:
        plan.directives.append(Pack(plan.loops[-1][0], product.operand))
    elif plan.loops and prefetched and rows and isinstance(panel, BlockArgument):
        plan.directives.append(Prefetch(plan.loops[-1][0], panel.index))
    if shared is None and (staged or (not block.rows_outside and plan.turns >= _MANY_PANELS)):
        shared = len(plan.loops)
    if rows:
        plan.tile(rows, tile.rows)
    if rows and block.rows_outside:
        plan.tile(columns, tile.columns)
    plan.parallelize(operations(product.op) / tile.lanes / 2, shared, choices)
    return summed is not None


def _choose_tile(usual: RegisterTile, target: Target, choices: Knobs) -> RegisterTile:
    return RegisterTile(
        choices.pick("tile_rows", usual.rows, range(1, target.registers * 3 // 4 + 1)),
        choices.pick("tile_vectors", usual.vectors, (1, 2, 3, 4, 6)),
        choices.pick("lanes", usual.lanes, (usual.lanes, max(usual.lanes // 2, 1))),
    )


def _blocking(product: _Product, plan: ScheduleBuilder, staged: bool, target: Target) -> _Blocking:
    contraction, tile = product.contraction, product.tile
    if product.rows is None:
        return _Blocking()
    rows, size = max(plan.size(product.rows), 1), contraction.dtype.size
    depth = size_estimate(points(contraction.reduction.axes))
    data = size_estimate(shaped(contraction.operands[1 - product.operand].source).size)
    row_bytes, panel_bytes = min(depth, data // rows) * size, max(depth, 1) * tile.columns * size
    is_known = not plan.extents[product.rows].names
    # Rows stream well from the last cache. A staged panel is better used on rows that are nearer.
    room = target.l2_bytes // 2 if staged else _STREAMED_CACHES * target.l2_bytes
    fitting = max(room // max(row_bytes * tile.rows, 1), 8)
    block = tile.rows * (even_piece(-(-rows // tile.rows), fitting) if is_known else fitting)
    panels, many = -(-plan.size(product.columns) // tile.columns), rows >= _MANY_TILES * tile.rows
    if staged and panels >= _MANY_PANELS and _STAGED_PANELS * panel_bytes <= target.l2_bytes // 6:
        return _Blocking(block, _STAGED_PANELS, rows_outside=True)  # copies read longer runs
    # If each column is written to a line of its own, few should be in use at a time.
    if staged or stride_estimate(product.op.offset, product.columns) > 1:
        return _Blocking(block)
    if panels * panel_bytes <= (target.l2_bytes // 2 if many else target.l1_bytes):
        return _Blocking(rows_outside=True)
    # With many rows, a block of panels stays in the cache, and the result is written in long runs.
    if many and (most := target.l2_bytes * 3 // 8 // panel_bytes) >= 3:
        return _Blocking(block, even_piece(panels, most), rows_outside=True)
    return _Blocking(block)


def _choose_blocking(usual: _Blocking, tile: RegisterTile, choices: Knobs) -> _Blocking:
    tiles = choices.pick("block_tiles", usual.rows // tile.rows, (0, 2, 4, 8, 12, 16, 24, 32, 64))
    return _Blocking(
        tiles * tile.rows,
        choices.pick("block_panels", usual.panels, (0, 2, 4, 8, 16, 32)),
        choices.pick("block_depth", usual.depth, (0, 128, 256, 384, 512)),
        choices.decide("rows_outside", usual.rows_outside),
    )


def _summed_axis(contraction: Contraction, depth: int) -> tuple[str, int] | None:
    """The outermost axis of the reduction, and the piece of it that gives about `depth` terms."""
    axes = contraction.reduction.axes
    if not 0 < depth < size_estimate(points(axes)):
        return None
    most = max(depth // size_estimate(points(axes[1:])), 1)
    return axes[0][0], even_piece(size_estimate(axes[0][1]), most)


def _panels(op: ComputeOp, contraction: Contraction, target: Target) -> list[tuple[int, str]]:
    """Operands and axes. First those whose vectors are fullest and cheapest to load and store."""
    lanes, extents = target.lanes(contraction.dtype), contraction.extents
    depth = size_estimate(points(contraction.reduction.axes))
    costs: dict[tuple[int, str], float] = {}
    for operand in (1, 0):
        load = contraction.operands[operand]
        rows = size_estimate(
            points(tuple((n, extents[n]) for n in contraction.own_axes(1 - operand)))
        )
        for axis in contraction.own_axes(operand):
            size = max(size_estimate(extents[axis]), 1)
            contiguous = lane_stride(load.offset, axis, lanes, extents) == 1
            if not contiguous and rows < MIN_ROWS_TO_STAGE:
                continue
            masked = any(axis in condition.names for condition in load.conditions)
            loading = 1 if contiguous and not masked else 2 * lanes
            loading -= 0.5 * _is_dense(
                contraction, operand, axis, register_tile(contraction, operand, axis, target)
            )
            storing = 0 if stride_estimate(op.offset, axis) == 1 else lanes
            each = 1 + loading / max(rows, 1) + storing / max(depth, 1)
            costs[operand, axis] = each * -(-size // lanes) / size
    return sorted(costs, key=costs.__getitem__)


def _is_dense(contraction: Contraction, operand: int, axis: str, tile: RegisterTile) -> bool:
    """Whether a register tile reads the panel from end to end, as it does a packed one."""
    load, extents = contraction.operands[operand], contraction.extents
    if load.conditions or lane_stride(load.offset, axis, tile.lanes, extents) != 1:
        return False
    return all(
        stride_estimate(load.offset, n) <= tile.columns for n, _ in contraction.reduction.axes[-1:]
    )


def _unrolling(contraction: Contraction, target: Target, choices: Knobs) -> list[Directive]:
    """A short innermost loop goes altogether. A long one does four steps a turn, which is enough to
    hide its counter; more would only take longer to compile."""
    if not contraction.reduction.axes:
        return []
    name, extent = contraction.reduction.axes[-1]
    usual = 4 if size_estimate(extent) >= 32 else 2 if size_estimate(extent) >= 16 else 1
    usual = extent.constant if extent.constant and extent.constant <= 11 else usual
    factor = choices.pick("unroll", min(usual, target.max_unroll), (1, 2, 4, 8))
    return [Unroll(name, factor)] if factor > 1 else []
