"""The most that a model may ask for. Each is far above real use, and quick to check."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..index import Expr
from .errors import Error, UnsupportedError

MAX_NODES = 200_000
"""The nodes of a model, once each call of one of its own functions is expanded."""
MAX_RANK = 24
MAX_NESTING = 24
"""The nesting of branches, loops and functions in a model."""
MAX_DEPTH = 80
"""The nesting of regions in the IR, where each axis may have become a loop."""
MAX_LANES = 4096
"""The lanes of a vector. LLVM ends the process at 65,536, and is slow long before."""
MAX_TRANSFORM_OUTPUTS = 8
"""A transform's outputs along one axis. Its code is repeated for each output."""

MAX_INDEX = 1 << 62
"""Any intermediate value of an index. Below it, compiled code's 64-bit arithmetic is exact."""
MAX_UNROLLED_OPS = 1 << 15
"""The ops of one loop, once it and the loops in it are unrolled."""
MAX_TENSOR_BYTES = 1 << 40
MAX_FOLDED_BYTES = 1 << 31
"""What folding may make in all, beyond `FOLDED_GROWTH` times the bytes of the stored weights."""
FOLDED_GROWTH = 16
MAX_FOLDED_STEPS = 1 << 38
"""The terms of one folded sum of products or pooling."""
MAX_BLOCKS = (2**31 - 1, 65535, 65535)
"""The blocks of a launch along x, y and z: the limits that all of the vendors meet."""


def require_at_most(count: int, limit: int, what: str) -> None:
    """`what` describes the count, with "{}" in its place: "a tensor has {} bytes"."""
    if count > limit:
        start, _, unit = what.rpartition("{}")
        raise UnsupportedError(f"{start}{count:,}{unit}; the limit is {limit:,}")


def require_lanes(lanes: int) -> None:
    if lanes < 1:
        raise Error(f"a vector can't have {lanes} lanes")
    require_at_most(lanes, MAX_LANES, "a vector has {} lanes")


def require_possible(shape: Sequence[Expr], element_bytes: int) -> None:
    require_at_most(len(shape), MAX_RANK, "a tensor has {} dimensions")
    size = math.prod(max(dim.constant or 1, 1) for dim in shape) * element_bytes
    require_at_most(size, MAX_TENSOR_BYTES, "a tensor has {} bytes")
