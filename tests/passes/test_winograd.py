import numpy as np
import pytest
from checks import assert_same, count, feeds_for, lowered

import stair
from stair.dialects.core.attributes import IntAttr


def layer(shape, filters, padding, tile=None):
    builder, random = stair.GraphBuilder(), np.random.default_rng(0)
    weights = random.standard_normal((filters, shape[1], 3, 3), np.float32)
    y = builder.input("x", shape).conv(weights, weights[:, 0, 0, 0], padding=padding)
    module = builder.build(y.relu())
    for op in module.walk():
        if op.name == "graph.conv" and tile:
            op.winograd = IntAttr(tile)
    return module


@pytest.mark.parametrize("tile", [2, 4])
def test_the_pass_keeps_the_result(tile):
    module = layer((2, 3, 5, 7), 2, 1, tile)
    rewritten, feeds = lowered(module, "set-target,winograd"), feeds_for(module)
    assert count(rewritten, "graph.conv") == 0
    assert_same(stair.interpret(rewritten, feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize(
    ("shape", "filters", "padding", "tile", "target"),
    [
        ((1, 19, 9, 14), 21, 1, 4, "cpu"),
        ((2, 8, 3, 3), 5, 0, 4, "cpu"),
        ((1, 1, 6, 5), 1, [2, 0], 2, "cpu"),
        (("n", 9, "h", "w"), 16, 1, 4, "cpu"),
        ((1, 9, 6, 7), 9, 1, 2, "opencl"),
        ((1, 9, 6, 7), 9, 1, 2, "opencl-gpu"),
    ],
    indirect=["target"],
)
def test_compiled(shape, filters, padding, tile, target):
    module = layer(shape, filters, padding, tile)
    model = stair.compile(module, target)
    for sizes in ({"n": 1, "h": 1, "w": 2}, {"n": 3, "h": 8, "w": 13}, {"n": 0, "h": 4, "w": 4}):
        feeds = feeds_for(module, **sizes)
        assert_same(model.run(feeds), stair.interpret(module, feeds))


def test_without_it_an_infinity_stays_one():
    module = layer((1, 64, 28, 28), 64, 1)
    assert count(lowered(module, "set-target,winograd"), "graph.conv") == 0
    feeds = feeds_for(module)
    feeds["x"][0, 3, 9, 9] = np.inf
    model = stair.compile(module, pipeline=stair.pipeline().without("winograd"))
    assert_same(model.run(feeds), stair.interpret(module, feeds))
