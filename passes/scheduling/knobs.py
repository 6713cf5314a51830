"""The decisions that a rule takes, laid open so that a tuner can take them otherwise."""

from __future__ import annotations

from collections.abc import Iterable, Mapping


class Knobs:
    """A rule asks for each of its decisions every time, and offers the same options, whatever the
    others were. So one run of it shows the whole space."""

    def __init__(self, fixed: Mapping[str, int] | None = None) -> None:
        self.fixed = fixed or {}
        self.options: dict[str, tuple[int, ...]] = {}
        self.taken: dict[str, int] = {}

    def pick(self, name: str, default: int, options: Iterable[int]) -> int:
        self.options[name] = tuple(sorted(set(options)))
        self.taken[name] = self.fixed.get(name, default)
        return self.taken[name]

    def decide(self, name: str, default: bool) -> bool:
        return bool(self.pick(name, int(default), (0, 1)))
