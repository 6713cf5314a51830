"""How a matrix instruction spreads its matrices over the threads of a subgroup.

It computes `sums + lhs @ rhs`. Each thread holds a few elements of each matrix, its *fragment*. The
formulas are those of NVIDIA's PTX ISA, under "Matrix Fragments", and of AMD's CDNA 3 ISA, under
"Input layout" and "Output layout".
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.int64]
"""A number for each thread, and for each of its elements."""

Formula = Callable[[Table, Table], tuple[Table, Table]]
"""From a thread's number and that of one of its elements, to the element's row and column."""


@dataclass(frozen=True)
class Fragment:
    """Narrow elements lie side by side in words, starting in the low bits."""

    rows: Table
    columns: Table

    @property
    def elements(self) -> int:
        return self.rows.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.rows.max()) + 1, int(self.columns.max()) + 1


@dataclass(frozen=True)
class Layout:
    threads: int
    element_bits: int
    """Of `lhs` and `rhs`. The sums always have 32."""
    lhs: Fragment
    rhs: Fragment
    sums: Fragment

    @property
    def per_word(self) -> int:
        return 32 // self.element_bits

    @property
    def words(self) -> tuple[int, int, int]:
        """How many a thread has of each of the three matrices."""
        lhs, rhs = self.lhs.elements, self.rhs.elements
        return lhs // self.per_word, rhs // self.per_word, self.sums.elements

    @property
    def depth(self) -> int:
        """The words in a row of `lhs`."""
        return self.lhs.shape[1] // self.per_word

    @property
    def thread_tile(self) -> tuple[int, int]:
        """How many rows, and how many columns, of the sums one thread has elements of."""
        return len(set(self.sums.rows[0])), len(set(self.sums.columns[0]))

    @property
    def thread_grid(self) -> tuple[int, int]:
        """How many threads lie down and across the sums. Their numbers run across first."""
        (rows, columns), (height, width) = self.sums.shape, self.thread_tile
        return rows // height, columns // width


def _layout(
    shape: tuple[int, int, int], threads: int, bits: int, lhs: Formula, rhs: Formula, sums: Formula
) -> Layout:
    def fragment(formula: Formula, size: int) -> Fragment:
        thread, element = np.indices((threads, size // threads), np.int64)
        return Fragment(*formula(thread, element))

    m, n, k = shape
    return Layout(threads, bits, fragment(lhs, m * k), fragment(rhs, k * n), fragment(sums, m * n))


def _mma(shape: tuple[int, int, int], bits: int, lhs: Formula, rhs: Formula) -> Layout:
    return _layout(shape, 32, bits, lhs, rhs, lambda t, i: (t // 4 + i // 2 * 8, t % 4 * 2 + i % 2))


def _mfma(depth: int, bits: int) -> Layout:
    run = depth // 4
    return _layout(
        (16, 16, depth),
        64,
        bits,
        lambda t, i: (t % 16, t // 16 * run + i),
        lambda t, i: (t // 16 * run + i, t % 16),
        lambda t, i: (t // 16 * 4 + i, t % 16),
    )


LAYOUTS = {
    "mma_16x8x8_b32": _mma(
        (16, 8, 8),
        32,
        lambda t, i: (t // 4 + i % 2 * 8, t % 4 + i // 2 * 4),
        lambda t, i: (t % 4 + i * 4, t // 4),
    ),
    "mma_16x8x8_b16": _mma(
        (16, 8, 8),
        16,
        lambda t, i: (t // 4 + i // 2 * 8, t % 4 * 2 + i % 2),
        lambda t, i: (t % 4 * 2 + i, t // 4),
    ),
    "mma_16x8x16_b16": _mma(
        (16, 8, 16),
        16,
        lambda t, i: (t // 4 + i // 2 % 2 * 8, t % 4 * 2 + i % 2 + i // 4 * 8),
        lambda t, i: (t % 4 * 2 + i % 2 + i // 2 * 8, t // 4),
    ),
    "mma_8x8x16_b8": _mma(
        (8, 8, 16),
        8,
        lambda t, i: (t // 4, t % 4 * 4 + i),
        lambda t, i: (t % 4 * 4 + i, t // 4),
    ),
    "mma_16x8x32_b8": _mma(
        (16, 8, 32),
        8,
        lambda t, i: (t // 4 + i // 4 % 2 * 8, t % 4 * 4 + i % 4 + i // 8 * 16),
        lambda t, i: (t % 4 * 4 + i % 4 + i // 4 * 16, t // 4),
    ),
    **{
        f"mfma_16x16x{depth}_b{bits}": _mfma(depth, bits)
        for depth, bits in ((8, 32), (8, 16), (16, 16), (16, 8), (32, 8))
    },
}
"""Each is named by its rows, columns and depth, and by the bits of an element."""


class Factors(StrEnum):
    """What the words of a matrix instruction's operands hold. The floats are those of
    `loop.dot_floats`, and the bytes those of `loop.dot_signed_quads`."""

    F16 = "f16"
    BF16 = "bf16"
    TF32 = "tf32"
    I8 = "i8"

    @property
    def bits(self) -> int:
        return {Factors.TF32: 32, Factors.I8: 8}.get(self, 16)
