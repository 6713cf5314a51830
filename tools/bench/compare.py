"""Time Stair beside its peers, alternately and in one process, and compare the outputs.

Speed is the faster peer's time over Stair's, so above 1 is ahead. It is the median of the rounds'
ratios: a machine's speed drifts, and only times from the same round can be compared. Error is the
largest difference from the first peer's output, over that output's largest value.
"""

from __future__ import annotations

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.program import main_of
from ...pipelines.building import read
from ...pipelines.feeds import random_feeds
from ...targets.runtime.pool import default_threads
from ..arguments import exit_on_error, positive
from ..feeds import read_feeds
from ..timing import time_calls
from .charts import speed_chart
from .engines import PEERS, Feeds, open_stair, without_cache

TURN_SECONDS = 0.25
PAUSE_SECONDS = 0.15  # for the workers of the previous engine to stop spinning


def take_turns(runners: Sequence[Callable[[Feeds], object]], feeds: Feeds, rounds: int) -> Array:
    """Median seconds, by round and runner. Each round starts with another runner."""
    seconds = np.empty((rounds, len(runners)))
    for row in range(rounds):
        for column in ((row + i) % len(runners) for i in range(len(runners))):
            time.sleep(PAUSE_SECONDS)
            run = functools.partial(runners[column], feeds)
            seconds[row, column] = statistics.median(time_calls(run, TURN_SECONDS))
    return seconds


def feeds_of(path: Path) -> Feeds:
    stored = path.with_suffix(".npz")
    if stored.exists():
        return read_feeds([str(stored)], [])
    return random_feeds(main_of(read(path)).signature().inputs)


def _compare(path: Path, args: argparse.Namespace) -> dict[str, float]:
    """Gives the speed of each engine."""
    feeds = feeds_of(path)
    shapes = None if args.dynamic else {name: array.shape for name, array in feeds.items()}
    start = time.perf_counter()
    stair = open_stair(path, args.threads, args.target, shapes)
    output = stair(feeds)
    first_result = time.perf_counter() - start

    peers = [PEERS[name](path, args.threads) for name in args.peers]
    expected = peers[0](feeds)
    error = np.abs(output - expected).max() / np.abs(expected).max()
    seconds = take_turns([stair, *peers], feeds, args.rounds)
    medians = np.median(seconds, axis=0)
    speed, *others = np.median(seconds[:, [1 + medians[1:].argmin()]] / seconds, axis=0).tolist()
    times = " | ".join(f"{1e3 * each:.{1 if each > 1e-3 else 3}f}" for each in medians)
    print(f"| {path.stem} | {times} | {speed:.2f} | {error:.0e} | {first_result:.1f} |", flush=True)
    return {"Stair": speed, **dict(zip(args.peers, others, strict=True))}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="M.onnx, with its inputs in M.npz")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--threads", type=positive, default=default_threads())
    parser.add_argument("--rounds", type=positive, default=12)
    parser.add_argument("--dynamic", action="store_true", help="leave the shapes symbolic")
    parser.add_argument("--chart", type=Path, help="draw the speeds to this .svg or .png file")
    args = parser.parse_args(arguments)
    without_cache()

    def table() -> None:
        times = [f"{name}, ms" for name in ("Stair", *args.peers)]
        columns = ["Model", *times, "Speed", "Error", "First result, s"]
        print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
        speeds = {path.stem: _compare(path, args) for path in args.models}
        ours = [row["Stair"] for row in speeds.values()]
        print(f"\nGeometric mean: {statistics.geometric_mean(ours):.2f}; lowest: {min(ours):.2f}")
        if args.chart:
            speed_chart(args.chart, speeds)

    exit_on_error("compare", table)


if __name__ == "__main__":
    main()
