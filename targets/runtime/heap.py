"""Memory for the buffers whose sizes depend on data."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from .memory import address, aligned_bytes
from .system.loading import function_address
from .watch import Watcher

NO_ROOM = "there is not enough memory for a tensor whose size depends on the data"

_GIVEN_BYTES = 1 << 17
"""Copying so many takes as long as making a new block."""


def grown(size: int, old: int) -> int:
    """A block's new size. With room to spare, a loop that appends copies little."""
    return max(size, old + old // 2)


class Heap:
    """Blocks that only grow, and serve run after run. Native code reads the address and the size of
    each from a table, and calls back only if one is too small."""

    def __init__(self, count: int, watcher: Watcher) -> None:
        self.blocks = [aligned_bytes(0)] * count
        self._table = np.array([(address(block), 0) for block in self.blocks], np.int64)
        grow = functools.partial(_grow, self.blocks, self._table)
        self._grow = watcher.guarded(grow, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        self.words = address(self._table), function_address(self._grow)

    def take(self, number: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        """An array for the caller to keep. A large one takes its block along, to save the copy."""
        block = self.blocks[number]
        array = np.ndarray(shape, dtype, block)
        if array.nbytes < _GIVEN_BYTES or 2 * array.nbytes < block.size:
            return array.copy()
        self.blocks[number] = new = aligned_bytes(block.size)
        self._table[number] = address(new), new.size
        return array


def _grow(blocks: list[Array], table: Array, _: int, number: int, size: int) -> None:
    old = blocks[number]
    try:
        blocks[number] = new = aligned_bytes(grown(size, old.size))
    except Error:
        raise Error(NO_ROOM) from None
    new[: old.size], table[number] = old, (address(new), new.size)
