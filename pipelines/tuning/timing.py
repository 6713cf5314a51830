"""Timing a candidate against the default, in a way that survives noise."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

SPREAD = 0.05
"""Samples are steady once their deviation is under this share of their mean."""

_HOPELESS = 1.5
"""A candidate that takes this many times as long as the default gets no more rounds."""

Sampler = Callable[[], Sequence[float]]


@dataclass(frozen=True)
class Effort:
    """A measurement takes at least `rounds`. It then ends when it has `samples` that are steady, or
    when `seconds` have passed."""

    rounds: int
    samples: int
    seconds: float


QUICK, THOROUGH = Effort(2, 8, 0.3), Effort(7, 40, 1.0)


def faster_half(samples: Sequence[float]) -> list[float]:
    """Other work on the machine only ever makes a run slower."""
    return sorted(samples)[: (len(samples) + 1) // 2]


def settled(samples: Sequence[float]) -> float:
    """The time that the samples stand for."""
    return statistics.fmean(faster_half(samples))


def is_steady(samples: Sequence[float]) -> bool:
    kept = faster_half(samples)
    return len(kept) > 1 and statistics.stdev(kept) < SPREAD * statistics.fmean(kept)


def alternate(default: Sampler, candidate: Sampler, effort: Effort) -> tuple[float, float]:
    """The candidate's seconds, and their ratio to the default's. A machine's speed drifts, so
    the two alternate. The ratio is that of all samples or the rounds' median, whichever is worse.
    """
    ours, theirs, ratios = list[float](), list[float](), list[float]()
    end = time.perf_counter() + effort.seconds
    while True:
        order = (default, candidate) if len(ratios) % 2 else (candidate, default)
        taken = {sampler: sampler() for sampler in order}
        ours += taken[candidate]
        theirs += taken[default]
        ratios.append(settled(taken[candidate]) / settled(taken[default]))
        steady = len(ours) >= effort.samples and is_steady(ours) and is_steady(theirs)
        done = len(ratios) >= effort.rounds and (steady or time.perf_counter() > end)
        if done or min(ratios) > _HOPELESS:
            return settled(ours), max(settled(ours) / settled(theirs), statistics.median(ratios))
