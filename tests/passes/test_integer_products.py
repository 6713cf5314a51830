"""Products of 8-bit integers are exact, in pairs and in quads, at the ends of their ranges too."""

import numpy as np
import pytest
from checks import assert_same, lowered, onnx_model, parse

import stair
from stair.frontends.operators.quantization import dequantize

NAMES = {"u1": "uint8", "i1": "int8"}
# The weights are too many to be folded into wider integers.
PRODUCTS = {
    "matrix": ("MatMulInteger", ("n", 67), (67, 19)),
    "batches": ("MatMulInteger", (2, "n", 6), (3, 1, 6, 21)),
    "vector": ("MatMulInteger", (130,), (130, 3)),
    "padded": ("ConvInteger<pads=[1,0,2,1], strides=[2,1]>", ("n", 3, 6, 5), (17, 3, 3, 2)),
    "grouped": ("ConvInteger<group=2, dilations=[2], pads=[2,2]>", (1, 18, "n"), (10, 9, 3)),
}


def extremes(random, dtype, shape):
    ends = np.iinfo(dtype)
    anywhere = random.integers(ends.min, ends.max, shape)
    chosen = random.choice([ends.min, ends.max], shape)
    return np.where(random.random(shape) < 0.3, anywhere, chosen).astype(dtype)


def integer_product(kind, dtype, zero):
    random, (operator, shape, weights) = np.random.default_rng(0), PRODUCTS[kind]
    constants = {"w": extremes(random, "i1", weights)}
    feeds = {"x": extremes(random, dtype, [5 if each == "n" else each for each in shape])}
    if zero:
        (constants if zero == "constant" else feeds)["z"] = np.array(101, dtype)
    inputs = f"{NAMES[dtype]}[{','.join(map(str, shape))}] x" + f", {NAMES[dtype]} z" * (
        "z" in feeds
    )
    graph = f"({inputs}) => (int32[] y) {{ y = {operator}(x, w{', z' * bool(zero)}) }}"
    return stair.read(onnx_model(graph, **constants)), feeds


@pytest.mark.parametrize("zero", [None, "constant", "input"])
@pytest.mark.parametrize("dtype", NAMES)
@pytest.mark.parametrize("kind", PRODUCTS)
@pytest.mark.sweep(6)
def test_integer_products_are_exact(kind, dtype, zero):
    module, feeds = integer_product(kind, dtype, zero)
    expected = stair.interpret(module, feeds)
    for name, lanes in (("pairs", 0), ("quads", 16)):
        start = f'set-target{{target="cpu:x86-64-v2" quad-lanes={lanes}}},fold-constants,simplify'
        packed = lowered(module, start + ",pair-integers")
        assert f"product {name}" in str(packed)
        assert_same(stair.interpret(packed, feeds), expected)
        assert_same(stair.compile(packed).run(feeds), expected)


@pytest.mark.parametrize(("dtype", "zeros"), [("u1", None), ("u1", "one"), ("i1", "each")])
@pytest.mark.parametrize("kind", PRODUCTS)
@pytest.mark.sweep(4)
def test_weights_of_any_sign_and_zero_point_are_exact_in_quads(kind, dtype, zeros):
    random, (operator, shape, weights) = np.random.default_rng(0), PRODUCTS[kind]
    count = {"matrix": 19, "vector": 3, "padded": 17}.get(kind, ()) if zeros == "each" else ()
    graph = f"""(int8[{",".join(map(str, shape))}] x) => (int32[] y) {{
        y = {operator}(x, w, z{", zeros" * bool(zeros)}) }}"""
    constants = {"w": extremes(random, dtype, weights), "zeros": extremes(random, dtype, count)}
    module = stair.read(onnx_model(graph, z=np.int8(-9), **constants))
    feeds = {"x": extremes(random, "i1", [5 if each == "n" else each for each in shape])}
    packed = lowered(module, 'set-target{target="cpu:x86-64-v2" quad-lanes=16},pair-integers')
    assert f"product {'pairs' if kind == 'grouped' else 'quads'}" in str(packed)
    assert_same(stair.compile(packed).run(feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize("zero", [None, "constant", "input"])
@pytest.mark.parametrize("dtype", NAMES)
@pytest.mark.parametrize("kind", PRODUCTS)
@pytest.mark.sweep(6)
def test_signed_quads_are_exact(kind, dtype, zero):
    module, feeds = integer_product(kind, dtype, zero)
    expected = stair.interpret(module, feeds)
    packed = lowered(module, 'set-target{target="cpu:aarch64-dotprod"},pair-integers')
    assert "product signed_quads" in str(packed)
    assert_same(stair.interpret(packed, feeds), expected)
    assert_same(stair.compile(packed, pipeline=stair.pipeline()).run(feeds), expected)


@pytest.mark.parametrize("start", ['"cpu:x86-64-v2" quad-lanes=4', '"cpu:aarch64-dotprod"'])
@pytest.mark.sweep(3)
def test_quads_are_right_at_each_level_and_on_each_target(target, start):
    module, feeds = integer_product("padded", "i1", "input")
    packed = lowered(module, f"set-target{{target={start}}},pair-integers")
    expected = stair.interpret(module, feeds)
    assert_same(stair.interpret(lowered(packed, stair.pipeline(target)), feeds), expected)
    for passes in (stair.pipeline(target), stair.pipeline(target).without("vectorize")):
        assert_same(stair.compile(packed, pipeline=passes).run(feeds), expected)


@pytest.mark.parametrize("zeros", [0, 1])
def test_a_dequantised_product_sums_its_rows_only_if_its_weights_have_zero_points(zeros):
    random = np.random.default_rng(0)
    module = stair.read(
        onnx_model(
            """(int8[33,n] x) => (float[] y) {
            a = DequantizeLinear(x, s, z)  b = DequantizeLinear<axis=0>(w, scales, zeros)
            y = Gemm<transA=1, transB=1>(a, b) }""",
            s=np.float32(0.5),
            z=np.int8(-7),
            w=extremes(random, "i1", (300, 33)),
            scales=(300,),
            zeros=np.arange(300).astype("i1") * np.int8(zeros),
        )
    )
    start = 'set-target{target="cpu:x86-64-v2" quad-lanes=4},fold-constants,simplify'
    packed, feeds = (
        lowered(module, start + ",pair-integers"),
        {"x": extremes(random, "i1", (33, 7))},
    )
    assert str(packed).count("product quads") == 1 + zeros
    assert_same(stair.compile(packed).run(feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize(("lanes", "is_winograd"), [(0, True), (8, False)])
def test_winograd_beats_pairs_but_not_quads(lanes, is_winograd):
    random, builder = np.random.default_rng(0), stair.GraphBuilder()
    scale = builder.constant(np.float32(0.5))
    x = dequantize(builder.input("x", (1, 64, 16, 16), "u1"), scale)
    weights = dequantize(builder.constant(extremes(random, "i1", (64, 64, 3, 3))), scale)
    module, feeds = (
        builder.build(x.conv(weights, padding=1)),
        {"x": extremes(random, "u1", (1, 64, 16, 16))},
    )
    start = f'set-target{{target="cpu:x86-64-v3" quad-lanes={lanes}}}'
    rewritten = lowered(module, start + ",pair-integers,winograd")
    assert ("role transform" in str(rewritten)) == is_winograd != ("product " in str(rewritten))
    assert_same(stair.interpret(rewritten, feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4"])
def test_dequantize_does_not_wrap(dtype):
    random, builder = np.random.default_rng(0), stair.GraphBuilder()
    feeds = {"x": extremes(random, dtype, (5, 9)), "zero": extremes(random, dtype, 9)}
    x, zero = (builder.input(name, value.shape, dtype) for name, value in feeds.items())
    scale = np.arange(5, dtype="f4").reshape(5, 1)
    module = builder.build(dequantize(x, builder.constant(scale), zero))
    expected = {"output": (feeds["x"].astype("i8") - feeds["zero"]).astype("f4") * scale}
    assert_same(stair.interpret(module, feeds), expected)
    assert_same(stair.compile(module).run(feeds), expected)


def test_a_product_is_exact_without_the_pass():
    module, feeds = integer_product("padded", "u1", "input")
    model = stair.compile(module, pipeline=stair.pipeline().without("pair-integers"))
    assert_same(model.run(feeds), stair.interpret(module, feeds))


def test_the_first_release_spelled_out_the_zero_point():
    module = parse("""stair.main(%a: u8[3, 7], %z: u8[], %b: i8[7, 4])
        inputs ["a", "z", "b"] outputs ["y"] {
      %0 = graph.cast %a : i16[3, 7]
      %1 = graph.cast %z : i16[]
      %2 = graph.elementwise sub %0, %1 : i16[3, 7]
      %3 = graph.cast %2 : i32[3, 7]
      %4 = graph.cast %b : i32[7, 4]
      %y = graph.contract "mk,kn->mn" %3, %4 : i32[3, 4]
      stair.return %y }""")
    random = np.random.default_rng(0)
    a, b = extremes(random, "u1", (3, 7)), extremes(random, "i1", (7, 4))
    packed = lowered(module, 'set-target{target="cpu:x86-64-v2" quad-lanes=4},pair-integers')
    assert "product pairs" in str(packed)
    result = stair.compile(packed).run({"a": a, "z": np.array(200, "u1"), "b": b})
    assert_same(result, {"y": (a.astype("i4") - 200) @ b})


def test_a_dequantised_tensor_feeds_a_product_and_an_addition():
    random, builder = np.random.default_rng(0), stair.GraphBuilder()
    scale, zero = builder.constant(np.float32(0.5)), builder.constant(np.uint8(200))
    x = dequantize(builder.input("x", (5, 20), "u1"), scale, zero)
    weights = dequantize(builder.constant(extremes(random, "i1", (20, 20))), scale)
    module, feeds = builder.build(-x + x @ weights), {"x": extremes(random, "u1", (5, 20))}
    packed = lowered(module, 'set-target{target="cpu:x86-64-v2" quad-lanes=4},pair-integers')
    assert "product quads" in str(packed) and str(packed).count("i16[5, 20]") == 2
    assert_same(stair.compile(packed).run(feeds), stair.interpret(module, feeds))
