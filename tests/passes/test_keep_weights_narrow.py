"""Weights that are widened in registers."""

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, feeds_for, lowered, up_to

import stair

LAYERS = {
    "product": lambda x, weights: x @ weights(96, 150),
    "transposed": lambda x, weights: x @ weights(150, 96).transpose(),
    "merged": lambda x, weights: (x @ weights(96, 80)) * (x @ weights(96, 80)).relu(),
    "convolution": lambda x, weights: x.reshape([-1, 8, 3, 4]).conv(
        weights(208, 8, 3, 3), strides=2, padding=1
    ),
}


def build(name, dtype):
    builder, random, arrays = stair.GraphBuilder(), np.random.default_rng(0), []

    def weights(*shape):
        arrays.append(random.uniform(0 if dtype == "u1" else -127, 127, shape).astype(dtype))
        return builder.constant(arrays[-1]).cast("f4")

    module = builder.build(LAYERS[name](builder.input("x", ["m", 96]), weights))
    return module, sum(each.nbytes for each in arrays)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("dtype", ["f2", "i1", "u1"])
@pytest.mark.sweep(2)
def test_weights_keep_their_width_and_their_values(name, dtype):
    module, size = build(name, dtype)
    narrow = lowered(module, up_to("evaluate-weights", stair.pipeline("cpu:x86-64-v3")))
    used = [op for op in narrow.walk() if op.name == "stair.constant" and op.result.first_use]
    assert sum(op.array().nbytes for op in used) < 1.2 * size
    feeds = feeds_for(module, m=3)
    assert_same(stair.interpret(narrow, feeds), stair.interpret(module, feeds))
    assert_compiles_right(module, {"m": 1}, {"m": 29})
