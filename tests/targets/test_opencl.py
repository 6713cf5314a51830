import ctypes.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from checks import assert_same, feeds_for, lowered, matching, parse
from networks import small_network

import stair
from stair.targets.runtime import opencl_devices
from stair.tools import cli
from stair.tools.bench import clblast

pytestmark = pytest.mark.usefixtures("opencl")


def rows(table=9):
    builder = stair.GraphBuilder()
    weights = builder.constant(np.arange(table * 40, dtype="f4").reshape(table, 40))
    with builder.node("lookup"):
        picked = weights.gather(builder.input("ids", ["n"], np.int64))
    return builder.build(picked.softmax() + picked)


def test_python_threads_share_a_model_at_changing_sizes():
    module = small_network()
    model = stair.compile(module, "opencl")
    feeds = [feeds_for(module, seed, n=seed % 4) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for each, outputs in zip(feeds, list(pool.map(model.run, feeds)), strict=True):
            assert_same(outputs, stair.interpret(module, each))


def test_a_run_moves_only_inputs_flags_and_outputs_and_waits_once(monkeypatch):
    model, ids, cl = stair.compile(rows(), "opencl"), np.array([1, 2]), opencl_devices.pyopencl()
    model(ids)
    calls = []
    for owner, name in [(cl, "enqueue_copy"), (cl, "Buffer"), (cl.CommandQueue, "finish")]:
        real = getattr(owner, name)

        def spy(*arguments, real=real, name=name, **options):
            calls.append((name, options.get("is_blocking")))
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, spy)
    model(ids)
    with_host, on_device = ("enqueue_copy", False), ("enqueue_copy", None)
    assert calls == [with_host, on_device, with_host, with_host, ("finish", None)]


def test_an_index_out_of_range_fails_the_run_and_no_more(oclgrind):
    model = stair.compile(rows(), "opencl:oclgrind")
    with pytest.raises(stair.Error, match=matching("'lookup'", "range")):
        model(np.array([1, 2**32 + 1]))
    assert model(np.array([-1]))[0, 0] == pytest.approx(320)
    assert oclgrind() == ""


def test_sizes_past_32_bit_indices_are_refused():
    builder = stair.GraphBuilder()
    x = builder.input("x", ["n", "m"])
    model = stair.compile(builder.build(x.sum(0)), "opencl-gpu")
    with pytest.raises(stair.Error, match=matching("4,294,967,296", "limit")):
        model(np.empty((2**32, 0), "f4"))


def test_a_wide_concatenation_keeps_to_the_limit_on_buffers():
    builder = stair.GraphBuilder()
    parts = [builder.input(f"x{i}", [2]) for i in range(70)]
    module = builder.build(builder.concat(parts))
    feeds = feeds_for(module)
    assert_same(stair.compile(module, "opencl").run(feeds), stair.interpret(module, feeds))


def test_doubles_are_refused_by_node_where_the_device_lacks_them():
    builder = stair.GraphBuilder()
    with builder.node("wide"):
        module = builder.build(builder.input("x", [3], np.float64) * 3)
    text = str(lowered(module, stair.pipeline("opencl"))).replace("+fp64", "")
    with pytest.raises(stair.Error, match=matching("'wide'", "f64")):
        stair.compile(parse(text), pipeline="")


def test_pow_of_float32_runs_where_the_device_lacks_doubles():
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("x", [3]) ** 2.5)
    text = str(lowered(module, "set-target{target=opencl}")).replace("+fp64", "")
    model = stair.compile(parse(text), pipeline=stair.pipeline("opencl")[1:])
    assert "double" not in model.source("opencl")
    assert model(np.array([0, 4, 9], "f4")).tolist() == [0, 32, 243]


def test_the_default_is_a_gpu_with_its_own_memory_and_never_a_simulator(monkeypatch):
    cl = opencl_devices.pyopencl()
    kinds = cl.device_type
    listed = [
        ("sim", kinds.ALL, 0),
        ("cpu", kinds.CPU, 1),
        ("igpu", kinds.GPU, 1),
        ("gpu", kinds.GPU, 0),
    ]
    handles = [
        SimpleNamespace(name=n, type=t, host_unified_memory=u, available=1, compiler_available=1)
        for n, t, u in listed
    ]
    platform = SimpleNamespace(name="mock", get_devices=lambda: handles)
    monkeypatch.setattr(cl, "get_platforms", lambda: [platform])
    assert [d.name for d in opencl_devices.devices.__wrapped__()] == ["gpu", "igpu", "cpu", "sim"]


def test_an_unknown_device_lists_the_known():
    with pytest.raises(stair.Error, match=matching("'nonesuch'", opencl_devices.devices()[0].name)):
        stair.compile(rows(), "opencl:nonesuch")


def test_with_no_driver_the_error_says_what_to_install(monkeypatch, capsys):
    for module in (opencl_devices, cli):
        monkeypatch.setattr(module, "devices", tuple)
    with pytest.raises(stair.Error, match=matching("no OpenCL device", "pip install", "pocl")):
        stair.compile(rows(), "opencl")
    cli.main(["devices"])
    assert "pip install" in capsys.readouterr().out


def test_a_driver_that_does_not_know_the_processor_says_what_to_install(opencl):
    cl = opencl_devices.pyopencl()
    context = cl.Context([opencl_devices.find_device().handle])
    with (
        pytest.raises(stair.Error, match=matching("older than the processor", "pocl-opencl-icd")),
        opencl_devices.driver_errors("building"),
    ):
        cl.Program(context, "#error unknown target CPU 'generic'").build()


def test_a_forked_child_gets_an_error_and_does_not_hang(opencl):
    code = """if True:
        import os, numpy, stair
        builder = stair.GraphBuilder()
        model = stair.compile(builder.build(builder.input("x", [3]) + 1), "opencl")
        model(x := numpy.zeros(3, "f4"))
        if os.fork() == 0:
            try:
                model(x)
            except stair.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()"""
    assert "spawn" in subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120)


def test_the_comparison_with_clblast_runs(capsys):
    if not ctypes.util.find_library("clblast"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the package libclblast1")
    clblast.main(["--size", "32", "--rounds", "1"])
    table = [line.split("|") for line in capsys.readouterr().out.splitlines()]
    errors = {
        row[1].strip(): float(row[4]) for row in table if "e-" in "".join(row) and len(row) > 4
    }
    assert errors.keys() == {"Stair", "CLBlast"} and max(errors.values()) < 1e-5


def test_a_block_that_is_too_large_for_its_kernel(opencl, monkeypatch):
    import pyopencl

    k = stair.LoopBuilder()
    y = k.output("y", [64])
    with k.loop("t", 64, bind="thread.x") as t:
        y[t] = 1.0
    monkeypatch.setattr(pyopencl.Kernel, "get_work_group_info", lambda *_: 32)
    with pytest.raises(stair.UnsupportedError, match=matching("64 threads", "at most 32")):
        stair.compile(k.build(), "opencl")()
