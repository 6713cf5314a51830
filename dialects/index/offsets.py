"""Between the indices of an element and its offset in a row-major array."""

from __future__ import annotations

from collections.abc import Sequence

from .expressions import ZERO, Expr, Shape, product, rejoin
from .memo import remembered


def linearize(indices: Sequence[Expr], shape: Sequence[Expr]) -> Expr:
    """The offset of an element in a row-major array."""
    return _linearize(tuple(indices), tuple(shape))


@remembered
def _linearize(indices: Shape, shape: Shape) -> Expr:
    offset = ZERO
    for index, size in zip(indices, shape, strict=True):
        offset = offset * size + index
    return rejoin(offset)


def delinearize(offset: Expr, shape: Sequence[Expr]) -> tuple[Expr, ...]:
    """The indices of an offset that lies within a row-major array."""
    indices: list[Expr] = []
    for dim, size in enumerate(shape):
        index = offset // product(shape[dim + 1 :])
        indices.append(ZERO if size == 1 else index if product(shape[:dim]) == 1 else index % size)
    return tuple(indices)


def relocate(indices: Sequence[Expr], old: Sequence[Expr], new: Sequence[Expr]) -> tuple[Expr, ...]:
    """The indices of the same element under another shape. Only dimensions that are split or joined
    together go by way of an offset, since a division by symbols seldom simplifies again."""
    splits = ((i, j) for i in range(1, len(old) + 1) for j in range(1, len(new) + 1))
    for i, j in splits:
        if (i, j) != (len(old), len(new)) and product(old[:i]) == product(new[:j]) != 0:
            first = delinearize(linearize(indices[:i], old[:i]), new[:j])
            return first + relocate(indices[i:], old[i:], new[j:])
    return delinearize(linearize(indices, old), new)
