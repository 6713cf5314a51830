"""Attention, feed-forward blocks and convolutions, fused band by band."""

import numpy as np
import pytest
from checks import (
    assert_compiles_right,
    assert_memory_is_linear,
    assert_same,
    count,
    feeds_for,
    lowered,
    onnx_model,
    up_to,
)

import stair
from stair.dialects.program import kernels_of
from stair.frontends.operators import attention as layers
from stair.passes.set_target import SetTarget

ATTENTION = """(float[1,2,{m},8] q, float[1,2,{n},8] k, float[1,2,{n},5] v, float[{m},{n}] mask)
    => (float[] y) {{
    t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  z = Add(s, mask)
    p = Softmax(z)  y = MatMul(p, v) }}"""


def attention(m, n):
    return stair.read(onnx_model(ATTENTION.format(m=m, n=n)))


def grouped_and_causal():
    builder = stair.GraphBuilder()
    q = layers.in_groups(builder.input("q", [1, 6, "m", 8]), 2)
    scores = layers.scores(q, builder.input("k", [1, 2, "n", 8]))
    seen = layers.causal_mask(scores, builder.constant(np.int32(3)))
    weights = builder.where(seen, scores, -np.inf).softmax()
    return builder.build(layers.weigh(weights, builder.input("v", [1, 2, "n", 5])))


def test_grouped_heads_under_a_causal_mask():
    assert_compiles_right(grouped_and_causal(), {"m": 1, "n": 4}, {"m": 50, "n": 53})


@pytest.mark.parametrize("last", ["fuse-tiles", "tile"])
@pytest.mark.parametrize("m", [2, 73])
def test_the_interpreter_agrees_after_each_step(last, m):
    module = attention("m", "n")
    feeds = feeds_for(module, m=m, n=3)
    fused = lowered(module, up_to(last))
    assert_same(stair.interpret(fused, feeds), stair.interpret(module, feeds))


def test_one_compilation_serves_any_lengths():
    sizes = [(0, 4), (1, 1), (1, 70), (72, 5), (73, 1), (96, 64), (101, 131)]
    assert_compiles_right(attention("m", "n"), *({"m": m, "n": n} for m, n in sizes))


def test_rows_that_are_masked_whole_give_the_bits_that_they_give_unfused():
    module = attention("n", "n")
    feeds = feeds_for(module, n=60)
    feeds["mask"][[0, 50]], feeds["mask"][7], feeds["mask"][9, 1:] = -np.inf, -3e38, -np.inf
    fused = stair.compile(module, pipeline=stair.pipeline().without("online-softmax"))(**feeds)
    assert np.isnan(fused).any(-1)[0, 0].nonzero()[0].tolist() == [0, 50]
    unfused = stair.compile(module, pipeline=stair.pipeline().without("fuse-tiles"))(**feeds)
    np.testing.assert_array_equal(fused, unfused)


@pytest.mark.parametrize("is_causal", [False, True])
def test_memory_is_linear_in_the_lengths(is_causal):
    module = grouped_and_causal() if is_causal else attention("m", "n")
    assert_memory_is_linear(module)


@pytest.mark.parametrize(
    ("body", "weights", "ops"),
    [
        ("y = Conv<pads=[1,1,1,1]>(x, w)", {"w": (32, 32, 3, 3)}, 3),
        ("d = Conv<group=32>(x, w)  y = Conv(d, v)", {"w": (32, 1, 3, 3), "v": (9, 32, 1, 1)}, 2),
        ("d = MaxPool<kernel_shape=[2,2]>(x)  y = Conv(d, v)", {"v": (9, 32, 1, 1)}, 2),
        (
            "e = Conv(thin, u)  d = Conv<group=96, pads=[1,1,1,1]>(e, w)  y = Conv(d, v)",
            {"u": (96, 8, 1, 1), "w": (96, 1, 3, 3), "v": (9, 96, 1, 1)},
            3,
        ),
        (
            "e = Conv(thin, u)  y = MaxPool<kernel_shape=[3,3], strides=[2,2]>(e)",
            {"u": (96, 8, 1, 1)},
            2,
        ),
    ],
    ids=["winograd", "depthwise", "pool", "bottleneck with a halo", "pool with a halo"],
)
def test_convolutions(body, weights, ops):
    graph = f"(float[1,32,60,203] x, float[1,8,60,203] thin) => (float[] y) {{ {body} }}"
    module = stair.read(onnx_model(graph, **weights))
    passes = stair.Pipeline([SetTarget("cpu", l2_bytes=1 << 18), *stair.pipeline()[1:]])
    kernel = kernels_of(lowered(module, up_to("outline-kernels", passes)))["chain0"]
    assert count(kernel, "graph.compute") == ops
    assert_compiles_right(module, pipeline=passes)


@pytest.mark.parametrize(
    ("rows", "hidden", "is_fused"), [(3000, 96, True), (60, 96, False), (3000, 4096, False)]
)
def test_a_feed_forward_block_is_fused_if_its_rows_are_many_and_its_weights_few(
    rows, hidden, is_fused
):
    graph = f"""(float[{rows},128] x) => (float[] y) {{
        a = MatMul(x, up)  b = Relu(a)  c = MatMul(b, down)  y = Add(c, x) }}"""
    module = stair.read(onnx_model(graph, up=(128, hidden), down=(hidden, 128)))
    passes = stair.Pipeline([SetTarget("cpu", l2_bytes=1 << 18), *stair.pipeline()[1:]])
    assert ("chain0" in kernels_of(lowered(module, up_to("outline-kernels", passes)))) == is_fused
    if is_fused:
        assert_compiles_right(module, pipeline=passes)
