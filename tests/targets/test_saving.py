import multiprocessing
import os
import pickle
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from checks import assert_same, feeds_for, matching, onnx_model
from networks import small_network, winding_network

import stair
from stair.targets.runtime import files, native
from stair.targets.runtime.model import read_program
from stair.tools import cli

STORED = Path(__file__).with_name("stored")
FEEDS = feeds_for(stair.read(winding_network()), n=5, k=3)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "модель 1.stair"
    stair.compile(winding_network()).save(path)
    return path


@pytest.mark.sweep(2)
def test_what_is_loaded_or_unpickled_gives_the_same_bits(target, tmp_path):
    for source, feeds in [
        (small_network(), feeds_for(small_network(), n=2)),
        (winding_network(), FEEDS),
    ]:
        model = stair.compile(source, target)
        model.save(tmp_path / "m.stair")
        for copy in (
            stair.load(tmp_path / "m.stair", threads=1),
            pickle.loads(pickle.dumps(model)),
        ):
            assert (copy.inputs, copy.outputs) == (model.inputs, model.outputs)
            np.testing.assert_equal(copy.run(feeds), model.run(feeds))
    with pytest.raises(stair.Error, match="out of range"):
        copy.run(FEEDS | {"ids": np.array([5])})


def test_loading_needs_no_compiler_and_maps_the_weights(saved):
    code = f"""import sys, numpy as np, stair
model = stair.load({str(saved)!r})
model(np.ones((5, 8), "f4"), np.array([1]))
is_mapped = sys.platform != "linux" or ".stair" in open("/proc/self/maps").read()
print({{"xdsl", "onnx", "ml_dtypes"}} & set(sys.modules), is_mapped)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set() True\n"


def test_a_model_travels_to_a_worker(saved):
    model = stair.load(saved)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same(pool.apply(model.run, [FEEDS]), model.run(FEEDS))


def test_any_damage_is_a_clear_error(saved, tmp_path):
    data, path = saved.read_bytes(), tmp_path / "bad.stair"
    places = [*range(64), *np.random.default_rng(0).integers(64, len(data), 50), len(data) - 1]
    flipped = (data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in places)
    for damaged in (*flipped, *(data[:i] for i in places), data + b"\0"):
        path.write_bytes(damaged)
        with pytest.raises(stair.Error, match=r"bad\.stair"):
            stair.load(path)
    path.write_bytes(data[:8] + struct.pack("<Q", 2) + data[16:])
    with pytest.raises(stair.Error, match=matching("version 2", "up to 1")):
        stair.load(path)


def test_code_for_another_processor_is_refused(tmp_path):
    other = "cpu:aarch64" if native.host_processor().architecture == "x86_64" else "cpu:x86-64-v2"
    stair.compile(winding_network(), other).save(tmp_path / "m.stair")
    with pytest.raises(stair.Error, match="this code is for"):
        stair.load(tmp_path / "m.stair")


def test_saving_is_atomic(saved, tmp_path, monkeypatch):
    path, relu = (
        tmp_path / "m.stair",
        stair.compile(onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }")),
    )
    path.write_bytes(saved.read_bytes())
    old = stair.load(path)

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(stair.Error, match="No space"):
        patch.setattr(os, "fsync", full)
        relu.save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == saved.read_bytes()
    relu.save(path)
    assert_same(old.run(FEEDS), stair.load(saved).run(FEEDS))


def test_a_model_that_specialises_needs_its_values_pinned(tmp_path):
    source = onnx_model("(float[2,3] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }")
    with pytest.raises(stair.Error, match="pin the values of 'axes'"):
        stair.compile(source).save(tmp_path / "m.stair")
    onnx.save(source, tmp_path / "m.onnx")
    cli.main(
        [
            "compile",
            str(tmp_path / "m.onnx"),
            "--value",
            "axes=[1]",
            "-o",
            str(tmp_path / "m.stair"),
        ]
    )
    assert stair.load(tmp_path / "m.stair")(np.ones((2, 3), "f4")).tolist() == [[3], [3]]


def test_exported_opencl_can_be_edited(opencl, tmp_path):
    onnx.save(
        onnx_model("(float[n] x) => (float[n] y) { y = Mul(x, w) }", w=np.float32(7)),
        tmp_path / "m.onnx",
    )
    cli.main(["export", str(tmp_path / "m.onnx"), "--target", "opencl", "-o", str(tmp_path)])
    code = tmp_path / "model.cl"
    code.write_text(code.read_text().replace("7.0f", "9.0f"), "utf-8-sig", newline="\r\n")
    assert stair.load(tmp_path)(np.ones(2, "f4")).tolist() == [9, 9]
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(stair.Error, match=r"model\.json"):
        stair.load(tmp_path)


@pytest.mark.parametrize("version", range(1, files.FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["x86-64-v2.stair", "opencl.stair", "opencl"])
def test_each_format_version_still_loads(opencl, version, name):
    """Each holds `winding_network`. Never write these files again."""
    if name.startswith("x86") and native.host_processor().architecture != "x86_64":
        with pytest.raises(stair.Error, match="this code is for"):
            stair.load(STORED / f"version{version}" / name)
        return
    model = stair.load(STORED / f"version{version}" / name)
    assert_same(model.run(FEEDS), stair.interpret(stair.read(winding_network()), FEEDS))


@pytest.mark.posix
def test_saving_keeps_the_mode_of_the_old_file(saved, tmp_path):
    (path := tmp_path / "m.stair").touch(0o600)
    stair.load(saved).save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_code_for_another_operating_system_is_refused(saved, tmp_path):
    program = read_program(saved)
    triple = f"{program.processor.architecture}-unknown-freebsd"
    foreign = replace(program, processor=replace(program.processor, triple=triple))
    files.write_atomically(tmp_path / "m.stair", files.dump(foreign))
    with pytest.raises(stair.Error, match=matching("this code is for", "freebsd")):
        stair.load(tmp_path / "m.stair")
