"""Interruptions, full disks and long lives. Threads and `fork` are with the runtime's tests."""

import gc
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from checks import onnx_model

import stair

MODEL = onnx_model("(float[n,300] x) => (float[n,300] y) { y = MatMul(x, w) }", w=(300, 300))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "m.onnx")
    return tmp_path


def python(code, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )


INTERRUPTED = """
import signal
from stair.passes.loop.tile import Tile
from stair.tools.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
Tile.rewrite = lambda *_: signal.raise_signal(signal.SIGINT)
main(["compile", "m.onnx"])
"""


def test_ctrl_c_ends_the_command_quietly(folder):
    cache = {"STAIR_CACHE_DIR": str(folder / "cache"), "STAIR_CACHE_BYTES": ""}
    ended = python(INTERRUPTED, env=os.environ | cache)
    assert (ended.returncode, ended.stderr) == (130, "")
    assert [each.name for each in folder.rglob("*")] == ["m.onnx"]


def test_compiling_works_after_ctrl_c_at_any_point():
    x, weights = np.ones((2, 300), "f4"), onnx.numpy_helper.to_array(MODEL.graph.initializer[0])
    stair.compile(MODEL)  # an import that is interrupted is Python's concern

    def calls_until(last):
        count = 0

        def watch(frame, event, _):
            nonlocal count
            is_step = frame.f_code.co_name in ("apply", "emit", "generate", "link")
            # Index expressions are remembered, so their calls depend on earlier compilations.
            count += event == "call" and is_step and "index" not in frame.f_globals["__name__"]
            if count == last:
                raise KeyboardInterrupt

        sys.setprofile(watch)
        try:
            stair.compile(MODEL)
        finally:
            sys.setprofile(None)
        return count

    total = calls_until(-1)
    for last in {*range(1, 30, 4), total // 2, total - 1, total}:
        with pytest.raises(KeyboardInterrupt):
            calls_until(last)
        assert gc.isenabled()
    np.testing.assert_allclose(stair.compile(MODEL)(x), x @ weights, atol=1e-4)


FULL = """
import resource, signal, sys
from stair.tools import cli, opt
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
(opt.main(sys.argv[3:]) if sys.argv[2] == "opt" else cli.main(sys.argv[2:]))
"""


@pytest.mark.parametrize(
    ("room", "command", "written"),
    [
        (100_000, "compile m.onnx -o m.stair", "m.stair"),
        (500, "run m.onnx -o y.npz", "y.npz"),
        (500, "opt m.onnx -p cpu -t llvm -o m.ll", "m.ll"),
        (100_000, "opt m.onnx -p cpu -o m.mlir", "m.safetensors"),
        (100_000, "export m.onnx --target cuda:sm_80 -o .", "model.ptx"),
    ],
)
@pytest.mark.sweep(6)
@pytest.mark.posix
def test_a_full_disk_loses_nothing(folder, room, command, written):
    # Only what the same command wrote is ever replaced.
    python(FULL, str(10**9), *command.split(), check=True)
    before = {each.name: (each.stat().st_ino, each.read_bytes()) for each in folder.iterdir()}
    ended = python(FULL, str(room), *command.split())
    assert ended.returncode == 1 and "too large" in ended.stderr and "Traceback" not in ended.stderr
    after = {each.name: (each.stat().st_ino, each.read_bytes()) for each in folder.iterdir()}
    assert written in after and after == before


CYCLES = """
import gc, os, numpy as np, stair
def used():
    gc.collect()
    pages = int(open("/proc/self/statm").read().split()[1])
    counts = [len(os.listdir(f"/proc/self/{each}")) for each in ("fd", "task")]
    return np.array([pages * 4096, len(open("/proc/self/maps").readlines()), *counts])
for cycle in range(400):
    # Sizes recur, or this would measure the bounded caches of index expressions as they fill.
    builder, weights = stair.GraphBuilder(), np.full(50_000 + cycle % 50, cycle, "f4")
    model = stair.compile(builder.build(builder.input("x", [1]) + weights), threads=2)
    assert model(np.ones(1, "f4"))[-1] == cycle + 1
    before = used() if cycle == 120 else before if cycle > 120 else None
print(*(used() - before))
"""


@pytest.mark.slow
@pytest.mark.linux
def test_hundreds_of_models_leave_nothing_behind():
    ended = python(CYCLES, check=True)
    memory, maps, files, threads = map(int, ended.stdout.split())
    assert memory < 8e6  # their weights alone are 56 MB
    assert maps < 20 and files == threads == 0


SCATTERED = """
import mmap, numpy as np, stair
from stair.targets.runtime import native
def reserve(size):
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE, prot=0)
def link(*arguments, link=native.Library.__init__):
    wall = reserve(2**33)
    pages = [reserve(mmap.PAGESIZE) for _ in range(100_000)]  # these fill each gap above it
    pages[0].close()
    link(*arguments)
builder = stair.GraphBuilder()
module = builder.build(builder.input("x", [8]).apply("exp"))  # its code has constants
stair.compile(module, threads=1)(np.zeros(8, "f4"))
native.Library.__init__ = link
print(stair.compile(module, threads=1)(np.zeros(8, "f4")).sum())
"""


@pytest.mark.linux
def test_code_loads_where_free_addresses_are_gigabytes_apart():
    ended = python(SCATTERED)
    assert (ended.stdout, ended.stderr) == ("8.0\n", "")


FAILING = """
import gc
from stair.targets.runtime.native import generate, host_processor
def fail():
    try:
        generate("define i8 @f() { %a = add i8 %a, 1\\n ret i8 %a }", host_processor(), "object")
    except RuntimeError as error:
        kept = error  # as a notebook keeps it: the frames are now in a cycle
for _ in range(20):
    fail()
    print(gc.collect() > 0)
"""


def test_an_exception_inside_llvm_is_collected_safely():
    ended = python(FAILING)
    assert (ended.returncode, ended.stdout) == (0, "True\n" * 20)


# Another library may hold on to modules, which Python then empties one by one.
MODULES_HELD = """
import os, sys, numpy, stair
os.model = stair.compile("m.onnx", sys.argv[1])  # which so outlives the modules
print(os.model(numpy.ones((2, 300), "f4")).shape)
os.held = list(sys.modules.values())
"""


@pytest.mark.parametrize("target", ["cpu", "wasm"], indirect=True)
def test_python_exits_quietly(target):
    done = python(MODULES_HELD, target)
    assert (done.returncode, done.stdout, done.stderr) == (0, "(2, 300)\n", "")


LOADS = """
import ctypes, gc, stair
def used():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(open("/proc/self/statm").read().split()[1]) * 4096
stair.compile("m.onnx").save("m.stair")
for count in range(600):
    stair.load("m.stair", threads=1)
    before = used() if count == 100 else before if count > 100 else None
print((used() - before) // 500)
"""


@pytest.mark.linux
def test_loading_leaves_nothing_behind():
    assert int(python(LOADS, check=True).stdout) < 1000
