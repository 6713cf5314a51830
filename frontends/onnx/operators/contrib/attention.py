"""Attention in which a batch's sequences all have one length, and a mask hides the padding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .....dialects.core.dtypes import DType
from .....dialects.core.errors import UnsupportedError
from .....dialects.core.ops import require
from .....dialects.index import ZERO, Expr, Index, equal, exprs, product
from ....indexing import iota, stack, take
from ....operators import attention
from ....operators.attention import merge_heads, split_heads
from ....operators.quantization import integer_matmul
from ....sizes import size
from ....tensor import Tensor, concat, where
from ...node import Node
from .schemas import FLAG, contrib, plus

_ATTRIBUTES: dict[str, Any] = {
    "num_heads": int,
    "unidirectional": FLAG,
    "scale": 0.0,
    "mask_filter_value": -10000.0,
}
_UNUSED: dict[str, Any] = {"do_rotary": (0,), "past_present_share_buffer": (0,)}
"""ONNX Runtime has these only on GPUs, and its schema does not say what they compute."""


def _unpadded(mask: Tensor, scores: Tensor) -> Tensor:
    """Which scores are of a key that is no padding. The mask's shape says how to read it."""
    builder, (batch, _, queries, keys) = mask.builder, scores.shape
    if mask.rank == 1:
        # Each sequence's end, and then perhaps its start. The longest form goes on with offsets
        # that only a GPU's kernel needs.
        count = mask.dim(0)
        misfit = (count - batch) * (count - 2 * batch) * (count - 3 * batch - 2)
        builder.require(equal(misfit, ZERO), f"a mask of {count} is not for a batch of {batch}")
        positions = iota(builder, keys, mask.element)
        before_end = positions < mask.part(0, 0, batch).along(0, 4)
        if count == batch:
            return before_end
        has_starts = size(builder, count).equals(size(builder, 2 * batch))
        starts = where(has_starts, take(mask, iota(builder, batch) + size(builder, batch), 0), 0)
        return before_end & (positions >= starts.along(0, 4))
    if mask.rank == 2:
        shape = [1 if mask.dim(0) == 1 else batch, 1 if mask.dim(1) == 1 else keys]
        return mask.assume(shape).respell(1, [1, 1], 0) > 0
    require(mask.rank == 3, f"its mask {mask} must have 1 to 3 dimensions", UnsupportedError)
    return mask.assume([batch, queries, keys]).respell(1, [1], 0) > 0


def _attend(
    node: Node, heads: Sequence[Tensor], past: Sequence[Tensor], mask: Tensor | None
) -> list[Tensor]:
    """Gives the result, and the keys and the values with the past ones before them."""
    queries, *cached = heads
    if past:
        cached = [concat([old, new], 2) for old, new in zip(past, cached, strict=True)]
    scores = attention.scores(queries, cached[0], node.attribute("scale") or None)
    if (bias := node.named("attention_bias")) is not None:
        scores += bias.broadcast(scores.shape).assume(scores.shape)
    if mask is not None:
        scores += where(_unpadded(mask, scores), 0, node.attribute("mask_filter_value"))
    if node.flag("unidirectional"):
        # The queries are the last of the keys. Otherwise ONNX Runtime's kernels disagree.
        length, misfit = queries.dim(2), (queries.dim(2) - 1) * (heads[1].dim(2) - queries.dim(2))
        message = "a unidirectional attention needs one query, or one for each new key"
        node.builder.require(equal(misfit, ZERO), message)
        first = size(node.builder, scores.dim(3) - length)
        scores = where(attention.causal_mask(scores, first), scores, -np.inf)
    return [merge_heads(attention.weigh(scores.softmax(), cached[1])), *cached]


def _self_attention(node: Node, project: Callable[[Index, Index], Tensor]) -> list[Tensor]:
    """`project` multiplies the input by some columns of the weights, given the first and a count.

    Three products can each write their heads in the layout that suits their user.
    """
    columns, bias, past = node[1].dim(1), node.optional(2), node.named("past")
    widths = exprs(node.attribute("qkv_hidden_sizes") or [columns // 3] * 3)
    message = f"its weights' {columns} columns must be those of queries, keys and values"
    require(len(widths) == 3, message)
    node.builder.require([*widths, *equal(sum(widths, ZERO), columns)], message)

    def heads(start: Expr, width: Expr) -> Tensor:
        own_bias = None if bias is None else bias.assume([columns]).part(0, start, width)
        return split_heads(plus(project(start, width), own_bias), node.attribute("num_heads"))

    projected = list(map(heads, accumulate(widths, initial=ZERO), widths))
    pair = [] if past is None else list(past.assume([2, *past.shape[1:]]))
    result, *present = _attend(node, projected, pair, node.named("mask_index"))
    return [result, stack(present, 0)] if node.wants(1) else [result]


@contrib(
    "Attention",
    "input weights bias? mask_index:M? past? attention_bias? -> output present?",
    qkv_hidden_sizes=list[int] | None,
    rotary_embedding_dim=int | None,
    **_ATTRIBUTES | _UNUSED,
)
def _attention(node: Node) -> list[Tensor]:
    return _self_attention(node, lambda start, count: node[0] @ node[1].part(1, start, count))


@contrib(
    "QAttention",
    """input:A weight:B bias input_scale weight_scale mask_index:M? input_zero_point:A?
    weight_zero_point:B? past? -> output present?""",
    **_ATTRIBUTES | _UNUSED,
)
def _quantized_attention(node: Node) -> list[Tensor]:
    def project(start: Index, count: Index) -> Tensor:
        def own(parameter: Tensor) -> Tensor:
            if product(parameter.shape) == 1:
                return parameter.with_shape([])
            return parameter.assume([node[1].dim(1)]).part(0, start, count)

        zero_point = None if node.optional(7) is None else own(node[7])
        total = integer_matmul(node[0], node[1].part(1, start, count), node.optional(6), zero_point)
        return total.cast(DType.f32) * (node[3].reshape([]) * own(node[4]))

    return _self_attention(node, project)


@contrib(
    "MultiHeadAttention",
    """query key? value? bias? key_padding_mask:M? attention_bias? past_key? past_value?
    -> output present_key? present_value?""",
    **_ATTRIBUTES,
)
def _multi_head_attention(node: Node) -> list[Tensor]:
    count, given = node.attribute("num_heads"), [node[i] for i in range(3) if node.has(i)]
    heads: list[Tensor] = []
    for x in given:
        if x.rank == 5:  # [batch, length, heads, 2 or 3, head size] holds the rest of the three
            packed = x.assume([*x.shape[:2], count, 3 - len(heads), x.dim(4)])
            heads += [packed.pick(3, i).moved(2, 1) for i in range(3 - len(heads))]
        else:
            heads.append(x if x.rank == 4 and heads else split_heads(x, count))
    require(len(heads) == 3, "it needs a query, a key and a value")
    if (bias := node.optional(3)) is not None:
        widths = [x.dim(3) * count for x in heads]
        bias = bias.assume([sum(widths, ZERO)])
        # Keys and values that come as heads are an earlier run's, and so have had their bias.
        for i in range(1 if given[-1].rank == 4 else 3):
            own = bias.part(0, sum(widths[:i], ZERO), widths[i])
            heads[i] += own.with_shape([count, 1, heads[i].dim(3)])
    has_past = node.optional(6) is not None or node.optional(7) is not None
    return _attend(node, heads, [node[6], node[7]] if has_past else [], node.optional(4))
