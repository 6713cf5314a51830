"""Measure what default threads cost when several processes share the cores.

Each process runs the model as often as it can for the same few seconds, first with one thread and
then with the default number. The figure is the ratio of the runs that all finish together.
"""

from __future__ import annotations

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from ...pipelines.compiler import compile
from ...targets.runtime.pool import default_threads
from ..arguments import positive

_SECONDS = 2
_SETTLING_SECONDS = 10
"""For all processes to start, and to load the model from the cache."""


def _runs_in_each_period(path: Path, rounds: int, start: float) -> list[int]:
    """The model's inputs are in the .npz file beside it."""
    feeds = dict(np.load(path.with_suffix(".npz")))
    shapes = {name: array.shape for name, array in feeds.items()}
    models = [compile(path, shapes=shapes, threads=count) for count in (1, default_threads())]
    time.sleep(max(start - time.time(), 0))
    counts = [0] * 2 * rounds
    while (period := int((time.time() - start) / _SECONDS)) < len(counts):
        models[period % 2].run(feeds)
        counts[period] += 1
    return counts


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--processes", type=positive, default=2 * default_threads())
    parser.add_argument("--rounds", type=positive, default=3)
    args = parser.parse_args(arguments)
    with ProcessPoolExecutor(args.processes, multiprocessing.get_context("spawn")) as executor:
        for path in args.models:
            _runs_in_each_period(path, 0, 0)  # this fills the cache
            job = path, args.rounds, time.time() + _SETTLING_SECONDS
            futures = [executor.submit(_runs_in_each_period, *job) for _ in range(args.processes)]
            totals = np.sum([each.result() for each in futures], 0)
            print(f"{path.stem}: {statistics.median(totals[1::2] / totals[::2]):.2f}", flush=True)


if __name__ == "__main__":
    main()
