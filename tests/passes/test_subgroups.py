"""Reductions that a cluster of threads shares, with shuffles and without."""

from dataclasses import replace

import numpy as np
import pytest
from checks import (
    assert_compiles_right,
    assert_same,
    count,
    feeds_for,
    lowered,
    matching,
    onnx_model,
    parse,
)
from device_code import assert_assembles, run_on_fake_driver

import stair
from stair.pipelines.profiling.static import static_report
from stair.targets.descriptions.attribute import target_of, write_target
from stair.targets.descriptions.detection import find_target
from stair.targets.emitters.backends import build_program
from stair.targets.exports.writing import export


def build(function, *shapes, dtype="float32"):
    builder = stair.GraphBuilder()
    inputs = (builder.input(f"x{i}", shape, dtype) for i, shape in enumerate(shapes))
    return builder.build(function(*inputs))


def weights(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def attention(q, k, v):
    return ((q @ k.transpose([0, 2, 1])) * 0.2).softmax() @ v


CASES = {
    "softmax": lambda: build(lambda x: x.softmax(), (3, 64)),
    "short odd rows": lambda: build(lambda x: x.softmax(), (7, 11)),
    "long norm": lambda: build(lambda x: x.layer_norm(), (1, 772)),
    "strided rows": lambda: build(lambda x: x.softmax(0), (70, 10)),
    "symbolic rows": lambda: build(lambda x: x.layer_norm(), ("m", "n")),
    "classifier": lambda: build(lambda x: x @ weights(70, 13) + 1, (1, 70)),
    "matrix by vector": lambda: build(lambda a, b: a @ b, (3, 136), (136,)),
    "argmax": lambda: stair.read(
        onnx_model("(float[2,75] x) => (int64[] y) { y = ArgMax<axis=1>(x) }")
    ),
    "bytes": lambda: build(lambda x: x.reduce("max", 1), (2, 36), dtype="uint8"),
    "longs": lambda: build(lambda x: (x * (2**31 + 1)).sum(1), (2, 35), dtype="int64"),
    "doubles": lambda: build(lambda x: x.sum(0), (67, 3), dtype="float64"),
    "booleans": lambda: build(lambda x: (x > 2.0).reduce("max", 1), (4, 40)),
    "attention": lambda: build(attention, *[(1, 96, 32)] * 3),
}
SIZES = {"m": 2, "n": 37}


def shuffles(module):
    return count(module, "simt.shuffle") + count(module, "simt.subgroup_reduce")


@pytest.mark.parametrize("name", [name for name in CASES if name != "attention"])
@pytest.mark.parametrize("target", ["cuda:sm_80", "rocm:gfx900"])
@pytest.mark.sweep(3)
def test_the_interpreter_gives_the_same_after_lowering(name, target):
    module = CASES[name]()
    low, feeds = lowered(module, stair.pipeline(target)), feeds_for(module, **SIZES)
    assert shuffles(low)
    assert_same(stair.interpret(low, feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize(
    "target", ["cuda:sm_80", pytest.param("rocm:gfx90a", marks=pytest.mark.slow)]
)
def test_the_emitted_shuffles_are_right_on_the_host(lld, program, target, tmp_path):
    modules = [make() for make in CASES.values()]
    jobs = [(lowered(m, stair.pipeline(target)), feeds_for(m, **SIZES)) for m in modules]
    assert all(shuffles(low) for low, _ in jobs)
    results = run_on_fake_driver(jobs, program, tmp_path)
    for module, (_, feeds), outputs in zip(modules, jobs, results, strict=True):
        assert_same(outputs, stair.interpret(module, feeds))


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("cuda:sm_75", "shfl.sync.bfly"),
        ("rocm:gfx700", "ds_swizzle"),
        ("rocm:gfx900", "ds_bpermute"),
        ("rocm:gfx1100", "ds_swizzle"),
    ],
)
def test_each_vendor_has_its_instruction(lld, program, target, instruction, tmp_path):
    model = stair.compile(CASES["long norm"](), target)
    assert instruction in model.source("asm")
    assert_assembles(model, program, tmp_path)


@pytest.mark.parametrize("name", [name for name in CASES if name != "attention"])
@pytest.mark.sweep(3)
def test_the_tree_has_no_races(oclgrind, name):
    assert_compiles_right(CASES[name](), SIZES, target="opencl-gpu:oclgrind")
    assert oclgrind() == ""


@pytest.mark.parametrize("name", [name for name in CASES if name != "attention"])
@pytest.mark.slow
def test_an_opencl_device_with_subgroups(opencl, name):
    if not find_target("opencl-gpu").subgroup_size:
        pytest.skip("needs an Intel GPU, or PoCL 7: conda-forge's pocl")
    model = assert_compiles_right(CASES[name](), SIZES, target="opencl-gpu")
    assert "intel_sub_group_shuffle_xor" in model.source("opencl")


# A software device has subgroups of 4 to 16, so the second size takes the way through memory.
@pytest.mark.parametrize("target", ["webgpu:subgroups8", "webgpu:subgroups32"])
@pytest.mark.parametrize("name", ["softmax", "classifier", "argmax", "longs"])
@pytest.mark.sweep(2)
def test_webgpu_with_subgroups(vulkan, name, target):
    assert "subgroupShuffleXor" in assert_compiles_right(CASES[name](), target=target).source(
        "wgsl"
    )


@pytest.mark.slow
def test_a_browser_with_subgroups(browser, tmp_path):
    module = CASES["softmax"]()
    export([build_program(lowered(module, stair.pipeline("webgpu:subgroups8")))], tmp_path)
    (outputs,) = browser.run(tmp_path, "webgpu", feeds := feeds_for(module))
    assert_same(outputs, stair.interpret(module, feeds))


def test_the_portable_webgpu_target_needs_no_feature():
    assert "subgroup" not in stair.compile(CASES["softmax"](), "webgpu").source("wgsl")


BUTTERFLY = """
simt.kernel @k(%x: buffer f32[32], %y: buffer f32[2, 32]) threads [tx: 4, ty: 8] {
  %v = loop.load %x[ty * 4 + tx] : f32
  %sum = simt.subgroup_reduce add %v count 4 stride 2 : f32
  %most = simt.subgroup_reduce max %v count 8 stride 1 : f32
  %other = simt.shuffle %most xor 9 : f32
  loop.store %sum, %y[0, ty * 4 + tx]
  loop.store %other, %y[1, ty * 4 + tx]
  stair.return
}
stair.main(%x: buffer f32[32], %y: buffer f32[2, 32]) inputs ["x"] outputs ["y"] {
  simt.launch @k(%x, %y)
  stair.return
}"""


def test_the_order_is_a_butterfly_and_a_nan_is_kept(program, tmp_path):
    x = weights(32) * np.float32(10) ** (np.arange(32, dtype=np.float32) % 7)
    x[19] = np.nan
    a, b, c, d = x.reshape(4, 4, 2).transpose(1, 0, 2)
    sums = np.repeat(((a + b) + (c + d))[:, None], 4, 1).reshape(32)
    expected = np.stack([sums, x.reshape(4, 8).max(1)[[1, 0, 3, 2]].repeat(8)])
    module = lowered(parse(BUTTERFLY), 'set-target{target="cuda:sm_80"},plan-memory')
    (emitted,) = run_on_fake_driver([(module, {"x": x})], program, tmp_path)
    for outputs in (stair.interpret(module, {"x": x}), emitted):
        np.testing.assert_array_equal(outputs["y"], expected)


@pytest.mark.parametrize("changes", [{"features": "+ptx50"}, {"subgroup_size": 24}], ids=str)
def test_a_record_whose_shuffles_are_in_doubt_gets_the_tree(changes):
    module, pipeline = CASES["softmax"](), stair.pipeline("cuda:sm_50")
    write_target(replace(find_target("cuda:sm_50"), **changes), module)
    low, feeds = lowered(module, pipeline[1:]), feeds_for(module)
    assert not shuffles(low)
    assert_same(stair.interpret(low, feeds), stair.interpret(module, feeds))


def test_a_record_that_claims_too_much_is_refused():
    module = lowered(CASES["long norm"](), stair.pipeline("rocm:gfx900"))
    write_target(replace(target_of(module), cpu="gfx700"), module)
    with pytest.raises(stair.Error, match=matching("subgroups of 64", "gfx700 have 32")):
        build_program(module)


@pytest.mark.parametrize(
    ("function", "shapes", "least_bits"),
    [
        (lambda x: x @ weights(512, 1000) + weights(1000), [(1, 512)], 80),
        (lambda x: x @ weights(512, 1001), [(1, 512)], 80),
        (lambda a, b: a @ b, [(1000, 512), (512,)], 128),
        (lambda x: x.softmax(), [(1536, 128)], 128),
        (lambda x: x.softmax(), [(2364, 197)], 32),
        (lambda x: x.softmax(), [(4096, 16)], 128),
        (lambda x: x.layer_norm(), [(197, 768)], 80),
        (lambda x: x.sum(0), [(49, 2048)], 128),
    ],
)
def test_rows_and_columns_use_the_device_well(function, shapes, least_bits):
    """The average is below 128 bits where a scalar is read beside each vector."""
    (report,) = static_report(lowered(build(function, *shapes), stair.pipeline("cuda:sm_80")))
    assert (report.uncoalesced, report.conflicts) == (0, 0)
    assert report.blocks >= 108 and report.load_bits >= least_bits
