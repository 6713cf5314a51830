from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.patterns import rewrite_ops
from ...dialects.graph import ComputeOp
from ...dialects.program import MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import ops_of
from ..analysis.kernel_limits import target_or_any
from ..base import MainPass
from .fusion.absorb_epilogue import AbsorbEpilogue
from .fusion.inline_producer import InlineProducer
from .fusion.rows import group_rows
from .fusion.split_axes import SplitDividedAxis


@dataclass(frozen=True)
class Fuse(MainPass):
    """Join computes, so that fewer tensors go through memory.

    1. Elementwise and movement ops are inlined into one another.
    2. A reduction absorbs the op that reads each of its results once: bias, activation, residual
       and a change of shape become its epilogue.
    3. What is left of the movement ops is inlined into the reductions that read it.
    4. A row's reductions and their users are marked to share a kernel, as in softmax.
    5. An axis that reshapes have left divided by a symbol is split in two.

    In short, with `y[i] = ...` for a compute,

        s[i] = sum(k) a[i, k] * b[k];  t[i] = s[i] + bias[i];  y[i] = max(t[i], 0)

    becomes

        y[i] = max((sum(k) a[i, k] * b[k]) + bias[i], 0)
    """

    name = "fuse"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, costs = target_or_any(module), costs_of(module)
        # Consumers go first, so that the arms of a diamond have met when its top is considered.
        rewrite_ops(
            ops_of(main, ComputeOp)[::-1], [InlineProducer(target, costs, into_reductions=False)]
        )
        rewrite_ops(ops_of(main, ComputeOp), [AbsorbEpilogue(target, costs)])
        rewrite_ops(
            ops_of(main, ComputeOp)[::-1], [InlineProducer(target, costs, into_reductions=True)]
        )
        group_rows(main, target, costs)
        rewrite_ops(ops_of(main, ComputeOp), [SplitDividedAxis(target)])
