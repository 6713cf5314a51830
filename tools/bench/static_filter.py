"""Time random candidates, whatever the tuner's filter says of them, to see how good it is."""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.dtypes import Array
from ...dialects.core.ops import require
from ...dialects.modules import context
from ...frontends.builder import GraphBuilder
from ...pipelines.collector import collector_paused
from ...pipelines.named import pipeline
from ...pipelines.pipeline import Pipeline
from ...pipelines.tuning.bands import Band, default_bands
from ...pipelines.tuning.decisions import Scheduling
from ...pipelines.tuning.space import Space
from ...pipelines.tuning.trials import Bench, Subject
from ...targets.descriptions.detection import find_target
from ..arguments import positive
from .blas import contraction
from .charts import OTHERS, OURS, chart

_NEAR, _ORDERS, _FINALISTS = 1.05, 1000, 10


@dataclass
class Sample:
    choice: str
    ratio: float
    intensities: tuple[float | None, float | None]
    seconds: tuple[float, float, float]
    """To get the first figure, to get the second, and to build, check and time it."""
    fails_early: bool = False
    """Whether its register tile alone gets it rejected."""
    tile_seconds: float = 0

    def passed(self, bands: Sequence[Band]) -> int:
        """How many of the filter's two tests it passes."""
        first, second = (band.admits(x) for band, x in zip(bands, self.intensities, strict=True))
        return 0 if self.fails_early else int(first) + int(first and second)


def _convolution() -> ModuleOp:
    builder = GraphBuilder()
    weights = np.random.default_rng(0).standard_normal((128, 64, 3, 3), np.float32)
    x = builder.input("x", [1, 56, 56, 64]).transpose([0, 3, 1, 2])
    return builder.build(x.conv(weights, strides=2, padding=1).relu().transpose([0, 2, 3, 1]))


def measure(module: ModuleOp, count: int, threads: int, seed: int) -> list[Sample]:
    Pipeline.parse("set-target,to-kernels").without("select-schedules").apply(context(), module)
    (decision,) = Scheduling.all_in(module).values()
    bench, space = Bench(Subject.of(decision, pipeline(), threads)), Space(decision.choice)
    random, samples = Random(seed), dict[str, Sample]()
    while len(samples) < count:
        if (choice := space[random.randrange(len(space))]) not in samples:
            with collector_paused():
                samples[choice] = _sample(bench, choice)
    # The least of many noisy times is too low, so the best are timed again, with more care.
    for sample in sorted(samples.values(), key=lambda each: each.ratio)[:_FINALISTS]:
        candidate = bench.lowered(sample.choice)
        sample.ratio = statistics.median(
            bench.timed(candidate, np.inf).ratio or 1 for _ in range(3)
        )
    return list(samples.values())


def _sample(bench: Bench, choice: str) -> Sample:
    earliest, fails_early = time.perf_counter(), bool(bench.early_rejection(choice))
    start, candidate = time.perf_counter(), bench.lowered(choice)
    first, lowered = candidate.llvm_counts(bench.kernel).intensity, time.perf_counter()
    second, generated = candidate.assembly_counts(bench.kernel).intensity, time.perf_counter()
    require(bench.is_right(candidate), f"the schedule {choice} gives a wrong result")
    ratio = bench.timed(candidate, 0).ratio or 1
    seconds = lowered - start, generated - lowered, time.perf_counter() - generated
    return Sample(choice, ratio, (first, second), seconds, fails_early, start - earliest)


def summary(samples: Sequence[Sample], bands: Sequence[Band]) -> str:
    ratios = np.array([each.ratio for each in samples], float)
    passed, seconds = (
        np.array([s.passed(bands) for s in samples]),
        np.array([s.seconds for s in samples]),
    )
    near, kept = ratios <= ratios.min() * _NEAR, passed == 2
    filtered = np.where(np.arange(3) <= passed[:, None], seconds, 0).sum(1)
    filtered *= [not each.fails_early for each in samples]
    filtered = filtered + [each.tile_seconds for each in samples]
    searches = ((seconds[:, 0] + seconds[:, 2], near), (filtered, near & kept))
    without, within = (_time_to_find(costs, hits) for costs, hits in searches)
    gap = ratios.min(where=kept, initial=np.inf) / ratios.min() - 1
    return (
        f"{1 - kept.mean():.0%} | {gap:.1%} | {without:.0f} | {within:.0f} | {without / within:.1f}"
    )


def _time_to_find(costs: Array, hits: Array) -> float:
    """On average, over random orders of the candidates."""
    random = np.random.default_rng(0)
    orders = (random.permutation(len(costs)) for _ in range(_ORDERS))
    times = (costs[order][: hits[order].argmax() + 1].sum() for order in orders)
    return statistics.fmean(times) if hits.any() else np.inf


def draw(path: Path, results: dict[str, list[Sample]], bands: Sequence[Band]) -> None:
    with chart(path, len(results)) as panels:
        for axes, (name, samples) in zip(panels, results.items(), strict=True):
            for label, colour, kept in (("rejected", OTHERS[0], False), ("timed", OURS, True)):
                own = [each for each in samples if (each.passed(bands) == 2) == kept]
                points = [each.intensities[1] or 0 for each in own], [1 / s.ratio for s in own]
                axes.scatter(*points, s=9, color=colour, label=label, linewidths=0)
            axes.set(title=name, xlabel="multiply-adds for each access, in assembly")
        panels[0].set_ylabel("speed, with the default at 1")
        panels[0].legend(frameon=False)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=positive, default=300)
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--json", type=Path, help="write each candidate's figures to this file")
    args = parser.parse_args(arguments)
    bands, modules = (
        default_bands(find_target("cpu")),
        {"contraction": contraction(100), "convolution": _convolution()},
    )
    results = {name: measure(m, args.count, args.threads, args.seed) for name, m in modules.items()}
    if args.json:
        args.json.write_text(json.dumps(results, default=asdict))
    print("| Kernel | Rejected | Best survivor is slower by | Without, s | With, s | Sooner |")
    print("|---" * 6 + "|")
    for name, samples in results.items():
        print(f"| {name} | {summary(samples, bands)} |")
    if args.chart:
        draw(args.chart, results, bands)


if __name__ == "__main__":
    main()
