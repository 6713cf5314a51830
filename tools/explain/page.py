"""Compiling a model while taking notes, and putting those into the page."""

from __future__ import annotations

import base64
import gzip
import inspect
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from ...dialects.program import main_of
from ...pipelines.collector import collector_paused
from ...pipelines.pipeline import Pipeline
from ...pipelines.profiling.recording import Recorder
from ...pipelines.watching import watched
from ..profile.report import rows_of, timed_runs
from ..profile.roofs import measure_roofs
from .history import History
from .structure import arena_of, code_of, definitions, graph_of

_SECONDS = 0.5


def explain(
    module: ModuleOp,
    passes: Pipeline,
    feeds: Mapping[str, Array],
    title: str,
    target: str,
    threads: int,
    tensors: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """`tensors` gives, for the name of each of the source's tensors, the nodes to look for."""
    history, defined = History(), definitions(module)
    history.add("source", "As it was read.", module)
    sizes = main_of(module).signature().bind(feeds)[1]

    def note(last: ModulePass, module: ModuleOp) -> None:
        summary = inspect.cleandoc(type(last).__doc__ or "").partition("\n\n")[0]
        history.add(last.name, summary, module)
        if not main_of(module).is_bufferized:
            defined.update(definitions(module))

    with collector_paused():
        recorder = Recorder(module, watched(passes, note), threads)
        kernels = {
            name: {"code": code, **defined.get(name, {})} for name, code in code_of(module).items()
        }
    facts = {
        "title": title,
        "target": target,
        "threads": threads,
        "inputs": {name: list(array.shape) for name, array in feeds.items()},
        "rows": graph_of(module),
        "tensors": list((tensors or {}).items()),
        "snapshots": history.snapshots,
        "kernels": kernels,
        "buffers": arena_of(module, sizes),
    }
    return _page(facts | _timings(recorder, feeds, target, threads))


def _timings(
    recorder: Recorder, feeds: Mapping[str, Array], target: str, threads: int
) -> dict[str, Any]:
    try:
        runs, roofs = timed_runs(recorder, feeds, _SECONDS, 3), measure_roofs(target, threads)
    except Error as error:
        return {"untimed": str(error)}
    return {"roofs": asdict(roofs), "profile": list(map(asdict, rows_of(runs, roofs)))}


def _page(facts: Mapping[str, Any]) -> str:
    """In base 64, no name from a model can be taken for markup."""
    page, script = (
        Path(__file__).with_name(f"report.{end}").read_text("utf-8") for end in ("html", "js")
    )
    data = base64.b64encode(gzip.compress(json.dumps(facts).encode(), 6)).decode()
    return page.replace("/* script */", script).replace("/* data */", data)
