"""The candidates for one decision, by number."""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random

from ...passes.scheduling.knobs import Knobs


class Space:
    """A candidate's number is in mixed radix, with a digit for each tuning knob.

    The digit 0 leaves a knob to the rule, so candidate 0 is the default. The first knob has the
    least significant digit, so a knob that is added after the others changes no earlier number.
    """

    def __init__(self, rule: Callable[[Knobs], str]) -> None:
        self._rule, usual = rule, Knobs()
        self.default = rule(usual)
        self.usual = usual.taken
        self.options = {name: each for name, each in usual.options.items() if len(each) > 1}

    def __len__(self) -> int:
        return math.prod(len(options) + 1 for options in self.options.values())

    def __getitem__(self, index: int) -> str:
        if not 0 <= index < len(self):
            raise IndexError(index)
        return self._rule(Knobs(self.fixed(index)))

    def fixed(self, index: int) -> dict[str, float]:
        """The value of each knob that the candidate does not leave to the rule."""
        chosen: dict[str, float] = {}
        for name, options in self.options.items():
            index, digit = divmod(index, len(options) + 1)
            chosen |= {name: options[digit - 1]} if digit else {}
        return chosen

    def near(self, index: int, random: Random) -> int:
        """A candidate that differs in at most one knob."""
        radices = [len(options) + 1 for options in self.options.values()]
        knob = random.randrange(len(radices))
        place = math.prod(radices[:knob])
        digit = index // place % radices[knob]
        return index + (random.randrange(radices[knob]) - digit) * place
