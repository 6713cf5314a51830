"""What the classifiers and regressors of `ai.onnx.ml` make of their scores."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .....dialects.core.dtypes import Array, DType
from .....dialects.graph.kinds import ElementwiseKind as Fn
from ....edge import Strings, literal
from ....indexing import iota, take
from ....operators import classical
from ....operators.reductions import arg_max
from ....tensor import Tensor, where
from ...node import Node
from .attributes import needed

TRANSFORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "NONE": lambda scores: scores,
    "SOFTMAX": Tensor.softmax,
    "LOGISTIC": lambda scores: scores.apply(Fn.SIGMOID),
    "SOFTMAX_ZERO": classical.softmax_of_nonzero,
    "PROBIT": classical.probit,
}
"""In the order of their numbers in TreeEnsemble."""


def transform_of(node: Node) -> str:
    return node.choice("post_transform", *TRANSFORMS)


def transformed(scores: Tensor, transform: str) -> Tensor:
    """ONNX Runtime applies no transform but PROBIT to a single score."""
    return TRANSFORMS[transform](scores) if scores.dim(1) != 1 or transform == "PROBIT" else scores


def side_by_side(first: Tensor, second: Tensor) -> Tensor:
    """Two columns as a matrix."""
    return where(iota(first.builder, 2).equals(0), first, second)


def both_classes(score: Tensor, transform: str, is_probability: bool) -> Tensor:
    """The two scores of a binary classifier that computes only that of the second class."""
    first = 1 - score if is_probability and transform != "LOGISTIC" else -score
    scores = side_by_side(first, score)
    return scores if transform.startswith("SOFTMAX") else transformed(scores, transform)


def labels_of(node: Node) -> Array:
    return needed(node, "classlabels_strings", "classlabels_ints", "classlabels_int64s")


def best(scores: Tensor) -> Tensor:
    """The number of the first class with the highest score."""
    return arg_max(scores, 1)


def label(labels: Array, numbers: Tensor) -> Tensor:
    """The label of each class in a column of their numbers."""
    numbers = numbers.cast(DType.i64).with_shape(numbers.shape[:1])
    if np.array_equal(labels, np.arange(labels.size)):
        return numbers
    chosen = take(literal(numbers.builder, labels, "labels"), numbers, 0)
    return Strings(chosen) if labels.dtype.hasobject else chosen
