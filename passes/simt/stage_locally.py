from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import simt
from ...dialects.core.attributes import Axes
from ...dialects.core.ops import around, derive_from, extents_around, indices_of, require
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.types import shaped
from ...dialects.index import (
    Conditions,
    Expr,
    Extents,
    is_within,
    names_in,
    plain_conditions,
    variable,
)
from ...dialects.loop import IfOp, LoadOp, NestOp, ReduceOp
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.effects import writes
from ...dialects.program.schedule import Pack, Vectorize
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.record import Target
from ..loop.nests import nests_of, room_for
from ..loop.tiling.packing import stage
from .base import DevicePass
from .sharing import share_out


@dataclass(frozen=True)
class StageLocally(DevicePass):
    """Apply the `stage` directives in loops of threads: pack an operand into local memory.

    The copy has an axis for each variable that the operand's load uses, those of the threads among
    them. So a convolution's operand is unfolded on the way, padding and all, and no pass needs to
    know which region a block reads. With `stage(k0, 0)`,

        for k0 { phase { point m1 at ty { ... %a[m1 * 4 + m, k0 * 16 + k] ... } } }

    becomes

        for k0 {
          phase { all threads: %tile[k, m1, m] = %a[m1 * 4 + m, k0 * 16 + k] }
          phase { point m1 at ty { ... %tile[k, m1, m] ... } }
        }
    """

    name = "stage-locally"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        schedule, nests = kernel.take(Pack), nests_of(kernel)
        vectorized = {directive.axis for directive in schedule.all(Vectorize)}
        for directive in schedule.all(Pack):
            rewrite_ops(nests, [PackOperand(directive, kernel, target_of(module), vectorized)])


@dataclass(frozen=True)
class PackOperand(RewritePattern):
    """phase { ... a[i] ... } -> phase { tile[i] = a[i] }  phase { ... tile[i] ... }"""

    directive: Pack
    kernel: simt.KernelOp
    target: Target
    vectorized: set[str]
    tiles: set[SSAValue] = field(default_factory=set[SSAValue])
    """The copies that this directive has made."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NestOp, rewriter: PatternRewriter) -> None:
        phase = next((each for each in around(op) if isinstance(each, simt.PhaseOp)), None)
        contraction = Contraction.of(op)
        if not (phase and contraction and self.directive.loop in extents_around(op)):
            return
        load = contraction.operands[self.directive.operand]
        if load.source in self.tiles:
            return
        require(
            load.source not in writes(self.kernel), f"{self.directive} names what the kernel writes"
        )
        ops = contraction.staged(self.directive.operand)
        axes, mask = _region_read(ops, phase, contraction.reduction, self.vectorized)
        tile, copy = stage(ops, axes, [extent for _, extent in axes], mask)
        for each in copy.walk():
            derive_from(each, load, op)
        rewriter.insert([tile, copy], InsertPoint.before(phase))
        share_out(copy, self.kernel, self.target)
        self.tiles.add(tile.result)


def _region_read(
    ops: Sequence[Operation], phase: simt.PhaseOp, reduction: ReduceOp, last: set[str]
) -> tuple[Axes, Conditions]:
    """The axes over which the ops vary within the phase, and the mask for a copy over them.

    The reduction's axes come first and those in `last` last, which is the order of their reading.
    """
    load = ops[-1]
    outside, extents = extents_around(phase), extents_around(load)
    inside = [name for name in extents if name not in outside]
    branches = [op for op in around(load) if isinstance(op, IfOp) and phase.is_ancestor(op)]
    guards = [condition for op in branches for condition in op.kind.data]
    # Outside its loops' ranges the load may leave its buffer, so those become the copy's mask.
    used, mask = set(names_in(index for op in ops for index in indices_of(op))), list[Expr]()
    for name in reversed(inside):
        if name in used:
            own = [extents[name] - variable(name) - 1, *(c for c in guards if name in c.names)]
            mask, used = mask + own, used | names_in(own)
    summed = dict(reduction.axes)
    names = sorted(filter(used.__contains__, inside), key=lambda n: (n in last, n not in summed))
    shape = room_for(tuple((name, extents[name]) for name in names), load)
    axes = tuple(zip(names, shape, strict=True))
    known = outside | dict(axes)
    if all(_stays_inside(op, known) for op in ops if isinstance(op, LoadOp)):
        # What a thread does not need reaches no result, and packed weights have room for it.
        mask = [each for each in mask if not each.names.isdisjoint(summed)]
    return axes, plain_conditions(mask, known)


def _stays_inside(load: LoadOp, extents: Extents) -> bool:
    pairs = zip(load.indices, shaped(load.source).shape, strict=True)
    return not load.bound and all(is_within(index, dim, extents) for index, dim in pairs)
