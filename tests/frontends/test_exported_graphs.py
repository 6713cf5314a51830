"""What exporters get away with, and the one error that lists what is still refused."""

# ruff: noqa: E501

import numpy as np
import pytest
from checks import assert_same, matching, onnx_model, onnxruntime_outputs

import stair

NUMBERS = {
    "yes": np.array(True),
    "nought": np.float32(0),
    "flat": np.array([-1]),
    "first": np.array([0]),
    "second": np.array([1]),
}


def floats(*numbers):
    return np.array(numbers, "f4")


def assert_matches(source, *feeds, **options):
    model = stair.compile(source, **options)
    for each in feeds:
        assert_same(model.run(each), onnxruntime_outputs(source, each))
    return model


def test_a_branch_that_does_not_fit_fails_only_when_taken():
    source = onnx_model(
        """(float[2,3] x) => (float[] y) { s = ReduceSum<keepdims=0>(x)  c = Greater(s, nought)
        y = If(c) <then_branch = t () => (float[] a) { a = Neg(x) }, else_branch = e () => (float[] b) { [misfit] b = MatMul(x, x) }> }""",
        **NUMBERS,
    )  # fmt: skip
    model, x = stair.compile(source), np.ones((2, 3), "f4")
    np.testing.assert_array_equal(model(x), -x)
    with pytest.raises(stair.InputError, match=matching("'misfit'", "inner dimension")):
        model(-x)


def test_the_rank_of_a_branch_may_depend_on_data(target):
    source = onnx_model(
        """(float[n,2] x) => (float[] y, int64 rank) { s = ReduceSum<keepdims=0>(x)  c = Greater(s, nought)
        z = If(c) <then_branch = t () => (float[] a) { a = Gather(x, zero) }, else_branch = e () => (float[] b) { b = Neg(x) }>
        e = Exp(z)  m = Softmax<axis=0>(e)  y = Reshape(m, flat)  dims = Shape(e)  rank = Size(dims) }""",
        zero=np.int64(0), **NUMBERS,
    )  # fmt: skip
    x = floats([1, 2], [3, 5], [0, 1])
    assert_matches(source, {"x": x}, {"x": -x}, target=target)


def test_a_squeeze_of_any_number_of_hits():
    source = onnx_model(
        "(int64[n] x) => (int64[] y) { z = NonZero(x)  s = Squeeze(z)  g = Gather(x, s)  y = Reshape(g, flat) }",
        **NUMBERS,
    )  # fmt: skip
    feeds = ({"x": np.array(x)} for x in ([0, 2, 0], [3, 0, 4], [0, 0], [5]))
    assert_matches(source, *feeds).source("llvm")  # one compilation serves them all


def test_a_carried_value_may_start_as_a_scalar():
    source = onnx_model(
        """(float[n,2] x, int64 k) => (float[] y, float[] sums) {
        z, sums = Loop(k, yes, nought) <body = b (int64 i, bool c, float[] v) => (bool d, float[] o, float[] p) {
            r = Gather(x, i)  o = Add(v, r)  p = Identity(o)  d = Identity(c) }>
        y = Reshape(z, flat) }""",
        **NUMBERS,
    )  # fmt: skip
    x = floats([1, 2], [3, 4], [5, 6])
    model = assert_matches(source, {"x": x, "k": np.array(3)}, {"x": x, "k": np.array(1)})
    assert model(x, 0)[0].tolist() == [0]


def test_a_rank_may_not_grow_for_ever():
    source = onnx_model(
        """(int64 k) => (float[] y) { y = Loop(k, yes, nought) <body = b (int64 i, bool c, float[] v) => (bool d, float[] o) {
            o = Unsqueeze(v, first)  d = Identity(c) }> }""",
        **NUMBERS,
    )  # fmt: skip
    with pytest.raises(stair.UnsupportedError, match="9 ranks"):
        stair.read(source)


def test_stft_of_a_signal_without_its_last_axis():
    source = onnx_model("(float[1,n] x) => (float[] y) { y = STFT(x, k, , k) }", k=np.int64(2))
    spectrum = stair.compile(source)(floats([1, 2, 3, 4]))
    np.testing.assert_allclose(spectrum, [[[[3, 0], [-1, 0]], [[7, 0], [-1, 0]]]], atol=1e-6)


def test_one_error_lists_all_that_is_refused():
    source = onnx_model(
        """(float[1,2,2] x, float[2] a) => (float[] y, float[] z, float[] w) {
        [one] p = my.Odd(a)  [two] q = my.Odd(p)  z = Relu(q)
        [lengths] s, t = Scan(lens, x, x) <num_scan_inputs=1, body = b (float[2] u, float[2] v) => (float[2] o, float[2] r) { o = Add(u, v)  r = Neg(o) }>
        [narrow] c = Cast<to=14>(a)  [wide] w = Cast<to=15>(a)  y = Neg(s) }""",
        8, lens=np.array([2]),
    )  # fmt: skip
    wanted = ["my.Odd: 2 nodes", "'one', 'two'", "'lengths'", "'narrow'", "'wide'", "What to do"]
    with pytest.raises(stair.UnsupportedError, match=matching(*wanted)):
        stair.compile(source)


def test_nodes_after_a_refused_one_are_examined_too():
    source = onnx_model(
        """(float[1,1,5] x) => (float[] y) {
        [first] p = AveragePool<kernel_shape=[2], strides=[2], dilations=[3], ceil_mode=1, count_include_pad=1>(x)
        i = ArgMax<axis=2, keepdims=0>(p)  j = Reshape(i, second)  [second] y = Unsqueeze(p, j) }""",
        19, **NUMBERS,
    )  # fmt: skip
    with pytest.raises(stair.UnsupportedError, match=matching("'first'", "'second'", "data")):
        stair.compile(source)
