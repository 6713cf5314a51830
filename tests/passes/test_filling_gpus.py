"""Split reductions and double buffers are right, and the static report finds a GPU well used."""

import numpy as np
import pytest
from checks import (
    assert_compiles_right,
    assert_same,
    count,
    feeds_for,
    lowered,
    onnx_model,
    parse,
    up_to,
)

import stair
from stair.dialects.modules import context
from stair.frontends.operators.reductions import arg_max
from stair.passes.analysis.occupancy import Occupancy
from stair.passes.set_target import SetTarget
from stair.pipelines.profiling.static import static_report
from stair.targets.descriptions.detection import find_target

A100 = stair.pipeline("cuda:sm_80")


def weights(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def build(function, *shapes):
    builder = stair.GraphBuilder()
    return builder.build(function(*(builder.input(f"x{i}", s) for i, s in enumerate(shapes))))


def conv(x, filters, window, **options):
    shape = (filters, int(x.shape[1]), window, window)
    return x.conv(weights(*shape), weights(filters), padding=window // 2, **options).relu()


SPLIT = {
    "product": (lambda a, b: (a @ b).relu(), (8, 192), (192, 16)),
    "product and norm": (lambda a, b: (a @ b).layer_norm(), (6, 192), (192, 36)),
    "scaled operands": (lambda a, b: (a * 2) @ (b / 4).transpose(), (9, 211), (7, 211)),
    "prime length": (lambda a, b: a @ b + 1, (9, 211), (211, 7)),
    "symbolic length": (lambda a, b: a @ b, (8, "n"), ("n", 8)),
    "convolution": (lambda x: conv(x, 8, 3), (1, 32, 3, 4)),
    "vector by matrix": (lambda a, b: a @ b, ("n",), ("n", 5)),
    "total": (lambda x: x.sum(), (7, 59)),
    "mean": (lambda x: x.mean(1), (2, 333)),
    "negative maximum": (lambda x: (-abs(x) - 1).reduce("max", 0), ("n",)),
    "column minima": (lambda x: (abs(x) + 1).reduce("min", 0), (301, 3)),
    "arg max": (lambda x: arg_max(x, 1), (2, 333)),
}


@pytest.mark.parametrize("name", SPLIT)
def test_a_split_reduction_is_right(oclgrind, name):
    costs = "launch_cycles=1 min_elements_per_block=64 block_threads=32"
    target = SetTarget("opencl-gpu:oclgrind", compute_units=16, costs=costs)
    passes, module = stair.Pipeline([target, *stair.pipeline("opencl")[1:]]), build(*SPLIT[name])
    split = lowered(module, up_to("split-reductions", passes))
    whole = lowered(module, up_to("split-reductions", passes)[:-1])
    assert count(split, "graph.compute") > count(whole, "graph.compute")
    feeds = feeds_for(module, n=150)
    assert_same(stair.interpret(split, feeds), stair.interpret(module, feeds))
    assert_compiles_right(module, {"n": 1}, {"n": 128}, {"n": 301}, pipeline=passes)
    assert oclgrind() == ""


@pytest.mark.parametrize("name", ["double-buffer", "pad-local-buffers"])
def test_staging_passes_keep_the_result(name):
    module = build(lambda a, b: a @ b, (16, "n"), ("n", 6))
    target = SetTarget("cuda:sm_80", compute_units=1)
    passes = up_to(name, stair.Pipeline([target, *A100[1:]]))
    before, after = lowered(module, passes[:-1]), lowered(module, passes)
    assert str(before) != str(after)
    for length in (0, 1, 70):
        feeds = feeds_for(module, n=length)
        assert_same(stair.interpret(after, feeds), stair.interpret(module, feeds))


def attention(q, k, v, mask):
    return (q @ k.transpose([0, 2, 1]) + mask).softmax() @ v


LAYERS = {
    "first layer": (
        lambda x: conv(conv(x, 64, 7, strides=2), 64, 1).mean([2, 3]),
        (1, 3, 224, 224),
    ),
    "last layers": (lambda x: conv(conv(x, 512, 1), 512, 3).mean([2, 3]), (1, 256, 7, 7)),
    "thin layers": (lambda x: conv(conv(x, 24, 1), 144, 1).mean([2, 3]), (1, 96, 56, 56)),
    "feed-forward": (lambda x: (x @ weights(384, 1536)).relu() @ weights(1536, 384), (128, 384)),
    "odd vocabulary": (lambda x: x @ weights(64, 5003), (64, 64)),
    "attention": (attention, *[(12, 197, 64)] * 3, (197, 197)),
    "transpose": (lambda x: x.transpose([0, 2, 1]), (12, 196, 64)),
    "total": (lambda x: x.sum(), (1 << 22,)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_fill_an_a100_without_wasting_memory_requests(name):
    reports = static_report(lowered(build(*LAYERS[name]), A100))
    products = [each for each in reports if each.name.startswith(("contract", "chain"))]
    for each in products or reports[:1]:
        assert (each.blocks >= 108, each.uncoalesced, each.conflicts) == (True, 0, 0), each


def test_a_transformer_layer_takes_eight_launches():
    def layer(x, mask):
        heads = [(x @ weights(384, 384)).reshape([128, 12, 32]).transpose([1, 0, 2])] * 3
        mixed = attention(heads[0] * 0.4, heads[1] * 0.3, heads[2], mask)
        x = (x + mixed.transpose([1, 0, 2]).reshape([128, 384]) @ weights(384, 384)).layer_norm()
        return (x + (x @ weights(384, 1536)).relu() @ weights(1536, 384)).layer_norm()

    def launches(function):
        module = lowered(build(function, (128, 384), (128,)), up_to("outline-launches", A100))
        return count(module, "simt.launch")

    assert launches(lambda x, mask: layer(layer(x, mask), mask)) - launches(layer) <= 8


def test_a_large_product_gets_large_tiles_wide_loads_and_one_barrier_in_its_loop():
    module = lowered(build(lambda a, b: a @ b, (2048, 2048), (2048, 2048)), A100)
    (report,) = static_report(module)
    assert report.blocks <= (2048 // 64) ** 2 and report.load_bits == 128
    (loop,) = (op for op in module.walk() if op.name == "loop.for" and op.variable == "k0")
    assert count(loop, "simt.barrier") == 1


@pytest.mark.parametrize(
    ("graph", "weight"),
    [
        ("(float16[2048,1024] x) => (float16[] y) { y = Mul(x, x) }", None),
        ("(uint8[2048,1024] x) => (uint8[] y) { y = Max(x, x) }", None),
        ("(float16[512,1024] x) => (float16[] y) { y = ReduceSum(x, w) }", np.array([1])),
        ("(float16[512,1024] x) => (float16[] y) { y = MatMul(x, w) }", weights(1024, 512)),
    ],
    ids=["map", "bytes", "rows", "product"],
)
def test_narrow_types_are_loaded_128_bits_at_a_time(graph, weight):
    given = {} if weight is None else {"w": weight.astype("f2" if weight.ndim > 1 else "i8")}
    reports = static_report(lowered(onnx_model(graph, **given), A100))
    report = next((each for each in reports if "contract" in each.name), reports[0])
    assert (report.load_bits, report.uncoalesced, report.conflicts) == (128, 0, 0)


def report_on(index, lanes=""):
    type = f"vector<{lanes}xf32>" if lanes else "f32"
    module = parse(f"""
        simt.kernel @k(%x: buffer f32[4096]) blocks [bx: 3] threads [tx: 64] {{
          %tile = simt.alloc local : buffer f32[4096]
          %v = loop.load %x[{index}] : {type}
          loop.store %v, %tile[{index}]
          stair.return
        }}""")
    A100[:1].apply(context(), module)
    (report,) = static_report(module)
    return report.transactions, report.load_bits, report.uncoalesced, report.conflicts


def test_the_report_counts_as_the_hardware_does():
    assert report_on("tx") == (4, 32, 0, 0)
    assert report_on("tx + 1") == (5, 32, 0, 0)
    assert report_on("bx") == (1, 32, 0, 0)
    assert report_on("tx * 2") == (8, 32, 1, 1)
    assert report_on("tx * 33") == (32, 32, 1, 0)
    assert report_on("tx * 4 + lane", 4) == (16, 128, 0, 0)
    assert report_on("tx * 8 + lane", 4) == (32, 128, 1, 1)
    assert report_on("tx * 4 + lane + 1", 4)[1:] == (32, 1, 1)


def test_the_scarcest_resource_limits_occupancy():
    a100 = find_target("cuda:sm_80")
    rooms = [
        Occupancy(a100, 10**4, *needs).room
        for needs in [(32, 16, 0), (256, 32, 0), (256, 128, 0), (256, 32, 48 * 1024)]
    ]
    assert rooms == [32, 8, 2, 3]
    assert Occupancy(a100, 217, 256, 128, 0).waves == 2


def test_a_report_needs_a_gpu():
    with pytest.raises(stair.Error, match="needs a GPU's pipeline"):
        static_report(lowered(build(lambda x: x + 1, (4,)), stair.pipeline("cpu")))
