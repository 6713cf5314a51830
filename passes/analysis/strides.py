"""How structured ops move through memory: the questions that fusion, layouts and schedules ask."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...dialects.core.attributes import Axes
from ...dialects.core.ops import extents_around, indices_of
from ...dialects.core.types import shaped
from ...dialects.index import (
    LANE,
    ONE,
    Expr,
    Extents,
    ceildiv,
    delinearize,
    in_lane,
    is_symbol,
    names_in,
    product,
    simplify,
    variable,
)
from ...dialects.loop import LoadOp, Reduction
from ...targets.descriptions.record import Target
from .estimates import SYMBOL_ESTIMATE, size_estimate, symbol_estimate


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


def largest_load(reduction: Reduction) -> LoadOp:
    """That of its largest operand, whose order in memory matters most."""
    return max(reduction.loads(), key=lambda load: size_estimate(shaped(load.source).size))


def vector_lanes(load: LoadOp, axis: str, target: Target) -> int:
    """The most lanes with which vectors along the axis are aligned, or else 1. Those that are
    longer than usual must also divide it."""
    known, (*wider, usual) = extents_around(load), target.load_lanes(shaped(load.source).dtype)
    options = [*(lanes for lanes in wider if known[axis] % lanes == 0), usual]
    return next((n for n in options if is_aligned_along(load.offset, [axis], n, known)), 1)


def is_aligned_along(offset: Expr, axes: Sequence[str], lanes: int, extents: Extents) -> bool:
    """Whether vectors along the axes, collapsed into one, are contiguous and start at multiples of
    their length. A GPU moves only such a vector at once. The last one may be partial."""
    number, total = variable("#vector") * lanes + variable(LANE), product(extents[n] for n in axes)
    indices = delinearize(number, [extents[name] for name in axes])
    known = {**extents, LANE: ONE * lanes, "#vector": ceildiv(total, lanes)}
    offset = simplify(offset.substitute(dict(zip(axes, indices, strict=True))), known)
    starts = simplify(in_lane(offset, 0) % lanes, known)
    return offset.stride(LANE) == 1 and starts == 0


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
