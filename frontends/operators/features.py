"""Layers that prepare the features of a table: encoders, imputers and normalisers."""

from __future__ import annotations

from enum import StrEnum

import numpy as np

from ...dialects.core.dtypes import Array, DType
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ..indexing import iota, take
from ..sizes import check
from ..tensor import Operand, Tensor, as_tensor, constant, where
from .reductions import l1_norm, l2_norm

_MAX_TABLE_SPARSITY = 8
"""Integer keys index a table directly if it is at most so many times as long as they are many."""


def look_up(x: Tensor, keys: Array, values: Array, default: np.generic) -> Tensor:
    """For each element, the value of the last key that equals it. NaN equals NaN here."""
    builder = x.builder
    if keys.dtype.kind == "f" or x.element.is_float:
        wide = np.result_type(keys.dtype, x.dtype)
        x, keys = x.cast(wide), keys.astype(wide)
        if (missing := np.isnan(keys)).any():
            others = look_up(x, keys[~missing], values[~missing], default)
            return where(x.apply(Fn.IS_NAN), values[missing][-1], others)
    else:
        x, keys = x.cast(DType.i64), keys.astype(np.int64)
    if not keys.size:
        return constant(builder, default).broadcast(x.shape)
    keys, last = np.unique(keys[::-1], return_index=True)
    values = values[::-1][last]
    if keys.dtype.kind == "i" and int(keys[-1]) - int(keys[0]) < _MAX_TABLE_SPARSITY * keys.size:
        table = np.full(keys[-1] - keys[0] + 1, default)
        table[keys - keys[0]] = values
        return take(constant(builder, table, "values"), x - keys[0], 0, fill=default.item())
    position = _search(x, keys)
    found = take(constant(builder, keys, "keys"), position, 0).equals(x)
    return where(found, take(constant(builder, values, "values"), position, 0), default)


def _search(x: Tensor, keys: Array) -> Tensor:
    """The index of the last of the sorted keys that is not above each element, or else 0.

    It is a binary search with no branch: each step halves the `count` keys that are left.
    """
    table = constant(x.builder, keys, "keys")
    position, count = as_tensor(x.builder, 0, DType.i64).broadcast(x.shape), keys.size
    while count > 1:
        middle = position + count // 2
        position = where(take(table, middle, 0) <= x, middle, position)
        count -= count // 2
    return position


def one_hot_encode(x: Tensor, categories: Array, *, allow_unknown: bool = True) -> Tensor:
    """A new last axis of floats, with 1 for the element's category. An element of no category has
    only zeros there, or else fails the run."""
    numbers = look_up(x, categories, np.arange(categories.size), np.int64(-1))
    if not allow_unknown:
        check(numbers >= 0, "an element is of no known category")
    return numbers.respell(x.rank, [1], 0).equals(iota(x.builder, categories.size)).cast(DType.f32)


def impute(x: Tensor, missing: float, replacement: Operand) -> Tensor:
    """Replace the elements that equal `missing`, which may be NaN."""
    return where(x.apply(Fn.IS_NAN) if np.isnan(missing) else x.equals(missing), replacement, x)


class Norm(StrEnum):
    MAX = "MAX"
    """The largest element, with its sign."""
    L1 = "L1"
    L2 = "L2"


def normalize(x: Tensor, norm: Norm, axis: int = -1) -> Tensor:
    """Divide by the norm along an axis, unless that is 0."""
    if norm is Norm.MAX:
        size = where(x.apply(Fn.IS_NAN), -np.inf, x).reduce(ReduceKind.MAX, axis, keepdims=True)
    else:
        size = l1_norm(x, axis) if norm is Norm.L1 else l2_norm(x, axis)
    return x / where(size.equals(0), 1, size)
