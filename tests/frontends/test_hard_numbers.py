"""What a plain formula gets wrong: data far from zero, long sums, and the ends of ranges."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from checks import assert_same, onnx_model, onnxruntime_outputs

import stair
from stair.targets.runtime.model import program_of

each_target = pytest.mark.parametrize("target", ["cpu", "opencl-gpu", "wasm"], indirect=True)
STANDARD = (np.arange(4) - 1.5) / np.sqrt(1.25)


@each_target
@pytest.mark.parametrize(
    "node",
    [
        "GroupNormalization<num_groups=1>(x, one, zero)",
        "InstanceNormalization(x, one, zero)",
        "MeanVarianceNormalization<axes=[2]>(x)",
        "LayerNormalization(x, one)",
    ],
)
@pytest.mark.parametrize(
    ("kind", "dtype", "rows", "expected"),
    [
        (
            "float",
            "f4",
            [40_000 + np.arange(4), [0.1] * 4, [1e7] * 4],
            [STANDARD, [0] * 4, [0] * 4],
        ),
        ("float16", "f2", [[-300, 300] * 2, [60_000] * 4], [[-1, 1] * 2, [0] * 4]),
    ],
)
@pytest.mark.sweep(2)
def test_a_variance_is_taken_about_the_mean(target, node, kind, dtype, rows, expected):
    graph = f"({kind}[n,1,4] x) => ({kind}[n,1,4] y) {{ y = {node} }}"
    model = onnx_model(graph, 21, one=np.ones(1, dtype), zero=np.zeros(1, dtype))
    x = np.array(rows, dtype)[:, None]
    for y in (stair.compile(model, target)(x), stair.interpret(stair.read(model), {"x": x})["y"]):
        np.testing.assert_allclose(y[:, 0], expected, atol=2e-5)


@each_target
@pytest.mark.parametrize(
    ("shape", "axis", "value"),
    [((1_000_000, 3), 0, 0.1), (("n",), 0, 1), ((2, 1_000_000), 1, 0.1), ((2, 500_000, 9), 1, 0.1)],
)
def test_a_long_mean(target, shape, axis, value):
    builder = stair.GraphBuilder()
    model = stair.compile(builder.build(builder.input("x", shape).mean(axis)), target)
    x = np.full([20_000_000 if dim == "n" else dim for dim in shape], value, "f4")
    np.testing.assert_allclose(model(x), value, rtol=1e-5)


def test_other_long_sums():
    count = 1_000_000
    model = onnx_model(
        f"""(float[2,{count}] x, float[{count},3] w) => (float[] dot, float[] running) {{
        dot = MatMul(x, w)  running = CumSum(x, axis) }}""",
        axis=np.int64(1),
    )
    feeds = {"x": np.full((2, count), 0.1, "f4"), "w": np.ones((count, 3), "f4")}
    for outputs in (stair.compile(model).run(feeds), stair.interpret(stair.read(model), feeds)):
        np.testing.assert_allclose(outputs["dot"], 0.1 * count, rtol=2e-5)
        np.testing.assert_allclose(outputs["running"][1], np.arange(1, count + 1) / 10, rtol=2e-5)

    k = stair.LoopBuilder()
    x, y = k.input("x", ["n"]), k.output("y", [1])
    y[0] = k.sum(x.shape[0], lambda i: x[i])
    assert stair.compile(k.build())(feeds["x"][0]) == pytest.approx(0.1 * count, 2e-5)


@each_target
@pytest.mark.parametrize("shape", ["", "[1]"])
@pytest.mark.parametrize("condition", ["yes", '""'])
def test_a_loop_keeps_its_counters_rank_and_breaks(target, shape, condition):
    model = onnx_model(
        f"""(int64 trips, float[2] x) => (float[2] y, int64[] counts) {{
        y, counts = Loop(trips, {condition}, x) <body = b
            (int64{shape} i, bool{shape} c, float[2] v)
            => (bool{shape} more, float[2] w, int64{shape} count) {{
            more = Less(i, two)  w = Add(v, v)  count = Identity(i) }}> }}""",
        two=np.int64(2),
        yes=np.full([1] * bool(shape), True),
    )
    feeds = {"trips": np.array(10), "x": np.ones(2, "f4")}
    outputs = stair.compile(model, target).run(feeds)
    assert outputs["y"].tolist() == [8, 8] and outputs["counts"].shape == (3, 1)[: 1 + bool(shape)]
    assert_same(outputs, onnxruntime_outputs(model, feeds))


@pytest.mark.parametrize(("code", "dtype"), [(10, np.float16), (16, ml_dtypes.bfloat16), (1, "f4")])
@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (1000.0, 1008.0)])
def test_a_uniform_draw_stays_below_its_end(code, dtype, low, high):
    node = f"RandomUniform<dtype={code}, low={low}, high={high}, seed=1.0, shape=[200000]>()"
    y = stair.compile(onnx_model(f"() => (float[] y) {{ y = {node} }}", 22))()
    assert y.dtype == dtype and low <= y.astype(float).min() < y.astype(float).max() < high


def test_a_slice_of_an_axis_past_two_to_the_31():
    model = onnx_model(
        """(uint8[0,n] x) => (uint8[] rest, uint8[] some) {
        rest = Slice(x, one, last, one)  some = Slice(x, one, large, one) }""",
        one=[1], last=[2**63 - 1], large=[2**31 + 5],
    )  # fmt: skip
    rest, some = stair.compile(model)(np.empty((0, 2**33), "u1"))
    assert (rest.shape[1], some.shape[1]) == (2**33 - 1, 2**31 + 4)


@pytest.mark.parametrize(
    ("shape", "body", "expected"),
    [
        ("9000000", "y = ArgMin(x)", lambda x: x.argmin(keepdims=True)),
        ("900,900", "y = Trilu(x)", np.triu),
        ("900,900", "y = Hardmax(x)", lambda x: np.eye(900)[x.argmax(1)]),
        ("900,900", "e = EyeLike(x)  y = Mul(x, e)", lambda x: np.diag(np.diag(x))),
        (
            "810000",
            "r = Range(zero, count, one)  y = Add(x, r)",
            lambda x: x + np.arange(x.size, dtype="f4"),
        ),
    ],
)
def test_no_table_is_stored_that_can_be_computed(shape, body, expected):
    ends = {"zero": np.float32(0), "one": np.float32(1), "count": np.float32(810_000)}
    model = stair.compile(onnx_model(f"(float[{shape}] x) => (float[] y) {{ {body} }}", **ends))
    assert sum(weight.nbytes for weight in program_of(model).weights) < 20_000
    x = np.random.default_rng(0).random(model.inputs[0].shape, "f4")
    np.testing.assert_array_equal(model(x), expected(x))


def test_the_determinant_of_each_permutation_has_its_sign():
    x = np.eye(4, dtype="f4")[list(itertools.permutations(range(4)))] * [1, 2, 3, 4]
    x = np.concatenate([x, np.ones((1, 4, 4))]).astype("f4")
    model = stair.compile(onnx_model("(float[25,4,4] x) => (float[] y) { y = Det(x) }"))
    np.testing.assert_array_equal(model(x), np.linalg.det(x).round())
