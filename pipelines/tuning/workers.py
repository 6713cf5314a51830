"""Running a trial in a process of its own, so that a crash or a hang costs just that candidate.

`run_trial` is what an executor is given. Whether that is a thread here or a worker on another
machine, it hands the trial to a child process, which it keeps for the next one.
"""

from __future__ import annotations

import faulthandler
import functools
from contextlib import suppress
from dataclasses import dataclass

from ...dialects.core.errors import Error
from ...targets.descriptions.catalogue import family_of
from ...targets.descriptions.detection import find_target
from ...targets.descriptions.record import CPU, Target
from ...targets.runtime.native import host_processor
from ...targets.runtime.pool import usable_cores
from ...targets.runtime.system.children import Child, Connection
from ...targets.runtime.vendors import DriverError
from ..collector import collector_paused
from .lock import machine_lock
from .records import Status
from .trials import Bench, Outcome, Subject, Unrecorded

_START_SECONDS = 120
"""How long a child may take to import Stair, on a busy machine."""

_IDLE_SECONDS = 30
"""A child that gets no trial for so long ends, since nothing else stops one on another machine."""

_BENCHES = 12
"""How many subjects a child keeps, each with its data and its compiled default."""


@dataclass(frozen=True)
class Trial:
    subject: Subject
    choice: str
    to_beat: float
    """The ratio to the default's time below which the candidate is chosen."""
    seconds: float
    """The limit for building it, and again for timing it."""
    target: str
    processor: str
    """What `processor_kind` gives for the target on the machine that is tuned for."""


def processor_kind(target: str, device: int | None = None) -> str:
    """A text that is equal on two machines only if timings on one hold for the other."""
    record: Target = find_target(target, device)
    return f"{record} on {record.cpu if record.is_gpu else host_processor().cpu}"


class _Child(Child):
    def __init__(self) -> None:
        super().__init__(serve)
        _children.add(self)

    def ask(self, request: Trial | None, seconds: float) -> Outcome:
        """None asks for the next step: to start up, or to time what was built."""
        try:
            self.connection.send(request)
            if self.connection.poll(seconds):
                return self.connection.recv()
            cause = f"it took more than {seconds:.0f} s"
        except (EOFError, OSError):
            cause = "its process ended"
        self.stop()
        return Outcome(Status.FAILED, note=cause)

    def stop(self) -> None:
        _children.discard(self)
        self.process.kill()
        self.process.wait()


_children: set[_Child] = set()
_idle: list[_Child] = []


def run_trial(trial: Trial) -> Outcome:
    with machine_lock(exclusive=False):
        child = (idle := _idle_child()) or _Child()
        if not idle and child.ask(None, _START_SECONDS).status == Status.FAILED:
            return Outcome(Unrecorded.UNUSABLE, note="a worker process could not be started")
        outcome = child.ask(trial, trial.seconds)
    if outcome.status == Unrecorded.BUILT:
        with machine_lock(exclusive=True):
            outcome = child.ask(None, trial.seconds)
    if outcome.spoils_worker:
        child.stop()
    else:
        _idle.append(child)
    return outcome


def _idle_child() -> _Child | None:
    with suppress(IndexError):
        while (child := _idle.pop()).process.poll() is not None:
            child.stop()
        return child
    return None


def stop_workers() -> None:
    """End the children of this process. Those of other processes end when they are idle."""
    for child in list(_children):
        child.stop()


def serve(connection: Connection) -> None:
    """A child's main loop. Each trial comes as two requests: to build it, and to time it."""
    bench_for = functools.lru_cache(_BENCHES)(Bench)

    def answer(outcome: Outcome) -> None:
        faulthandler.cancel_dump_traceback_later()
        connection.send(outcome)

    def limit(trial: Trial) -> None:
        faulthandler.dump_traceback_later(trial.seconds + 5, exit=True)  # if the parent is gone

    connection.recv()
    answer(Outcome(Unrecorded.BUILT))
    while connection.poll(_IDLE_SECONDS):
        trial: Trial = connection.recv()
        limit(trial)
        if cause := _mismatch(trial):
            answer(Outcome(Unrecorded.ELSEWHERE, note=cause))
            continue
        bench = None
        try:
            with collector_paused():
                bench = bench_for(trial.subject)
                if rejection := bench.early_rejection(trial.choice):
                    answer(Outcome(Status.FILTERED, note=rejection))
                    continue
                candidate = bench.lowered(trial.choice)
                if rejection := bench.rejection(candidate):
                    answer(Outcome(Status.FILTERED, note=rejection))
                    continue
                right = bench.is_right(candidate)
        except Error as error:
            status = Status.FAILED if bench else Unrecorded.UNUSABLE
            answer(Outcome(status, note=str(error), spoils_worker=isinstance(error, DriverError)))
            continue
        answer(Outcome(Unrecorded.BUILT if right else Status.WRONG))
        if right:
            connection.recv()
            limit(trial)
            answer(bench.timed(candidate, trial.to_beat))


def _mismatch(trial: Trial) -> str | None:
    """Why this machine can't time the trial, if it can't."""
    try:
        where = trial.target, trial.subject.device
        if processor_kind(*where) != trial.processor:
            return f"it has another kind of processor ({find_target(*where).cpu})"
    except Error as error:
        return str(error)
    few = usable_cores() < trial.subject.threads and family_of(trial.target) == CPU
    return f"it has fewer than {trial.subject.threads} cores" if few else None
