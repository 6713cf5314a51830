"""Layers of classical machine learning: support vector machines, and the transforms of scores.

A batch of samples is a matrix [samples, features].
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ...dialects.core.dtypes import Array, DType
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Expr, expr
from ..control import Iteration, repeat
from ..indexing import full, iota, take
from ..sizes import size
from ..tensor import Tensor, constant, where
from .elementwise import power

_ZERO_SCORE = 1e-7
_LEAST_PROBABILITY = 1e-7
_MAX_COUPLING_ROUNDS = 100
_COUPLING_TOLERANCE = 0.005
"""These three are LIBSVM's. Its results depend on them, since it stops long before it converges."""


def softmax_of_nonzero(scores: Tensor) -> Tensor:
    """A softmax along the last axis, in which a score of 0 stays 0."""
    largest = scores.reduce(ReduceKind.MAX, -1, keepdims=True)
    powers = where(abs(scores) > _ZERO_SCORE, (scores - largest).apply(Fn.EXP), 0)
    return powers / powers.sum(-1, keepdims=True)


def probit(p: Tensor) -> Tensor:
    """The quantiles of the normal distribution, to 0.2%, by Winitzki's approximation of erf."""
    x, a = 2 * p - 1, 0.147
    log = ((1 - x) * (1 + x)).apply(Fn.LOG)
    v = 2 / (math.pi * a) + log / 2
    magnitude = (2 * ((v * v - log / a).apply(Fn.SQRT) - v)).apply(Fn.SQRT)
    return where(x < 0, -magnitude, magnitude)


class KernelKind(StrEnum):
    LINEAR = "LINEAR"
    POLY = "POLY"
    RBF = "RBF"
    SIGMOID = "SIGMOID"


@dataclass(frozen=True)
class KernelFunction:
    """The similarity of a sample and a support vector."""

    kind: KernelKind = KernelKind.LINEAR
    gamma: float = 0
    offset: float = 0
    degree: float = 0

    def matrix(self, x: Tensor, vectors: Array) -> Tensor:
        """[samples, vectors], for support vectors [vectors, features]."""
        columns = constant(x.builder, vectors.T.astype(x.dtype), "support_vectors")
        x = x.assume([x.dim(0), columns.dim(0)])
        if self.kind is KernelKind.RBF:
            # As |x|² - 2 x·v + |v|², it would lose its digits on data that are far from zero.
            differences = x.respell(2, [1], 0) - columns
            return ((differences * differences).sum(1) * -self.gamma).apply(Fn.EXP)
        if self.kind is KernelKind.LINEAR:
            return x @ columns
        scaled = (x @ columns) * self.gamma + self.offset
        return (
            scaled.apply(Fn.TANH)
            if self.kind is KernelKind.SIGMOID
            else power(scaled, constant(x.builder, x.dtype.type(self.degree)))
        )


def pair_weights(coefficients: Array, counts: Array) -> Array:
    """LIBSVM's coefficients [classes - 1, vectors] as a matrix [vectors, pairs of classes].

    The vectors are sorted by class, and `counts` says how many each has. A vector has a
    coefficient against each other class, and takes no part in the remaining pairs.
    """
    own = np.repeat(np.arange(counts.size), counts)[:, None]
    first, second = np.triu_indices(counts.size, 1)
    against_second = np.where(own == first, coefficients[second - 1].T, 0)
    return np.where(own == second, coefficients[first].T, against_second)


def votes(decisions: Tensor, classes: int) -> Tensor:
    """How many pairs each class wins. A positive decision is for the first class of its pair."""
    first, second = (np.eye(classes, dtype=np.float32)[x] for x in np.triu_indices(classes, 1))
    return (decisions > 0).cast(DType.f32) @ (first - second) + second.sum(0)


def couple_pairs(pairwise: Tensor, classes: int) -> Tensor:
    """The probabilities of the classes, from that of the first class in each pair.

    This is the second method of Wu, Lin and Weng (2004). With r[i, j] for the probability that i
    beats j, it minimises p·Qp over all p that sum to 1, one coordinate at a time, where

        Q[i, i] = sum(j) r[j, i]²        Q[i, j] = -r[j, i] r[i, j]

    The samples are the last axis throughout, so that vectors run along them.
    """
    builder, pairs = pairwise.builder, np.zeros((classes, classes), np.int64)
    pairs[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    pairwise = pairwise.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY).transpose()
    both = take(pairwise, constant(builder, pairs + pairs.T), 0)
    row, column = iota(builder, classes).along(0, 3), iota(builder, classes).along(1, 3)
    r = where(row.equals(column), 0, where(row < column, both, 1 - both))
    q = where(row.equals(column), (r * r).sum(0), -r * r.transpose([1, 0, 2]))

    def descend(i: Expr, state: list[Tensor]) -> Iteration:
        p, qp, pqp = state
        qii, qpi = q.pick(0, i).pick(0, i), qp.pick(0, i)
        step = (pqp - qpi) / qii
        is_own = iota(builder, classes).along(0, 2).equals(size(builder, i))
        p, qp, total = where(is_own, p + step, p), qp + step * q.pick(0, i), 1 + step
        pqp = (pqp + step * (step * qii + 2 * qpi)) / total / total
        return Iteration([p / total, qp / total, pqp])

    def improve(_: Expr, state: list[Tensor]) -> Iteration:
        (p,) = state
        qp = (q * p).sum(1)
        pqp = (p * qp).sum(0)
        goes_on = abs(qp - pqp).reduce(ReduceKind.MAX, 0) >= _COUPLING_TOLERANCE / classes
        better = repeat(builder, descend, [p, qp, pqp], expr(classes))[0]
        is_done = ~(goes_on | pqp.apply(Fn.IS_NAN))
        return Iteration([where(is_done, p, better)], keep_going=goes_on.reduce(ReduceKind.MAX))

    uniform = full(builder, [classes, pairwise.dim(1)], 1 / classes, pairwise.element)
    return repeat(builder, improve, [uniform], expr(_MAX_COUPLING_ROUNDS))[0].transpose()
