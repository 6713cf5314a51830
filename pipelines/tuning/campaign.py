"""Spending a budget on several decisions, each by its share of the model's time."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field

from ...dialects.core.errors import Error
from .records import Journal, Record, Status
from .search import Search
from .trials import Outcome, Subject, Unrecorded
from .workers import Trial, processor_kind, run_trial

MARGIN = 0.98
"""A candidate must take at most this share of the best time so far. Less of a gain is noise."""

_GRACE_SECONDS = 2
"""How long after the deadline the trials that are under way may still finish."""

_MOST_REFUSALS = 32
"""For each job. If so many trials come back untimed, and none is timed, no worker is suitable."""


@dataclass(eq=False)
class Task:
    """The search for one decision."""

    key: str
    label: str
    subject: Subject
    search: Search
    seconds: float
    """What it takes in one run of the model."""
    best: float = 1.0
    """The best candidate's time over the default's."""
    spent: float = 0.0
    """The seconds that its trials have taken."""
    is_open: bool = True
    """Whether it may have candidates left."""
    returned: list[tuple[int, str]] = field(default_factory=list[tuple[int, str]])
    """Candidates that went to a machine of the wrong kind."""

    def learn(self, record: Record) -> None:
        self.search.learn(record)
        if record.status == Status.CHOSEN:
            self.best = record.ratio or 1.0
        elif record.status == Status.WITHDRAWN:
            self.best = 1.0


@dataclass(frozen=True)
class _Started:
    task: Task
    index: int
    choice: str
    at: float


@dataclass
class Campaign:
    """It keeps `jobs` trials under way, and writes what comes of each into the journal."""

    target: str
    journal: Journal
    executor: Executor
    jobs: int
    limit: float
    """The seconds that one candidate may take."""
    on_progress: Callable[[Sequence[Task]], None]
    device: int | None = None
    _refusals: int = 0
    _has_worker: bool = False

    def run(self, tasks: Sequence[Task], deadline: float) -> None:
        by_key = {task.key: task for task in tasks}
        for record in (each for each in self.journal if each.kernel in by_key):
            by_key[record.kernel].learn(record)
        running: dict[Future[Outcome], _Started] = {}
        try:
            while (left := deadline - time.monotonic()) > -_GRACE_SECONDS:
                while left > 0 and len(running) < self.jobs and (new := self._next(tasks, running)):
                    running[self._submit(new, left)] = new
                if not running:
                    break
                for future in wait(running, 0.5, FIRST_COMPLETED).done:
                    self._finish(running.pop(future), future, deadline)
                self.on_progress(tasks)
        finally:
            for future in running:
                future.cancel()

    def _next(
        self, tasks: Sequence[Task], running: dict[Future[Outcome], _Started]
    ) -> _Started | None:
        """A candidate of the task that has had the least, for what it takes in the model."""

        def served(task: Task) -> float:
            busy = sum(started.task is task for started in running.values())
            return (task.spent + busy + 1) / task.seconds

        for task in sorted((each for each in tasks if each.is_open), key=served):
            if found := task.returned.pop() if task.returned else task.search.propose():
                return _Started(task, *found, time.monotonic())
            task.is_open = False
        return None

    def _submit(self, started: _Started, left: float) -> Future[Outcome]:
        task, seconds = started.task, min(self.limit, left + _GRACE_SECONDS)
        where = self.target, processor_kind(self.target, self.device)
        trial = Trial(task.subject, started.choice, task.best * MARGIN, seconds, *where)
        try:
            return self.executor.submit(run_trial, trial)
        except BrokenExecutor as error:
            raise Error(f"the executor can run no more trials: {error}") from None

    def _finish(self, started: _Started, future: Future[Outcome], deadline: float) -> None:
        task, journal = started.task, self.journal
        task.spent += time.monotonic() - started.at
        lost = future.cancelled() or future.exception()
        outcome = (
            Outcome(Unrecorded.ELSEWHERE, note=f"it failed: {lost!r}") if lost else future.result()
        )
        if outcome.status == Unrecorded.ELSEWHERE:
            task.returned.append((started.index, started.choice))
            task.is_open, self._refusals = True, self._refusals + 1
            if self._refusals >= _MOST_REFUSALS * self.jobs and not self._has_worker:
                raise Error(f"no worker can time {self.target}; of the last one, {outcome.note}")
            return
        self._has_worker = True
        if isinstance(outcome.status, Unrecorded):
            warnings.warn(f"{task.label} can't be tuned: {outcome.note}", stacklevel=2)
            task.is_open = False
        # A failure after the deadline may only mean that the trial was cut short.
        elif outcome.status != Status.FAILED or time.monotonic() < deadline:
            # A trial that ran beside this one may have found something better meanwhile.
            overtaken = outcome.status == Status.CHOSEN and (outcome.ratio or 1) >= task.best
            status = Status.TIMED if overtaken else outcome.status
            figures = started.index, outcome.ratio, outcome.seconds, outcome.note
            record = Record(
                task.key, journal.target, journal.threads, started.choice, status, *figures
            )
            journal.add(record)
            task.learn(record)
