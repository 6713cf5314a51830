"""Sequences and optional values, inside a graph and at its edge."""

# ruff: noqa: E501

import numpy as np
import onnx
import pytest
from checks import assert_same, lowered, onnx_model, onnxruntime_outputs

import stair
from stair.tools import cli

NUMBERS = {
    name: np.int64(number)
    for name, number in {"zero": 0, "one": 1, "two": 2, "three": 3, "last": -1}.items()
} | {"yes": np.array(True), "first": np.array([0]), "second": np.array([1])}
X = "(float[n,m] x, int64 k) => (float[] y)"


def grown(body, start="e = SequenceEmpty()"):
    """A loop of `k` iterations, whose body makes the list `t` from the list `s`."""
    return f"""{start}  all = Loop(k, yes, e) <body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {{
        d = Identity(c)  {body} }}>"""


PREFIX = "j = Add(i, one)  end = Unsqueeze(j, first)  p = Slice(x, first, end, second)"
GRAPHS = {
    "unbind": "s = SplitToSequence<axis=1, keepdims=0>(x, one)  a = SequenceAt(s, k)  b = SequenceAt(s, last)  y = Sub(a, b)",
    "stack": "s = SplitToSequence<axis=1>(x)  y = ConcatFromSequence<axis=-1, new_axis=1>(s)",
    "chunks": "s = SplitToSequence<axis=1>(x, two)  t = SequenceErase(s, zero)  y = ConcatFromSequence<axis=1>(t)",
    "lengths": """s = Shape<start=1>(x)  r = Sub(s, k)  l = Unsqueeze(k, first)  both = Concat<axis=0>(l, r)
        parts = SplitToSequence<axis=1>(x, both)  y = SequenceAt(parts, last)""",
    "insert": """a = Neg(x)  b = Concat<axis=0>(x, a)  s = SequenceConstruct(x, a, a)  t = SequenceInsert(s, b, k)
        u = SequenceErase(t)  y = ConcatFromSequence<axis=0>(u)""",
    "append": grown("r = Gather(x, i)  t = SequenceInsert(s, r)") + " y = ConcatFromSequence<axis=1, new_axis=1>(all)",
    "ragged": grown(f"{PREFIX}  t = SequenceInsert(s, p)") + " y = ConcatFromSequence<axis=1>(all)",
    "prepend": grown(f"{PREFIX}  t = SequenceInsert(s, p, zero)") + " y = SequenceAt(all, last)",
    "recurrence": grown("p = SequenceAt(s, last)  q = Add(p, x)  t = SequenceInsert(s, q)", "e = SequenceConstruct(x)")
    + " y = ConcatFromSequence<axis=0>(all)",
    "filter": grown("""r = Gather(x, i)  odd = Mod(i, two)  skips = Cast<to=9>(odd)
        t = If(skips) <then_branch = f () => (seq(float[]) u) { u = Identity(s) },
                       else_branch = g () => (seq(float[]) v) { v = SequenceInsert(s, r) }>""")
    + " y = ConcatFromSequence<axis=0>(all)",
    "map": """s = SplitToSequence(x)  t = SequenceMap(s, x) <body = b (float[] a, float[] w) => (float[] o) { o = Mul(a, w) }>
        n = SequenceLength(t)  j = Sub(n, k)  y = SequenceAt(t, j)""",
    "ranks": "r = Gather(x, zero)  s = SequenceConstruct(x, r, x, r)  a = SequenceAt(s, k)  y = Add(a, x)",
    "optional": """many = Greater(k, one)
        o = If(many) <then_branch = f () => (optional(float[]) u) { u = Optional(x) },
                      else_branch = g () => (optional(float[]) v) { v = Optional<type = float[]>() }>
        has = OptionalHasElement(o)
        y = If(has) <then_branch = h () => (float[] p) { p = OptionalGetElement(o) }, else_branch = l () => (float[] q) { q = Neg(x) }>""",
}  # fmt: skip


def model_of(name):
    return onnx_model(f"{X} {{ {GRAPHS[name]} }}", **NUMBERS)


def feeds_of(n, m, k):
    return {"x": np.arange(n * m, dtype="f4").reshape(n, m), "k": np.array(k)}


def assert_matches(source, run):
    for sizes in [(3, 5, 1), (4, 4, 3), (2, 7, 2)]:
        assert_same(run(feeds_of(*sizes)), onnxruntime_outputs(source, feeds_of(*sizes)))


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.sweep(3)
def test_inside_a_graph(name):
    source = model_of(name)
    assert_matches(source, stair.compile(source).run)
    module = stair.read(source, shapes={"x": (4, 4)})
    feeds = feeds_of(4, 4, 3)
    assert_same(stair.interpret(module, feeds), onnxruntime_outputs(source, feeds))


@pytest.mark.slow
@pytest.mark.parametrize("device", ["opencl", "wasm"])
@pytest.mark.parametrize("name", ["ragged", "filter", "recurrence", "ranks", "optional"])
def test_on_other_targets(opencl, name, device):
    assert_matches(model_of(name), stair.compile(model_of(name), device).run)


def test_a_tensor_may_be_appended_to_itself(target):
    source = onnx_model(
        """(float[1,m] x, int64 k) => (float[] y, float[] z) { y, z = Loop(k, yes, x, x) <body = b (int64 i, bool c, float[] a, float[] old)
            => (bool d, float[] twice, float[] before) { d = Identity(c)  twice = Concat<axis=1>(a, a)  before = Identity(a) }> }""",
        **NUMBERS,
    )  # fmt: skip
    feeds = feeds_of(1, 3, 12)
    assert_same(stair.compile(source, target).run(feeds), onnxruntime_outputs(source, feeds))


def test_a_list_of_known_length_costs_nothing():
    graph = "(float[3,4] x) => (float[4] y) { s = SplitToSequence<keepdims=0>(x)  y = SequenceAt(s, last) }"
    names = [op.name for op in stair.read(onnx_model(graph, **NUMBERS)).walk()]
    assert [name for name in names if name.startswith("graph.")] == ["graph.slice", "graph.reshape"]


@pytest.mark.parametrize("name", ["append", "ragged", "filter", "recurrence"])
def test_appending_copies_nothing_that_is_already_there(name):
    module = lowered(stair.read(model_of(name)), "simplify")
    loops = [op for op in module.walk() if op.name == "graph.loop"]
    assert loops and all(sorted(op.appended) == [*range(len(op.results))] for op in loops)
    assert_matches(model_of(name), lambda feeds: stair.interpret(module, feeds))


@pytest.mark.parametrize(
    ("name", "k", "words"),
    [("unbind", 5, "out of range"), ("unbind", -6, "out of range"), ("append", 0, "no tensors")],
)
def test_a_wrong_position_fails_the_run(name, k, words):
    with pytest.raises(stair.InputError, match=words):
        stair.compile(model_of(name)).run(feeds_of(3, 5, k))


EDGE = onnx_model(
    """(seq(float[n,2]) s, optional(float[2]) bias) => (seq(float[]) t, optional(float[2]) same) {
    has = OptionalHasElement(bias)  same = Identity(bias)
    t = If(has) <then_branch = f () => (seq(float[]) u) { b = OptionalGetElement(bias)
                    u = SequenceMap(s, b) <body = m (float[] x, float[] y) => (float[] z) { z = Add(x, y) }> },
                 else_branch = g () => (seq(float[]) v) { v = Identity(s) }> }"""
)


def test_lists_and_none_at_the_edge(tmp_path):
    (tmp_path / "m.mlir").write_text(str(stair.read(EDGE)))
    stair.compile(tmp_path / "m.mlir").save(tmp_path / "m.stair")
    model, bias = stair.load(tmp_path / "m.stair"), np.array([10, 20], "f4")
    assert str(model.inputs) == "(s: sequence(float32[?, 2]), bias: optional(float32[2]))"
    arrays = [np.arange(2 * n, dtype="f4").reshape(n, 2) for n in (3, 0, 1)]
    biased, same = model(arrays, bias)
    assert [x.tolist() for x in biased] == [(x + bias).tolist() for x in arrays]
    assert same.tolist() == [10, 20]
    for kept, absent in model(arrays, None), model(arrays):
        assert [x.tolist() for x in kept] == [x.tolist() for x in arrays] and absent is None
    assert model([], bias)[0] == []
    for wrong, words in [(bias, "list"), ([bias], "rank 1"), ([np.ones((1, 2))], "float64")]:
        with pytest.raises(stair.InputError, match=words):
            model(wrong, bias)


def test_the_command_reads_and_writes_sequences(tmp_path):
    onnx.save(EDGE, tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", s=np.ones((2, 1, 2), "f4"))
    files = [str(tmp_path / name) for name in ("m.onnx", "in.npz", "out.npz")]
    cli.main(["run", files[0], files[1], "-o", files[2]])
    assert list(np.load(files[2])) == ["t.0", "t.1"]
