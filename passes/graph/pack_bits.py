from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.attributes import IndicesAttr, IntsAttr, NumberAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import derive_from
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import insert_after
from ...dialects.core.types import TensorType, shaped
from ...dialects.index import ZERO, ceildiv
from ...dialects.program import MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import constant_values, graph_ops, loads_of
from ..analysis.kernel_limits import target_or_any
from ..base import MainPass
from .weights.relocation import Move, can_relocate, load_after


@dataclass(frozen=True)
class PackBits(MainPass):
    """Let the elements of a constant share the smallest unit of memory that the target can address.

    Otherwise each element of 4 bits would take a byte, and on the web each narrow one takes a word.
    In packed weights, neighbours along the sum share a unit, so that a vector is still one load.

        %p = graph.pack %q axis 1 block 16 order [1, 0] : u4[2, 64, 16]
        ... loop.load %p[i, k, j]

    becomes, with %bytes : u8[2, 32, 16],

        ... (%bytes[i, k floordiv 2, j] >> k mod 2 * 4) & 15
    """

    name = "pack-bits"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants, least = constant_values(main), costs_of(module).min_narrow_elements
        unit = DType.i32 if target_or_any(module).word_bytes else DType.u8
        for op in [op for op in graph_ops(main) if op.results and op.results[0] in constants]:
            type, loads = shaped(op.results[0]), loads_of(op.results[0])
            shares = type.dtype.bits < unit.bits and unit.bits % type.dtype.bits == 0
            if shares and int(type.size) >= least and loads and all(map(can_relocate, loads)):
                remark(
                    op,
                    f"is stored with {unit.bits // type.dtype.bits} elements in each {unit.name}",
                )
                moves = _packed(op, unit)
                for load in loads:
                    load_after(load, load.indices, moves)


def _packed(op: Operation, unit: DType) -> list[Move]:
    """The ops that pack its result, inserted after it."""
    moves: list[Move] = []

    def add(move: Move) -> SSAValue:
        insert_after(moves[-1] if moves else op, move)
        derive_from(move, op)
        moves.append(move)
        return move.result

    x = op.results[0]
    (dtype, shape), count = shaped(x).data, unit.bits // shaped(x).dtype.bits
    rank = len(shape)
    axis = rank - 1 - (isinstance(op, graph.PackOp) and shape[-2] != 1)
    units = ceildiv(shape[axis], count)
    if missing := int(units * count - shape[axis]):
        pads = tuple(ZERO + missing * (d == rank + axis) for d in range(2 * rank))
        x = add(graph.PadOp.of(x, pads=IndicesAttr(pads), fill=NumberAttr.of(0)))
    before, after = shape[:axis], shape[axis + 1 :]
    if after:
        x = add(graph.ReshapeOp.of(x, type=TensorType.of(dtype, [*before, units, count, *after])))
        x = add(graph.TransposeOp.of(x, order=IntsAttr((*range(rank - 1), rank, rank - 1))))
    add(graph.BitcastOp.of(x, type=TensorType.of(unit, ())))
    return moves
