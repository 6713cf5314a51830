"""Softmaxes and norms whose rows overflow the cache."""

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, count, feeds_for, lowered, up_to

import stair
from stair.targets.descriptions.costs import override_costs
from stair.targets.descriptions.costs.ranges import SMALLEST

ROW_OPS = pytest.mark.parametrize("op", ["softmax", "layer_norm"])


def in_small_blocks(op, shape, *arguments):
    builder = stair.GraphBuilder()
    module = builder.build(getattr(builder.input("x", shape), op)(*arguments))
    override_costs(module, {"long_row_per_l2": SMALLEST, "row_block": 16})
    assert count(lowered(module, up_to("split-long-rows")), "loop.reduce_tuple")
    return module


@ROW_OPS
def test_the_interpreter_agrees(op):
    module = in_small_blocks(op, [2, "n"])
    split, feeds = lowered(module, up_to("split-long-rows")), feeds_for(module, n=37)
    assert_same(stair.interpret(split, feeds), stair.interpret(module, feeds))


@ROW_OPS
def test_one_compilation_serves_any_length(target, op):
    sizes = ({"n": n} for n in (0, 1, 16, 17, 1000))
    assert_compiles_right(in_small_blocks(op, [3, "n"]), *sizes, target=target)


def test_a_softmax_of_hard_rows():
    module, x = in_small_blocks("softmax", [6, 50]), np.zeros((6, 50), np.float32)
    x[0], x[1, :40], x[2, 20], x[3, 33] = -np.inf, -np.inf, np.inf, np.nan
    x[4], x[5] = -3e38, np.arange(50) * 40
    assert_same(stair.compile(module).run({"x": x}), stair.interpret(module, {"x": x}))


def test_a_norm_far_from_zero_keeps_its_digits():
    x = (np.random.default_rng(0).standard_normal((1, 5000)) + 40_000).astype("f4")
    centred = x - x.mean(dtype="f8")
    got = stair.compile(in_small_blocks("layer_norm", x.shape))(x)
    np.testing.assert_allclose(got, centred / np.sqrt(centred.var() + 1e-5), atol=1e-5)


@ROW_OPS
@pytest.mark.parametrize(("length", "is_split"), [(4096, False), (4_000_000, True)])
def test_only_long_rows_are_split(op, length, is_split):
    builder = stair.GraphBuilder()
    module = builder.build(getattr(builder.input("x", [1, length]), op)())
    assert bool(count(lowered(module, up_to("split-long-rows")), "loop.reduce_tuple")) == is_split
