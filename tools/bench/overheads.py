"""Measure the cost of a call, how compile time grows, and the memory that compiling takes."""

from __future__ import annotations

import argparse
import functools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

from ...pipelines.compiler import compile
from .compare import take_turns
from .engines import onnxruntime_session, without_cache

_PEAK = """
import resource, sys
from stair.tools.cli import main
main(["run", sys.argv[1]])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


_TINY = {
    "one op": "(float[n,8] x) => (float[] y) { y = Relu(x) }",
    "three inputs and two outputs": (
        "(float[n,m] a, float[k,m] b, float[n,m] c) => (float[] y, float[] z) "
        "{ y = Add(a, b) z = Mul(a, c) }"
    ),
    "a data-dependent size": "(float[n,8] x) => (int64[] y) { y = NonZero(x) }",
}


def _parsed(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> g {graph}')


def _call(name: str, threads: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tiny.onnx")
        path.write_bytes(_parsed(_TINY[name]).SerializeToString())
        model, session = compile(path, threads=threads), onnxruntime_session(path, threads)
    feeds = {spec.name: np.ones((2, 8), np.float32) for spec in model.inputs}
    arrays, peer = list(feeds.values()), functools.partial(session.run, None)
    seconds = take_turns([model.run, lambda _: model(*arrays), peer], feeds, 6)
    run, call, theirs = 1e6 * np.median(seconds, axis=0)
    return (
        f"A call with {name}, on {threads} thread{'s' * (threads > 1)}: {run:.1f} µs by `run`, "
        f"{call:.1f} µs by position, and {theirs:.1f} µs in ONNX Runtime"
    )


def _chain_seconds(length: int) -> float:
    kinds = ["MatMul({}, w)", "Add({}, b)", "Tanh({})", "Softmax({})", "Mul({}, b)"]
    nodes = " ".join(f"v{i + 1} = {kinds[i % 5].format(f'v{i}')}" for i in range(length))
    graph = f"(float[8,32] v0, float[32,32] w, float[32] b) => (float[] v{length}) {{ {nodes} }}"
    model = _parsed(graph)
    start = time.perf_counter()
    compile(model)
    return time.perf_counter() - start


def _growth() -> str:
    _, short, long = map(_chain_seconds, (50, 500, 5000))  # the first pays for the imports
    return f"Chains of 500 and 5,000 nodes: {short:.1f} and {long:.1f} s, {long / short:.1f} times"


def _memory(path: Path) -> str:
    printed = subprocess.check_output([sys.executable, "-P", "-c", _PEAK, path], text=True)
    peak = int(printed.splitlines()[-1])
    times = peak / path.stat().st_size
    return f"Compiling and running {path.stem}: {peak / 1e6:.0f} MB, {times:.2f} times its file"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a large one, for the memory")
    model = parser.parse_args().model
    without_cache()
    calls = [_call(name, threads) for name in _TINY for threads in (1, 2)]
    print(_memory(model), *calls, _growth(), sep="\n")


if __name__ == "__main__":
    main()
