"""ONNX's matrix products and contractions."""

from __future__ import annotations

import itertools
import math
import re
import string
from collections.abc import Sequence

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import ONE, Expr, product
from ...control import Turn, repeat
from ...indexing import arg_extreme, full, iota, size, take
from ...tensor import Tensor
from ..node import Node, define, operator

define({"MatMul": lambda n: n[0] @ n[1]})


@operator("Gemm")
def _gemm(node: Node) -> Tensor:
    a, b = node[0], node[1]
    require(b.rank == 2 and (a.rank == 2 or node.version >= 29), "its operands must be matrices")
    a = a.moved(-1, -2) if node.attribute("transA") and a.rank > 1 else a
    result = _scaled(
        a @ (b.transpose() if node.attribute("transB") else b), node.attribute("alpha")
    )
    beta, addend = node.attribute("beta"), node.optional(2)
    if addend is not None and beta != 0:
        result = result + _scaled(addend, beta).cast(result.element)
    return result.cast(a.element)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else (x if x.element.is_float else x.cast(DType.f64)) * factor


def _subscripts(equation: str, operands: Sequence[Tensor]) -> tuple[list[str], str]:
    """With letters in place of each ellipsis, and the result's spelled out."""
    text, term = "".join(equation.split()), r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
    require(re.fullmatch(rf"{term}(,{term})*(->{term})?", text), f"{equation!r} is no equation")
    left, arrow, output = text.partition("->")
    terms = left.split(",")
    require(len(terms) == len(operands), f"{equation!r} takes {len(terms)} operands")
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


@operator("Einsum")
def _einsum(node: Node) -> Tensor:
    builder, (terms, output) = node.builder, _subscripts(node.attribute("equation"), node.tensors)
    sizes: dict[str, Expr] = {}
    for own, x in zip(terms, node.tensors, strict=True):
        for letter, dim in zip(own, x.shape, strict=True):
            (sizes[letter],) = builder.broadcast_shape([(sizes.get(letter, ONE),), (dim,)])
    waiting = [
        (own, x.stretched_within(tuple(sizes[c] for c in own)))
        for own, x in zip(terms, node.tensors, strict=True)
    ]
    if len(waiting) == 1:
        own, x = waiting[0]
        if sorted(own) == sorted(output) == sorted(set(own)):
            return x.transpose([own.index(letter) for letter in output])
        waiting.append(("", builder.tensor(1, x.element)))

    def kept(pair: tuple[int, int]) -> str:
        rest = output + "".join(own for i, (own, _) in enumerate(waiting) if i not in pair)
        both = dict.fromkeys(waiting[pair[0]][0] + waiting[pair[1]][0])
        return "".join(c for c in both if c in rest) if len(waiting) > 2 else output

    while len(waiting) > 1:  # the pair with the smallest result goes first
        pairs = itertools.combinations(range(len(waiting)), 2)
        i, j = min(
            pairs, key=lambda pair: math.prod(sizes.get(c, ONE).constant or 64 for c in kept(pair))
        )
        letters, (right, b), (left, a) = kept((i, j)), waiting.pop(j), waiting.pop(i)
        waiting.insert(i, (letters, builder.einsum(f"{left},{right}->{letters}", a, b)))
    return waiting[0][1]


@operator("Det")
def _determinant(node: Node) -> Tensor:
    """Gaussian elimination, with the largest element of each column as its pivot."""
    builder, order = node.builder, node[0].dim(-1)
    batch = node[0].shape[:-2]
    matrices = node[0].assume([*batch, order, order]).with_shape([product(batch), order, order])
    rows, where = iota(builder, order), builder.where

    def eliminate(turn: Expr, carried: list[Tensor]) -> Turn:
        (m, total), k = carried, size(builder, turn)
        best = arg_extreme("max", where(rows >= k, abs(m.pick(2, turn)), -1), 1)
        m = take(m, where(rows.equals(k), best, where(rows.equals(best), k, rows)), 1, 1)
        row = m.part(1, turn, 1)
        pivot = row.part(2, turn, 1)
        factors = where(pivot.equals(0), 0, m.part(2, turn, 1) / pivot)
        total = total * pivot.pick(2, 0)
        return Turn([m - factors * row, where(best.equals(k), total, -total)])

    ones = full(builder, [product(batch), 1], 1, matrices.element)
    return repeat(builder, eliminate, [matrices, ones], order)[1].with_shape(batch)
