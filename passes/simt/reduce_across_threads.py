from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.ops import extents_around, require
from ...dialects.core.rewriting import insert_before
from ...dialects.core.types import dtype_of
from ...dialects.index import expr, variable
from ...dialects.loop import AllocOp, ForOp, NestOp, Reduction
from ...dialects.program import Kernel
from ...dialects.program.schedule import Spread
from ...targets.descriptions.costs import costs_of
from ..base import KernelPass
from ..loop.nests import move_into, nests_of, room_for
from .partial_results import combine_from, partial_nest, take_part, tree_levels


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
            for nest in nests_of(kernel):
                for reduction in [r for r in nest.reductions() if directive.axis in dict(r.axes)]:
                    require(reduction.parent is nest.block, f"{directive} names a nested reduction")
                    for count in tree_levels(directive.count, costs_of(module)):
                        _split(nest, reduction, directive, count)


def _split(nest: NestOp, reduction: Reduction, directive: Spread, count: int) -> None:
    """Compute `count` partial results before the nest, and leave the reduction to combine them."""
    part, axis = variable(directive.loop), variable(directive.axis)
    point = [variable(name) for name, _ in nest.axes]
    shape = [expr(count), *room_for(nest.axes, nest)]
    allocs = [AllocOp.of(dtype_of(type), shape) for type in reduction.result_types]
    insert_before(nest, *allocs, loop := ForOp.of(directive.loop, expr(count)))
    loop.location = reduction.location

    buffers = [alloc.result for alloc in allocs]
    partial, share = partial_nest(nest, reduction, (buffers, [part, *point]))
    move_into(loop.block, [partial])
    take_part(share, directive.axis, part, count, extents_around(share))
    combine_from((buffers, [axis, *point]), nest, reduction, directive.axis, count)
