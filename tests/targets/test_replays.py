"""What OpenCL and WebGPU keep from run to run, and choosing their devices. See also gpu_runs.py."""

from collections import Counter

import numpy as np
import pytest
from checks import assert_same, feeds_for, onnx_model

import stair
from stair.pipelines.profiling.recording import Recorder
from stair.targets.runtime import opencl, webgpu, workspace
from stair.targets.runtime.model import program_of
from stair.targets.runtime.opencl_devices import devices
from stair.targets.runtime.staging import Staging
from stair.targets.runtime.transfers import Transfers

LAYERS = """(float[n,8] x, int64[2] rows) => (float[2,8] y, float[n,8] b) {
    [dense] a = MatMul(x, w)  b = Softmax(a)  c = MatMul(b, w)  [pick] y = Gather(c, rows) }"""
SCAN = """(float[4] first, float[n,4] xs) => (float[4] last, float[n,4] ys) {
    last, ys = Scan<num_scan_inputs=1,
    body=body(float[4] s, float[4] x) => (float[4] t, float[4] y) {
        p = MatMul(s, w)  t = Add(p, x)  y = Relu(t) }>(first, xs) }"""


@pytest.fixture(params=["opencl-gpu", "webgpu"])
def device(request):
    request.getfixturevalue("vulkan" if request.param == "webgpu" else "opencl")
    return request.param


def spy(monkeypatch, calls, owner, *names):
    def counting(name, original):
        return lambda *arguments, **options: calls.update([name]) or original(*arguments, **options)

    for name in names:
        monkeypatch.setattr(owner, name, counting(name, getattr(owner, name)))


def assert_runs_right(model, module, seed, **sizes):
    feeds = feeds_for(module, seed, **sizes)
    assert_same(model.run(feeds), stair.interpret(module, feeds))


def test_a_run_with_known_sizes_sets_no_arguments_and_makes_nothing(device, monkeypatch):
    module, calls = stair.read(onnx_model(LAYERS, w=(8, 8))), Counter()
    model = stair.compile(module, device)
    for seed, n in enumerate([9, 9, 6, 6]):
        assert_runs_right(model, module, seed, n=n)
    spy(monkeypatch, calls, Transfers, "wait")
    if device == "webgpu":
        gpu = webgpu.open_device(None)
        spy(monkeypatch, calls, type(gpu), "create_bind_group", "create_buffer")
        spy(monkeypatch, calls, type(gpu.create_command_encoder()), "begin_compute_pass")
        spy(monkeypatch, calls, type(gpu.create_buffer(size=4, usage="MAP_READ")), "map_async")
    else:
        spy(monkeypatch, calls, opencl._Queue, "_enqueuer")
        spy(monkeypatch, calls, opencl.pyopencl().Kernel, "set_args")
    for seed, n in enumerate([9, 6]):
        calls.clear()
        assert_runs_right(model, module, seed, n=n)
        assert calls.pop("begin_compute_pass", 0) <= 2  # the copy of the check's flag ends one
        assert calls == Counter(wait=1, map_async=int(device == "webgpu"))
    with pytest.raises(stair.InputError, match="'pick'"):
        model(np.ones((6, 8), "f4"), [0, 6])
    for seed, n in enumerate([6, 5000, 6, 6, 5000]):  # all buffers grow
        assert_runs_right(model, module, seed, n=n)


def test_a_loop_too_long_for_one_piece_is_right(device, monkeypatch):
    monkeypatch.setattr(workspace, "_MOST_RECORDED", 16)
    module = stair.read(onnx_model(SCAN, w=np.eye(4, dtype="f4")[::-1]))
    model = stair.compile(module, device)
    for seed, n in enumerate([2, 2, 2, 70, 70, 2]):
        assert_runs_right(model, module, seed, n=n)


def test_each_kernel_is_timed_in_each_run(device):
    module = stair.read(onnx_model(LAYERS, w=(8, 8)))
    feeds, recorder = feeds_for(module, n=9), Recorder(module, stair.pipeline(device), 1)
    for _ in range(3):
        events = recorder.record(feeds)
        assert [each.place for each in events] == list(range(len(events)))
        assert events[0].nodes == ("dense",) and all(each.seconds > 0 for each in events)


def test_a_device_is_chosen_by_its_number(opencl, oclgrind, vulkan):
    source, x = onnx_model("(float[3] x) => (float[3] y) { y = Neg(x) }"), np.ones(3, "f4")
    number = [each.kind for each in devices()].index("simulator")
    model = stair.compile(source, "opencl", device=number)
    assert program_of(model).processor.cpu == devices()[number].name
    for each in model, stair.compile(source, "webgpu", device=0):
        assert each(x).tolist() == [-1] * 3
    assert model._executor._loaded[0].device == devices()[number]
    for target, wrong, words in [
        ("opencl", 99, "no OpenCL device 99"),
        ("opencl:oclgrind", 0, "and not 'oclgrind'"),
        ("webgpu", 99, "no WebGPU device 99"),
        ("cpu", 0, "has no devices"),
        ("opencl", -1, "whole number"),
    ]:
        with pytest.raises(stair.Error, match=words):
            stair.compile(source, target, device=wrong)(x)


def test_staging_gives_no_room_twice_and_settles_on_one_buffer():
    staging, sizes = Staging(lambda size: np.empty(size, "u1")), [10, 70000, 4, 300000, 64]
    for _ in range(3):
        rooms = [(*staging.take(size), size) for size in sizes]
        for value, (buffer, start, size) in enumerate(rooms):
            buffer[start : start + size] = value
        for value, (buffer, start, size) in enumerate(rooms):
            assert (buffer[start : start + size] == value).sum() == size
        staging.reset()
    assert len({id(buffer) for buffer, _, _ in rooms}) == 1
