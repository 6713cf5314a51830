"""Stair in a container or a service: few cores, no home folder, and a process that lives long."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import psutil
import pytest
from checks import assert_compiles_right, onnx_model
from machines import assert_threads_respect_limits

import stair
from stair.targets.runtime import pool
from stair.targets.runtime.system import cores

SQUARE = onnx_model(
    """(float[n,1] x) => (float[] y) {
        t = Transpose(x)  p = Mul(x, t)  s = CumSum(p, zero)  y = ReduceMax(s) }""",
    zero=np.int64(0),
)  # fmt: skip


@pytest.mark.linux
def test_the_default_threads_respect_the_mask_the_cores_and_the_quota(tmp_path, monkeypatch):
    def threads(processors):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(60, 60 + processors)))
        return pool.default_threads()

    monkeypatch.setattr(cores, "_ROOT", tmp_path)
    assert_threads_respect_limits(threads, tmp_path)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no affinity")
def test_the_default_follows_the_affinity():
    before = (process := psutil.Process()).cpu_affinity()
    process.cpu_affinity(before[:1])
    try:
        assert pool.default_threads() == 1
    finally:
        process.cpu_affinity(before)


def test_more_threads_than_a_worker_looks_at():
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("x", ["n", 64]).softmax())
    model, one = stair.compile(module, threads=21), assert_compiles_right(module, {"n": 999})
    for rows in (700, 5000, 1, 333):
        x = np.random.default_rng(rows).standard_normal((rows, 64), np.float32)
        np.testing.assert_array_equal(model(x), one(x))


def test_a_model_gives_back_the_memory_of_a_large_run():
    model = stair.compile(SQUARE)
    tracemalloc.start()
    try:
        assert model(np.ones((2000, 1), "f4")) == 2000
        held, _ = tracemalloc.get_traced_memory()
        model.release_memory()
        left, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held > 16_000_000 > 100 * left
    assert model(np.ones((3, 1), "f4")) == 3


@pytest.mark.parametrize("name", ["opencl", "wasm", "webgpu"])
def test_other_targets_run_again_after_giving_it_back(opencl, lld, vulkan, name):
    model = stair.compile(SQUARE, name)
    for rows in (40, 40, 3):
        assert model(np.ones((rows, 1), "f4")) == rows
        model.release_memory()


def run_in(folder, code, **variables):
    onnx.save(SQUARE, folder / "m.onnx")
    dropped = ("STAIR_CACHE", "XDG_CACHE_HOME", "POCL_CACHE_DIR", "PYOPENCL_NO_CACHE")
    environment = {name: x for name, x in os.environ.items() if not name.startswith(dropped)}
    command = [sys.executable, "-c", f"import sys, numpy\n{code}"]
    return subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True
    )


def test_without_a_home_folder_there_is_one_warning(opencl, tmp_path):
    code = """import stair
for target in ("cpu", "opencl"):
    print(stair.compile("m.onnx", target)(numpy.ones((2, 1), "f4")).item())"""
    done = run_in(tmp_path, code, HOME=str(tmp_path / "m.onnx" / "home"))
    assert done.stdout == "2.0\n2.0\n", done.stderr
    assert done.stderr.count("Warning") == 1 and "not cached" in done.stderr


def test_the_cpu_needs_no_opencl(tmp_path):
    code = """sys.modules["pyopencl"] = None
from stair.tools.cli import main
main(["run", "m.onnx"]), main(["devices"]), main(["run", "m.onnx", "--target", "opencl"])"""
    done = run_in(tmp_path, code, STAIR_CACHE_BYTES="0")
    assert "output y" in done.stdout and "opencl: pyopencl is missing" in done.stdout
    assert done.returncode == 1 and 'pip install ".[opencl]"' in done.stderr
