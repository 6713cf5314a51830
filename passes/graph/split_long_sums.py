from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.remarks import remark
from ...dialects.graph import ComputeOp
from ...dialects.index import product
from ...dialects.loop.contraction import Contraction
from ...dialects.program import MainOp
from ...targets.descriptions.costs import Costs, costs_of
from ..analysis.dataflow import ops_of
from ..analysis.estimates import is_mostly_one, size_estimate
from ..analysis.strides import stride_estimate
from ..base import MainPass
from .fusion.chains import members_of
from .partial_results import split_reduction


@dataclass(frozen=True)
class SplitLongSums(MainPass):
    """Cut the sum of a product with few rows and columns into blocks, which threads can share.

    One token's attention weighs a long cache of values in this way. Each block is then one run of
    memory, which a single thread reads. This is known as split-k, or flash decoding.

        y[m, d] = sum(n) p[m, n] * v[n, d]

    becomes

        u[b, m, d] = sum(j) p[m, b * 128 + j] * v[b * 128 + j, d];  y[m, d] = sum(b) u[b, m, d]
    """

    name = "split-long-sums"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        costs = costs_of(module)
        for op in ops_of(main, ComputeOp):
            found = Contraction.of(op)
            if found and not op.place and len(members_of(op)) == 1 and _gains(found, costs):
                remark(op, f"sums {costs.sum_block} terms at a time, so that threads can share it")
                outer = tuple(axis for axis in op.axes if axis[0] in found.batch_axes())
                inner = tuple(axis for axis in op.axes if axis not in outer)
                split_reduction(op, found.reduction.axes[0][0], costs.sum_block, outer, inner)


def _gains(contraction: Contraction, costs: Costs) -> bool:
    """Packed weights are left out, since threads share those by their panels."""
    summed, extents, role = contraction.reduction.axes, contraction.extents, contraction.op.role
    if len(summed) != 1 or contraction.reduction.operands or (role and role.packing):
        return False
    rows, columns = (contraction.own_axes(operand) for operand in (0, 1))
    if not columns or stride_estimate(contraction.operands[1].offset, columns[-1]) != 1:
        return False
    height = product(extents[name] for name in rows if not is_mostly_one(extents[name]))
    width, length = product(extents[name] for name in columns), summed[0][1]
    return (
        size_estimate(height) <= costs.max_rows_for_dots
        and not width.names
        and int(width) <= costs.max_columns_to_split_sum
        and bool(length.names or int(length) >= 4 * costs.sum_block)
    )
