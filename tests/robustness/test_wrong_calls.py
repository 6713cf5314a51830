"""A wrong call of a public function is a `stair.InputError` that shows the right one."""

import importlib.metadata

import numpy as np
import pytest
from checks import matching, onnx_model

import stair

SOURCE = onnx_model("(float[n] x) => (float[n] y) { y = Neg(x) }")
X = np.ones(2, "f4")


@pytest.fixture(scope="module")
def model():
    return stair.compile(SOURCE)


CALLS = {
    "a list of inputs": (lambda m: m.run([X]), "model.run({'x': array})"),
    "a name": (lambda m: m.run("x"), "model.run({'x': array})"),
    "an array for out": (lambda m: m.run({"x": X}, out=X.copy()), "out={'y': array}"),
    "ragged": (lambda m: m([[1.0], [2.0, 3.0]]), "'x'"),
    "doubles": (lambda m: m(np.ones(2)), "float64"),
    "a bare shape": (lambda _: stair.compile(SOURCE, shapes=(1, 128)), "shapes={"),
    "bare values": (lambda _: stair.compile(SOURCE, values=[1]), "values={"),
    "bytes to compile": (lambda _: stair.compile(SOURCE.SerializeToString()), "load_from_string"),
    "bytes to load": (lambda _: stair.load(b"\x89STAIR"), "stair.load("),
    "an unknown option": (lambda _: stair.compile(SOURCE, thread=1), "stair.compile("),
    "an unknown target": (lambda _: stair.compile(SOURCE, "gpu"), "opencl"),
    "no path": (lambda m: m.save(None), "save("),
    "a proto to interpret": (lambda _: stair.interpret(SOURCE, {"x": X}), "stair.read("),
    "a number for a shape": (lambda _: stair.GraphBuilder().input("x", 3), "GraphBuilder.input("),
    "the truth of a tensor": (lambda _: bool(stair.GraphBuilder().input("x", [1]) == 0), "where"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_wrong_call(model, name):
    call, shown = CALLS[name]
    with pytest.raises(stair.InputError, match=matching(shown)):
        call(model)


def test_compiling_a_saved_model_points_to_load(model, tmp_path):
    model.save(tmp_path / "m.stair")
    with pytest.raises(stair.InputError, match=matching("stair.load(")):
        stair.compile(tmp_path / "m.stair")


def test_pythons_numbers_take_the_inputs_type(model):
    assert model([1.5, 2]).tolist() == [-1.5, -2]


def test_the_kinds_of_error_and_the_version():
    assert issubclass(stair.InputError, stair.Error)
    with pytest.raises(stair.UnsupportedError, match="StringNormalizer"):
        stair.compile(onnx_model("(float[1] x) => (float[1] y) { y = StringNormalizer(x) }"))
    assert stair.__version__ == importlib.metadata.version("stair")


def test_operators_are_elementwise():
    builder, values = stair.GraphBuilder(), np.array([0, 2, -3], "f4")
    x = builder.input("x", [3])
    outputs = {"filled": builder.where(x == 0, 9.0, x), "other": x != 2, "power": 2**x}
    filled, other, power = stair.compile(builder.build(outputs))(values)
    assert (filled.tolist(), other.tolist()) == ([9, 2, -3], [True, False, True])
    assert power.tolist() == [1, 4, 0.125]

    k = stair.KernelBuilder()
    a = k.input("a", [3])
    squares = k.compute("b", [3], lambda i: k.where(a[i] == 0, 9.0, a[i] ** 2))
    assert stair.compile(k.build(squares))(values).tolist() == [9, 4, 9]
