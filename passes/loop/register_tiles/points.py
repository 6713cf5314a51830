"""The points of a register tile, and the blocks into which the code for them is emitted."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from xdsl.ir import Block, Operation, SSAValue

from ....dialects.core.attributes import Axes
from ....dialects.core.ops import indices_of
from ....dialects.index import (
    LANE,
    ZERO,
    Conditions,
    Expr,
    Extents,
    largest,
    minimum,
    names_in,
    simplify_conditions,
    variable,
)
from ....dialects.loop import NestOp, Reduction, yielded_by
from ....dialects.loop.scalar import Body


@dataclass(frozen=True)
class Vectors:
    """The axis that the lanes run along, and how many vectors of it a register tile holds."""

    axis: str
    lanes: int
    count: int = 1


@dataclass(frozen=True)
class Coordinate:
    """Where one copy of the body is along one axis. `guard` is false where that is past the end."""

    index: Expr
    guard: Conditions = ()


Point = dict[str, Coordinate]
"""A coordinate for each axis that has no loop. Along the vectors' axis it mentions `lane`."""


@dataclass
class Frame:
    """Where the copies of the ops in `source`, a block of the nest, are being emitted."""

    source: Block
    body: Body
    extents: dict[str, Expr]
    outer: Frame | None = None
    copies: dict[tuple[object, ...], SSAValue] = field(
        default_factory=dict[tuple[object, ...], SSAValue]
    )


def indices_at(point: Point) -> dict[str, Expr]:
    return {name: coordinate.index for name, coordinate in point.items()}


def points_of(axes: Axes, vectors: Vectors | None, known: Extents) -> list[Point]:
    """The vectors' axis changes fastest, so each broadcast is used up before the next is loaded."""
    ordered = sorted(axes, key=lambda axis: vectors is not None and axis[0] == vectors.axis)
    names = [name for name, _ in ordered]
    coordinates = [_coordinates(name, extent, vectors, known) for name, extent in ordered]
    return [dict(zip(names, each, strict=True)) for each in itertools.product(*coordinates)]


def _coordinates(
    name: str, extent: Expr, vectors: Vectors | None, known: Extents
) -> list[Coordinate]:
    most = largest(extent, known)
    assert most is not None, "a register tile has a bounded extent"
    if vectors is not None and name == vectors.axis:
        indices = [variable(LANE) + start for start in range(0, most, vectors.lanes)]
        return [Coordinate(i, simplify_conditions([extent - i - 1], known)) for i in indices]
    # A row past the end repeats the last one, so only its stores need the guard.
    rows = (Coordinate(minimum(row, extent - 1), (extent - row - 1,)) for row in range(1, most))
    return [Coordinate(ZERO), *rows][:most]


def axes_used(nest: NestOp) -> dict[SSAValue, frozenset[str]]:
    """The index variables on which each value in the nest depends."""
    used: dict[SSAValue, frozenset[str]] = {}
    for op in nest.body.walk(region_first=True):
        if op.results:
            used.update(dict.fromkeys(op.results, _axes_used_by(op, used)))
    return used


def _axes_used_by(op: Operation, used: Mapping[SSAValue, frozenset[str]]) -> frozenset[str]:
    inputs = [*op.operands, *(value for each in op.regions for value in yielded_by(each.block))]
    names = names_in(indices_of(op)).union(*(used.get(value, ()) for value in inputs))
    return names.difference(dict(op.axes)) if isinstance(op, Reduction) else names
