"""A seeded share of what `make fuzz` runs, what it has found, and that it can find."""

import sys
from contextlib import closing

import pytest
from fuzz.campaign import FOUND, evidence, replay
from fuzz.cases import OCLGRIND, Case
from fuzz.faults import CHAIN_FAULTS, FAULTS, plant, read_past_the_end
from fuzz.kinds import check
from fuzz.threads import dependent_threads
from fuzz.workers import Failure, Worker

from stair.targets.emitters.backends import EMITTERS

SHARE = {"cpu": 90, "passes": 30, "schedules": 60, "indices": 20, "texts": 16, "damage": 10}
SHARE |= {"mutants": 10, "statistics": 40, "chains": 24}


@pytest.mark.parametrize(
    ("kind", "seed"), [(k, s) for k, count in SHARE.items() for s in range(count)]
)
@pytest.mark.sweep(12)
def test_on_the_cpu(kind, seed):
    check(kind, seed)


@pytest.mark.parametrize("seed", range(100, 108))
@pytest.mark.parametrize(
    "kind", ["opencl", "opencl-gpu", "gpu-schedules", "gpu-statistics", "gpu-chains", "threads"]
)
@pytest.mark.sweep(4)
def test_on_opencl(opencl, kind, seed):
    check(kind, seed)


@pytest.mark.parametrize("seed", range(200, 212))
@pytest.mark.sweep(12)
def test_on_the_web(web_target, seed):
    check(web_target, seed)


@pytest.mark.parametrize("kind", ["cuda", "rocm"])
def test_on_gpus_or_the_fake_driver(program, lld, kind):
    program("cc", "gcc")
    with closing(Worker()) as worker:
        results = [worker.call(check, kind, seed) for seed in range(300, 303)]
    assert not [each for each in results if isinstance(each, Failure)]


@pytest.mark.parametrize("seed", range(300, 312))
@pytest.mark.sweep(4)
def test_under_oclgrind(oclgrind, seed):
    check("oclgrind", seed)


def test_a_race_under_oclgrind_is_a_failure(oclgrind, monkeypatch):
    emit = EMITTERS["opencl"]
    monkeypatch.setitem(EMITTERS, "opencl", lambda module: f"#define barrier(x)\n{emit(module)}")
    with pytest.raises(AssertionError, match="Oclgrind reports"):
        for seed in range(10):
            dependent_threads(seed, OCLGRIND).check()


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.sweep(3)
def test_threads_have_no_race(oclgrind, seed):
    dependent_threads(seed, "opencl:oclgrind").check()
    assert oclgrind() == ""


@pytest.mark.parametrize("seed", range(6))
def test_threads_on_webgpu(vulkan, seed):
    check("web-threads", seed)


@pytest.mark.parametrize("path", sorted(FOUND.glob("*.mlir")), ids=lambda path: path.stem)
def test_what_was_found(path, request):
    target = Case.parse(text := path.read_text()).target
    if target.startswith(("cuda", "rocm")):
        request.getfixturevalue("lld")
        with closing(Worker()) as worker:  # it loads the fake driver
            assert worker.call(replay, text) is None
        return
    if target != "cpu":
        request.getfixturevalue({"wasm": "lld", "webgpu": "vulkan"}.get(target, "opencl"))
    replay(text)


@pytest.mark.parametrize("name", FAULTS)
def test_the_share_finds_a_planted_fault_and_shrinks_it(name):
    with closing(Worker(plant, name)) as worker:
        results = ((seed, worker.call(check, "cpu", seed)) for seed in range(SHARE["cpu"]))
        seed, failure = next(each for each in results if isinstance(each[1], Failure))
        assert failure.kind in ("crash", "AssertionError in cases.py:assert_close")
        if name == "fuse":
            suffix, text = evidence(worker, "cpu", seed, failure)
            assert suffix == ".mlir" and text.count(" = graph.") <= 3
            assert worker.call(replay, text)
            replay(text)  # this process has no fault


@pytest.mark.parametrize("name", CHAIN_FAULTS)
@pytest.mark.sweep(2)
def test_the_chains_find_a_planted_fault(name):
    with closing(Worker(plant, name)) as worker:
        results = (worker.call(check, "chains", seed) for seed in range(SHARE["chains"]))
        failure = next(each for each in results if isinstance(each, Failure))
        assert failure.kind == "AssertionError in cases.py:assert_close"


def test_a_stray_read_ends_the_process():
    with closing(Worker()) as worker:
        failure = worker.call(read_past_the_end)
    if sys.platform == "win32":  # there ctypes turns the fault into an exception
        assert "access violation" in failure.message
    else:
        assert failure.kind == "crash"
