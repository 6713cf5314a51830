"""Tune C[i, j, k] = sum over l of A[i, l] * B[l, j, k], and time it beside NumPy's BLAS call.

BLAS takes all cores, unless its own variable, such as OPENBLAS_NUM_THREADS, says otherwise.
"""

from __future__ import annotations

import argparse
import sys

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.program import main_of
from ...frontends.kernels.definitions import KernelBuilder
from ...pipelines.compiler import compile
from ...pipelines.feeds import random_feeds
from ...pipelines.tuning.tuner import tune
from ...targets.runtime.pool import default_threads
from ..arguments import positive
from .compare import take_turns
from .engines import Feeds


def contraction(size: int) -> ModuleOp:
    k = KernelBuilder()
    return k.build(k.einsum("c", "il,ljk->ijk", k.input("a", [size] * 2), k.input("b", [size] * 3)))


def _blas(feeds: Feeds) -> object:
    return feeds["a"] @ feeds["b"].reshape(len(feeds["b"]), -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=positive, nargs="+", default=[64, 100, 256])
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--threads", type=positive, default=default_threads())
    args = parser.parse_args()
    print("| N | NumPy, ms | Speed of the default | Speed when tuned |\n|---|---|---|---|")
    for size in args.sizes:
        module = contraction(size)
        tuned = tune(module, budget=args.budget, threads=args.threads)
        runners = [_blas, compile(module, threads=args.threads).run, tuned.run]
        seconds = take_turns(runners, random_feeds(main_of(module).signature().inputs), 9)
        _, before, after = np.median(seconds[:, :1] / seconds, axis=0)
        print(f"| {size} | {1e3 * np.median(seconds[:, 0]):.2f} | {before:.2f} | {after:.2f} |")
        print(tuned.report(), file=sys.stderr)


if __name__ == "__main__":
    main()
