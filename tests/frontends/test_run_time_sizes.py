"""Sizes that depend on data, branches and loops, and models whose form depends on an input."""

# ruff: noqa: E501

import numpy as np
import pytest
from checks import assert_same, lowered, matching, onnx_model, onnxruntime_outputs

import stair
from stair.frontends.weights import weight_files
from stair.pipelines import building, specializing
from stair.targets.runtime.files import write_together

POSITIVE = onnx_model(
    """(float[n,8] x) => (float[k,8] y, int64[1,k] where) {
        first = Gather<axis=1>(x, zero)  sign = Sign(first)  up = Relu(sign)  where = NonZero(up)
        rows = Squeeze(where, axis)  kept = Gather(x, rows)  p = MatMul(kept, w)  y = Softmax(p) }""",
    zero=np.int64(0), axis=np.array([0]), w=(8, 8),
)  # fmt: skip
# A tensor that grows, two that trade places, a branch in the loop, and an end that data decides.
WINDING = onnx_model(
    """(float[m] x, int64 n) => (float[] all, float[] p, float[] q, float[] rows) {
        minus = Neg(x)
        all, p, q, rows = Loop(n, yes, x, x, minus) <body = b (int64 i, bool c, float[] grown, float[] a, float[] b)
            => (bool on, float[] more, float[] b2, float[] a2, float[] row) {
          odd = Mod(i, two)  flag = Cast<to=9>(odd)  a2 = Identity(a)  b2 = Identity(b)
          more = If(flag) <then_branch = t () => (float[] u) { u = Concat<axis=0>(grown, a) },
                           else_branch = e () => (float[] v) { v = Add(grown, grown) }>
          top = ReduceMax<keepdims=0>(more)  on = Less(top, limit)  row = Mul(a, top) }> }""",
    yes=np.array(True), two=np.int64(2), limit=np.float32(100),
)  # fmt: skip
WINDING_FEEDS = {"x": np.array([1, -2, 3], "f4"), "n": np.array(50)}


def test_one_compilation_serves_any_count(target):
    model, results = stair.compile(POSITIVE, target), []
    for count in (5, 0, 300, 1, 40):
        feeds = {"x": np.random.default_rng(count).standard_normal((count, 8), np.float32)}
        results.append((model.run(feeds), stair.interpret(stair.read(POSITIVE), feeds)))
        assert len(results[-1][0]["y"]) == (feeds["x"][:, 0] > 0).sum()
    for got, want in results:  # later runs have left them alone
        assert_same(got, want)
    with pytest.raises(stair.Error, match="depends on data"):
        model.run(feeds, out={"y": np.empty((1, 8), "f4")})


def test_a_loop_with_all_that_can_vary(target):
    model = stair.compile(WINDING, target)
    for turns in (50, 1, 4):
        feeds = WINDING_FEEDS | {"n": np.array(turns)}
        assert_same(model.run(feeds), onnxruntime_outputs(WINDING, feeds))
    none = model.run(WINDING_FEEDS | {"n": np.array(0)})
    assert none["rows"].shape == (0, 3) and none["all"].tolist() == [1, -2, 3]


@pytest.mark.parametrize("device", ["cpu", "opencl-gpu"])
def test_control_flow_survives_each_pass_and_its_text(opencl, device, tmp_path):
    module, passes = stair.read(WINDING), stair.pipeline(device)
    expected = onnxruntime_outputs(WINDING, WINDING_FEEDS)
    for position in range(len(passes)):
        before, module = str(module), lowered(module, passes[position : position + 1])
        if str(module) == before:
            continue
        write_together(weight_files(module, tmp_path / "a.mlir", tmp_path))
        (tmp_path / "a.mlir").write_text(str(module))
        module = stair.read(tmp_path / "a.mlir")
        assert_same(stair.interpret(module, WINDING_FEEDS), expected)
    assert_same(stair.compile(module, pipeline=[]).run(WINDING_FEEDS), expected)


def test_sorts_scatters_and_loops_stay_in_bounds(oclgrind):
    graph = """(float[n] x) => (float[] y) { u, i, j, c = Unique(x)  s = CumSum(u, zero)  y = Gather(s, j) }"""
    for model, feeds in [
        (onnx_model(graph, zero=np.int64(0)), {"x": np.arange(37, dtype="f4") % 7}),
        (WINDING, WINDING_FEEDS),
    ]:
        assert_same(
            stair.compile(model, "opencl-gpu:oclgrind").run(feeds),
            onnxruntime_outputs(model, feeds),
        )
    assert oclgrind() == ""


@pytest.mark.parametrize(
    ("body", "bad", "words"),
    [
        ("y = Reshape(x, n)", [4, 2], "as many elements"),
        ("y = Reshape(x, n)", [-1, -1], "only one"),
        ("y = Expand(x, n)", [-2, 6], "negative"),
        ("y = ConstantOfShape(n)", [2**40, 2**40], "memory|limit"),
        ("y = GatherElements(x, n)", [0, 6], "out of range"),
        ("y = ScatterElements(x, n, two)", [-7, 0], "out of range"),
        ("i = Unsqueeze(n, one) y = GatherND(x, i)", [0, 2**62], "out of range"),
        ("i = Unsqueeze(n, one) y = ScatterND(x, i, two)", [6, 1], "out of range"),
    ],
)
def test_bad_data_fails_the_run_and_not_the_next(target, body, bad, words):
    graph = f"(float[6] x, int64[2] n) => (float[] y) {{ {body.replace('y =', '[bad] y =')} }}"
    source = onnx_model(graph, one=np.array([1]), two=np.ones(2, "f4"))
    model, x = stair.compile(source, target), np.arange(6, dtype="f4")
    with pytest.raises(stair.Error, match=words):
        model(x, np.array(bad))
    feeds = {"x": x, "n": np.array([1, 6] if "Expand" in body else [3, 2])}
    assert_same(model.run(feeds), onnxruntime_outputs(source, feeds))


def test_a_branch_that_is_not_taken_requires_nothing(target):
    model = onnx_model(
        """(float[n] x, bool k) => (float[] y) { y = If(k) <then_branch = t () => (float[] a) { a = Add(x, w) },
        else_branch = e () => (float[] b) { b = Neg(x) }> }""", w=(4,),
    )  # fmt: skip
    compiled = stair.compile(model, target)
    assert compiled(np.ones(3, "f4"), np.array(False)).tolist() == [-1] * 3
    with pytest.raises(stair.Error, match="broadcast"):
        compiled(np.ones(3, "f4"), np.array(True))


SUMS = onnx_model(
    "(float[n,3] x, int64[k] axes) => (float[] y) { y = ReduceSum<keepdims=0>(x, axes) }"
)


@pytest.fixture
def builds(monkeypatch):
    made, build = [], building.compile_apart
    monkeypatch.setattr(building, "compile_apart", lambda *given: made.append(1) or build(*given))
    return made


def test_specialising_keeps_a_bounded_cache(builds, monkeypatch):
    monkeypatch.setattr(specializing, "MAX_VERSIONS", 2)
    model = stair.compile(SUMS)
    assert [spec.name for spec in model.inputs] == ["x", "axes"]
    for rows, axes, count in [
        (2, [0], 1),
        (5, [0], 1),
        (2, [0, 1], 2),
        (2, [0], 2),
        (2, [1], 3),
        (4, [0], 3),
        (2, [0, 1], 4),
    ]:
        x = np.arange(rows * 3, dtype="f4").reshape(rows, 3)
        np.testing.assert_array_equal(model(x, np.array(axes)), x.sum(tuple(axes)))
        assert len(builds) == count
    with pytest.raises(stair.Error, match="no axis 5"):
        model(x, np.array([5]))


def test_a_value_can_be_pinned():
    with pytest.raises(stair.Error, match=matching("ReduceSum", "pin the values of 'axes'")):
        stair.read(SUMS)
    assert stair.compile(SUMS, values={"axes": [1]})(np.ones((2, 3), "f4")).tolist() == [3, 3]
    for values in ({"axes": [0.5]}, {"axes": [[1]]}, {"other": [1]}):
        with pytest.raises(stair.Error, match="'axes'"):
            stair.compile(SUMS, values=values)


def test_a_shape_may_decide_a_rank():
    model = onnx_model(
        """(float[n,2] x) => (float[] y) { s = Shape<end=1>(x)  k = Equal(s, one)
        y = If(k) <then_branch = t () => (float[] a) { a = Squeeze(x, zero) },
                   else_branch = e () => (float[] b) { b = Identity(x) }> }""",
        one=np.array([1]), zero=np.array([0]),
    )  # fmt: skip
    compiled = stair.compile(model)
    assert [compiled(np.ones((n, 2), "f4")).shape for n in (1, 3)] == [(2,), (3, 2)]


def test_a_size_is_bound_once_and_adds_no_compilation(builds):
    model = stair.compile(
        onnx_model("(float[12] x, int64[2] s) => (float[a,b] y) { y = Reshape(x, s) }")
    )
    assert [model(np.ones(12, "f4"), np.array(s)).shape for s in ([3, 4], [-1, 2])] == [
        (3, 4),
        (6, 2),
    ]
    assert len(builds) == 1


def test_constant_scales_give_fixed_sizes():
    graph = "(float[1,1,9,10] x) => (float[a,b,c,d] y) { y = Resize(x, , s) }"
    model = stair.compile(onnx_model(graph, s=np.array([1, 1, 0.6, 1.7], "f4")))
    assert [*model.outputs[0].shape] == [1, 1, 5, 17]
