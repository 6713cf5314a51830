"""Target records: their dot instructions, their text, and targets that a script adds."""

from dataclasses import replace

import numpy as np
import pytest
from checks import lowered, onnx_model

import stair
from stair.dialects.core.dtypes import DType
from stair.dialects.modules import context
from stair.dialects.program import kernels_of
from stair.frontends.text import parse_text
from stair.targets.descriptions import detection
from stair.targets.descriptions.attribute import target_of, write_target
from stair.targets.descriptions.catalogue import CATALOGUE, load_plugins, register_target
from stair.targets.descriptions.detection import find_target
from stair.targets.descriptions.instructions import (
    DOT_INSTRUCTIONS,
    DotInstruction,
    dot_instructions_named,
)
from stair.targets.descriptions.record import Target
from stair.targets.emitters.backends import emit_assembly
from stair.targets.runtime.native import Processor
from stair.targets.runtime.system.processors import Caches


@pytest.fixture(scope="module")
def products():
    """A product of bytes for each number of lanes, lowered to `loop.dot_quads`."""
    graph = "(uint8[1,16] x) => (int32[] y) { y = MatMulInteger(x, w) }"
    module = stair.read(onnx_model(graph, w=np.arange(16 * 80).astype("i1").reshape(16, 80)))
    start = 'set-target{{target="cpu:x86-64-v2" vector-bytes={} quad-lanes=4}}'.format
    rest = stair.pipeline("cpu")[1:]
    return {lanes: lowered(lowered(module, start(4 * lanes)), rest) for lanes in (4, 16)}


def record_in(entries, tmp_path):
    text = f"builtin.module attributes {{stair.target = {{{entries}}}}} {{}}"
    return target_of(parse_text(context(), text.encode(), "text", tmp_path))


@pytest.mark.parametrize(
    ("changes", "uses_it"),
    [
        ({}, True),
        ({"features": "+avx512vnni,-avx512f"}, True),
        ({"features": ""}, False),
        ({"vector_bytes": 32, "cpu": "icelake-server"}, False),
        ({"triple": "aarch64-unknown-linux-gnu", "cpu": "generic", "features": ""}, False),
    ],
)
def test_an_intrinsic_is_called_only_where_llvm_has_it(products, changes, uses_it):
    rows = dot_instructions_named("vpdpbusd.512")
    record = replace(find_target("cpu:x86-64-v4"), features="+avx512vnni", dot_instructions=rows)
    write_target(replace(record, **changes), products[16])
    assert ("vpdpbusd" in emit_assembly(products[16])) == uses_it


@pytest.fixture
def registry():
    """What a test registers is forgotten after it."""
    targets, rows = dict(CATALOGUE), list(DOT_INSTRUCTIONS)
    load_plugins.cache_clear()
    yield
    CATALOGUE.clear()
    CATALOGUE.update(targets)
    DOT_INSTRUCTIONS[:] = rows


def test_a_new_instruction_is_one_row(products, registry):
    types = DType.u8, DType.i8, DType.i32
    row = DotInstruction("usdot", "aarch64", "i8mm", 4, 4, *types, "llvm.aarch64.neon.usdot")
    record = replace(find_target("cpu:aarch64"), features="+i8mm", dot_instructions=(row,))
    register_target("cpu:i8mm", record)
    write_target(record, products[4])
    assert "usdot" in emit_assembly(products[4])


def product():
    return onnx_model("(float[8,40] x) => (float[] y) { y = MatMul(x, w) }", w=(40, 24))


def test_a_script_adds_a_cpu(registry):
    features = "+m,+f,+d,+v"
    register_target("cpu:rv64", Target("riscv64-unknown-linux-gnu", "generic-rv64", features))
    assert "vfmacc" in stair.compile(product(), "cpu:rv64").source("asm")


def test_a_plugin_adds_a_gpu(registry, tmp_path, monkeypatch):
    (tmp_path / "small_gpus.py").write_text(
        "from dataclasses import replace\n"
        "from stair.targets.descriptions.detection import find_target\n"
        "TARGETS = {'small': replace(find_target('webgpu'), max_threads=32, local_bytes=2048)}\n"
    )
    (info := tmp_path / "small_gpus-1.dist-info").mkdir()
    (info / "entry_points.txt").write_text("[stair.targets]\ngpus = small_gpus:TARGETS\n")
    monkeypatch.syspath_prepend(tmp_path)
    kernels = kernels_of(lowered(stair.read(product()), stair.pipeline("small")))
    assert 1 < max(kernel.thread_count for kernel in kernels.values()) <= 32


@pytest.mark.parametrize(
    ("name", "record", "message"),
    [
        ("cpu", Target("a", "b"), "already is a target 'cpu'"),
        ("wasm", Target("a", "b"), "already is a target 'wasm'"),
        ("new", Target("a", "b", registers=0), "registers must be .* at least 1, not 0"),
        ("new", Target("opencl", "b"), "max_threads must be .* at least 1, not 0"),
    ],
)
def test_a_record_that_cannot_be_registered(registry, name, record, message):
    with pytest.raises(stair.InputError, match=message):
        register_target(name, record)


def test_a_cpu_that_llvm_does_not_know_is_refused(registry):
    register_target("cpu:typo", Target("x86_64-unknown-linux-gnu", "znvr3"))
    with pytest.raises(stair.UnsupportedError, match="'znvr3' is not a recognized processor"):
        stair.compile(product(), "cpu:typo")


@pytest.mark.parametrize(
    ("triple", "cpu", "facts"),
    [
        ("arm64-apple-darwin24", "apple-m3", (4, 3, 128)),
        ("aarch64-unknown-linux-gnu", "neoverse-v2", (4, 3, 64)),
        ("aarch64-unknown-linux-gnu", "cortex-a725", (2, 3, 64)),
        ("aarch64-unknown-linux-gnu", "cortex-a72", (2, 2, 64)),
    ],
)
def test_an_arm_host_gets_the_ports_of_its_core(monkeypatch, triple, cpu, facts):
    monkeypatch.setattr(detection, "host_processor", lambda: Processor(triple, cpu, "+dotprod"))
    monkeypatch.setattr(detection, "data_caches", lambda: Caches(0, 0))
    host = detection._host.__wrapped__()
    assert (host.fma_ports, host.load_ports, host.line_bytes) == facts
    assert (host.registers, host.by_lane_bytes) == (32, 16)
    assert host.dot_instructions == dot_instructions_named("sdot.128")


def test_the_lanes_of_version_1_become_rows(tmp_path):
    old = 'triple = "x86_64-unknown-linux-gnu", cpu = "x86-64-v4", pair_lanes = 16, quad_lanes = 16'
    rows = record_in(old, tmp_path).dot_instructions
    assert rows == dot_instructions_named("pmaddwd.512", "vpdpbusd.512")


def test_text_can_name_only_known_instructions(tmp_path):
    with pytest.raises(stair.Error, match="no dot instruction 'sdot'; there are pmaddwd"):
        record_in('triple = "a", cpu = "b", dot_instructions = ["sdot"]', tmp_path)
