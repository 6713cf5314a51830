"""Cutting a nest down to register tiles whose extents are, where they can be, constants."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ....dialects.core.ops import extents_around
from ....dialects.core.rewriting import erase, insert_after, insert_before, substitute
from ....dialects.index import (
    NEVER,
    Conditions,
    Expr,
    Extents,
    equal,
    expr,
    largest,
    product,
    simplify,
    simplify_conditions,
    variable,
)
from ....dialects.loop import ForOp, IfOp, NestOp
from ....dialects.loop.kinds import LoopKind
from ....dialects.loop.roles import AxisRole, Role
from ....targets.descriptions.costs import Costs
from ...analysis.names import fresh
from ..nests import index_names, move_into, narrow, set_extent, strip_mine
from .points import Vectors
from .transposes import is_transposed


@dataclass(frozen=True)
class RegisterTile:
    """A nest that is small enough to become straight-line code. It never runs with no points."""

    nest: NestOp
    is_remainder: bool = False
    """Whether it is a version for a shorter extent than the usual one."""


@dataclass(frozen=True)
class _Case:
    """Where `conditions` are true, an axis has `extent`, and some loops may have known indices."""

    conditions: Conditions
    extent: Expr
    iteration: Mapping[str, Expr]


def cut_to_tiles(
    nest: NestOp, sizes: Mapping[str, int], costs: Costs, vectors: Vectors | None = None
) -> list[RegisterTile]:
    """Make loops, in the order of `sizes`, until no axis is longer than its size."""
    tiles, has_long_sum = [RegisterTile(nest)], _has_long_sum(nest, costs)
    rolls = vectors is not None and not _shares_loads(nest, vectors)
    # Only whole tiles can be transposed.
    scatters = vectors and any(is_transposed(store, vectors) for store in nest.stores())
    for axis, size in sizes.items():
        is_rows = vectors is not None and axis != vectors.axis
        wants_whole = rolls or bool(scatters) or not (is_rows and has_long_sum)
        tiles = [piece for tile in tiles for piece in _cut(tile, axis, size, costs, wants_whole)]
        if vectors is not None and rolls:
            step = 1 if is_rows else vectors.lanes
            tiles = [piece for tile in tiles for piece in _rolled(tile, axis, step, costs)]
    return tiles


def _shares_loads(nest: NestOp, vectors: Vectors) -> bool:
    """Whether it is a matrix product, whose tile gains by its size even if it is partly empty."""
    is_batch = vectors.axis in nest.axes_with_role(AxisRole.BATCH)
    return nest.has_role(Role.CONTRACTION) and not is_batch


def _rolled(tile: RegisterTile, axis: str, step: int, costs: Costs) -> list[RegisterTile]:
    """nest [i: ?n mod 8] -> for [i: ?n mod 8] { nest [] }

    The version for any extent would otherwise compute a whole tile, with a mask on each copy.
    """
    nest, known = tile.nest, extents_around(tile.nest)
    extent = dict(nest.axes).get(axis)
    if extent is None or extent.constant is not None or (largest(extent, known) or 0) <= step:
        return [tile]
    if step == 1:
        return _cut(RegisterTile(nest, is_remainder=True), axis, 1, costs, wants_whole=True)
    name = fresh(f"{axis}_rest", set(known) | index_names(nest))
    strip_mine([nest], [nest], axis, step, name, LoopKind.SERIAL)
    return [RegisterTile(nest, is_remainder=True)]


def _has_long_sum(nest: NestOp, costs: Costs) -> bool:
    """The version for any number of rows serves a whole tile too. It clamps each row's address and
    masks its stores, but outside the innermost loop, so a long sum hides that."""
    if not nest.has_role(Role.CONTRACTION):
        return False
    terms = product(extent for _, extent in nest.reductions()[0].axes).constant
    return terms is not None and terms >= costs.min_terms_for_one_version


def _cut(
    tile: RegisterTile, axis: str, size: int, costs: Costs, wants_whole: bool
) -> list[RegisterTile]:
    """nest [i: 20] -> for [i_step: 2] { nest [i: 8] }  nest [i: 4]"""
    nest = tile.nest
    known, extent = extents_around(nest), dict(nest.axes)[axis]
    most = largest(extent, known)
    if most is not None and most <= size:
        return _versions(tile, axis, costs, may_be_whole=wants_whole)

    rest = simplify(extent % size, known)
    pieces = [tile]
    if rest != 0:
        insert_after(nest, tail := nest.clone())
        narrow(tail, axis, extent // size * size, rest)
        pieces += _versions(RegisterTile(tail, tile.is_remainder), axis, costs, may_be_whole=False)
    # With one point in each iteration, the loop takes over the axis and its name.
    name = fresh(f"{axis}_step", set(known) | index_names(nest)) if size > 1 else axis
    count, along = simplify(extent // size, known), axis if size > 1 else None
    loop = ForOp.of(name, count, along=along, is_remainder=tile.is_remainder)
    loop.location = nest.location
    insert_before(nest, loop)
    move_into(loop.block, [nest])
    if size > 1:
        narrow(nest, axis, variable(name) * size, expr(size))
    else:
        nest.axes = tuple(each for each in nest.axes if each[0] != axis)
    return pieces


def _versions(
    tile: RegisterTile, axis: str, costs: Costs, may_be_whole: bool
) -> list[RegisterTile]:
    """Branch on an extent that varies, so that each version has a constant one if it can.

    nest [i: min(20 - i0 * 6, 6)] -> if i0 < 3 { nest [i: 6] } else { nest [i: 2] }
    """
    nest = tile.nest
    known, extent = extents_around(nest), dict(nest.axes)[axis]
    if extent.constant is not None and extent.constant > 0:
        return [tile]

    versions: list[RegisterTile] = []
    branch: IfOp | None = None
    for case in _cases(extent, known, costs, may_be_whole):
        conditions = simplify_conditions(case.conditions, known)
        if conditions == NEVER:
            continue
        outer, branch = branch, IfOp.of(conditions)
        branch.location = nest.location
        if outer is None:
            insert_before(nest, branch)
        else:
            outer.otherwise.block.add_op(branch)
        branch.then.block.add_op(copy := nest.clone())
        substitute(copy, case.iteration)
        set_extent(copy, axis, case.extent)
        versions.append(RegisterTile(copy, tile.is_remainder or outer is not None))
    erase(nest)
    return versions


def _cases(extent: Expr, known: Extents, costs: Costs, may_be_whole: bool) -> list[_Case]:
    """One for each positive value of the extent, largest first. If those are many or unknown, one
    for a whole tile and one for any other."""
    if extent.constant is not None:
        return []
    if (values := _values(extent, known, costs)) is not None:
        return [_Case(equal(extent, n), expr(n), iteration) for n, iteration in values.items()]
    most, cases = largest(extent, known) or 0, list[_Case]()
    if may_be_whole or most == 1:
        cases.append(_Case((extent - most,), expr(most), {}))
    if most > 1:
        cases.append(_Case((extent - 1,), extent, {}))
    return cases


def _values(extent: Expr, known: Extents, costs: Costs) -> dict[int, dict[str, Expr]] | None:
    """The positive values that an extent takes, found by trying every iteration of the loops.

    A value that only one iteration has comes with that iteration's indices.
    """
    names = sorted(extent.names)
    counts = [largest(known[name], known) if name in known else None for name in names]
    shape = [count for count in counts if count is not None]
    if len(shape) < len(names) or math.prod(shape) > costs.max_enumerated_iterations:
        return None
    grid = extent.evaluate(dict(zip(names, np.indices(shape, sparse=True), strict=True)))
    found: dict[int, dict[str, Expr]] = {}
    for value in np.unique(grid[grid > 0])[::-1]:
        where = np.argwhere(grid == value)
        only = zip(names, where[0], strict=True) if len(where) == 1 else ()
        found[int(value)] = {name: expr(int(index)) for name, index in only}
    return found if len(found) <= costs.max_tile_versions else None
