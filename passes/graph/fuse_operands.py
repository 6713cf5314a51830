from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import erase
from ...dialects.graph import ComputeOp
from ...dialects.index import product
from ...dialects.loop import LoadOp
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.roles import AxisRole
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ..analysis.dataflow import ops_of
from ..analysis.estimates import size_estimate
from ..analysis.strides import axes_of
from ..base import MainPass
from .fusion.inline_producer import axes_at, inline, why_not_inlinable
from .fusion.measures import is_anchor


@dataclass(frozen=True)
class FuseOperands(MainPass):
    """Let a product that may have few rows convert, scale or repeat its second operand as it reads.

    That operand is a cache of keys or values. For one token, a converted copy would take longer to
    make than the product does. With many rows, the copy that packs the operand does the work.

        r[h, n, d] = cast(v[h floordiv 3, n, d]);  y[h, m, d] = sum(n) p[h, m, n] * r[h, n, d]

    becomes

        y[h, m, d] = sum(n) p[h, m, n] * cast(v[h floordiv 3, n, d])
    """

    name = "fuse-operands"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, costs = target_of(module), costs_of(module)
        for op in ops_of(main, ComputeOp):
            while (contraction := Contraction.of(op)) and _may_have_few_rows(contraction, costs):
                load, role = contraction.operands[1], op.role
                producer = load.source.owner
                if not (
                    isinstance(producer, ComputeOp) and _is_light(producer, contraction, costs)
                ):
                    break
                if why_not_inlinable(producer, op, load, target):
                    break
                remark(producer, "is computed by the product that reads it")
                inline(producer, op, load)
                op.role = role
                erase(producer)


def _may_have_few_rows(contraction: Contraction, costs: Costs) -> bool:
    """Not if the second operand grows with the rows, as in an attention that has no cache."""
    op, extents = contraction.op, contraction.extents
    if op.axes_with_role(AxisRole.SLIDING, AxisRole.TAP) or (op.role and op.role.packing):
        return False
    rows = [extents[name] for name in contraction.own_axes(0)]
    read = [extents[name] for name in extents.keys() & axes_of(contraction.operands[1])]
    known = size_estimate(product(extent for extent in rows if not extent.names))
    is_apart = not any(extent.names and extent in read for extent in rows)
    return bool(contraction.own_axes(1)) and is_apart and known <= costs.max_rows_for_dots


def _is_light(producer: ComputeOp, contraction: Contraction, costs: Costs) -> bool:
    """Whether it is a load and a few plain ops, for this product alone. Only the axes of the batch
    may be divided on the way, since those change seldom."""
    load, loads = contraction.operands[1], list(producer.loads())
    if is_anchor(producer) or not producer.is_plain or not producer.result.has_one_use():
        return False
    ops = [x for x in producer.block.ops if not isinstance(x, LoadOp | arith.ConstantOp)][:-1]
    ops += (x for x in contraction.staged(1) if not isinstance(x, LoadOp | arith.ConstantOp))
    if len(ops) > costs.max_operand_ops or any(x.dialect_name() == "math" for x in ops):
        return False
    if len(loads) != 1 or loads[0].bound or loads[0].conditions or load.conditions:
        return False
    offset = loads[0].offset.substitute(axes_at(producer, load))
    inner = axes_of(load).difference(contraction.batch_axes())
    return all(offset.stride(name) not in (None, 0) for name in inner)
