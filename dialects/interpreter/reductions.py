"""Reducing the leading dimensions of arrays, which is where the interpreter puts reduced axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.dtypes import Array, DType
from ..loop.kinds import Combiner
from ..loop.scalar import identity
from ..loop.summation import LONG_PRODUCT
from .elements import as_unsigned, sum_type
from .products import einsum

_UFUNCS: dict[str, np.ufunc] = {
    Combiner.ADD: np.add,
    Combiner.MUL: np.multiply,
    Combiner.MAX: np.maximum,
    Combiner.MIN: np.minimum,
    Combiner.UMAX: np.maximum,
    Combiner.UMIN: np.minimum,
}

_PLANNED_EINSUM_SIZE = 4096
"""For smaller operands, NumPy takes longer to plan a product than to compute it."""

Combine = Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]


def reduce(kind: str, terms: Array, count: int) -> Array:
    """Reduce the first `count` dimensions with a built-in combiner."""
    operands = as_unsigned(terms) if kind in (Combiner.UMAX, Combiner.UMIN) else terms
    initial = np.asarray(identity(kind, DType.of(terms.dtype))).astype(operands.dtype)
    dims = tuple(range(count))
    total = _UFUNCS[kind].reduce(operands, dims, sum_type(kind, operands), initial=initial)
    return np.asarray(total).astype(operands.dtype).view(terms.dtype)


def sum_of_products(a: Array, b: Array, grid: tuple[int, ...], count: int) -> Array:
    """Sum over the grid's first `count` dimensions, without a product as large as the grid."""
    reduced = grid[:count] + (1,) * (len(grid) - count)
    a, b = (np.broadcast_to(x, np.broadcast_shapes(x.shape, reduced)) for x in (a, b))
    axes, is_long = list(range(len(grid))), math.prod(reduced) > LONG_PRODUCT
    options: Any = {"dtype": np.float64 if is_long else None}
    options["optimize"] = a.size > _PLANNED_EINSUM_SIZE
    return einsum(a, axes, b, axes, axes[count:], **options).astype(a.dtype)


def reduce_tuples(
    combine: Combine,
    initial: Sequence[Array],
    terms: Sequence[Array],
    grid: tuple[int, ...],
    count: int,
) -> list[Array]:
    """Reduce the grid's first `count` dimensions as a tree, with one call for each level."""
    length, rest = math.prod(grid[:count]), grid[count:]
    parts = [
        np.concatenate(
            [np.broadcast_to(start, (1, *rest)), np.broadcast_to(x, grid).reshape(length, *rest)]
        )
        for start, x in zip(initial, terms, strict=True)
    ]
    while half := len(parts[0]) // 2:
        merged = combine([x[:half] for x in parts], [x[half : 2 * half] for x in parts])
        parts = [
            np.concatenate([np.broadcast_to(new, (half, *rest)), x[2 * half :]])
            for new, x in zip(merged, parts, strict=True)
        ]
    return [np.asarray(x[0]) for x in parts]
