"""The device that a report is about. Run as a program, it prints what is known of that."""

from __future__ import annotations

import argparse
import platform
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

from ....dialects.core.errors import Error
from ....targets.descriptions.catalogue import OPENCL_AS_GPU
from ....targets.descriptions.detection import find_target
from ....targets.descriptions.record import WEBGPU
from ....targets.runtime.opencl_devices import find_device
from ....targets.runtime.vendors import VENDORS
from ....targets.runtime.webgpu import open_device
from ...cli import main as stair
from ...profile.roofs import measure_roofs

_PACKAGES = ("stair", "llvmlite", "cuda-bindings", "hip-python", "pyopencl", "wgpu", "torch")


class Choice(NamedTuple):
    target: str
    is_gpu: bool
    description: str


def choose(device: int | None, wanted: str | None) -> Choice:
    """The wanted target, or else the first of CUDA, ROCm and OpenCL that has a device."""
    causes = ""
    for target in [wanted] if wanted else [*VENDORS, OPENCL_AS_GPU]:
        try:
            name, is_gpu = _device_of(target, device)
        except Error as error:
            causes += f"\n- Not `{target}`: {error}"
            continue
        warning = f"**There is no GPU.** A GPU's schedules ran on {name}, so the times say nothing"
        sentence = f"The GPU is {name}." if is_gpu else f"{warning} about a GPU."
        return Choice(target, is_gpu, f"{sentence}\n{causes}".strip())
    raise Error(f"there is no device to report on:{causes}")


def _device_of(target: str, number: int | None) -> tuple[str, bool]:
    """Its name, and whether it is a GPU."""
    if target in VENDORS:
        gpu = VENDORS[target](number or 0)
        return f"{gpu.name()} ({gpu.architecture()})", True
    if target == WEBGPU:
        adapter = open_device(number).adapter
        return adapter.summary, adapter.info["adapter_type"] != "CPU"
    found = find_device("", number)
    return str(found), found.kind == "GPU"


def _versions() -> str:
    found = [f"Python {platform.python_version()}"]
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            found.append(f"{name} {version(name)}")
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "describe", "--always", "--dirty"]
        commit = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
        found.append(f"commit {commit.strip()}")
    return f"{platform.platform()}: {', '.join(found)}."


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", required=True)
    parser.add_argument("--device", type=int)
    args = parser.parse_args(arguments)
    print(f"{_versions()}\n\n```")
    try:
        stair(["devices"])
    finally:
        print("```\n")
    record = asdict(find_target(args.target, args.device))
    facts = (f"`{name}` {value}" for name, value in record.items() if value)
    print(f"The target's record: {', '.join(facts)}.\n")
    roofs = measure_roofs(args.target, 1, args.device)
    print(f"Measured: {roofs.operations / 1e9:,.0f} GFLOP/s and {roofs.bytes / 1e9:,.0f} GB/s.")


if __name__ == "__main__":
    main()
