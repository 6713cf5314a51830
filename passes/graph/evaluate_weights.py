import math
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.constants import Weight
from ...dialects.core.dtypes import Array
from ...dialects.core.limits import (
    FOLDED_GROWTH,
    MAX_FOLDED_BYTES,
    MAX_FOLDED_STEPS,
    require_at_most,
)
from ...dialects.core.ops import about
from ...dialects.core.rewriting import insert_before
from ...dialects.core.types import shaped
from ...dialects.interpreter.named import evaluate
from ...dialects.program import ConstantOp, MainOp
from ...targets.runtime.memory import aligned_arrays
from ..analysis.dataflow import arguments, constant_values, ops_of, users
from ..base import MainPass


@dataclass(frozen=True)
class EvaluateWeights(MainPass):
    """Compute what the named ops make of constants: folded, transposed and packed weights.

    It runs late so that each weight is copied once, straight to its final place.

        %w = stair.constant "w" in "model.onnx" : f32[64, 32]
        %p = graph.pack %w axis 0 block 16 order [0, 1] : f32[4, 32, 16]

    becomes

        %p = stair.constant "w" : f32[4, 32, 16]
    """

    name = "evaluate-weights"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants = constant_values(main)
        pending = [op for op in ops_of(main, graph.Named) if op.result in constants]
        inner = set(pending)
        final = [op for op in pending if not inner.issuperset(users(op))]
        _require_affordable(pending, final)
        layouts = [([int(n) for n in op.type.shape], op.type.dtype.numpy) for op in final]
        places = dict(zip(final, aligned_arrays(layouts), strict=True))

        arrays: dict[SSAValue, Array] = {}
        names: dict[SSAValue, str] = {}
        waiting = {value: value.uses.get_length() for op in pending for value in op.operands}
        for op in pending:
            for value in op.operands:
                if isinstance(value.owner, ConstantOp) and value not in arrays:
                    arrays[value] = value.owner.array()
                    data = value.owner.kind.data
                    names[value] = data.name if isinstance(data, Weight) else "constant"
            arrays[op.result] = evaluate(op, [arrays[value] for value in op.operands])
            names[op.result] = next((names[value] for value in arguments(op.result)), "constant")
            if op in places:
                np.copyto(places[op], arrays[op.result])
                arrays[op.result] = places[op]
            for value in op.operands:
                waiting[value] -= 1
                if not waiting[value]:
                    del arrays[value]

        for op, array in places.items():
            insert_before(op, constant := ConstantOp.of(array, names[op.result]))
            op.result.replace_all_uses_with(constant.result)


def _bytes(value: SSAValue) -> int:
    return int(shaped(value).size) * shaped(value).dtype.size


def _require_affordable(pending: list[graph.Named], final: list[graph.Named]) -> None:
    """A few bytes of a model can ask for a constant of any size."""
    stored = {
        value for op in pending for value in op.operands if isinstance(value.owner, ConstantOp)
    }
    room, kept, keeps = MAX_FOLDED_BYTES + FOLDED_GROWTH * sum(map(_bytes, stored)), 0, set(final)
    for op in pending:
        where = about(op, "folding constants")
        require_at_most(kept + _bytes(op.result), room, where + " takes {} bytes")
        require_at_most(_steps(op), MAX_FOLDED_STEPS, where + " takes {} steps")
        kept += _bytes(op.result) * (op in keeps)


def _steps(op: graph.Named) -> int:
    shapes = [[int(dim) for dim in shaped(value).shape] for value in op.operands]
    if isinstance(op, graph.ContractOp):
        letters = op.kind.data.partition("->")[0].replace(",", "")
        return math.prod(dict(zip(letters, shapes[0] + shapes[1], strict=True)).values())
    if isinstance(op, graph.ConvOp):
        return int(op.type.size) * math.prod(shapes[1][1:])
    return int(op.type.size) * math.prod(
        map(int, op.window.data if isinstance(op, graph.PoolOp) else ())
    )
