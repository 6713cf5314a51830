"""The meaning of `graph.forest`."""

from __future__ import annotations

import numpy as np

from ..core.dtypes import Array
from ..graph import ForestOp
from ..graph.forests import Column
from .elements import as_unsigned


def walk_forest(op: ForestOp, keys: Array, nodes: Array, values: Array, combine: np.ufunc) -> Array:
    op.check_nodes(nodes)
    rows, groups, trees = len(keys), op.groups.data, op.trees.data
    at = np.broadcast_to(np.arange(groups * trees), (rows, groups * trees))
    for _ in range(op.depth.data):
        feature, low, count, child = (nodes[at, column] for column in Column)
        at = child + (as_unsigned(np.take_along_axis(keys, feature, 1) - low) < as_unsigned(count))
    leaves = nodes[at, Column.LOW].reshape(rows, groups, trees)
    result = values[leaves[..., 0]]
    for tree in range(1, trees):
        result = combine(result, values[leaves[..., tree]])
    return result.reshape(rows, groups * values.shape[1])
