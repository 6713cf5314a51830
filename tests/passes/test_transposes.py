"""Tiles that are transposed in their registers, and the remainders around them."""

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, count, feeds_for, lowered, onnx_model, up_to

import stair


def transposition(shape, order, dtype):
    builder = stair.GraphBuilder()
    return builder.build(builder.input("x", shape, dtype).transpose(order))


@pytest.mark.parametrize(
    ("shape", "order", "dtype"),
    [
        ((64, 48), (1, 0), "f4"),
        ((37, 53), (1, 0), "f8"),
        ((2, 3, 19, 21), (0, 2, 3, 1), "f4"),
        ((2, 67, 35), (0, 2, 1), "u1"),
        ((33, 18), (1, 0), "?"),
    ],
    ids=str,
)
def test_a_transposition_shuffles_its_rows(shape, order, dtype):
    module = transposition(shape, order, dtype)
    vectorized, feeds = lowered(module, up_to("vectorize")), feeds_for(module)
    want = feeds["x"].transpose(order)
    assert count(vectorized, "loop.shuffle")
    np.testing.assert_array_equal(*stair.interpret(vectorized, feeds).values(), want)
    np.testing.assert_array_equal(stair.compile(module)(feeds["x"]), want)


def test_a_transposition_of_any_size():
    sizes = [{"m": m, "n": n} for m, n in ((0, 3), (1, 1), (16, 16), (17, 50), (131, 15))]
    assert_compiles_right(transposition(("m", "n"), (1, 0), "f4"), *sizes)


def test_a_convolution_that_writes_channels_first():
    graph = "(float[1,8,h,w] x) => (float[] y) { c = Conv<strides=[2,2]>(x, k)  y = Relu(c) }"
    module = stair.read(onnx_model(graph, k=(35, 8, 3, 3)))
    vectorized, feeds = lowered(module, up_to("vectorize")), feeds_for(module, h=3, w=39)
    assert count(vectorized, "loop.shuffle")
    assert_same(stair.interpret(vectorized, feeds), stair.interpret(module, feeds))
    assert_compiles_right(module, {"h": 3, "w": 3}, {"h": 5, "w": 9}, {"h": 7, "w": 41})
