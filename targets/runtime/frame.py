"""How compiled code for a CPU is called: with one pointer, to an array of 64-bit words."""

from __future__ import annotations

from enum import IntEnum

from ...dialects.core.interface.signature import Signature

ENTRY = "stair_main"
"""The entry point. It gives 0, the number of a failed check, or one of the following."""

OUT_OF_MEMORY, INTERRUPTED = -1, -2


class Slot(IntEnum):
    """The words of the frame."""

    POOL = 0
    PARALLEL_FOR = 1
    """The thread pool and the function that gives it a loop. Both are null for one thread."""
    ARENA = 2
    SCRATCH = 3
    WEIGHTS = 4
    """The address of a table of the weights' addresses."""
    INVOKE = 5
    """The function that takes the number of a packed call, and a table of its arguments."""
    HEAP = 6
    """The address of a table of each block's address and size. The last is for the scratch."""
    GROW = 7
    """The function that takes that table, a block's number and a size, and gives 0 if it fails."""
    THREADS = 8
    SYMBOLS = 9
    """The first of the symbols. The addresses of the inputs and outputs follow, then `Watch`."""


def watch_offset(signature: Signature) -> int:
    return Slot.SYMBOLS + len(signature.symbols) + len(signature.inputs) + len(signature.outputs)
