"""One network on one target: its error, its time beside PyTorch's, and the time of each kernel.

It prints Markdown as it goes, so what was measured survives a crash or the end of its time.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from ....dialects.core.dtypes import Array
from ....dialects.core.errors import InputError
from ....pipelines.collector import collector_paused
from ....pipelines.compiler import compile
from ....pipelines.named import for_device, pipeline
from ....pipelines.profiling.recording import Event, Recorder
from ....pipelines.profiling.static import as_table, static_report
from ....targets.descriptions.catalogue import WITH_TF32
from ....targets.descriptions.detection import find_target
from ....targets.runtime.model import Model, program_of
from ....targets.runtime.vendors import VENDORS
from ...profile.report import timed_runs
from ..compare import take_turns
from ..engines import import_peer
from .networks import NETWORKS, Network, TorchLayers

SUMMARY = "Summary: "
"""Starts the line that the report repeats at its top."""

_TOLERANCE = 1e-3
"""Of the largest output. Rounding in float32 explains a hundredth of this, and TF32 about all."""

_STAIR, _STAIR_ON_DEVICE = "Stair, arrays on the host", "Stair, tensors on the device"
_STAIR_TF32 = "Stair, tensors on the device, with TF32"
_EAGER, _GRAPH, _TF32 = "PyTorch, eager", "PyTorch, one graph", "PyTorch, one graph with TF32"
_ON_CPU = "PyTorch, eager on the CPU"

Engine = Callable[[], Any]
"""It runs the network, waits for the device, and gives the output."""


def _has_tf32(target: str, device: int) -> bool:
    try:
        return bool(find_target(target + WITH_TF32, device))
    except InputError:
        return False


def _as_runner(engine: Engine) -> Callable[[object], object]:
    return lambda _: engine()


class _Race:
    def __init__(self, network: Network, device: int | None) -> None:
        self._network, self._device, self._x = network, device or 0, network.example()
        self.engines: dict[str, Engine] = {}
        self.outputs: dict[str, Array] = {}
        self.has_failed = False

    @contextmanager
    def surviving(self, what: str) -> Generator[None]:
        try:
            yield
        except Exception as error:
            self.has_failed = True
            print(f"**{what} failed:** `{type(error).__name__}: {error}`\n")

    def enter(self, name: str, make: Callable[[], Engine]) -> None:
        with self.surviving(name):
            engine = make()
            *_, output = (engine() for _ in range(3))  # Stair's third run only replays
            self.outputs[name] = np.asarray(output.cpu() if hasattr(output, "cpu") else output)
            self.engines[name] = engine

    def enter_pytorch(self, model: Model, target: str) -> None:
        torch = import_peer("torch", "torch")
        torch.set_grad_enabled(False)
        if not torch.cuda.is_available():
            layers, x = TorchLayers(torch, "cpu"), torch.from_numpy(self._x)
            return self.enter(_ON_CPU, lambda: lambda: layers.run(self._network, x))
        is_shared = target in VENDORS
        torch.cuda.set_device(self._device if is_shared else 0)
        torch.backends.cudnn.benchmark = True
        layers, x = TorchLayers(torch, "cuda"), torch.from_numpy(self._x).cuda()

        def allow_tf32(is_allowed: bool) -> None:
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = is_allowed

        def eager() -> Any:
            y = layers.run(self._network, x)
            torch.cuda.synchronize()
            return y

        def graph() -> Engine:
            # cuDNN chooses its algorithms in the first calls, which must precede the capture.
            with torch.cuda.stream(torch.cuda.Stream()):
                for _ in range(3):
                    eager()
            with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
                y = layers.run(self._network, x)

            def replay() -> Any:
                captured.replay()
                torch.cuda.synchronize()
                return y

            return replay

        if is_shared:
            self.enter(_STAIR_ON_DEVICE, lambda: lambda: model(x))
        allow_tf32(False)
        self.enter(_EAGER, lambda: eager)
        self.enter(_GRAPH, graph)
        allow_tf32(True)
        self.enter(_TF32, graph)
        allow_tf32(False)
        if is_shared and _has_tf32(target, self._device):
            self.enter(_STAIR_TF32, lambda: partial(self._compiled_for(target + WITH_TF32), x))

    def _compiled_for(self, target: str) -> Model:
        return compile(self._network.module(), target, device=self._device)

    def expected(self) -> tuple[str, Array]:
        for name in (_EAGER, _ON_CPU):
            if name in self.outputs:
                return name, self.outputs[name]
        return "Stair's target cpu", compile(self._network.module())(self._x)

    def run(self, rounds: int) -> str:
        """Print the table, and give its gist."""
        oracle, expected = self.expected()
        errors = {
            name: float(np.abs(y - expected).max() / np.abs(expected).max())
            for name, y in self.outputs.items()
        }
        runners = list(map(_as_runner, self.engines.values()))
        seconds = dict(zip(self.engines, take_turns(runners, {}, rounds).T, strict=True))
        print(f"| Engine | ms | Error against {oracle} |\n|---|---|---|")
        for name, times in seconds.items():
            print(f"| {name} | {1e3 * np.median(times):.3f} | {errors[name]:.0e} |")
        ours = [name for name in (_STAIR, _STAIR_ON_DEVICE) if name in seconds]
        gist = f"{1e3 * np.median(seconds[ours[-1]]):.3f} ms"
        if not all(errors[name] <= _TOLERANCE for name in ours):
            self.has_failed, gist = True, f"**wrong output**, {gist}"
        for name in (each for each in seconds if each.startswith("PyTorch")):
            gist += (
                f"; {np.median(seconds[name] / seconds[ours[-1]]):.2f} times the speed of {name}"
            )
        return gist


def kernel_table(recorder: Recorder, runs: Sequence[Sequence[Event]]) -> str:
    """The static report, slowest first, with the median time of each kernel's calls in a run."""
    totals = [defaultdict[str, float](float) for _ in runs]
    for total, run in zip(totals, runs, strict=True):
        for event in run:
            total[event.kernel] += event.seconds
    seconds = {name: statistics.median(each[name] for each in totals) for name in totals[-1]}
    reports = [each for each in static_report(recorder.module) if each.name in seconds]
    reports.sort(key=lambda each: -seconds[each.name])
    header, rule, *rows = as_table(reports).splitlines()
    lines = [f"{header} µs | Share | GFLOP/s | GB/s | Nodes |", f"{rule}{' --- |' * 5}"]
    whole = sum(seconds.values())
    for row, report in zip(rows, reports, strict=True):
        events = [event for event in runs[-1] if event.kernel == report.name]
        taken = max(seconds[report.name], 1e-9)
        rates = sum(e.operations for e in events), sum(e.bytes for e in events)
        cells = [f"{1e6 * taken:.1f}", f"{taken / whole:.1%}"]
        cells += [*(f"{rate / taken / 1e9:.1f}" for rate in rates), ", ".join(events[0].nodes[:3])]
        lines.append(f"{row} {' | '.join(cells)} |")
    return "\n".join([*lines, "", f"The kernels take {1e3 * whole:.3f} ms in all."])


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("--target", required=True)
    parser.add_argument("--device", type=int)
    args = parser.parse_args(arguments)
    network, start = NETWORKS[args.network], time.perf_counter()
    race, x = _Race(network, args.device), network.example()

    with collector_paused():
        passes = for_device(pipeline(args.target), args.device)
        recorder = Recorder(network.module(), passes, 1, args.device)
        model = Model(program_of(recorder.model), 1, args.device)  # the same code, but not timed
    compiled = time.perf_counter()
    model(x)
    loading = time.perf_counter() - compiled
    print(f"Compiled in {compiled - start:.1f} s. The first run took {loading:.1f} s.\n")

    race.enter(_STAIR, lambda: lambda: model(x))
    if find_spec("torch"):
        with race.surviving("Starting PyTorch"):
            race.enter_pytorch(model, args.target)
    else:
        print("PyTorch is not installed, so there is no race.\n")
    with race.surviving("Timing"):
        print(f"\n{SUMMARY}{race.run(rounds=3)}\n")
    with race.surviving("Timing the kernels"):
        print(kernel_table(recorder, timed_runs(recorder, {"x": x}, 0.5, at_least=2)))
    return int(race.has_failed)


if __name__ == "__main__":
    sys.exit(main())
