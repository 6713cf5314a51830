"""Random numbers. Each is a hash of a seed and of its offset, so all targets give the same.

With a `seed`, a layer gives the same numbers in every run. Without one, it gives others in each.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Index, product
from ...dialects.loop.floats import FORMATS
from ..indexing import cumulate, iota
from ..op_builder import OpBuilder
from ..sizes import size
from ..tensor import Tensor, as_tensor

_GOLDEN_GAMMA = 0x9E3779B97F4A7C15
"""SplitMix64's increment."""


def uniform(
    builder: OpBuilder,
    shape: Sequence[Index],
    low: float = 0,
    high: float = 1,
    *,
    dtype: DType = DType.f32,
    seed: float | None = None,
) -> Tensor:
    """Numbers from `low` up to, but not including, `high`."""
    # By halves, since the width of the range may be more than a float can hold.
    drawn = (_unit(builder, shape, dtype, seed) * (high / 2 - low / 2) + low / 2) * 2
    least, most = _representable_ends(low, high, dtype)
    return (drawn.clip(least, most) if least <= most else drawn).cast(dtype)


def normal(
    builder: OpBuilder,
    shape: Sequence[Index],
    mean: float = 0,
    deviation: float = 1,
    *,
    dtype: DType = DType.f32,
    seed: float | None = None,
) -> Tensor:
    """Normally distributed numbers, by the Box-Muller transform."""
    radius = ((1 - _unit(builder, shape, dtype, seed)).apply(Fn.LOG) * -2).apply(Fn.SQRT)
    angle = _unit(builder, shape, dtype, seed, draw=1) * (2 * math.pi)
    return (radius * angle.apply(Fn.COS) * deviation + mean).cast(dtype)


def bernoulli(probabilities: Tensor, *, seed: float | None = None) -> Tensor:
    """Booleans, each of which is true with its probability."""
    drawn = _unit(probabilities.builder, probabilities.shape, probabilities.element, seed)
    return drawn < probabilities.cast(drawn.element)


def multinomial(logits: Tensor, samples: Index, *, seed: float | None = None) -> Tensor:
    """From logits [batch, classes], the numbers of classes as [batch, samples]."""
    require(logits.rank == 2, f"the logits must be a matrix, not {logits}")
    sums = cumulate(ReduceKind.ADD, logits.softmax(1), 1).respell(1, [1], 0)
    drawn = _unit(logits.builder, [logits.dim(0), samples, 1], sums.element, seed)
    passed = sums <= drawn * sums.reduce(ReduceKind.MAX, 2, keepdims=True)
    return passed.cast(DType.i64).sum(2)


def dropout(
    x: Tensor, ratio: Tensor | float = 0.5, *, seed: float | None = None
) -> tuple[Tensor, Tensor]:
    """Zero a share of the elements, and scale up the others. Also gives which ones are kept."""
    kept = _unit(x.builder, x.shape, x.element, seed) >= ratio
    return x * kept.cast(x.element) / (1 - ratio), kept


def _unit(
    builder: OpBuilder, shape: Sequence[Index], dtype: DType, seed: float | None, draw: int = 0
) -> Tensor:
    """Uniform in [0, 1), in f32 at least. `draw` tells apart the draws of one layer."""
    require(dtype.is_real, f"random numbers must be floats, not {dtype.numpy}")
    if seed is None:
        stream = [builder.seed(), next(builder.random_streams)]
    else:
        stream = [int(np.float64(seed).view(np.int64))]
    key = as_tensor(builder, draw, DType.u64)
    for part in (*stream, *builder.iterations):  # each iteration of a loop draws other numbers
        key = _mix(key + _GOLDEN_GAMMA + size(builder, part, DType.u64))
    bits = _mix(iota(builder, product(shape), DType.u64) * _GOLDEN_GAMMA + key).with_shape(shape)
    real = dtype if dtype.is_float else DType.f32
    precision = FORMATS[real].mantissa + 1
    return (bits >> (64 - precision)).cast(FORMATS[real].integer).cast(real) * 2.0**-precision


def _mix(x: Tensor) -> Tensor:
    """SplitMix64's finaliser."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x = (x ^ (x >> shift)) * factor
    return x


def _representable_ends(low: float, high: float, dtype: DType) -> tuple[float, float]:
    """The type's least and greatest value in [low, high), a range that rounding could leave."""
    with np.errstate(over="ignore"):
        least, most, above, below = np.array([low, high, np.inf, -np.inf]).astype(dtype.numpy)
        return (
            float(least if float(least) >= low else np.nextafter(least, above)),
            float(most if float(most) < high else np.nextafter(most, below)),
        )
