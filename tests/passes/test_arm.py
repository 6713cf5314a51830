"""What passes make of Arm's records. Their loops run here, and `make test-arm` runs Arm's code."""

import re
import subprocess

import numpy as np
import pytest
from checks import assert_same, count, feeds_for, lowered, onnx_model

import stair
from stair.dialects.program import kernels_of
from stair.pipelines.profiling.intensity import assembly_loops
from stair.targets.emitters.backends import emit_assembly
from stair.tools import cli

ARM = "cpu:aarch64-dotprod-linux"

CASES = {
    "product": ("(float[m,70] x) => (float[] y) { y = MatMul(x, w) }", (70, 19)),
    "open sum": ("(float[40,k] x, float[k,16] v) => (float[] y) { y = MatMul(x, v) }", (1,)),
    "doubles": ("(double[9,33] x, double[33,8] v) => (double[] y) { y = MatMul(x, v) }", (1,)),
    "padded": (
        "(float[1,6,7,9] x) => (float[] y) "
        "{ r = Relu(x) y = Conv<pads=[1,1,1,1], strides=[2,2]>(r, w) }",
        (8, 6, 3, 3),
    ),
    "shared pixels": (
        "(float[1,3,9,37] x) => (float[] y) { y = Conv<strides=[2,2]>(x, w) }",
        (8, 3, 7, 7),
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.sweep(2)
def test_factors_from_lanes_are_right(case):
    graph, weights = CASES[case]
    module = stair.read(onnx_model(graph, w=weights))
    foreign = lowered(module, stair.pipeline(ARM))
    assert count(foreign, "loop.extract")
    feeds = feeds_for(module, m=11, k=23)
    expected = stair.interpret(module, feeds)
    assert_same(stair.interpret(foreign, feeds), expected)
    assert_same(stair.compile(foreign, pipeline="set-target").run(feeds), expected)


def hottest_loop(graph, **weights):
    module = lowered(stair.read(onnx_model(graph, **weights)), stair.pipeline(ARM))
    text = emit_assembly(module)
    loops = (loop for name in kernels_of(module) for loop in assembly_loops(text, name, "aarch64"))
    return max(map("\n".join, loops), key=lambda loop: len(re.findall("fmla|sdot", loop)))


@pytest.mark.parametrize(
    ("graph", "weights"),
    [
        ("(float[16,64] x) => (float[] y) { y = MatMul(x, w) }", (64, 24)),
        ("(int8[16,256] x) => (int32[] y) { y = MatMulInteger(x, w) }", np.ones((256, 24), "i1")),
    ],
    ids=["fmla", "sdot"],
)
def test_a_register_tile_fills_four_ports_and_does_nothing_else(graph, weights):
    loop = hottest_loop(graph, w=weights)
    sums = re.findall(r"(?:fmla|sdot)\s+(v\d+).*\[\d\]", loop)
    assert len(set(sums)) >= 16 and len(sums) == len(re.findall("fmla|sdot", loop))
    assert len(re.findall(r"\bld", loop)) * 4 <= len(sums)
    assert not re.search(r"ld1r|dup|\[sp", loop)


@pytest.mark.slow
def test_a_depthwise_convolution_does_not_spill():
    graph = """(float[1,16,8,64] x) => (float[] y) {
        e = Conv(x, v) d = Conv<pads=[1,1,1,1], group=16>(e, w) r = Relu(d) y = Conv(r, v) }"""
    module = stair.read(onnx_model(graph, v=(16, 16, 1, 1), w=(16, 1, 3, 3)))
    module = lowered(module, stair.pipeline(ARM))
    text = emit_assembly(module)
    loops = (loop for name in kernels_of(module) for loop in assembly_loops(text, name, "aarch64"))
    clamped = [each for each in map("\n".join, loops) if "fmax" in each and "fmla" in each]
    assert clamped and not any(re.search(r"q\d+, \[sp", each) for each in clamped)


@pytest.mark.slow
def test_clamps_and_conversions_keep_edge_values_on_arm(program, lld, tmp_path):
    graph = """(float[16] x) => (float[] y, int32[] i, int8[] b, uint16[] u) {
        y = Relu(x) i = Cast<to=6>(x) b = Cast<to=3>(x) u = Cast<to=4>(x) }"""
    model, edges = onnx_model(graph), [0, 0.9, 127.5, 129, 65536, 2**31, np.inf, np.nan]
    x = np.array([*edges, *np.negative(edges)], "f4")
    expected = stair.compile(model).run({"x": x})
    stair.compile(model, ARM).save(tmp_path / "m.stair")
    cli.main(["export", str(tmp_path / "m.stair"), "-o", str(folder := tmp_path / "m")])
    compiler = [program("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"), "-static"]
    subprocess.run([*compiler, "main.c", "model.o", "-lm", "-lpthread"], cwd=folder, check=True)
    x.tofile(folder / "x")
    command = [program("qemu-aarch64", "qemu-user"), "a.out", "model.weights", "x", *expected]
    subprocess.run(command, cwd=folder, check=True)
    got = {name: np.fromfile(folder / name, each.dtype) for name, each in expected.items()}
    assert_same(got, expected)
    assert not np.signbit(got["y"][~np.isnan(x)]).any()
