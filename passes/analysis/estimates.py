"""Size estimates: the numbers that heuristics use in place of symbolic sizes."""

from __future__ import annotations

from ...dialects.core.attributes import Axes
from ...dialects.index import Expr, product

SYMBOL_ESTIMATE = 96
"""What a heuristic takes a symbolic size to be. It is a multiple of every vector width and of most
register tiles, and as long as a short sentence. Nothing but speed depends on it."""


def size_estimate(size: Expr) -> int:
    return int(size.evaluate(dict.fromkeys(size.names, SYMBOL_ESTIMATE)))


def points(axes: Axes) -> Expr:
    return product(extent for _, extent in axes)
