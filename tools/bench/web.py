"""Time the wasm export beside onnxruntime-web in Node, on one thread."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from ...pipelines.compiler import compile
from ...targets.exports.writing import export
from ...targets.runtime.model import program_of
from ..arguments import positive
from .compare import feeds_of


def _race(path: Path, folder: Path, peer: Path, rounds: int) -> str:
    feeds = feeds_of(path)
    model = compile(path, "wasm", shapes={name: array.shape for name, array in feeds.items()})
    sizes = {file.name: file.stat().st_size for file in export([program_of(model)], folder)}
    for number, spec in enumerate(model.inputs):
        feeds[spec.name].tofile(folder / f"{number}.bin")
    command = ["node", Path(__file__).with_name("race.mjs"), peer, path, folder, str(rounds)]
    result = json.loads(subprocess.check_output(command))
    seconds = np.array(result["seconds"])
    ours, theirs = 1e3 * np.median(seconds, axis=0)
    speed, code = np.median(seconds[:, 1] / seconds[:, 0]), sizes["model.wasm"] + sizes["model.mjs"]
    figures = f"{ours:.0f} | {theirs:.0f} | {speed:.2f} | {result['error']:.0e} | {code / 1e3:.0f}"
    return f"| {path.stem} | {figures} | {sizes['model.weights'] / 1e6:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--peer", type=Path, default=Path(), help="where npm installed the peer")
    parser.add_argument("--rounds", type=positive, default=20)
    args = parser.parse_args()
    print("| Model | Stair, ms | onnxruntime-web, ms | Speed | Error | Code, kB | Weights, MB |")
    print("|---" * 7 + "|")
    for path in args.models:
        with tempfile.TemporaryDirectory() as folder:
            print(_race(path, Path(folder), args.peer, args.rounds), flush=True)


if __name__ == "__main__":
    main()
