"""Tuning knobs: the decisions that a rule takes, exposed so that a tuner can take others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ...targets.descriptions.costs import Costs, values_near


class Knobs:
    """A rule asks this for each decision, and gets its own default unless the knob is `fixed`.

    A rule asks for all of its knobs every time, and offers the same options, so one run of it
    shows the whole search space. Tuning records number the candidates by the order of the knobs
    and of their options, so a new knob should come after those that a rule has.
    """

    def __init__(self, fixed: Mapping[str, float] | None = None) -> None:
        self.fixed = fixed or {}
        self.taken: dict[str, float] = {}
        self._decisions: dict[str, tuple[float, ...]] = {}
        self._costs: dict[str, tuple[float, ...]] = {}

    @property
    def options(self) -> dict[str, tuple[float, ...]]:
        """Of each knob that was asked for. The fields of the cost record come last."""
        return self._decisions | self._costs

    def pick(self, name: str, default: int, options: Iterable[int]) -> int:
        """The default, or the option that the tuner is trying."""
        self._decisions[name] = tuple(sorted(set(options)))
        self.taken[name] = value = int(self.fixed.get(name, default))
        return value

    def decide(self, name: str, default: bool) -> bool:
        """The same for a choice between yes and no."""
        return bool(self.pick(name, int(default), (0, 1)))

    def vary(self, costs: Costs, *names: str) -> Costs:
        """Make knobs of these fields of the cost record, and give the record that results."""
        for name in names:
            usual: float = getattr(costs, name)
            self._costs[name] = tuple(sorted({usual, *values_near(costs, name)}))
            self.taken[name] = self.fixed.get(name, usual)
        changes: dict[str, Any] = {name: self.fixed[name] for name in names if name in self.fixed}
        return replace(costs, **changes) if changes else costs
