from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects import loop, simt
from ...dialects.core.attributes import WordAttr
from ...dialects.core.ops import require
from ...dialects.core.rewriting import erase, insert_before, replace
from ...dialects.core.types import BufferType
from ...dialects.index import is_symbol, variable
from ...dialects.program import mains_of
from ...targets.descriptions.attribute import target_of
from ..analysis.estimates import size_estimate
from ..loop.nests import room_for
from .base import DevicePass
from .moving import accesses_of, replicate_buffer

PRIVATE_BYTES = 512
"""About what a thread's registers hold."""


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
        ids = [variable(name) for name, count in reversed(kernel.thread_axes) if count != 1]
        allocs = [op for op in kernel.walk() if isinstance(op, loop.AllocOp)]
        for op in sorted(allocs, key=lambda op: size_estimate(op.result.type.size)):
            type, accesses = op.result.type, accesses_of(op.result)
            require(all(map(is_symbol, type.size.names)), "a buffer's size can't depend on a loop")
            own = BufferType.of(type.dtype, type.shape[len(ids) :])
            apart = all(list(access.indices[: len(ids)]) == ids for access in accesses)
            free = target_of(module).local_bytes - kernel.local_bytes()
            if apart and own.is_static and simt.bytes_of(own) <= PRIVATE_BYTES:
                for access in accesses:
                    access.indices = access.indices[len(ids) :]
                _place(op, kernel, "private", own)
            elif type.is_static and simt.bytes_of(type) <= free:
                _place(op, kernel, "local", type)
            else:
                _pass_from_outside(op, kernel, module)


def _place(op: loop.AllocOp, kernel: simt.KernelOp, kind: str, type: BufferType) -> None:
    placed = simt.AllocOp(types=[type], kind=WordAttr(kind))
    placed.result.name_hint = op.result.name_hint
    insert_before(next(op for op in kernel.block.ops if not isinstance(op, simt.AllocOp)), placed)
    replace(op, placed.result)


def _pass_from_outside(op: loop.AllocOp, kernel: simt.KernelOp, module: ModuleOp) -> None:
    blocks = kernel.block_axes[::-1]
    buffer = replicate_buffer(
        op.result, tuple(zip(dict(blocks), room_for(blocks, op), strict=True))
    )
    buffer.replace_all_uses_with(kernel.block.insert_arg(buffer.type, len(kernel.block.args)))
    erase(op)
    for main in mains_of(module):
        for launch in [each for each in main.walk() if isinstance(each, simt.LaunchOp)]:
            if launch.callee_name == kernel.symbol:
                alloc = loop.AllocOp(types=[buffer.type])
                insert_before(loop.outside_loops(launch), alloc)
                launch.operands = [*launch.operands, alloc.result]
