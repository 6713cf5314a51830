"""The candidates for one decision, by number."""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random

from ...passes.scheduling.knobs import Knobs


class Space:
    """A number has a digit for each choice that the rule offers. The digit 0 leaves that choice to
    the rule, so the candidate 0 is the default."""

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
        chosen: dict[str, float] = {}
        for name, options in self.options.items():
            index, digit = divmod(index, len(options) + 1)
            chosen |= {name: options[digit - 1]} if digit else {}
        return chosen

    def near(self, index: int, random: Random) -> int:
        """A candidate that differs in one choice."""
        radices = [len(options) + 1 for options in self.options.values()]
        position = random.randrange(len(radices))
        place = math.prod(radices[:position])
        digit = index // place % radices[position]
        return index + (random.randrange(radices[position]) - digit) * place
