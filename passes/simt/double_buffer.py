from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from ...dialects import simt
from ...dialects.core.attributes import WordAttr
from ...dialects.core.ops import around, derive_from
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import erase, insert_before, replace, substitute
from ...dialects.core.types import BufferType, shaped
from ...dialects.index import ZERO, Expr, product, variable
from ...dialects.loop import Access, ForOp, IfOp, LoadOp, NestOp, StoreOp
from ...dialects.loop.cleanup import erase_unused, simplify_indices
from ...dialects.loop.effects import reads, writes
from ...dialects.program.schedule import Schedule, Unroll
from ...dialects.simt.kinds import AddressSpace
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import costs_of
from .base import DevicePass
from .moving import accesses_of


@dataclass(frozen=True)
class DoubleBuffer(DevicePass):
    """Load the next tiles of the packed operands while the present ones are being multiplied.

    The loads go to registers, so nothing waits for them until the arithmetic is done. They are then
    stored to a second copy of the tile, which saves one of the two barriers in each iteration.

        for k0 { phase { tile[i] = a[k0, i] }  phase { use tile } }

    becomes

        phase { tile[0, i] = a[0, i] }
        for k0 {
          phase { next = a[k0 + 1, i];  use tile[k0 mod 2];  tile[(k0 + 1) mod 2, i] = next }
        }
    """

    name = "double-buffer"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        loops = [op for op in kernel.walk() if isinstance(op, ForOp)]
        limits = target_of(module).local_bytes, costs_of(module).max_prefetched_words
        if target_of(module).is_gpu:
            rewrite_ops(loops, [PipelinePacking(kernel, *limits)])


@dataclass(frozen=True)
class _Packing:
    """A phase in which all threads fill a tile: `for share { point { nest { ... } } }`."""

    loop: ForOp
    nest: NestOp
    tile: SSAValue

    @staticmethod
    def of(phase: Operation, outer: ForOp) -> _Packing | None:
        """Only the outer loop may use the tile, and it must not change what the tile is made of."""
        nests = [op for op in phase.walk() if isinstance(op, NestOp)]
        if len(nests) != 1 or nests[0].reductions() or len(writes(phase)) != 1:
            return None
        (tile,), (nest,) = writes(phase), nests
        *_, parent, loop, point = around(nest)
        is_shared = parent is phase and isinstance(point, simt.PointOp)
        is_local = simt.address_space(tile) == AddressSpace.LOCAL
        users = [use.operation for use in tile.uses]
        is_own = all(isinstance(op, Access) and outer.is_ancestor(op) for op in users)
        is_steady = writes(outer).isdisjoint(reads(phase))
        if not (is_shared and isinstance(loop, ForOp) and is_local and is_own and is_steady):
            return None
        return (
            None
            if product(n for _, n in loop.axes + nest.axes).names
            else _Packing(loop, nest, tile)
        )

    @property
    def loads(self) -> list[LoadOp]:
        """Those whose addresses depend on no other load."""
        return [load for load in self.nest.loads() if not load.bound]

    @property
    def words(self) -> int:
        """How many registers a thread needs for all that it loads."""
        return len(self.loads) * int(product(n for _, n in self.loop.axes + self.nest.axes))


@dataclass(frozen=True)
class PipelinePacking(RewritePattern):
    """for k { pack(k)  use } -> pack(0)  for k { load(k + 1)  use  store(k + 1) }"""

    kernel: simt.KernelOp
    local_bytes: int
    max_words: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        phases = [each for each in op.block.ops if isinstance(each, simt.PhaseOp)]
        if len(phases) < 2 or len(phases) < len(op.block.ops) or op.extent == 1:
            return
        *earlier, last = phases
        packings = [each for phase in earlier if (each := _Packing.of(phase, op))]
        tiles = {each.tile for each in packings}
        if len(tiles) < len(earlier) or tiles & writes(last):
            return
        more = sum(simt.bytes_of(BufferType.of(x.dtype, x.shape)) for x in map(shaped, tiles))
        if self.kernel.local_bytes() + more > self.local_bytes:
            return remark(op, f"{op.variable} is not double-buffered: local memory is too small")
        if sum(each.words for each in packings) > self.max_words:
            return remark(op, f"{op.variable} is not double-buffered: it needs too many registers")

        step = variable(op.variable)
        for each in packings:
            _make_two(each.tile, step % 2)
        first = [each.loop.clone() for each in packings]
        insert_before(op, start := simt.PhaseOp.of(_in_iteration(op, ZERO, first)))
        derive_from(start, *earlier)

        loads = [self._take_out_loads(each) for each in packings]
        loads_ahead = _in_iteration(op, step + 1, loads)
        insert_before(next(iter(last.body.block.ops)), loads_ahead)
        stores = [each.loop for each in packings]
        last.body.block.add_op(stores_ahead := _in_iteration(op, step + 1, stores))
        for phase in earlier:
            erase(phase)
        for each in (start, loads_ahead, stores_ahead):
            simplify_indices(each)

    def _take_out_loads(self, packing: _Packing) -> ForOp:
        """A copy of the packing loop that only loads, into private buffers. The original is left to
        decode and store what it finds there. Unrolling both lets the buffers be registers."""
        axes, copies = packing.loop.axes + packing.nest.axes, dict[SSAValue, SSAValue]()
        point, ahead = [variable(name) for name, _ in axes], packing.loop.clone(copies)
        nest = next(op for op in ahead.walk() if isinstance(op, NestOp))
        for store in nest.stores():
            erase(store)
        for load in packing.loads:
            type = BufferType.of(shaped(load.source).dtype, [extent for _, extent in axes])
            registers = simt.AllocOp(types=[type], kind=WordAttr(AddressSpace.PRIVATE))
            insert_before(next(iter(self.kernel.block.ops)), registers)
            nest.block.add_op(StoreOp.of(copies[load.result], registers.result, point))
            insert_before(load, held := LoadOp.of(registers.result, point))
            replace(load, held.result)
        erase_unused(nest.block)
        unroll = Unroll(ahead.variable, int(ahead.extent))
        self.kernel.schedule = Schedule.of([*self.kernel.take().data, unroll])
        return ahead


def _make_two(tile: SSAValue, which: Expr) -> None:
    for access in accesses_of(tile):
        access.indices = [which, *access.indices]
    type = shaped(tile)
    Rewriter.replace_value_with_new_type(tile, BufferType.of(type.dtype, [2, *type.shape]))


def _in_iteration(loop: ForOp, number: Expr, ops: Sequence[Operation]) -> IfOp:
    """The ops as they would be in that iteration of the loop, if it has one."""
    branch = IfOp.of((loop.extent - number - 1,))
    derive_from(branch, loop)
    for op in ops:
        if op.parent is not None:
            op.detach()
        substitute(op, {loop.variable: number})
        branch.then.block.add_op(op)
    return branch
