"""Test, fuzz and time Stair on this machine's GPU, and write what was found as Markdown."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....targets.descriptions.catalogue import family_of
from ....targets.runtime.pool import usable_cores
from ....targets.runtime.system.children import kill_group
from ....targets.runtime.vendors import VENDORS
from . import machine, race
from .networks import NETWORKS

_ROOT = Path(__file__).parents[3]

_VENDORS_TESTS = ("targets/gpu_runs", "targets/test_gpus", "passes/test_matrix_instructions")
_TESTS = {
    **{name: (_VENDORS_TESTS, f"{name} and (gpu_runs or on_a_real_gpu)") for name in VENDORS},
    "opencl": (("targets/test_replays", "targets/test_sessions"), "opencl and not oclgrind"),
    "webgpu": (("targets/test_replays", "targets/test_web_from_python"), "webgpu"),
}
"""For each family, the files of tests, and which of their tests are run."""

_WITHOUT_GPU = ("resnet18", "minilm")
"""A CPU's driver takes too long to build and to run all of the networks."""

_FUZZED_SECONDS, _FUZZING_JOBS = 45, 4
"""Each job has a context on the GPU, which takes some of its memory."""

_OVERDRAFT = 2
"""A part may take so many times its share of the time that is left, since most take less."""


@dataclass(frozen=True)
class Part:
    title: str
    command: Sequence[str]
    """In it, `{seconds}` stands for how long it should go on, if it could go on for ever."""
    prints_markdown: bool = True


@dataclass(frozen=True)
class Result:
    part: Part
    failure: str
    """Empty if it passed."""
    seconds: float
    output: str
    errors: str

    def row(self) -> str:
        lines = self.output.strip().splitlines()
        if self.part.prints_markdown:
            lines = [x.removeprefix(race.SUMMARY) for x in lines if x.startswith(race.SUMMARY)]
        status = f"**{self.failure}**" if self.failure else "passed"
        return f"| {self.part.title} | {status} | {self.seconds:.0f} | {''.join(lines[-1:])} |"

    def section(self) -> str:
        output = self.output.strip() if self.part.prints_markdown else _block(self.output)
        failure = [f"**This part {self.failure}.**"] if self.failure else []
        errors = [_block(self.errors)] if self.failure and self.errors.strip() else []
        return "\n\n".join([f"## {self.part.title}", output, *failure, *errors])


def _block(text: str, most_lines: int = 150) -> str:
    return "\n".join(["````", *text.strip().splitlines()[-most_lines:], "````"])


def parts_for(target: str, device: int | None, networks: Sequence[str]) -> list[Part]:
    """What is timed comes first, since the rest can make do with any time that is left."""
    python, family = [sys.executable, "-u", "-X", "faulthandler", "-m"], family_of(target)
    where = ["--target", target, *([] if device is None else ["--device", str(device)])]
    files, chosen = _TESTS[family]
    tests = [*(f"tests/{name}.py" for name in files), "-k", chosen]
    kind, jobs = "opencl-gpu" if family == "opencl" else family, min(usable_cores(), _FUZZING_JOBS)
    fuzzing = f"fuzz --kinds {kind} --seed 0 --jobs {jobs} --no-shrinking --seconds {{seconds}}"
    return [
        Part("Machine", [*python, machine.__name__, *where]),
        *(Part(name, [*python, race.__name__, name, *where]) for name in networks),
        Part("Device tests", [*python, "pytest", "-q", "--tb=short", "-m", "", *tests], False),
        Part("Fuzzer", [*python, *fuzzing.split()], False),
    ]


def run_part(part: Part, limit: float) -> Result:
    """A crash, a hang, or a GPU that refuses all further work costs only this part."""
    seconds = f"{min(limit / 2, _FUZZED_SECONDS):.0f}"
    command = [each.replace("{seconds}", seconds) for each in part.command]
    paths = os.pathsep.join(
        filter(None, [str(_ROOT / "tests/support"), os.environ.get("PYTHONPATH")])
    )
    environment = {**os.environ, "PYTHONPATH": paths, "STAIR_CACHE_BYTES": "0"}
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command, cwd=_ROOT, env=environment, stdout=output, stderr=errors, process_group=0
        )
        try:
            failure = f"failed with {status}" if (status := process.wait(limit)) else ""
        except subprocess.TimeoutExpired:
            failure = "ran out of time"
        finally:
            kill_group(process.pid)  # its workers must not disturb the next part
            process.wait()
        output.seek(0)
        errors.seek(0)
        return Result(part, failure, time.monotonic() - start, output.read(), errors.read())


def write_report(path: Path, introduction: str, parts: Sequence[Part], seconds: float) -> bool:
    """The file is written anew after each part. Gives whether all have passed."""
    end, results = time.monotonic() + seconds, list[Result]()
    for place, part in enumerate(parts):
        left, later = max(end - time.monotonic(), 0), len(parts) - place - 1
        results.append(run_part(part, left * _OVERDRAFT / (_OVERDRAFT + later)))
        print(results[-1].row(), flush=True)
        rows = ["| Part | Result | s | |", "|---|---|---|---|", *(x.row() for x in results)]
        rows += [f"| {each.title} | not run | | |" for each in parts[place + 1 :]]
        pieces = ["# GPU report", introduction, "\n".join(rows), *(x.section() for x in results)]
        path.write_text("\n\n".join(pieces) + "\n", encoding="utf-8")
    return not any(each.failure for each in results)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gpu_report", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--target", choices=[*VENDORS, "opencl-gpu", "webgpu"])
    parser.add_argument("--device", type=int, help="for the timings; the tests use the default")
    parser.add_argument("--networks", nargs="*", choices=NETWORKS, help="default: all on a GPU")
    parser.add_argument("--seconds", type=float, default=570, help="for all; default: 570")
    args = parser.parse_args(arguments)
    target, is_gpu, description = machine.choose(args.device, args.target)
    print(introduction := f"The target is `{target}`. {description}", flush=True)
    usual = list(NETWORKS) if is_gpu else _WITHOUT_GPU
    parts = parts_for(target, args.device, usual if args.networks is None else args.networks)
    has_passed = write_report(args.output, introduction, parts, args.seconds)
    print(f"wrote {args.output}")
    return int(not has_passed)
