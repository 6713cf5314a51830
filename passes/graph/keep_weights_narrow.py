from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import extents_around
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import replace
from ...dialects.core.types import as_scalar, shaped
from ...dialects.graph.constants import known_scalar
from ...dialects.graph.elementwise import FUNCTIONS, convert
from ...dialects.index import ONE, ZERO, simplify
from ...dialects.loop import LoadOp, Reduction
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import MainOp
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, ops_of
from ..analysis.kernel_limits import can_read_all, target_or_any
from ..base import MainPass
from .computes import read
from .decompositions.arithmetic import dequantized
from .fusion.chains import members_of
from .weights.forms import Decoded, Form, Forms, Stored, parts_of
from .weights.relocation import small_index


@dataclass(frozen=True)
class KeepWeightsNarrow(MainPass):
    """Store the narrow tensors that a weight is made of, and let kernels decode it as they load it.

    That covers casts, scales and zero points for a tensor, a channel or a block, and the pairs that
    a dot product takes. A product with few rows waits for memory, and so gains the most. No value
    changes.

        %wide = graph.dequantize %q, %scales : f32[64, 32]
        %p = graph.pack %wide axis 1 block 16 order [1, 0] : f32[2, 64, 16]
        ... %w = loop.load %p[n floordiv 16, k, n mod 16] : f32

    becomes

        %p = graph.pack %q axis 1 block 16 order [1, 0] : i8[2, 64, 16]
        %s = graph.pack %scales axis 1 block 16 order [1, 0] : f32[2, 1, 16]
        ... %w = cast(%p[n floordiv 16, k, n mod 16]) * %s[n floordiv 16, 0, n mod 16]
    """

    name = "keep-weights-narrow"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants, costs, target = constant_values(main), costs_of(module), target_or_any(module)
        forms = Forms(costs.min_narrow_elements)
        for op in ops_of(main, graph.Named):
            loads = [use.operation for use in op.result.uses if isinstance(use.operation, LoadOp)]
            if op.result not in constants or not loads:
                continue
            form = forms.of(op.result)
            if not isinstance(form, Decoded) or not _is_a_weight(form, op):
                continue
            if reason := _why_not(form, op, loads, target, costs):
                remark(op, f"is stored as {op.type.dtype.name}: {reason}")
                continue
            remark(op, "stays narrow, and is decoded as it is loaded")
            for load in loads:
                _decode(load, form)
        erase_unused(main.block)  # or the wide copies would be computed too


def _is_a_weight(form: Form, op: graph.Named) -> bool:
    """Whether each element has one of its own in some part, unlike those of an outer sum."""
    return (
        any(set(part.repeats) <= {1} for part in parts_of(form)) and op.type.dtype is not DType.bool
    )


def _why_not(
    form: Form, op: graph.Named, loads: list[LoadOp], target: Target, costs: Costs
) -> str | None:
    tensors = {part.tensor for part in parts_of(form) if known_scalar(part.tensor) is None}
    if len(tensors) > costs.max_weight_parts:
        return f"it is made of more than {costs.max_weight_parts} tensors"
    if not target.has_doubles and any(shaped(x).dtype is DType.f64 for x in tensors):
        return "the target has no float64"
    for load in loads:
        user = load.parent_op()
        user = user.computation if isinstance(user, Reduction) else user
        if not isinstance(user, graph.ComputeOp):
            return "a kernel of loops reads it"
        if isinstance(op, graph.PackOp) and not (user.role and user.role.packing):
            return "its padding may be read"
        if not can_read_all(members_of(user), target, spare=len(tensors) - (not load.bound)):
            return "the kernel would take more buffers than the target allows"
    return None


def _decode(load: LoadOp, form: Decoded) -> None:
    """The largest part is loaded first, so that it stands for a contraction's operand."""
    body, known, values = Body(before=load), extents_around(load), dict[Stored, Value]()
    for part in sorted(parts_of(form), key=lambda part: -int(shaped(part.tensor).size)):
        if shaped(part.tensor).size == 1:
            values[part] = read(body, part.tensor, [ZERO] * len(shaped(part.tensor).shape))
            continue
        dims = zip(load.indices, part.repeats, shaped(part.tensor).shape, strict=True)
        at = [simplify(i // repeat * int(count != 1), known) for i, repeat, count in dims]
        values[part] = body.load(part.tensor, at, load.conditions, 0, load.bound)
    value = _value(form, values)
    if load.conditions:
        fill = as_scalar(load.fill_value, shaped(load.source).dtype)
        value = value.where(small_index(load, ONE, load.conditions).equals(0), fill)
    replace(load, value.ssa)


def _value(form: Form, values: Mapping[Stored, Value]) -> Value:
    if isinstance(form, Stored):
        return values[form]
    op, operands = form.op, [_value(each, values) for each in form.operands]
    if isinstance(op, graph.DequantizeOp):
        # Each narrower step on the way to 32 bits would cost a shuffle.
        wide = DType.i32 if op.difference_type.size < 4 else op.difference_type
        return dequantized(op, wide, operands.__getitem__)
    if isinstance(op, graph.CastOp):
        return convert(operands[0], op.types()[0].dtype, op.type.dtype)
    return FUNCTIONS[op.kind.data].body(op.type.dtype, *operands)
