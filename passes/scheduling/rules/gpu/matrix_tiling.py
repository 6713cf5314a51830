"""Choosing a matrix instruction for a contraction, and a tile that is made of whole ones."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace

from xdsl.dialects import arith

from .....dialects.core.dtypes import DType
from .....dialects.core.fragments import Factors, Layout
from .....dialects.loop.contraction import Contraction
from .....dialects.simt.subgroups import factors_in
from .....targets.descriptions.costs import Costs
from .....targets.descriptions.instructions import MatrixInstruction
from .....targets.descriptions.record import Target
from ....analysis.exact_halves import are_exact
from ...builder import pieces
from .blocks import block_threads, power_of_two
from .tiling import Estimate, Product, Tiling, best_tiling, estimate

MULTIPLES = (1, 2, 4)
"""How many subgroups may lie along one side of a block, and instructions along one of theirs."""


def instruction_for(
    contraction: Contraction, sizes: Product, target: Target, costs: Costs
) -> MatrixInstruction | None:
    """The one that takes its terms as they are, or once `pair-halves` has put them into words."""
    term = contraction.reduction.yielded[0]

    def takes(factors: Factors) -> bool:
        if not isinstance(term.owner, arith.MulfOp):
            return factors is factors_in(term)
        if factors is Factors.I8 or contraction.dtype is not DType.f32 or contraction.dots:
            return False
        return factors is Factors.TF32 or are_exact(term.owner.operands, DType[factors.value])

    rows = filter(None, map(target.matrix_instruction, Factors))
    fitting = (row for row in rows if any(_tilings(sizes, row.fragments, target, costs)))
    return next((row for row in fitting if takes(row.factors)), None)


def least_estimate(
    contraction: Contraction, sizes: Product, target: Target, costs: Costs
) -> Estimate:
    """For a contraction with such terms and these sizes, by whichever rule will take it."""
    if (instruction := instruction_for(contraction, sizes, target, costs)) is None:
        return best_tiling(sizes, target, costs)[1]
    if factors_in(contraction.reduction.yielded[0]) is None:
        sizes = replace(sizes, terms=pieces(sizes.terms, instruction.fragments.per_word))
    return best_matrix_tiling(sizes, instruction, target, costs)[1]


@functools.lru_cache(1024)
def best_matrix_tiling(
    sizes: Product, instruction: MatrixInstruction, target: Target, costs: Costs
) -> tuple[Tiling, Estimate]:
    """Each term is a word. Of tilings that are estimated alike, the largest loads least."""
    layout = instruction.fragments
    (height, width), (lhs, rhs, _) = layout.thread_tile, layout.words

    def rated(tiling: Tiling) -> tuple[Tiling, Estimate]:
        down, across = tiling.thread_rows // height, tiling.thread_columns // width
        vectors = (down * lhs + across * rhs) * sizes.element_bytes / target.vector_bytes
        cycles = down * across * costs.matrix_instruction_cycles + vectors * costs.local_load_cycles
        return tiling, estimate(tiling, sizes, target, costs, cycles / layout.depth)

    candidates = map(rated, _tilings(sizes, layout, target, costs))
    return min(candidates, key=lambda pair: (pair[1], -pair[0].rows * pair[0].columns))


def _tilings(sizes: Product, layout: Layout, target: Target, costs: Costs) -> Iterator[Tiling]:
    """None is larger than the product, whose threads would then make no whole subgroups. A
    thread's columns are one element or one vector, so that the packing can move whole vectors."""
    (down, across), (height, width) = layout.thread_grid, layout.thread_tile
    steps = power_of_two(pieces(sizes.terms, layout.depth), pieces(costs.local_depth, layout.depth))
    for a, b, c, d in itertools.product(MULTIPLES, repeat=4):
        tiling = Tiling(down * a, across * b, height * c, width * d, steps * layout.depth)
        if (
            tiling.rows <= sizes.rows
            and tiling.columns <= sizes.columns
            and tiling.thread_rows <= max(costs.thread_tile, height)
            and tiling.thread_columns in (1, max(costs.thread_tile, width))
            and tiling.threads <= block_threads(target, costs)
            and 2 * tiling.packed_bytes(sizes) < target.local_bytes
        ):
            yield tiling
