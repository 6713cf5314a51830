"""How CUDA and ROCm run a model: graphs, waits, copies, DLPack, devices and timing.

These use the real GPU if there is one, and else load the fake driver, after which the process has
no other. So pytest collects this file only when it is named, as test_gpus.py does.
"""

import ctypes
import gc
import json
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest
import simulators
from checks import assert_same, feeds_for, matching, onnx_model

import stair
from stair.dialects.core.interface.dlpack import address
from stair.pipelines.profiling.recording import Recorder
from stair.targets.descriptions.detection import find_target
from stair.targets.runtime.device_tensors import DeviceTensor
from stair.targets.runtime.model import program_of
from stair.targets.runtime.streams import DeviceMemory
from stair.targets.runtime.system.children import Child
from stair.targets.runtime.vendors import VENDORS
from stair.tools import cli

LOOKUP = onnx_model(
    """(int64[n] ids, int64[n] more) => (float[n,8] y, float[n] total) {
    [first] a = Gather(table, ids)  [dense] b = MatMul(a, w)  c = Softmax(b)
    [second] d = Gather(c, more)  y = MatMul(d, w)  total = ReduceSum<keepdims=0>(y, one) }""",
    table=(10, 8),
    w=(8, 8),
    one=np.int64([1]),
)
DOUBLE = onnx_model("(float[n,3] x) => (float[n,3] y) { y = Add(x, x) }")
COUNTERS = ("waits", "launches", "graph_launches", "captures", "pageable_copies", "allocations")


def lookup_feeds(seed, length=5):
    random = np.random.default_rng(seed)
    return {"ids": random.integers(0, 10, length), "more": random.integers(0, length, length)}


def assert_looks_up(model, *arguments):
    feeds = lookup_feeds(*arguments)
    assert_same(model.run(feeds), stair.interpret(stair.read(LOOKUP), feeds))


@pytest.fixture(scope="module", params=VENDORS)
def family(request):
    if not any(map(simulators.has_real_gpu, VENDORS)):
        simulators.stand_in_for_gpus()
    elif not simulators.has_real_gpu(request.param):
        pytest.skip(f"needs a {request.param} GPU")
    return request.param


@pytest.fixture
def driver(family):
    """Gives a variable of the fake driver."""
    if simulators.has_real_gpu(family):
        pytest.skip("only the fake driver counts its calls")
    return lambda name: ctypes.c_int.in_dll(simulators.fake_driver(), name)


@pytest.fixture
def counted(driver):
    """What the driver was asked for within a block."""

    @contextmanager
    def block():
        before = {name: driver(name).value for name in COUNTERS}
        yield (calls := Counter())
        calls += Counter({name: driver(name).value - before[name] for name in COUNTERS})

    return block


@pytest.fixture(scope="module")
def compiled(family):
    """Gives a model that has not run yet."""
    kept = {}

    def new(source, **options):
        if (key := id(source)) not in kept:
            kept[key] = source, pickle.dumps(stair.compile(source, family, **options))
        return pickle.loads(kept[key][1])

    return new


class Foreign:
    """Another library's tensor, with a stream of its own on which its contents may be pending."""

    def __init__(self, family, array, device=0):
        self.vendor, self.array = VENDORS[family](device), array
        with self.vendor.active():
            memory = DeviceMemory(self.vendor, array.nbytes)
            memory.forget = lambda: None
            self.tensor = DeviceTensor(self.vendor, memory, array.shape, array.dtype)
            self.stream = self.vendor.call("StreamCreate", 1)
            if array.size:
                copy = memory.address, address(array), array.nbytes, self.stream
                self.vendor.call("MemcpyHtoDAsync", *copy)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream, **options):
        event = self.vendor.call("EventCreate", 2)
        self.vendor.call("EventRecord", event, self.stream)
        self.vendor.call("StreamWaitEvent", stream, event, 0)
        return self.tensor.__dlpack__(**options)


# Graphs, waits and copies.


def test_sizes_that_come_and_go_give_the_right_results(compiled):
    model = compiled(LOOKUP)
    for seed, length in enumerate([5, 5, 5, 3, 5, 3, 3, 900, 5, 5, 900, 900, 3]):
        assert_looks_up(model, seed, length)


def test_unchanged_sizes_replay_one_graph_and_wait_once(compiled, counted):
    model = compiled(LOOKUP)
    assert_looks_up(model, 0)
    with counted() as calls:
        assert_looks_up(model, 1)
    assert calls == {"waits": 1, "captures": 1, "graph_launches": 1}
    with counted() as calls:
        assert_looks_up(model, 2, 4)
    assert calls.keys() == {"waits", "launches"} and calls["waits"] == 1 < calls["launches"]
    with counted() as calls:
        assert_looks_up(model, 3)
    assert calls == {"waits": 1, "graph_launches": 1}


def test_no_copy_is_pageable_and_a_run_that_grows_waits_once(compiled, counted):
    with counted() as calls:
        assert_looks_up(model := compiled(LOOKUP), 0)
        with counted() as growing:
            assert_looks_up(model, 1, 20000)
    assert not calls["pageable_copies"] and growing["allocations"] and growing["waits"] == 1


def test_a_replay_reports_the_first_bad_index_and_recovers(compiled):
    model, bad = compiled(LOOKUP), np.full(5, 77)
    for _ in range(2):
        assert_looks_up(model, 0)
        with pytest.raises(stair.InputError, match="'second'"):
            model.run(lookup_feeds(1) | {"more": bad})
        with pytest.raises(stair.InputError, match="'first'"):
            model(bad, bad)


def test_a_size_from_data_has_a_graph_on_either_side(compiled, counted):
    graph = """(float[4,8] x) => (float[2,k] y) { a = MatMul(x, w)  b = Softmax(a)
        c = Greater(b, t)  d = NonZero(c)  e = Cast<to=1>(d)  y = Softmax<axis=0>(e) }"""
    source = onnx_model(graph, w=(8, 8), t=np.float32(0.2))
    model, random = compiled(source), np.random.default_rng(0)
    for x in [random.standard_normal((4, 8), np.float32) for _ in range(3)] * 3:
        with counted() as calls:
            assert_same(model.run({"x": x}), stair.interpret(stair.read(source), {"x": x}))
    assert calls == {"waits": 2, "graph_launches": 2}


def test_a_loop_over_a_size_is_one_graph(compiled, counted):
    graph = """(float[4] first, float[n,4] xs) => (float[4] last, float[n,4] ys) {
        last, ys = Scan<num_scan_inputs=1, body=body(float[4] s, float[4] x) => (t, y) {
            p = MatMul(s, w)  t = Add(p, x)  y = Relu(t) }>(first, xs) }"""
    source = onnx_model(graph, w=np.eye(4, dtype="f4")[::-1])
    model, module = compiled(source), stair.read(source)
    for seed, n in enumerate([30, 30, 7, 30]):
        feeds = feeds_for(module, seed, n=n)
        with counted() as calls:
            assert_same(model.run(feeds), stair.interpret(module, feeds))
    assert calls == {"waits": 1, "graph_launches": 1}


def test_a_new_seed_leaves_the_other_kernels_in_a_graph(compiled, counted):
    graph = """(float[4,8] x) => (float[4,8] y) { a = MatMul(x, w)  b = Softmax(a)  c = MatMul(b, w)
        d = Softmax(c)  e = MatMul(d, w)  r = RandomUniformLike(x)  y = Add(e, r) }"""
    model, x = compiled(onnx_model(graph, w=(8, 8))), np.ones((4, 8), "f4")
    outputs = [model(x) for _ in range(2)]
    with counted() as calls:
        outputs.append(model(x))
    assert calls["graph_launches"] and calls["launches"] and calls["waits"] == 1
    assert len({each.tobytes() for each in outputs}) == 3


def test_a_state_alternates_between_two_graphs(compiled, counted):
    graph = """(float[8] x, float[8] old) => (float[8] y, float[8] new) {
        new = Add(x, old)  p = Softmax(new)  y = MatMul(p, w) }"""
    session = compiled(onnx_model(graph, w=(8, 8)), state={"old": "new"}).session()
    for _ in range(6):
        with counted() as calls:
            session.run({"x": np.ones(8, "f4")})
    assert calls == {"waits": 1, "graph_launches": 1}
    assert session.state["old"].tolist() == [6] * 8


def test_a_capture_that_fails_costs_only_speed(compiled, driver):
    assert_looks_up(model := compiled(LOOKUP), 0)
    driver("spoils_captures").value = 1
    try:
        with pytest.warns(UserWarning, match="launched by itself"):
            assert_looks_up(model, 1)
    finally:
        driver("spoils_captures").value = 0
    assert_looks_up(model, 2)


def test_threads_replay_side_by_side(compiled):
    model = compiled(LOOKUP)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: assert_looks_up(model, seed, 3 + seed % 2), range(40)))


def test_a_model_releases_all_that_it_took(compiled, driver):
    def live():
        gc.collect()
        return driver("live_allocations").value, driver("live_handles").value

    before, model = live(), compiled(LOOKUP)
    for seed, length in enumerate([5, 5, 3, 3, 9000, 9000]):
        assert_looks_up(model, seed, length)
    assert live() > before
    del model
    assert live() == before


# DLPack.

X = np.arange(12, dtype="f4").reshape(4, 3)


def test_tensors_stay_on_the_device_and_wait_for_their_stream(family, compiled):
    model = compiled(DOUBLE)
    y = model(Foreign(family, X))
    assert y.__dlpack_device__() == ({"cuda": 2, "rocm": 10}[family], 0)
    assert (y.shape, y.dtype) == (X.shape, X.dtype)
    assert np.asarray(model(y)).tolist() == (4 * X).tolist()
    assert np.from_dlpack(y, device="cpu").tolist() == y.numpy().tolist() == (2 * X).tolist()
    assert model(Foreign(family, X[:0])).numpy().shape == (0, 3)


def test_tensors_at_new_addresses_need_no_new_graph_and_no_memory(
    family, compiled, counted, driver
):
    model = compiled(LOOKUP)
    runs = [{k: Foreign(family, x) for k, x in lookup_feeds(seed).items()} for seed in range(4)]
    for seed, feeds in enumerate(runs):
        copies = driver("host_copies").value
        with counted() as calls:
            outputs = model.run(feeds)
        copies = driver("host_copies").value - copies
        assert_same({k: x.numpy() for k, x in outputs.items()}, model.run(lookup_feeds(seed)))
    assert calls == {"waits": 1, "graph_launches": 1} and copies == 1  # that of the flags


@pytest.mark.parametrize("on_default_stream", [True, False])
def test_an_output_is_not_reused_while_its_reader_is_pending(family, compiled, on_default_stream):
    model, reader = compiled(DOUBLE), Foreign(family, 0 * X)
    given, other, vendor = Foreign(family, X), Foreign(family, X + 100), reader.vendor
    model.run({"x": given}, out={"y": reader})
    y, stream = model(given), vendor.default_stream if on_default_stream else int(reader.stream)
    capsule = y.__dlpack__(stream=stream)
    with vendor.active():
        vendor.call("MemcpyDtoDAsync", reader.tensor.buffer.address, y.buffer.address, 48, stream)
    del y, capsule
    assert model(other).numpy().tolist() == (2 * X + 200).tolist()
    with vendor.active():
        vendor.call("StreamSynchronize", stream)
    assert reader.tensor.numpy().tolist() == (2 * X).tolist()


def test_a_capsule_keeps_an_output_from_being_reused(family, compiled):
    model = compiled(DOUBLE)
    y = model(Foreign(family, X))
    place, capsule = y.buffer.address, y.__dlpack__(max_version=(1, 0))
    del y
    assert (other := model(Foreign(family, X))).buffer.address != place
    del capsule
    assert model(other).buffer.address == place


def test_out_may_hold_tensors_of_either_side(family, compiled):
    model, target = compiled(DOUBLE), Foreign(family, 0 * X)
    assert model.run({"x": X}, out={"y": target})["y"] is target
    assert model.run({"x": target}, out={"y": target})["y"] is target
    assert model.run({"x": target}, out={"y": 0 * X})["y"].tolist() == (8 * X).tolist()


def test_bfloat16_and_sizes_from_data_stay_on_the_device(family, compiled):
    graph = "(bfloat16[n] x, bool[n] keep) => (bfloat16[k] y) { y = Compress(x, keep) }"
    x, keep = np.array([1, 2.5, -3], ml_dtypes.bfloat16), np.array([True, False, True])
    y = compiled(onnx_model(graph, opset=28))(Foreign(family, x), keep)
    assert (y.dtype, y.shape, y.numpy().tolist()) == (x.dtype, (2,), [1, -3])


def test_a_session_takes_and_gives_tensors_on_the_device(family, compiled):
    graph = """(float[n,3] x, float[p,3] past) => (float[1,1] y, float[t,3] present) {
        present = Concat<axis=0>(past, x)  y = ReduceSum(present) }"""
    session = compiled(onnx_model(graph), state={"past": "present"}).session()
    totals = [session.run({"x": Foreign(family, X)})["y"].numpy().item() for _ in range(3)]
    assert totals == [66, 132, 198] and session.length == 12


def test_tensors_that_do_not_fit_are_refused(family, compiled):
    class Strided(Foreign):
        def __dlpack__(self, **_):
            return X.T.__dlpack__()

    class ReadOnly(Foreign):
        def __dlpack__(self, **_):
            return super().__dlpack__(stream=self.vendor.default_stream)  # version 0 can't say

    model = compiled(DOUBLE)
    for feed, out, words in [
        (Foreign(family, X.astype("f8")), None, "element type float64"),
        (Foreign(family, X.reshape(3, 4)), None, "has shape [3, 4]"),
        (Strided(family, X), None, "contiguous"),
        (X, {"y": Foreign(family, X[:2])}, "must be float32[4, 3]"),
        (X, {"y": ReadOnly(family, X)}, "writable"),
        (X, {"z": Foreign(family, X)}, "no output 'z'"),
    ]:
        with pytest.raises(stair.InputError, match=matching(words)):
            model.run({"x": feed}, out)
    with pytest.raises(stair.InputError, match="copy it to the host"):
        stair.compile(DOUBLE)(Foreign(family, X))


def test_pytorch_shares_tensors_on_any_stream(family, compiled):
    torch = pytest.importorskip("torch") if simulators.has_real_gpu(family) else None
    if not (torch and torch.cuda.is_available()):
        pytest.skip("needs PyTorch on a GPU")
    model, slow = compiled(DOUBLE), torch.ones(4096, 4096, device="cuda")
    torch.cuda.synchronize()
    for stream in [torch.cuda.default_stream(), torch.cuda.Stream()] * 3:
        with torch.cuda.stream(stream):
            x = (slow @ slow)[:, :3].contiguous()  # it is still to be done when the run starts
            assert (torch.from_dlpack(model(x)) == 8192).all()


# Devices, and timing.


def test_a_device_is_chosen_by_its_number(family, driver, tmp_path, capsys):
    model = stair.compile(DOUBLE, family, device=1)
    assert find_target(family, 1).compute_units == {"cuda": 114, "rocm": 110}[family]
    assert program_of(model).processor.cpu == {"cuda": "sm_90", "rocm": "gfx90a"}[family]
    model.save(path := tmp_path / "m.stair")
    loaded = [
        model,
        stair.load(path),
        pickle.loads(pickle.dumps(model)),
        stair.load(path, device=0),
    ]
    for each, number in zip(loaded, [1, 0, 1, 0], strict=True):
        y = each(Foreign(family, X, number))
        assert y.__dlpack_device__()[1] == driver("last_device").value == number
        assert y.numpy().tolist() == (2 * X).tolist()
    with pytest.raises(stair.InputError, match=matching("device 0, but", "runs on", "device 1")):
        model(Foreign(family, X))
    with pytest.raises(stair.InputError, match="device 2; the last of them is 1"):
        stair.compile(DOUBLE, family, device=2)
    cli.main(["run", str(path), "--device", "1", "-i", f"x={saved(tmp_path, X)}"])
    assert driver("last_device").value == 1
    cli.main(["devices"])
    assert f"Fake 1, compute units: {find_target(family, 1).compute_units}, device 1" in (
        capsys.readouterr().out
    )


def saved(folder, array):
    np.save(folder / "x.npy", array)
    return folder / "x.npy"


def test_each_kernel_is_timed(family):
    recorder = Recorder(stair.read(LOOKUP), stair.pipeline(family), 1)
    for seed in range(3):
        events = recorder.record(lookup_feeds(seed))
        assert [each.place for each in events] == list(range(len(events)))
        assert {"first", "dense", "second"} <= {node for each in events for node in each.nodes}
        assert all(each.seconds > 0 for each in events)
        assert sorted(events, key=lambda each: each.start) == events


@pytest.mark.slow
def test_tuning(family, tmp_path, monkeypatch):
    if not simulators.has_real_gpu(family):  # the workers are processes of their own
        code = "import simulators; simulators.stand_in_for_gpus()"
        monkeypatch.setattr(Child.__init__, "__defaults__", ((), code))
    source = onnx_model("(float[40,64] x) => (float[40,48] y) { y = MatMul(x, w) }", w=(64, 48))
    model = stair.tune(source, family, budget=15, jobs=1, records=tmp_path / "records")
    records = list(map(json.loads, (tmp_path / "records").read_text().splitlines()))
    assert {"timed", "chosen"} & {each["status"] for each in records}
    assert "wrong" not in {each["status"] for each in records}
    feeds = {"x": np.ones((40, 64), "f4")}
    assert_same(model.run(feeds), stair.interpret(stair.read(source), feeds))
