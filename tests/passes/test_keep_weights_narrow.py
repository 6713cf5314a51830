"""Weights keep their width and values: `keep-weights-narrow`, `share-weights`, `pack-bits`."""

import math

import ml_dtypes
import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, feeds_for, lowered, up_to
from onnx import TensorProto
from stored_weights import (
    FORMATS,
    Graph,
    dequantized,
    embedding,
    n_bits,
    product,
    tied,
    two_products,
)

import stair


def stored_bytes(module):
    used = (op for op in module.walk() if op.name == "stair.constant" and op.result.first_use)
    return sum(op.array().nbytes for op in used)


def assert_stays_narrow(model, target, growth=1.2):
    module = stair.read(model)
    narrow = lowered(module, up_to("evaluate-weights", stair.pipeline(target)))
    assert stored_bytes(narrow) <= growth * sum(len(x.raw_data) for x in model.graph.initializer)
    feeds = feeds_for(module, m=3)
    assert_same(stair.interpret(narrow, feeds), stair.interpret(module, feeds))
    return module


def convolution(weights):
    g = Graph()
    result = g.node("Conv", "x", weights(g, 64, 32, 3, 3), strides=[2, 2], pads=[1] * 4)
    return g.model(result, x=(TensorProto.FLOAT, ["m", 32, 5, 6]))


@pytest.mark.parametrize("layer", [product, two_products, embedding, tied, convolution])
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.sweep(6)
def test_each_format_in_each_layer(format, layer):
    module = assert_stays_narrow(layer(FORMATS[format]), "cpu")
    assert_compiles_right(module, {"m": 1}, {"m": 5}, {"m": 29})


@pytest.mark.parametrize("format", ["bfloat16", "uint4 by blocks"])
@pytest.mark.sweep(2, only="opencl")
def test_on_each_target(format, target):
    module = assert_stays_narrow(tied(FORMATS[format]), target)
    assert_compiles_right(module, {"m": 1}, {"m": 29}, target=target)


@pytest.mark.parametrize("format", ["float16", "int4 by blocks"])
def test_on_the_web(format, web_target):
    module = assert_stays_narrow(tied(FORMATS[format]), web_target)
    assert_compiles_right(module, {"m": 1}, {"m": 29}, target=web_target)


@pytest.mark.parametrize("target", ["cuda:sm_80", "rocm:gfx900", "webgl", "cpu:aarch64"])
def test_on_targets_that_run_elsewhere(target):
    assert_stays_narrow(n_bits(is_tied=True, columns=512), target)


@pytest.mark.parametrize("target", ["cpu:x86-64-v3", "cpu:x86-64-v4", "cpu:aarch64"])
@pytest.mark.parametrize("columns", [192, 384])
def test_panels_do_not_cut_across_the_columns_of_a_scale(target, columns):
    assert_stays_narrow(product(dequantized(ml_dtypes.int4, 1, 64), 64, columns), target, 1)


@pytest.mark.parametrize(("block", "start"), [(88, 0), (64, 8), (64, 32)])
def test_blocks_that_are_cut_only_repeat_their_scales(block, start):
    def weights(g, depth, columns):
        whole = dequantized(ml_dtypes.int4, 1, block)(g, depth, start + columns)
        return g.node("Slice", whole, *(g.weight(np.int64([n])) for n in (start, 9999, 1)))

    # At worst 8 weights share a scale, which then takes as much room as they do.
    module = assert_stays_narrow(product(weights, 64, 192), "cpu:x86-64-v4", growth=2)
    assert_compiles_right(module, {"m": 1}, {"m": 29})


@pytest.mark.parametrize(
    "options",
    [
        {"bits": 2},
        {"bits": 8},
        {"zero_points": True, "block": 64},
        {"zero_points": True, "block": 16, "depth": 200, "columns": 100},
        {"is_tied": True, "zero_points": True, "block": 128},
    ],
    ids=str,
)
@pytest.mark.sweep(2)
def test_matmul_nbits(options):
    module = assert_stays_narrow(n_bits(**options), "cpu:x86-64-v3")
    assert_compiles_right(module, {"m": 1}, {"m": 29})


def test_pairs_of_bytes_are_stored_as_bytes():
    g = Graph()
    result = g.node("MatMulInteger", "x", g.integers(np.int8, 128, 96))
    model = g.model(result, x=(TensorProto.UINT8, ["m", 128]))
    assert_compiles_right(assert_stays_narrow(model, "cpu:x86-64-v3"), {"m": 1}, {"m": 29})


def test_a_single_scale_of_a_higher_rank_than_the_use():
    g = Graph()
    wide = g.node("Cast", g.integers(np.int8, 1, 96, 64), to=TensorProto.FLOAT)
    table = g.node("Reshape", g.node("Mul", wide, g.scales(1, 1, 1)), g.weight(np.int64([-1])))
    model = g.model(g.node("Gather", table, "ids"), ids=(TensorProto.INT32, ["m"]))
    module = assert_stays_narrow(model, "cpu")
    assert_compiles_right(module, {"m": 5}, pipeline=stair.pipeline().without("fold-constants"))


def test_many_rows_decode_the_weights_block_by_block():
    assert_compiles_right(stair.read(product(FORMATS["int4 by blocks"]), {"x": (1000, 200)}))


@pytest.mark.parametrize("is_equal", [True, False])
def test_a_table_that_was_written_twice_is_stored_once(is_equal):
    g, table = Graph(), np.random.default_rng(0).normal(size=(192, 64)).astype("f4")
    other = table.T.copy()
    other[-1, -1] += not is_equal
    result = g.node("MatMul", g.node("Gather", g.weight(table), "ids"), g.weight(other))
    model = g.model(result, ids=(TensorProto.INT32, ["m"]))
    module = assert_stays_narrow(model, "cpu", growth=0.51 if is_equal else 1.01)
    feeds = {"ids": np.int32([191, -1, 0])}
    assert_same(stair.compile(module).run(feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize("is_exact", [True, False])
def test_float32_that_was_widened_from_bfloat16(is_exact):
    def weights(g, *shape):
        array = g.random.normal(size=shape).astype(ml_dtypes.bfloat16).astype("f4")
        array[-1, -1] += 0 if is_exact else 2.0**-20
        return g.weight(array)

    module = assert_stays_narrow(tied(weights), "cpu", growth=0.51 if is_exact else 1.01)
    narrow, wide = (stair.pipeline().without(*x) for x in ((), ["narrow-exact-weights"]))
    got, expected = (stair.compile(module, pipeline=x)(np.int32([191])) for x in (narrow, wide))
    assert np.array_equal(got, expected)


def test_rows_outside_a_table_are_zeros_and_not_decoded_zeros():
    g = Graph()
    table = g.integers(np.uint8, 192, 64), g.scales(192, 4)
    result = g.node("GatherBlockQuantized", table[0], "ids", table[1], block_size=32)
    model = stair.compile(g.model(result, ids=(TensorProto.INT32, ["m"])))
    rows = model(np.int32([192, 3, -193]))
    assert rows[1].any() and not rows[0].any() and not rows[2].any()


def test_a_gather_along_the_packed_axis():
    g = Graph()
    result = g.node("Gather", FORMATS["int4 by blocks"](g, 96, 101), "ids", axis=1)
    module = assert_stays_narrow(g.model(result, ids=(TensorProto.INT32, ["m"])), "cpu")
    feeds = {"ids": np.int32([100, 0, 1, -2, 7])}
    assert_same(stair.compile(module).run(feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize("seed", range(40))
def test_any_movements_between_the_scales_and_the_use(seed):
    g, random, shape = Graph(), np.random.default_rng(seed), [16, 24, 32]
    dtype = random.choice([np.uint8, ml_dtypes.int4, ml_dtypes.uint4])
    how = int(random.integers(3)), int(random.choice([0, 4, 5, 8])), bool(random.integers(2))
    x = dequantized(dtype, *how)(g, *shape)
    for _ in range(3):
        kind, axis = random.integers(4), int(random.integers(len(shape)))
        if kind == 0:
            order = random.permutation(len(shape)).tolist()
            x, shape = g.node("Transpose", x, perm=order), [shape[d] for d in order]
        elif kind == 1:
            size = math.prod(shape)
            first = random.choice([n for n in range(1, 100) if size % n == 0])
            x = g.node("Reshape", x, g.weight(np.int64(shape := [first, size // first])))
        elif kind == 2 and shape[axis] > 12:
            start, step = random.choice([0, 3, 4, 8]), random.choice([1, 1, 2])
            x = g.node("Slice", x, *(g.weight(np.int64([n])) for n in (start, 9999, axis, step)))
            shape[axis] = len(range(start, min(shape[axis], 9999), step))
        else:
            x = g.node("Concat", x, dequantized(dtype, axis, 0, how[2])(g, *shape), axis=axis)
            shape[axis] *= 2
    if len(shape) == 2:
        result, fed = g.node("MatMul", "x", x), [2, int(shape[0])]
    else:
        result, fed = g.node("Conv" if seed % 2 else "Mul", "x", x), [1, *map(int, shape[1:])]
    module = stair.read(g.model(result, x=(TensorProto.FLOAT, fed)))
    narrow, feeds = lowered(module, up_to("evaluate-weights")), feeds_for(module)
    assert_same(stair.interpret(narrow, feeds), stair.interpret(module, feeds))
