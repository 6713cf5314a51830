"""What the first release stored still opens, and what it documented still works.

The files in first/ were written by commit f9d23e8, from network.txt and attention.txt. Never write
them again.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from checks import assert_same, feeds_for, onnx_model, onnxruntime_outputs
from xdsl.passes import ModulePass

import stair
from stair import Tensor, onnx_backend
from stair.dialects.attributes import WordAttr
from stair.dialects.graph import ElementwiseOp
from stair.dialects.modules import context
from stair.frontends.onnx.node import OPERATORS, operator
from stair.frontends.text import parse_text
from stair.pipelines.checking.differences import difference
from stair.pipelines.feeds import random_feeds
from stair.pipelines.tuning.applying import Applier, visiting
from stair.pipelines.tuning.records import read_records
from stair.targets.runtime.native import host_processor
from stair.tools.timing import time_calls

FIRST = Path(__file__).with_name("first")
NETWORK = onnx.parser.parse_model((FIRST / "network.txt").read_text())
FEEDS = feeds_for(stair.read(NETWORK), n=8)
CPU_PIPELINE = (
    "set-target,check-accesses,fold-constants,simplify,recognize,fold-batch-norm,pair-integers,"
    "winograd,decompose,fuse,assign-layouts,evaluate-weights,outline-kernels,merge-kernels,"
    "select-schedules,bufferize,tile,parallelize,vectorize,lower-to-loops,expand-math,unroll,"
    "hoist-masks,prefetch,plan-memory"
)
on_x86 = pytest.mark.skipif(host_processor().architecture != "x86_64", reason="it is x86 code")


def assert_right(model):
    assert_same(model.run(FEEDS), onnxruntime_outputs(NETWORK, FEEDS))


@pytest.mark.parametrize(
    "name", [pytest.param("cpu.stair", marks=[on_x86, pytest.mark.linux]), "wasm.stair", "opencl"]
)
def test_saved_models(opencl, name):
    assert_right(stair.load(FIRST / name))


@on_x86
@pytest.mark.parametrize(
    ("level", "rest"),
    [("graph", "to-kernels,to-cpu-loops"), ("kernels", "to-cpu-loops"), ("loops", "")],
)
@pytest.mark.linux
def test_text(level, rest):
    assert_right(stair.compile(FIRST / f"{level}.mlir", pipeline=rest))
    assert_right(stair.compile(FIRST / f"{level}.mlir"))


def test_text_for_a_gpu(vulkan):
    assert_right(stair.compile(FIRST / "simt.mlir", pipeline=""))
    assert_right(stair.compile(FIRST / "simt.mlir"))


@on_x86
def test_text_in_the_generic_form():
    assert str(stair.read(FIRST / "generic.mlir")) == str(stair.read(FIRST / "kernels.mlir"))


@on_x86
def test_tuning_records():
    target, shapes, keys = "cpu:x86-64-v2", {"x": (8, 4, 6, 6)}, set()
    with warnings.catch_warnings(action="error"):
        records = read_records(FIRST / "records.jsonl")
        options = {"shapes": shapes, "threads": 1, "records": FIRST / "records.jsonl"}
        assert_right(stair.compile(NETWORK, target, **options))
    assert len(records) == len((FIRST / "records.jsonl").read_text().splitlines())
    passes = visiting(stair.pipeline(target), lambda key, _: keys.add(key))
    passes.apply(context(), stair.read(NETWORK, shapes))
    # Compress now has other kernels. Those of the release's own graph keep their keys.
    text = (FIRST / "graph.mlir").read_bytes().replace(b"?size2", b"?size1")  # as with pinned sizes
    passes.apply(context(), stair.read(parse_text(context(), text, "graph.mlir", FIRST), shapes))
    assert {record.kernel for record in records} <= keys


def test_its_records_still_meet_kernels_that_are_now_packed_and_fused_in_other_ways():
    path, keys = FIRST / "attention.jsonl", set()
    model = onnx.parser.parse_model((FIRST / "attention.txt").read_text())
    passes = Applier(stair.pipeline("cpu:x86-64-v4"), path, threads=1).passes
    visiting(passes, lambda key, _: keys.add(key)).apply(context(), stair.read(model))
    assert keys == {record.kernel for record in read_records(path)}


def test_the_text_of_its_pipeline():
    assert_right(stair.compile(NETWORK, pipeline=CPU_PIPELINE))


@dataclass(frozen=True)
class AddNoMore(ModulePass):
    name = "add-no-more"

    def apply(self, ctx, op):
        for each in op.walk():
            if isinstance(each, ElementwiseOp) and each.kind.data == "add":
                each.kind = WordAttr("sub")


def test_a_program_that_uses_each_documented_name(tmp_path, monkeypatch):
    x = np.array([1, -3], np.float32)
    builder = stair.GraphBuilder()
    tensor = builder.input("x", ["n"])
    assert isinstance(tensor, Tensor)
    stair.register_function("reverse")(lambda values, result: np.copyto(result, values[::-1]))
    module = builder.build(builder.call("reverse", [tensor + 1], tensor.shape))
    passes = stair.Pipeline.parse(str(stair.pipeline("cpu"))).without("fuse")
    model = stair.compile(module, pipeline=passes.after("simplify", AddNoMore()), threads=1)
    model.save(tmp_path / "m.stair")
    assert isinstance(model, stair.Model)
    assert stair.load(tmp_path / "m.stair", threads=2)(x).tolist() == [-4, 0]
    assert stair.interpret(stair.read(module), {"x": x})["output"].tolist() == [-2, 2]
    assert random_feeds(model.inputs)["x"].shape == (1,)
    assert len(time_calls(lambda: model(x), 0.001, at_least=3)) >= 3
    assert difference(x, x, 1e-4) is None and "differ" in difference(x, -x, 1e-4)
    with pytest.raises(stair.Error):
        model.run({})

    k = stair.KernelBuilder()
    a = k.input("a", [2])
    doubled = k.build(k.compute("b", a.shape, lambda i: a[i] * 2))
    assert stair.tune(doubled, budget=0.01, threads=1)(x).tolist() == [2, -6]

    k = stair.LoopBuilder("copy")
    a, b = k.input("a", [2]), k.output("b", [2])
    with k.loop("i", 2) as i:
        b[i] = a[1 - i]
    assert stair.compile(k.build())(x).tolist() == [-3, 1]

    monkeypatch.setitem(OPERATORS, "Softsign", {})
    operator("Softsign", since=1)(lambda node: node[0] / (abs(node[0]) + 3))
    softsign = onnx_model("(float[2] x) => (float[2] y) { y = Softsign(x) }")
    assert onnx_backend.prepare(softsign).run([x])[0].tolist() == [0.25, -0.5]


def test_the_builder_keeps_the_methods_that_operators_were_written_with():
    builder = stair.GraphBuilder()
    count = builder.input("count", (1,), np.int64)
    builder.check(count < 5, "too many")
    (size,) = builder.bind(count)
    model = stair.compile(
        builder.build(builder.sizes([builder.named(size), 2]) * builder.tensor(3))
    )
    assert model(np.array([4])).tolist() == [12, 6]
    with pytest.raises(stair.Error, match="too many"):
        model(np.array([5]))
