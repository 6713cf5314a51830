"""The layers of frontends/operators/ work from the graph builder, with no ONNX."""

import subprocess
import sys

import numpy as np
import pytest
from checks import ROOT, assert_same, matching

import stair
from stair.frontends.operators import (
    detection,
    quantization,
    recurrent,
    sampling,
    signal,
    transposed,
    windows,
)
from stair.frontends.operators.interpolation import Interpolation
from stair.frontends.operators.resizing import Alignment, by_scales, resize, to_sizes

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def computed(layer, *arrays):
    builder = stair.GraphBuilder()
    inputs = [builder.input(f"x{i}", x.shape, x.dtype) for i, x in enumerate(arrays)]
    return stair.compile(builder.build(layer(*inputs)))(*arrays)


def assert_gives(expected, layer, *arrays):
    assert_same({"y": computed(layer, *arrays)}, {"y": expected})


def test_no_layer_imports_onnx():
    modules = [path.stem for path in (ROOT / "frontends/operators").glob("[a-z]*.py")]
    code = "import sys\n" + "".join(f"import stair.frontends.operators.{m}\n" for m in modules)
    code += "print([name for name in sys.modules if 'onnx' in name])"
    assert modules and subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_resize():
    x = floats(2, 5)
    assert_gives(x.repeat(3, 1), lambda x: resize(x, by_scales(x, {-1: 3})), x)
    expected = np.array([np.interp(np.linspace(0, 4, 7), range(5), row) for row in x], "f4")
    how = Interpolation.LINEAR, Alignment.CORNERS
    assert_gives(expected, lambda x: resize(x, to_sizes(x, {1: 7}), *how), x)


def test_grid_sample():
    x, points = floats(1, 1, 6), np.array([-3, -1, -0.3, 0.5, 2], "f4")
    expected = np.interp(points, np.linspace(-1, 1, 6), x[0, 0]).astype("f4").reshape(1, 1, 5)

    def layer(x, grid):
        return sampling.grid_sample(x, grid, "linear", "border", align_corners=True)

    assert_gives(expected, layer, x, points.reshape(1, 5, 1))


def test_a_recurrent_cell():
    x, weights = floats(4, 2, 3), [floats(1, 5, 3), floats(1, 5, 5), floats(5), floats(5)]
    hidden, expected = np.zeros((2, 5), "f4"), []
    for row in x[::-1]:
        hidden = np.tanh(row @ weights[0][0].T + hidden @ weights[1][0].T + weights[2] + weights[3])
        expected.insert(0, hidden)

    def layer(x, *weights):
        return recurrent.run(recurrent.RNNCell(*weights), x, reverse=True)[0]

    assert_gives(np.stack(expected), layer, x, *weights)


def test_conv_transpose():
    x, weights = floats(1, 1, 4), floats(1, 1, 3)
    spaced = np.zeros(7, "f4")
    spaced[::2] = x[0, 0]
    expected = np.convolve(spaced, weights[0, 0])[1:-1].reshape(1, 1, 7)
    window = windows.Window.of([3], strides=2, padding=1)
    assert_gives(expected, lambda x, w: transposed.conv_transpose(x, w, window), x, weights)


def test_a_quantised_product():
    x, weights = floats(3, 8), RANDOM.integers(-128, 128, (8, 4)).astype("i1")
    scale, zero = np.array(2**-5, "f4"), np.array(100, "u1")
    expected = (np.clip(np.rint(x / scale) + zero, 0, 255).astype("i4") - zero) @ weights

    def layer(x, weights, scale, zero):
        return quantization.integer_matmul(quantization.quantize(x, scale, zero), weights, zero)

    assert_gives(expected, layer, x, weights, scale, zero)


def test_non_max_suppression():
    boxes = np.array([[[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]], "f4")
    scores = np.array([[[0.5, 0.9, 0.1]]], "f4")
    chosen = computed(lambda b, s: detection.non_max_suppression(b, s, 3, 0.5), boxes, scores)
    assert chosen.tolist() == [[0, 0, 1], [0, 0, 2]]


@pytest.mark.parametrize("length", [16, "n"])
def test_twiddle_factors_at_right_angles_are_exact(length):
    builder, x = stair.GraphBuilder(), np.arange(100, 116, dtype="f4")
    model = stair.compile(builder.build(signal.dft(builder.input("x", [length, 1]))))
    got, expected = model(x[:, None]).view("c8")[:, 0], np.fft.fft(x)
    assert got[::4].tolist() == [1720, -8 + 8j, -8, -8 - 8j]
    np.testing.assert_allclose(got, expected, atol=1e-3)


def test_a_wrong_mode_lists_the_right_ones():
    x = stair.GraphBuilder().input("x", [4])
    with pytest.raises(stair.InputError, match=matching("'bilinear'", "nearest, linear, cubic")):
        resize(x, by_scales(x, {0: 2}), "bilinear")
