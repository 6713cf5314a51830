"""No pass changes what the interpreter computes, and each does its work on these graphs."""

import functools

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, count, feeds_for, lowered, parse, up_to
from networks import small_network

import stair
from stair.frontends.weights import weight_files
from stair.passes.set_target import SetTarget
from stair.pipelines.order import OPTIMIZATIONS
from stair.targets.runtime.files import write_together

# A small cache makes even this network's weights stream, so that they are prefetched.
PIPELINE = stair.Pipeline([SetTarget("cpu", 32, 16, l2_bytes=2048), *stair.pipeline()[1:]])


IDLE = (
    *("check-accesses", "fold-constants", "hoist-masks", "lower-to-loops", "pair-integers"),
    *("version-kernels", "winograd", "fuse-tiles", "online-softmax", "merge-kernels"),
    *("split-long-rows", "shrink-producers", "keep-weights-narrow", "append-in-place"),
    "multiply-by-blocks",
    "split-long-sums",
    "share-weights",
    "pack-bits",
    "vectorize-loads",
    "tie-weights",
    "narrow-exact-weights",
    "fuse-operands",
)
"""These find nothing to do in this network, and have tests of their own."""


@functools.cache
def after(done):
    return lowered(after(done - 1), PIPELINE[done - 1 : done]) if done else small_network()


@pytest.mark.parametrize("position", range(len(PIPELINE)), ids=[each.name for each in PIPELINE])
def test_pass_keeps_the_result(position):
    feeds = feeds_for(after(0), n=2)
    assert_same(stair.interpret(after(position + 1), feeds), stair.interpret(after(0), feeds))
    if PIPELINE[position].name not in IDLE:
        assert str(after(position + 1)) != str(after(position))


def test_fold_constants_keeps_the_result():
    module = parse("""stair.main(%x: i64[?n]) inputs ["x"] outputs ["y"] {
        %a = stair.constant [3, -1] : i64[2]
        %b = graph.sizes [?n, 4] : i64[2]
        %y = graph.elementwise mul %a, %b : i64[2]
        stair.return %y }""")
    folded = lowered(module, "fold-constants")
    assert "elementwise" not in str(folded)
    assert stair.interpret(folded, {"x": np.arange(5)})["y"].tolist() == [15, -4]


def test_merge_kernels_keeps_the_result():
    apart = lowered(small_network(), up_to("outline-kernels").without("merge-products"))
    merged, feeds = lowered(apart, "merge-kernels"), feeds_for(apart, n=2)
    assert count(merged, "stair.kernel") == count(apart, "stair.kernel") - 1
    assert_same(stair.interpret(merged, feeds), stair.interpret(small_network(), feeds))


def test_pair_integers_keeps_the_result():
    builder, weights = stair.GraphBuilder(), np.arange(324).astype("i1").reshape(12, 3, 3, 3)
    x = builder.input("x", ("n", 6, 4, 5), "u1").cast("f4") * 0.5
    filters = builder.constant(weights).cast("f4") * np.arange(12, dtype="f4").reshape(12, 1, 1, 1)
    module = builder.build(x.conv(filters, padding=1, groups=2))
    paired, feeds = (
        lowered(module, 'set-target{target="cpu:x86-64-v3"},pair-integers'),
        feeds_for(module, n=2),
    )
    assert "product pairs" in str(paired)
    for form in (paired, lowered(paired, "decompose")):
        assert_same(stair.interpret(form, feeds), stair.interpret(module, feeds))


def test_hoist_masks_keeps_the_result():
    builder, weights = (
        stair.GraphBuilder(),
        np.cos(np.arange(2304, dtype="f4")).reshape(8, 32, 3, 3),
    )
    x = builder.input("x", ("n", 3, 2, 32)).transpose([0, 3, 1, 2])
    module = builder.build(x.conv(weights, padding=1))
    hoisted, feeds = lowered(module, PIPELINE), feeds_for(module, n=2)
    assert "loop.window" in str(hoisted)
    assert_same(stair.interpret(hoisted, feeds), stair.interpret(module, feeds))


def test_lower_to_loops_keeps_the_result():
    builder = stair.GraphBuilder()
    x = builder.input("x", ("n", 5))
    module = builder.build((x @ x.transpose()).softmax())
    scalar = lowered(module, stair.pipeline().without("tile", "vectorize"))
    feeds = feeds_for(module, n=3)
    assert_same(stair.interpret(scalar, feeds), stair.interpret(module, feeds))


OPTIONAL = [
    *("fuse", "assign-layouts", "tile", "vectorize", "parallelize", "select-schedules"),
    *("simplify", "recognize", "fold-batch-norm", "merge-kernels", "unroll", "hoist-masks"),
]


@pytest.mark.parametrize("name", OPTIONAL)
@pytest.mark.sweep(3)
def test_leaving_out_an_optimisation_keeps_the_result(name):
    assert_compiles_right(small_network(), {"n": 1}, {"n": 3}, pipeline=PIPELINE.without(name))


@pytest.mark.parametrize(
    ("device", "name"),
    [
        *(("opencl", name) for name in (*OPTIONAL[2:6], "bind-threads")),
        *(("opencl-gpu", name) for name in (*OPTIONAL[:6], "bind-threads", "unroll")),
        *(("opencl-gpu", name) for name in ("stage-locally", "reduce-across-threads")),
    ],
)
@pytest.mark.sweep(3)
def test_leaving_out_an_optimisation_for_opencl_keeps_the_result(opencl, device, name):
    passes = stair.pipeline(device).without(name)
    assert_compiles_right(gpu_network(), {"n": 1}, {"n": 3}, pipeline=passes)


def gpu_network():
    builder = stair.GraphBuilder()
    x = builder.input("x", ("n", 5))
    return builder.build((x @ np.cos(np.arange(45, dtype="f4")).reshape(5, 9)).softmax())


SIMT = stair.Pipeline(
    [SetTarget("opencl-gpu", warp=4, max_threads=8), *stair.pipeline("opencl")[1:]]
)


@pytest.mark.parametrize("position", range(len(SIMT)), ids=[each.name for each in SIMT])
def test_simt_pass_keeps_the_result_and_its_text_carries_on(opencl, position, tmp_path):
    before, feeds = lowered(gpu_network(), SIMT[:position]), feeds_for(gpu_network(), n=5)
    module, expected = lowered(before, SIMT[position:][:1]), stair.interpret(gpu_network(), feeds)
    assert_same(stair.interpret(module, feeds), expected)
    has_own_test = SIMT[position].name in (*OPTIMIZATIONS, "reduce-across-threads")
    if ".simt." in type(SIMT[position]).__module__ and not has_own_test:
        assert str(module) != str(before)
    write_together(weight_files(module, tmp_path / "a.mlir", tmp_path))
    (tmp_path / "a.mlir").write_text(str(module))
    assert str(stair.read(tmp_path / "a.mlir")) == str(module)
    assert_same(
        stair.compile(tmp_path / "a.mlir", pipeline=SIMT[position + 1 :]).run(feeds), expected
    )


def test_reduce_across_threads_keeps_the_result(opencl):
    module = parse("""
        stair.kernel @k(%x: f32[3, ?n]) schedule [
            tile(i0, i, 1), parallel(i0), spread(part, r, 8), bind(part, thread.x)] {
          %y = graph.compute over [i: 3] at [i] : f32[3] {
            %sum = loop.reduce add over [r: ?n] : f32 {
              %v = loop.load %x[i, r] : f32
              loop.yield %v
            }
            loop.yield %sum
          }
          stair.return %y
        }
        stair.main(%x: f32[3, ?n]) inputs ["x"] outputs ["y"] {
          %y = stair.call @k(%x) : f32[3]
          stair.return %y
        }""")
    passes, feeds = up_to("reduce-across-threads", SIMT), feeds_for(module, n=21)
    after = lowered(module, passes)
    assert str(after) != str(lowered(module, passes[:-1]))
    assert_same(stair.interpret(after, feeds), stair.interpret(module, feeds))
    assert_compiles_right(module, {"n": 0}, {"n": 21}, pipeline=SIMT)


@pytest.mark.parametrize("target", ["cpu:x86-64-v2", "cpu:x86-64-v4", "cpu:aarch64"])
@pytest.mark.sweep(3)
def test_schedules_for_other_processors_are_right(target):
    foreign = lowered(small_network(), stair.pipeline(target))
    feeds = feeds_for(foreign, n=2)
    here = stair.compile(foreign, pipeline="set-target")
    assert_same(here.run(feeds), stair.interpret(small_network(), feeds))
