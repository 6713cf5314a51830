"""What exporters get away with, and the one error that lists what is still refused."""

# ruff: noqa: E501

import numpy as np
import onnx
import pytest
from checks import assert_same, matching, onnx_model, onnxruntime_outputs

import stair
from stair.pipelines import building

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


def test_the_rank_of_a_branch_may_depend_on_data():
    source = onnx_model(
        """(float[n,2] x) => (float[] y, int64 rank) { s = ReduceSum<keepdims=0>(x)  c = Greater(s, nought)
        z = If(c) <then_branch = t () => (float[] a) { a = Gather(x, zero) }, else_branch = e () => (float[] b) { b = Neg(x) }>
        e = Exp(z)  m = Softmax<axis=0>(e)  y = Reshape(m, flat)  dims = Shape(e)  rank = Size(dims) }""",
        zero=np.int64(0), **NUMBERS,
    )  # fmt: skip
    x = floats([1, 2], [3, 5], [0, 1])
    assert_matches(source, {"x": x}, {"x": -x})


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


def test_a_rank_that_depends_on_data_may_leave_the_model(tmp_path):
    source = onnx_model("(float[n] x) => (int64[] y) { z = NonZero(x)  y = Squeeze(z) }")
    assert_matches(source, {"x": floats(0, 2)}, {"x": floats(1, 0, 2)}).save(tmp_path / "m.stair")
    assert stair.load(tmp_path / "m.stair")(floats(0, 0, 7)).shape == ()


@pytest.fixture
def builds(monkeypatch):
    made, build = [], building.compile_apart
    monkeypatch.setenv("STAIR_CACHE_BYTES", "0")
    monkeypatch.setattr(building, "compile_apart", lambda *given: made.append(1) or build(*given))
    return made


TWO_SIZES = onnx_model(
    """(float[batch,seq] a, float[batch,seq] mask, float[batch,seq] b) => (float[] y) {
    kept = Mul(a, mask)  y = Concat<axis=1>(kept, b) }"""
)


def rows(**lengths):
    return {name: np.arange(2 * n, dtype="f4").reshape(2, n) for name, n in lengths.items()}


def test_one_name_may_stand_for_two_sizes(builds):
    model = assert_matches(TWO_SIZES, rows(a=2, mask=2, b=2), rows(a=5, mask=5, b=5))
    assert len(builds) == 1 and {spec.shape for spec in model.inputs} == {("batch", "seq")}
    for feeds in rows(a=2, mask=2, b=3), rows(a=4, mask=4, b=1), rows(a=3, mask=3, b=3):
        assert_same(model.run(feeds), onnxruntime_outputs(TWO_SIZES, feeds))
    assert len(builds) == 2
    with pytest.raises(stair.InputError, match=matching("'mask' has seq = 3", "broadcast")):
        model.run(rows(a=2, mask=3, b=2))
    pinned = stair.read(TWO_SIZES, shapes={"a": (2, 2), "b": (2, 3)})
    assert stair.interpret(pinned, rows(a=2, mask=2, b=3))["y"].shape == (2, 5)


def test_a_star_names_no_size(builds):
    source = onnx_model("(float[n,n] x) => (float[] y) { y = Neg(x) }")
    for dim in source.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = "*"
    assert stair.compile(source)(np.ones((2, 3), "f4")).shape == (2, 3) and len(builds) == 1


def test_the_graph_may_rule_out_that_a_name_is_one_size():
    source = onnx_model(
        "(float[1,n] a, float[1,n] b) => (float[] y) { c = Concat<axis=1>(a, w)  y = Concat<axis=0>(c, b) }",
        w=(1, 1),
    )  # fmt: skip
    assert_matches(source, {"a": floats([1]), "b": floats([2, 3])})


def test_an_input_that_has_an_initializer_may_be_fed(builds, tmp_path):
    source = onnx_model(
        "(float[2] x, float[2] w, float[2] b) => (float[2] y) { t = Mul(x, w)  y = Add(t, b) }",
        w=floats(2, 3), b=floats(1, 1),
    )  # fmt: skip
    onnx.save(source, path := tmp_path / "m.onnx")
    model, x = stair.compile(path), floats(1, 10)
    assert [spec.name for spec in model.inputs] == ["x"]
    assert [model(x, w=floats(n, n)).tolist() for n in (0, 1)] == [[1, 1], [2, 11]]
    assert model(x).tolist() == [3, 31] and len(builds) == 2
    with pytest.raises(stair.InputError, match="there is no input 'v'"):
        model(x, v=x)
    with pytest.raises(stair.InputError, match=matching("'w' has shape [3]")):
        model(x, w=floats(1, 2, 3))
    assert stair.interpret(stair.read(path, values={"b": [0, 0]}), {"x": x})["y"].tolist() == [
        2,
        30,
    ]
    assert stair.interpret(stair.read(path, {"w": (2,)}), {"x": x, "w": x})["y"].tolist() == [
        2,
        101,
    ]

    source.graph.node[1].op_type, source.doc_string = "Sub", "edited"
    onnx.save(source, path)
    with pytest.raises(stair.InputError, match="has changed since"):
        model(x, b=x)


# As in Silero VAD: `squeeze` is an If on a size, and the branch for one rate doesn't fit the other.
RATES = onnx_model(
    """(float[b,n] x, int64 rate) => (float[] y) { fast = Equal(rate, sixteen)
    y = If(fast) <then_branch = t () => (float[] p) { p = ReduceSum(x, second) },
                  else_branch = e () => (float[] q) {
        length = Shape<start=1>(x)  is_one = Equal(length, second)
        s = If(is_one) <then_branch = u () => (float[] v) { v = Squeeze(x, second) }, else_branch = w () => (float[] z) { z = Identity(x) }>
        t = Transpose<perm=[0]>(s)  q = Unsqueeze(t, second) }> }""",
    sixteen=np.int64(16), **NUMBERS,
)  # fmt: skip


def test_sizes_that_decide_a_rank_do_not_each_cost_a_compilation(builds):
    feeds = [rows(x=n) | {"rate": np.array(16 if n > 1 else 8)} for n in (1, 2, 3, 4, 1, 5, 6)]
    model = assert_matches(RATES, *feeds)
    assert len(builds) == 3
    feeds = {"x": np.ones((5, 1), "f4"), "rate": np.array(8)}
    assert_same(model.run(feeds), onnxruntime_outputs(RATES, feeds))
    with pytest.raises(stair.InputError, match=matching("doesn't fit", "Transpose")):
        model.run(rows(x=7) | {"rate": np.array(8)})
    assert len(builds) == 4


def test_two_branches_may_share_a_weight():
    """So do the first and the later steps of a merged decoder, whose cache starts empty."""
    source = onnx_model(
        """(float[n,32] x, float[past,32] cache, bool[1] later) => (float[] y) {
        y = If(later) <then_branch = t () => (float[] p) { k = MatMul(x, w)  p = Concat<axis=0>(cache, k) },
                       else_branch = e () => (float[] q) { q = MatMul(x, w) }> }""",
        w=(32, 32),
    )  # fmt: skip
    x = np.ones((3, 32), "f4")
    first = {"x": x, "cache": x[:0], "later": np.array([False])}
    assert_matches(source, first, {"x": x[:1], "cache": x, "later": np.array([True])})


def test_the_phase_of_a_real_bin_is_as_in_pytorch():
    """As in Kokoro's vocoder. The frames are silent, and then constant and negative."""
    source = onnx_model(
        """(float[1,8] x) => (float[] phase) { s = STFT(x, four, , four)  re = Gather<axis=3>(s, first)  im = Gather<axis=3>(s, second)
        ratio = Div(im, re)  a = Atan(ratio)  up = Add(a, pi)  down = Sub(a, pi)  above = Greater(im, nought)
        turned = Where(above, up, down)  left = Less(re, nought)  phase = Where(left, turned, a) }""",
        four=np.int64(4), pi=np.float32(np.pi), **NUMBERS,
    )  # fmt: skip
    phase = stair.compile(source)(floats([0, 0, 0, 0, -1, -1, -1, -1]))
    assert np.isfinite(phase).all() and phase[0, 1, 0, 0] == np.float32(np.pi)
