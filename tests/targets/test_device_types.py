"""Vectors in WGSL's buffers, and the devices' own conversions of half types."""

import re

import ml_dtypes
import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, feeds_for, parse

import stair

HALVES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}


def arrays_of(model):
    """What each array in storage or workgroup memory holds, in the order of the text."""
    return re.findall(r"var<(?:storage|workgroup).*?array<(vec4|f32|i32)", model.source("wgsl"))


@pytest.mark.parametrize("length", ["64", "67", "?n"])
def test_wgsl_moves_vectors_up_to_the_end_of_any_buffer(vulkan, length):
    buffers = f"%x: buffer f32[{length}], %y: buffer f32[{length}]"
    at = f"[bx * 4 + lane] if lane < min({length} - bx * 4, 4)"
    module = parse(f"""
        simt.kernel @k({buffers}) blocks [bx: ({length} + 3) floordiv 4] {{
          %a = loop.load %x{at} : vector<4xf32>
          loop.store %a, %y{at}
          stair.return
        }}
        stair.main({buffers}) inputs ["x"] outputs ["y"] {{
          simt.launch @k(%x, %y)
          stair.return
        }}""")
    sizes = [{"n": n} for n in (67, 1, 6, 0, 64)] if length == "?n" else []
    assert arrays_of(assert_compiles_right(module, *sizes, target="webgpu")) == ["vec4", "vec4"]


def test_wgsl_stages_tiles_as_vectors(vulkan):
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("a", [256, 128]) @ builder.input("b", [128, 256]))
    code = assert_compiles_right(module, target="webgpu").source("wgsl")
    assert re.search(r"var<workgroup> \w+: array<vec4<f32>", code)


def launched(body):
    """A program in which 8 threads run the body."""
    return parse(f"""
        simt.kernel @k(%x: buffer f32[35], %y: buffer f32[32]) threads [tx: 8] {{
          {body}
          stair.return
        }}
        stair.main(%x: buffer f32[35], %y: buffer f32[32]) inputs ["x"] outputs ["y"] {{
          simt.launch @k(%x, %y)
          stair.return
        }}""")


@pytest.mark.parametrize(
    ("body", "arrays"),
    [
        pytest.param(
            """%a = loop.load %x[tx * 4 + lane] if tx * 4 + lane < 30 : vector<4xf32>
            %b = loop.load %x[tx * 4 + lane - 1] if 0 < tx * 4 + lane : vector<4xf32>
            %c = loop.load %x[tx * 3 + lane + 10] : vector<4xf32>
            %d = arith.addf %a, %b : vector<4xf32>
            %e = arith.mulf %d, %c : vector<4xf32>
            loop.store %e, %y[tx * 4 + lane]""",
            ["vec4", "vec4"],
            id="unaligned loads",
        ),
        pytest.param(
            """%a = loop.load %x[tx * 4 + lane] : vector<4xf32>
            loop.store %a, %y[tx * 4 + lane] if lane < 2
            loop.store %a, %y[28 - tx * 4 + lane] if 1 < lane""",
            ["vec4", "f32"],
            id="two threads write one vector",
        ),
    ],
)
def test_wgsl_reads_but_never_writes_a_part_of_a_shared_vector(vulkan, body, arrays):
    module = launched(body)
    model = stair.compile(module, "webgpu")
    assert arrays_of(model) == arrays
    assert_same(model.run(feeds_for(module)), stair.interpret(module, feeds_for(module)))


def rounding(half):
    """Functions of half types, among which LLVM may find its own half arithmetic."""
    builder = stair.GraphBuilder()
    x, y = builder.input("x", [4096], half).cast("f4"), builder.input("y", [4096])
    z = y.cast(half).cast("f4")
    results = {"down": y, "sum": x + z, "product": x * z, "quotient": x / z, "negative": -x}
    results |= {name: x.apply(name) for name in ("sqrt", "floor", "round", "abs")}
    results |= {"max": x.apply("max", z), "whole": x.cast("i4").cast("f4")}
    return builder.build({name: each.cast(half) for name, each in results.items()} | {"up": x})


@pytest.mark.parametrize(
    ("target", "half", "instruction", "is_used"),
    [
        ("cuda:sm_50", "f16", r"cvt\.rn\.f16", True),
        ("cuda:sm_75", "bf16", "bf16", False),
        ("cuda:sm_80", "f16", r"cvt\.f32\.f16", True),
        ("cuda:sm_80", "bf16", r"cvt\.rn\.bf16", True),
        ("rocm:gfx700", "f16", "v_cvt_f16_f32", True),
        ("rocm:gfx942", "bf16", "bf16_f32", False),
        ("rocm:gfx950", "bf16", "v_cvt_pk_bf16_f32", True),
        ("rocm:gfx1100", "f16", "v_cvt_f32_f16", True),
    ],
)
def test_gpus_convert_half_types_by_themselves(lld, target, half, instruction, is_used):
    code = stair.compile(rounding(HALVES[half]), target).source("asm")
    assert bool(re.search(instruction, code)) == is_used


def test_opencl_on_a_gpu_converts_f16_by_itself(opencl):
    code = stair.compile(rounding(np.float16), "opencl-gpu").source("opencl")
    assert "vload_half" in code and re.search(r"vstore_half\d*_rte", code)
