"""Reading an element of a constant from a rearranged copy, so that only the copy is stored."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....dialects import graph
from ....dialects.core.dtypes import DType
from ....dialects.core.ops import extents_around
from ....dialects.core.rewriting import insert_after, replace
from ....dialects.core.types import shaped
from ....dialects.index import ZERO, Conditions, Expr, names_in, relocate, simplify
from ....dialects.loop import LoadOp
from ....dialects.loop.cleanup import simplify_indices
from ....dialects.loop.scalar import Body, Value
from ....dialects.program import ConstantOp
from ..decompositions.arithmetic import bit_field

Move = graph.ReshapeOp | graph.TransposeOp | graph.PackOp | graph.PadOp | graph.BitcastOp


def moves_to(x: SSAValue) -> list[Move]:
    """The ops that have made it of another tensor and lost no element, from the first on."""
    op = x.owner
    if isinstance(op, graph.BitcastOp) and op.type.dtype.bits <= op.types()[0].dtype.bits:
        return []
    if isinstance(op, graph.PadOp) and any(int(each) < 0 for each in op.pads.data):
        return []
    return [*moves_to(op.inputs[0]), op] if isinstance(op, Move) else []


def can_relocate(load: LoadOp) -> bool:
    """A mask gives a whole word, so its fill must be the same for every type."""
    return repr(float(load.fill_value)) == "0.0" and shaped(load.source).dtype is not DType.bool


def load_after(load: LoadOp, indices: Sequence[Expr], moves: Sequence[Move]) -> None:
    """Replace the load with one of the last move's result. `indices` are in the first's operand."""
    first_bit, at = ZERO, list(indices)
    for op in moves:
        (source,) = op.types(1)
        match op:
            case graph.ReshapeOp():
                at = list(relocate(at, source.shape, op.type.shape))
            case graph.TransposeOp():
                at = [at[d] for d in op.order.data]
            case graph.PadOp():
                at = [index + before for index, before in zip(at, op.pads.data, strict=False)]
            case graph.PackOp():
                index, block = at[op.axis.data], op.block.data
                at[op.axis.data] = index // block
                at = [*(at[d] for d in op.order.data), index % block]
            case graph.BitcastOp():
                count = op.type.dtype.bits // source.dtype.bits
                first_bit += at[-1] % count * source.dtype.bits
                at[-1] //= count
    body, dtype, known = Body(before=load), shaped(load.source).dtype, extents_around(load)
    value = body.load(moves[-1].result, at, load.conditions, 0, load.bound)
    assert isinstance(value.ssa.owner, LoadOp)
    simplify_indices(value.ssa.owner, known)
    if moves[-1].type.dtype is not dtype:
        value = bit_field(value, small_index(load, simplify(first_bit, known)), dtype)
    replace(load, value.ssa)


def small_index(load: LoadOp, index: Expr, conditions: Conditions = ()) -> Value:
    """An index below 32 as an i32, or 0 where the conditions fail. Both may name what the load
    binds. Only a load can do so, and therefore such an index is looked up in a table."""
    body = Body(before=load)
    if not any(name.startswith("%") for name in names_in([index, *conditions])):
        value = body.index(index).cast(DType.i32)
        return value.like(0).where(body.predicate(conditions), value) if conditions else value
    source = load.source.owner
    assert isinstance(source, Operation)
    insert_after(source, table := ConstantOp.of(np.arange(32, dtype=np.int32)))
    return body.load(table.result, [index], conditions, 0, load.bound)
