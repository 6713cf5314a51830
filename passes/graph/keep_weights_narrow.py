from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.dtypes import DType
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import emit_before, replace
from ...dialects.core.types import TensorType, shaped
from ...dialects.graph.elementwise import convert
from ...dialects.loop import LoadOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.scalar import Body
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import constant_values, loads_of, ops_of
from ..base import MainPass

_Moves = graph.PackOp | graph.ReshapeOp | graph.TransposeOp | graph.SliceOp | graph.ConcatOp
"""These only move elements, or add zeros, so a cast may come before or after them."""


@dataclass(frozen=True)
class KeepWeightsNarrow(MainPass):
    """Leave weights that are cast to f32 in their own type, and widen them in registers.

    They take a half or a quarter of the memory, and a product with few rows waits for memory. It
    applies to the types that the target widens in an instruction or two, and changes no value.

        %wide = graph.cast %w : f32[64, 32]
        %p = graph.pack %wide axis 1 block 16 order [1, 0] : f32[2, 64, 16]
        ... %b = loop.load %p[n floordiv 16, k, n mod 16] : f32

    becomes

        %p = graph.pack %w axis 1 block 16 order [1, 0] : f16[2, 64, 16]
        ... %bits = loop.load %p[n floordiv 16, k, n mod 16] : i16
            %b = loop.cast half %bits : f32
    """

    name = "keep-weights-narrow"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants, least = constant_values(main), costs_of(module).min_narrow_elements
        cheap = {DType.i8, DType.u8, *[DType.f16] * target_of(module).converts_halves}
        narrowed: dict[SSAValue, SSAValue] = {}
        for op in ops_of(main, graph.Named):
            if op.result not in constants or int(op.type.size) < least:
                continue
            loads, dtype = loads_of(op.result), _stored_type(op.result, cheap)
            if dtype and loads and all(repr(float(x.fill_value)) == "0.0" for x in loads):
                remark(op, f"stays in {dtype.name}, and is widened as it is loaded")
                for load in loads:
                    _widen(load, _before_cast(op.result, narrowed))
        if narrowed:
            erase_unused(main.block)  # or the wide copies would be computed too


def _stored_type(x: SSAValue, cheap: Set[DType]) -> DType | None:
    """The one type from which all its elements were cast."""
    op = x.owner
    if isinstance(op, graph.CastOp):
        stored = shaped(op.inputs[0]).dtype
        return stored if stored in cheap and op.type.dtype is DType.f32 else None
    types = {_stored_type(each, cheap) for each in op.inputs} if isinstance(op, _Moves) else {None}
    return types.pop() if len(types) == 1 else None


def _before_cast(x: SSAValue, narrowed: dict[SSAValue, SSAValue]) -> SSAValue:
    op = x.owner
    assert isinstance(op, graph.Named)
    if isinstance(op, graph.CastOp):
        narrowed[x] = op.inputs[0]
    elif x not in narrowed:
        inputs = [_before_cast(each, narrowed) for each in op.inputs]
        moved = TensorType.of(shaped(inputs[0]).dtype, op.type.shape)
        narrowed[x] = emit_before(op, type(op).of(*inputs, type=moved, **op.properties))
    return narrowed[x]


def _widen(load: LoadOp, source: SSAValue) -> None:
    bits = Body(before=load).load(source, load.indices, load.conditions, 0, load.bound)
    replace(load, convert(bits, shaped(source).dtype, DType.f32).ssa)
