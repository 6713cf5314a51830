"""Normalisations, with the sums and embeddings before them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import onnx

from .....dialects.core.dtypes import DType
from .....dialects.core.ops import require
from .....dialects.graph.kinds import ElementwiseKind as Fn
from ....indexing import full
from ....operators import elementwise, normalizations
from ....operators.quantization import dequantize
from ....tensor import Axes, Tensor
from ...node import CONTRIB_SCHEMAS, Node
from .schemas import FLAG, contrib, plus

# ONNX Runtime had this operator, in ONNX's domain, before opset 17 adopted it unchanged.
CONTRIB_SCHEMAS["LayerNormalization"] = onnx.defs.get_schema("LayerNormalization", 17)


def _inverse_rms(x: Tensor, axes: Axes, epsilon: float) -> Tensor:
    return (1 / ((x * x).mean(axes, keepdims=True) + epsilon).apply(Fn.SQRT)).cast(DType.f32)


@contrib(
    "SimplifiedLayerNormalization",
    "X scale:V -> Y:V inv_std_var:U?",
    domain="",
    axis=-1,
    epsilon=1e-5,
    stash_type=(1,),
)
def _simplified_layer_norm(node: Node) -> list[Tensor]:
    x, scale, epsilon = node[0], node[1], node.attribute("epsilon")
    axes = range(x.axis(node.attribute("axis")), x.rank)
    result = normalizations.rms_norm(x, axes, epsilon).cast(scale.element) * scale
    return [result, _inverse_rms(x, axes, epsilon)]


_SKIP_OUTPUTS = "output mean:U? inv_std_var:U? input_skip_bias_sum?"


def _skip_sum(node: Node) -> Tensor:
    """`skip` may leave out the batch. Otherwise its sizes are the input's, whatever their names."""
    x, skip = node[0], node[1]
    require(skip.rank <= x.rank, f"its skip {skip} has more dimensions than its input {x}")
    pairs = zip(skip.shape, x.shape[x.rank - skip.rank :], strict=True)
    shape = [own if d == 0 and skip.rank == 3 else dim for d, (own, dim) in enumerate(pairs)]
    return plus(x, node.named("bias")) + skip.assume(shape).broadcast(x.shape).assume(x.shape)


@contrib(
    "SkipLayerNormalization", f"input skip gamma beta? bias? -> {_SKIP_OUTPUTS}", epsilon=1e-12
)
def _skip_layer_norm(node: Node) -> list[Tensor]:
    total, epsilon = _skip_sum(node), node.attribute("epsilon")
    result = plus(total.layer_norm(-1, epsilon) * node[2], node.optional(3))
    statistics = normalizations.layer_statistics(total, -1, epsilon)
    return [result, *(each.cast(DType.f32) for each in statistics), total]


@contrib(
    "SkipSimplifiedLayerNormalization", f"input skip gamma bias? -> {_SKIP_OUTPUTS}", epsilon=1e-12
)
def _skip_simplified_layer_norm(node: Node) -> list[Tensor]:
    """Its mean is the one that it subtracts, which is 0."""
    total, epsilon = _skip_sum(node), node.attribute("epsilon")
    result = normalizations.rms_norm(total, -1, epsilon) * node[2]
    inverse = _inverse_rms(total, -1, epsilon)
    return [result, full(node.builder, inverse.shape, 0, DType.f32), inverse, total]


def _embed(
    node: Node, real: Callable[[int, Tensor], Tensor], position_ids: Tensor | None
) -> list[Tensor]:
    """`real` gives the real numbers that a part of the input with a given number stands for."""
    ids, mask, positions = node[0], node.optional(7), node[3]
    require(ids.rank == 2, f"its input_ids must be [batch, length], not {ids}")
    batch, length = ids.shape
    if position_ids is None:
        message = f"a sequence of {length} is longer than the {positions.dim(0)} positions"
        node.builder.require([positions.dim(0) - length], message)
        placed = positions.part(0, 0, length)
    else:
        placed = positions.gather(position_ids.broadcast(ids.shape).assume(ids.shape))
    total = real(2, node[2].gather(ids)) + real(3, placed)
    if node.optional(1) is not None:
        total += real(4, node[4].gather(node[1].assume(ids.shape)))
    normal = total.layer_norm(-1, node.attribute("epsilon"))
    if mask is None:
        lengths = full(node.builder, [batch], 0, DType.i32)
    else:
        lengths = mask.assume(ids.shape).equals(1).cast(DType.i32).sum(1)
    return [normal * real(5, node[5]) + real(6, node[6]), lengths, total]


@contrib(
    "EmbedLayerNormalization",
    """input_ids:I segment_ids:I? word_embedding position_embedding segment_embedding? gamma beta
    mask:I? position_ids:I? -> output mask_index:I? embedding_sum?""",
    epsilon=1e-12,
    mask_index_type=(1, 0),
)
def _embed_layer_norm(node: Node) -> list[Tensor]:
    return _embed(node, lambda _, x: x, node.optional(8))


@contrib(
    "QEmbedLayerNormalization",
    """input_ids:I segment_ids:I? word_embedding_quant:Q position_embedding_quant:Q
    segment_embedding:Q? gamma_quant:Q beta_quant:Q mask:I?
    word_embedding_scale position_embedding_scale segment_embedding_scale? gamma_scale beta_scale
    word_embedding_zero_point:Q position_embedding_zero_point:Q segment_embedding_zero_point:Q?
    gamma_zero_point:Q beta_zero_point:Q -> layernorm_out mask_index_out:I""",
    epsilon=1e-12,
    mask_index_type=(1, 0),
)
def _quantized_embed_layer_norm(node: Node) -> list[Tensor]:
    def real(number: int, x: Tensor) -> Tensor:
        return dequantize(x, node[number + 6].reshape([]), node[number + 11].reshape([]))

    return _embed(node, real, None)[:2]


def _group_norm(node: Node, x: Tensor) -> Tensor:
    is_last = node.flag("channels_last")
    groups, epsilon = node.attribute("groups"), node.attribute("epsilon")
    x = normalizations.group_norm(
        x.moved(-1, 1) if is_last else x, groups, node[1], node[2], epsilon
    )
    x = x.moved(1, -1) if is_last else x
    return x * elementwise.sigmoid(x) if node.flag("activation") else x


_GROUP_NORM: dict[str, Any] = {
    "groups": int,
    "activation": FLAG,
    "channels_last": (1, 0),
    "epsilon": 1e-5,
}

contrib("GroupNorm", "X gamma:M beta:M -> Y", **_GROUP_NORM)(lambda n: _group_norm(n, n[0]))


@contrib("SkipGroupNorm", "X gamma:M beta:M skip bias? -> Y S?", **_GROUP_NORM)
def _skip_group_norm(node: Node) -> Sequence[Tensor]:
    x, skip, bias = node[0], node[3], node.optional(4)
    channels = -1 if node.flag("channels_last") else 1
    if skip.rank == 2:
        skip = skip.respell(1, [1] * (x.rank - 2), 0).moved(-1, channels)
    total = plus(x + skip, None if bias is None else bias.along(channels, x.rank))
    return _group_norm(node, total), total
