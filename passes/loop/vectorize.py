from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.ops import require
from ...dialects.program import Kernel
from ...dialects.program import schedule as directives
from ...targets.descriptions.attribute import has_target, target_of
from ..base import KernelPass
from .nests import index_names, nests_of
from .remainders import cut_to_tiles
from .replication import Vectors, replicate

MAX_COPIES = 1024


@dataclass(frozen=True)
class Vectorize(KernelPass):
    """Apply a schedule's `vectorize` and `interleave` directives: turn nests into vector code.

    A nest is cut down to register tiles, with a version for each remainder. Sums of products
    become multiply-adds, tails are masked, and a reduction along the vectors' own axis ends by
    combining the lanes. With `vectorize(i, 8)`,

        loop.nest over [i: 20] { %v = loop.load %x[i] : f32 ... }

    becomes

        loop.for [i_step: 2] { %v = loop.load %x[i_step * 8 + lane] : vector<8xf32> ... }
        %v = loop.load %x[lane + 16] if lane <= 3 : vector<8xf32> ...
    """

    name = "vectorize"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        nests = nests_of(kernel)
        if not nests:
            return
        schedule = kernel.take(directives.Vectorize, directives.Interleave)
        counts = {
            directive.axis: directive.count for directive in schedule.all(directives.Interleave)
        }
        max_lanes = (has_target(module) and target_of(module).max_lanes) or MAX_COPIES
        for nest in nests:
            names, own = index_names(nest), dict(nest.axes)
            directive = next(
                (e for e in schedule.all(directives.Vectorize) if e.axis in names), None
            )
            if directive is None and counts.keys().isdisjoint(own):
                continue
            vectors = None
            sizes = {name: counts.get(name, 1) for name in own}
            if directive is not None:
                count = -(-counts.get(directive.axis, 1) // directive.lanes)
                vectors = Vectors(directive.axis, directive.lanes, count)
                if directive.axis in own:  # its loop goes innermost
                    del sizes[directive.axis]
                    sizes[directive.axis] = count * directive.lanes
            _check_size(sizes, vectors, max_lanes)
            for tile in cut_to_tiles(nest, sizes):
                replicate(tile, vectors)


def _check_size(sizes: dict[str, int], vectors: Vectors | None, max_lanes: int) -> None:
    copies = vectors.count if vectors else 1
    for name, size in sizes.items():
        copies *= 1 if vectors and name == vectors.axis else size
    if vectors is not None:
        wanted = f"vectors along {vectors.axis} have {vectors.lanes} lanes"
        require(vectors.lanes <= max_lanes, f"{wanted}; the limit is {max_lanes}")
    require(
        copies <= MAX_COPIES,
        f"interleaving {', '.join(sizes)} takes {copies} copies; the limit is {MAX_COPIES}",
    )
