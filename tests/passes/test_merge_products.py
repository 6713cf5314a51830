"""Products that share an input."""

import numpy as np
import pytest
from checks import (
    assert_compiles_right,
    assert_same,
    count,
    feeds_for,
    lowered,
    onnx_model,
    up_to,
)

import stair
from stair.dialects.program import kernels_of

WEIGHTS = {"a": (12, 7), "b": (12, 7), "c": (12, 3), "u": (7,), "w": (3,)}

CASES = {
    "gate and up": ("g = MatMul(x, a)  h = MatMul(x, b)  s = Sigmoid(g)  y = Mul(s, h)", 1),
    "with biases": (
        """g = MatMul(x, a)  i = Add(g, u)  h = MatMul(x, c)  j = Add(w, h)
        y = Concat<axis=1>(j, i)""",
        1,
    ),
    "one bias": ("g = MatMul(x, a)  i = Add(g, u)  h = MatMul(x, b)  y = Mul(i, h)", 2),
    "other inputs": ("g = MatMul(x, a)  r = Relu(x)  h = MatMul(r, b)  y = Mul(g, h)", 2),
    "tied weights": (
        """g = MatMul(x, a)  h = MatMul(x, b)  r = Relu(x)  i = MatMul(r, b)  y = Sum(g, h, i)""",
        3,
    ),
}


@pytest.mark.parametrize(("body", "products"), CASES.values(), ids=CASES)
def test_merging_keeps_the_result(body, products):
    module = stair.read(onnx_model(f"(float[m,12] x) => (float[] y) {{ {body} }}", **WEIGHTS))
    merged, feeds = lowered(module, up_to("merge-products")), feeds_for(module, m=3)
    assert count(merged, "graph.contract") == products
    assert_same(stair.interpret(merged, feeds), stair.interpret(module, feeds))
    assert_compiles_right(module, {"m": 1}, {"m": 19})


def test_the_heads_of_an_attention_are_read_in_place():
    builder = stair.GraphBuilder()
    x = builder.input("x", [1, 24, 32])
    weights = np.random.default_rng(0).standard_normal((3, 32, 32), np.float32) / 8
    q, k, v = ((x @ w).reshape([1, 24, 2, 16]).transpose([0, 2, 1, 3]) for w in weights)
    heads = (q @ k.transpose([0, 1, 3, 2])).softmax() @ v
    module = builder.build(heads.transpose([0, 2, 1, 3]).reshape([1, 24, 32]))
    kernels = kernels_of(lowered(module, up_to("outline-kernels")))
    assert [name.rstrip("0123456789") for name in kernels].count("contract") == 3
    assert len(kernels) == 4  # the softmax is the other one
    assert_compiles_right(module)
