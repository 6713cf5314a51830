import numpy as np
import onnx
import pytest
from checks import assert_same, count, feeds_for, matching, onnx_model, onnxruntime_outputs

import stair

RELU = "(float[n,4] x) => (float[n,4] y) { y = Relu(x) }"


def test_one_error_lists_every_unsupported_operator():
    model = onnx_model("""(float[2,2] x) => (float y) {
        [first] a = RegexFullMatch(x)  b = RegexFullMatch(x)
        [odd] c = my.domain.Relu(a)  y = Add(b, c) }""")
    wanted = matching(
        "RegexFullMatch: 2 nodes, such as 'first'", "my.domain.Relu: 1 node, such as 'odd'"
    )
    with pytest.raises(stair.Error, match=wanted):
        stair.compile(model)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[2] a, float[3] b) => (float y) { [n] y = Add(a, b) }", ["'n'", "[2]", "[3]"]),
        ("(float[2] a, int64[2] b) => (float y) { y = Add(a, b) }", ["f32 and i64"]),
        ("(float[4] a) => (float y) { i = ArgMax(a) y = Unsqueeze(a, i) }", ["Unsqueeze", "data"]),
        ("(float[4] a) => (float y) { y = Relu<unheard=1>(a) }", ["Relu", "unheard"]),
        ("(bool c) => (bool y) { y = If<then_branch = g () => (bool c) {}>(c) }", ["else_branch"]),
        ("(float[4] a) => (float y) { y = Relu(missing) }", ["'missing'"]),
        ("(string[4] a) => (string y) { y = Unique(a) }", ["Unique", "strings"]),
        ("(complex64[4] a) => (float y) { y = Cast<to=1>(a) }", ["'a'", "complex64"]),
    ],
)
def test_what_is_refused_is_named(graph, words):
    with pytest.raises(stair.Error, match=matching(*words)):
        stair.compile(onnx_model(graph))


def test_shape_subgraphs_fold_with_symbolic_sizes():
    model = onnx_model(
        """(float[b,s,6] x) => (float[b,s,2,3] y) {
            shape = Shape(x)  lead = Slice(shape, zero, two)  new = Concat<axis=0>(lead, tail)
            same = Equal(new, minus)  fixed = Where(same, two, new)  y = Reshape(x, fixed) }""",
        zero=np.array([0]), two=np.array([2]), tail=np.array([2, -1]), minus=np.array([-2]),
    )  # fmt: skip
    module = stair.read(model)
    assert [op.name for op in module.walk() if op.name.startswith("graph.")] == ["graph.reshape"]
    feeds = feeds_for(module, b=2, s=5)
    assert_same(stair.compile(module).run(feeds), onnxruntime_outputs(model, feeds))


def test_a_symbolic_dimension_may_broadcast():
    model = stair.compile(onnx_model("(float[n] a, float[m] b) => (float y) { y = Sub(a, b) }"))
    for n, m in [(1, 9), (9, 1), (9, 9), (0, 1)]:
        a, b = np.arange(n, dtype="f4"), np.arange(m, dtype="f4") * 3
        np.testing.assert_array_equal(model(a, b), a - b)
    with pytest.raises(stair.Error, match=matching("broadcast", "'a' is [2]", "'b' is [3]")):
        model(np.ones(2, "f4"), np.ones(3, "f4"))


def test_unsorted_nodes_and_initializers_listed_as_inputs():
    model = onnx_model(
        "(float[2] x, float[2] w) => (float[2] y) { y = Neg(t) t = Add(x, w) }", w=np.ones(2, "f4")
    )
    assert stair.compile(model)(np.ones(2, "f4")).tolist() == [-2, -2]


def test_shapes_pin_dimensions():
    assert stair.compile(onnx_model(RELU)).inputs[0].shape == ("n", 4)
    assert stair.compile(onnx_model(RELU), shapes={"x": (3, 4)}).outputs[0].shape == (3, 4)
    assert stair.compile(stair.read(onnx_model(RELU)), shapes={"x": (3, 4)}).outputs[0].shape == (
        3,
        4,
    )
    for shapes in ({"x": (3, 5)}, {"x": (3,)}, {"z": (3, 4)}, {"x": (-1, 4)}, {"x": 3}):
        with pytest.raises(stair.Error, match="'x'"):
            stair.compile(onnx_model(RELU), shapes=shapes)


def test_large_weights_stay_out_of_the_text(tmp_path):
    path = tmp_path / "модель 1.onnx"
    model = onnx_model("(float[2,40] x) => (float[2,9] y) { y = MatMul(x, w) }", w=(40, 9))
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    module = stair.read(path)
    assert count(module, "stair.constant") == 1
    assert '"w" in "' in str(module)
    assert stair.compile(path)(np.zeros((2, 40), "f4")).shape == (2, 9)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(stair.Error, match=r"gone\.onnx"):
        stair.compile(tmp_path / "gone.onnx")


def test_external_data_is_read_from_beside_the_model_and_nowhere_else(tmp_path):
    model = onnx_model("(float[2,40] x) => (float[2,9] y) { y = MatMul(x, w) }", w=(40, 9))
    feeds = feeds_for(stair.read(model))
    expected = onnxruntime_outputs(model, feeds)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    data, far = (tmp_path / "w.bin").read_bytes(), 2**31 + 64
    with (tmp_path / "w.bin").open("wb") as file:  # sparse, so it takes no room
        file.seek(far)
        file.write(data)
    entries = {entry.key: entry for entry in model.graph.initializer[0].external_data}
    entries["offset"].value = str(far)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert_same(stair.compile(tmp_path / "m.onnx").run(feeds), expected)
    with pytest.raises(stair.Error, match="from its path"):
        stair.compile(model)
    for location, words in [("../w.bin", "outside"), ("gone", "gone"), ("m.onnx", "too short")]:
        entries["location"].value = location
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(stair.Error, match=words):
            stair.compile(tmp_path / "m.onnx")


FUNCTIONS = """<ir_version: 9, opset_import: ["" : 18, "mine" : 1]>
    g (float[n] x) => (float[n] y) { a = mine.Twice<slope=0.5>(x)  y = mine.Twice(a) }
    <domain: "mine", opset_import: ["" : 18, "mine" : 1]>
    Twice <slope: float = 0.25> (p) => (q) { r = mine.Once<by=@slope>(p)  q = Add(r, r) }
    <domain: "mine", opset_import: ["" : 18, "mine" : 1]>
    Once <by> (p) => (q) { q = LeakyRelu<alpha=@by>(p) }"""


def test_a_models_own_functions():
    model = stair.compile(onnx.parser.parse_model(FUNCTIONS))
    assert model(np.array([-8, 1], "f4")).tolist() == [-4, 4]
    for inner, words in [("mine.Twice", "nest"), ("mine.Unknown", "mine.Unknown: 1 node")]:
        with pytest.raises(stair.Error, match=words):
            stair.compile(onnx.parser.parse_model(FUNCTIONS.replace("LeakyRelu", inner)))


def test_an_old_opset_will_do_for_operators_that_have_not_changed():
    assert stair.compile(onnx_model(RELU, 6))(-np.ones((1, 4), "f4")).max() == 0
    with pytest.raises(stair.Error, match="Add"):
        stair.compile(onnx_model("(float[2] x) => (float[2] y) { y = Add(x, x) }", 6))
