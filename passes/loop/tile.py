import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.loop import NestOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.program import Kernel
from ...dialects.program import schedule as directives
from ...targets.descriptions.attribute import has_target, target_of
from ..base import KernelPass
from .nests import index_names, nests_of
from .tiling.collapsing import collapse_axes
from .tiling.loops import Tiler
from .tiling.packing import divide_packing
from .tiling.placement import compute_at
from .tiling.trimming import trim_reductions
from .tiling.validation import check_schedule


@dataclass(frozen=True)
class Tile(KernelPass):
    """Make loops around smaller nests: apply `fuse`, `tile`, `stage` and `compute_at` directives.

    Neighbouring nests that have the same axis share its loop, and a buffer that only they use
    shrinks to what one iteration needs. Tiling a reduction's axis keeps partial results in a
    buffer, and places the epilogue after the loop. A reduction ends where a mask leaves it nothing
    more to combine. With `tile(i0, i, 6)`,

        loop.nest over [i: 20] { ... %x[i] ... }

    becomes

        loop.for [i0: 4] {
          loop.nest over [i: min(20 - i0 * 6, 6)] { ... %x[i0 * 6 + i] ... }
        }
    """

    name = "tile"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        nests = [op for op in kernel.block.ops if isinstance(op, NestOp)]
        check_schedule(kernel, nests)
        schedule = kernel.take(
            directives.Collapse, directives.Tile, directives.Pack, directives.ComputeAt
        )
        for directive in schedule.all(directives.Collapse):
            collapse_axes(nests, directive, has_target(module) and target_of(module).runs_on_host)
        packs, local_packs = divide_packing(schedule)
        if local_packs:
            kernel.schedule = directives.Schedule.of([*local_packs, *kernel.take().data])

        levels = schedule.all(directives.Tile)
        tiler = Tiler(packs, {each.axis for each in schedule.all(directives.Vectorize)})
        placed = {nests[each.producer]: each for each in schedule.all(directives.ComputeAt)}
        outer = _levels_before_placing(levels, placed.values(), nests)
        # The nests on either side of a placed producer share no loop, as it runs between them.
        runs = itertools.groupby(nests, placed.__contains__)
        groups = [list(neighbours) for is_placed, neighbours in runs if not is_placed]
        for neighbours in groups:
            tiler.tile(neighbours, outer)
        # Consumers are placed first, so that what they read is known when their producers are.
        for nest in filter(placed.__contains__, reversed(nests)):
            made = [level.loop for level in outer]
            loop = placed[nest].loop
            for copy in compute_at(nest, placed[nest], kernel):
                simplify_indices(copy)
                trim_reductions(copy)
                tiler.tile([copy], outer[made.index(loop) + 1 :] if loop in made else outer)
                groups.append([copy])
        for group in groups:
            for _, neighbours in itertools.groupby(group, lambda nest: nest.parent):
                tiler.tile(list(neighbours), levels[len(outer) :])
        if nests:
            simplify_indices(kernel)
        for nest in nests_of(kernel):
            trim_reductions(nest)


def _levels_before_placing(
    levels: list[directives.Tile], placed: Iterable[directives.ComputeAt], nests: list[NestOp]
) -> list[directives.Tile]:
    """The loops inside the last `compute_at` are best made later, since each blurs the bounds of
    what is read. But the loops of a reduction must be made together."""
    made, wanted = [level.loop for level in levels], {each.loop for each in placed}
    if not (wanted and wanted.issubset(made)):
        return levels
    outer = levels[: max(map(made.index, wanted)) + 1]
    for nest in nests:
        reduced = {name for each in nest.reductions() for name, _ in each.axes}
        if any(level.axis in reduced for level in outer):
            own = [number for number, level in enumerate(levels) if level.axis in index_names(nest)]
            outer = levels[: max(len(outer), own[-1] + 1)]
    return outer
