"""Memory that both the host and a device can reach, through which copies between them pass."""

from __future__ import annotations

from collections.abc import Callable

from .drivers import Buffer, Pointer
from .memory import ALIGNMENT

_LEAST_BYTES = 1 << 16


class Staging:
    """Such memory is slow to allocate, so one buffer serves all copies between two waits.

    `most` is the size beyond which a buffer gets no room to spare.
    """

    def __init__(self, allocate: Callable[[int], Buffer], most: int = 1 << 30) -> None:
        self._allocate, self._most = allocate, most - most % ALIGNMENT
        self._buffers: list[Buffer] = []
        self._offset = self._taken = 0

    def take(self, size: int) -> Pointer:
        """Room that is not given out again until `reset`."""
        size += -size % ALIGNMENT
        self._taken += size
        if not self._buffers or self._offset + size > self._buffers[-1].size:
            # The next run will probably take as much, and should find it in one piece.
            spare = min(max(2 * self._taken, _LEAST_BYTES), self._most)
            self._buffers.append(self._allocate(max(size, spare)))
            self._offset = 0
        self._offset += size
        return self._buffers[-1], self._offset - size

    def reset(self) -> None:
        """The device has finished with all that was taken."""
        del self._buffers[:-1]
        self._offset = self._taken = 0
