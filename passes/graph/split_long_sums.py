from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.ops import derive_from
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import replace
from ...dialects.core.types import TensorType
from ...dialects.graph import ComputeOp
from ...dialects.index import ceildiv, expr, product, variable
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.kinds import Combiner
from ...dialects.loop.roles import AxisRole, RoleAttr
from ...dialects.loop.scalar import Body
from ...dialects.program import MainOp
from ...targets.descriptions.costs import Costs, costs_of
from ..analysis.dataflow import ops_of
from ..analysis.estimates import is_mostly_one, size_estimate
from ..analysis.names import fresh
from ..analysis.strides import stride_estimate
from ..base import MainPass
from .computes import emit_compute
from .fusion.chains import members_of
from .online.copying import Copier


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
                _split(op, found, costs.sum_block)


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


def _split(op: ComputeOp, contraction: Contraction, size: int) -> None:
    ((name, length),), inner, body = contraction.reduction.axes, Body(), Body()
    block, role = fresh("b", set(contraction.extents)), op.role
    assert role is not None
    term = variable(block) * size + variable(name)
    # The last block may reach past the end. `tile` trims its reduction to this condition.
    products = Copier(inner, {name: term}, (length - term - 1,))(contraction.reduction.yielded[0])
    sums = Body().reduce(Combiner.ADD, ((name, expr(size)),), products)

    batch, blocks = contraction.batch_axes(), (block, ceildiv(length, size))
    axes = [axis for axis in op.axes if axis[0] in batch]
    axes += [blocks, *(axis for axis in op.axes if axis[0] not in batch)]
    type = TensorType.of(contraction.dtype, [extent for _, extent in axes])
    at, role = (
        tuple(variable(n) for n, _ in axes),
        RoleAttr.of(role.role, role.axes | {block: AxisRole.BATCH}),
    )
    partial = emit_compute(op, type, tuple(axes), at, sums, role=role)

    total = body.reduce(Combiner.ADD, (blocks,), Body().load(partial, at))
    value = Copier(body, {}, (), {contraction.reduction.result: total})(op.yielded[0])
    result = emit_compute(op, op.type, op.axes, op.at.data, value)
    for each in (partial, result):
        assert isinstance(each.owner, ComputeOp)
        derive_from(each.owner, op)
    replace(op, result)
