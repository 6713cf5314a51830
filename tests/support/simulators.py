"""Stand-ins for GPUs inside this process: the fake driver, and Oclgrind.

A process that has loaded the fake driver has no other, so tests load it only in a worker.
"""

import ctypes
import functools
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import fake_gpu
from checks import lowered

from stair.pipelines import building
from stair.pipelines.profiling import recording
from stair.targets.descriptions.attribute import target_of
from stair.targets.emitters.backends import build_program
from stair.targets.runtime.model import Model
from stair.targets.runtime.vendors import VENDORS


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="stair-simulators-")


@functools.cache
def fake_driver():
    """The library, which the vendors' bindings find from now on."""
    folder = fake_gpu.build_driver(Path(_folder().name))
    library = ctypes.CDLL(folder / "libcuda.so.1")
    ctypes.CDLL(folder / "libamdhip64.so")
    return library


@functools.cache
def has_real_gpu(family):
    """Another process asks, since bindings that have found no driver may never look again."""
    code = "import sys; from stair.targets.runtime.vendors import VENDORS; VENDORS[sys.argv[1]](0)"
    asked = subprocess.run([sys.executable, "-c", code, family], capture_output=True)
    return asked.returncode == 0


def host_program(module):
    """A lowered module's program for the fake driver. The device's own code is made too, since
    LLVM may refuse it."""
    fake_driver()
    folder = Path(tempfile.mkdtemp(dir=_folder().name))
    return replace(build_program(module), code=fake_gpu.host_code(module, folder, folder.parent))


def stand_in_for_gpus():
    """From now on, all that this process compiles for `cuda` or `rocm` is for the fake driver."""

    def build(module):
        is_gpu = target_of(module).family in VENDORS
        return host_program(module) if is_gpu else build_program(module)

    fake_driver()
    os.environ["STAIR_CACHE_BYTES"] = "0"
    building.build_program = recording.build_program = build


def on_fake_driver(source, passes):
    return Model(host_program(lowered(source, passes)), 1)


@functools.cache
def oclgrind_log():
    """Turn on Oclgrind's checks, before it first runs. Each `read` gives what is new."""
    path = Path(_folder().name) / "oclgrind.log"
    path.touch()
    os.environ.update(
        OCLGRIND_DATA_RACES="1", OCLGRIND_LOG=str(path), OCLGRIND_MAX_ERRORS="1000000"
    )
    return path.open()
