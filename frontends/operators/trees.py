"""Decision trees, and their conversion to the table that `graph.forest` walks.

That op knows a single test: whether an integer key is in a range. Floats become keys that are in
the same order, with NaN above all. Then `x <= 2` is the range from -inf to 2, and `x == 2` a range
of one key. A branch that sends NaN the same way as its range tests for all other numbers instead,
and swaps its children. A test for membership becomes a binary search.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from ...dialects.core.dtypes import Array, DType
from ...dialects.core.interface.forks import cached_property
from ...dialects.core.ops import require
from ...dialects.graph.forests import Column
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.loop.floats import FORMATS
from ..tensor import Tensor, where


class Test(IntEnum):
    """How a node compares its feature with its threshold."""

    LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF = range(8)


@dataclass(frozen=True)
class Trees:
    """But for `roots`, each array has an element for each node. Trees may share nodes."""

    roots: Array
    tests: Array
    features: Array
    thresholds: Array
    missing_is_true: Array
    """Whether NaN passes the test. It always passes NEQ."""
    if_true: Array
    if_false: Array
    members: Mapping[int, Array] = field(default_factory=dict[int, Array])
    """The set of each node whose test is MEMBER."""

    @cached_property
    def is_leaf(self) -> Array:
        return self.tests == Test.LEAF

    @cached_property
    def _levels(self) -> list[Array]:
        return _levels(self.is_leaf, self.if_true, self.if_false)

    def fold(self, values: Array, combine: Callable[[Array, Array], Array]) -> Array:
        """For each tree, the values of its leaves combined. `values` has a row for each node."""
        values = values.copy()
        for level in reversed(self._levels):
            values[level] = combine(values[self.if_true[level]], values[self.if_false[level]])
        return values[self.roots]


def _levels(is_leaf: Array, if_true: Array, if_false: Array) -> list[Array]:
    """The branches in groups, each after all that lead to it: a topological sort."""

    def children(branches: Array) -> Array:
        found = np.concatenate([if_true[branches], if_false[branches]])
        return found[~is_leaf[found]]

    parents = np.bincount(children(np.flatnonzero(~is_leaf)), minlength=is_leaf.size)
    levels, ready = list[Array](), np.flatnonzero(~is_leaf & (parents == 0))
    while ready.size:
        levels.append(ready)
        reached, counts = np.unique(children(ready), return_counts=True)
        parents[reached] -= counts
        ready = reached[parents[reached] == 0]
    require(not parents.any(), "its trees have a cycle")
    return levels


def keys_of(x: Tensor) -> Tensor:
    """Integers of the same width and in the same order. The zeros are equal, and NaN is last."""
    integer = FORMATS[x.element].integer
    magnitude = abs(x).bitcast(integer)
    return where(x.apply(Fn.IS_NAN), integer.highest, where(x < 0, -magnitude, magnitude))


def _constant_keys(values: Array, integer: DType) -> Array:
    """As `keys_of`."""
    magnitude = np.abs(values).view(integer.numpy)
    return np.where(np.isnan(values), integer.highest, np.where(values < 0, -magnitude, magnitude))


def node_table(trees: Trees, real: DType, leaf_rows: Array, starts: Array) -> tuple[Array, int]:
    """The table for features of this type, and the most branches on any path through it.

    Its first rows are the nodes `starts`. The two children of each branch follow, side by side, so
    a node with several parents has several rows. `leaf_rows` says where a leaf's values are.
    """
    ranges = _range_tests(trees, real)
    feature, low, high, inside, outside = ranges.T
    is_leaf = np.pad(trees.is_leaf, (0, len(ranges) - trees.is_leaf.size))
    children = np.stack([outside[~is_leaf], inside[~is_leaf]], 1)
    nodes, first_child = np.append(starts, children), starts.size + 2 * (np.cumsum(~is_leaf) - 1)
    table, at_leaf = np.zeros((nodes.size, len(Column)), np.int64), is_leaf[nodes]
    table[:, Column.FEATURE], table[:, Column.LOW] = feature[nodes], low[nodes]
    table[:, Column.COUNT] = np.where(high < low, 0, high - low + 1)[nodes]
    table[:, Column.CHILD] = first_child[nodes]
    table[at_leaf] = 0
    table[at_leaf, Column.LOW] = leaf_rows[nodes[at_leaf]]
    table[at_leaf, Column.CHILD] = np.flatnonzero(at_leaf)
    return table.astype(FORMATS[real].integer.numpy), len(_levels(is_leaf, inside, outside))


def _range_tests(trees: Trees, real: DType) -> Array:
    """For each node, and then for those that searches add: its feature, the first and last keys of
    its range, and its children for a key inside and outside."""
    integer, tests = FORMATS[real].integer, trees.tests
    keys = _constant_keys(trees.thresholds.astype(real.numpy), integer).astype(np.int64)
    infinity = int(_constant_keys(np.array(np.inf, real.numpy), integer))
    is_never, is_order = np.isnan(trees.thresholds), tests < Test.EQ
    is_upper = np.isin(tests, (Test.GTE, Test.GT))

    # An order cuts the numbers in two, and the upper part starts at `cut`.
    cut = np.where(is_never, 0, keys) + np.isin(tests, (Test.LEQ, Test.GT))
    cut = np.where(is_never, np.where(is_upper, infinity + 1, -infinity), cut)
    swaps = np.where(is_order, trees.missing_is_true, tests == Test.NEQ)
    takes_upper = is_upper != swaps
    low = np.where(is_order, np.where(takes_upper, cut, -infinity), keys)
    high = np.where(is_order, np.where(takes_upper, infinity, cut - 1), keys - is_never)
    inside = np.where(swaps, trees.if_false, trees.if_true)
    outside = np.where(swaps, trees.if_true, trees.if_false)
    ranges = np.stack([trees.features, low, high, inside, outside], 1)

    added: list[tuple[int, ...]] = []

    def search(node: int, members: list[int]) -> tuple[int, ...]:
        feature, half = trees.features[node], len(members) // 2
        if not half:
            first, last = members * 2 or (1, 0)
            return feature, first, last, trees.if_true[node], trees.if_false[node]
        parts = search(node, members[:half]), search(node, members[half:])
        added.extend(parts)
        end = len(ranges) + len(added)
        return feature, members[0], members[half - 1], end - 2, end - 1

    is_set = (tests == Test.MEMBER) | ((tests == Test.EQ) & trees.missing_is_true)
    for node in np.flatnonzero(is_set).tolist():
        values = trees.members.get(node, trees.thresholds[node : node + 1])
        values = np.append(values, [np.nan] * int(trees.missing_is_true[node])).astype(real.numpy)
        ranges[node] = search(node, np.unique(_constant_keys(values, integer)).tolist())
    return np.concatenate([ranges, np.array(added, np.int64).reshape(-1, ranges.shape[1])])
