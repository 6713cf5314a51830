"""Nests that share a loop: when they may, and how the buffers between them shrink."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects.core.ops import require
from ....dialects.core.types import BufferType, shaped
from ....dialects.index import expr, variable
from ....dialects.loop import Access, AllocOp, ForOp, NestOp
from ....dialects.program.schedule import Tile
from ..nests import index_names


def buffers_between(nests: Sequence[NestOp], level: Tile) -> dict[SSAValue, int]:
    """Check that the nests may share the level's loop.

    Gives the buffers that one of them writes, another reads and nothing else uses, each with the
    dimension that the tiled axis indexes.
    """
    extents = {dict(nest.axes)[level.axis] for nest in nests}
    require(len(extents) == 1, f"{level} can't be shared: the axis has several extents")
    dims: dict[SSAValue, int] = {}
    for buffer in dict.fromkeys(store.target for nest in nests for store in nest.stores()):
        by_nest = [
            [op for op in nest.walk() if isinstance(op, Access) and op.memory is buffer]
            for nest in nests
        ]
        if sum(map(bool, by_nest)) == 1:
            continue
        accesses = [access for each in by_nest for access in each]
        other_axes = index_names(nests[0]) - {level.axis}
        # Iterations keep apart if, in some dimension, every access has the tiled axis as its index.
        aligned = [
            dim
            for dim, indices in enumerate(zip(*(op.indices for op in accesses), strict=True))
            if len(set(indices)) == 1 and indices[0].stride(level.axis) == 1
            if indices[0].names.isdisjoint(other_axes)
        ]
        require(
            aligned,
            f"{level} can't be shared: an iteration would read what another one writes; place the "
            "producer with compute_at",
        )
        if len(accesses) == buffer.uses.get_length():
            dims[buffer] = aligned[0]
    return dims


def shrink_into(loop: ForOp, buffer: SSAValue, dim: int, size: int) -> None:
    """Move a buffer into the loop, with room along `dim` for the `size` points of one iteration."""
    alloc = buffer.owner
    accesses = [use.operation for use in buffer.uses if isinstance(use.operation, Access)]
    start = variable(loop.variable) * size
    if not isinstance(alloc, AllocOp) or (accesses[0].indices[dim] - start).variable is None:
        return
    for access in accesses:
        access.indices = [i - start if d == dim else i for d, i in enumerate(access.indices)]
    shape = [expr(size) if d == dim else n for d, n in enumerate(shaped(buffer).shape)]
    Rewriter.replace_value_with_new_type(buffer, BufferType.of(shaped(buffer).dtype, shape))
    alloc.detach()
    Rewriter.insert_op(alloc, InsertPoint.at_start(loop.block))
