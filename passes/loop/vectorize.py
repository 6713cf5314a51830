from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.core.ops import extents_around, require
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import is_heard, remark
from ...dialects.loop import Access, ForOp, LoadOp, NestOp
from ...dialects.program import Kernel, KernelOp
from ...dialects.program import schedule as directives
from ...dialects.program.schedule import Schedule
from ...targets.descriptions.attribute import has_target, target_of
from ...targets.descriptions.costs import Costs, costs_of
from ..analysis.strides import lane_stride
from ..base import KernelPass
from .nests import index_names, nests_of
from .register_tiles.epilogues import with_rolled_epilogue
from .register_tiles.interior import with_interior
from .register_tiles.points import Vectors, axes_used
from .register_tiles.remainders import cut_to_tiles
from .register_tiles.replication import replicate

MAX_COPIES = 1024
"""The most copies of its body that a register tile may have, and the most lanes of a vector."""


@dataclass(frozen=True)
class Vectorize(KernelPass):
    """Apply a schedule's `vectorize` and `interleave` directives: turn nests into vector code.

    A nest is cut down to register tiles, with a version for each remainder. Sums of products
    become multiply-adds, tails are masked, and a reduction along the vectors' own axis ends by
    combining the lanes. A contraction's long epilogue gets a loop over the rows, so that it is not
    copied for each. Rows that would be stored lane by lane, each just after the last, are
    transposed in their registers. With `vectorize(i, 8)`,

        loop.nest over [i: 20] { %v = loop.load %x[i] : f32 ... }

    becomes

        loop.for [i_step: 2] along i { %v = loop.load %x[i_step * 8 + lane] : vector<8xf32> ... }
        %v = loop.load %x[lane + 16] if lane <= 3 : vector<8xf32> ...
    """

    name = "vectorize"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        if is_heard():
            _remark_on_explicit_loops(kernel)
        if nests := nests_of(kernel):
            schedule = kernel.take(directives.Vectorize, directives.Interleave)
            max_lanes = (has_target(module) and target_of(module).max_lanes) or MAX_COPIES
            is_on_cpu = isinstance(kernel, KernelOp)
            rewrite_ops(nests, [VectorizeNest(schedule, max_lanes, costs_of(module), is_on_cpu)])


@dataclass(frozen=True)
class VectorizeNest(RewritePattern):
    """nest [i: 16] { f(i) } -> for [i_step: 2] { f(i_step * 8 + lane) }

    A nest follows the first `vectorize` directive that names one of its axes.
    """

    schedule: Schedule
    max_lanes: int
    costs: Costs
    is_on_cpu: bool = False
    """In a device's kernel every buffer already has its place, and vectors can't be shuffled."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NestOp, rewriter: PatternRewriter) -> None:
        names, own = index_names(op), dict(op.axes)
        counts = {each.axis: each.count for each in self.schedule.all(directives.Interleave)}
        wanted = self.schedule.all(directives.Vectorize)
        directive = next((each for each in wanted if each.axis in names), None)
        if is_heard():
            _remark_on_nest(op, directive, wanted)
        if directive is None and counts.keys().isdisjoint(own):
            return
        vectors, sizes = None, {name: counts.get(name, 1) for name in own}
        if directive is not None:
            count = -(-counts.get(directive.axis, 1) // directive.lanes)
            vectors = Vectors(directive.axis, directive.lanes, count)
            if directive.axis in own:  # its loop goes innermost
                del sizes[directive.axis]
                sizes[directive.axis] = count * directive.lanes
        self._check_size(sizes, vectors)
        tiles = cut_to_tiles(op, sizes, self.costs, vectors)
        if vectors is not None and self.is_on_cpu:
            tiles = [
                part for each in tiles for part in with_rolled_epilogue(each, vectors, self.costs)
            ]
        for tile in [version for each in tiles for version in with_interior(each, vectors)]:
            replicate(tile, vectors, can_shuffle=self.is_on_cpu)
            rewriter.erase(tile.nest)

    def _check_size(self, sizes: dict[str, int], vectors: Vectors | None) -> None:
        copies = vectors.count if vectors else 1
        for name, size in sizes.items():
            copies *= 1 if vectors and name == vectors.axis else size
        if vectors is not None:
            wanted = f"vectors along {vectors.axis} have {vectors.lanes} lanes"
            require(vectors.lanes <= self.max_lanes, f"{wanted}; the limit is {self.max_lanes}")
        require(
            copies <= MAX_COPIES,
            f"interleaving {', '.join(sizes)} takes {copies} copies; the limit is {MAX_COPIES}",
        )


def _remark_on_nest(
    nest: NestOp, directive: directives.Vectorize | None, wanted: list[directives.Vectorize]
) -> None:
    subject = f"the nest over {nest.over.text()}"
    if directive is None and not wanted:
        remark(nest, f"{subject} is not vectorised: the schedule has no vectorize directive")
    elif directive is None:
        axes = " or ".join(each.axis for each in wanted)
        remark(nest, f"{subject} is not vectorised: it has no axis {axes}")
    else:
        remark(nest, f"{subject} is vectorised along {directive.axis}, by {directive.lanes} lanes")
        used = axes_used(nest)
        for access in (op for op in nest.walk() if isinstance(op, Access)):
            if any(directive.axis in used.get(value, ()) for value in access.bound):
                reason = f"one of its indices is a value that varies with {directive.axis}"
                _remark_on_gather(access, reason)
                continue
            known = extents_around(access)
            stride = lane_stride(access.offset, directive.axis, directive.lanes, known)
            if stride is None:
                _remark_on_gather(access, f"it has no constant stride along {directive.axis}")
            elif stride not in (0, 1):
                _remark_on_gather(access, f"its stride along {directive.axis} is {stride}, not 1")


def _remark_on_gather(access: Access, reason: str) -> None:
    verb, kind = ("load of", "gather") if isinstance(access, LoadOp) else ("store to", "scatter")
    name = f"%{access.memory.name_hint}" if access.memory.name_hint else "a buffer"
    remark(access, f"the {verb} {name} is a {kind}: {reason}")


def _remark_on_explicit_loops(kernel: Kernel) -> None:
    for loop in (op for op in kernel.walk() if isinstance(op, ForOp)):
        accesses = [op for op in loop.block.ops if isinstance(op, Access)]
        if accesses and not any(op.lanes for op in accesses):
            reason = "it is an explicit loop, and only the axes of a structured op can be"
            remark(loop, f"the loop {loop.variable} is not vectorised: {reason}")
