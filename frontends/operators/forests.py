"""Ensembles of decision trees, such as random forests and boosted trees.

The trees are data: one `graph.forest` walks them, whatever their number and their size.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...dialects import graph
from ...dialects.core.attributes import IntAttr, WordAttr
from ...dialects.core.dtypes import Array, DType
from ...dialects.core.interface.forks import cached_property
from ...dialects.core.limits import require_possible
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import exprs
from ..indexing import take
from ..tensor import Tensor, constant, emit, where
from .trees import Test, Trees, keys_of, node_table

_AGGREGATES = {
    ReduceKind.ADD: (np.add, 0),
    ReduceKind.MIN: (np.minimum, np.inf),
    ReduceKind.MAX: (np.maximum, -np.inf),
}
"""Each with the value that changes nothing."""


class Votes(NamedTuple):
    """Each is a weight that a leaf gives to a target. A leaf may have any number of them."""

    leaves: Array
    targets: Array
    weights: Array


@dataclass(frozen=True)
class Forest:
    trees: Trees
    votes: Votes
    targets: int

    def __post_init__(self) -> None:
        trees, voted = self.trees, self.votes.targets
        require(trees.features[~trees.is_leaf].min(initial=0) >= 0, "a feature is negative")
        require(0 <= trees.roots.min() <= trees.roots.max() < trees.tests.size, "a root is no node")
        require(0 <= voted.min() <= voted.max() < self.targets, "a leaf votes for no known target")
        require_possible(exprs([self.targets, trees.roots.size]), DType.i64.size)

    def scores(self, x: Tensor, kind: ReduceKind = ReduceKind.ADD) -> Tensor:
        """[samples, targets]: the sum, mean, minimum or maximum of the weights that the trees give
        to each target, or 0 if none does. A sum is taken in the order of the trees."""
        if kind is ReduceKind.MEAN:
            return self.scores(x) / self.trees.roots.size
        scores = self._walk(x, kind)
        is_voted = None if kind is ReduceKind.ADD else self.has_votes(x)
        return scores if is_voted is None else where(is_voted, scores, 0)

    def has_votes(self, x: Tensor) -> Tensor | None:
        """Whether any tree gives a weight to each target. None if that is so for every sample."""
        votes, owners = self.votes, self._owners
        is_voted = np.zeros((self.trees.tests.size, self._width), bool)
        is_voted[votes.leaves, self._columns] = True
        is_sure = self.trees.fold(is_voted, np.logical_and)
        sure = (
            np.flatnonzero(is_sure.any(0)) if owners is None else np.unique(owners[is_sure[:, 0]])
        )
        if sure.size == self.targets:
            return None
        return replace(self, votes=votes._replace(weights=np.ones(votes.leaves.size))).scores(x) > 0

    @cached_property
    def _owners(self) -> Array | None:
        """Each tree's target, if each votes for just one, as in boosting for several classes.
        A leaf then needs one value, and not one for each target."""
        ends: list[Array] = []
        for extreme, none in ((np.minimum, self.targets), (np.maximum, 0)):
            own = np.full(self.trees.tests.size, none)
            extreme.at(own, self.votes.leaves, self.votes.targets)
            ends.append(self.trees.fold(own, extreme))
        return ends[1] if (ends[1] <= ends[0]).all() else None

    @property
    def _width(self) -> int:
        return self.targets if self._owners is None else 1

    @property
    def _columns(self) -> Array:
        return self.votes.targets % self._width

    def _groups(self, filler: int) -> Array:
        """The roots [groups, trees] for each target, or for all. `filler` evens out the groups."""
        if (owners := self._owners) is None:
            return self.trees.roots[None]
        counts, order = np.bincount(owners, minlength=self.targets), owners.argsort(kind="stable")
        groups = np.full((self.targets, counts.max()), filler)
        groups[np.arange(counts.max()) < counts[:, None]] = self.trees.roots[order]
        return groups

    def _walk(self, x: Tensor, kind: ReduceKind) -> Tensor:
        builder, (combine, neutral), votes = x.builder, _AGGREGATES[kind], self.votes
        trees = _with_spare_leaf(self.trees)
        leaf_rows, counts = np.cumsum(trees.is_leaf) - 1, trees.is_leaf[votes.leaves]
        require_possible(exprs([int(leaf_rows[-1]) + 1, self._width]), x.element.size)
        values = np.full((leaf_rows[-1] + 1, self._width), neutral, x.dtype)
        places = leaf_rows[votes.leaves[counts]], self._columns[counts]
        combine.at(values, places, votes.weights[counts].astype(x.dtype))

        real = x.element if np.can_cast(trees.thresholds.dtype, x.dtype) else DType.f64
        features, trees = _tested_features(x, trees)
        groups = self._groups(filler=trees.tests.size - 1)
        table, depth = node_table(trees, real, leaf_rows, groups.ravel())
        operands = [
            keys_of(features.cast(real)),
            constant(builder, table, "nodes"),
            constant(builder, values, "leaves"),
        ]
        counted = {"groups": len(groups), "trees": groups.shape[1], "depth": depth}
        op = graph.ForestOp.of(
            *(each.value for each in operands),
            type=None,
            kind=WordAttr(kind),
            **{name: IntAttr(count) for name, count in counted.items()},
        )
        return emit(builder, op)


def _with_spare_leaf(trees: Trees) -> Trees:
    """One more node, a leaf that has no votes."""
    names = ("features", "thresholds", "missing_is_true", "if_true", "if_false")
    longer = {name: np.pad(getattr(trees, name), (0, 1)) for name in names}
    return replace(trees, tests=np.append(trees.tests, Test.LEAF), **longer)


def _tested_features(x: Tensor, trees: Trees) -> tuple[Tensor, Trees]:
    """The features that the trees need, and the trees with the numbers that those then have.

    Each feature is converted to a key, so of a wide table only those that are tested are taken.
    """
    used = np.unique(trees.features[~trees.is_leaf])
    used = used if used.size else np.zeros(1, np.int64)
    needed = int(used[-1]) + 1
    message = f"its trees test the feature {needed - 1}, so its input must have {needed} or more"
    x.builder.require([x.dim(1) - needed], message)
    if 2 * used.size > needed:
        return x.part(1, 0, needed), trees
    renumbered = replace(trees, features=np.searchsorted(used, trees.features))
    return take(x, constant(x.builder, used, "features"), 1), renumbered
