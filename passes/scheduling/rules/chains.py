"""What the rules for a chain of layers share: the loops over bands, and each op inside them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ....dialects.core.rewriting import substitute
from ....dialects.graph import ComputeOp
from ....dialects.index import ZERO, Expr
from ....dialects.loop.roles import AxisRole, Role
from ....dialects.program.schedule import ComputeAt, Directive, Parallel, Schedule, Tile
from ...analysis.names import fresh
from ...analysis.rows import extents_in_a_band
from ...loop.tiling.trimming import trim_reductions
from ..description import KernelDescription

RuleForOneOp = Callable[[KernelDescription], Iterable[Directive]]


def is_chain(kernel: KernelDescription) -> bool:
    """Directives find their op by its axes, so no two ops may share a name."""
    scopes = [each for op in kernel.ops for each in (op, *op.reductions())]
    shares_names = sum(len(each.axes) for each in scopes) != len(kernel.extents)
    ends_well = kernel.root.has_role(Role.CONTRACTION, Role.TRANSFORM, Role.WINDOW, Role.MERGE)
    return len(kernel.ops) > 1 and ends_well and not shares_names


def chain_schedule(
    kernel: KernelDescription, band: Mapping[str, int], rule: RuleForOneOp
) -> Schedule:
    """`band` has its size along some axes of the last op, outermost first. All other ops are
    computed at the innermost loop, which is that over the blocks if the last op merges some."""
    root, taken = kernel.root, set(kernel.extents)
    loops = [Tile(fresh(f"{name}_band", taken), name, size) for name, size in band.items()]
    shared = [Parallel(each.loop) for each in loops]
    blocks = root.axes_with_role(AxisRole.REDUCTION) if root.has_role(Role.MERGE) else []
    loops += [Tile(fresh(f"{name}_block", taken), name, 1) for name in blocks]
    placed = [ComputeAt(loops[-1].loop, number) for number in range(len(kernel.ops) - 1)]

    directives: list[Directive] = [*loops, *shared, *placed]
    extents = extents_in_a_band(kernel.ops, {each.axis: each.step for each in loops})
    for op in kernel.ops:
        shown = _with_extents(op, extents[op])
        directives += rule(replace(kernel, ops=[shown], is_inner=True, taken=taken))
        shown.drop_all_references()
    return Schedule.of(directives)


def _with_extents(op: ComputeOp, extents: Mapping[str, Expr]) -> ComputeOp:
    """A copy of the op as it will be inside the loops, without the axes that are used up."""
    shown, gone = op.clone(), {name for name, _ in op.axes if extents[name] == 1}
    substitute(shown, dict.fromkeys(gone, ZERO))
    shown.axes = tuple((name, extents[name]) for name, _ in op.axes if name not in gone)
    trim_reductions(shown)
    return shown
