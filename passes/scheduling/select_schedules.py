from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.remarks import remark
from ...dialects.graph.compute import ComputeOp
from ...dialects.program import Kernel
from ...dialects.program.schedule import Schedule
from ...targets.descriptions.record import Target
from ..analysis.estimates import estimates_of
from ..base import KernelPass
from .description import KernelDescription
from .knobs import Knobs
from .rules.cpu.chain import cpu_chain
from .rules.cpu.contraction import cpu_contraction
from .rules.cpu.dots import cpu_dots
from .rules.cpu.points import cpu_points
from .rules.cpu.rows import cpu_rows
from .rules.cpu.transform import cpu_transform
from .rules.cpu.transposition import cpu_transposition
from .rules.cpu.window import cpu_window
from .rules.gpu.chain import gpu_chain
from .rules.gpu.contraction import gpu_contraction
from .rules.gpu.matrix import gpu_matrix
from .rules.gpu.points import gpu_points
from .rules.gpu.reduction import gpu_reduction
from .rules.gpu.rows import gpu_rows
from .rules.gpu.transposition import gpu_transposition

Rule = Callable[[KernelDescription, Knobs], Schedule | None]
"""It gives a kernel's schedule, or None to leave the kernel to the next rule."""

# The rule for rows takes every other kernel with several ops, so later ones see only single ops.
CPU_RULES: Sequence[Rule] = (
    cpu_chain,
    cpu_rows,
    cpu_dots,
    cpu_contraction,
    cpu_transform,
    cpu_window,
    cpu_transposition,
    cpu_points,
)
GPU_RULES: Sequence[Rule] = (
    gpu_chain,
    gpu_rows,
    gpu_matrix,
    gpu_contraction,
    gpu_reduction,
    gpu_transposition,
    gpu_points,
)


@dataclass(frozen=True)
class SelectSchedules(KernelPass):
    """Give each kernel that has no schedule the one from the first rule that applies.

        stair.kernel @contract0(...) { ... }

    becomes

        stair.kernel @contract0(...) schedule [tile(m0, m, 6), tile(n0, n, 16), parallel(m0),
            vectorize(n, 8), interleave(n, 16), interleave(m, 6)] { ... }

    To put a rule of your own first, subclass the pass and override `rules`.
    """

    name = "select-schedules"

    def rules(self, target: Target) -> Sequence[Rule]:
        return GPU_RULES if target.is_gpu else CPU_RULES

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        if kernel.schedule is not None:
            remark(kernel, f"@{kernel.symbol} keeps the schedule that it has")
        elif chosen := self.choose(kernel, module, Knobs()):
            rule, kernel.schedule = chosen
            for op in kernel.block.ops:
                if isinstance(op, ComputeOp) and op.role is None and op.reductions():
                    remark(op, "this reduction has no role, so the rules take it for a map")
            remark(kernel, f"the rule {rule.__name__} chose the schedule of @{kernel.symbol}")
        else:
            remark(kernel, f"no rule applies to @{kernel.symbol}, so it has no schedule")

    def choose(
        self, kernel: Kernel, module: ModuleOp, knobs: Knobs
    ) -> tuple[Rule, Schedule] | None:
        """The first rule that applies, and its schedule."""
        if description := KernelDescription.of(kernel, module):
            for rule in self.rules(description.target):
                if (schedule := rule(description, knobs)) is not None:
                    return rule, schedule
        return None


def schedule_for(kernel: Kernel, module: ModuleOp, knobs: Knobs) -> Schedule | None:
    """What Stair's own rules write with the knobs in this position."""
    with estimates_of(module):
        chosen = SelectSchedules().choose(kernel, module, knobs)
    return chosen[1] if chosen else None
