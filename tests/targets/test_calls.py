"""A model remembers what follows from the shapes of a call. Later calls must not suffer for it."""

import gc
import weakref

import numpy as np
import pytest
from checks import assert_compiles_right, lowered, matching, onnx_model

import stair


def test_remembered_shapes_excuse_no_other_fault():
    builder = stair.GraphBuilder()
    model = stair.compile(
        builder.build(builder.input("a", ["n", 2]) - builder.input("b", ["n", 2]))
    )
    x = np.arange(4, dtype="f4").reshape(2, 2)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), "f4", offset=1).reshape(2, 2)
    for _ in range(2):
        assert model(x, x.T).tolist() == [[0, -1], [1, 0]]
        assert not model(x, unaligned).any()
        for other, words in [(x.view("i4"), "int32"), (x[:1], "n = 1"), (x.ravel(), "rank 1")]:
            with pytest.raises(stair.Error, match=matching("'b'", words)):
                model(x, other)


def test_each_run_starts_from_its_own_sizes():
    body = "{ z = NonZero(x) y = Gather<axis=1>(z, i) }"
    model = stair.compile(onnx_model(f"(float[n] x, int64[1] i) => (int64[] y, int64[] z) {body}"))
    results = []
    for x in ([1, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0, 1], [1, 1, 1]):
        try:
            results.append(model(x, [0])[1])
        except stair.Error:
            results.append(np.array(-1))
    assert [each.tolist() for each in results] == [[[0, 2]], -1, [[1]], [[3]], [[0, 1, 2]]]


def test_a_model_keeps_no_array_and_needs_no_collector():
    stair.register_function("calls.negate")(lambda x, y: np.negative(x, y))
    builder = stair.GraphBuilder()
    x = builder.input("x", ["n"])
    model = stair.compile(builder.build(builder.call("calls.negate", [x], x.shape)))
    gc.disable()
    try:
        for size in (2, 3, 2):
            output = model(given := np.ones(size, "f4"))
            assert output.tolist() == [-1] * size
        watched = [weakref.ref(each) for each in (given, output, model._executor._idle[0])]
        del given, output
        assert [each() is None for each in watched] == [True, True, False]
        del model
        assert watched[2]() is None
    finally:
        gc.enable()


def test_a_guarded_loop_is_right_alone_and_shared():
    module = stair.read(onnx_model("(float[n,40] x) => (float[] y) { y = Softmax(x) }"))
    assert " when 8192 <= " in str(lowered(module, stair.pipeline()))
    assert_compiles_right(module, {"n": 0}, {"n": 3}, {"n": 700})
