"""The rule for a chain of layers, such as attention, which `fuse-tiles` has joined."""

from __future__ import annotations

from dataclasses import replace

from .....dialects.core.rewriting import substitute
from .....dialects.graph import ComputeOp
from .....dialects.index import ZERO, minimum
from .....dialects.loop.roles import Role
from .....dialects.program.schedule import ComputeAt, Directive, Parallel, Schedule, Tile
from ....analysis.names import fresh
from ....analysis.rows import RowNames, band_axis, common_rows
from ...description import KernelDescription
from ...knobs import Knobs
from .contraction import cpu_contraction
from .points import cpu_points
from .transform import cpu_transform
from .window import cpu_window

_RULES_FOR_ONE_OP = (cpu_contraction, cpu_transform, cpu_window, cpu_points)


def cpu_chain(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """A task takes a band of the last op's rows through all ops. Each is scheduled as if it were
    alone with so few rows. For `s[i, j] = sum(k) ...`, and `y[m, n] = sum(r) s[m, r] * ...`:

        tile(m_band, m, 48), parallel(m_band), compute_at(m_band, 0),
        tile(i0, i, 6), tile(j0, j, 16), vectorize(j, 8), ...
        tile(m0, m, 6), tile(n0, n, 16), vectorize(n, 8), ...
    """
    root, scopes = kernel.root, [each for op in kernel.ops for each in (op, *op.reductions())]
    shares_names = sum(len(each.axes) for each in scopes) != len(kernel.extents)
    if len(kernel.ops) == 1 or shares_names or not root.has_role(Role.CONTRACTION, Role.TRANSFORM):
        return None
    rows = common_rows(kernel.ops)
    if (axis := band_axis(root, rows[root])) is None:
        return None
    height = knobs.pick("band_rows", kernel.costs.band_rows, (24, 48, 96, 192))
    # Neighbouring bands read the same panels, so theirs is the innermost loop.
    sizes = {name: 1 for name in kernel.in_order(rows[root]) if name != axis}
    sizes[axis] = height

    taken = set(kernel.extents)
    loops = [Tile(fresh(f"{name}_band", taken), name, size) for name, size in sizes.items()]
    placed = [ComputeAt(loops[-1].loop, number) for number in range(len(kernel.ops) - 1)]
    directives: list[Directive] = [*loops, *(Parallel(each.loop) for each in loops), *placed]
    for op in kernel.ops:
        shown = _on_one_band(op, rows[op], sizes)
        alone = replace(kernel, ops=[shown], is_inner=True, taken=taken)
        schedules = (rule(alone, Knobs()) for rule in _RULES_FOR_ONE_OP)
        directives += next(each for each in schedules if each is not None).data
        shown.drop_all_references()
    return Schedule.of(directives)


def _on_one_band(op: ComputeOp, rows: RowNames, sizes: dict[str, int]) -> ComputeOp:
    """A copy of the op with the extents that it will have inside the loops."""
    shown, limits = op.clone(), {own: sizes[row] for own, row in rows.items()}
    substitute(shown, {name: ZERO for name, size in limits.items() if size == 1})
    shown.axes = tuple(
        (name, minimum(extent, limits[name]) if name in limits else extent)
        for name, extent in op.axes
        if limits.get(name) != 1
    )
    return shown
