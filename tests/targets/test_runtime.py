import ctypes
import gc
import multiprocessing
import os
import re
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from checks import assert_compiles_right, matching

import stair
from stair.dialects.core.interface import dlpack
from stair.dialects.index import expr, maximum, minimum, variable
from stair.targets.runtime.formulas import formula
from stair.targets.runtime.native import host_processor

WEIGHTS = np.random.default_rng(0).integers(-3, 4, (64, 64)).astype("f4")


def network():
    builder = stair.GraphBuilder()
    x, bias = builder.input("x", ("n", 64)), builder.input("bias", ("n", 1))
    return builder.build({"z": (x @ WEIGHTS).relu() @ WEIGHTS + bias, "same": x})


@pytest.fixture(scope="module")
def model():
    return stair.compile(network(), threads=3)


def example(rows, seed=0):
    """Small integers, so that every sum is exact."""
    x = np.random.default_rng(seed).integers(-3, 4, (rows, 64)).astype("f4")
    return x, np.ones((rows, 1), "f4"), np.maximum(x @ WEIGHTS, 0) @ WEIGHTS + 1


def is_right(model, rows, seed=0):
    x, bias, z = example(rows, seed)
    return np.array_equal(model(x, bias)[0], z)


def test_it_describes_itself(model):
    assert [(s.name, s.dtype, s.shape) for s in model.outputs] == [
        ("z", np.float32, ("n", 64)),
        ("same", np.float32, ("n", 64)),
    ]
    assert "define i32 @stair_main" in model.source("llvm")
    assert "stair_main:" in model.source("asm")
    with pytest.raises(stair.Error, match=matching("'ptx'", "llvm, asm")):
        model.source("ptx")


@pytest.mark.parametrize("rows", [0, 1, 5, 6, 1000, 7])
def test_one_compilation_serves_every_size(model, rows):
    assert is_right(model, rows)


def test_outputs_belong_to_the_caller(model):
    x, bias, z = example(9)
    outputs = model.run({"bias": bias, "x": x})
    model(x * 2, bias=bias)
    assert list(outputs) == ["z", "same"]
    assert np.array_equal(outputs["z"], z)
    assert not np.shares_memory(outputs["same"], x)


def test_strided_read_only_and_unaligned_inputs(model):
    x, bias, z = example(9)
    unaligned = np.frombuffer(b"?" + x.tobytes(), "f4", offset=1).reshape(x.shape)
    for each in (np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], x[::-1].copy()[::-1], unaligned):
        assert np.array_equal(model(each, np.broadcast_to(np.float32(1), bias.shape))[0], z)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": np.ones(1)}, ["no input 'y'", "x: float32[n, 64]"]),
        ({"bias": None}, ["'bias' is missing"]),
        ({"x": np.ones((2, 64))}, ["'x'", "float64", "float32"]),
        ({"x": np.ones((2, 64), ">f4")}, ["'x'", ">f4", "float32"]),
        ({"x": np.ones(64, "f4")}, ["'x'", "rank 1", "[n, 64]"]),
        ({"x": np.ones((2, 63), "f4")}, ["'x'", "[2, 63]", "[n, 64]"]),
        ({"x": np.ones((3, 64), "f4")}, ["'bias' has n = 2", "'x' has n = 3"]),
        ({"x": [[1], [1, 2]]}, ["'x'", "not an array"]),
    ],
)
def test_a_wrong_input_is_named(model, change, words):
    feeds = {"x": np.ones((2, 64), "f4"), "bias": np.ones((2, 1), "f4")} | change
    with pytest.raises(stair.Error, match=matching(*words)):
        model.run({name: value for name, value in feeds.items() if value is not None})


@pytest.mark.parametrize("index", [5, -6, 2**62, -(2**63)])
def test_an_index_out_of_range_fails_the_run_and_no_more(index):
    builder = stair.GraphBuilder()
    with builder.node("lookup"):
        rows = builder.constant(WEIGHTS[:5]).gather(builder.input("i", (2,), np.int64))
    model = stair.compile(builder.build(rows))
    with pytest.raises(stair.Error, match=matching("'lookup'", "out of range")):
        model(np.array([0, index]))
    assert np.array_equal(model(np.array([4, -5])), WEIGHTS[[4, 0]])


def test_python_threads_share_a_model(model):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda seed: is_right(model, 1 + seed * 3, seed), range(200)))


def test_a_run_releases_the_gil():
    builder = stair.GraphBuilder()
    x = builder.input("x", (2048, 2048))
    slow, ones = stair.compile(builder.build(x @ x), threads=1), np.ones((2048, 2048), "f4")
    entry, seen, inside = slow._executor._entry, [], threading.Event()

    def watched(frame):
        inside.set()
        result = entry(frame)
        inside.clear()
        return result

    slow._executor._entry = watched
    (thread := threading.Thread(target=slow, args=(ones,))).start()
    while thread.is_alive():
        seen.append(inside.is_set())
        time.sleep(0.001)
    assert sum(seen) > 5  # this thread took turn after turn during the native call


@pytest.mark.linux
def test_it_survives_fork(model):
    assert is_right(model, 500)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(0 if is_right(model, 500) and len(_tasks()) >= 3 else 1)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert is_right(model, 500)


def _tasks():
    return set(Path("/proc/self/task").iterdir())


@pytest.mark.linux
def test_idle_workers_sleep_and_wake():
    before = _tasks()
    model = stair.compile(network(), threads=7)
    assert is_right(model, 500)
    workers = _tasks() - before
    assert len(workers) >= 6

    def asleep():
        return all(
            (each / "stat").read_text().rpartition(")")[2].split()[0] == "S" for each in workers
        )

    assert any(asleep() or time.sleep(0.05) for _ in range(200))
    assert is_right(model, 500)


def test_runs_do_not_grow_the_process(model):
    x, bias, _ = example(100)
    model(x, bias)
    tracemalloc.start()
    for _ in range(1000):
        model(x, bias)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < x.nbytes


def test_code_for_another_processor_can_be_read_but_not_run():
    foreign = "cpu:x86-64-v3" if host_processor().architecture == "aarch64" else "cpu:aarch64"
    model = stair.compile(network(), foreign)
    assert "fmla" in model.source("asm") or "vfmadd" in model.source("asm")
    with pytest.raises(stair.Error, match="this code is for"):
        is_right(model, 1)


@pytest.mark.parametrize(
    ("target", "register"), [("cpu:x86-64-v3", "%ymm"), ("cpu:x86-64-v4", "%zmm")]
)
def test_the_register_tile_stays_in_registers(target, register):
    builder = stair.GraphBuilder()
    y = builder.input("x", (1, 64, 12, 12)).conv(np.ones((64, 64, 3, 3), "f4"), padding=1)
    passes = stair.pipeline(target).without("winograd")
    assembly = stair.compile(builder.build(y.pool("max", 1)), pipeline=passes).source("asm")
    hottest = max(assembly.split(".LBB"), key=lambda block: block.count("vfmadd"))
    assert hottest.count("vfmadd") >= 12
    assert not [line for line in hottest.splitlines() if register in line and "(%rsp)" in line]
    assert register in hottest


@pytest.mark.parametrize(
    ("wide", "narrow"), [("f4", "i1"), ("i4", "u2"), ("i2", "i1"), ("i8", "i4"), ("i8", "u1")]
)
def test_a_tail_of_one_lane_is_stored_at_its_own_width(wide, narrow):
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("x", [65], wide).cast(narrow))
    assembly = stair.compile(module, "cpu:x86-64-v4").source("asm")
    assert re.search(rf"\t%[xyz]mm\d+, {64 * int(narrow[1])}\(%\w+\) {{%k", assembly)


def test_windows_that_are_gathered_give_little_code():
    builder = stair.GraphBuilder()
    pooled = builder.input("x", (1, 3, "h", "w")).pool("max", 3, strides=2, padding=1)
    model = assert_compiles_right(builder.build(pooled), {"h": 9, "w": 70})
    assert model.source("llvm").count("load float") < 500


class Foreign:
    """Another library's tensor: it has DLPack, and nothing of NumPy."""

    def __init__(self, array, code=None):
        self.array, self.code = array, code

    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        if self.code is not None:
            ctypes.c_uint8.from_address(
                dlpack._capsule_address(capsule, b"dltensor") + 20
            ).value = self.code
        return capsule


def test_dlpack_tensors_are_taken_without_a_copy():
    seen, x = [], np.arange(12, dtype="f4").reshape(3, 4)

    @stair.register_function("note the address")
    def note(given, copy):
        seen.append(given.ctypes.data)
        copy[...] = given

    builder = stair.GraphBuilder()
    given = builder.input("x", ("m", "n"))
    model = stair.compile(builder.build(builder.call("note the address", [given], given.shape)))
    np.testing.assert_array_equal(model(Foreign(x)), x)
    np.testing.assert_array_equal(model(Foreign(x.T)), x.T)
    assert [address == x.ctypes.data for address in seen] == [True, False]


def test_dlpack_tensors_may_hold_bfloat16():
    builder, x = stair.GraphBuilder(), np.array([1.5, -3], ml_dtypes.bfloat16)
    model = stair.compile(builder.build(builder.input("x", [2], x.dtype).cast("f4")))
    assert model(Foreign(x.view("u2"), code=4)).tolist() == [1.5, -3]


def test_a_later_major_version_of_dlpack_is_refused(model):
    class Future:
        def __dlpack__(self, **_):
            capsule = np.ones((1, 64), "f4").__dlpack__(max_version=(1, 0))
            start = dlpack._capsule_address(capsule, b"dltensor_versioned")
            ctypes.c_uint32.from_address(start).value = 2
            return capsule

    with pytest.raises(stair.Error, match=matching("'x'", "version 0 or 1")):
        model(Future(), np.ones((1, 1), "f4"))


@pytest.mark.parametrize("shape", [(8, 64, 14, 14), (500, 16, 3)])
def test_a_dense_tensor_is_read_by_whole_vectors_whatever_its_dimensions(shape):
    builder = stair.GraphBuilder()
    model = assert_compiles_right(builder.build(builder.input("x", shape).relu()))
    assert "load float," not in model.source("llvm")


def test_a_formula_gives_what_its_expressions_evaluate_to():
    a, b = variable("?a"), variable("?b")
    results = [expr(-3), (a - 7) // b - 2 * ((a - b) % 5), minimum(a * b, 9) * maximum(a - b, -2)]
    evaluate = formula(results, ["?b", "?a"])
    for sizes in ({"?b": b, "?a": a} for a in (0, 3, 2**48) for b in (0, 1, 4, 2**48)):
        assert evaluate(*sizes.values()) == tuple(each.evaluate(sizes) for each in results)
