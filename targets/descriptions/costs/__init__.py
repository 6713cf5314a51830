"""The numbers that heuristics use: one record for each kind of processor.

A target's record holds facts about the hardware. A cost record holds judgements, each with its
reason. Nothing but speed depends on them.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ..attribute import has_target, target_of
from .graph import GraphCosts
from .loops import LoopCosts
from .scheduling import SchedulingCosts
from .threads import ThreadCosts


@dataclass(frozen=True)
class Costs(GraphCosts, SchedulingCosts, LoopCosts, ThreadCosts):
    """The fields are grouped, in the other files of this folder, by the passes that read them."""


CPU_COSTS = Costs()
GPU_COSTS = Costs()


def costs_of(module: ModuleOp) -> Costs:
    """A module without a target counts as one for a CPU."""
    return GPU_COSTS if has_target(module) and target_of(module).is_gpu else CPU_COSTS
