"""The checksum of exported weights, which the C library and the web module both work out again."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

_PIECE = 1 << 22


def fletcher_sums(chunks: Iterable[bytes | memoryview], bits: int) -> tuple[int, int]:
    """The sum of the 32-bit words, and the sum of its running values, both modulo 2^bits. The last
    word is filled with zeros. Any change to one word changes the first, and a swap the second."""
    first = second = 0
    rest = b""
    for chunk in chunks:
        for start in range(0, len(chunk), _PIECE):
            data = rest + bytes(chunk[start : start + _PIECE])
            count, rest = len(data) // 4, data[len(data) // 4 * 4 :]
            running = np.frombuffer(data, "<u4", count).cumsum(dtype=np.uint64)
            second += first * count + int(running.sum(dtype=np.uint64))
            first += int(running[-1]) if count else 0
    if rest:
        first += int.from_bytes(rest, "little")
        second += first
    return first % 2**bits, second % 2**bits
