"""The way back from native code to Python, for the packed calls of one run at a time."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.packed import PackedCall

ARGUMENT_TYPES = ctypes.c_int64, ctypes.POINTER(ctypes.c_int64)
"""The number of the call, and the table of its arguments."""


class Callback:
    """Once a call has raised, the run's remaining calls are skipped."""

    def __init__(
        self,
        calls: Sequence[PackedCall],
        symbols: Sequence[str],
        sizes: Sequence[int],
        errors: Sequence[BaseException],
    ) -> None:
        """`sizes` is a view of the frame's words for the symbols."""
        self._calls, self._symbols, self._sizes, self._errors = calls, symbols, sizes, errors
        self._owners: object = None

    def start(self, owners: object) -> None:
        """Begin a run, whose memory belongs to `owners`."""
        for call in self._calls:
            call.function()
        self._owners = owners

    def end(self) -> None:
        self._owners = None

    def __call__(self, number: int, words: Any) -> None:
        if self._errors:
            return
        call, sizes = self._calls[number], dict(zip(self._symbols, self._sizes, strict=True))
        arrays = [
            self._view(words[i], [int(n.evaluate(sizes)) for n in shape], type.numpy)
            for i, (type, shape) in enumerate(call.arrays)
        ]
        call.run(arrays, words[len(arrays) : len(arrays) + call.numbers])

    def _view(self, address: int, shape: list[int], dtype: np.dtype[Any]) -> Array:
        memory: Any = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
        memory.owners = self._owners  # a view that is kept may go stale, but never dangles
        return np.frombuffer(memory, dtype).reshape(shape)
