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

from ...dialects.core.ops import nodes_of, set_nodes
from ...targets.runtime.model import Model
from ...targets.runtime.programs import Program
from .. import building
from ..named import pipeline
from ..profiling.recording import Event, Recorder
from .applying import take_if_legal, visiting
from .bands import Band
from .campaign import Campaign, Task
from .decisions import KINDS, Algorithm, Decision
from .records import Record, winners
from .search import Search
from .space import Space
from .timing import machine
from .trials import Subject, agree

_ALGORITHMS_SHARE = 0.25
_CHECK_SECONDS, _CHECK_ROUNDS = 2.0, 7
_STREAMED_BYTES, _MOST_COPIES, _RUN_SECONDS = 64 << 20, 16, 0.03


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
    """The whole model. Each call has, among its nodes, the keys of the decisions behind it."""

    recorder: Recorder
    decisions: dict[str, Decision]
    """Copies, as they were before any choice."""
    weight_bytes: int
    seconds: float


Runs = list[list[Event]]


def _times(runs: Runs, key: str | None = None) -> list[float]:
    return [sum(e.seconds for e in run if key is None or key in e.nodes) for run in runs]


def _ratio(before: Sequence[float], after: Sequence[float]) -> float:
    return statistics.median(b / a if a else 1 for a, b in zip(before, after, strict=True))


class Tuner:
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
        self._passes, self._journal = pipeline(campaign.target), campaign.journal
        self._choices: dict[str, str] = {}

    def run(self, deadline: float) -> list[Change]:
        changes, build, gain, total = list[Change](), self._build({}), 1.0, 0.0
        for kind in KINDS.values():
            (runs,) = self._take_turns([build], _CHECK_SECONDS / 4, 3)
            total = statistics.median(_times(runs))
            if not (tasks := self._tasks(build, kind, runs)):
                continue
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
                set_nodes(op, (*nodes_of(op), key))
            if key in choices:
                decision.take(choices[key])

        with building.collector_paused(), machine(alone=False):
            passes = visiting(self._passes, visit)
            recorder = Recorder(self._module.clone(), passes, self._journal.threads)
            recorder.record(self._feeds)
        return _Build(recorder, decisions, sum(weights), time.monotonic() - start)

    def _take_turns(self, builds: Sequence[_Build], seconds: float, rounds: int) -> list[Runs]:
        runs: list[Runs] = [[] for _ in builds]
        with machine(alone=True):
            end = time.monotonic() + seconds
            while len(runs[0]) < rounds or time.monotonic() < end:
                for each, own in zip(builds, runs, strict=True):
                    own.append(each.recorder.record(self._feeds))
        return runs

    def _tasks(self, build: _Build, kind: type[Decision], runs: Runs) -> list[Task]:
        tasks: list[Task] = []
        for key, decision in build.decisions.items():
            events = [event for event in runs[0] if key in event.nodes]
            if not (isinstance(decision, kind) and events):
                continue
            seconds = max(statistics.median(_times(runs, key)), 1e-9)
            # Weights should come from as far away as they do in the model.
            streamed = min(build.weight_bytes, _STREAMED_BYTES) // max(decision.weight_bytes, 1)
            fitting = math.ceil(_RUN_SECONDS * len(events) / seconds)
            copies = max(min(streamed or _MOST_COPIES, fitting, _MOST_COPIES), 1)
            sizes = tuple(max(events, key=lambda event: event.seconds).sizes.items())
            subject = Subject.of(decision, self._passes, self._journal.threads, copies)
            subject = replace(subject, sizes=sizes, bands=self._bands)
            search = Search(Space(decision.choice), f"{self._seed} {key}")
            tasks.append(Task(key, decision.label, subject, search, seconds))
        return sorted(tasks, key=lambda task: -task.seconds)

    def _check(
        self, before: _Build, tasks: Sequence[Task]
    ) -> tuple[list[Change], float, _Build | None]:
        """Keep the winners that also win among their neighbours. Gives the ratio of the model's
        times too, and the model with all that were kept, if that is the one that was built."""
        known, ratios, whole = winners(self._journal), dict[str, float](), 1.0
        new = {
            task.key: known[task.key]
            for task in tasks
            if task.key in known
            and take_if_legal(before.decisions[task.key].copy(), known[task.key], self._passes)
        }
        after = self._build(self._choices | new) if new else None
        if after is not None:
            old, now = self._take_turns([before, after], _CHECK_SECONDS, _CHECK_ROUNDS)
            ratios = {key: _ratio(_times(old, key), _times(now, key)) for key in new}
            totals = np.array(_times(now))
            for key in [key for key in new if ratios[key] >= 1]:
                totals += np.subtract(_times(old, key), _times(now, key))
                del ratios[key]
            whole = _ratio(_times(old), totals.tolist())
            if whole >= 1 or not self._agree(before.recorder.model, after.recorder.model):
                ratios, whole = {}, 1.0
        journal = self._journal
        for key in new.keys() - ratios.keys():
            journal.add(Record(key, journal.target, journal.threads, new[key], "withdrawn"))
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
