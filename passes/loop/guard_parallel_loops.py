from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ...dialects.core.attributes import ConditionsAttr
from ...dialects.core.ops import extents_around
from ...dialects.index import ONE, Expr, Extents, expr, simplify, simplify_conditions
from ...dialects.loop import LetOp, ParallelOp, Scope
from ...dialects.program import Kernel
from ...targets.descriptions.costs import costs_of
from ..analysis.bounds import symbolic_bound
from ..base import KernelPass


@dataclass(frozen=True)
class GuardParallelLoops(KernelPass):
    """Leave a parallel loop to the calling thread in the runs in which it has little work.

    A loop over a symbolic size is made parallel since that size may be large. When it is small,
    handing out the iterations and waiting for the other threads takes longer than the loop itself.

        loop.parallel over [i: ?n] { ... 16 ops ... }
    becomes
        loop.parallel over [i: ?n] when 8192 <= ?n * 16 { ... }
    """

    name = "guard-parallel-loops"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        least = costs_of(module).min_shared_ops
        for op in kernel.walk():
            if isinstance(op, ParallelOp) and op.when is None:
                known = extents_around(op)
                if (work := _most_ops_of_loop(op, [], known)) is not None:
                    conditions = simplify_conditions([work - least], known)
                    op.when = ConditionsAttr(conditions) if conditions else None


def _most_ops_of_loop(loop: Scope, inner: list[str], known: Extents) -> Expr | None:
    """A bound on the ops that it runs, which is free of the variables `inner`, if one is found."""
    iterations = ONE
    for _, extent in () if isinstance(loop, LetOp) else loop.axes:
        if (most := symbolic_bound(extent, inner, known, upper=True)) is None:
            return None
        iterations *= simplify(most, known)
    own = dict(loop.axes)
    each = _most_ops(loop.block, [*inner, *own], {**known, **own})
    return None if each is None else iterations * each


def _most_ops(block: Block, inner: list[str], known: Extents) -> Expr | None:
    total = expr(len(block.ops))
    for op in block.ops:
        if isinstance(op, Scope):
            parts = [_most_ops_of_loop(op, inner, known)]
        else:
            parts = [_most_ops(region.block, inner, known) for region in op.regions]
        for part in parts:
            if part is None:
                return None
            total += part
    return total
