"""The op that walks an ensemble of decision trees."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from xdsl.irdl import irdl_op_definition, prop_def

from ..core.attributes import IntAttr
from ..core.dtypes import Array, DType
from ..core.kinds import one_of
from ..core.ops import require
from ..core.types import shaped
from ..index import Expr
from .kinds import ReduceKind
from .named import Named, check_float


class Column(IntEnum):
    """Of the table of nodes."""

    FEATURE, LOW, COUNT, CHILD = range(4)


@irdl_op_definition
class ForestOp(Named):
    """For each row of keys [rows, features], walk `groups` groups of `trees` trees, and combine
    the values [leaves, width] of each group's leaves, in order, into [rows, groups * width].

    The nodes are a constant [nodes, 4] of the keys' type, which starts with the roots. A node is
    (feature, low, count, child). A walk goes on to `child + 1` if that feature's key is one of the
    `count` from `low` on, and else to `child`. It takes `depth` steps. A leaf is its own child,
    with a count of 0, and its `low` is its row of the values.
    """

    name = "graph.forest"

    kind = prop_def(one_of((ReduceKind.ADD, ReduceKind.MIN, ReduceKind.MAX)))
    groups = prop_def(IntAttr)
    trees = prop_def(IntAttr)
    depth = prop_def(IntAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        keys, nodes, values = types = self.types(3)
        require(all(len(each.shape) == 2 for each in types), "its operands must be matrices")
        require(keys.dtype in (DType.i32, DType.i64), f"keys must be i32 or i64, not {keys.text()}")
        check_float(values)
        is_static = nodes.is_static and values.is_static and not keys.shape[1].names
        require(is_static, "only the number of rows may be symbolic")
        groups, trees, count = self.groups.data, self.trees.data, int(nodes.shape[0])
        fits = (
            nodes.dtype is keys.dtype and nodes.shape[1] == len(Column) and groups * trees <= count
        )
        require(fits and min(groups, trees) > 0, f"{nodes.text()} is no table of its nodes")
        require(0 <= self.depth.data <= count, f"{count} nodes can't be {self.depth.data} deep")
        return values.dtype, [keys.shape[0], values.shape[1] * groups]

    def check_nodes(self, nodes: Array) -> None:
        """Refuse a table on which a walk could leave its operands, or end at no leaf."""
        feature, low, count, child = nodes.T
        features, leaves = shaped(self.inputs[0]).shape[1], shaped(self.inputs[2]).shape[0]
        is_leaf = (child == np.arange(len(nodes))) & (count == 0)
        reads_inside = (feature >= 0) & (feature < int(features)) & (child >= 0)
        is_a_leafs_row: Array = (low >= 0) & (low < int(leaves))
        has_two_children: Array = child < len(nodes) - 1
        inside = np.logical_and(reads_inside, np.where(is_leaf, is_a_leafs_row, has_two_children))
        require(inside.all(), f"its node {inside.argmin()} points outside its operands")
        reached = np.arange(self.groups.data * self.trees.data)
        for _ in range(self.depth.data):
            first = np.unique(child[reached[~is_leaf[reached]]])
            reached = np.concatenate([first, first + 1])
        require(is_leaf[reached].all(), f"its trees are deeper than {self.depth.data}")
