"""Bounds inference: the box of elements that some loads read in one iteration of a loop.

The ends of a box are expressions in the variables of that loop and of those around it. They may
be wider than needed, never narrower.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ....dialects.core.ops import extents_around
from ....dialects.index import ZERO, Expr, expr, is_nonnegative, largest, maximum, minimum, simplify
from ....dialects.loop import ForOp, LoadOp
from ...analysis.bounds import symbolic_bound


@dataclass(frozen=True)
class Span:
    """One dimension of a box: `extent` elements from `start` on, all of which exist.

    A buffer of `size` elements that begins at the element `origin` holds the span in any
    iteration. The origin is not clamped, so the loads' indices into that buffer are the same in
    all iterations.
    """

    start: Expr
    extent: Expr
    origin: Expr
    size: Expr


def span_read(loop: ForOp, loads: Sequence[LoadOp], dim: int, length: Expr) -> Span:
    """What the loads read, in one iteration, along a dimension of `length` elements.

    For `x[y0 * 8 + y + r - 1]` with y < 8 and r < 3, an iteration of y0 reads from y0 * 8 - 1 to
    y0 * 8 + 8. Those are 10 elements, fewer at the borders.
    """
    outside = extents_around(loop) | dict(loop.axes)
    firsts: list[Expr] = []
    lasts: list[Expr] = []
    for load in loads:
        index, extents = load.indices[dim], extents_around(load)
        inner = [name for name in extents if name not in outside]
        low, high = (symbolic_bound(index, inner, extents, upper) for upper in (False, True))
        if low is None or high is None or not index.names.isdisjoint(load.own_indices):
            return Span(ZERO, length, ZERO, length)
        firsts.append(low)
        lasts.append(high)
    first = functools.reduce(lambda a, b: simplify(minimum(a, b), outside), firsts)
    last = functools.reduce(lambda a, b: simplify(maximum(a, b), outside), lasts)

    widest = symbolic_bound(last + 1 - first, list(outside), outside, upper=True)
    size = None if widest is None else largest(widest, outside)
    # Without a halo, it is just one element or the tile of a reader, and needs no clamping.
    is_tile = any(last + 1 - first in (1, *extents_around(load).values()) for load in loads)
    is_inside = is_nonnegative(first, outside) and is_nonnegative(length - 1 - last, outside)
    if size is not None and is_tile and is_inside:
        return Span(first, last + 1 - first, first, expr(max(size, 0)))

    # min(last + 1, length) - max(first, 0), spelled out so that the loops' variables cancel.
    ends = [*_arguments_of_min(last + 1), length]
    counts = [end - start for end in ends for start in (first, ZERO)]
    if size is None or is_nonnegative(size - length):
        origin, room = ZERO, length
    else:
        origin, room = first, expr(max(size, 0))
    extent = functools.reduce(lambda a, b: simplify(minimum(a, b), outside), counts, room)
    return Span(simplify(maximum(first, 0), outside), maximum(extent, 0), origin, room)


def _arguments_of_min(x: Expr) -> list[Expr]:
    """min(a, b) + c -> [a + c, b + c]"""
    for monomial, coefficient in x.terms:
        if len(monomial) == 1 and monomial[0].kind == "min" and coefficient == 1:
            rest = x - Expr([(monomial, 1)])
            return [each for arg in monomial[0].args for each in _arguments_of_min(rest + arg)]
    return [x]
