"""Attention, with its masks, its rotary positions and its cache of keys and values.

Queries, keys and values are [batch, heads, length, head size]. Scores are [batch, heads, queries,
keys], and a mask or a bias broadcasts against them.
"""

from __future__ import annotations

import numpy as np

from ...dialects import graph
from ...dialects.core.attributes import IntAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.core.types import TensorType
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Index, expr
from ..indexing import iota, stack
from ..sizes import size
from ..tensor import Tensor, concat, constant, einsum, emit


def split_heads(x: Tensor, heads: Index) -> Tensor:
    """From [batch, length, heads * head size] to [batch, heads, length, head size]."""
    require(x.rank == 3, f"the input must be [batch, length, features], not {x}")
    x.builder.require([expr(heads) - 1], f"there can't be {heads} heads")
    head_size = x.dim(2) // heads
    x = x.assume([*x.shape[:2], head_size * heads])
    return x.respell(2, [heads, head_size]).moved(2, 1)


def merge_heads(x: Tensor) -> Tensor:
    """The inverse of `split_heads`."""
    return x.moved(1, 2).respell(2, [x.dim(1) * x.dim(3)], 2)


def rotate(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False) -> Tensor:
    """Rotary position embedding: turn pairs of features, each pair by its own angle.

    The last axis of `cos` and `sin` counts the pairs. A pair's features are neighbours if
    `interleaved`, and else that count apart. Features beyond the pairs stay as they are.
    """
    last, pairs = x.rank - 1, cos.dim(-1)
    rest = x.dim(last) - 2 * pairs
    x.builder.require([rest], f"{pairs} pairs don't fit in a head of {x.dim(last)} features")
    if interleaved:
        real, imaginary = x.part(last, 0, pairs, 2), x.part(last, 1, pairs, 2)
        turned = stack([real * cos - imaginary * sin, real * sin + imaginary * cos], -1)
    else:  # as one expression for both halves, it needs no concatenation
        halves = x.part(last, 0, 2 * pairs).respell(last, [2, pairs])
        cos, sin = (each.respell(-1, [1, pairs]) for each in (cos, sin))
        signs = constant(x.builder, np.array([[-1], [1]], x.dtype))
        turned = halves * cos + halves.part(last, 1, 2, -1) * signs * sin
    turned = turned.respell(last, [2 * pairs], 2)
    return turned if rest == 0 else concat([turned, x.part(last, 2 * pairs, rest)], last)


def scores(queries: Tensor, keys: Tensor, scale: float | None = None) -> Tensor:
    """Each query times each key, and times `scale`, by default 1 / sqrt(head size).

    With fewer heads of keys than of queries, neighbouring heads of queries share one.
    """
    batch, head_size = queries.dim(0), queries.dim(-1)
    keys = keys.assume([batch, keys.dim(1), keys.dim(2), head_size])
    products = _by_groups("d", "td", "t", queries, keys)
    if scale is None:
        return products * (1 / size(keys.builder, head_size, keys.element).apply(Fn.SQRT))
    return products * scale


def weigh(weights: Tensor, values: Tensor) -> Tensor:
    """For each query, the weighted sum of the values. Heads are shared as in `scores`."""
    values = values.assume([weights.dim(0), values.dim(1), weights.dim(-1), values.dim(3)])
    return _by_groups("t", "td", "d", weights, values)


def _by_groups(left: str, right: str, result: str, x: Tensor, shared: Tensor) -> Tensor:
    """A product for each head of `x`. The subscripts are those after the heads and the queries.

    The heads that share an operand are more rows of one product, so that operand is read once.
    """
    if x.rank == 4 and x.dim(1) == shared.dim(1):
        return einsum(f"bhs{left},bh{right}->bhs{result}", x, shared)
    rows = x if x.rank == 5 else in_groups(x, shared.dim(1))
    total = einsum(f"bhgs{left},bh{right}->bhgs{result}", rows, shared)
    return total if x.rank == 5 else total.respell(1, [x.dim(1)], 2)


def in_groups(x: Tensor, groups: Index) -> Tensor:
    """From [batch, heads, ...] to [batch, groups, heads in a group, ...].

    `scores` and `weigh` keep that form. If all between them has it too, the three can be fused.
    """
    heads = x.dim(1)
    members = heads // groups
    x.builder.require([members * groups - heads], f"{groups} heads don't divide {heads}")
    return x.with_shape([x.dim(0), groups, members, *x.shape[2:]])


def soft_cap(x: Tensor, cap: float) -> Tensor:
    """Squeeze scores smoothly into (-cap, cap)."""
    return (x * (1 / cap)).apply(Fn.TANH) * cap


def softmax_with_sink(x: Tensor, sink: Tensor) -> Tensor:
    """A softmax of the last axis and one more score, whose own weight is dropped."""
    largest = x.reduce(ReduceKind.MAX, -1, keepdims=True).apply(Fn.MAX, sink)
    powers = (x - largest).apply(Fn.EXP)
    return powers / (powers.sum(-1, keepdims=True) + (sink - largest).apply(Fn.EXP))


def causal_mask(x: Tensor, first: Tensor, window: int | None = None) -> Tensor:
    """Which of the scores `x` are of a key that is not after its query.

    `first` is the position among the keys of the first query. With a `window`, a query sees only
    that many keys, its own included.
    """
    own = iota(x.builder, x.dim(-2), DType.i32).along(x.rank - 2, x.rank) + first.cast(DType.i32)
    keys = iota(x.builder, x.dim(-1), DType.i32)
    return keys <= own if window is None else (keys <= own) & (keys > own - window)


def append_to_cache(past: Tensor | None, new: Tensor, starts: Tensor, capacity: Index) -> Tensor:
    """A cache of `capacity` rows, in which each sequence of the batch has a length of its own.

    It holds the rows of `past` up to that sequence's start, then those of `new`, then zeros. If
    `past` was widened from a half type, the rows are joined in that type.
    """
    past = new.part(2, 0, 0) if past is None else past
    if isinstance(cast := past.value.owner, graph.CastOp) and cast.types()[0].dtype.is_half:
        past = Tensor(past.builder, cast.inputs[0])
    past = past.assume([*new.shape[:2], past.dim(2), new.dim(3)])
    type = TensorType.of(past.element, [*new.shape[:2], capacity, new.dim(3)])
    operands = past.value, new.cast(past.element).value, starts.cast(DType.i32).value
    cache = emit(new.builder, graph.AppendOp.of(*operands, type=type, axis=IntAttr(2)))
    return cache.cast(new.element)
