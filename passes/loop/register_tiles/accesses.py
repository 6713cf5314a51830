"""The indices and masks of the loads and stores at one point of a register tile."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.types import shaped
from ....dialects.index import (
    LANE,
    Conditions,
    Expr,
    Extents,
    is_within,
    linearize,
    names_in,
    simplify,
    simplify_conditions,
)
from ....dialects.loop import Access, LoadOp
from .points import Point, Vectors, indices_at


def address(op: Access, point: Point, known: Extents) -> tuple[list[Expr], list[Expr]]:
    """The indices and the mask of an access at a point."""
    at, shape = indices_at(point), shaped(op.memory).shape
    given = [index.substitute(at) for index in op.indices]
    indices = [simplify(index, known) for index in given]
    # Simplified one by one, the delinearised indices of a collapsed axis may no longer add up to
    # it, and a contiguous access would look like a gather.
    if linearize(indices, shape).stride(LANE) is None and linearize(given, shape).stride(LANE):
        indices = given
    return indices, [condition.substitute(at) for condition in op.conditions]


def tail_may_stray(op: LoadOp, indices: Sequence[Expr], axis: str, known: Extents) -> bool:
    """Whether the lanes past the end of the axis could read outside the buffer, and need a mask.

    Inside it they may read whatever is there, such as a packed weight's padding. An index may have
    lost its `lane` in simplifying, and still be past the end for a whole vector.
    """
    for old, index, length in zip(op.indices, indices, shaped(op.source).shape, strict=True):
        varies = axis in old.names or any(name.startswith("%") for name in index.names)
        if varies and not is_within(index, length, known):
            return True
    return False


def simplify_mask(
    conditions: Sequence[Expr], vectors: Vectors | None, known: Extents
) -> Conditions:
    """The mask is free of `lane` where all lanes agree: x >= 0 is x floordiv lanes >= 0."""
    simple = simplify_conditions(conditions, known)
    if vectors is None or LANE not in names_in(simple):
        return simple
    coarse = [simplify(each // vectors.lanes, known) for each in simple]
    pairs = zip(simple, coarse, strict=True)
    return tuple(a if LANE in b.names or LANE not in a.names else b for a, b in pairs)
