"""Choosing the tile of a contraction that a GPU's block takes, by a model of occupancy and waves.

Large tiles load least for each multiply-add, but at batch 1 they leave most compute units without
a block. A product of 49 rows and 512 columns has only 8 tiles with sides of 64. Smaller tiles
fill the device, and so does splitting the sum between blocks, at the price of a second kernel.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from .....dialects.graph import ComputeOp
from .....dialects.index import product
from .....dialects.loop.contraction import Contraction
from .....targets.descriptions.costs import Costs
from .....targets.descriptions.gpus import capacity_of
from .....targets.descriptions.record import Target
from ....analysis.estimates import likely_size, size_estimate
from ....analysis.occupancy import Occupancy
from ....analysis.requests import SECTOR_BYTES
from ....analysis.strides import by_stride, stride_estimate
from ...builder import pieces
from .blocks import block_threads, panel_columns, power_of_two


def sides_of(contraction: Contraction) -> list[list[str]]:
    """Each operand's own axes. Those with the smaller stride in the result come second: they run
    across the block, so that neighbouring threads write neighbours."""
    assert isinstance(contraction.op, ComputeOp)
    offset = contraction.op.offset
    sides = [by_stride(offset, contraction.own_axes(operand)) for operand in (0, 1)]
    return sorted(sides, key=lambda axes: -stride_estimate(offset, axes[-1]) if axes else 0)


@dataclass(frozen=True)
class Product:
    """The estimated sizes of a contraction, seen as a batch of matrix products."""

    batch: int
    rows: int
    columns: int
    terms: int
    element_bytes: int

    @staticmethod
    def of(contraction: Contraction, costs: Costs) -> Product | None:
        """None if it is too thin for tiles, as a product of a matrix and a vector is."""
        summed = [name for name, _ in contraction.reduction.axes]
        batch, *others = (
            product(contraction.extents[name] for name in axes)
            for axes in (contraction.batch_axes(), *sides_of(contraction), summed)
        )
        rows, columns, terms = map(size_estimate, others)
        if not summed or min(rows, columns) < max(costs.thread_tile, 2):
            return None
        return Product(max(likely_size(batch), 1), rows, columns, terms, contraction.dtype.size)


@dataclass(frozen=True)
class Tiling:
    """A block's grid of threads, the results that each keeps, and the terms packed at a time."""

    threads_down: int
    threads_across: int
    thread_rows: int
    thread_columns: int
    depth: int

    @property
    def rows(self) -> int:
        return self.threads_down * self.thread_rows

    @property
    def columns(self) -> int:
        return self.threads_across * self.thread_columns

    @property
    def threads(self) -> int:
        return self.threads_down * self.threads_across

    def packed_bytes(self, sizes: Product) -> int:
        return (self.rows + self.columns) * self.depth * sizes.element_bytes


@dataclass(frozen=True, order=True)
class Estimate:
    """Less is better. The model is rough and idle units are a sure loss, so those count first."""

    idle_units: int
    cycles: float


@functools.lru_cache(1024)
def best_tiling(sizes: Product, target: Target, costs: Costs) -> tuple[Tiling, Estimate]:
    depths = (costs.local_depth, 2 * costs.local_depth)
    candidates = list(tilings(sizes, depths, target, costs))
    # There must be room for two copies of the packed tiles, and for some padding.
    roomy = [each for each in candidates if 2.1 * each.packed_bytes(sizes) <= target.local_bytes]
    rated = ((each, estimate(each, sizes, target, costs)) for each in roomy or candidates[:1])
    return min(rated, key=lambda pair: pair[1])


def tilings(
    sizes: Product, depths: tuple[int, ...], target: Target, costs: Costs
) -> Iterator[Tiling]:
    """All that are worth a look, starting with the smallest."""
    width, most = costs.thread_tile, block_threads(target, costs)
    widest = panel_columns(sizes.columns, target, costs) // width
    narrowest = min(pieces(2 * SECTOR_BYTES, width * sizes.element_bytes), widest)
    for across, height in itertools.product(
        _powers(narrowest, widest), _powers(1, costs.max_thread_rows)
    ):
        tallest = power_of_two(pieces(sizes.rows, height), most // across)
        lowest = min(pieces(target.warp, across), tallest)
        for down, depth in itertools.product(_powers(lowest, tallest), depths):
            yield Tiling(down, across, height, width, min(depth, max(sizes.terms, 1)))


def _powers(least: int, most: int) -> list[int]:
    return [1 << bits for bits in range(most.bit_length()) if 1 << bits >= least] or [most]


def estimate(
    tiling: Tiling, sizes: Product, target: Target, costs: Costs, term_cycles: float = 0
) -> Estimate:
    """Each iteration over the packed terms takes as long as the slowest of three things: issuing
    its instructions, bringing its operands, and waiting for the first of those.

    `term_cycles` is what a warp takes for each term, if it does not use multiply-adds."""
    blocks = sizes.batch * pieces(sizes.rows, tiling.rows) * pieces(sizes.columns, tiling.columns)
    sums, packed = tiling.thread_rows * tiling.thread_columns, tiling.packed_bytes(sizes)
    use = Occupancy(target, blocks, tiling.threads, costs.spare_registers + sums, 2 * packed)

    loads = pieces(tiling.thread_rows, tiling.thread_columns) + 1
    copies = pieces(packed, tiling.threads * target.vector_bytes)
    of_a_warp = tiling.depth * (term_cycles or sums + loads * costs.local_load_cycles)
    of_a_warp += copies * costs.packing_cycles
    in_turn = use.blocks_per_unit * use.warps / costs.schedulers
    issuing = of_a_warp * max(in_turn, use.waves * costs.warps_to_hide_latency)
    bringing = transfer_cycles(packed * use.blocks_per_unit * target.compute_units, target, costs)
    waiting = use.waves * costs.memory_latency_cycles

    # The first loads, and the stores of the results, overlap with nothing.
    cycles = pieces(sizes.terms, tiling.depth) * max(issuing, bringing, waiting) + 2 * waiting
    return Estimate(max(target.compute_units - blocks, 0), cycles)


def transfer_cycles(size: int, target: Target, costs: Costs) -> float:
    """For the whole device to move so many bytes to or from its cache."""
    nanoseconds = size / (capacity_of(target).bandwidth * costs.cache_speedup)
    return nanoseconds * costs.cycles_per_nanosecond
