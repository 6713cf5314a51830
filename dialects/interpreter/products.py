"""NumPy's matrix products, for one thread at a time.

The OpenBLAS in several of NumPy's wheels crashes or gives wrong results when two threads call it
at once. Little is lost by waiting, since it starts threads of its own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.dtypes import Array
from ..core.interface.forks import Lock

_blas = Lock()


def einsum(*operands: Any, **options: Any) -> Array:
    with _blas.held():
        return np.asarray(np.einsum(*operands, **options))


def matmul(a: Array, b: Array) -> Array:
    with _blas.held():
        return a @ b
