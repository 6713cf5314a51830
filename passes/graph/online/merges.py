"""How the partial results of a softmax, or of a variance, are merged: as tuple reductions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import math
from xdsl.ir import Attribute, Block

from ....dialects.core.attributes import Axes, AxesAttr
from ....dialects.core.dtypes import DType
from ....dialects.loop import ReduceTupleOp, YieldOp
from ....dialects.loop.scalar import Body, Value
from ..decompositions.reductions import from_ordered

Partial = Sequence[Value]
"""What is known of some of a row's elements."""


@dataclass(frozen=True)
class Merge:
    empty: tuple[float, ...]
    """The partial result of no elements."""
    combine: Callable[[Partial, Partial], Partial]

    def reduce(self, body: Body, axes: Axes, terms: Partial) -> list[Value]:
        """Merge the terms, whose own body becomes that of the reduction."""
        types: list[Attribute] = [term.type for term in terms]
        terms[0].body.insert(YieldOp([term.ssa for term in terms]))
        combiner = Body(Block(arg_types=types * 2))
        both = [*map(combiner, combiner.block.args)]
        combined = self.combine(both[: len(types)], both[len(types) :])
        combiner.insert(YieldOp([value.ssa for value in combined]))
        initial = [body.constant(*each).ssa for each in zip(self.empty, types, strict=True)]
        blocks = [terms[0].body.block, combiner.block]
        body.insert(op := ReduceTupleOp(initial, types, blocks, over=AxesAttr(axes)))
        return [*map(body, op.results)]


def _lowest_finite(dtype: DType) -> float:
    return float(np.finfo(dtype.numpy).min)


def softmax_shift(largest_key: Value, dtype: DType) -> Value:
    """A block's largest score. It is kept finite, so that the powers of a block whose scores are
    all -inf are 0, and not NaN."""
    top = from_ordered(largest_key, dtype)
    return top.where(top < _lowest_finite(dtype), _lowest_finite(dtype))


def softmax_merge(dtype: DType, sums: int) -> Merge:
    """For a largest score m, and sums whose terms are weighted by exp(score - m).

    The side with the smaller m is rescaled to the larger (Milakov and Gimelshein, 2018).
    """

    def combine(a: Partial, b: Partial) -> Partial:
        swaps, factor = a[0] < b[0], (-abs(a[0] - b[0])).apply(math.ExpOp)
        pairs = zip(a[1:], b[1:], strict=True)
        totals = (y.where(swaps, x).fma(factor, x.where(swaps, y)) for x, y in pairs)
        return a[0].where(swaps, b[0]), *totals

    return Merge((_lowest_finite(dtype), *[0] * sums), combine)


def variance_merge() -> Merge:
    """For a count, a mean, and the sum of squared distances from it (Chan, Golub and LeVeque)."""

    def combine(a: Partial, b: Partial) -> Partial:
        count, distance = a[0] + b[0], b[1] - a[1]
        step = distance * (b[0] / count).where(count.equals(0), 0)
        return count, a[1] + step, (step * a[0]).fma(distance, a[2] + b[2])

    return Merge((0, 0, 0), combine)
