from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.attributes import IndicesAttr, IntAttr, IntsAttr, WordAttr
from ...dialects.core.ops import derive_from
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import emit_before, replace
from ...dialects.core.types import shaped
from ...dialects.graph.kinds import ElementwiseKind
from ...dialects.index import ZERO
from ...dialects.program import MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import arguments, constant_values, function_of, move_before, ops_of
from ..base import MainPass


@dataclass(frozen=True)
class MergeProducts(MainPass):
    """Make one product of those that multiply the same input by different weights.

    These are the queries, keys and values of an attention, or the gate and the up projection of a
    feed-forward block. Their weights and biases are joined at compile time, and each user reads its
    columns in place.

        %q = graph.contract "mk,kn->mn" %x, %a : f32[1, 64]
        %k = graph.contract "mk,kn->mn" %x, %b : f32[1, 16]

    becomes

        %w = graph.concat %a, %b axis 1 : f32[64, 80]
        %y = graph.contract "mk,kn->mn" %x, %w : f32[1, 80]
        %q = graph.slice %y starts [0, 0] steps [1, 1] : f32[1, 64]
        %k = graph.slice %y starts [0, 64] steps [1, 1] : f32[1, 16]
    """

    name = "merge-products"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants, groups = constant_values(main), defaultdict[Hashable, list[_Dense]](list)
        for op in ops_of(main, graph.ContractOp):
            if layer := _Dense.of(op, constants):
                groups[layer.shared].append(layer)
        for layers in groups.values():
            if 1 < len(layers) <= costs_of(module).max_merged_products:
                remark(layers[0].op, f"is merged with {len(layers) - 1} more that share its input")
                _merge(layers)


@dataclass(frozen=True)
class _Dense:
    """x @ weights + bias, whose last dimension is the columns of a constant matrix."""

    op: graph.ContractOp
    column_dim: int
    """Of the weights."""
    bias: SSAValue | None
    last: Operation

    @staticmethod
    def of(op: graph.ContractOp, constants: Set[SSAValue]) -> _Dense | None:
        (x, weights), (left, right, result) = op.inputs, op.letters
        # Weights that something else reads would be stored twice.
        if x in constants or weights not in constants or not weights.has_one_use() or op.product:
            return None
        if _is_quantized(weights):  # joined, their scales might have to be repeated
            return None
        own = [letter for letter in right if letter not in left]
        if len(right) != 2 or own != list(result[-1:]) or not op.type.dtype.is_float:
            return None
        user, dim = op.result.get_user_of_unique_use(), right.index(own[0])
        if isinstance(user, graph.Named) and function_of(user.result) == ElementwiseKind.ADD:
            for bias in (each for each in user.operands if each in constants):
                if shaped(bias).shape == op.type.shape[-1:] and user.parent is op.parent:
                    return _Dense(op, dim, bias, user)
        return _Dense(op, dim, None, op)

    @property
    def shared(self) -> Hashable:
        x, weights = self.op.inputs
        depth = shaped(weights).shape[1 - self.column_dim]
        return x, self.op.parent, self.op.kind, depth, self.bias is None


def _is_quantized(weights: SSAValue) -> bool:
    op = weights.owner
    return isinstance(op, graph.DequantizeOp) or any(map(_is_quantized, arguments(weights)[:1]))


def _merge(layers: Sequence[_Dense]) -> None:
    first = layers[0].op

    def joined(parts: Sequence[SSAValue], dim: int) -> SSAValue:
        for part in parts:
            move_before(first, part)
        return emit_before(first, graph.ConcatOp.of(*parts, axis=IntAttr(dim)))

    weights = joined([each.op.inputs[1] for each in layers], layers[0].column_dim)
    whole = graph.ContractOp.of(first.inputs[0], weights, type=None, kind=first.kind)
    result = emit_before(first, whole)
    derive_from(whole, *(each.op for each in layers))
    if biases := [each.bias for each in layers if each.bias]:
        add = graph.ElementwiseOp.of(result, joined(biases, 0), kind=WordAttr(ElementwiseKind.ADD))
        result = emit_before(first, add)
        derive_from(add, *(each.last for each in layers))

    starts, steps = [ZERO] * len(first.type.shape), IntsAttr((1,) * len(first.type.shape))
    for each in layers:
        type = each.op.type
        part = graph.SliceOp.of(result, type=type, starts=IndicesAttr(tuple(starts)), steps=steps)
        replace(each.last, emit_before(each.last, part))
        starts[-1] += type.shape[-1]
