"""ONNX's random operators. A number is a hash of a seed and its place, on every target alike.

With a `seed`, an operator gives the same numbers in every run; without, others in each.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import Index, product
from ....dialects.interpreter.folding import known_scalar
from ....dialects.loop.floats import FORMATS
from ...indexing import cumulate, iota, size
from ...tensor import Tensor
from ..node import Node, operator

_GOLDEN = 0x9E3779B97F4A7C15


def _mixed(x: Tensor) -> Tensor:
    """SplitMix64's finaliser."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x = x.apply("xor", x.apply("shift_right", shift)) * factor
    return x


def _uniform(node: Node, shape: Sequence[Index], dtype: DType, draw: int = 0) -> Tensor:
    """From 0 up to, but not including, 1."""
    builder, seed = node.builder, node.attribute("seed")
    parts = (
        [builder.seed(), next(builder.draws)]
        if seed is None
        else [int(np.float64(seed).view(np.int64))]
    )
    key = builder.tensor(draw, DType.u64)
    for part in (*parts, *builder.turns):
        key = _mixed(key + _GOLDEN + size(builder, part, DType.u64))
    bits = _mixed(iota(builder, product(shape), DType.u64) * _GOLDEN + key).with_shape(shape)
    real = dtype if dtype.is_float else DType.f32
    kept = FORMATS[real].mantissa + 1
    return bits.apply("shift_right", 64 - kept).cast(FORMATS[real].integer).cast(real) * 2.0**-kept


def _shape_and_type(node: Node) -> tuple[Sequence[Index], DType]:
    shape, usual = (
        (node[0].shape, node[0].element) if node.inputs else (node.sizes("shape") or [], DType.f32)
    )
    dtype = node.element_type("dtype", usual)
    require(dtype.is_real, f"it can't draw {dtype.numpy}")
    return shape, dtype


@operator("RandomUniform", "RandomUniformLike", moves=True)
def _random_uniform(node: Node) -> Tensor:
    (shape, dtype), low, high = _shape_and_type(node), node.attribute("low"), node.attribute("high")
    # By halves, since the width of the range may be more than a float can hold.
    drawn = (_uniform(node, shape, dtype) * (high / 2 - low / 2) + low / 2) * 2
    least, most = _inner_ends(low, high, dtype)
    return (drawn.clip(least, most) if least <= most else drawn).cast(dtype)


def _inner_ends(low: float, high: float, dtype: DType) -> tuple[float, float]:
    """The least and the greatest value of the type in [low, high). Rounding could leave that."""
    with np.errstate(over="ignore"):
        least, most, above, below = np.array([low, high, np.inf, -np.inf]).astype(dtype.numpy)
        return (
            float(least if float(least) >= low else np.nextafter(least, above)),
            float(most if float(most) < high else np.nextafter(most, below)),
        )


@operator("RandomNormal", "RandomNormalLike", moves=True)
def _random_normal(node: Node) -> Tensor:
    """By Box and Muller's transform."""
    shape, dtype = _shape_and_type(node)
    radius = ((1 - _uniform(node, shape, dtype)).apply("log") * -2).apply("sqrt")
    normal = radius * (_uniform(node, shape, dtype, 1) * (2 * math.pi)).apply("cos")
    return (normal * node.attribute("scale") + node.attribute("mean")).cast(dtype)


@operator("Bernoulli", moves=True)
def _bernoulli(node: Node) -> Tensor:
    """ONNX's own body gives 1 with the opposite probability."""
    drawn = _uniform(node, node[0].shape, node[0].element)
    return (drawn < node[0].cast(drawn.element)).cast(node.element_type("dtype", node[0].element))


@operator("Multinomial")
def _multinomial(node: Node) -> Tensor:
    require(node[0].rank == 2, "it needs a matrix")
    sums = cumulate("add", node[0].softmax(1), 1).respell(1, [1], 0)
    drawn = _uniform(node, [node[0].dim(0), node.size("sample_size"), 1], sums.element)
    passed = sums <= drawn * sums.reduce("max", 2, keepdims=True)
    return passed.cast(DType.i64).sum(2).cast(node.element_type("dtype", DType.i32))


@operator("Dropout")
def _dropout(node: Node) -> list[Tensor]:
    x, builder, training = node[0], node.builder, node.named("training_mode")
    if training is None or known_scalar(training.value) == 0:
        kept = builder.constant(True).broadcast(x.shape)
        return [x, kept if node.version >= 10 else kept.cast(x.element)]
    ratio = node.optional(1)
    ratio = builder.tensor(0.5, x.element) if ratio is None else ratio.reshape([]).cast(x.element)
    ratio = builder.where(training.reshape([]), ratio, 0)
    kept = _uniform(node, x.shape, x.element) >= ratio
    return [x * kept.cast(x.element) / (1 - ratio), kept]
