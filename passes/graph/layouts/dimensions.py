"""Orders of a tensor's dimensions."""

from __future__ import annotations

from xdsl.ir import SSAValue

from ....dialects.core.types import shaped
from ....dialects.index import ONE, ZERO
from ..computes import Point


def dims_with(indices: Point, axis: str) -> list[int]:
    """The dimensions whose index depends on the axis. Those that change at each step come last."""

    def changes_at_once(dim: int) -> bool:
        return indices[dim].substitute({axis: ZERO}) != indices[dim].substitute({axis: ONE})

    dims = (dim for dim, index in enumerate(indices) if axis in index.names)
    return sorted(dims, key=changes_at_once)


def order_with_last(rank: int, last: list[int]) -> list[int]:
    return [dim for dim in range(rank) if dim not in last] + last


def is_last(value: SSAValue, dims: list[int]) -> bool:
    """Whether those dimensions already come last in memory. Dimensions of 1 don't count."""
    shape = shaped(value).shape
    real = [dim for dim in order_with_last(len(shape), dims) if shape[dim] != 1]
    return real == sorted(real)
