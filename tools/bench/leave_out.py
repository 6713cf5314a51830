"""Show what each optimisation is worth: how many times as long a model takes without it."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ...pipelines.compiler import compile
from ...pipelines.named import pipeline
from ...pipelines.order import OPTIMIZATIONS
from ...targets.runtime.pool import default_threads
from ..arguments import positive
from .compare import feeds_of, take_turns
from .engines import Feeds


@functools.cache
def _runner(path: Path, threads: int) -> Callable[[Feeds], object]:
    return _runner_without(path, threads)


def _runner_without(path: Path, threads: int, *names: str) -> Callable[[Feeds], object]:
    shapes = {key: array.shape for key, array in feeds_of(path).items()}
    return compile(path, threads=threads, shapes=shapes, pipeline=pipeline().without(*names)).run


def _slowdown(path: Path, name: str, args: argparse.Namespace) -> float:
    runners = [_runner(path, args.threads), _runner_without(path, args.threads, name)]
    seconds = take_turns(runners, feeds_of(path), args.rounds)
    return float(np.median(seconds[:, 1] / seconds[:, 0]))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--passes", nargs="+", choices=OPTIMIZATIONS, default=OPTIMIZATIONS)
    parser.add_argument("--threads", type=positive, default=default_threads())
    parser.add_argument("--rounds", type=positive, default=4)
    args = parser.parse_args(arguments)
    print(f"| Without | {' | '.join(path.stem for path in args.models)} |")
    print(f"|{'---|' * (len(args.models) + 1)}")
    for name in args.passes:
        cells = " | ".join(f"{_slowdown(path, name, args):.2f}" for path in args.models)
        print(f"| `{name}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
