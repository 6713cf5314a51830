"""Giving a long epilogue a loop of its own, so that it is not copied for each row of a tile."""

from __future__ import annotations

from xdsl.dialects.arith import ConstantOp
from xdsl.ir import Operation

from ....dialects.core.ops import extents_around
from ....dialects.core.rewriting import insert_before
from ....dialects.core.types import dtype_of
from ....dialects.index import ceildiv, largest, variable
from ....dialects.loop import Access, AllocOp, Reduction, StoreOp
from ....dialects.loop.cleanup import erase_unused
from ....dialects.loop.roles import Role
from ....targets.descriptions.costs import Costs
from ...analysis.strides import lane_stride
from ..expand_math import is_expanded
from ..nests import copy_up_to, read_results_from, room_for
from .points import Vectors
from .remainders import RegisterTile, cut_to_tiles
from .transposes import is_transposed

_FUNCTION_OPS = 20
"""About so many ops come of a function such as `exp`, once it is expanded."""

_TRANSPOSING_OPS = 5
"""For each vector of a tile that is transposed: a shuffle in each round, and the stores."""


def with_rolled_epilogue(tile: RegisterTile, vectors: Vectors, costs: Costs) -> list[RegisterTile]:
    """nest [m: 6, n: 16] { y[m, n] = gelu(sum(k) ...) }
    -> nest [m: 6, n: 16] { s[m, n] = sum(k) ... }
       for [m: 6] { nest [n: 16] { y[m, n] = gelu(s[m, n]) } }

    The sums take a trip through the first cache, which costs little beside so long an epilogue.
    """
    nest, known = tile.nest, extents_around(tile.nest)
    rows = [name for name, n in nest.axes if name != vectors.axis and largest(n, known) != 1]
    if not (nest.has_role(Role.CONTRACTION) and rows and vectors.axis in dict(nest.axes)):
        return [tile]
    if sum(_ops_in_code(op, vectors) for op in nest.block.ops) <= costs.max_copied_epilogue_ops:
        return [tile]

    (reduction,) = nest.reductions()
    axes = tuple(sorted(nest.axes, key=lambda axis: axis[0] == vectors.axis))
    (total,), point = reduction.results, [variable(name) for name, _ in axes]
    *row_extents, columns = room_for(axes, nest)
    width = ceildiv(columns, vectors.lanes) * vectors.lanes
    insert_before(nest, sums := AllocOp.of(dtype_of(total.type), [*row_extents, width]))
    summing, copy = copy_up_to(nest, reduction)
    summing.block.add_op(StoreOp.of(copy.results[0], sums.result, point))
    erase_unused(summing.block)

    read_results_from([(sums.result, point)], nest, reduction)
    return [
        RegisterTile(summing, tile.is_remainder),
        *cut_to_tiles(nest, dict.fromkeys(rows, 1), costs),
    ]


def _ops_in_code(op: Operation, vectors: Vectors) -> int:
    """For one vector of the epilogue."""
    if isinstance(op, Reduction | ConstantOp):
        return 0
    if isinstance(op, Access):
        stride = lane_stride(op.offset, vectors.axis, vectors.lanes, extents_around(op))
        if stride in (0, 1):
            return 1
        return _TRANSPOSING_OPS if is_transposed(op, vectors) else 2 * vectors.lanes
    return _FUNCTION_OPS if is_expanded(op) else 1
