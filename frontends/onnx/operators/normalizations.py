"""ONNX's softmaxes and normalisations."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import product
from ...indexing import arg_extreme, full, positions
from ...tensor import Tensor
from ..node import Node, operator


def _softmax_axes(node: Node) -> range:
    """Until opset 13 the input is flattened to a matrix at `axis`."""
    axis = node[0].axis(node.attribute("axis"))
    return range(axis, axis + 1 if node.version >= 13 else node[0].rank)


@operator("Softmax")
def _softmax(node: Node) -> Tensor:
    return node[0].softmax(_softmax_axes(node))


@operator("LogSoftmax")
def _log_softmax(node: Node) -> Tensor:
    axes = _softmax_axes(node)
    shifted = node[0] - node[0].reduce("max", axes, keepdims=True)
    # Beside the 1 of the largest element, the small sum of the others would be lost.
    is_largest = shifted.equals(0)
    others = node.builder.where(is_largest, 0, shifted.apply("exp")).sum(axes, keepdims=True)
    ties = is_largest.cast(shifted.element).sum(axes, keepdims=True) - 1
    return shifted - (others + ties).apply("log1p")


@operator("LayerNormalization")
def _layer_norm(node: Node) -> list[Tensor]:
    x, bias, epsilon = node[0], node.optional(2), node.attribute("epsilon")
    axes = range(x.axis(node.attribute("axis")), x.rank)
    scaled = x.layer_norm(axes, epsilon) * node[1]
    results = [scaled if bias is None else scaled + bias]
    if node.wants(1) or node.wants(2):
        mean = x.mean(axes, keepdims=True)
        variance = (_centred(x, axes) ** 2).mean(axes, keepdims=True)
        results += [each.cast("float32") for each in (mean, 1 / (variance + epsilon).apply("sqrt"))]
    return results


@operator("InstanceNormalization")
def _instance_norm(node: Node) -> Tensor:
    x = node[0]
    scale, bias = (each.reshape([x.dim(1), *[1] * (x.rank - 2)]) for each in node.tensors[1:])
    return x.layer_norm(range(2, x.rank), node.attribute("epsilon")) * scale + bias


@operator("GroupNormalization")
def _group_norm(node: Node) -> Tensor:
    """ONNX's own body takes the variance as E[x^2] - E[x]^2, which cancels far from 0."""
    x, groups = node[0], node.attribute("num_groups")
    require(groups > 0, "its num_groups must be positive")
    channels = x.dim(1) // groups
    grouped = x.assume([x.dim(0), groups * channels, *x.shape[2:]]).respell(1, [groups, channels])
    # Until opset 21, a group's channels share their scale and their bias.
    shape = [groups, channels if node.version >= 21 else 1, *[1] * (x.rank - 2)]
    scale, bias = (each.reshape(shape) for each in node.tensors[1:])
    normal = grouped.layer_norm(range(2, grouped.rank), node.attribute("epsilon"))
    return (normal * scale + bias).with_shape(x.shape)


def _centred(x: Tensor, axes: Sequence[int]) -> Tensor:
    """The second step takes off what the rounding of the mean has left."""
    roughly = x - x.mean(axes, keepdims=True)
    return roughly - roughly.mean(axes, keepdims=True)


@operator("MeanVarianceNormalization")
def _standardize(node: Node) -> Tensor:
    """Until opset 29, ONNX's own body has the same flaw as that of GroupNormalization."""
    axes = node[0].axes(node.attribute("axes") or None)
    centred = _centred(node[0], axes)
    deviation = (centred * centred).mean(axes, keepdims=True).apply("sqrt")
    return centred / (deviation + node.attribute("epsilon", 1e-9))


@operator("RMSNormalization", moves=True)
def _root_mean_square_norm(node: Node) -> Tensor:
    """ONNX's own body squares in its `stash_type`, which may be a half type."""
    x, scale = (each.cast(DType.f32) if each.element.is_half else each for each in node.tensors)
    square = (x * x).mean(range(x.axis(node.attribute("axis")), x.rank), keepdims=True)
    normal = x / (square + node.attribute("epsilon")).apply("sqrt")
    return (normal.cast(scale.element) * scale).cast(node[1].element)


@operator("Hardmax")
def _hardmax(node: Node) -> Tensor:
    x, axes = node[0], _softmax_axes(node)
    rows = x.respell(axes[0], [product(x.shape[d] for d in axes)], len(axes))
    is_first = positions(rows, axes[0]).equals(arg_extreme("max", rows, axes[0]))
    return is_first.cast(x.element).with_shape(x.shape)


@operator("BatchNormalization")
def _batch_norm(node: Node) -> list[Tensor]:
    x, epsilon = node[0], node.attribute("epsilon")
    if x.rank == 1 or not node.attribute("spatial", 1):  # each element has statistics of its own
        x = x.with_shape([x.dim(0), product(x.shape[1:])])
    scale, bias, *given = (
        each.cast(x.element).with_shape([product(each.shape)]) for each in node.tensors[1:]
    )
    if not (node.attribute("training_mode") or any(map(node.wants, range(1, 5)))):
        return [x.batch_norm(scale, bias, given[0], given[1], epsilon).with_shape(node[0].shape)]
    axes, momentum = [0, *range(2, x.rank)], node.attribute("momentum")
    mean, centred = x.mean(axes), _centred(x, axes)
    variance = (centred**2).mean(axes)
    zeros = full(node.builder, mean.shape, 0, x.element)
    running = [
        (old * momentum + new * (1 - momentum)).cast(node[3].element)
        for old, new in zip(given, (mean, variance), strict=True)
    ]
    return [
        centred.batch_norm(scale, bias, zeros, variance, epsilon).with_shape(node[0].shape),
        *running,
        mean,
        variance,
    ]


@operator("LpNormalization")
def _unit_length(node: Node) -> Tensor:
    x, axis, power = node[0], node.attribute("axis"), node.attribute("p")
    require(power in (1, 2), f"its p is {power}, not 1 or 2")
    norm = abs(x).sum(axis, True) if power == 1 else (x * x).sum(axis, True).apply("sqrt")
    return node.builder.where(norm.equals(0), 0, x / norm)


@operator("LRN")
def _local_response(node: Node) -> Tensor:
    x, count = node[0], node.attribute("size")
    squares = (x * x).with_shape([x.dim(0), 1, *x.shape[1:]])
    others = [0] * (x.rank - 2)
    padding = [(count - 1) // 2, *others, count // 2, *others]
    sums = squares.pool("add", [count, *[1] * len(others)], padding=padding).with_shape(x.shape)
    base, power = (
        sums * (node.attribute("alpha") / count) + node.attribute("bias"),
        node.attribute("beta"),
    )
    root = base.apply("sqrt")
    return x / (root * root.apply("sqrt") if power == 0.75 else base**power)
