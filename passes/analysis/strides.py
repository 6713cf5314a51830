"""How structured ops move through memory: the questions that fusion, layouts and schedules ask."""

from __future__ import annotations

from collections.abc import Iterable

from ...dialects.core.attributes import Axes
from ...dialects.core.ops import indices_of
from ...dialects.index import LANE, ONE, Expr, Extents, names_in, simplify, variable
from ...dialects.loop import LoadOp
from .estimates import SYMBOL_ESTIMATE


def stride_estimate(position: Expr, axis: str) -> int:
    """Roughly how far one step along `axis` moves a position."""
    origin = {name: SYMBOL_ESTIMATE if name.startswith("?") else 0 for name in position.names}
    return abs(int(position.evaluate({**origin, axis: 1}) - position.evaluate(origin)))


def by_stride(position: Expr, axes: Iterable[str]) -> list[str]:
    """The axes in the order of their loops, if the position is to advance as slowly as it can."""
    return sorted(axes, key=lambda axis: -stride_estimate(position, axis))


def lane_stride(position: Expr, axis: str, lanes: int, extents: Extents) -> Expr | None:
    """The distance between the lanes of a vector along `axis`, if it is the same for all."""
    stride = position.stride(axis)
    if stride is not None:
        return stride
    split = position.substitute({axis: variable(axis) * lanes + variable(LANE)})
    return simplify(split, {**extents, LANE: ONE * lanes}).stride(LANE)


def is_affine(position: Expr, axes: Iterable[str]) -> bool:
    return all(position.stride(axis) is not None for axis in axes)


def linearized_axes(position: Expr, axes: Axes) -> Axes | None:
    """The axes, slowest first, if `position` counts through their points one by one from 0."""
    remaining, total, place = dict(axes), position, ONE
    order: list[tuple[str, Expr]] = []
    while remaining:
        name = next((name for name in remaining if position.stride(name) == place), None)
        if name is None:
            return None
        order.append((name, remaining.pop(name)))
        total, place = total - variable(name) * place, place * order[-1][1]
    return tuple(reversed(order)) if total == 0 else None


def axes_of(load: LoadOp) -> frozenset[str]:
    return names_in(indices_of(load))
