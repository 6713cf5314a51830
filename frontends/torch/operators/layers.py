"""ATen's products, windows, norms and attention, which stay whole so that passes know them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.graph.kinds import ElementwiseKind as Fn
from ....dialects.graph.kinds import ReduceKind
from ....dialects.index import product
from ...indexing import iota
from ...operators import (
    attention,
    normalizations,
    products,
    resizing,
    sampling,
    transposed,
    windows,
)
from ...operators.interpolation import Interpolation
from ...operators.windows import Window
from ...sizes import size
from ...tensor import Tensor, where
from ..node import Node, define, operator

define(
    {
        "mm bmm matmul dot mv": lambda n: n[0] @ n[1],
        "addmm": lambda n: products.gemm(
            n[1], n[2], n[0], alpha=n.get("alpha"), beta=n.get("beta")
        ),
        "linear": lambda n: _affine(n[0] @ n[1].transpose(), None, n.get("bias")),
    }
)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _each_axis(values: Sequence[Any], rank: int) -> list[Any]:
    return list(values) * (rank if len(values) == 1 else 1)


def _window(node: Node, shape: Sequence[Any], strides: Sequence[int]) -> Window:
    padding, dilations = (
        _each_axis(x, len(shape)) for x in (node.get("padding"), node.get("dilation", [1]))
    )
    return Window.of(
        shape, strides=_each_axis(strides, len(shape)), padding=padding * 2, dilations=dilations
    )


@operator("convolution")
def _convolution(node: Node) -> Tensor:
    x, weights, bias, groups = node[0], node[1], node.get("bias"), node.get("groups")
    window = _window(node, weights.shape[2:], node.get("stride"))
    if node.get("transposed"):
        return transposed.conv_transpose(
            x, weights, window, bias, dims=node.shape[2:], groups=groups
        )
    return windows.conv(x, weights, window, bias, groups=groups)


def _images(node: Node) -> tuple[Tensor, int]:
    """The operand with an axis for the batch, which it may lack, and the rank of a window."""
    rank = 3 if "3d" in str(node.source.target) else 2
    return node[0].respell(0, [1] * (rank + 2 - node[0].rank), 0), rank


def _pool_window(node: Node) -> tuple[Tensor, Window]:
    x, rank = _images(node)
    shape = _each_axis(node.get("kernel_size"), rank)
    window = _window(node, shape, node.get("stride") or shape)
    return x, window.rounded_up(x.shape[2:]) if node.get("ceil_mode") else window


@operator("max_pool2d_with_indices max_pool3d_with_indices")
def _max_pool(node: Node) -> Sequence[Tensor]:
    x, window = _pool_window(node)
    if not node.wants(1):
        return [windows.pool(x, ReduceKind.MAX, window).reshape(node.shape)]
    largest, offsets = windows.max_pool_with_offsets(x, window)
    in_channel = offsets % size(node.builder, product(x.shape[2:]))
    return [each.reshape(node.shape) for each in (largest, in_channel)]


@operator("avg_pool2d avg_pool3d")
def _average_pool(node: Node) -> Tensor:
    x, window = _pool_window(node)
    if divisor := node.get("divisor_override"):
        return (windows.pool(x, ReduceKind.ADD, window) / divisor).reshape(node.shape)
    return windows.average_pool(x, window, count_padding=node.get("count_include_pad")).reshape(
        node.shape
    )


@operator("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def _adaptive_pool(node: Node) -> Tensor:
    """Where the windows differ in length, an axis is multiplied by a matrix of ones and zeros."""
    (x, rank), builder = _images(node), node.builder
    for axis, count in enumerate(node.shape[-rank:], 2):
        if (length := x.dim(axis)) % count == 0:
            x = x.respell(axis, [count, length // count]).mean(axis + 1)
            continue
        old, new, number = size(builder, length), size(builder, count), iota(builder, count)
        starts, ends = number * old / new, ((number + 1) * old + new - 1) / new
        places = iota(builder, length).along(0, 2)
        is_inside = ((places >= starts) & (places < ends)).cast(x.element)
        x = (x.moved(axis, -1) @ is_inside / (ends - starts).cast(x.element)).moved(-1, axis)
    return x.reshape(node.shape)


@operator("upsample_nearest1d upsample_nearest2d upsample_nearest3d")
@operator("upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d")
def _upsample(node: Node) -> Tensor:
    x, name = node[0], str(node.source.target)
    scalings = resizing.to_sizes(x, dict(enumerate(node.shape[2:], 2)))
    factors = node.get("scale_factors") or [v for k, v in node.arguments.items() if "scales" in k]
    if factors and all(factors) and not node.get("align_corners"):
        scalings = resizing.by_scales(x, dict(enumerate(factors, 2)))
    if "nearest" in name:
        alignment, rounding = resizing.Alignment.ASYMMETRIC, resizing.Rounding.FLOOR
        return resizing.resize(x, scalings, Interpolation.NEAREST, alignment, rounding=rounding)
    kind = Interpolation.CUBIC if "cubic" in name else Interpolation.LINEAR
    alignment = (
        resizing.Alignment.CORNERS if node.get("align_corners") else resizing.Alignment.HALF_PIXEL
    )
    return resizing.resize(x, scalings, kind, alignment, cubic=-0.75)


@operator("grid_sampler_2d grid_sampler_3d")
def _grid_sample(node: Node) -> Tensor:
    kind = (Interpolation.LINEAR, Interpolation.NEAREST, Interpolation.CUBIC)[
        int(node.get("interpolation_mode"))
    ]
    outside = list(sampling.Outside)[int(node.get("padding_mode"))]
    return sampling.grid_sample(
        node[0], node[1], kind, outside, align_corners=node.get("align_corners")
    )


@operator("native_layer_norm")
def _layer_norm(node: Node) -> Sequence[Tensor]:
    x, axes, epsilon = node[0], range(-len(node.get("normalized_shape")), 0), node.get("eps")
    result = _affine(x.layer_norm(axes, epsilon), node.get("weight"), node.get("bias"))
    is_alone = not (node.wants(1) or node.wants(2))
    return [result] if is_alone else [result, *normalizations.layer_statistics(x, axes, epsilon)]


def _scale_and_bias(node: Node) -> list[Tensor]:
    channels = [node[0].dim(1)]
    return [
        node.tensor(node.get(*each)).broadcast(channels) for each in (("weight", 1), ("bias", 0))
    ]


@operator("native_group_norm")
def _group_norm(node: Node) -> Sequence[Tensor]:
    scale, bias = _scale_and_bias(node)
    return [normalizations.group_norm(node[0], node.get("group"), scale, bias, node.get("eps"))]


@operator("_native_batch_norm_legit_no_training")
def _batch_norm(node: Node) -> Sequence[Tensor]:
    (scale, bias), mean, variance = _scale_and_bias(node), node.operand(3), node.operand(4)
    return [node[0].batch_norm(scale, bias, mean, variance, node.get("eps"))]


@operator("_native_batch_norm_legit.no_stats")
def _batch_norm_by_own_statistics(node: Node) -> Sequence[Tensor]:
    x, (scale, bias) = node[0], _scale_and_bias(node)
    normalized = x.layer_norm([0, *range(2, x.rank)], node.get("eps"))
    return [_affine(normalized, scale.along(1, x.rank), bias.along(1, x.rank))]


def _attention(node: Node) -> Tensor:
    """A query that may see no key gives zeros."""
    require(not node.get("dropout_p"), "its dropout_p must be 0", UnsupportedError)
    queries, keys, values, mask = node[0], node[1], node[2], node.get("attn_mask")
    scale = node.get("scale") or 1 / size(node.builder, keys.dim(-1), node.dtype).apply(Fn.SQRT)
    has_groups = queries.rank == keys.rank == 4 and keys.dim(1) not in (1, queries.dim(1))
    if has_groups:
        queries = attention.in_groups(queries, keys.dim(1))
        keys, values = (x.respell(2, [1], 0) for x in (keys, values))
    if has_groups and mask is not None and mask.rank > 2:
        mask = mask.respell(-3, [1, 1] if mask.dim(-3) == 1 else queries.shape[1:3])
    scores = (queries @ keys.moved(-1, -2)) * node.tensor(scale)
    if node.get("is_causal"):
        scores = where(attention.causal_mask(scores, node.tensor(0, DType.i32)), scores, -math.inf)
    if mask is None:
        return (scores.softmax() @ values).reshape(node.shape)
    is_seen = mask if mask.element is DType.bool else mask != -math.inf
    scores = where(mask, scores, -math.inf) if mask.element is DType.bool else scores + mask
    sees_any = is_seen.reduce(ReduceKind.MAX, -1, keepdims=True)
    return where(sees_any, scores.softmax() @ values, 0).reshape(node.shape)


define({"scaled_dot_product_attention": _attention})
define({"_scaled_dot_product_flash_attention_for_cpu": lambda n: [_attention(n)]})
