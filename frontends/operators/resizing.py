"""Resizing, as one gather along each axis that changes.

resize(x, to_sizes(x, {2: 224, 3: 224}), Interpolation.LINEAR)
resize(x, by_scales(x, {2: 2, 3: 2}))
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import auto

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.constants import known_scalar
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Expr, Index, expr, minimum
from ..indexing import iota, stack, take
from ..sizes import bind, size
from ..tensor import Tensor, as_tensor, constant, where
from .interpolation import USUAL_CUBIC, Interpolation, Taps, taps_at, weighted
from .modes import Mode

_MAX_DENOMINATOR = 64
"""A constant scale that is a fraction with no larger denominator gives a size as an expression."""

_COLOURS = 4
"""The most channels that a photo has."""


class Alignment(Mode):
    """Where element `i` of the result lies in the source."""

    HALF_PIXEL = auto()
    """(i + 0.5) / scale - 0.5: the outer edges of the two images meet."""
    HALF_PIXEL_SYMMETRIC = auto()
    """As `HALF_PIXEL`, but the centres meet if the result's length was rounded."""
    HALF_PIXEL_OR_FIRST = auto()
    """As `HALF_PIXEL`, but a result of one element is the source's first."""
    PIXEL_CENTER = auto()
    """(i + 0.5) / scale"""
    ASYMMETRIC = auto()
    """i / scale"""
    CORNERS = auto()
    """The first elements meet, and so do the last."""


class Rounding(Mode):
    """How a coordinate becomes the index of the nearest element."""

    HALF_DOWN = auto()
    HALF_UP = auto()
    FLOOR = auto()
    CEIL = auto()


class Fit(Mode):
    """What to do if the wanted sizes have another aspect ratio than the source."""

    STRETCH = auto()
    CONTAIN = auto()
    """Keep the ratio, with no axis longer than wanted."""
    COVER = auto()
    """Keep the ratio, with no axis shorter than wanted."""


@dataclass(frozen=True)
class Scaling:
    """How one axis changes: its new length, and its scale as the fraction `new / old`.

    Dividing the two beforehand would round, and move a coordinate that is exactly a half.
    """

    axis: int
    length: Expr
    old: Tensor
    new: Tensor


@dataclass(frozen=True)
class Crop:
    """A region to resize in place of the whole. Its corners meet those of the result."""

    ends: Tensor
    """[2, axes]: the start and the end along each resized axis, where 0 to 1 is the whole."""
    fill: float = 0
    """The value of what lies outside the source."""


def by_scales(x: Tensor, scales: Mapping[int, Tensor | float]) -> list[Scaling]:
    """Multiply the length of each of these axes by its scale, and round down."""
    real = _coordinate_type(x)
    one = as_tensor(x.builder, 1, real)
    factors = {x.axis(axis): as_tensor(x.builder, scale, real) for axis, scale in scales.items()}
    return [Scaling(a, _scaled(x.shape[a], f), one, f.cast(real)) for a, f in factors.items()]


def to_sizes(x: Tensor, lengths: Mapping[int, Index], fit: Fit = Fit.STRETCH) -> list[Scaling]:
    """Give each of these axes its length."""
    builder, real, fit = x.builder, _coordinate_type(x), Fit(fit)
    wanted = [
        Scaling(x.axis(a), expr(n), size(builder, x.dim(a), real), size(builder, n, real))
        for a, n in lengths.items()
    ]
    if fit is Fit.STRETCH:
        return wanted
    scales = stack([each.new / each.old for each in wanted], 0)
    scale = scales.reduce(ReduceKind.MIN if fit is Fit.CONTAIN else ReduceKind.MAX)
    one = as_tensor(builder, 1, real)
    return [
        Scaling(each.axis, bind((each.old * scale + 0.5).apply(Fn.FLOOR))[0], one, scale)
        for each in wanted
    ]


def resize(
    x: Tensor,
    scalings: Sequence[Scaling],
    interpolation: Interpolation = Interpolation.NEAREST,
    alignment: Alignment | Crop = Alignment.HALF_PIXEL,
    *,
    rounding: Rounding = Rounding.HALF_DOWN,
    cubic: float = USUAL_CUBIC,
    antialias: bool = False,
    exclude_outside: bool = False,
) -> Tensor:
    """Resize `x` as `to_sizes` or `by_scales` says. Integers are interpolated and then rounded.

    `rounding` is for the nearest element, and `cubic` is the cubic filter's coefficient. With
    `antialias`, the filter widens as far as an axis shrinks. A tap outside the source reads its
    edge or, with `exclude_outside`, gives its weight to the other taps.
    """
    builder, dtype, interpolation = x.builder, x.element, Interpolation(interpolation)
    for number, scaling in sorted(
        enumerate(scalings), key=lambda each: _rank_in_order(x, each[1], antialias)
    ):
        axis, dim = scaling.axis, x.shape[scaling.axis]
        is_unchanged = scaling.length == dim and scaling.old.value is scaling.new.value
        if is_unchanged and not isinstance(alignment, Crop):
            continue
        message = f"the axis {axis} can't be enlarged to {scaling.length} if it is empty"
        builder.require([dim - minimum(scaling.length, 1)], message)
        if isinstance(alignment, Crop):
            ends = alignment.ends.reshape([2, len(scalings)]).cast(scaling.old.element)
            at = _crop_coordinates(scaling, dim, ends[0, number], ends[1, number])
        else:
            at = _coordinates(scaling, dim, Alignment(alignment))
        last = size(builder, dim - 1)
        if interpolation is Interpolation.NEAREST:
            x = take(x, _nearest(at, Rounding(rounding)).clip(0, last), axis)
        else:
            stretch = (scaling.old / scaling.new).apply(Fn.MAX, 1) if antialias else None
            taps = taps_at(at, cubic if interpolation is Interpolation.CUBIC else None, stretch)
            x = _filter(x, axis, taps, exclude_outside, renormalize=exclude_outside or antialias)
        if isinstance(alignment, Crop):
            outside = ((at < 0) | (at > last.cast(at.element))).along(axis, x.rank)
            x = where(outside, constant(builder, np.float64(alignment.fill)).cast(x.element), x)
    return x if x.element is dtype else x.apply(Fn.ROUND).cast(dtype)


def _rank_in_order(x: Tensor, scaling: Scaling, antialias: bool) -> int:
    """The axes that shrink go first, from the outside in, and then the others from the inside out.

    A gather along the last axis takes its elements one by one, so it should meet the fewest.
    """
    old, new = x.shape[scaling.axis], scaling.length
    if new.names:  # compare how the two grow
        far = dict.fromkeys(old.names | new.names, 1 << 20)
        shrinks = old.names == new.names and new.evaluate(far) < old.evaluate(far)
    elif old.names:  # a photo is mostly shrunk to fit a model, and a map of features enlarged
        shrinks = x.rank > 1 and (x.shape[1].constant or 1) <= _COLOURS
    else:
        shrinks = int(new) < int(old)
    return scaling.axis - x.rank if shrinks or antialias else x.rank - scaling.axis


def _coordinate_type(x: Tensor) -> DType:
    return DType.f64 if x.element is DType.f64 else DType.f32


def _scaled(dim: Expr, scale: Tensor) -> Expr:
    if (known := known_scalar(scale.value)) is not None:
        require(0 < known < math.inf, f"a scale must be positive and finite, unlike {known}")
        numerator, denominator = float(known).as_integer_ratio()
        if denominator <= _MAX_DENOMINATOR:
            return dim * numerator // denominator
    length = size(scale.builder, dim, scale.element) * scale
    return bind(length.apply(Fn.FLOOR), "a scale must be positive")[0]


def _ranges(scaling: Scaling, dim: Expr) -> tuple[Tensor, Tensor, Tensor]:
    """As floats: the result's indices, the source's last index, and the result's last index."""
    builder, real, length = scaling.old.builder, scaling.old.element, scaling.length
    return (
        iota(builder, length, real),
        size(builder, dim - 1, real),
        size(builder, length - 1, real),
    )


def _coordinates(scaling: Scaling, dim: Expr, alignment: Alignment) -> Tensor:
    """Where each element of the result lies in the source."""
    (i, old_last, new_last), old, new = _ranges(scaling, dim), scaling.old, scaling.new
    center = (i + 0.5) * old / new
    match alignment:
        case Alignment.HALF_PIXEL:
            return center - 0.5
        case Alignment.HALF_PIXEL_SYMMETRIC:
            return (old_last + 1 - (new_last + 1) * old / new) / 2 + center - 0.5
        case Alignment.HALF_PIXEL_OR_FIRST:
            return where(new_last > 0, center - 0.5, 0)
        case Alignment.PIXEL_CENTER:
            return center
        case Alignment.ASYMMETRIC:
            return i * old / new
        case Alignment.CORNERS:
            return i * old_last / new_last.apply(Fn.MAX, 1)


def _crop_coordinates(scaling: Scaling, dim: Expr, start: Tensor, end: Tensor) -> Tensor:
    i, old_last, new_last = _ranges(scaling, dim)
    span = (end - start) * old_last
    return where(new_last > 0, i * span / new_last, span / 2) + start * old_last


def _nearest(at: Tensor, rounding: Rounding) -> Tensor:
    shift, function = {
        Rounding.HALF_DOWN: (-0.5, Fn.CEIL),
        Rounding.HALF_UP: (0.5, Fn.FLOOR),
        Rounding.FLOOR: (0, Fn.FLOOR),
        Rounding.CEIL: (0, Fn.CEIL),
    }[rounding]
    return (at + shift).apply(function).cast(DType.i64)


def _filter(x: Tensor, axis: int, taps: Taps, exclude_outside: bool, renormalize: bool) -> Tensor:
    indices, weights = taps.indices.clip(0, size(x.builder, x.shape[axis] - 1)), taps.weights
    if exclude_outside:
        weights = where(indices.equals(taps.indices), weights, 0)
    if renormalize:
        weights = weights / weights.sum(1, keepdims=True)
    # With the taps first, a vector of results finds its indices and weights side by side.
    indices, weights = indices.transpose(), weights.transpose()
    weights = weights.with_shape([*weights.shape, *[1] * (x.rank - 1 - axis)])
    return weighted(take(x.cast(weights.element), indices, axis), weights).sum(axis)
