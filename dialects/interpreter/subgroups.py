"""What the ops of a subgroup give. Each operand and result is an array over its threads."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import simt
from ..core.dtypes import Array
from ..core.fragments import Fragment
from ..simt.subgroups import butterfly
from .elements import unpacked
from .reductions import reduce


def exchange(op: simt.SubgroupOp, operands: Sequence[Array]) -> list[Array]:
    if isinstance(op, simt.MmaOp):
        return _multiply(op, operands)
    threads = np.arange(op.span)
    if isinstance(op, simt.ShuffleOp):
        return [operands[0][threads ^ op.xor.data]]
    assert isinstance(op, simt.SubgroupReduceOp)
    (total,) = operands
    for xor in butterfly(op.count.data, op.stride.data):
        total = reduce(op.kind.data, np.stack([total, total[threads ^ xor]]), 1)
    return [total]


def _multiply(op: simt.MmaOp, operands: Sequence[Array]) -> list[Array]:
    *factors, sums = op.split(operands)
    layout = op.fragments
    lhs, rhs = ([x for word in words for x in unpacked(op.kind.data, word)] for words in factors)
    terms = _matrix(layout.lhs, lhs)[:, :, None] * _matrix(layout.rhs, rhs)
    total = _matrix(layout.sums, sums) + terms.sum(1, terms.dtype)
    return list(total[layout.sums.rows, layout.sums.columns].T)


def _matrix(fragment: Fragment, elements: Sequence[Array]) -> Array:
    matrix = np.empty(fragment.shape, elements[0].dtype)
    matrix[fragment.rows, fragment.columns] = np.stack(elements, 1)
    return matrix
