from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.attributes import AxesAttr
from ...dialects.core.ops import around, require
from ...dialects.core.rewriting import erase, insert_before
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
        require_independent(kernel, names + [directive.loop for directive in schedule.all(Bind)])
        blocks = schedule.bound(threads=False)
        if blocks and target_of(module).max_threads:
            blocks = {}
        chains: list[list[ForOp]] = []
        for loop in [op for op in kernel.walk() if isinstance(op, ForOp)]:
            if loop.variable not in names and loop.variable not in blocks:
                continue
            if not (chains and chains[-1][0].is_ancestor(loop)):
                if not any(isinstance(op, ParallelOp) for op in (*around(loop), *loop.walk())):
                    chains.append([loop])
            elif joins(loop, chains[-1]):
                chains[-1].append(loop)
            else:
                require(
                    loop.variable in blocks,
                    f"the loop {loop.variable} can't be parallel together with "
                    f"{chains[-1][-1].variable}: it must be all that that loop holds, and its "
                    "extent may not depend on it",
                )
        for chain in chains:
            axes = AxesAttr(tuple(loop.axes[0] for loop in chain))
            insert_before(chain[0], ParallelOp(blocks=[chain[-1].body.detach_block(0)], over=axes))
            erase(chain[0])
