"""Layers that combine the elements along axes. Those axes stay, as dimensions of 1."""

from __future__ import annotations

import math

from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import minimum, product
from ..indexing import arg_extreme, cumulate
from ..tensor import Axes, Tensor, where


def log_sum_exp(x: Tensor, axes: Axes = None) -> Tensor:
    """log(sum(exp(x))), shifted by the largest element so that it does not overflow."""
    largest = x.reduce(ReduceKind.MAX, axes, keepdims=True)
    shift = where(abs(largest) < math.inf, largest, 0)
    return (x - shift).apply(Fn.EXP).sum(axes, keepdims=True).apply(Fn.LOG) + shift


def l1_norm(x: Tensor, axes: Axes = None) -> Tensor:
    return abs(x).sum(axes, keepdims=True)


def l2_norm(x: Tensor, axes: Axes = None) -> Tensor:
    return (x * x).sum(axes, keepdims=True).apply(Fn.SQRT)


def arg_max(x: Tensor, axis: int, *, last: bool = False) -> Tensor:
    """The index of the first, or the last, largest element. A NaN counts as the largest."""
    return arg_extreme(ReduceKind.MAX, x, _not_empty(x, axis), last)


def arg_min(x: Tensor, axis: int, *, last: bool = False) -> Tensor:
    """The index of the first, or the last, smallest element. A NaN counts as the smallest."""
    return arg_extreme(ReduceKind.MIN, x, _not_empty(x, axis), last)


def _not_empty(x: Tensor, axis: int) -> int:
    """An empty axis is allowed only if the result is empty too."""
    axis = x.axis(axis)
    if x.shape[axis] != 1:
        others = minimum(product(x.shape[:axis] + x.shape[axis + 1 :]), 1)
        x.builder.require([x.shape[axis] - others], f"the axis {axis} of {x} can't be empty")
    return axis


def cumulative_sum(
    x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """The running sum. With `exclusive`, an element is left out of its own sum."""
    return _cumulative(ReduceKind.ADD, 0, x, x.axis(axis), exclusive, reverse)


def cumulative_product(
    x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """As `cumulative_sum`, with products."""
    return _cumulative(ReduceKind.MUL, 1, x, x.axis(axis), exclusive, reverse)


def _cumulative(
    kind: ReduceKind, identity: int, x: Tensor, axis: int, exclusive: bool, reverse: bool
) -> Tensor:
    def flipped(y: Tensor) -> Tensor:
        return y.slice(axis, None, None, -1).with_shape(x.shape) if reverse else y

    terms = flipped(x)
    if exclusive:
        shift = [int(d == axis) for d in range(x.rank)]
        terms = terms.pad(shift, [-each for each in shift], identity)
    return flipped(cumulate(kind, terms, axis))
