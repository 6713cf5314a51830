"""The attention of language models: rotary positions, shared heads, and a cache of any length."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .....dialects.core.dtypes import DType
from .....dialects.core.errors import Error
from .....dialects.core.ops import require
from .....dialects.index import ZERO, Expr, equal, maximum, minimum, product, simplify
from ....indexing import full, iota, take
from ....operators import attention
from ....operators.attention import merge_heads, split_heads
from ....operators.movement import split
from ....operators.normalizations import rms_norm
from ....sizes import check, size
from ....tensor import Tensor, where
from ...node import Node
from .schemas import FLAG, contrib


def _rotated(node: Node, heads: Tensor, positions: Tensor, interleaved: bool) -> Tensor:
    """`positions` is [batch, length] or [1, length]."""
    cos, sin = node.named("cos_cache"), node.named("sin_cache")
    if cos is None or sin is None or cos.rank != 2:
        raise Error("it needs a cos_cache and a sin_cache, with a row for each position")
    cos, sin = (x.gather(positions).respell(1, [1], 0) for x in (cos, sin.assume(cos.shape)))
    return attention.rotate(heads, cos, sin, interleaved=interleaved)


def _positions(ids: Tensor, heads: Tensor) -> Tensor:
    """Either each token has its position, or the first has, and the others follow it."""
    batch, _, length, _ = heads.shape
    if ids.rank < 2 or product(ids.shape) == 1:
        return ids.reshape([1, 1]) + iota(ids.builder, length, ids.element)
    return ids.assume([1 if ids.dim(0) == 1 else batch, length])


@contrib(
    "RotaryEmbedding",
    "input position_ids:M cos_cache sin_cache -> output",
    interleaved=FLAG,
    num_heads=0,
    rotary_embedding_dim=0,
    scale=(1.0,),
    is_packed_batching=(0,),
)
def _rotary_embedding(node: Node) -> Tensor:
    x, turned, pairs = node[0], node.attribute("rotary_embedding_dim"), node[2].dim(-1)
    message = f"its caches must have a column for each pair of {turned} features, not {pairs}"
    node.builder.require(equal(2 * pairs, turned) if turned else (), message)
    if x.rank == 4:
        heads = x
    else:
        heads = split_heads(x, node.attribute("num_heads") if turned else x.dim(-1) // (2 * pairs))
    if not turned:
        heads = heads.assume([*heads.shape[:3], 2 * pairs])
    result = _rotated(node, heads, _positions(node[1], heads), node.flag("interleaved"))
    return result if x.rank == 4 else merge_heads(result)


def _heads(node: Node) -> list[Tensor]:
    """Queries, keys and values. Without inputs of their own, the last two follow the first."""
    counts = [node.attribute("num_heads"), *[node.attribute("kv_num_heads")] * 2]
    require(min(counts) > 0, f"its numbers of heads must be positive, unlike {counts[:2]}")
    if node.optional(1) is None and node.optional(2) is None:
        head_size = node[0].dim(-1) // sum(counts)
        parts = split(node[0], [head_size * count for count in counts], -1)
    else:
        parts = [node[i].assume([*node[0].shape[:2], node[i].dim(-1)]) for i in range(3)]
    heads = list(map(split_heads, parts, counts))
    for i, letter in enumerate("qk"):
        if (weight := node.named(f"{letter}_norm_weight")) is not None:
            epsilon = node.attribute(f"{letter}_norm_epsilon", node.attribute("qk_norm_epsilon"))
            heads[i] = rms_norm(heads[i], -1, epsilon) * weight
    return heads


def _weights(node: Node, scores: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """The softmax of the scores that each query may see. Their heads are in groups."""
    batch, groups, members, length, keys = scores.shape
    if (cap := node.attribute("softcap")) > 0:
        scores = attention.soft_cap(scores, cap)
    if (bias := node.named("attention_bias")) is not None:
        node.builder.require([bias.dim(3) - keys], f"its attention_bias is not for {keys} keys")
        shape = [batch, groups * members, length, keys]
        scores += attention.in_groups(bias.part(3, 0, keys).broadcast(shape).assume(shape), groups)
    is_seen = iota(node.builder, keys, DType.i32) < ends.along(0, 5)
    window = node.attribute("local_window_size")
    if node.flag("causal"):
        require(window == -1 or window > 0, f"its local_window_size can't be {window}")
        is_seen &= attention.causal_mask(scores, starts.along(0, 5), window if window > 0 else None)
    else:
        require(window == -1, "it can have a local_window_size only if it is causal")
    # A row of padding may see nothing. With -inf its NaN would reach the next layer's cache.
    scores = where(is_seen, scores, float(np.finfo(np.float32).min))
    if (sink := node.named("head_sink")) is not None:
        sink = sink.assume([groups * members]).with_shape([groups, members, 1, 1])
        return attention.softmax_with_sink(scores, sink)
    if node.attribute("smooth_softmax") == 1:
        return attention.softmax_with_sink(scores, full(node.builder, [], 0, scores.element))
    return scores.softmax()


@dataclass(frozen=True)
class _Window:
    """A cache that has only the latest positions, in order from its first row on.

    When it is full, it drops all that have left the window. ONNX Runtime refuses a cache that is
    shorter than the window. Here such a one grows, so that a session can start with an empty one.
    """

    length: int
    held: Expr

    @staticmethod
    def of(node: Node, held: Expr) -> _Window:
        length = node.attribute("local_window_size")
        require(length > 0, "its sliding_window_cache needs a local_window_size")
        return _Window(length, held)

    def rows(self, tokens: Tensor) -> Tensor:
        """How many are in use after so many tokens."""
        capacity = size(tokens.builder, maximum(self.held, self.length), DType.i32)
        dropped = capacity - (self.length - 1)
        return tokens - ((tokens - capacity).relu() + dropped - 1) / dropped * dropped

    def kept(self, cache: Tensor, first: Tensor, total: Expr) -> Tensor:
        count = simplify(maximum(self.held, minimum(total, self.length)))
        return take(cache, first.along(0, 2) + iota(cache.builder, count, DType.i32), 2, batch=1)


@contrib(
    "GroupQueryAttention",
    """query key? value? past_key:C? past_value:C? seqlens_k:M total_sequence_length:M cos_cache?
    sin_cache? position_ids:P? attention_bias? head_sink? k_scale:S? v_scale:S? q_norm_weight?
    k_norm_weight? -> output present_key? present_value?""",
    num_heads=int,
    kv_num_heads=int,
    scale=0.0,
    softcap=0.0,
    causal=(1, 0),
    local_window_size=-1,
    smooth_softmax=(-1, 0, 1),
    do_rotary=FLAG,
    rotary_interleaved=FLAG,
    qk_norm_epsilon=1e-6,
    q_norm_epsilon=float | None,
    k_norm_epsilon=float | None,
    qk_output=(0,),
    sliding_window_cache=FLAG,
    k_quant_type=("NONE",),
    v_quant_type=("NONE",),
    kv_cache_bit_width=(0,),
)
def _group_query_attention(node: Node) -> list[Tensor]:
    """Each sequence ends at its own `seqlens_k + 1`, and the new tokens are its last ones.

    In the first run a sequence may be shorter than the new tokens, which then end in padding. The
    cache grows to `total_sequence_length`, unless it is longer already.
    """
    builder, (queries, keys, values) = node.builder, _heads(node)
    batch, _, length, _ = queries.shape
    total, past = node.size("total_sequence_length"), (node.optional(3), node.optional(4))
    held = ZERO if past[0] is None else past[0].dim(2)
    require(
        (past[0] is None) == (past[1] is None), "it needs both past_key and past_value, or neither"
    )
    builder.require([total - length], f"its total_sequence_length is less than its {length} tokens")
    ends = node[5].reshape([batch]).cast(DType.i32) + 1
    starts = (ends - size(builder, length, DType.i32)).relu()
    window = _Window.of(node, held) if node.flag("sliding_window_cache") else None
    first_row = window.rows(starts) if window else starts
    fits = (ends <= size(builder, total, DType.i32)) & (first_row <= size(builder, held, DType.i32))
    check(fits & (ends > 0), "its seqlens_k is outside the cache")

    if node.flag("do_rotary"):
        if (ids := node.named("position_ids")) is None:
            positions = starts.along(0, 2) + iota(builder, length, DType.i32)
        else:
            positions = _positions(ids, queries)
        interleaved = node.flag("rotary_interleaved")
        queries, keys = (_rotated(node, x, positions, interleaved) for x in (queries, keys))

    capacity = held + length if window else simplify(maximum(total, held))
    present = [
        attention.append_to_cache(old, new, first_row, capacity)
        for old, new in zip(past, (keys, values), strict=True)
    ]
    keys, values = present if window else (x.part(2, 0, total) for x in present)
    end_row = ends - starts + first_row if window else ends
    if window:
        present = [window.kept(x, end_row - window.rows(ends), total) for x in present]
    grouped = attention.in_groups(queries, keys.dim(1))
    scores = attention.scores(grouped, keys, node.attribute("scale") or None)
    result = attention.weigh(_weights(node, scores, first_row, end_row), values)
    return [merge_heads(result.respell(1, [queries.dim(1)], 2)), *present]
