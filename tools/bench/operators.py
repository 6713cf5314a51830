"""Race single operators beside ONNX Runtime, with static and with symbolic sizes.

Each engine's time is its fastest call, over several turns. The table ends with the slowest cases.
"""

from __future__ import annotations

import argparse
import re
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from ..arguments import positive
from ..timing import time_calls
from .engines import open_onnxruntime, open_stair
from .operator_cases import Case, Operand, all_cases

TURNS, TURN_SECONDS = 3, 0.02
SHORT_SECONDS = 50e-6
"""Below this, a call's own cost hides the operator's."""


class Result(NamedTuple):
    speed: float
    seconds: float
    label: str


def _array(operand: Operand, random: np.random.Generator) -> Array:
    if not isinstance(operand, str):
        array = np.array(operand)
        return array.astype(np.float32) if array.dtype == np.float64 else array
    kind, dims = operand.lower().split()
    shape = [int(dim.lstrip("~")) for dim in dims.split(",")]
    match kind:
        case "f":
            scale = 0.05 if operand[0].isupper() else 1
            return random.standard_normal(shape, np.float32) * np.float32(scale)
        case "p":
            return random.uniform(0.1, 0.9, shape).astype(np.float32)
        case "b":
            return random.random(shape) < 0.5
        case "u8" | "i8":
            return random.integers(0, 8, shape).astype(np.uint8 if kind == "u8" else np.int8)
        case _:
            return random.integers(0, int(kind[1:]), shape)


def model_of(case: Case, is_symbolic: bool) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """With its feeds. Open dimensions of one size share a name, as they would in a file."""
    names = ["" if each is None else f"x{n}" for n, each in enumerate(case.operands)]
    outputs = [f"y{n}" for n in range(case.outputs)]
    node = onnx.parser.parse_node(f"{', '.join(outputs)} = {case.call}({', '.join(names)})")
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = onnx.helper.make_graph([node], "case", [], results)
    random, feeds = np.random.default_rng(0), dict[str, Array]()
    for name, operand in zip(names, case.operands, strict=True):
        if operand is None:
            continue
        array = _array(operand, random)
        if not isinstance(operand, str) or operand[0].isupper():
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
            continue
        dims: list[Any] = list(array.shape)
        for d, text in enumerate(operand.split()[1].split(",")):
            if is_symbolic and text.startswith("~"):
                dims[d] = f"n{dims[d]}"
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, kind, dims))
        feeds[name] = array
    opsets = [onnx.helper.make_opsetid("", case.opset)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def race(case: Case, is_symbolic: bool, threads: int, path: Path) -> Result:
    model, feeds = model_of(case, is_symbolic)
    path.write_bytes(model.SerializeToString())
    runners = [open_stair(path, threads, "cpu", None), open_onnxruntime(path, threads)]
    turns = [
        [min(time_calls(lambda run=run: run(feeds), TURN_SECONDS)) for run in runners]
        for _ in range(TURNS)
    ]
    own, peer = (min(times) for times in zip(*turns, strict=True))
    return Result(peer / own, own, str(case) if is_symbolic else str(case).replace("~", ""))


def _row(result: Result) -> str:
    return f"{result.speed:6.2f} {result.seconds * 1e6:9.0f} µs  {result.label}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases that match it")
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--sizes", choices=["static", "symbolic"], help="only this form")
    parser.add_argument("--below", type=float, default=0.7, help="list the cases slower than this")
    args = parser.parse_args(arguments)
    forms = [args.sizes == "symbolic"] if args.sizes else [False, True]
    cases = [each for each in all_cases() if re.search(args.pattern, str(each))]
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as folder:
        for each, is_symbolic in ((each, form) for each in cases for form in forms):
            try:
                results.append(race(each, is_symbolic, args.threads, Path(folder) / "case.onnx"))
            except Error as error:
                print(f"refused  {each}: {error}")
            else:
                print(_row(results[-1]), flush=True)
    if not results:
        parser.error(f"no case matches {args.pattern!r}")
    slow = [r for r in sorted(results) if r.speed < args.below and r.seconds > SHORT_SECONDS]
    mean = statistics.geometric_mean(result.speed for result in results)
    print(f"\n{len(results)} cases, with a mean speed of {mean:.2f}. Below {args.below}:")
    print("\n".join(map(_row, slow)) or "none")


if __name__ == "__main__":
    main()
