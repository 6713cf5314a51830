from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.dtypes import Array, DType
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import insert_after
from ...dialects.core.types import TensorType
from ...dialects.program import ConstantOp, MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import ops_of
from ..base import MainPass

_Move = graph.ReshapeOp | graph.TransposeOp | graph.ConcatOp
_TESTED_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class NarrowExactWeights(MainPass):
    """Say that float32 weights are bfloat16, if that is what all their values are.

    Most language models are trained in bfloat16, and exporters widen their weights, or the scales
    of their 4-bit weights. `keep-weights-narrow` then stores half the bytes, and no value changes.

        %w = stair.constant "w" : f32[64, 64]

    is read as

        %narrow = graph.cast %w : bf16[64, 64]
        %wide = graph.cast %narrow : f32[64, 64]

    A model's weights are all alike in this, so the pass stops at the first that has more bits. It
    starts with the smallest, and so costs other models next to nothing.
    """

    name = "narrow-exact-weights"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        least = costs_of(module).min_narrow_elements
        floats = (op for op in ops_of(main, ConstantOp) if op.result.type.dtype is DType.f32)
        large = (op for op in floats if int(op.result.type.size) >= least)
        for op in sorted(large, key=lambda op: int(op.result.type.size)):
            if not _is_packed(op.result):
                continue
            if not _fits(op.array()):
                return
            remark(op, "has only values of bfloat16, and is stored so")
            uses, shape = list(op.result.uses), op.result.type.shape
            narrow = graph.CastOp.of(op.result, type=TensorType.of(DType.bf16, shape))
            wide = graph.CastOp.of(narrow.result, type=TensorType.of(DType.f32, shape))
            insert_after(op, narrow)
            insert_after(narrow, wide)
            for use in uses:
                use.operation.operands[use.index] = wide.result


def _is_packed(x: SSAValue) -> bool:
    """Whether its elements, as they are, become a product's packed weights."""
    users = [use.operation for use in x.uses]
    return any(
        isinstance(op, graph.PackOp) or (isinstance(op, _Move) and _is_packed(op.result))
        for op in users
    )


def _fits(array: Array) -> bool:
    """A bfloat16 is the high half of a float32."""
    bits = array.reshape(-1).view(np.uint32)
    pieces = (bits[i : i + _TESTED_AT_ONCE] for i in range(0, bits.size, _TESTED_AT_ONCE))
    return not any(np.bitwise_or.reduce(piece) & 0xFFFF for piece in pieces)
