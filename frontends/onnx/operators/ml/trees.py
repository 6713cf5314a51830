"""The tree ensembles of `ai.onnx.ml`."""

from __future__ import annotations

import numpy as np

from .....dialects.core.dtypes import Array, DType
from .....dialects.core.errors import Error
from .....dialects.core.ops import require
from .....dialects.graph.kinds import ReduceKind
from ....operators.forests import Forest, Votes
from ....operators.trees import Test, Trees
from ....tensor import Tensor, as_tensor, where
from ...node import Node, operator
from .attributes import DOMAIN, listed, needed, samples
from .scores import (
    TRANSFORMS,
    best,
    both_classes,
    label,
    labels_of,
    side_by_side,
    transform_of,
    transformed,
)

_AGGREGATES = {
    "AVERAGE": ReduceKind.MEAN,
    "SUM": ReduceKind.ADD,
    "MIN": ReduceKind.MIN,
    "MAX": ReduceKind.MAX,
}
"""In the order of their numbers in TreeEnsemble."""

_TESTS = {"LEAF" if test is Test.LEAF else f"BRANCH_{test.name}": test for test in Test}


def _features(node: Node) -> Tensor:
    x = samples(node[0])
    return x if x.element.is_float else x.cast(DType.f32)


def _missing_is_true(node: Node, count: int) -> Array:
    name = "nodes_missing_value_tracks_true"
    return (
        np.zeros(count, bool)
        if listed(node, name) is None
        else needed(node, name, count=count) != 0
    )


class _NodeIds:
    """Before opset 5, a node is known by the id of its tree and its own id in that tree."""

    def __init__(self, trees: Array, ids: Array) -> None:
        keys = self._keys(trees, ids)
        self._sorted, self._positions = np.unique(keys, return_index=True)
        require(self._sorted.size == keys.size, "two nodes of a tree have the same id")

    @staticmethod
    def _keys(trees: Array, ids: Array) -> Array:
        require(
            max(np.abs(trees).max(initial=0), np.abs(ids).max(initial=0)) < 2**31,
            "an id is too large",
        )
        return trees * 2**32 + ids

    def positions(self, trees: Array, ids: Array) -> Array:
        keys = self._keys(trees, ids)
        found = np.searchsorted(self._sorted, keys).clip(max=self._sorted.size - 1)
        for wrong in np.flatnonzero(self._sorted[found] != keys):
            raise Error(f"its tree {trees[wrong]} has no node {ids[wrong]}")
        return self._positions[found]


def _forest_by_ids(node: Node, prefix: str, targets: int) -> Forest:
    """`prefix` is that of the attributes that list the leaves' votes."""
    count = (trees := needed(node, "nodes_treeids")).size
    ids = _NodeIds(trees, needed(node, "nodes_nodeids", count=count))
    modes = needed(node, "nodes_modes", count=count).tolist()
    for mode in sorted(set(modes) - (_TESTS.keys() - {"BRANCH_MEMBER"})):
        raise Error(f"{mode!r} is no mode of a node")
    tests = np.fromiter(map(_TESTS.__getitem__, modes), np.int64, count)
    children, branches = np.zeros((2, count), np.int64), tests != Test.LEAF
    for side, name in zip(children, ("nodes_truenodeids", "nodes_falsenodeids"), strict=True):
        side[branches] = ids.positions(trees[branches], needed(node, name, count=count)[branches])
    weights = needed(node, f"{prefix}_weights", f"{prefix}_weights_as_tensor")
    voting_trees, leaves, voted = (
        needed(node, f"{prefix}_{name}", count=weights.size)
        for name in ("treeids", "nodeids", "ids")
    )
    structure = Trees(
        roots=np.sort(np.unique(trees, return_index=True)[1]),
        tests=tests,
        features=needed(node, "nodes_featureids", count=count),
        thresholds=needed(node, "nodes_values", "nodes_values_as_tensor", count=count),
        missing_is_true=_missing_is_true(node, count),
        if_true=children[0],
        if_false=children[1],
    )
    votes = Votes(ids.positions(voting_trees, leaves), voted, weights)
    if targets == 1:  # only a first weight counts: skl2onnx relies on it for `decision_leaf`
        firsts = np.unique(votes.leaves, return_index=True)[1]
        votes = Votes(*(each[firsts] for each in votes))
    return Forest(structure, votes, targets)


def _base_values(node: Node, x: Tensor, *counts: int) -> Array | None:
    found = listed(node, "base_values", "base_values_as_tensor")
    if found is not None:
        require(found.size in counts, f"it has {found.size} base_values, not {counts[0]}")
    return None if found is None else found.astype(x.dtype)


@operator(f"{DOMAIN}.TreeEnsembleRegressor")
def _regressor(node: Node) -> Tensor:
    x, targets = _features(node), node.attribute("n_targets", 1)
    kind = _AGGREGATES[node.choice("aggregate_function", *_AGGREGATES)]
    scores = _forest_by_ids(node, "target", targets).scores(x, kind)
    if (base := _base_values(node, x, targets)) is not None:
        scores += base
    return transformed(scores, transform_of(node)).cast(DType.f32)


@operator(f"{DOMAIN}.TreeEnsembleClassifier")
def _classifier(node: Node) -> tuple[Tensor, Tensor]:
    x, labels = _features(node), labels_of(node)
    forest = _forest_by_ids(node, "class", labels.size)
    base = _base_values(node, x, labels.size, *[1] * (labels.size == 2))
    voted = np.unique(forest.votes.targets).tolist()
    if labels.size == 2 and (voted == [0] or (voted == [1] and (base is None or base.size == 1))):
        chosen, scores = _one_sided(x, forest, base, transform_of(node))
        return label(labels, chosen), scores.cast(DType.f32)
    scores = candidates = forest.scores(x)
    if base is not None:
        scores = candidates = scores + np.pad(base, (0, labels.size - base.size))
    elif forest.votes.weights.min() <= 0 and (is_voted := forest.has_votes(x)) is not None:
        candidates = where(is_voted, scores, -np.inf)
    return label(labels, best(candidates)), transformed(scores, transform_of(node)).cast(DType.f32)


def _one_sided(
    x: Tensor, forest: Forest, base: Array | None, transform: str
) -> tuple[Tensor, Tensor]:
    """Two classes, whose leaves all vote for the same. Whichever that is, the sum speaks for the
    second class: as a probability if no weight is negative, and otherwise as a margin."""
    votes, is_probability = forest.votes, bool(forest.votes.weights.min() >= 0)
    score = Forest(forest.trees, votes._replace(targets=votes.targets * 0), 1).scores(x)
    nothing = as_tensor(x.builder, 0, x.element)
    if votes.targets[0] == 1:
        scores = transformed(side_by_side(nothing, score), transform)
    elif base is not None and base.size == 2:
        score += base[:1]
        scores = transformed(side_by_side(score, nothing), transform)
    else:
        score = score if base is None else score + base
        scores = both_classes(score, transform, is_probability)
    return score > (0.5 if is_probability else 0), scores


@operator(f"{DOMAIN}.TreeEnsemble", since=5)
def _tree_ensemble(node: Node) -> Tensor:
    """It lists its branches and its leaves apart. Here the leaves follow the branches."""
    count, weights = (modes := needed(node, "nodes_modes")).size, needed(node, "leaf_weights")
    require(modes.max() < Test.LEAF, f"{modes.max()} is no mode of a node")

    def with_leaves(values: Array, fill: int = 0) -> Array:
        return np.pad(values, (0, weights.size), constant_values=fill)

    def children(side: str) -> Array:
        ids, is_leaf = (needed(node, f"nodes_{side}{x}", count=count) for x in ("nodeids", "leafs"))
        inside = (ids >= 0) & (ids < np.where(is_leaf, weights.size, count))
        require(inside.all(), f"one of its nodes_{side}nodeids is out of range")
        return with_leaves(np.where(is_leaf, ids + count, ids))

    structure = Trees(
        roots=needed(node, "tree_roots"),
        tests=with_leaves(modes, Test.LEAF),
        features=with_leaves(needed(node, "nodes_featureids", count=count)),
        thresholds=with_leaves(needed(node, "nodes_splits", count=count)),
        missing_is_true=with_leaves(_missing_is_true(node, count)),
        if_true=children("true"),
        if_false=children("false"),
        members=_members(node, np.flatnonzero(modes == Test.MEMBER).tolist()),
    )
    voted = needed(node, "leaf_targetids", count=weights.size)
    votes = Votes(np.arange(weights.size) + count, voted, weights)
    forest = Forest(structure, votes, node.attribute("n_targets", 1))
    scores = forest.scores(
        _features(node), _AGGREGATES[_numbered(node, "aggregate_function", [*_AGGREGATES])]
    )
    return transformed(scores, _numbered(node, "post_transform", [*TRANSFORMS]))


def _numbered(node: Node, name: str, choices: list[str]) -> str:
    number: int = node.attribute(name)
    require(0 <= number < len(choices), f"its {name} is {number}, not from 0 to {len(choices) - 1}")
    return choices[number]


def _members(node: Node, branches: list[int]) -> dict[int, Array]:
    """The set of each branch that tests for membership. A NaN ends each."""
    if not branches:
        return {}
    values = needed(node, "membership_values")
    values = values if np.isnan(values[-1]) else np.append(values, np.nan)
    sets = np.split(values, np.flatnonzero(np.isnan(values)) + 1)[:-1]
    require(len(sets) == len(branches), f"it has {len(sets)} sets for {len(branches)} branches")
    return {branch: members[:-1] for branch, members in zip(branches, sets, strict=True)}
