"""Stair's ops as upstream `linalg`: MLIR verifies the text, and it reads back to the same model."""

import subprocess

import numpy as np
import onnx
import pytest
from checks import assert_same, count, feeds_for, lowered, matching, onnx_model, parse, up_to
from fuzz.cases import GraphCase, assert_close
from networks import small_network

import stair
from stair.dialects.program import main_of
from stair.pipelines.linalg import linalg_text
from stair.tools.bench.models import light_networks, with_random_weights


@pytest.fixture
def through_mlir(program):
    def run(text, *options):
        command = [program("mlir-opt-22", "mlir-22-tools"), *options]
        return parse(subprocess.check_output(command, input=text, text=True))

    return run


@pytest.mark.parametrize(
    "last",
    [
        "set-target",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("fuse", "select-schedules")),
    ],
)
def test_a_network_survives_the_trip(through_mlir, last):
    module = small_network()
    back = through_mlir(linalg_text(lowered(module, up_to(last))), "--canonicalize", "--cse")
    assert main_of(back).signature().inputs == main_of(module).signature().inputs
    feeds = feeds_for(module, n=3)
    assert_same(stair.compile(back).run(feeds), stair.interpret(module, feeds))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["light_squeezenet", "light_shufflenet"])
def test_a_published_network_survives_the_trip(through_mlir, name):
    module = stair.read(with_random_weights(onnx.load(light_networks()[name])))
    back, feeds = through_mlir(linalg_text(module)), feeds_for(module)
    assert_same(stair.compile(back).run(feeds), stair.compile(module).run(feeds))


def test_products_and_windows_come_back_as_named_ops():
    module = small_network()
    back = parse(linalg_text(module))
    for name in ("graph.conv", "graph.contract"):
        assert count(back, name) == count(module, name) > 0


def test_the_passes_undo_each_other(through_mlir):
    module = small_network()
    upstream, feeds = lowered(module, "graph-to-linalg"), feeds_for(module, n=2)
    assert count(upstream, "linalg.generic") > 0
    assert count(upstream, "stair.main") == 0
    by_mlir = through_mlir(str(upstream))
    for back in (by_mlir, lowered(module, "graph-to-linalg,linalg-to-graph")):
        assert_same(stair.interpret(back, feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize(
    ("graph", "x"),
    [
        (
            "(float[6] x) => (uint8[6] y, int32[6] z) { y = Cast<to=2>(x)  z = Cast<to=6>(x) }",
            np.array([np.nan, np.inf, -np.inf, -3.5, 200.5, 3e9], "f4"),
        ),
        (
            "(uint8[n] x) => (uint8[] y) { m = ReduceMax(x)  y = Div(m, x) }",
            np.array([200, 0, 3], "u1"),
        ),
        (
            "(float16[n] x) => (float16[] y) { p = Pad(x, pads, fill)  y = Concat<axis=0>(p, x) }",
            np.array([0.1, -2], "f2"),
        ),
        ("(float[n] x) => (float[] y) { y = Concat<axis=0>(x, w, x) }", np.zeros(0, "f4")),
    ],
)
def test_edge_values(through_mlir, graph, x):
    weights = {"pads": np.array([1, 2]), "fill": np.float16(1.5), "w": (40,)}
    module = stair.read(onnx_model(graph, **weights))
    back = through_mlir(linalg_text(module))
    assert_same(stair.compile(back).run({"x": x}), stair.interpret(module, {"x": x}))


def test_a_check_of_the_run_survives():
    graph = "(int64[2] ids) => (float[2, 3] y) { y = Gather(w, ids) }"
    model = stair.compile(parse(linalg_text(stair.read(onnx_model(graph, w=(4, 3))))))
    np.testing.assert_array_equal(model(np.array([3, 0])), model(np.array([-1, -4])))
    with pytest.raises(stair.Error, match="out of range"):
        model(np.array([0, 4]))


def test_an_irregular_op_is_refused():
    model = onnx_model("(float[4] x) => (float[4] y) { [sums] y = CumSum(x, axis) }", axis=0)
    with pytest.raises(stair.UnsupportedError, match=matching("sums", "no form in linalg")):
        linalg_text(stair.read(model))


@pytest.mark.sweep(12)
@pytest.mark.parametrize("seed", range(130))
def test_a_random_graph_survives_the_trip(through_mlir, seed):
    case = GraphCase(seed)
    try:
        text = linalg_text(case.case.module)
    except stair.UnsupportedError as error:
        assert "is no structured op" in str(error)
        return
    back = through_mlir(text, *["--mlir-print-op-generic"] * (seed % 2))
    for feeds in case.runs:
        got, want = (stair.interpret(each, feeds) for each in (back, case.case.module))
        for x in case.outputs:
            assert_close(got[x.name], want[x.name], 2 * x.error, x.name)
