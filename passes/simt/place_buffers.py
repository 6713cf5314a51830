from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import loop, simt
from ...dialects.core.attributes import WordAttr
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import emit_before
from ...dialects.core.types import BufferType
from ...dialects.index import variable
from ...dialects.program import mains_of
from ...dialects.simt.kinds import AddressSpace
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import costs_of
from ..analysis.estimates import size_estimate
from ..checks.buffers import require_invariant_size
from ..loop.nests import room_for
from .base import DevicePass
from .moving import accesses_of, replicate_buffer


@dataclass(frozen=True)
class PlaceBuffers(DevicePass):
    """Choose the memory for each `loop.alloc` of a `simt.kernel`, which is one for each block.

    It is private if it is small and each thread keeps to its own part, and local if it fits there.
    Otherwise the launch passes a buffer in global memory with a part for each block.

        %sums = loop.alloc : buffer f32[16, 16, 4, 4]      ... %sums[ty, tx, m, n] ...

    becomes

        %sums = simt.alloc private : buffer f32[4, 4]      ... %sums[m, n] ...
    """

    name = "place-buffers"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        if not (allocs := [op for op in kernel.walk() if isinstance(op, loop.AllocOp)]):
            return
        for op in allocs:
            require_invariant_size(op)
        patterns = [
            PlaceInPrivateMemory(kernel, costs_of(module).max_private_bytes),
            PlaceInLocalMemory(kernel, target_of(module).local_bytes),
            PlaceInGlobalMemory(kernel, module),
        ]
        # The smallest come first, so that as many as possible fit in local memory.
        allocs.sort(key=lambda op: size_estimate(op.result.type.size))
        rewrite_ops(allocs, patterns)


@dataclass(frozen=True)
class PlaceInPrivateMemory(RewritePattern):
    """%t = loop.alloc [16, 4] ... %t[tx, i] -> %t = simt.alloc private [4] ... %t[i]"""

    kernel: simt.KernelOp
    max_bytes: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AllocOp, rewriter: PatternRewriter) -> None:
        ids = [variable(name) for name, count in reversed(self.kernel.thread_axes) if count != 1]
        type, accesses = op.result.type, accesses_of(op.result)
        own = BufferType.of(type.dtype, type.shape[len(ids) :])
        is_unshared = all(list(access.indices[: len(ids)]) == ids for access in accesses)
        if is_unshared and own.is_static and simt.bytes_of(own) <= self.max_bytes:
            for access in accesses:
                access.indices = access.indices[len(ids) :]
            _place(op, self.kernel, AddressSpace.PRIVATE, own, rewriter)


@dataclass(frozen=True)
class PlaceInLocalMemory(RewritePattern):
    """%t = loop.alloc [16, 4] -> %t = simt.alloc local [16, 4]"""

    kernel: simt.KernelOp
    capacity: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AllocOp, rewriter: PatternRewriter) -> None:
        type, free = op.result.type, self.capacity - self.kernel.local_bytes()
        if type.is_static and simt.bytes_of(type) <= free:
            _place(op, self.kernel, AddressSpace.LOCAL, type, rewriter)
        else:
            remark(op, f"{type.text()} is not sure to fit the {free} free bytes of local memory")


@dataclass(frozen=True)
class PlaceInGlobalMemory(RewritePattern):
    """kernel() { %t = loop.alloc [999] ... %t[i] } -> kernel(%t: [blocks, 999]) { ... %t[bx, i] }

    Each launch allocates the new argument.
    """

    kernel: simt.KernelOp
    module: ModuleOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AllocOp, rewriter: PatternRewriter) -> None:
        blocks, body = self.kernel.block_axes[::-1], self.kernel.block
        ids = tuple(zip(dict(blocks), room_for(blocks, op), strict=True))
        type = replicate_buffer(op.result, ids).type
        for launch in (each for main in mains_of(self.module) for each in list(main.walk())):
            if isinstance(launch, simt.LaunchOp) and launch.callee_name == self.kernel.symbol:
                # Not through the rewriter, which would offer the host's buffer to these patterns.
                buffer = emit_before(loop.outside_loops(launch), loop.AllocOp(types=[type]), op)
                launch.operands = [*launch.operands, buffer]
        rewriter.replace(op, [], [body.insert_arg(type, len(body.args))])


def _place(
    op: loop.AllocOp,
    kernel: simt.KernelOp,
    space: AddressSpace,
    type: BufferType,
    rewriter: PatternRewriter,
) -> None:
    """A `simt.alloc` stands at the top of its kernel."""
    first = next(each for each in kernel.block.ops if not isinstance(each, simt.AllocOp))
    placed = simt.AllocOp(types=[type], kind=WordAttr(space))
    rewriter.insert(placed, InsertPoint.before(first))
    rewriter.replace(op, [], [placed.result])
