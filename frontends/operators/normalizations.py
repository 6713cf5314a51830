"""Softmaxes and normalisations. `Tensor` itself has `softmax`, `layer_norm` and `batch_norm`.

Every variance is taken about the mean. E[x^2] - E[x]^2 would cancel for data far from 0.
"""

from __future__ import annotations

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ..indexing import arg_extreme, full, indices_along
from ..tensor import Axes, Tensor, where
from .reductions import l1_norm, l2_norm


def log_softmax(x: Tensor, axes: Axes = -1) -> Tensor:
    shifted = x - x.reduce(ReduceKind.MAX, axes, keepdims=True)
    # The largest element gives a 1, beside which a small sum of the others would be rounded away.
    is_largest = shifted.equals(0)
    others = where(is_largest, 0, shifted.apply(Fn.EXP)).sum(axes, keepdims=True)
    ties = (is_largest.cast(DType.i32).sum(axes, keepdims=True) - 1).cast(shifted.element)
    return shifted - (others + ties).apply(Fn.LOG1P)


def hardmax(x: Tensor, axis: int = -1) -> Tensor:
    """1 for the first largest element along the axis, and 0 for all others."""
    return indices_along(x, axis).equals(arg_extreme(ReduceKind.MAX, x, axis)).cast(x.element)


def centered(x: Tensor, axes: Axes) -> Tensor:
    """`x` less its mean. The second subtraction removes the rounding error of the first mean."""
    roughly = x - x.mean(axes, keepdims=True)
    return roughly - roughly.mean(axes, keepdims=True)


def layer_statistics(x: Tensor, axes: Axes, epsilon: float = 1e-5) -> tuple[Tensor, Tensor]:
    """The mean and the inverse standard deviation by which `layer_norm` normalises."""
    mean = x.mean(axes, keepdims=True)
    variance = (centered(x, axes) ** 2).mean(axes, keepdims=True)
    return mean, 1 / (variance + epsilon).apply(Fn.SQRT)


def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-5) -> Tensor:
    """Normalise each channel of each image. Scale and bias have one value for each channel."""
    scale, bias = (each.reshape([x.dim(1), *[1] * (x.rank - 2)]) for each in (scale, bias))
    return x.layer_norm(range(2, x.rank), epsilon) * scale + bias


def group_norm(
    x: Tensor,
    groups: int,
    scale: Tensor,
    bias: Tensor,
    epsilon: float = 1e-5,
    *,
    per_channel: bool = True,
) -> Tensor:
    """Normalise each group of channels of each image.

    Scale and bias have one value for each channel or, without `per_channel`, for each group.
    """
    require(groups > 0, f"the number of groups must be positive, not {groups}")
    channels = x.dim(1) // groups
    grouped = x.assume([x.dim(0), groups * channels, *x.shape[2:]]).respell(1, [groups, channels])
    shape = [groups, channels if per_channel else 1, *[1] * (x.rank - 2)]
    scale, bias = scale.reshape(shape), bias.reshape(shape)
    normal = grouped.layer_norm(range(2, grouped.rank), epsilon)
    return (normal * scale + bias).with_shape(x.shape)


def standardize(x: Tensor, axes: Axes, epsilon: float = 1e-9) -> Tensor:
    """As `layer_norm`, but `epsilon` is added to the standard deviation, not to the variance."""
    deviations = centered(x, axes)
    deviation = (deviations * deviations).mean(axes, keepdims=True).apply(Fn.SQRT)
    return deviations / (deviation + epsilon)


def rms_norm(x: Tensor, axes: Axes = -1, epsilon: float = 1e-5) -> Tensor:
    """Divide by the root of the mean square. It has no scale: multiply by that."""
    return x / ((x * x).mean(axes, keepdims=True) + epsilon).apply(Fn.SQRT)


def training_batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-5
) -> tuple[Tensor, Tensor, Tensor]:
    """Batch norm by the batch's own statistics. Gives the result, the mean and the variance."""
    axes = [0, *range(2, x.rank)]
    mean, deviations = x.mean(axes), centered(x, axes)
    variance = (deviations**2).mean(axes)
    zeros = full(x.builder, mean.shape, 0, x.element)
    return deviations.batch_norm(scale, bias, zeros, variance, epsilon), mean, variance


def normalize(x: Tensor, axis: int = -1, p: int = 2) -> Tensor:
    """Scale each vector along the axis to length 1 in the p-norm. A vector of zeros stays."""
    require(p in (1, 2), f"p must be 1 or 2, not {p}")
    norm = l1_norm(x, axis) if p == 1 else l2_norm(x, axis)
    return where(norm.equals(0), 0, x / norm)


def local_response_norm(
    x: Tensor, channels: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Tensor:
    """x / (bias + alpha * mean(x^2)) ** beta, with the mean over so many neighbouring channels."""
    squares = (x * x).with_shape([x.dim(0), 1, *x.shape[1:]])
    others = [0] * (x.rank - 2)
    window, padding = (
        [channels, *[1] * len(others)],
        [(channels - 1) // 2, *others, channels // 2, *others],
    )
    sums = squares.pool(ReduceKind.ADD, window, padding=padding).with_shape(x.shape)
    base = sums * (alpha / channels) + bias
    if beta != 0.75:
        return x / base**beta
    root = base.apply(Fn.SQRT)  # for the usual exponent, two roots are faster than a power
    return x / (root * root.apply(Fn.SQRT))
