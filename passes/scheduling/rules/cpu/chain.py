"""The rule for a chain of layers, such as attention, which `fuse-tiles` has joined."""

from __future__ import annotations

from collections.abc import Sequence

from .....dialects.loop.roles import AxisRole, Role
from .....dialects.program.schedule import Directive, Interleave, Prefetch, Schedule, Vectorize
from ....analysis.halos import patch, with_halo
from ....analysis.rows import band_axis, common_rows
from ...description import KernelDescription
from ...knobs import Knobs
from ..chains import chain_schedule, is_chain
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
    if not is_chain(kernel):
        return None
    shared = common_rows(kernel.ops)
    rows = shared[kernel.root]
    if rows and with_halo(kernel.ops):
        kernel = kernel.varying(knobs, "band_share_of_l2", "min_patches")
        band = patch(kernel.ops, shared, kernel.target, kernel.costs)
        return chain_schedule(kernel, band, _one_op)
    if (axis := band_axis(kernel.root, rows)) is None:
        return None
    # Neighbouring bands read the same panels, so theirs is the innermost loop.
    band = {name: 1 for name in kernel.in_order(rows) if name != axis}
    band[axis] = knobs.pick("band_rows", kernel.costs.band_rows, (24, 48, 96, 192))
    rule = _in_a_block if kernel.root.has_role(Role.MERGE) else _one_op
    return chain_schedule(kernel, band, rule)


def _in_a_block(kernel: KernelDescription) -> Sequence[Directive]:
    """A prefetch would bring the next panel whole, of which a block of keys reads little."""
    return [each for each in _one_op(kernel) if not isinstance(each, Prefetch)]


def _one_op(kernel: KernelDescription) -> Sequence[Directive]:
    if kernel.has_role(Role.MERGE):
        return _merge(kernel)
    schedules = (rule(kernel, Knobs()) for rule in _RULES_FOR_ONE_OP)
    return next(each for each in schedules if each is not None).data


def _merge(kernel: KernelDescription) -> list[Directive]:
    """A row's vectors share its factor. A row's scalars get vectors along the rows."""
    columns, rows = (kernel.axes_with_role(role)[-1:] for role in (AxisRole.COLUMN, AxisRole.ROW))
    directives: list[Directive] = [Vectorize(name, kernel.lanes) for name in (*columns, *rows)]
    width = kernel.costs.partial_sums * kernel.lanes
    return [*directives, *(Interleave(name, width) for name in columns)]
