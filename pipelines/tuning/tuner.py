"""`stair.tune`, and the model that it gives."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.calls import public
from ...dialects.core.ops import require
from ...dialects.program import main_of
from ...frontends.shapes import Shapes, Values
from ...targets.descriptions.catalogue import family_of
from ...targets.descriptions.costs import override_costs
from ...targets.descriptions.detection import find_target
from ...targets.runtime.model import Model, device_number, thread_count
from ...targets.runtime.pool import usable_cores
from ..building import read
from ..feeds import random_feeds, tensor_feeds
from ..profiling.recording import TIMED_FAMILIES, TIMED_TEXT
from ..progress import Progress
from .bands import Band
from .campaign import Campaign, Task
from .records import Journal, costs_for, target_key
from .rounds import Change, Tuner
from .workers import stop_workers

if TYPE_CHECKING:
    from ..building import Source


class TunedModel(Model):
    """A compiled model that knows what tuning changed in it."""

    changes: Sequence[Change]

    def report(self) -> str:
        """A table of each kernel's time before and after, and of the choices that were kept."""
        rows = [("kernel", "before, ms", "after, ms", "")]
        for each in self.changes:
            before, after = (f"{1e3 * seconds:.3f}" for seconds in (each.before, each.after))
            rows.append((each.label, before, after, each.choice or ""))
        width = max(len(row[0]) for row in rows)
        return "\n".join(f"{a:<{width}}  {b:>10}  {c:>10}  {d}".rstrip() for a, b, c, d in rows)


@public('stair.tune("model.onnx", budget=60, records="model.records.jsonl")', at_once=True)
def tune(
    source: Source,
    target: str = "cpu",
    *,
    budget: float = 60,
    threads: int | None = None,
    device: int | None = None,
    shapes: Shapes | None = None,
    values: Values | None = None,
    inputs: Mapping[str, Any] | None = None,
    records: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    seed: int = 0,
    llvm_band: tuple[float, float] | None = None,
    assembly_band: tuple[float, float] | None = None,
    time_limit: float = 30,
    progress: bool | None = None,
) -> TunedModel:
    """Search for about `budget` seconds, and compile the model with what was found.

    `inputs` are typical ones, which a model with symbolic sizes needs. `records` names a file to
    resume from and to add to. `executor` runs `jobs` trials at a time, each within `time_limit`
    seconds. The bands replace those of the static filter. By default a terminal shows `progress`.
    """
    start, count, device = time.monotonic(), thread_count(threads), device_number(device)
    require(family_of(target) in TIMED_FAMILIES, f"only {TIMED_TEXT} can be tuned, not {target}")
    for name, seconds in {"budget": budget, "time limit": time_limit}.items():
        require(0 < seconds < math.inf, f"the {name} must be a positive number of seconds")
    require(jobs is None or jobs > 0, "jobs must be at least 1")
    enough = count <= usable_cores() or family_of(target) != "cpu"
    require(enough, f"{count} threads can't be timed on {usable_cores()} cores")
    bands = _band(llvm_band), _band(assembly_band)
    module = read(source, shapes, values)
    main = main_of(module)
    feeds = _typical_feeds(module) if inputs is None else tensor_feeds(main.signature(), inputs)
    edge, main.edge = main.edge, None  # trials compare tensors
    journal = Journal(
        None if records is None else Path(records), target_key(find_target(target, device)), count
    )
    override_costs(module, costs_for(journal))

    with ExitStack() as stack:
        jobs = jobs or usable_cores()
        executor = executor or stack.enter_context(ThreadPoolExecutor(jobs))
        stack.callback(stop_workers)
        stage = stack.enter_context(Progress(progress).stage("tuning", budget, " s"))

        def show(tasks: Sequence[Task]) -> None:
            before, best = sum(t.seconds for t in tasks), sum(t.seconds * t.best for t in tasks)
            note = f"{len([*journal])} tried, {1e3 * before:.2f} -> {1e3 * best:.2f} ms"
            stage.show(min(time.monotonic() - start, budget), note)

        campaign = Campaign(target, journal, executor, jobs, time_limit, show, device)
        tuner = Tuner(module, feeds, campaign, seed, bands)
        changes = tuner.run(start + budget)
    main.edge = edge
    model = TunedModel(tuner.program(), count, device)
    model.changes = changes
    return model


def _band(given: tuple[float, float] | None) -> Band | None:
    require(given is None or 0 <= given[0] <= given[1], f"{given} is not a band from low to high")
    return given and Band(*given)


def _typical_feeds(module: ModuleOp) -> dict[str, Array]:
    specs = main_of(module).signature().inputs
    for spec in specs:
        cause = f"the best schedule depends on the sizes in {spec}"
        require(spec.fixed_shape is not None, f"{cause}: pin its shape, or give typical inputs")
    return random_feeds(specs)
