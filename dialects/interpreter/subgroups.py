"""What the ops of a subgroup give. Each operand and result is an array over its threads."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import simt
from ..core.dtypes import Array
from ..simt.subgroups import butterfly
from .reductions import reduce


def exchange(op: simt.SubgroupOp, operands: Sequence[Array]) -> list[Array]:
    threads = np.arange(op.span)
    if isinstance(op, simt.ShuffleOp):
        return [operands[0][threads ^ op.xor.data]]
    assert isinstance(op, simt.SubgroupReduceOp)
    (total,) = operands
    for xor in butterfly(op.count.data, op.stride.data):
        total = reduce(op.kind.data, np.stack([total, total[threads ^ xor]]), 1)
    return [total]
