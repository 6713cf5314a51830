from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ...dialects import simt
from ...dialects.core.attributes import AxesAttr
from ...dialects.core.ops import around, extents_around, indices_of, require
from ...dialects.core.rewriting import insert_before, replace
from ...dialects.core.types import shaped
from ...dialects.index import names_in, plain_conditions, variable
from ...dialects.loop import AllocOp, IfOp, LoadOp, NestOp, StoreOp
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.effects import writes
from ...dialects.program.schedule import Pack, Vectorize
from ...targets.descriptions.attribute import target_of
from ..loop.nests import nests_of, room_for
from .base import DevicePass
from .sharing import share_out


@dataclass(frozen=True)
class StageLocally(DevicePass):
    """Apply the `stage` directives inside loops of threads: the block copies what they will read.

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
            for nest in nests:
                phase = next((op for op in around(nest) if isinstance(op, simt.PhaseOp)), None)
                contraction = Contraction.of(nest)
                if phase and contraction and directive.loop in extents_around(nest):
                    source = contraction.operands[directive.operand].source
                    require(
                        source not in writes(kernel), f"{directive} names what the kernel writes"
                    )
                    copy = _stage(phase, contraction, directive.operand, vectorized)
                    share_out(copy, kernel, target_of(module))


def _stage(phase: simt.PhaseOp, product: Contraction, operand: int, last: set[str]) -> NestOp:
    load, outside = product.operands[operand], extents_around(phase)
    extents = extents_around(load)
    inside = [name for name in extents if name not in outside]
    branches = [op for op in around(load) if isinstance(op, IfOp) and phase.is_ancestor(op)]
    guards = [condition for op in branches for condition in op.kind.data]
    # Outside its loops' ranges the load may leave its buffer, so those become the copy's mask.
    used, mask = set(names_in(indices_of(load))), list(load.conditions)
    for name in reversed(inside):
        if name in used:
            own = [extents[name] - variable(name) - 1, *(c for c in guards if name in c.names)]
            mask, used = mask + own, used | names_in(own)
    summed = dict(product.reduction.axes)
    names = sorted(filter(used.__contains__, inside), key=lambda n: (n in last, n not in summed))
    shape = room_for(tuple((name, extents[name]) for name in names), load)
    axes, point = tuple(zip(names, shape, strict=True)), [variable(name) for name in names]

    tile = AllocOp.of(shaped(load.source).dtype, shape)
    conditions = plain_conditions(mask, outside | dict(axes))
    read = LoadOp.of(load.source, load.indices, conditions, load.fill)
    body = Block([read, StoreOp.of(read.result, tile.result, point)])
    insert_before(phase, tile, copy := NestOp(blocks=[body], over=AxesAttr(axes)))
    insert_before(load, staged := LoadOp.of(tile.result, point))
    replace(load, staged.result)
    return copy
