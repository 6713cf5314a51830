"""One way to open a model in Stair and in its peers. The peers come with the extra `bench`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...dialects.core.dtypes import Array
from ...frontends.shapes import Shapes
from ...pipelines.compiler import compile
from ...targets.runtime.extras import import_extra

Feeds = Mapping[str, Array]
Runner = Callable[[Feeds], Array]
"""Gives the first output."""


def import_peer(name: str, extra: str = "bench") -> Any:
    """Both peers send telemetry unless it is switched off before they are imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    modules: Any = sys.modules
    modules["openvino_telemetry"] = None
    return import_extra(name, extra)


def without_cache() -> None:
    """For timing the compiler."""
    os.environ["STAIR_CACHE_BYTES"] = "0"


def open_stair(path: Path, threads: int, target: str, shapes: Shapes | None) -> Runner:
    model = compile(path, target, threads=threads, shapes=shapes)
    return lambda feeds: next(iter(model.run(feeds).values()))


def onnxruntime_session(path: Path, threads: int) -> Any:
    onnxruntime = import_peer("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(path, options)


def open_onnxruntime(path: Path, threads: int) -> Runner:
    session = onnxruntime_session(path, threads)
    return lambda feeds: session.run(None, feeds)[0]


def open_openvino(path: Path, threads: int) -> Runner:
    config = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    compiled = import_peer("openvino").Core().compile_model(path, "CPU", config)
    request = compiled.create_infer_request()
    return lambda feeds: request.infer(feeds, share_outputs=True)[0]


PEERS = {"onnxruntime": open_onnxruntime, "openvino": open_openvino}
