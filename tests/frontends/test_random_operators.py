# ruff: noqa: E501

import numpy as np
import pytest
from checks import assert_same, onnx_model

import stair

X = np.full((200, 100), 0.2, "f4")


def drawing(body, output="float"):
    return onnx_model(f"(float[n,100] x) => ({output}[] y) {{ {body} }}")


@pytest.mark.parametrize(
    ("body", "mean", "deviation"),
    [
        ("y = RandomUniform<shape=[20000], low=2.0, high=5.0, seed=1.0>()", 3.5, 0.75**0.5),
        ("y = RandomUniformLike<seed=1.0>(x)", 0.5, 12**-0.5),
        ("y = RandomNormal<shape=[20000], mean=1.0, scale=2.0, seed=1.0>()", 1, 2),
        ("y = RandomNormalLike<dtype=11, seed=1.0>(x)", 0, 1),
        ("y = Bernoulli<seed=1.0>(x)", 0.2, 0.4),
        ("y = Multinomial<sample_size=100, seed=1.0>(x)", 49.5, 28.87),
        ("t = Constant<value=bool{1}>() y = Dropout<seed=1>(x, , t)", 0.2, 0.2),
    ],
)
@pytest.mark.sweep(2, only="opencl")
def test_seeded_numbers_are_the_same_everywhere_and_rightly_spread(target, body, mean, deviation):
    model = drawing(body)
    y = stair.compile(model, target)(X)
    assert_same({"y": y}, stair.interpret(stair.read(model), {"x": X}))
    assert abs(y.mean() - mean) < 0.03 * deviation
    assert abs(y.std() / deviation - 1) < 0.03
    assert abs(np.corrcoef(y.ravel()[1:], y.ravel()[:-1])[0, 1]) < 0.03


def test_without_a_seed_each_run_and_each_node_draws_anew(target):
    model = stair.compile(
        drawing("a = RandomNormalLike(x) b = RandomNormalLike(x) y = Sub(a, b)"), target
    )
    first, second = model(X), model(X)
    assert first.std() > 1 and (first - second).std() > 1


def test_each_turn_of_a_loop_draws_anew():
    body = """n = Constant<value_int=3>() y = Loop(n, ) <body = b (int64 i, bool c) => (bool c, float[] r) {
        r = RandomUniform<shape=[4], seed=1.0>() }>"""
    assert len(np.unique(stair.compile(drawing(body))(X))) == 12
