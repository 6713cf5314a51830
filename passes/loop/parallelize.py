from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.core.attributes import AxesAttr
from ...dialects.core.errors import Error
from ...dialects.core.ops import around
from ...dialects.core.patterns import rewrite_ops
from ...dialects.loop import ForOp, ParallelOp
from ...dialects.program import Kernel
from ...dialects.program.schedule import Bind, Parallel
from ...targets.descriptions.attribute import target_of
from ..base import KernelPass
from .nests import joins, require_independent


@dataclass(frozen=True)
class Parallelize(KernelPass):
    """Apply a schedule's `parallel` directives. Loops that nest directly become one space of tasks.

    On a target without blocks, a loop that is bound to them is parallel too.
    With `parallel(i0), parallel(j0)`,

        loop.for [i0: 4] { loop.for [j0: 3] { ... } }

    becomes

        loop.parallel over [i0: 4, j0: 3] { ... }
    """

    name = "parallelize"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        schedule = kernel.take(Parallel)
        names = [directive.loop for directive in schedule.all(Parallel)]
        bound = [directive.loop for directive in schedule.all(Bind)]
        require_independent(kernel, names + bound, schedule.bound(threads=True).keys())
        blocks = schedule.bound(threads=False)
        if blocks and target_of(module).max_threads:
            blocks = {}
        if wanted := {*names, *blocks}:
            loops = [op for op in kernel.walk() if isinstance(op, ForOp) and op.variable in wanted]
            rewrite_ops(loops, [MakeParallel(wanted, optional=set(blocks))])


@dataclass(frozen=True)
class MakeParallel(RewritePattern):
    """for i { for j { ... } } -> parallel over [i, j] { ... }"""

    wanted: set[str]
    optional: set[str]
    """Those of the wanted loops that may stay serial if they can't join the loop around them."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        inside = list(op.body.walk())
        nested = any(isinstance(each, ParallelOp) for each in (*around(op), *inside))
        if op.variable not in self.wanted or nested:
            return
        chain = [op]
        for loop in inside:
            if not isinstance(loop, ForOp) or loop.variable not in self.wanted:
                continue
            if joins(loop, chain):
                chain.append(loop)
            elif loop.variable not in self.optional:
                raise Error(
                    f"the loop {loop.variable} can't be parallel together with "
                    f"{chain[-1].variable}: it must be the only op in that loop, and its extent "
                    "may not depend on that loop's variable"
                )
        axes = AxesAttr(tuple(loop.axes[0] for loop in chain))
        rewriter.replace(op, ParallelOp(blocks=[chain[-1].body.detach_block(0)], over=axes))
