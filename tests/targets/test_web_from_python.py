"""The targets wasm and webgpu, through wasmtime and wgpu, and the passes that shaders need."""

import ctypes
import pickle

import numpy as np
import pytest
from checks import (
    assert_compiles_right,
    assert_same,
    feeds_for,
    lowered,
    matching,
    onnx_model,
    up_to,
)
from networks import small_network, winding_network

import stair
from stair.dialects.core.dtypes import DType
from stair.dialects.graph.elementwise import FUNCTIONS

EXACT = [
    *("add", "sub", "mul", "div", "rem", "mod", "shift_left", "shift_right", "max", "min", "and"),
    *("or", "xor", "equal", "less", "less_equal", "not", "neg", "abs"),
]
WHOLE = [dtype for dtype in DType if not dtype.is_real and dtype.widened is dtype]
CAST_TO = [*WHOLE, DType.f32, DType.i4, DType.u2, DType.f4e2m1fn]


def whole_numbers(dtype):
    """Every function, cast and reduction, at the ends of the range and with bits at random."""
    random = np.random.default_rng(0)
    ends = np.array([dtype.lowest, dtype.highest, 0, 1], dtype.numpy)
    bits = random.integers(0, 2 if dtype is DType.bool else 256, (2, 6 * dtype.size), np.uint8)
    small = random.integers(-3, 66, (2, 7)).astype(dtype.numpy)
    a, b = np.concatenate([[ends, ends[::-1]], bits.view(dtype.numpy), small], 1)
    a[-3:] = a[4:7]
    builder = stair.GraphBuilder()
    x, y = (builder.input(name, a.shape, dtype) for name in "ab")
    names = [name for name in EXACT if dtype in FUNCTIONS[name].dtypes]
    results = {name: builder.elementwise(name, *[x, y][: FUNCTIONS[name].arity]) for name in names}
    results |= {f"as {other.name}": x.cast(other) for other in CAST_TO}
    results |= {f"reduce {kind}": x.reduce(kind) for kind in ("max", "min")}
    results["padded"] = x.pad([1], [2], dtype.highest)
    floats = np.array(
        [-1e30, -(2.0**63), -3e9, -200.7, -0.5, 0, 1.9, 300, 7e4, 5e9, 1e19, 1e30], "f4"
    )
    results["saturated"] = builder.input("f", floats.shape).cast(dtype)
    return builder.build(results), {"a": a, "b": b, "f": floats}


@pytest.mark.parametrize("dtype", WHOLE, ids=lambda d: d.name)
@pytest.mark.sweep(8)
def test_whole_numbers_are_exact(web_target, dtype):
    module, feeds = whole_numbers(dtype)
    assert_same(stair.compile(module, web_target).run(feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize("dtype", [DType.i64, DType.u8, DType.bool], ids=lambda d: d.name)
def test_legalize_types_keeps_the_result(dtype):
    module, feeds = whole_numbers(dtype)
    legal = lowered(module, up_to("legalize-types", stair.pipeline("webgl")))
    assert f": {dtype.name}\n" not in str(legal).partition("stair.main")[0]
    assert_same(stair.interpret(legal, feeds), stair.interpret(module, feeds))


def test_assign_texels_keeps_the_result():
    module = small_network()
    texels = lowered(module, up_to("assign-texels", stair.pipeline("webgl")))
    feeds = feeds_for(module, n=3)
    assert_same(stair.interpret(texels, feeds), stair.interpret(module, feeds))


def test_unpooling_without_a_scatter():
    model = onnx_model(
        """(float[1,2,2,3] x, int64[1,2,2,3] i) => (float[] y) {
        [undo] y = MaxUnpool<kernel_shape=[3,2], strides=[2,2]>(x, i) }"""
    )
    places = np.array([[[12, 2, 5], [12, 27, 23]]]) + np.array([0, 30]).reshape(2, 1, 1)
    feeds = feeds_for(module := stair.read(model)) | {"i": places[None]}
    looking = lowered(module, up_to("assign-texels", stair.pipeline("webgl")))
    assert_same(stair.interpret(looking, feeds), stair.interpret(module, feeds))
    with pytest.raises(stair.Error, match=matching("'undo'", "inside its pooling window")):
        stair.interpret(looking, feeds | {"i": places[None, ::-1].copy()})


def test_a_network_survives_saving(web_target):
    model = assert_compiles_right(small_network(), {"n": 2}, {"n": 0}, {"n": 5}, target=web_target)
    feeds = feeds_for(small_network(), n=1)
    assert_same(pickle.loads(pickle.dumps(model)).run(feeds), model.run(feeds))
    assert model.source("asm" if web_target == "wasm" else "wgsl")


def test_sizes_that_depend_on_data(web_target):
    module = stair.read(winding_network())
    model = assert_compiles_right(module, {"n": 5, "k": 4}, {"n": 5, "k": 40}, target=web_target)
    with pytest.raises(stair.Error, match="out of range"):
        model.run(feeds_for(module, n=5, k=1) | {"ids": np.array([-(2**32)])})


def test_the_functions_of_floats(web_target):
    names = "exp expm1 log log1p sin cos tan atan sinh tanh asinh erf sigmoid gelu sqrt round floor"
    builder = stair.GraphBuilder()
    x = builder.input("x", (200,))
    module = builder.build(
        {name: x.apply(name) for name in names.split()} | {"pow": x**x, "rem": x.apply("rem", 0.3)}
    )
    feeds = {"x": np.geomspace(1e-3, 9, 200, dtype="f4")}
    got, want = stair.compile(module, web_target).run(feeds), stair.interpret(module, feeds)
    for name in want:
        np.testing.assert_allclose(got[name], want[name], 1e-5, 1e-7, err_msg=name)


def test_kernels_stay_within_the_limits_of_webgpu(web_target):
    builder = stair.GraphBuilder()
    parts = [builder.input(f"x{i}", (3, 5)) for i in range(20)]
    rows = builder.input("rows", (70_000, 32)).softmax()
    outputs = {
        "sum": sum(parts[1:], parts[0]).softmax(),
        "all": builder.concat(parts),
        "rows": rows,
    }
    assert_compiles_right(builder.build(outputs), target=web_target)


def test_a_packed_call_is_refused(web_target):
    builder = stair.GraphBuilder()
    x = builder.input("x", (3,))
    with builder.node("mine"):
        module = builder.build(builder.call("anything", [x], x.shape, x.dtype))
    with pytest.raises(stair.Error, match=matching("'mine'", "needs Python")):
        stair.compile(module, web_target)


def test_webgpu_leaves_no_llvm_for_other_libraries_to_trip_over(vulkan):
    assert not hasattr(ctypes.CDLL(None), "LLVMContextCreate")
