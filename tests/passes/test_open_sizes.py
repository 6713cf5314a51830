"""What is done for the speed of symbolic sizes keeps the result, at every size."""

import numpy as np
import onnx
import pytest
from checks import (
    assert_compiles_right,
    assert_same,
    feeds_for,
    lowered,
    matching,
    onnx_model,
    onnxruntime_outputs,
    up_to,
)

import stair
from stair.dialects.program.estimates import read_estimates
from stair.tools import cli, opt
from stair.tools.bench import operator_cases, operators

PRODUCT = "(float[batch,length,24] x) => (float[] y) { y = MatMul(x, w) }"


def product():
    return onnx_model(PRODUCT, w=(24, 100))


def assert_matches(model, *sizes, target="cpu"):
    compiled = stair.compile(model, target, threads=2)
    for each in sizes:
        feeds = feeds_for(stair.read(model), **each)
        assert_same(compiled.run(feeds), onnxruntime_outputs(model, feeds))


def test_both_versions_of_a_contraction():
    module = stair.read(product())
    versioned = lowered(module, up_to("version-kernels"))
    sizes = [{"batch": b, "length": n} for b, n in ((1, 0), (1, 1), (2, 1), (1, 3), (3, 7))]
    assert "@contract0_few" in str(versioned)
    for feeds in (feeds_for(module, **each) for each in sizes):
        assert_same(stair.interpret(versioned, feeds), stair.interpret(module, feeds))
    assert_compiles_right(module, *sizes)


@pytest.mark.parametrize(
    ("shapes", "shape"),
    [
        ({"x": (2, None, None)}, (2, "length", 24)),
        ({"length": 5}, ("batch", 5, 24)),
        ({"batch": 2, "x": (None, 3, 24)}, (2, 3, 24)),
    ],
)
def test_some_dimensions_are_pinned(shapes, shape):
    for source in (product(), stair.read(product())):
        assert stair.compile(source, shapes=shapes).inputs[0].shape == shape


def test_a_typical_size_is_only_a_hint():
    hints = {"typical": {"x": (1, 5000, 24)}, "shapes": {"batch": 2}}
    assert read_estimates(stair.read(product(), **hints)) == {"?length": 5000}
    assert_compiles_right(stair.read(product()), {"batch": 2, "length": 1}, **hints)


@pytest.mark.parametrize("argument", ["shapes", "typical"])
def test_wrong_names_and_ranks(argument):
    with pytest.raises(stair.InputError, match=matching(argument, "'size'", "'batch', 'length'")):
        stair.compile(product(), **{argument: {"size": 2}})
    with pytest.raises(stair.InputError, match="'batch' is one dimension"):
        stair.compile(product(), **{argument: {"batch": (1, 2)}})


def test_the_commands_take_pins_and_hints(tmp_path, capsys):
    onnx.save(product(), path := tmp_path / "m.onnx")
    opt.main([str(path), "--shape", "batch=2", "--typical", "x=_x300x_"])
    assert "stair.estimates = {length = 300 : i64}" in capsys.readouterr().out
    cli.main(["run", str(path), "--shape", "x=3x_x24", "--typical", "length=9"])
    assert "float32[3, 1, 100]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ("strides=[2,2]", (4, 3, 2, 2)),
        ("strides=[2,3],pads=[1,4,0,1],output_padding=[1,2]", (4, 3, 3, 7)),
        ("strides=[3,1],dilations=[1,2],group=2,pads=[0,3,1,0]", (4, 1, 2, 3)),
        ("strides=[2,2],dilations=[2,1]", (4, 2, 2, 3)),
    ],
)
def test_transposed_convolutions(options, weights):
    graph = f"(float[1,4,h,w] x) => (float[] y) {{ y = ConvTranspose<{options}>(x, k) }}"
    assert_matches(onnx_model(graph, k=weights), {"h": 1, "w": 2}, {"h": 5, "w": 11})


def test_a_transposed_convolution_spreads_a_nan_only_over_its_window():
    graph = "(float[1,1,3] x) => (float[] y) { y = ConvTranspose<strides=[2]>(x, k) }"
    y = stair.compile(onnx_model(graph, k=(1, 1, 3)))(np.array([[[1, np.nan, 1]]], "f4"))
    assert np.isnan(y[0, 0]).tolist() == [False, False, True, True, True, False, False]


@pytest.mark.parametrize(
    "body",
    [
        "<int64[4] r = {1,1,2,3}> { y = Tile(x, r) }",
        "<int64[2] s = {-1,2}> { y = Reshape(x, s) }",
        "<int64[8] p = {0,0,1,9,0,0,2,3}> { y = Pad(x, p) }",
        '<int64[8] p = {0,0,1,2,0,0,0,1}> { y = Pad<mode="reflect">(x, p) }',
        "<int64[1] a = {-1}, int64[1] b = {-99}, int64[1] s = {-3}> { y = Slice(x, a, b, a, s) }",
        "{ y = MaxPool<kernel_shape=[3,3],strides=[2,2],pads=[1,1,1,1]>(x) }",
        "{ y = MaxPool<kernel_shape=[5,7],pads=[2,3,2,3]>(x) }",
        "{ y = AveragePool<kernel_shape=[7,5],pads=[3,2,3,2]>(x) }",
        "{ y = LogSoftmax(x) }",
        "{ t = Tanh(x) y = Concat<axis=3>(x, t, x) }",
        "{ y = ReduceMean<axes=[2,3]>(x) }",
    ],
)
def test_movement_at_the_borders_and_inside(body):
    model = onnx_model(f"(float[n,2,h,w] x) => (float[] y) {body}", opset=17)
    assert_matches(model, {"n": 1, "h": 2, "w": 3}, {"n": 3, "h": 5, "w": 77})


def test_the_largest_int32_is_an_open_end():
    graph = "(float[n,64] x) => (float[] y) { y = Slice(x, zero, end, zero) }"
    model = stair.compile(onnx_model(graph, zero=[0], end=[2**31 - 1]))
    assert model.outputs[0].shape == ("n", 64)


@pytest.mark.parametrize("filters", [1, 8])
def test_a_large_window_over_a_slice_with_few_channels(filters):
    graph = """(float[1,3,h,w] x) => (float[] y) { c = Conv(x, k)  s = Slice(c, one, last, three)
        t = Conv<pads=[2,3,2,3]>(s, m)  y = GlobalMaxPool(t) }"""
    model = onnx_model(graph, k=(4, 3, 1, 1), m=(filters, 4, 5, 7), one=[1], last=[-1], three=[3])
    assert_matches(model, {"h": 1, "w": 3}, {"h": 6, "w": 21})


@pytest.mark.parametrize("activations", ['"Tanh","Tanh"', '"Tanh","Relu"'])
def test_two_directions_in_one_loop_if_they_are_alike(activations):
    options = f'hidden_size=5,direction="bidirectional",activations=[{activations}]'
    graph = f"(float[t,b,3] x) => (float[] y, float[] h) {{ y, h = RNN<{options}>(x, w, r) }}"
    model = onnx_model(graph, w=(2, 5, 3), r=(2, 5, 5))
    assert str(stair.read(model)).count("graph.loop") == 1 + ("Relu" in activations)
    assert_matches(model, {"t": 1, "b": 1}, {"t": 4, "b": 3})


def test_large_directions_take_turns_and_a_time_is_no_batch():
    graph = """(float[t,1,3] x) => (float[] y, float[] h) {
        y, h = GRU<hidden_size=150,direction="bidirectional">(x, w, r) }"""
    hidden = np.random.default_rng(0).standard_normal((2, 450, 150), "f4") / 20
    model = onnx_model(graph, w=(2, 450, 3), r=hidden)
    module = lowered(stair.read(model), up_to("estimate-sizes"))
    assert str(module).count("graph.loop") == 2 and read_estimates(module)["?t"] > 1
    assert_matches(model, {"t": 1}, {"t": 5})


def test_the_benchmark_of_all_operators(capsys):
    for case in operator_cases.all_cases():
        assert onnx.defs.has(case.operator), case
    operators.main(["^Relu.*~4", "--below", "0"])
    assert "2 cases, with a mean speed of" in capsys.readouterr().out
