"""Check generated cases for as long as asked, and write each failure as a small file."""

import argparse
import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import onnx
from checks import ROOT

from stair.targets.runtime.pool import usable_cores

from .cases import Case
from .graphs import random_graph
from .kinds import GPUS, KINDS, MAKERS, TARGETS, check
from .shrinking import shrunk
from .workers import Failure, Worker

FOUND = ROOT / "tests/fuzzing/found"


def replay(text):
    Case.parse(text).check()


def _case_text(kind, seed):
    made = MAKERS[kind](seed)
    return getattr(made, "case", made).text()


def _model_text(kind, seed):
    return onnx.printer.to_text(random_graph(seed, kind != "webgpu")[0])


def evidence(worker, kind, seed, failure):
    """The suffix and the text of a file that shows the failure."""
    if kind not in MAKERS:
        return ".txt", failure.evidence or failure.message
    text = worker.call(_case_text, kind, seed)
    if isinstance(text, str) and (first := worker.call(replay, text)):

        def fails(text):
            return getattr(worker.call(replay, text), "kind", None) == first.kind

        return ".mlir", text if first.kind == "hang" else shrunk(Case.parse(text), fails).text()
    # The importer is at fault, or the failure needs the generator's own inputs.
    model = worker.call(_model_text, kind, seed) if kind in (*TARGETS, *GPUS, "passes") else text
    return ".txt", model if isinstance(model, str) else failure.message


def _work(jobs, end, folder, outcomes):
    with closing(Worker()) as worker:
        for kind, seed in jobs:
            result = worker.call(check, kind, seed)
            outcomes.append((kind, "failed" if isinstance(result, Failure) else result or "right"))
            if isinstance(result, Failure):
                print(f"{kind} {seed}: {result.kind}: {result.message[:300]}", flush=True)
                if folder:
                    suffix, text = evidence(worker, kind, seed, result)
                    folder.mkdir(parents=True, exist_ok=True)
                    (folder / f"{kind}-{seed}{suffix}").write_text(text)
            if time.monotonic() > end[0]:
                return


def main():
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--count", type=int, default=10**9, help="of each kind")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the first")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    parser.add_argument("--folder", type=Path, default=FOUND, help="for the failures")
    parser.add_argument("--no-shrinking", dest="folder", action="store_const", const=None)
    args = parser.parse_args()
    print(f"seeds from {args.seed}", flush=True)
    seeds = range(args.seed, args.seed + args.count)
    # Threads can share these iterators, but not a generator.
    each_seed = itertools.chain.from_iterable(zip(*[seeds] * len(args.kinds), strict=True))
    jobs = zip(itertools.cycle(args.kinds), each_seed)
    end, outcomes = [time.monotonic() + args.seconds], []
    with ThreadPoolExecutor(args.jobs) as pool:
        try:
            for each in [
                pool.submit(_work, jobs, end, args.folder, outcomes) for _ in range(args.jobs)
            ]:
                each.result()
        finally:
            end[0] = 0
    for (kind, outcome), count in sorted(Counter(outcomes).items()):
        print(f"{kind}: {count} {outcome}")
    return int(any(outcome == "failed" for _, outcome in outcomes))
