from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from ...dialects.core.attributes import AxesAttr
from ...dialects.core.ops import extents_around, require
from ...dialects.core.rewriting import insert_after, insert_before, replace, substitute
from ...dialects.core.types import dtype_of
from ...dialects.index import ceildiv, expr, simplify, variable
from ...dialects.loop import AllocOp, ForOp, LoadOp, NestOp, ReduceOp, StoreOp, YieldOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.program import Kernel
from ...dialects.program.schedule import Spread
from ..base import KernelPass
from ..loop.nests import move_into, nests_of, only_reduction, room_for, set_extent

FAN_IN = 8
"""How many partial results a thread combines in one round. Each round costs a barrier."""


@dataclass(frozen=True)
class ReduceAcrossThreads(KernelPass):
    """Apply a schedule's `spread` directives: divide a reduction between the turns of a new loop.

    Neighbouring turns read neighbouring elements. Their results are combined in rounds, as a tree.
    Once the loop is bound to threads, this is a workgroup reduction. With `spread(t, r, 64)`,

        y = sum(r: 1000) x[r]

    becomes

        for t: 64   a[t] = sum(r: (1063 - t) floordiv 64) x[r * 64 + t]
        for t: 8    b[t] = sum(r: 8) a[r * 8 + t]
        y = sum(r: 8) b[r]
    """

    name = "reduce-across-threads"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        for directive in kernel.take(Spread).all(Spread):
            for nest in nests_of(kernel):
                for reduction in [r for r in nest.reductions() if directive.axis in dict(r.axes)]:
                    require(reduction.parent is nest.block, f"{directive} names a nested reduction")
                    count = directive.count
                    reduction = _spread(nest, reduction, directive, count)
                    while count > 2 * FAN_IN:
                        count = -(-count // FAN_IN)
                        reduction = _spread(nest, reduction, directive, count)


def _spread(nest: NestOp, reduction: ReduceOp, directive: Spread, count: int) -> ReduceOp:
    """Gives the reduction of the partial results, which takes the old one's place."""
    turn, axis = variable(directive.loop), variable(directive.axis)
    point = [variable(name) for name, _ in nest.axes]
    results = AllocOp.of(dtype_of(reduction.result.type), [expr(count), *room_for(nest.axes, nest)])
    insert_before(nest, results, loop := ForOp.of(directive.loop, expr(count)))

    partial, own = only_reduction(nest, reduction)
    move_into(loop.block, [partial])
    own.operands = list[SSAValue]()
    for op in own.block.ops:
        substitute(op, {directive.axis: axis * count + turn})
    share = ceildiv(dict(own.axes)[directive.axis] - turn, count)
    set_extent(own, directive.axis, simplify(share, extents_around(own)))
    insert_after(own, StoreOp.of(own.result, results.result, [turn, *point]))
    erase_unused(partial.block)

    load = LoadOp.of(results.result, [axis, *point])
    combined = ReduceOp(
        reduction.operands,
        reduction.result_types,
        [Block([load, YieldOp([load.result])])],
        kind=reduction.kind,
        over=AxesAttr(((directive.axis, expr(count)),)),
    )
    insert_before(reduction, combined)
    replace(reduction, combined.result)
    nest.role = None  # what is left only combines the partial results
    erase_unused(nest.block)
    return combined
