from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.remarks import remark
from ...dialects.core.types import shaped
from ...dialects.graph import ComputeOp
from ...dialects.index import bounds
from ...dialects.loop import ReduceOp, Reduction
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.roles import Role
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, ops_of, users
from ..analysis.estimates import likely_size, points, size_estimate
from ..analysis.requests import SECTOR_BYTES
from ..analysis.strides import by_stride
from ..base import MainPass
from ..scheduling.builder import pieces
from ..scheduling.rules.gpu.matrix_tiling import least_estimate
from ..scheduling.rules.gpu.split_reductions import runs_along_memory
from ..scheduling.rules.gpu.tiling import Estimate, Product, transfer_cycles
from .fusion.chains import members_of
from .fusion.rows import join_rows
from .partial_results import split_reduction

Cut = tuple[str, int]
"""A reduced axis, and how many of its points go into one piece."""


@dataclass(frozen=True)
class SplitReductions(MainPass):
    """Share a long reduction between a GPU's blocks, if its results are too few to fill the device.

    This is known as split-k. A second kernel adds the pieces in a fixed order and does the
    epilogue, so there are no atomics, and every run gives the same bits. If a norm follows, the
    pieces are added in its kernel.

        y[m, n] = relu(sum(k) x[m, k] * w[k, n])

    becomes

        u[b, m, n] = sum(k) x[m, b * 64 + k] * w[b * 64 + k, n];  y[m, n] = relu(sum(b) u[b, m, n])
    """

    name = "split-reductions"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, costs, constants = target_of(module), costs_of(module), constant_values(main)
        roots = [op for op in ops_of(main, ComputeOp) if not (op.place or op.result in constants)]
        groups: dict[Operation, list[ComputeOp]] = {}
        # Users come first, so that it is known which of them still share a kernel.
        for members in map(members_of, reversed(roots) if target.is_gpu else ()):
            cuts = {op: cut for op in members if (cut := _cut_for(op, target, costs))}
            if len(members) > 1 and not _is_worth_unfusing(members, cuts, costs):
                groups |= dict.fromkeys(members, members)
                continue
            for op in members:
                op.place = None
            for op, (axis, size) in cuts.items():
                remark(op, f"reduces {size} points of {axis} in each block, to fill the device")
                extents = dict(op.axes)
                axes = tuple((name, extents[name]) for name in by_stride(op.offset, extents))
                split_reduction(op, axis, size, outer=(), inner=axes)
                is_short = bounds(points(op.reductions()[0].axes))[1] <= costs.max_product_splits
                if is_short and (group := next(filter(None, map(groups.get, users(op))), None)):
                    join_rows(op, members_of(group[-1]), target)


def _is_worth_unfusing(members: list[ComputeOp], cut: Iterable[ComputeOp], costs: Costs) -> bool:
    """Ops that share their rows, as in an arg max, then need several kernels each. So it is not
    enough that the rows may be long. A chain has blocks of its own."""
    lengths = [size_estimate(points(op.reductions()[0].axes)) for op in cut]
    is_long = max(lengths, default=0) >= costs.min_reduction_splits * costs.min_elements_per_block
    return is_long and all(op.role is None or op.has_role(Role.ROW_REDUCTION) for op in members)


def _cut_for(op: ComputeOp, target: Target, costs: Costs) -> Cut | None:
    match op.reductions():
        case [ReduceOp() as reduction] if reduction.axes and any(reduction.loads()):
            contraction = Contraction.of(op)
            if contraction and (sizes := Product.of(contraction, costs)):
                return _cut_for_product(op, contraction, sizes, target, costs)
            is_plain = op.has_role(Role.CONTRACTION, Role.ROW_REDUCTION)
            return _cut_for_reduction(op, reduction, target, costs) if is_plain else None
        case _:
            return None


def _cut_for_product(
    op: ComputeOp, contraction: Contraction, sizes: Product, target: Target, costs: Costs
) -> Cut | None:
    """The one with which both kernels together are estimated to be fastest."""
    best, least = None, least_estimate(contraction, sizes, target, costs)
    reduction = contraction.reduction
    if symbolic := [name for name, extent in reduction.axes if extent.names]:
        # If the result grew too, the pieces could take far more memory than the operands.
        is_small = least.idle_units and not op.type.size.names and len(reduction.axes) == 1
        return (symbolic[0], costs.sum_block) if is_small else None

    result_bytes = sizes.batch * sizes.rows * sizes.columns * sizes.element_bytes
    for count, axis, size in sorted(_cuts(reduction, target, costs)):
        if count > costs.max_product_splits and not least.idle_units:
            break
        terms = sizes.terms // int(dict(reduction.axes)[axis]) * size
        piece = replace(sizes, batch=sizes.batch * count, terms=terms)
        first = least_estimate(contraction, piece, target, costs)
        second = costs.launch_cycles + transfer_cycles(2 * count * result_bytes, target, costs)
        if (
            total := Estimate(first.idle_units, costs.min_split_gain * first.cycles + second)
        ) < least:
            best, least = (axis, size), total
    return best


def _cuts(reduction: Reduction, target: Target, costs: Costs) -> Iterator[tuple[int, str, int]]:
    """Each after its number of pieces. The innermost axis is cut only between the tiles that are
    packed. Cuts that leave a remainder need masks, and are offered only if there are few others."""
    counts = [*range(2, costs.max_product_splits + 1)]
    counts += [1 << bits for bits in range(1, target.compute_units.bit_length() + 1)]
    for axis, extent in reduction.axes:
        length, unit = int(extent), costs.local_depth if axis == reduction.axes[-1][0] else 1
        sizes = {pieces(length, count * unit) * unit for count in counts}
        sizes = {size for size in sizes if 0 < size < length}
        even = {size for size in sizes if length % size == 0}
        offered = even if 3 * len(even) >= len(sizes) else sizes
        yield from ((pieces(length, size), axis, size) for size in offered)


def _cut_for_reduction(
    op: ComputeOp, reduction: Reduction, target: Target, costs: Costs
) -> Cut | None:
    """Without a cut, a block takes one row, or as few neighbouring columns as fill a sector."""
    element_bytes = max(shaped(load.source).dtype.size for load in reduction.loads())
    columns = 1 if runs_along_memory(op, reduction) else pieces(SECTOR_BYTES, element_bytes)
    blocks = pieces(likely_size(points(op.axes)), columns)
    if not 0 < blocks < target.compute_units:
        return None
    terms, most = (
        points(reduction.axes),
        pieces(costs.blocks_per_unit * target.compute_units, blocks),
    )
    least = pieces(costs.min_elements_per_block, columns)
    if bounds(terms)[1] < costs.min_reduction_splits * least:
        return None
    # A symbolic length may be far above its estimate. A second launch then costs less than a
    # device that stands idle.
    share = max(pieces(size_estimate(terms), most), least)
    symbolic = [axis for axis in reduction.axes if axis[1].names]
    axis, extent = max(symbolic or reduction.axes, key=lambda axis: size_estimate(axis[1]))
    others = max(size_estimate(terms) // max(size_estimate(extent), 1), 1)
    size = 1 << (pieces(share, others) - 1).bit_length()
    return (axis, size) if bounds(extent)[1] > size else None
