"""The rule for a product with few rows, whose operands both lie along the sum.

One token's queries meet a cache of keys in this way. Vectors along the keys would need a transposed
copy of them, which so few rows don't pay for.
"""

from __future__ import annotations

from .....dialects.program.schedule import Interleave, Schedule, Vectorize
from ....analysis.estimates import is_mostly_one
from ....analysis.strides import stride_estimate
from ...builder import ScheduleBuilder, even_piece
from ...description import KernelDescription
from ...knobs import Knobs


def cpu_dots(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """Vectors along the sum, for a tile of rows and columns that share their loads.
    For `y[m, n] = sum(k) a[m, k] * b[n, k]` with 3 rows:

        tile(n0, n, 126), tile(m0, m, 3), tile(n1, n, 3), parallel(n0),
        vectorize(k, 8), interleave(n, 3), interleave(m, 3)
    """
    contraction, costs, extents = kernel.contraction, kernel.costs, kernel.extents
    if contraction is None or len(contraction.reduction.axes) != 1 or not contraction.own_axes(1):
        return None
    ((summed, _),), lanes = contraction.reduction.axes, kernel.target.lanes(contraction.dtype)
    rows = [name for name in contraction.own_axes(0) if not is_mostly_one(extents[name])]
    columns = kernel.in_order(contraction.own_axes(1))[-1]
    if any(x.conditions or stride_estimate(x.offset, summed) != 1 for x in contraction.operands):
        return None
    if kernel.size(rows) > costs.max_rows_for_dots or kernel.size([summed]) < 2 * lanes:
        return None
    if kernel.size([columns]) < costs.min_columns_for_dots:
        return None

    builder = ScheduleBuilder(kernel)
    jammed = max(rows, key=builder.size, default=None)
    height = even_piece(builder.size(jammed), costs.dot_tile_side) if jammed else 1
    # Registers hold the sums, a vector of each column, and one of a row.
    width = min((kernel.target.registers - 2) // (height + 1), costs.dot_tile_side)
    for name in kernel.axes:
        if name != columns and name not in contraction.own_axes(0):
            builder.tile(name, 1)
    builder.tile(columns, costs.columns_in_dot_task // width * width)
    shared = len(builder.loops)
    for name in kernel.in_order(contraction.own_axes(0)):
        builder.tile(name, height if name == jammed else 1)
    builder.tile(columns, width)
    builder.parallelize(knobs, kernel.operations / lanes, shared)
    builder.add(Vectorize(summed, lanes), Interleave(columns, width))
    builder.add(*([Interleave(jammed, height)] if jammed else []))
    return builder.schedule()
