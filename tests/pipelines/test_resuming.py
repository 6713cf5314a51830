"""IR from any point of a pipeline is a model like any other."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from checks import assert_same, matching, onnx_model, onnxruntime_outputs, up_to

import stair
from stair.pipelines.resuming import remaining_passes
from stair.tools import cli, opt

MODEL = onnx_model(
    "(float[n,4] x, int64[k] i) => (float[] y) { g = Gather(x, i)  y = MatMul(g, w) }", w=(4, 9)
)
FEEDS = {"x": np.arange(12, dtype="f4").reshape(3, 4), "i": np.array([2, 0, 1, 2, 1])}
WANT = onnxruntime_outputs(MODEL, FEEDS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "m.onnx")


def written(last, target="cpu", *flags):
    passes = up_to(last, stair.pipeline(target))
    opt.main(["m.onnx", "-p", str(passes), "-o", "a.mlir", *flags])
    return Path("a.mlir")


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)


@pytest.mark.parametrize("last", ["fuse", "tile", "plan-memory"])
def test_unedited_text_gets_just_the_rest_and_so_the_same_code(last):
    path = written(last, "cpu", "--print-op-generic", "--print-debuginfo")
    assert remaining_passes(stair.read(path), None) == stair.pipeline()[len(up_to(last)) :]
    model = stair.compile(path)
    assert model.source("llvm") == stair.compile(MODEL).source("llvm")
    assert_same(model.run(FEEDS), WANT)


@pytest.mark.parametrize(("target", "last"), [("cpu", "tile"), ("opencl-gpu", "bind-threads")])
def test_text_that_does_not_say_how_far_it_has_come(opencl, target, last):
    edit(path := written(last, target), r', stair.after = "\S+", stair.digest = "\w+"', "")
    assert_same(stair.compile(path).run(FEEDS), WANT)


@pytest.mark.parametrize("last", ["bufferize", "plan-memory"])
def test_edited_text_is_checked_again(last):
    onnx.save(onnx_model("(float[n] x) => (float[n] y) { y = Neg(x) }"), "m.onnx")
    edit(path := written(last), r"(loop.load %\w+\[)", r"\g<1>1 + ")
    model = stair.compile(path)
    with pytest.raises(stair.Error, match="out of bounds"):
        model(np.ones(5, "f4"))


def test_an_edited_view_is_checked_after_memory_is_planned():
    Path("b.mlir").write_text(
        """stair.main(%x: buffer f32[?n, 4], %y: buffer f32[]) inputs ["x"] outputs ["y"] {
          %flat = loop.view %x : buffer f32[?n * 4]
          %v = loop.load %flat[7] : f32
          loop.store %v, %y[]
          stair.return
        }"""
    )
    opt.main(["b.mlir", "-p", "cpu", "-o", "a.mlir"])
    edit(Path("a.mlir"), r"buffer f32\[\?n \* 4\]", "buffer f32[8]")
    model = stair.compile("a.mlir")
    assert model(np.ones((2, 4), "f4")) == 1
    with pytest.raises(stair.InputError, match="larger than its buffer"):
        model(np.ones((1, 4), "f4"))


def test_the_target_is_the_one_that_the_text_names():
    path = written("bind-threads", "cuda:sm_80")
    assert ".target sm_80" in stair.compile(path).source("ptx")
    assert remaining_passes(stair.read(path), "cuda") == remaining_passes(stair.read(path), None)
    assert ".target sm_90" in stair.compile(path, "cuda:sm_90").source("ptx")
    with pytest.raises(stair.InputError, match=matching("threads of cuda", "'cpu'")):
        stair.compile(path, "cpu")


@pytest.mark.parametrize(
    ("last", "own", "given"),
    [
        ("select-schedules", "cuda:sm_80", None),
        ("select-schedules", "cpu:aarch64", None),
        ("vectorize", "cpu:aarch64", "cpu"),
        ("fuse", "webgpu", "cpu"),
    ],
)
def test_text_for_another_processor_runs_on_this_one(last, own, given):
    assert_same(stair.compile(written(last, own), given).run(FEEDS), WANT)


@pytest.mark.parametrize("last", ["select-schedules", "tile", "plan-memory"])
def test_the_commands_take_it(last, capsys):
    arguments = [str(written(last)), "--shape", "x=3x4", "--shape", "i=5", "--threads", "1"]
    cli.main(["check", *arguments])
    cli.main(["bench", *arguments, "--seconds", "0"])
    assert re.search("(?s)matches the interpreter.*over 5 runs", capsys.readouterr().out)
