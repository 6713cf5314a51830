"""A profile as rows, and those as a table, as JSON, and as a trace."""

from __future__ import annotations

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from ...dialects.core.dtypes import Array
from ...pipelines.profiling.recording import Event, Recorder
from ..timing import time_calls
from .roofs import Roofs


@dataclass(frozen=True)
class Row:
    """One call of a kernel in the model, with all of its iterations if it is in a loop."""

    place: int
    """Which of the model's calls it is."""
    kernel: str
    nodes: tuple[str, ...]
    milliseconds: float
    share: float
    gflops: float
    bytes: int
    bound: str
    """Which roof allows the longer time: "compute" or "memory"."""
    roof: float
    """That time over the time taken. Data that is in a cache can take it above 1."""
    llvm_intensity: float | None = None
    assembly_intensity: float | None = None
    """Vector multiply-adds for each access in the hottest loop, if it has any."""


def timed_runs(
    recorder: Recorder, feeds: Mapping[str, Array], seconds: float, at_least: int
) -> list[list[Event]]:
    runs: list[list[Event]] = []
    time_calls(lambda: runs.append(recorder.record(feeds)), seconds, at_least)
    return runs[1:]  # the first warms up


def rows_of(runs: Sequence[Sequence[Event]], roofs: Roofs) -> list[Row]:
    """The rows, slowest first. Each time is the median over the runs."""
    events: dict[int, list[Event]] = defaultdict(list)
    for event in runs[-1]:
        events[event.place].append(event)
    totals = [defaultdict[int, float](float) for _ in runs]
    for total, run in zip(totals, runs, strict=True):
        for event in run:
            total[event.place] += event.seconds
    times = {
        place: max(statistics.median(each[place] for each in totals), 1e-9) for place in events
    }
    rows, whole = list[Row](), sum(times.values())
    for place, own in events.items():
        kernel, seconds = own[0].kernel, times[place]
        operations, moved = sum(e.operations for e in own), sum(e.bytes for e in own)
        floors = {"compute": operations / roofs.operations, "memory": moved / roofs.bytes}
        row = Row(
            place,
            kernel,
            own[0].nodes,
            milliseconds=1e3 * seconds,
            share=seconds / whole,
            gflops=operations / seconds / 1e9,
            bytes=moved,
            bound=max(floors, key=floors.__getitem__),
            roof=max(floors.values()) / seconds,
        )
        rows.append(row)
    return sorted(rows, key=lambda row: -row.milliseconds)


def with_intensities(row: Row, recorder: Recorder) -> Row:
    llvm, assembly = recorder.llvm_counts(row.kernel), recorder.assembly_counts(row.kernel)
    return replace(row, llvm_intensity=llvm.intensity, assembly_intensity=assembly.intensity)


def table(rows: Sequence[Row], roofs: Roofs) -> str:
    lines = [
        f"roofs: {roofs.operations / 1e9:.0f} GFLOP/s and {roofs.bytes / 1e9:.1f} GB/s",
        f"{'kernel':<14}{'ms':>9}{'share':>7}{'GFLOP/s':>9}{'MB':>9}  {'of roof':<14}"
        "FMA/access  nodes",
    ]
    for row in rows:
        more = f" and {len(row.nodes) - 3} more" if len(row.nodes) > 3 else ""
        figures = (row.llvm_intensity, row.assembly_intensity)
        intensities = " ".join(f"{each:.2f}" for each in figures if each)
        lines.append(
            f"{row.kernel:<14}{row.milliseconds:9.3f}{row.share:7.1%}{row.gflops:9.1f}"
            f"{row.bytes / 1e6:9.2f}  {row.roof:5.0%} {row.bound:<8}{intensities:<12}"
            f"{', '.join(map(repr, row.nodes[:3]))}{more}"
        )
    return "\n".join([*lines, f"{'total':<14}{sum(row.milliseconds for row in rows):9.3f}"])


def as_json(rows: Sequence[Row], roofs: Roofs) -> str:
    peaks = {"gflops": roofs.operations / 1e9, "gigabytes_per_second": roofs.bytes / 1e9}
    return json.dumps({"version": 1, "roofs": peaks, "kernels": list(map(asdict, rows))}, indent=1)


def as_trace(run: Sequence[Event]) -> str:
    """In Chrome's trace event format, which Perfetto opens."""
    events = [
        {
            "name": e.kernel,
            "ph": "X",
            "pid": 1,
            "tid": 1,
            "ts": 1e6 * e.start,
            "dur": 1e6 * e.seconds,
            "args": {"nodes": e.nodes, "operations": e.operations, "bytes": e.bytes},
        }
        for e in run
    ]
    return json.dumps({"traceEvents": events})
