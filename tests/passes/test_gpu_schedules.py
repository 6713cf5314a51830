"""Each GPU rule is right, and free of races and stray accesses, whether its tiles divide or not."""

from dataclasses import dataclass

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, feeds_for, lowered, onnx_model, up_to
from xdsl.passes import ModulePass

import stair
from stair.dialects.core.rewriting import erase
from stair.passes.set_target import SetTarget


def weights(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def layer(x, filters, window, **options):
    channels = int(x.shape[1]) // options.get("groups", 1)
    return x.conv(weights(filters, channels, window, window), weights(filters), **options).relu()


STAGED, SHARED, PLAIN = "stage(", "cluster(", "parallel("

# The function, what its schedule must hold, and its inputs' shapes: even ones, then odd ones.
RULES = {
    "product": (lambda a, b: a @ b, STAGED, [(64, 32), (32, 64)], [(67, 37), (37, 70)]),
    "tall product": (lambda a, b: a @ b, "(m, 8)", [(512, 4), (4, 64)], [(515, 3), (3, 66)]),
    "batched product": (
        lambda a, b: a @ b.transpose([0, 2, 1]),
        STAGED,
        [(2, 16, 32), (2, 16, 32)],
        [(3, 9, 33), (3, 13, 33)],
    ),
    "dense layer": (lambda x: x @ weights(int(x.shape[1]), 68) + 1, STAGED, [(8, 32)], [(5, 35)]),
    "convolution": (lambda x: layer(x, 16, 3, padding=1), STAGED, [(1, 16, 4, 4)], [(2, 5, 5, 3)]),
    "first layer": (
        lambda x: layer(x, 8, 3, padding=1, strides=2),
        STAGED,
        [(1, 3, 8, 8)],
        [(1, 3, 9, 7)],
    ),
    "grouped": (lambda x: layer(x, 12, 2, groups=2), STAGED, [(1, 8, 5, 5)], [(1, 6, 4, 6)]),
    "depthwise": (
        lambda x: layer(x, int(x.shape[1]), 3, padding=1, groups=int(x.shape[1])),
        "interleave(",
        [(1, 8, 8, 8)],
        [(1, 7, 5, 9)],
    ),
    "pooling": (lambda x: x.pool("max", 3, padding=1), "unroll(", [(1, 4, 8, 8)], [(1, 3, 5, 7)]),
    "matrix by vector": (lambda a, b: a @ b, SHARED, [(4, 256), (256,)], [(3, 301), (301,)]),
    "vector by matrix": (lambda a, b: a @ b, SHARED, [(64,), (64, 64)], [(45,), (45, 37)]),
    "row sums": (lambda x: x.sum(1), SHARED, [(2, 1024)], [(3, 1031)]),
    "column maxima": (lambda x: x.reduce("max", 0), SHARED, [(64, 32)], [(41, 35)]),
    "total": (lambda x: x.sum(), SHARED, [(16, 32)], [(13, 11)]),
    "short sums": (lambda x: x.sum(1), PLAIN, [(128, 4)], [(131, 3)]),
    "softmax": (lambda x: x.softmax(), SHARED, [(2, 128)], [(3, 77)]),
    "layer norm": (lambda x: x.layer_norm(), SHARED, [(2, 512)], [(3, 131)]),
    "short rows": (lambda x: x.softmax(), PLAIN, [(128, 8)], [(131, 5)]),
    "elementwise": (lambda a, b: a * b + 1, "vectorize(", [(8, 64), (64,)], [(9, 67)] * 2),
    "unaligned rows": (lambda a, b: a * b + 1, PLAIN, [(8, 66), (66,)], [(9, 67), (67,)]),
    "transpose": (lambda x: x.transpose(), "thread.y", [(32, 16)], [(19, 23)]),
}


def build(function, shapes):
    builder = stair.GraphBuilder()
    return builder.build(function(*(builder.input(f"x{i}", s) for i, s in enumerate(shapes))))


def passes(device="", **record):
    target = SetTarget(f"opencl-gpu:{device}", **{"compute_units": 1, **record})
    return stair.Pipeline([target, *stair.pipeline("opencl")[1:]])


CASES = pytest.mark.parametrize(
    ("function", "entry", "shapes"),
    [
        pytest.param(function, entry, shapes, id=f"{name}, {kind}")
        for name, (function, entry, *sizes) in RULES.items()
        for kind, shapes in zip(("even", "odd"), sizes, strict=True)
    ],
)


@CASES
@pytest.mark.sweep(3)
def test_rule_on_the_device(opencl, function, entry, shapes):
    module = build(function, shapes)
    assert entry in str(lowered(module, up_to("select-schedules", passes())))
    assert_compiles_right(module, pipeline=passes())


@CASES
@pytest.mark.parametrize("warp", [32, 1], ids=["gpu", "cpu device"])
@pytest.mark.sweep(4)
def test_rule_under_oclgrind(oclgrind, function, entry, shapes, warp):
    assert_compiles_right(build(function, shapes), pipeline=passes("oclgrind", warp=warp))
    assert oclgrind() == ""


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("product", [("m", "k"), ("k", "n")]),
        ("matrix by vector", [("m", "k"), ("k",)]),
        ("vector by matrix", [("k",), ("k", "n")]),
        ("softmax", [("m", "n")]),
        ("elementwise", [("m", "n"), ("n",)]),
        ("convolution", [("m", 5, 3, "k")]),
    ],
)
@pytest.mark.parametrize("device", ["", "oclgrind"])
def test_rule_with_symbolic_sizes(opencl, oclgrind, device, name, shapes):
    sizes = [dict(zip("mnk", each, strict=True)) for each in [(5, 70, 19), (1, 1, 1), (0, 3, 2)]]
    assert_compiles_right(build(RULES[name][0], shapes), *sizes, pipeline=passes(device))
    assert oclgrind() == ""


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_a_vector_of_comparisons_becomes_ones_and_zeros_under_oclgrind(oclgrind, dtype):
    module = build(lambda x: (x < 0).cast(dtype), [(64,)])
    y = assert_compiles_right(module, pipeline=passes("oclgrind"))(np.ones(64, "f4"))
    assert not np.signbit(y).any()


def test_a_tile_keeps_a_limit_that_only_a_proof_shows_to_be_needless(opencl):
    module = build(lambda x: x[-4:-1].reshape([-1, 16]).transpose(), [("m", 5, 16)])
    assert "thread.y" in str(lowered(module, up_to("select-schedules", passes())))
    assert_compiles_right(module, {"m": 0}, {"m": 3}, {"m": 9}, pipeline=passes())


@pytest.mark.parametrize("name", ["product", "softmax", "vector by matrix"])
def test_a_device_with_small_blocks_and_little_local_memory(oclgrind, name):
    function, _, _, shapes = RULES[name]
    small = passes("oclgrind", max_threads=8, local_bytes=64)
    assert_compiles_right(build(function, shapes), pipeline=small)
    assert oclgrind() == ""


@dataclass(frozen=True)
class RemoveBarrier(ModulePass):
    name = "remove-barrier"
    number: int

    def apply(self, ctx, op):
        erase([each for each in op.walk() if each.name == "simt.barrier"][self.number])


@pytest.mark.parametrize(("name", "number"), [("product", 0), ("product", 1), ("row sums", 0)])
def test_oclgrind_sees_a_missing_barrier(oclgrind, name, number):
    shapes = [(8, 96), (96, 8)] if name == "product" else [(1, 64)]
    module = build(RULES[name][0], shapes)
    broken = passes("oclgrind").after("insert-barriers", RemoveBarrier(number))
    stair.compile(module, pipeline=broken).run(feeds_for(module))
    assert "data race" in oclgrind()


def test_oclgrind_sees_a_stray_access(oclgrind):
    k = stair.LoopBuilder()
    x, y = k.input("x", [4]), k.output("y", [4])
    with k.loop("i", 4) as i:
        y[i] = x[i + 1]
    unchecked = passes("oclgrind").without("check-accesses")
    stair.compile(k.build(), pipeline=unchecked)(np.zeros(4, np.float32))
    assert "Invalid read" in oclgrind()


def test_the_interpreter_sees_a_missing_barrier(opencl):
    module = build(RULES["product"][0], [(8, 4), (4, 8)])
    broken = lowered(module, passes().after("insert-barriers", RemoveBarrier(1)))
    assert np.isnan(stair.interpret(broken, feeds_for(module))["output"]).any()


@pytest.mark.parametrize("after", ["stage-locally", "insert-barriers"])
def test_xdsls_own_passes_are_safe_on_simt(after):
    graph = "(float[20,40] x) => (float[] y) { p = MatMul(x, w)  y = Softmax(p) }"
    module = stair.read(onnx_model(graph, w=(40, 24)))
    passes = stair.pipeline("cuda:sm_80")
    end = [each.name for each in passes].index(after) + 1
    cleaned = lowered(lowered(module, passes[:end]), "canonicalize,cse,dce")
    assert "simt.phase" in str(cleaned) or "simt.barrier" in str(cleaned)
    feeds = {"x": np.random.default_rng(0).standard_normal((20, 40), np.float32)}
    assert_same(stair.interpret(cleaned, feeds), stair.interpret(module, feeds))
