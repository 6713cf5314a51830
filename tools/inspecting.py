"""The commands that look inside a compilation: `check`, `explain`, `occupancy` and the profile."""

from __future__ import annotations

import argparse
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects.core.dtypes import Array
from ..dialects.core.errors import Error
from ..dialects.modules import context
from ..dialects.program import main_of
from ..pipelines.building import default_passes, module_of, opened
from ..pipelines.checking.report import report_on
from ..pipelines.checking.sizes import revealing_sizes
from ..pipelines.feeds import tensor_feeds
from ..pipelines.named import for_device
from ..pipelines.pins import own_shapes, own_values
from ..pipelines.pipeline import Pipeline
from ..pipelines.profiling.recording import Recorder
from ..pipelines.profiling.static import as_table, static_report
from ..pipelines.tuning.applying import Applier
from ..targets.descriptions.attribute import has_target, target_of
from ..targets.runtime.files import write_atomically
from ..targets.runtime.model import device_number
from .arguments import is_saved, report_written, require_other
from .explain import page
from .feeds import feeds_for
from .profile import report
from .profile.roofs import measure_roofs


@contextmanager
def _job(
    args: argparse.Namespace, checking: bool = False
) -> Generator[tuple[ModuleOp, Pipeline, dict[str, Array]]]:
    if is_saved(args):
        raise Error("this compiles the model anew, so it needs an .onnx, .pt2 or .mlir file")
    source = opened(args.model)
    given = args.passes
    passes = default_passes(source, args.target) if given is None else Pipeline.parse(given)
    if args.target is None and isinstance(source, ModuleOp) and has_target(source):
        args.target = target_of(source).family
    applier = args.records and Applier(passes, args.records, args.threads)
    pins = own_shapes(dict(args.shape)), own_values(dict(args.value))
    module = module_of(source, *pins, dict(args.typical), dict(args.state))
    signature = main_of(module).signature()
    feeds = feeds_for(args, signature.inputs, revealing_sizes(signature) if checking else None)
    if args.inputs or args.input:
        feeds = tensor_feeds(signature, feeds)
    main_of(module).edge = None  # these commands look at the tensors
    yield module, applier.passes if applier else passes, feeds
    if applier:
        applier.finish()


def profile(args: argparse.Namespace) -> None:
    with _job(args) as (module, passes, feeds):
        device = device_number(args.device)
        recorder = Recorder(module, for_device(passes, device), args.threads, device)
    runs = report.timed_runs(recorder, feeds, args.seconds, at_least=5)
    roofs = measure_roofs(args.target or "cpu", args.threads, device)
    rows = [report.with_intensities(row, recorder) for row in report.rows_of(runs, roofs)]
    print(report.table(rows, roofs))
    for path, text in (
        (args.json, report.as_json(rows, roofs)),
        (args.trace, report.as_trace(runs[-1])),
    ):
        if path:
            write_atomically(path, [text.encode()])


def explain(args: argparse.Namespace) -> None:
    require_other(args.output, args.model)
    with _job(args) as job:
        text = page.explain(
            *job, args.model.name, args.target or "cpu", args.threads, _tensors(args.model)
        )
    write_atomically(args.output, [text.encode()])
    report_written([args.output])


def occupancy(args: argparse.Namespace) -> None:
    args.target = args.target or (None if args.passes else "cuda:sm_80")
    with _job(args) as (module, passes, _):
        passes.apply(context(), module)
    print(as_table(static_report(module)))


def _tensors(path: Path) -> dict[str, list[str]]:
    """The IR keeps the names of nodes, but not those of the tensors between them."""
    source = opened(path)
    return {} if isinstance(source, ModuleOp) else source.nodes_by_tensor()


def check(args: argparse.Namespace) -> None:
    with _job(args, checking=True) as (module, passes, feeds):
        found = report_on(module, passes, feeds, args.threads, args.tolerance)
    print(found)
    if not found:
        raise Error("the compiled model differs from the interpreter")
