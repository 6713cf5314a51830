"""CUDA and ROCm. Only the tests that take `real_gpu` need one."""

import io
import json
import os
import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import fake_gpu
import ml_dtypes
import msgpack
import numpy as np
import pytest
import stateful
from checks import ROOT, assert_compiles_right, assert_same, feeds_for, matching
from elftools.elf.elffile import ELFFile
from fuzz.cases import GraphCase
from networks import small_network, winding_network

import stair
from stair.dialects.program import main_of
from stair.targets.descriptions import detection
from stair.targets.emitters import linker
from stair.targets.runtime import vendors
from stair.targets.runtime.model import program_of
from stair.targets.runtime.opencl_devices import Device
from stair.targets.runtime.plan import Launch, actions
from stair.targets.runtime.vendors import VENDORS
from stair.tools import cli

EXAMPLES = sorted(ROOT.glob("examples/kernels/*.py"))


def example(path):
    name = "sorted_squares" if path.stem == "packed_call" else path.stem
    arguments = {"conv2d": (9, 7, 12, 40), "matmul": (True,)}.get(name, ())
    return runpy.run_path(path)[name](*arguments)


def large_products():
    builder, random = stair.GraphBuilder(), np.random.default_rng(0)
    x = builder.input("x", ("n", 64, 56, 56))
    x = x.conv(random.standard_normal((128, 64, 3, 3), np.float32), padding=1).apply("gelu")
    # Scores near 1, since the softmax of large ones would show how each sum was rounded.
    rows = x.reshape([-1, 3136]).layer_norm() @ (random.standard_normal((3136, 96), "f4") / 56)
    return builder.build(rows.softmax().apply("sin"))


def symbols_of(module):
    return [name[1:] for name in main_of(module).signature().symbols]


@pytest.mark.parametrize("source", [small_network, large_products, winding_network])
@pytest.mark.parametrize("architecture", ["sm_80", "sm_120"])
@pytest.mark.sweep(2)
def test_ptxas_assembles_the_kernels_with_no_spills(program, source, architecture, tmp_path):
    (tmp_path / "k.ptx").write_text(stair.compile(source(), f"cuda:{architecture}").source("ptx"))
    command = [
        program("ptxas", "nvidia-cuda-nvcc"),
        "-v",
        f"-arch={architecture}",
        "k.ptx",
        "-o",
        "k.o",
    ]
    report = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}


@pytest.mark.parametrize("architecture", ["gfx900", "gfx90c", "gfx1036", "gfx1100"])
@pytest.mark.sweep(4)
def test_the_code_object_agrees_with_the_launch_plan(lld, architecture):
    compiled = program_of(stair.compile(small_network(), f"rocm:{architecture}"))
    elf = ELFFile(io.BytesIO(compiled.code))
    assert elf["e_type"] == "ET_DYN"
    notes = msgpack.unpackb(next(elf.get_section_by_name(".note").iter_notes())["n_descdata"])
    assert notes["amdhsa.target"].endswith(architecture)
    kernels = {each[".name"]: each for each in notes["amdhsa.kernels"]}
    launches = [step for step in actions(compiled.plan.steps) if isinstance(step, Launch)]
    assert kernels.keys() == {f"stair_{launch.kernel}" for launch in launches}
    for launch in launches:
        kernel = kernels[f"stair_{launch.kernel}"]
        given = [
            (a[".value_kind"], a[".size"])
            for a in kernel[".args"]
            if "hidden" not in a[".value_kind"]
        ]
        assert given == [("global_buffer", 8)] * len(launch.buffers) + [("by_value", 8)] * len(
            launch.given
        )
        assert kernel[".max_flat_workgroup_size"] == np.prod(launch.threads)
        assert kernel[".private_segment_fixed_size"] == kernel[".vgpr_spill_count"] == 0


RUN_ON_FAKE = """
import ctypes, gc, json, sys, numpy as np, stair
for folder in sys.argv[1:]:
    model = stair.load(folder)
    for _ in range(2):
        np.savez(f"{folder}/outputs.npz", **model.run(dict(np.load(f"{folder}/feeds.npz"))))
del model
gc.collect()
print(json.dumps(ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "live_allocations").value))
"""


@pytest.fixture(scope="module")
def fake_driver(program, tmp_path_factory):
    program("cc", "gcc")
    return fake_gpu.build_driver(tmp_path_factory.mktemp("driver"))


def with_driver(driver, *arguments):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(driver)}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


@pytest.mark.parametrize(
    ("target", "seeds"), [("cuda:sm_80", range(10)), ("rocm:gfx900", range(10, 20))]
)
def test_the_emitted_code_and_the_runtime_are_right_on_the_host(
    lld, fake_driver, target, seeds, tmp_path
):
    sources = [small_network(), stair.read(winding_network()), *map(example, EXAMPLES)]
    sources = [each for each in sources if "stair.invoke" not in str(each)]
    jobs = [(each, feeds_for(each, **dict.fromkeys(symbols_of(each), 5))) for each in sources]
    jobs += [(each.case.module, each.runs[0]) for each in map(GraphCase, seeds)]
    expected = {}
    for number, (source, feeds) in enumerate(jobs):
        fake_gpu.export_for_host(source, target, folder := tmp_path / str(number), fake_driver)
        np.savez(folder / "feeds.npz", **feeds)
        expected[folder] = stair.interpret(source, feeds)
    assert json.loads(with_driver(fake_driver, "-c", RUN_ON_FAKE, *expected)) == 0
    for folder, outputs in expected.items():
        assert_same(dict(np.load(folder / "outputs.npz")), outputs)


@pytest.mark.parametrize("target", ["cuda:sm_80", "rocm:gfx900"])
@pytest.mark.sweep(2)
def test_sessions_are_right_on_the_host(lld, fake_driver, target, tmp_path):
    for name, story in stateful.STORIES.items():
        fake_gpu.export_for_host(story.module(), target, tmp_path / name, fake_driver)
    folders = [tmp_path / name for name in stateful.STORIES]
    assert with_driver(fake_driver, stateful.__file__, *folders).split() == list(stateful.STORIES)


@pytest.mark.parametrize("target", ["cuda:sm_80", "rocm:gfx900"])
def test_code_that_the_driver_refuses_is_an_error(lld, fake_driver, target, tmp_path):
    stair.compile(example(ROOT / "examples/kernels/vector_add.py"), target).save(
        tmp_path / "m.stair"
    )
    code = "import sys; from stair.tools.cli import main\n"
    code += "try: main(['run', sys.argv[1]])\nexcept SystemExit as end: print(end)"
    output = with_driver(fake_driver, "-c", code, tmp_path / "m.stair")
    assert re.search(
        matching("ModuleLoadData", "nvalid", "the device is").replace("(?s)", "(?si)"), output
    )


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@np.errstate(all="ignore")
def test_half_types_are_exact_on_the_host(fake_driver, half, tmp_path):
    random, builder = np.random.default_rng(0), stair.GraphBuilder()
    y = np.frombuffer(random.bytes(2**14), "f4").copy()
    every = np.arange(0, 2**16, 61, dtype="u2")
    y[: len(every)] = every.view(half).astype("f4") / 2 + (every + 1).view(half).astype("f4") / 2
    y[-3:] = np.inf, -np.inf, -0.0
    module = builder.build({"z": builder.input("y", y.shape).cast(half).cast("f4")})
    fake_gpu.export_for_host(module, "cuda:sm_80", tmp_path / "m", fake_driver)
    np.savez(tmp_path / "m/feeds.npz", y=y)
    assert json.loads(with_driver(fake_driver, "-c", RUN_ON_FAKE, tmp_path / "m")) == 0
    got, want = np.load(tmp_path / "m/outputs.npz")["z"], y.astype(half).astype("f4")
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got)[y == y], np.signbit(want)[y == y])


@pytest.mark.parametrize("family", ["cuda", pytest.param("rocm", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_runs_keep_the_host_out_of_the_way(program, lld, family):
    """In a process of its own, since those tests may load the fake driver."""
    program("cc", "gcc")
    command = [sys.executable, "-m", "pytest", "-q", "tests/targets/gpu_runs.py", "-k", family]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_plain_target_asks_the_device(fake_driver):
    code = "from stair.targets.descriptions.detection import find_target as f\n"
    code += "from stair.targets.descriptions.gpus import capacity_of\n"
    code += "for t in f('cuda'), f('rocm'): print(t.cpu, t.warp, *capacity_of(t))"
    assert with_driver(fake_driver, "-c", code).splitlines() == [
        "sm_86 32 28 1536 16 65536 102400 360",
        "gfx90a 64 52 2048 16 131072 65536 1228",  # this driver does not tell the registers
    ]


@pytest.mark.parametrize(
    ("name", "vendor", "expected"),
    [("A100", "nv", (32, 2048, 164 * 1024)), ("gfx908:xnack-", "amd", (64, 2560, 1000))],
)
def test_an_opencl_gpu_tells_what_its_vendors_extension_has(name, vendor, expected):
    handle = SimpleNamespace(
        extensions=f"cl_khr_fp64 cl_{vendor}_device_attribute_query",
        compute_capability_major_nv=8,
        compute_capability_minor_nv=0,
        warp_size_nv=32,
        wavefront_width_amd=64,
        local_mem_size_per_compute_unit_amd=1000,
    )
    record = detection._opencl_gpu(Device(name, vendor, "GPU", handle))
    assert (record.warp, record.unit_threads, record.unit_local_bytes) == expected


@pytest.mark.parametrize(("family", "assumed"), [("cuda", "sm_80"), ("rocm", "gfx900")])
def test_without_a_device_it_warns_compiles_and_cannot_run(lld, family, assumed, monkeypatch):
    def absent(number):
        raise stair.Error("there is no device")

    monkeypatch.setitem(VENDORS, family, absent)
    with pytest.warns(UserWarning, match=f"assuming {family}:{assumed}"):
        model = stair.compile(example(ROOT / "examples/kernels/vector_add.py"), family)
    assert assumed in model.source("asm") and "define" in model.source("llvm")
    with pytest.raises(stair.Error, match="no device"):
        model(np.ones(3, "f4"), np.ones(3, "f4"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    ("target", "code"), [("cuda:sm_80", "model.ptx"), ("rocm:gfx1100", "model.hsaco")]
)
@pytest.mark.sweep(2)
def test_kernel_examples_export_and_load_back(lld, path, target, code, tmp_path):
    model = stair.compile(example(path), target)
    model.save(tmp_path / "k.stair")
    cli.main(["export", str(tmp_path / "k.stair"), "-o", str(tmp_path / "k")])
    assert (tmp_path / "k" / code).read_bytes() == program_of(model).code
    for loaded in map(stair.load, (tmp_path / "k", tmp_path / "k.stair")):
        assert program_of(loaded).code == program_of(model).code
        assert program_of(loaded).plan.steps == program_of(model).plan.steps
        assert loaded.source("llvm") == model.source("llvm")


@pytest.mark.posix
def test_a_missing_or_old_linker_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name, version, words in [("lld", 22, "there is no ld.lld"), ("ld.lld", 14, "too old")]:
        (tmp_path / name).write_text(f"#!/bin/sh\necho Debian LLD {version}.0.6\n")
        (tmp_path / name).chmod(0o755)
        with pytest.raises(stair.Error, match=matching(words, "lld-22")):
            linker.find_lld()


def test_networks_on_a_real_gpu(real_gpu):
    for source in (small_network(), large_products()):
        assert_compiles_right(source, {"n": 1}, {"n": 3}, target=real_gpu)
    assert_compiles_right(stair.read(winding_network()), {"n": 5, "k": 9}, target=real_gpu)
    for seed in range(30):
        GraphCase(seed, real_gpu).check()
    for story in stateful.STORIES.values():
        story.check(stair.compile(story.module(), real_gpu))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_kernel_examples_on_a_real_gpu(real_gpu, path):
    runpy.run_path(path)["main"](real_gpu)


def test_grids_past_the_vendors_limits_are_refused():
    vendors._Cuda.check_grid([2**27, 65535, 1], [32, 1, 1])
    with pytest.raises(stair.Error, match="4,294,967,296 threads"):
        vendors._Hip.check_grid([2**27, 1, 1], [32, 1, 1])
    with pytest.raises(stair.Error, match="along y"):
        vendors._Cuda.check_grid([1, 65536, 1], [1, 1, 1])
