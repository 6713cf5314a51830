"""The linear models and the support vector machines of `ai.onnx.ml`. They compute in float32."""

from __future__ import annotations

from .....dialects.core.dtypes import Array, DType
from .....dialects.core.ops import require
from .....dialects.graph.kinds import ElementwiseKind as Fn
from ....operators import classical
from ....operators.classical import KernelFunction, KernelKind
from ....tensor import Tensor, where
from ...node import Node, operator
from .attributes import DOMAIN, listed, matrix, needed, samples
from .scores import best, both_classes, label, labels_of, transform_of, transformed


def _features(node: Node) -> Tensor:
    return samples(node[0]).cast(DType.f32)


def _affine(node: Node, targets: int, intercepts: Array | None) -> Tensor:
    products = _features(node) @ matrix(node, "coefficients", targets).T
    if intercepts is None:
        return products
    require(intercepts.size in (1, targets), f"it has {intercepts.size} intercepts, not {targets}")
    return products + intercepts


@operator(f"{DOMAIN}.LinearRegressor")
def _linear_regressor(node: Node) -> Tensor:
    scores = _affine(node, node.attribute("targets"), listed(node, "intercepts"))
    return transformed(scores, transform_of(node))


@operator(f"{DOMAIN}.LinearClassifier")
def _linear_classifier(node: Node) -> tuple[Tensor, Tensor]:
    labels, intercepts = labels_of(node), listed(node, "intercepts")
    count = labels.size if intercepts is None else intercepts.size
    scores = _affine(node, count, intercepts)
    if count > 1:
        require(labels.size == count, f"it has {labels.size} labels for {count} scores")
        return label(labels, best(scores)), transformed(scores, transform_of(node))
    require(labels.size == 2, f"it has {labels.size} labels for one score, not 2")
    return label(labels, scores > 0), both_classes(scores, transform_of(node), is_probability=True)


def _kernel_matrix(node: Node, vectors: int) -> Tensor:
    parameters: list[float] = node.attribute("kernel_params", [])
    require(len(parameters) in (0, 3), "its kernel_params must be gamma, coef0 and degree")
    kernel = KernelFunction(KernelKind(node.choice("kernel_type", *KernelKind)), *parameters)
    return kernel.matrix(_features(node), matrix(node, "support_vectors", vectors))


@operator(f"{DOMAIN}.SVMRegressor")
def _svm_regressor(node: Node) -> Tensor:
    """ONNX Runtime ignores its post_transform."""
    rho = needed(node, "rho")[:1]
    if (vectors := node.attribute("n_supports")) > 0:
        weights = needed(node, "coefficients", count=vectors)
        scores = (_kernel_matrix(node, vectors) * weights).sum(1, keepdims=True) + rho
    else:
        scores = _affine(node, 1, rho)
    return where(scores > 0, 1, -1) if node.flag("one_class") else scores


@operator(f"{DOMAIN}.SVMClassifier")
def _svm_classifier(node: Node) -> tuple[Tensor, Tensor]:
    """With support vectors, there is a machine for each pair of classes, and those vote."""
    labels, counts, transform = (
        labels_of(node),
        listed(node, "vectors_per_class"),
        transform_of(node),
    )
    if counts is None or not counts.any():
        return _linear_svm(node, labels)
    classes, vectors = labels.size, int(counts.sum())
    fits = counts.size == classes > 1 and counts.min() >= 0
    require(fits, f"its vectors_per_class are {counts.tolist()}, for {classes} classes")
    pairs = classes * (classes - 1) // 2
    coefficients = needed(node, "coefficients", count=(classes - 1) * vectors)
    weights = classical.pair_weights(coefficients.reshape(-1, vectors), counts)
    decisions = _kernel_matrix(node, vectors) @ weights + needed(node, "rho", count=pairs)
    chosen = label(labels, best(classical.votes(decisions, classes)))
    if listed(node, "prob_a") is not None:  # Platt's scaling
        a, b = (needed(node, name, count=pairs) for name in ("prob_a", "prob_b"))
        pairwise = (-(decisions * a + b)).apply(Fn.SIGMOID)
        return chosen, transformed(classical.couple_pairs(pairwise, classes), transform)
    if classes > 2:
        return chosen, transformed(decisions, transform)
    return chosen, both_classes(decisions, transform, is_probability=transform != "NONE")


def _linear_svm(node: Node, labels: Array) -> tuple[Tensor, Tensor]:
    scores = _affine(node, labels.size, needed(node, "rho")[:1])
    chosen = best(scores)
    if labels.size == 2 and listed(node, "prob_a") is None:
        highest, is_positive = (
            scores.reduce("max", 1, True),
            needed(node, "coefficients").min() >= 0,
        )
        chosen = where(highest >= 0.5 if is_positive else highest > 0, 1, chosen)
    return label(labels, chosen), transformed(scores, transform_of(node))
