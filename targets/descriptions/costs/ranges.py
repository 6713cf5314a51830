"""The values that a field of the cost record may be given.

A field states its range in its type, as in `Annotated[int, Range(1, 16)]`. One that states none
takes any positive number, and 0 too if that is its default.
"""

from dataclasses import dataclass
from typing import Annotated

SMALLEST, LARGEST = 1e-9, 1 << 40
"""Products and quotients of numbers between these are finite."""


@dataclass(frozen=True)
class Range:
    least: float
    most: float = LARGEST
    powers_of_two: bool = False

    def __contains__(self, value: float) -> bool:
        if not self.least <= value <= self.most:
            return False
        return not self.powers_of_two or int(value).bit_count() == 1

    def __str__(self) -> str:
        most = "2**40" if self.most == LARGEST else f"{self.most:g}"
        return f"{'a power of two ' * self.powers_of_two}from {self.least:g} to {most}"


Share = Annotated[float, Range(0, 1)]
"""A part of a resource, such as a cache."""

Weight = Annotated[float, Range(0)]
"""A term of a cost model. 0 leaves it out."""

Threshold = Annotated[int, Range(0)]
"""A size that is only compared with."""

Copies = Annotated[int, Range(1, 16)]
"""How many times some code is repeated. Many more would take too long to compile."""
