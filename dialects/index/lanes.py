"""The lanes of a vector op, as an index variable."""

from __future__ import annotations

from .expressions import Expr, expr

LANE = "lane"
"""The index variable that counts the lanes of a vector op."""


def in_lane(index: Expr, lane: int) -> Expr:
    return index.substitute({LANE: expr(lane)})
