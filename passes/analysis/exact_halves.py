"""Proving that an f32 has only values of a half type. A model in one is computed in f32, and
rounded after each of its nodes, so that is what most of its tensors are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import arith, math
from xdsl.ir import SSAValue

from ...dialects import graph, loop
from ...dialects.core.dtypes import Array, DType
from ...dialects.core.types import shaped
from ...dialects.loop.floats import narrow_bits
from ...dialects.loop.kinds import Combiner
from ...dialects.loop.scalar import number_of
from ...dialects.program import ConstantOp

_PICKS = (arith.MaximumfOp, arith.MinimumfOp, arith.NegfOp, math.AbsFOp)
"""These give the size of one of their operands."""

_MOVES = (graph.ReshapeOp, graph.TransposeOp, graph.BroadcastOp, graph.ConcatOp, graph.PackOp)
_TESTED_AT_ONCE = 1 << 16


def are_exact(values: Sequence[SSAValue], dtype: DType) -> bool:
    """Whether these scalars or tensors of f32 can be converted to the type and back unchanged."""
    waiting, seen, constants = list(values), set[SSAValue](), list[ConstantOp]()
    while waiting:
        if (value := waiting.pop()) in seen:
            continue
        seen.add(value)
        if isinstance(value.owner, ConstantOp):
            constants.append(value.owner)
        elif (sources := _sources(value, dtype)) is None:
            return False
        else:
            waiting += sources
    # Weights are read last, and so not at all for a model in f32.
    return all(_fits(op.array(), dtype) for op in constants)


def _sources(value: SSAValue, dtype: DType) -> Sequence[SSAValue] | None:
    """The values that must be exact for this one to be, or None if it may not be in any case."""
    if (number := number_of(value)) is not None:
        return () if _fits(np.array(number, np.float32), dtype) else None
    match op := value.owner:
        case loop.CastOp():
            return () if narrow_bits(value, dtype) is not None else None
        case graph.CastOp():
            return () if shaped(op.inputs[0]).dtype is dtype else None
        case loop.LoadOp():
            return [op.source] if _fits(np.array(op.fill_value, np.float32), dtype) else None
        case loop.SelectOp():
            return op.if_true, op.if_false
        case loop.ReduceOp() if op.kind.data in (Combiner.MAX, Combiner.MIN):
            return *op.yielded, *op.operands
        case graph.ComputeOp():
            return op.yielded
        case _:
            return op.operands if isinstance(op, (*_PICKS, *_MOVES)) else None


def _fits(array: Array, dtype: DType) -> bool:
    flat = array.reshape(-1)
    parts = (flat[i : i + _TESTED_AT_ONCE] for i in range(0, flat.size, _TESTED_AT_ONCE))
    with np.errstate(all="ignore"):
        return all(
            np.array_equal(part.astype(dtype.numpy).astype(part.dtype), part, equal_nan=True)
            for part in parts
        )
