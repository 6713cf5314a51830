"""Measuring the most that this machine can compute, and can read from memory."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.dtypes import Array, DType
from ...dialects.modules import context
from ...frontends.builder import GraphBuilder
from ...frontends.text import parse_text
from ...pipelines.named import for_device, pipeline
from ...pipelines.profiling.recording import Recorder
from ...targets.descriptions.detection import find_target
from ...targets.descriptions.record import WEBGPU, Target
from ..timing import time_calls

_SECONDS = 0.3
_CHAINS = 12
"""Independent multiply-adds: enough to hide their latency, and few enough for 16 registers."""
_STREAMED_BYTES = 1 << 28
_WEBGPU_BYTES = 1 << 27
"""No larger buffer is sure to be allowed there."""


@dataclass(frozen=True)
class Roofs:
    operations: float
    bytes: float
    """Both are per second."""


def measure_roofs(target: str, threads: int, device: int | None = None) -> Roofs:
    record, passes = find_target(target, device), for_device(pipeline(target), device)

    def rate(amount: int, module: ModuleOp, x: Array) -> float:
        """Only the kernels count, since a device's copies may take longer than they do."""
        recorder, times = Recorder(module, passes, threads, device), list[float]()
        run = functools.partial(recorder.record, {"x": x})
        time_calls(lambda: times.append(sum(event.seconds for event in run())), _SECONDS, 3)
        return amount / max(min(times), 1e-9)

    return Roofs(rate(*_arithmetic(record, threads)), rate(*_streaming(record)))


def _arithmetic(record: Target, threads: int) -> tuple[int, ModuleOp, Array]:
    """Chains of multiply-adds that never leave the registers, and how many operations they are."""
    tasks = (
        4096 * record.compute_units if record.is_gpu else 64 * max(threads, record.compute_units)
    )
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
    module = parse_text(context(), text.encode(), "roof", Path())
    return 2 * tasks * trips * len(chains) * lanes, module, np.zeros(_CHAINS + lanes, np.float32)


def _streaming(record: Target) -> tuple[int, ModuleOp, Array]:
    """A product of a vector with weights that fit in no cache, and how many bytes they are."""
    size = _WEBGPU_BYTES if record.family == WEBGPU else _STREAMED_BYTES
    builder, depth = GraphBuilder(), 1024
    inexact = np.float32(1 / 3)  # a weight that bfloat16 can hold is stored in half the bytes
    weights = builder.constant(inexact).broadcast([depth, size // 4 // depth])
    return size, builder.build(builder.input("x", [depth]) @ weights), np.ones(depth, np.float32)
