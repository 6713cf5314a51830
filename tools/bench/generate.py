"""Generate tokens greedily from a decoder with a key-value cache, in Stair and in ONNX Runtime."""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.signature import TensorSpec
from ...pipelines.compiler import compile
from ...targets.runtime.pool import default_threads
from ..arguments import positive
from .compare import PAUSE_SECONDS
from .engines import Feeds, onnxruntime_session

PROMPT = [464, 2003, 286, 3061, 318]
"""GPT-2's tokens for the start of a sentence."""


def generate(
    step: Callable[[Feeds], Sequence[Array]], inputs: Sequence[TensorSpec], count: int
) -> list[int]:
    """The model takes new tokens and then the cache, and gives logits and then the cache."""
    cache = [
        np.zeros([n if isinstance(n, int) else 0 for n in s.shape], s.dtype) for s in inputs[1:]
    ]
    tokens, new = list[int](), PROMPT
    for _ in range(count):
        feeds = zip((spec.name for spec in inputs), [np.array([new]), *cache], strict=True)
        logits, *cache = step(dict(feeds))
        new = [int(logits[0, -1].argmax())]
        tokens += new
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--tokens", type=positive, default=32)
    parser.add_argument("--threads", type=positive, default=default_threads())
    parser.add_argument("--rounds", type=positive, default=8)
    args = parser.parse_args()
    model, peer = (
        compile(args.model, threads=args.threads),
        onnxruntime_session(args.model, args.threads),
    )
    steps: list[Callable[[Feeds], Sequence[Array]]] = [
        lambda feeds: list(model.run(feeds).values()),
        lambda feeds: peer.run(None, feeds),
    ]
    ours, theirs = (generate(step, model.inputs, args.tokens) for step in steps)
    print(f"The {args.tokens} tokens {'are the same' if ours == theirs else 'DIFFER'}: {ours}")
    seconds = np.empty((args.rounds, 2))
    for row, column in itertools.product(range(args.rounds), (0, 1)):
        time.sleep(PAUSE_SECONDS)
        start = time.perf_counter()
        generate(steps[column], model.inputs, args.tokens)
        seconds[row, column] = time.perf_counter() - start
    each = 1e3 * np.median(seconds, axis=0) / args.tokens
    speed = np.median(seconds[:, 1] / seconds[:, 0])
    print(f"Stair {each[0]:.1f} ms a token, ONNX Runtime {each[1]:.1f} ms: speed {speed:.2f}")


if __name__ == "__main__":
    main()
