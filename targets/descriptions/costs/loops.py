"""The numbers of the passes that tile, vectorise and unroll loops."""

from dataclasses import dataclass
from typing import Annotated

from .ranges import Copies, Range, Threshold


@dataclass(frozen=True)
class LoopCosts:
    max_tile_versions: Copies = 3
    """A register tile gets a version for each value of a varying extent, if there are this few.
    Three cover a whole tile, the last one of a block and the last one of all. Each more is
    another copy of the code to compile."""

    min_terms_for_one_version: Threshold = 128
    """With sums this long, a symbolic number of rows gets no second version for whole tiles."""

    max_copied_epilogue_ops: Threshold = 12
    """An epilogue of more ops than this, for each vector, gets a loop over the tile's rows. A bias,
    a residual and a clamp stay within it. A GELU or a requantisation, copied for each sum, would
    be most of the kernel's code."""

    max_enumerated_iterations: Annotated[int, Range(1, 1 << 24)] = 1 << 20
    """Those values are found by evaluating the extent in every iteration of the loops that it
    depends on, which takes an array of this many elements at most."""

    max_remainder_unroll_groups: Annotated[int, Range(0, 256)] = 2
    """A loop in a remainder runs too seldom to be worth the time that its copies take to compile.
    It is unrolled only if it has at most this many times the factor's iterations."""

    reduction_fan_in: Annotated[int, Range(2, 1024)] = 8
    """How many partial results a thread combines in one round of a split reduction. With fewer
    there are more rounds, and each round costs a barrier."""

    max_last_fan_in: int = 16
    """So few partial results are combined by one thread, since another round would save it less
    than the barrier costs."""
