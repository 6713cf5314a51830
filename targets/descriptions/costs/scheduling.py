"""The numbers of the rules that choose schedules."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SchedulingCosts:
    pass
