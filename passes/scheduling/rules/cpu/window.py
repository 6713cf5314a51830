"""The rule for a sliding window that is no matrix product: a pooling or a depthwise convolution."""

from __future__ import annotations

from .....dialects.loop.roles import AxisRole
from .....dialects.program.schedule import Interleave, Schedule
from ...builder import even_piece
from ...description import KernelDescription
from ...knobs import Knobs
from .vector_loops import VectorLoops


def cpu_window(kernel: KernelDescription, knobs: Knobs) -> Schedule | None:
    """Neighbouring windows are unrolled and jammed: they share loads, and their sums hide each
    other's latency. For `y[h, w, c] = max(r, s) x[h + r, w + s, c]`:

        tile(h0, h, 1), tile(w0, w, 8), parallel(h0), parallel(w0),
        vectorize(c, 8), interleave(w, 8), unroll(s, 3), unroll(r, 3)
    """
    if not (sliding := kernel.axes_with_role(AxisRole.SLIDING)):
        return None
    loops = VectorLoops(kernel, knobs)
    sliding = [name for name in loops.outer if name in sliding]
    if not (loops.along and sliding):
        return None
    builder, registers = loops.builder, kernel.target.registers
    sums = max(int(registers * kernel.costs.window_share_of_registers), 1)
    if kernel.target.needs_factors_in_registers:  # those are a row of pixels, and a few weights
        sums = min(sums, max(registers - kernel.costs.window_spare_registers, 2) // 2)
    if not loops.inner:  # each sum ends by combining its lanes, so fewer are worth their code
        sums = min(sums, kernel.costs.partial_sums)
    if builder.is_symbolic(sliding[-1]):
        sums = min(sums, kernel.costs.max_symbolic_windows)
    across = knobs.pick("across", 1 if loops.gathers_terms() else sums, range(1, registers))
    down = knobs.pick("down", 1, (1, 2, 3, 4) if len(sliding) > 1 else (1,))
    counts = dict.fromkeys(loops.outer, 1)
    for name, most in zip(reversed(sliding), (across, down), strict=False):
        counts[name] = even_piece(builder.size(name), most)

    if (vectors := knobs.pick("block_vectors", 0, (0, 2, 4, 8, 16))) and loops.inner:
        builder.tile(loops.inner, vectors * loops.lanes)
    for name, count in counts.items():
        builder.tile(name, count)
    return loops.finish(*(Interleave(name, counts[name]) for name in sliding if counts[name] > 1))
