"""How structured ops move through memory: the questions that fusion, layouts and schedules ask."""

from __future__ import annotations

from collections.abc import Iterable

from ...dialects.core.attributes import Axes
from ...dialects.core.ops import indices_of
from ...dialects.index import LANE, ONE, Expr, Extents, is_symbol, names_in, simplify, variable
from ...dialects.loop import LoadOp
from .estimates import SYMBOL_ESTIMATE, symbol_estimate


def stride_estimate(offset: Expr, axis: str) -> int:
    """Roughly how far the offset moves between neighbours along `axis`."""
    # A symbol that counted as 1 would give two axes the same stride.
    origin = {n: max(symbol_estimate(n), SYMBOL_ESTIMATE) * is_symbol(n) for n in offset.names}
    return abs(int(offset.evaluate({**origin, axis: 1}) - offset.evaluate(origin)))


def by_stride(offset: Expr, axes: Iterable[str]) -> list[str]:
    """The axes in the order of their loops, if the offset is to advance as slowly as it can."""
    return sorted(axes, key=lambda axis: -stride_estimate(offset, axis))


def lane_stride(offset: Expr, axis: str, lanes: int, extents: Extents) -> Expr | None:
    """The distance between the lanes of a vector along `axis`, if it is the same for all."""
    stride = offset.stride(axis)
    if stride is not None:
        return stride
    split = offset.substitute({axis: variable(axis) * lanes + variable(LANE)})
    return simplify(split, {**extents, LANE: ONE * lanes}).stride(LANE)


def is_affine(offset: Expr, axes: Iterable[str]) -> bool:
    """Whether the offset has a fixed stride along each of the axes."""
    return all(offset.stride(axis) is not None for axis in axes)


def linearized_axes(offset: Expr, axes: Axes) -> Axes | None:
    """The axes, slowest first, if `offset` is their row-major linearisation in that order."""
    remaining, total, stride = dict(axes), offset, ONE
    order: list[tuple[str, Expr]] = []
    while remaining:
        name = next((name for name in remaining if offset.stride(name) == stride), None)
        if name is None:
            return None
        order.append((name, remaining.pop(name)))
        total, stride = total - variable(name) * stride, stride * order[-1][1]
    return tuple(reversed(order)) if total == 0 else None


def axes_of(load: LoadOp) -> frozenset[str]:
    """The index variables on which a load depends."""
    return names_in(indices_of(load))
