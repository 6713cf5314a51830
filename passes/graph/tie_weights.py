from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph
from ...dialects.core.attributes import IntsAttr
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import emit_before, replace
from ...dialects.program import ConstantOp, MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import move_before, ops_of
from ..base import MainPass

_COMPARED_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class TieWeights(MainPass):
    """Find a gather's table among the other weights, where an exporter has written it again.

    A language model's last layer often has the transpose of its embeddings. `share-weights` can
    store them once only if they are one tensor.

        %table = stair.constant "embeddings" : f32[32000, 64]
        %head = stair.constant "head" : f32[64, 32000]

    becomes, if their elements are the same,

        %table = graph.transpose %head order [1, 0] : f32[32000, 64]
    """

    name = "tie-weights"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        least = costs_of(module).min_shared_elements
        constants = [op for op in main.block.ops if isinstance(op, ConstantOp)]
        gathered = {op.inputs[0] for op in ops_of(main, graph.GatherOp)}
        types = {op: op.result.type for op in constants if len(op.result.type.shape) == 2}
        tables = [op for op in types if op.result in gathered and int(types[op].size) >= least]
        for table in tables:
            for other in (op for op in types if op.result not in gathered):
                if order := next((x for x in ((0, 1), (1, 0)) if _is_same(table, other, x)), None):
                    remark(table, "has the same elements as another weight")
                    move_before(table, other.result)
                    moved = graph.TransposeOp.of(other.result, order=IntsAttr(order))
                    replace(table, emit_before(table, moved))
                    break


def _is_same(table: ConstantOp, other: ConstantOp, order: tuple[int, int]) -> bool:
    """Bit by bit, and a few rows at a time, which stay in the cache as they are transposed."""
    (dtype, shape), type = table.result.type.data, other.result.type
    if (dtype, shape) != (type.dtype, tuple(type.shape[d] for d in order)):
        return False
    x, y = (op.array().view(f"u{dtype.size}") for op in (table, other))
    y, rows = y.transpose(order), max(_COMPARED_AT_ONCE // x.shape[1], 1)
    return all(np.array_equal(x[i : i + rows], y[i : i + rows]) for i in range(0, len(x), rows))
