"""`stair`: compile, export, run, time, tune, check and explain models, and generate text."""

from __future__ import annotations

import argparse
import functools
import statistics
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..dialects.core.dtypes import Array
from ..dialects.core.errors import Error
from ..pipelines.compiler import compile
from ..targets.runtime.files import dump, write_atomically
from ..targets.runtime.model import Model, load, program_of, read_program
from ..targets.runtime.native import host_processor
from ..targets.runtime.opencl_devices import NO_DRIVER, devices
from ..targets.runtime.pool import default_threads, usable_cores
from ..targets.runtime.programs import DeviceProgram, Program
from ..targets.runtime.vendors import VENDORS
from ..targets.runtime.webgpu import adapters
from .arguments import (
    add_pin_options,
    exit_on_error,
    is_saved,
    positive,
    report_written,
    require_other,
)
from .feeds import feeds_for, read_feeds, summary, write_outputs
from .timing import logged_stages, time_calls


def _compiled(args: argparse.Namespace) -> Model:
    pins: dict[str, Any] = {
        "shapes": dict(args.shape),
        "typical": dict(args.typical),
        "values": dict(args.value),
        "state": dict(args.state),
        "records": args.records,
        "device": args.device,
        "progress": None,
    }
    return compile(args.model, args.target, threads=args.threads, pipeline=args.passes, **pins)


def _program(args: argparse.Namespace) -> Program:
    return read_program(args.model) if is_saved(args) else program_of(_compiled(args))


def _compile(args: argparse.Namespace) -> None:
    output = args.output or Path(args.model.stem + ".stair")
    require_other(output, args.model)
    write_atomically(output, dump(_program(args)))
    report_written([output])


def _export(args: argparse.Namespace) -> None:
    from ..targets.descriptions.record import WEB
    from ..targets.exports.writing import export

    targets = [name.strip() for name in args.target.split(",")] if args.target else [None]
    if len(targets) > 1 and (others := [name for name in targets if name not in WEB]):
        raise Error(f"only {', '.join(WEB)} can be exported together, not {others[0]!r}")
    each = [argparse.Namespace(**{**vars(args), "target": name}) for name in dict.fromkeys(targets)]
    programs = list(map(_program, each))
    report_written(export(programs, args.output, args.name, args.weights == "f16"))
    made, host = programs[0].processor, host_processor()
    if made.cpu == host.cpu and made.features >= host.features:
        level = "cpu:aarch64-dotprod" if host.architecture == "aarch64" else "cpu:x86-64-v3"
        print(
            f"the library is for this machine's processor, {host.cpu}, and others "
            f"may refuse it: for them, name a --target such as {level}"
        )


def _loaded(args: argparse.Namespace) -> Model:
    return load(args.model, threads=args.threads, device=args.device)


def _prepare(args: argparse.Namespace) -> tuple[Model, dict[str, Array]]:
    model = _loaded(args) if is_saved(args) else _compiled(args)
    return model, feeds_for(args, model.inputs)


def _run(args: argparse.Namespace) -> None:
    suffix = args.output and args.output.suffix.lower()
    if args.output and suffix not in (".npy", ".npz"):
        raise Error(f"{args.output}: outputs go to an .npy or .npz file")
    model, feeds = _prepare(args)
    if suffix == ".npy" and len(model.outputs) > 1:
        raise Error(f"the model has {len(model.outputs)} outputs, so they need an .npz file")
    outputs = model.run(feeds)
    for name, value in outputs.items():
        print(f"output {name}: {summary(value)}")
    if args.output:
        write_outputs(args.output, outputs)


def _inspect(name: str, args: argparse.Namespace) -> None:
    from .inspecting import check, explain, occupancy, profile

    {each.__name__: each for each in (check, explain, occupancy, profile)}[name](args)


def _bench(args: argparse.Namespace) -> None:
    if args.profile or args.json or args.trace:
        return _inspect("profile", args)
    start = time.perf_counter()
    with logged_stages() as stages:
        model, feeds = _prepare(args)
    print(f"{'loaded' if is_saved(args) else 'compiled'} in {time.perf_counter() - start:.1f} s")
    for stage in stages:
        print(f"  {stage.getMessage()}")
    times = [1e3 * each for each in time_calls(lambda: model.run(feeds), args.seconds, at_least=5)]
    low, median, high = statistics.quantiles(times, n=4)
    where = f"{args.threads} thread{'s' * (args.threads > 1)}"
    if isinstance(program := program_of(model) if type(model) is Model else None, DeviceProgram):
        where = f"{program.family}:{program.processor.cpu}"
    print(
        f"median {median:.3f} ms (quartiles {low:.3f} and {high:.3f}, best {min(times):.3f}) "
        f"over {len(times)} runs on {where}"
    )


def _tune(args: argparse.Namespace) -> None:
    from ..dialects.program import main_of
    from ..pipelines.building import module_of, read
    from ..pipelines.tuning.tuner import tune
    from .clusters import executor_at

    if is_saved(args) or args.passes is not None:
        raise Error("tuning needs an .onnx, .pt2 or .mlir file, and the target's own passes")
    module = read(args.model, dict(args.shape), dict(args.value), typical=dict(args.typical))
    if args.state:
        module = module_of(module, {}, {}, state=dict(args.state))
    given = args.inputs + args.input
    names = [spec.name for spec in main_of(module).signature().inputs]
    records = args.records or Path(args.model.stem + ".records.jsonl")
    with executor_at(args.scheduler) as (executor, workers):
        model = tune(
            module,
            args.target or "cpu",
            budget=args.budget,
            threads=args.threads,
            device=args.device,
            inputs=read_feeds(given, names) if given else None,
            records=records,
            executor=executor,
            jobs=args.jobs or workers,
            seed=args.seed,
            llvm_band=args.llvm_band,
            assembly_band=args.assembly_band,
            time_limit=args.time_limit,
        )
    print(model.report())
    print(f"the records are in {records}: compile with --records and --threads {args.threads}")


def _generate(args: argparse.Namespace) -> None:
    from .generate.command import generate_text

    generate_text(args)


def _add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=positive, default=default_threads(), help="default: one for each core"
    )


def _add_generate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a language model's folder, or a file in it")
    parser.add_argument("prompt")
    parser.add_argument("--raw", action="store_true", help="do not apply the chat template")
    parser.add_argument("--max-tokens", type=positive, default=512, help="default: 512")
    parser.add_argument(
        "--temperature", type=float, help="default: 0, which is greedy, or 1 with top-k or top-p"
    )
    parser.add_argument("--top-k", type=positive, help="sample from so many likeliest tokens")
    parser.add_argument("--top-p", type=float, help="sample from this share of the probability")
    parser.add_argument("--seed", type=int, default=0, help="for sampling; default: 0")
    parser.add_argument("--target", help="default: cpu")
    _add_threads(parser)
    parser.set_defaults(command=_generate)


def _opencl_lines() -> Iterator[str]:
    for number, device in enumerate(devices()):
        facts = device.handle
        yield (
            f"opencl:{device.name}: {device.kind}, {device.platform}, "
            f"compute units: {facts.max_compute_units}, {facts.global_mem_size / 2**30:.1f} GiB, "
            f"device {number}" + " (the default for opencl)" * (number == 0)
        )


def _devices(_: argparse.Namespace) -> None:
    from ..targets.descriptions.detection import find_target

    host = find_target("cpu")
    print(f"cpu: {host.cpu}, {usable_cores()} cores, {8 * host.vector_bytes}-bit vectors")
    try:
        print("\n".join(_opencl_lines()) or f"opencl: {NO_DRIVER}")
    except Error as error:
        print(f"opencl: {error}")
    for family, vendor in VENDORS.items():
        try:
            for gpu in map(vendor, range(vendor(0).count)):
                units = find_target(family, gpu.number).compute_units
                about = f"{gpu.name()}, compute units: {units}, device {gpu.number}"
                print(f"{family}:{gpu.architecture()}: {about}")
        except Error as error:
            print(f"{family}: {error}")
    try:
        for number, adapter in enumerate(adapters()):
            print(f"webgpu: {adapter.summary}, device {number}")
    except Error as error:
        print(f"webgpu: {error}")


def _parser() -> argparse.ArgumentParser:
    source = argparse.ArgumentParser(add_help=False)
    source.add_argument(
        "model", type=Path, help="an .onnx, .pt2, .mlir or .stair file, or an exported folder"
    )
    source.add_argument(
        "--target",
        help="cpu, opencl, cuda, rocm, wasm, webgpu, ...; default: the one that IR names, or cpu",
    )
    add_pin_options(source)
    source.add_argument("-p", "--passes", help="a pipeline, in place of the target's own")
    source.add_argument("--records", type=Path, help="a file of tuning records")
    _add_threads(source)

    model = argparse.ArgumentParser(add_help=False, parents=[source])
    model.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="an .npz file, NAME=FILE.npy, or FILE.npy for the next input; by default, random",
    )
    model.add_argument("-i", "--input", action="append", default=[], help="the same as INPUT")
    model.add_argument("--seed", type=int, default=0, help="for random inputs, and for tuning")

    parser = argparse.ArgumentParser(prog="stair", description="Compile and run tensor programs.")
    parser.add_argument("--version", action="version", version=f"stair {version('stair')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", parents=[model], help="compile a model and run it once")
    run.add_argument("-o", "--output", type=Path, help="write the outputs to an .npy or .npz file")
    run.set_defaults(command=_run)
    bench = commands.add_parser("bench", parents=[model], help="compile a model and time it")
    bench.add_argument("--seconds", type=float, default=2, help="how long to time; default: 2")
    bench.add_argument("--profile", action="store_true", help="show each kernel's time and roof")
    bench.add_argument("--json", type=Path, help="write the profile to this file as JSON")
    bench.add_argument("--trace", type=Path, help="write the profile to this file for Perfetto")
    bench.set_defaults(command=_bench)
    check = commands.add_parser("check", parents=[model], help="compare it with the interpreter")
    check.add_argument(
        "--tolerance", type=float, default=1e-4, help="of a tensor's largest value; default: 1e-4"
    )
    check.set_defaults(command=functools.partial(_inspect, "check"))
    explain = commands.add_parser("explain", parents=[model], help="show what the compiler did")
    explain.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), help="default: report.html"
    )
    explain.set_defaults(command=functools.partial(_inspect, "explain"))
    static = commands.add_parser(
        "occupancy", parents=[model], help="show how each kernel would use a GPU, without one"
    )
    static.set_defaults(command=functools.partial(_inspect, "occupancy"))
    tune = commands.add_parser("tune", parents=[model], help="search for faster schedules")
    tune.add_argument("--budget", type=float, default=60, metavar="SECONDS", help="default: 60")
    tune.add_argument("--scheduler", metavar="ADDRESS", help="use the workers of a Dask cluster")
    tune.add_argument("--jobs", type=positive, help="candidates at a time; default: one a core")
    tune.add_argument(
        "--time-limit", type=float, default=30, metavar="SECONDS", help="for each candidate"
    )
    for form in ("llvm", "assembly"):
        band: dict[str, Any] = {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")}
        tune.add_argument(f"--{form}-band", help="multiply-adds for each access", **band)
    tune.set_defaults(command=_tune)
    save = commands.add_parser("compile", parents=[source], help="compile a model and save it")
    save.add_argument("-o", "--output", type=Path, help="default: the model's name with .stair")
    save.set_defaults(command=_compile)
    export = commands.add_parser(
        "export", parents=[source], help="write a C library, a web module, or a device's code"
    )
    export.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    export.add_argument("--name", default="model", help="the prefix of the C library's names")
    export.add_argument("--weights", choices=["f32", "f16"], help="how a web module stores them")
    export.set_defaults(command=_export)
    for command in (run, bench, tune, save, export):
        command.add_argument("--device", type=int, help="its number in `stair devices`")
    _add_generate(commands.add_parser("generate", help="stream text from a language model"))
    listing = commands.add_parser("devices", help="list the processors that models can run on")
    listing.set_defaults(command=_devices)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    args = parser.parse_args(arguments)
    if getattr(args, "seed", 0) < 0:
        parser.error("--seed can't be negative")
    exit_on_error("stair", lambda: args.command(args))
