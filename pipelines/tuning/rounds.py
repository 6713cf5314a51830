"""The rounds of tuning: see where the time goes, search, and check the winners in the model."""

from __future__ import annotations

import math
import statistics
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.tags import add_tags
from ...targets.runtime.model import Model
from ...targets.runtime.programs import Program
from .. import building
from ..named import for_device, pipeline
from ..profiling.recording import Event, Recorder
from .applying import take_if_legal, visiting
from .bands import Band
from .campaign import Campaign, Task
from .decisions import KINDS, Algorithm, Decision
from .lock import machine_lock
from .records import Record, Status, winners
from .search import Search
from .space import Space
from .trials import Subject, agree

_ALGORITHMS_SHARE = 0.25
"""Of the budget. A convolution has few algorithms, and a kernel has very many schedules."""

_PROFILE_SECONDS, _PROFILE_ROUNDS = 0.5, 3
"""The least that the whole model runs to show where its time goes."""

_CHECK_SECONDS, _CHECK_ROUNDS = 2.0, 7
"""The least that it runs with and without the winners, whose gains may be small."""

_STREAMED_BYTES = 64 << 20
"""Weights of this size come from main memory on most machines, so more would change nothing."""

_MOST_COPIES, _RUN_SECONDS = 16, 0.03
"""The limits on a subject, which keep a trial short."""


@dataclass(frozen=True)
class Change:
    """The seconds that a kernel, or a convolution, takes in one run of the model."""

    label: str
    before: float
    after: float
    choice: str | None
    """None where the default stays."""


@dataclass(frozen=True)
class _Build:
    """The whole model. Each call is tagged with the keys of the decisions behind it."""

    recorder: Recorder
    decisions: dict[str, Decision]
    """Copies, as they were before any choice."""
    weight_bytes: int
    seconds: float
    """What it took to build."""


Runs = list[list[Event]]


def _times(runs: Runs, key: str | None = None) -> list[float]:
    """The seconds in each run of the calls behind one decision, or else of all calls."""
    return [sum(e.seconds for e in run if key is None or key in e.tags) for run in runs]


def _ratio(before: Sequence[float], after: Sequence[float]) -> float:
    return statistics.median(b / a if a else 1 for a, b in zip(before, after, strict=True))


class Tuner:
    """It makes one round for the algorithms, and then one for the schedules."""

    def __init__(
        self,
        module: ModuleOp,
        feeds: Mapping[str, Any],
        campaign: Campaign,
        seed: int,
        bands: tuple[Band | None, Band | None],
    ) -> None:
        self._module, self._feeds, self._campaign = module, feeds, campaign
        self._seed, self._bands = seed, bands
        self._passes = for_device(pipeline(campaign.target), campaign.device)
        self._journal, self._device = campaign.journal, campaign.device
        self._choices: dict[str, str] = {}

    def run(self, deadline: float) -> list[Change]:
        changes, build, gain, total = list[Change](), self._build({}), 1.0, 0.0
        for kind in KINDS.values():
            (runs,) = self._alternate([build], _PROFILE_SECONDS, _PROFILE_ROUNDS)
            total = statistics.median(_times(runs))
            if not (tasks := self._tasks(build, kind, runs)):
                continue
            # The check and the final model each need a build.
            left = deadline - time.monotonic() - 2 * build.seconds - _CHECK_SECONDS
            share = _ALGORITHMS_SHARE if kind is Algorithm else 1
            self._campaign.run(tasks, time.monotonic() + max(left * share, 1))
            found, ratio, tuned = self._check(build, tasks)
            changes += [each for each in found if each.choice or kind is not Algorithm]
            gain, total = gain * ratio, total * ratio
            if kind is Algorithm and any(each.choice for each in found):
                build = tuned or self._build(self._choices)
        return [*changes, Change("total", total / gain, total, None)]

    def program(self) -> Program:
        """The model with the choices that were kept."""

        def take(key: str, decision: Decision) -> None:
            if key in self._choices:
                decision.take(self._choices[key])

        return building.build(self._module.clone(), {}, {}, visiting(self._passes, take))

    def _build(self, choices: Mapping[str, str]) -> _Build:
        start, decisions, weights = time.monotonic(), dict[str, Decision](), list[int]()

        def visit(key: str, decision: Decision) -> None:
            decisions[key] = decision.copy()
            weights.append(decision.weight_bytes * len(decision.places))
            for op in decision.places:
                add_tags(op, [key])
            if key in choices:
                decision.take(choices[key])

        with building.collector_paused(), machine_lock(exclusive=False):
            passes = visiting(self._passes, visit)
            recorder = Recorder(self._module.clone(), passes, self._journal.threads, self._device)
            recorder.record(self._feeds)
        return _Build(recorder, decisions, sum(weights), time.monotonic() - start)

    def _alternate(self, builds: Sequence[_Build], seconds: float, rounds: int) -> list[Runs]:
        """Run the builds one after another, again and again, so that drift affects all alike."""
        runs: list[Runs] = [[] for _ in builds]
        with machine_lock(exclusive=True):
            end = time.monotonic() + seconds
            while len(runs[0]) < rounds or time.monotonic() < end:
                for each, own in zip(builds, runs, strict=True):
                    own.append(each.recorder.record(self._feeds))
        return runs

    def _tasks(self, build: _Build, kind: type[Decision], runs: Runs) -> list[Task]:
        tasks: list[Task] = []
        for key, decision in build.decisions.items():
            events = [event for event in runs[0] if key in event.tags]
            if not (isinstance(decision, kind) and events):
                continue
            seconds = max(statistics.median(_times(runs, key)), 1e-9)
            # Weights should come from as far away as they do in the model.
            streamed = min(build.weight_bytes, _STREAMED_BYTES) // max(decision.weight_bytes, 1)
            fitting = math.ceil(_RUN_SECONDS * len(events) / seconds)
            copies = max(min(streamed or _MOST_COPIES, fitting, _MOST_COPIES), 1)
            sizes = tuple(max(events, key=lambda event: event.seconds).sizes.items())
            subject = Subject.of(
                decision, self._passes, self._journal.threads, copies, self._device
            )
            subject = replace(subject, sizes=sizes, bands=self._bands)
            search = Search(Space(decision.choice), f"{self._seed} {key}")
            tasks.append(Task(key, decision.label, subject, search, seconds))
        return sorted(tasks, key=lambda task: -task.seconds)

    def _check(
        self, before: _Build, tasks: Sequence[Task]
    ) -> tuple[list[Change], float, _Build | None]:
        """Keep the winners that are also faster in the whole model, and withdraw the others.

        Gives the changes, the model's new time over its old one, and the new build if it has just
        the choices that were kept.
        """
        known, ratios, whole = winners(self._journal), dict[str, float](), 1.0
        new = {
            task.key: known[task.key]
            for task in tasks
            if task.key in known
            and take_if_legal(before.decisions[task.key].copy(), known[task.key], self._passes)
        }
        after = self._build(self._choices | new) if new else None
        if after is not None:
            old, now = self._alternate([before, after], _CHECK_SECONDS, _CHECK_ROUNDS)
            ratios = {key: _ratio(_times(old, key), _times(now, key)) for key in new}
            # The model's time is estimated with the defaults back in place of those that lost.
            totals = np.array(_times(now))
            for key in [key for key in new if ratios[key] >= 1]:
                totals += np.subtract(_times(old, key), _times(now, key))
                del ratios[key]
            whole = _ratio(_times(old), totals.tolist())
            if whole >= 1 or not self._agree(before.recorder.model, after.recorder.model):
                ratios, whole = {}, 1.0
        journal = self._journal
        for key in new.keys() - ratios.keys():
            journal.add(Record(key, journal.target, journal.threads, new[key], Status.WITHDRAWN))
        self._choices |= {key: new[key] for key in ratios}
        changes = [
            Change(t.label, t.seconds, t.seconds * ratios.get(t.key, 1), self._choices.get(t.key))
            for t in tasks
        ]
        return changes, whole, after if len(ratios) == len(new) else None

    def _agree(self, before: Model, after: Model) -> bool:
        """A model that draws random numbers does not even agree with itself."""
        expected = before.run(self._feeds)
        if agree(after.run(self._feeds), expected) or not agree(before.run(self._feeds), expected):
            return True
        warnings.warn("the tuned model's outputs differ, so the defaults stay", stacklevel=2)
        return False
