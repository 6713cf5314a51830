"""Measuring the most that this machine can compute, and can read from memory."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.modules import context
from ...frontends.builder import GraphBuilder
from ...frontends.text import parse_text
from ...pipelines.building import build
from ...pipelines.compiler import compile
from ...pipelines.named import pipeline
from ...targets.descriptions.detection import find_target
from ...targets.runtime.model import Model
from ..timing import time_calls

_SECONDS = 0.3
_CHAINS = 12
"""Independent multiply-adds: enough to hide their latency, and few enough for 16 registers."""
_STREAMED_BYTES = 1 << 28


@dataclass(frozen=True)
class Roofs:
    operations: float
    bytes: float
    """Both are per second."""


def measure_roofs(target: str, threads: int) -> Roofs:
    return Roofs(_compute_roof(target, threads), _memory_roof(target, threads))


def _compute_roof(target: str, threads: int) -> float:
    """Chains of multiply-adds that never leave the registers."""
    record = find_target(target)
    tasks = 1 << 18 if record.is_gpu else 64 * max(threads, record.compute_units)
    lanes, chains = record.lanes(DType.f32), range(_CHAINS)
    trips = 1 << 10 if record.is_gpu else 1 << 16
    vector = f"vector<{lanes}xf32>"
    x, y = f"%x: buffer f32[{_CHAINS + lanes}]", f"%y: buffer f32[{tasks}, {_CHAINS}, {lanes}]"

    def each(line: str, between: str = " ") -> str:
        return between.join(line.format(i=i) for i in chains)

    carried = each("%old{i} = %first{i}", ", ")
    text = f"""
    stair.kernel @spin({x}, {y}) schedule [parallel(task)] {{
      loop.for [task: {tasks}] {{
        {each("%first{i} = loop.load %x[lane + {i}] : " + vector)}
        %last:{_CHAINS} = loop.for reduction [k: {trips}] carry ({carried}) {{
          {each("%new{i} = math.fma %old{i}, %first0, %first0 : " + vector)}
          loop.yield {each("%new{i}", ", ")}
        }}
        {each("loop.store %last#{i}, %y[task, {i}, lane]")}
      }}
      stair.return
    }}
    stair.main({x}, {y}) inputs ["x"] outputs ["y"] {{
      stair.call @spin(%x, %y)
      stair.return
    }}"""
    model = compile(parse_text(context(), text.encode(), "roof", Path()), target, threads=threads)
    seconds = time_calls(
        functools.partial(model, np.zeros(_CHAINS + lanes, np.float32)), _SECONDS, 3
    )
    return 2 * tasks * trips * len(chains) * lanes / min(seconds)


def _memory_roof(target: str, threads: int) -> float:
    """A product of a vector with weights that fit in no cache."""
    builder, depth = GraphBuilder(), 1024
    weights = builder.constant(np.float32(1)).broadcast([depth, _STREAMED_BYTES // 4 // depth])
    module = builder.build(builder.input("x", [depth]) @ weights)
    model = Model(build(module, {}, {}, pipeline(target)), threads)  # too large for the cache
    return _STREAMED_BYTES / min(
        time_calls(functools.partial(model, np.ones(depth, np.float32)), _SECONDS, 3)
    )
