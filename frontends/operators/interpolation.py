"""The filters with which resizing and sampling read between the elements of a tensor."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import auto

from ...dialects.core.dtypes import DType
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.index import Expr, expr, product
from ..indexing import iota, linearize
from ..sizes import bind, size
from ..tensor import Tensor, where
from .modes import Mode

FAR_OUTSIDE = 2.0**30
"""A coordinate beyond this is outside any image. It is clipped so that its index can't overflow."""

USUAL_CUBIC = -0.75
"""The coefficient of the cubic filter in PyTorch and OpenCV."""


class Interpolation(Mode):
    NEAREST = auto()
    LINEAR = auto()
    CUBIC = auto()


@dataclass(frozen=True)
class Taps:
    """For each coordinate, the neighbours that make its value, along a new last axis."""

    indices: Tensor
    weights: Tensor

    def map(self, move: Callable[[Tensor], Tensor]) -> Taps:
        return Taps(move(self.indices), move(self.weights))


def taps_at(coordinate: Tensor, cubic: float | None = None, stretch: Tensor | None = None) -> Taps:
    """The taps of a linear filter, or of Keys's cubic one with the coefficient `cubic`.

    `stretch` is 1 or more. It widens the filter, to avoid aliasing when an image shrinks.
    """
    builder, radius = coordinate.builder, 1 if cubic is None else 2
    at = coordinate.clip(-FAR_OUTSIDE, FAR_OUTSIDE).respell(coordinate.rank, [1], 0)
    reach = expr(radius) if stretch is None else bind((stretch * radius).apply(Fn.CEIL))[0]
    offsets = iota(builder, 2 * reach) - size(builder, reach - 1)
    distance = abs(offsets.cast(at.element) - (at - at.apply(Fn.FLOOR)))
    distance = distance if stretch is None else distance / stretch
    return Taps(at.apply(Fn.FLOOR).cast(DType.i64) + offsets, weight_at(distance, cubic))


def weight_at(distance: Tensor, cubic: float | None) -> Tensor:
    if cubic is None:
        return (1 - distance).relu()
    near = (distance * (cubic + 2) - (cubic + 3)) * distance * distance + 1
    return where(distance <= 1, near, (distance - 1) * (2 - distance).relu() ** 2 * cubic)


def combine_taps(taps: Sequence[Taps], dims: Sequence[Expr]) -> Taps:
    """All combinations of each dimension's taps. The indices are offsets, or -1 outside."""
    rank = len(taps)

    def placed(x: Tensor, d: int) -> Tensor:
        return x.respell(-1, [x.dim(-1) if other == d else 1 for other in range(rank)])

    offsets = linearize([placed(each.indices, d) for d, each in enumerate(taps)], dims)
    weights = functools.reduce(
        Tensor.__mul__, (placed(each.weights, d) for d, each in enumerate(taps))
    )
    count = product(offsets.shape[-rank:])
    return Taps(offsets, weights).map(lambda x: x.respell(-rank, [count], rank))


def weighted(values: Tensor, weights: Tensor) -> Tensor:
    """The product, but an element with the weight 0 gives 0 even if it is infinite."""
    return where(weights.equals(0), 0, values * weights)
