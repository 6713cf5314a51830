"""ONNX's softmaxes and normalisations.

Several have a function body in ONNX, which is not used: it takes a variance as E[x^2] - E[x]^2, or
squares in a half type, and so loses digits.
"""

from __future__ import annotations

from ....dialects.core.dtypes import DType
from ....dialects.index import product
from ...operators import normalizations
from ...tensor import Tensor
from ..node import Node, define, operator


def _axes_from(node: Node) -> range:
    """The attribute `axis`, and all axes after it."""
    return range(node[0].axis(node.attribute("axis")), node[0].rank)


def _softmax_axes(node: Node) -> range:
    """Until opset 13 the input is flattened to a matrix at `axis`."""
    return _axes_from(node)[:1] if node.version >= 13 else _axes_from(node)


define(
    {
        "Softmax": lambda n: n[0].softmax(_softmax_axes(n)),
        "LogSoftmax": lambda n: normalizations.log_softmax(n[0], _softmax_axes(n)),
        "InstanceNormalization": lambda n: normalizations.instance_norm(
            n[0], n[1], n[2], n.attribute("epsilon")
        ),
        "MeanVarianceNormalization": lambda n: normalizations.standardize(
            n[0], n.attribute("axes") or None, n.attribute("epsilon", 1e-9)
        ),
        "LpNormalization": lambda n: normalizations.normalize(
            n[0], n.attribute("axis"), n.attribute("p")
        ),
        "LRN": lambda n: normalizations.local_response_norm(
            n[0], *map(n.attribute, ("size", "alpha", "beta", "bias"))
        ),
    }
)


@operator("Hardmax")
def _hardmax(node: Node) -> Tensor:
    x, axes = node[0], _softmax_axes(node)
    collapsed = x.respell(axes[0], [product(x.shape[d] for d in axes)], len(axes))
    return normalizations.hardmax(collapsed, axes[0]).with_shape(x.shape)


@operator("LayerNormalization")
def _layer_normalization(node: Node) -> list[Tensor]:
    x, bias, axes, epsilon = node[0], node.optional(2), _axes_from(node), node.attribute("epsilon")
    scaled = x.layer_norm(axes, epsilon) * node[1]
    results = [scaled if bias is None else scaled + bias]
    if node.wants(1) or node.wants(2):
        statistics = normalizations.layer_statistics(x, axes, epsilon)
        results += [each.cast(DType.f32) for each in statistics]
    return results


@operator("GroupNormalization")
def _group_normalization(node: Node) -> Tensor:
    groups, epsilon = node.attribute("num_groups"), node.attribute("epsilon")
    return normalizations.group_norm(
        node[0], groups, node[1], node[2], epsilon, per_channel=node.version >= 21
    )


@operator("RMSNormalization", moves=True)
def _rms_normalization(node: Node) -> Tensor:
    """The result has the type of the scale, which may differ from that of the input."""
    x, scale = (each.cast(DType.f32) if each.element.is_half else each for each in node.tensors)
    normal = normalizations.rms_norm(x, _axes_from(node), node.attribute("epsilon"))
    return (normal.cast(scale.element) * scale).cast(node[1].element)


@operator("BatchNormalization")
def _batch_normalization(node: Node) -> list[Tensor]:
    x, epsilon, momentum = node[0], node.attribute("epsilon"), node.attribute("momentum")
    if x.rank == 1 or not node.attribute("spatial", 1):  # each element has statistics of its own
        x = x.with_shape([x.dim(0), product(x.shape[1:])])
    scale, bias, *given = (
        each.cast(x.element).with_shape([product(each.shape)]) for each in node.tensors[1:]
    )
    if not (node.flag("training_mode") or any(map(node.wants, range(1, 5)))):
        return [x.batch_norm(scale, bias, given[0], given[1], epsilon).with_shape(node[0].shape)]
    result, *statistics = normalizations.training_batch_norm(x, scale, bias, epsilon)
    running = [
        (old * momentum + new * (1 - momentum)).cast(node[3].element)
        for old, new in zip(given, statistics, strict=True)
    ]
    return [result.with_shape(node[0].shape), *running, *statistics]
