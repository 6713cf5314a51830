"""Matrix products, contractions of any number of tensors, and the determinant."""

from __future__ import annotations

import itertools
import math
import re
import string
from collections.abc import Sequence

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import ONE, Expr, product
from ..control import Iteration, repeat
from ..indexing import arg_extreme, full, iota, take
from ..tensor import Tensor, as_tensor, where
from ..tensor import einsum as contract

_SIZE_ESTIMATE = 64
"""What a symbolic size counts as, when the order of an einsum's contractions is chosen."""


def gemm(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, alpha: float = 1, beta: float = 1
) -> Tensor:
    """alpha * a @ b + beta * c. As in BLAS, `c` is not read if `beta` is 0."""
    result = _scaled(a @ b, alpha)
    if c is not None and beta != 0:
        result = result + _scaled(c, beta).cast(result.element)
    return result.cast(a.element)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else (x if x.element.is_float else x.cast(DType.f64)) * factor


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """NumPy's `einsum`, with ellipses and implicit results, as contractions of two at a time."""
    terms, output = _subscripts(equation, operands)
    builder, extents = operands[0].builder, dict[str, Expr]()
    for own, x in zip(terms, operands, strict=True):
        for letter, dim in zip(own, x.shape, strict=True):
            (extents[letter],) = builder.broadcast_shape([(extents.get(letter, ONE),), (dim,)])
    waiting = [
        (own, x.stretched_within(tuple(extents[c] for c in own)))
        for own, x in zip(terms, operands, strict=True)
    ]
    if len(waiting) == 1:
        own, x = waiting[0]
        if sorted(own) == sorted(output) == sorted(set(own)):
            return x.transpose([own.index(letter) for letter in output])
        waiting.append(("", as_tensor(builder, 1, x.element)))

    def kept(pair: tuple[int, int]) -> str:
        """The subscripts of two operands that are still needed after their contraction."""
        rest = output + "".join(own for i, (own, _) in enumerate(waiting) if i not in pair)
        both = dict.fromkeys(waiting[pair[0]][0] + waiting[pair[1]][0])
        return "".join(c for c in both if c in rest) if len(waiting) > 2 else output

    def result_size(pair: tuple[int, int]) -> int:
        return math.prod(extents.get(c, ONE).constant or _SIZE_ESTIMATE for c in kept(pair))

    while len(waiting) > 1:
        i, j = min(itertools.combinations(range(len(waiting)), 2), key=result_size)
        letters, (right, b), (left, a) = kept((i, j)), waiting.pop(j), waiting.pop(i)
        waiting.insert(i, (letters, contract(f"{left},{right}->{letters}", a, b)))
    return waiting[0][1]


def _subscripts(equation: str, operands: Sequence[Tensor]) -> tuple[list[str], str]:
    """The subscripts of each operand and of the result, with letters in place of an ellipsis."""
    text, term = "".join(equation.split()), r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
    is_valid = re.fullmatch(rf"{term}(,{term})*(->{term})?", text)
    require(is_valid, f'{equation!r} is not an equation such as "ik,kj->ij"')
    left, arrow, output = text.partition("->")
    terms = left.split(",")
    require(
        len(terms) == len(operands),
        f"{equation!r} takes {len(terms)} operands, not {len(operands)}",
    )
    hidden = [
        x.rank - len(own) + 3 if "." in own else 0 for own, x in zip(terms, operands, strict=True)
    ]
    spare = "".join(c for c in string.ascii_letters if c not in text)[: max(hidden)]
    terms = [
        own.replace("...", spare[len(spare) - n :]) for own, n in zip(terms, hidden, strict=True)
    ]
    for own, x in zip(terms, operands, strict=True):
        require(len(own) == x.rank, f"{equation!r} does not index {x}")
    if not arrow:
        output = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    return terms, output.replace("...", spare)


def determinant(x: Tensor) -> Tensor:
    """Of the matrices in the last two axes, by Gaussian elimination with partial pivoting."""
    builder, order, batch = x.builder, x.dim(-1), x.shape[:-2]
    matrices = x.assume([*batch, order, order]).with_shape([product(batch), order, order])
    rows = iota(builder, order)

    def eliminate(column: Expr, carried: list[Tensor]) -> Iteration:
        """Rows stay where they are. To bring the pivot's up, it would pass the free ones above."""
        (m, total, is_free), entries = carried, carried[0].pick(2, column)
        best = arg_extreme(ReduceKind.MAX, where(is_free, abs(entries), -1), 1)
        row = take(m, best, 1, batch=1)
        pivot = row.pick(2, column)
        factors = where(pivot.equals(0), 0, entries / pivot).respell(2, [1], 0)
        swaps = (is_free & (rows < best)).cast(DType.i32).sum(1, keepdims=True)
        total = total * where((swaps & 1).equals(0), pivot, -pivot)
        return Iteration([m - factors * row, total, is_free & ~rows.equals(best)])

    ones = full(builder, [product(batch), 1], 1, matrices.element)
    all_free = full(builder, [product(batch), order], True, DType.bool)
    return repeat(builder, eliminate, [matrices, ones, all_free], order)[1].with_shape(batch)
