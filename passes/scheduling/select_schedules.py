from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.graph import ComputeOp
from ...dialects.program import Kernel
from ...dialects.program.schedule import Schedule
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.record import Target
from ..base import KernelPass
from .knobs import Knobs
from .rules import gpu
from .rules.contraction import schedule_contraction
from .rules.general import schedule_general, schedule_transform

CPU_RULES = (schedule_contraction, schedule_transform, schedule_general)
GPU_RULES = (gpu.schedule_rows, gpu.schedule_product, gpu.schedule_reduction, gpu.schedule_points)
"""The first rule that gives a schedule decides."""


@dataclass(frozen=True)
class SelectSchedules(KernelPass):
    """Give a schedule to each kernel that has none, from its shapes and the target record.

        stair.kernel @contract0(...) { ... }

    becomes

        stair.kernel @contract0(...) schedule [tile(m0, m, 6), tile(n0, n, 16), parallel(m0),
            vectorize(n, 8), interleave(n, 16), interleave(m, 6)] { ... }
    """

    name = "select-schedules"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        if kernel.schedule is None:
            kernel.schedule = schedule_for(kernel, target_of(module), Knobs())


def schedule_for(kernel: Kernel, target: Target, choices: Knobs) -> Schedule | None:
    stages = [op for op in kernel.block.ops if isinstance(op, ComputeOp)]
    for rule in (GPU_RULES if target.is_gpu else CPU_RULES) if stages else ():
        if (directives := rule(stages, target, choices)) is not None:
            return Schedule.of(directives)
    return None
