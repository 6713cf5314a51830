from __future__ import annotations

import math
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import erase
from ...dialects.graph import ComputeOp
from ...dialects.index import product
from ...dialects.loop import CastOp, LoadOp
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.roles import AxisRole
from ...dialects.loop.scalar import number_of
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import ops_of
from ..analysis.estimates import size_estimate
from ..analysis.strides import axes_of
from ..base import MainPass
from ..scheduling.rules.gpu.tiling import Product
from .fusion.chains import members_of
from .fusion.inline_producer import axes_at, inline, why_not_inlinable
from .fusion.measures import is_anchor


@dataclass(frozen=True)
class FuseOperands(MainPass):
    """Let a product that may have few rows convert, scale or repeat its second operand as it reads.

    That operand is a cache of keys or values. For one token, a converted copy would take longer to
    make than the product does. With many rows, the copy that packs the operand does the work.
    A GPU packs tiles of both operands anyway, so there each such copy is a needless launch.

        r[h, n, d] = cast(v[h floordiv 3, n, d]);  y[h, m, d] = sum(n) p[h, m, n] * r[h, n, d]

    becomes

        y[h, m, d] = sum(n) p[h, m, n] * cast(v[h floordiv 3, n, d])
    """

    name = "fuse-operands"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, costs = target_of(module), costs_of(module)
        for op in ops_of(main, ComputeOp):
            for operand in _operands_to_fuse(op, target, costs):
                while _fuse(op, operand, target, costs):
                    pass


def _operands_to_fuse(op: ComputeOp, target: Target, costs: Costs) -> tuple[int, ...]:
    """A layer with weights has chosen the layouts of its operands, and keeps the copies."""
    contraction = Contraction.of(op)
    if contraction is None or op.axes_with_role(AxisRole.SLIDING, AxisRole.TAP):
        return ()
    if (op.role and op.role.packing) or not (target.runs_on_host or target.is_gpu):
        return ()
    if target.is_gpu and Product.of(contraction, costs):
        return (0, 1)
    return (1,) if _may_have_few_rows(contraction, costs) else ()


def _fuse(op: ComputeOp, operand: int, target: Target, costs: Costs) -> bool:
    contraction, role = Contraction.of(op), op.role
    assert contraction is not None
    load = contraction.operands[operand]
    producer = load.source.owner
    if not (isinstance(producer, ComputeOp) and _is_light(producer, contraction, operand, costs)):
        return False
    if why_not_inlinable(producer, op, load, target):
        return False
    remark(producer, "is computed by the product that reads it")
    inline(producer, op, load)
    op.role = role
    erase(producer)
    return True


def _may_have_few_rows(contraction: Contraction, costs: Costs) -> bool:
    """Not if the second operand grows with the rows, as in an attention that has no cache."""
    extents = contraction.extents
    rows = [extents[name] for name in contraction.own_axes(0)]
    read = [extents[name] for name in extents.keys() & axes_of(contraction.operands[1])]
    known = size_estimate(product(extent for extent in rows if not extent.names))
    is_apart = not any(extent.names and extent in read for extent in rows)
    return bool(contraction.own_axes(1)) and is_apart and known <= costs.max_rows_for_dots


def _is_light(producer: ComputeOp, contraction: Contraction, operand: int, costs: Costs) -> bool:
    """Whether it is a load and a few plain ops, for this product alone. Only the axes of the batch
    may be divided on the way, since those change seldom."""
    load, loads = contraction.operands[operand], list(producer.loads())
    if is_anchor(producer) or not producer.is_plain or not producer.result.has_one_use():
        return False
    if len(members_of(producer)) > 1:  # it ends a kernel of rows, and would break that up
        return False
    ops = [x for x in producer.block.ops if not isinstance(x, LoadOp | arith.ConstantOp)][:-1]
    ops += (x for x in contraction.staged(operand) if not isinstance(x, LoadOp | arith.ConstantOp))
    if len(ops) > costs.max_operand_ops or not all(map(_keeps_zero, ops)):
        return False
    if len(loads) != 1 or loads[0].bound or loads[0].conditions or load.conditions:
        return False
    offset = loads[0].offset.substitute(axes_at(producer, load))
    inner = axes_of(load).difference(contraction.batch_axes())
    return all(offset.stride(name) not in (None, 0) for name in inner)


def _keeps_zero(op: Operation) -> bool:
    """Whether a 0 stays one. Later passes pad a sum by masking the loads of its operands, and
    `1 / x` would turn that padding into infinities."""
    numbers = [number_of(each) for each in op.operands]
    if isinstance(op, arith.MulfOp | arith.MuliOp):
        return all(math.isfinite(each) for each in numbers if each is not None)
    if isinstance(op, arith.DivfOp):
        return abs(numbers[1] or 0) > 0
    is_shift = isinstance(op, arith.ShLIOp) and numbers[1] is not None
    return is_shift or isinstance(op, CastOp | arith.NegfOp)
