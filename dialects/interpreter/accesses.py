"""Reading and writing arrays at the indices of many points, or lanes, at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Operation

from .. import loop
from ..core.dtypes import Array
from ..core.errors import Error
from ..core.ops import describe
from ..core.types import as_scalar, dtype_of, shaped
from ..index import Conditions

Variables = Mapping[str, Any]
"""The value of each symbol and index variable: an integer, or an array of them over the grid."""


@dataclass(frozen=True)
class Window:
    """The value of a `loop.window` whose conditions are true."""

    row: Array
    start: int


def evaluate_mask(conditions: Conditions, variables: Variables) -> Any:
    truth: Any = True
    for condition in conditions:
        truth = truth & (condition.evaluate(variables) >= 0)
    return truth


def gather(op: loop.LoadOp, source: Array | Window, indices: Sequence[Any], mask: Any) -> Array:
    if isinstance(source, Window):
        source, indices = source.row, [indices[0] + source.start]
    signless = dtype_of(op.result.type).numpy
    _check_bounds(op, source, indices, mask)
    if not op.conditions:
        return np.asarray(source[tuple(indices)]).view(signless)
    fill = as_scalar(op.fill_value, shaped(op.source).dtype)
    safe = tuple(np.where(mask, index, 0) for index in indices)
    return np.where(mask, np.asarray(source[safe]).view(signless) if source.size else fill, fill)


def scatter(op: Operation, target: Array, indices: Sequence[Any], mask: Any, value: Array) -> None:
    _check_bounds(op, target, indices, mask)
    where, value, *indices = np.broadcast_arrays(mask, value.view(target.dtype), *indices)
    if indices:
        target[tuple(index[where] for index in indices)] = value[where]
    elif where.any():
        target[()] = value[where][-1]


def _check_bounds(op: Operation, array: Array, indices: Sequence[Any], mask: Any) -> None:
    for index, size in zip(indices, array.shape, strict=True):
        if np.any(((index < 0) | (index >= size)) & mask):
            raise Error(f"{describe(op)} reaches outside its {list(array.shape)} elements")
