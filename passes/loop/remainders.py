"""Cutting a nest down to register tiles whose extents are, where they can be, constants."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...dialects.core.ops import extents_around
from ...dialects.core.rewriting import erase, insert_after, insert_before, substitute
from ...dialects.index import (
    NEVER,
    ZERO,
    Conditions,
    Expr,
    equal,
    expr,
    largest,
    simplify,
    simplify_conditions,
    variable,
)
from ...dialects.loop import ForOp, IfOp, NestOp
from ..analysis.names import fresh
from .nests import index_names, move_into, narrow, set_extent

MAX_TURNS = 1 << 20
"""An extent is evaluated for each turn of the loops that it depends on, up to this many."""

MAX_VERSIONS = 3


def cut_to_tiles(nest: NestOp, sizes: Mapping[str, int]) -> list[NestOp]:
    """Make loops, in the order of `sizes`, until no axis is longer than its size.

    Gives the nests that result. None of them runs with an extent below 1.
    """
    nests = [nest]
    for axis, size in sizes.items():
        nests = [piece for each in nests for piece in _cut(each, axis, size)]
    return nests


def _cut(nest: NestOp, axis: str, size: int) -> list[NestOp]:
    known = extents_around(nest)
    extent = dict(nest.axes)[axis]
    most = largest(extent, known)
    if most is not None and most <= size:
        return _versions(nest, axis)

    rest = simplify(extent % size, known)
    pieces = [nest]
    if rest != 0:
        insert_after(nest, tail := nest.clone())
        narrow(tail, axis, extent // size * size, rest)
        pieces += _versions(tail, axis, whole_tile=False)
    name = fresh(f"{axis}_step", set(known) | index_names(nest)) if size > 1 else axis
    insert_before(nest, loop := ForOp.of(name, simplify(extent // size, known)))
    move_into(loop.block, [nest])
    if size > 1:
        narrow(nest, axis, variable(name) * size, expr(size))
    else:  # the loop takes over the axis
        nest.axes = tuple(each for each in nest.axes if each[0] != axis)
    return pieces


def _versions(nest: NestOp, axis: str, whole_tile: bool = True) -> list[NestOp]:
    """Branch on the extent: one copy for each value that it takes, or, if those are not known,
    one for a whole tile and one for any other."""
    known, extent = extents_around(nest), dict(nest.axes)[axis]
    if extent.constant is not None:
        if extent.constant <= 0:
            erase(nest)
        return [nest] if extent.constant > 0 else []

    cases: list[tuple[Conditions, Expr, dict[str, Expr]]] = []
    if (values := _values(extent, known)) is not None:
        cases = [(equal(extent, value), expr(value), turn) for value, turn in values.items()]
    else:
        most = largest(extent, known) or 0
        if whole_tile or most == 1:
            cases.append(((extent - most,), expr(most), {}))
        if most > 1:
            cases.append(((extent - 1,), extent, {}))

    copies: list[NestOp] = []
    branch: IfOp | None = None
    for conditions, length, turn in cases:
        conditions = simplify_conditions(conditions, known)
        if conditions == NEVER:
            continue
        outer, branch = branch, IfOp.of(conditions)
        if outer is None:
            insert_before(nest, branch)
        else:
            outer.otherwise.block.add_op(branch)
        branch.then.block.add_op(copy := nest.clone())
        substitute(copy, turn)
        set_extent(copy, axis, length)
        copies.append(copy)
    erase(nest)
    return copies


def _values(extent: Expr, known: Mapping[str, Expr]) -> dict[int, dict[str, Expr]] | None:
    """The positive values that an extent takes, largest first, each with its turn of the loops if
    there is only one."""
    names = sorted(extent.names)
    turns = [largest(known[name], known) if name in known else None for name in names]
    shape = [count for count in turns if count is not None]
    if len(shape) < len(names) or math.prod(shape) > MAX_TURNS:
        return None
    grid = extent.evaluate(dict(zip(names, np.indices(shape, sparse=True), strict=True)))
    found: dict[int, dict[str, Expr]] = {}
    for value in np.unique(grid[grid > 0])[::-1]:
        where = np.argwhere(grid == value)
        only = zip(names, where[0], strict=True) if len(where) == 1 else ()
        found[int(value)] = {name: ZERO + int(turn) for name, turn in only}
    return found if len(found) <= MAX_VERSIONS else None
