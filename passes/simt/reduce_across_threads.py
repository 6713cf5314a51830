from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.core.ops import extents_around, require
from ...dialects.core.rewriting import insert_before, substitute
from ...dialects.core.types import dtype_of
from ...dialects.index import ceildiv, expr, simplify, variable
from ...dialects.loop import AllocOp, ForOp, NestOp, Reduction, StoreOp, YieldOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.combiners import counted_once
from ...dialects.loop.scalar import Body
from ...dialects.program import Kernel
from ...dialects.program.schedule import Spread
from ...targets.descriptions.costs import costs_of
from ..base import KernelPass
from ..loop.nests import copy_up_to, move_into, nests_of, room_for, set_extent


@dataclass(frozen=True)
class ReduceAcrossThreads(KernelPass):
    """Apply a schedule's `spread` directives: split a reduction between the iterations of a loop.

    Neighbouring iterations read neighbouring elements. Their results are combined in rounds, as a
    tree. Once the loop is bound to threads, this is a workgroup reduction. With `spread(t, r, 64)`,

        y = sum(r: 1000) x[r]

    becomes

        for t: 64   a[t] = sum(r: (1063 - t) floordiv 64) x[r * 64 + t]
        for t: 8    b[t] = sum(r: 8) a[r * 8 + t]
        y = sum(r: 8) b[r]
    """

    name = "reduce-across-threads"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        for directive in kernel.take(Spread).all(Spread):
            costs = costs_of(module)
            counts = [directive.count]
            while counts[-1] > costs.max_last_fan_in:
                counts.append(-(-counts[-1] // costs.reduction_fan_in))
            for nest in nests_of(kernel):
                for reduction in [r for r in nest.reductions() if directive.axis in dict(r.axes)]:
                    require(reduction.parent is nest.block, f"{directive} names a nested reduction")
                    for count in counts:
                        _split(nest, reduction, directive, count)


def _split(nest: NestOp, reduction: Reduction, directive: Spread, count: int) -> None:
    """Compute `count` partial results before the nest, and leave the reduction to combine them."""
    part, axis = variable(directive.loop), variable(directive.axis)
    point = [variable(name) for name, _ in nest.axes]
    shape = [expr(count), *room_for(nest.axes, nest)]
    allocs = [AllocOp.of(dtype_of(type), shape) for type in reduction.result_types]
    insert_before(nest, *allocs, loop := ForOp.of(directive.loop, expr(count)))
    loop.location = reduction.location

    partial, share = copy_up_to(nest, reduction)
    move_into(loop.block, [partial])
    if counted_once(share):
        share.operands = list[SSAValue]()
    for op in share.block.ops:
        substitute(op, {directive.axis: axis * count + part})
    extent = ceildiv(dict(share.axes)[directive.axis] - part, count)
    set_extent(share, directive.axis, simplify(extent, extents_around(share)))
    for result, alloc in zip(share.results, allocs, strict=True):
        partial.block.add_op(StoreOp.of(result, alloc.result, [part, *point]))
    erase_unused(partial.block)

    body = Body()
    body.insert(YieldOp([body.load(alloc.result, [axis, *point]).ssa for alloc in allocs]))
    reduction.forget_role()
    reduction.body.erase_block(0)
    reduction.body.add_block(body.block)
    reduction.axes = ((directive.axis, expr(count)),)
    erase_unused(nest.block)
