"""No test here asserts a time. Where a winner is needed, the default is a scalar schedule."""

import dataclasses
import json
import math
import os
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random

import numpy as np
import onnx
import psutil
import pytest
from checks import assert_same, count, feeds_for, lowered, matching, onnx_model, up_to

import stair
from stair.dialects.core.ops import nodes_of
from stair.dialects.core.tags import add_tags, tags_of
from stair.dialects.program import calls_of, kernels_of
from stair.dialects.program.schedule import Schedule
from stair.pipelines.tuning import timing, workers
from stair.pipelines.tuning.applying import visiting
from stair.pipelines.tuning.bands import Band, default_bands
from stair.pipelines.tuning.decisions import Algorithm, Scheduling
from stair.pipelines.tuning.lock import machine_lock
from stair.pipelines.tuning.records import Journal, Record, read_records, target_key, winners
from stair.pipelines.tuning.search import Search
from stair.pipelines.tuning.space import Space
from stair.pipelines.tuning.trials import Bench, Subject
from stair.targets.descriptions.detection import find_target
from stair.tools import cli
from stair.tools.bench import static_filter

MODEL = onnx_model("(float[48,40] x) => (float[48,64] y) { y = MatMul(x, w) }", w=(40, 64))
FEEDS = feeds_for(stair.read(MODEL))
SCALAR = "[tile(m0, m, 1)]"


def decision_of(source=MODEL, target="cpu"):
    module = lowered(source, up_to("merge-kernels", stair.pipeline(target)))
    return next(iter(Scheduling.all_in(module).items()))


def subject_of(target="cpu"):
    return Subject.of(decision_of(target=target)[1], stair.pipeline(target), threads=1)


def trial(choice=SCALAR, seconds=60, **changes):
    made = workers.Trial(subject_of(), choice, 0.98, seconds, "cpu", workers.processor_kind("cpu"))
    return dataclasses.replace(made, **changes)


def slow_kernel():
    k = stair.KernelBuilder()
    module = k.build(
        k.einsum("c", "il,ljk->ijk", k.input("a", [24, "n"]), k.input("b", ["n", 9, 16]))
    )
    module = lowered(module, "outline-kernels")
    next(iter(kernels_of(module).values())).schedule = Schedule(())
    return module


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "déjà vu.jsonl"
    workers.stop_workers()


def choose(path, choice, key=None, threads=1):
    journal = Journal(path, target_key(find_target("cpu")), threads)
    journal.add(Record(key or decision_of()[0], journal.target, threads, choice, "chosen"))


def test_the_space_starts_at_the_default_and_the_search_is_seeded():
    space = Space(decision_of()[1].choice)
    assert space[0] in str(lowered(MODEL, up_to("select-schedules"))) and len(space) > 10**6
    with pytest.raises(IndexError):
        space[len(space)]

    def first(seed):
        search = Search(space, seed)
        return [search.propose()[1] for _ in range(8)]

    assert first("a") == first("a") != first("b") and len({space[0], *first("a")}) == 9


def test_some_candidates_come_from_other_costs():
    model = onnx_model("(float[960,256] x) => (float[] y) { y = MatMul(x, w) }", w=(256, 768))
    space = Space(decision_of(model, "cpu:x86-64-v3")[1].choice)
    assert space.options["weight_share_of_l2"] == (3 / 16, 3 / 8, 3 / 4)
    # The costs have the highest digits, so the numbers in records of version 1 mean what they did.
    knobs = list(space.options.items())
    names = [name for name, _ in knobs]
    assert names[names.index("weight_share_of_l2") - 1] == "unroll"
    first = math.prod(len(each) + 1 for _, each in knobs[: names.index("weight_share_of_l2")])
    assert space.fixed(first) == {"weight_share_of_l2": 3 / 16}
    assert len({space[0], space[first], space[3 * first]}) == 3


@pytest.mark.parametrize("target", ["cpu", "cuda:sm_80"])
def test_a_tag_follows_a_convolution_to_its_calls(target):
    text = "(float[1,4,6,6] x) => (float[] y, float[] z) { y = Conv(x, w) z = Softmax(x) }"
    tagged = {}

    def tag(key, decision):
        if isinstance(decision, Algorithm):
            decision.take("winograd 2")
            add_tags(decision.op, ["mine"])
            tagged["nodes"] = nodes_of(decision.op)

    passes = visiting(stair.pipeline(target), tag)
    calls = calls_of(lowered(onnx_model(text, w=(8, 4, 3, 3)), passes))
    found = [tags_of(call) for call in calls]
    assert found == [["mine"] if nodes_of(call) == tagged["nodes"] else [] for call in calls]
    assert found.count(["mine"]) >= 3 and [] in found


def test_the_search_learns():
    wanted = dict(zip("abcdef", Random(0).choices(range(1, 6), k=6), strict=True))
    space = Space(lambda knobs: json.dumps({n: knobs.pick(n, 0, range(6)) for n in wanted}))
    search, ratios = Search(space, "seed"), []
    for _ in range(120):  # of 46,656
        index, choice = search.propose()
        ratios.append(0.9 ** len(json.loads(choice).items() & wanted.items()))
        search.learn(Record("k", "t", 1, choice, "timed", index, ratios[-1]))
    assert min(ratios) == 0.9**6


def test_a_small_space_runs_out():
    search = Search(Space(lambda knobs: str(knobs.pick("a", 1, (1, 2, 4)))), "")
    assert {search.propose()[1], search.propose()[1]} == {"2", "4"} and search.propose() is None


@pytest.mark.parametrize(
    ("rows", "vectors", "stage"), [(6, 2, None), (1, 2, "LLVM IR"), (12, 2, "assembly")]
)
def test_the_filter(rows, vectors, stage):
    bench = Bench(subject_of("cpu:x86-64-v3"))
    tile = f"vectorize(n, 8), interleave(n, {8 * vectors}), interleave(m, {rows})"
    choice = f"[tile(m0, m, {rows}), tile(n0, n, {8 * vectors}), {tile}]"
    candidate = bench.lowered(choice)
    assert bench.tile_counts(choice).intensity == rows * vectors / (rows + vectors)
    assert bool(bench.early_rejection(choice)) == bool(stage)
    assert candidate.llvm_counts(bench.kernel).intensity == rows * vectors / (rows + vectors)
    assert bench.rejection(candidate).endswith(stage) if stage else not bench.rejection(candidate)


@pytest.mark.parametrize("target", ["cpu:x86-64-v3", "cpu:x86-64-v4", "cpu:aarch64"])
def test_the_default_tile_is_within_its_targets_bands(target):
    from stair.pipelines.profiling.recording import Recorder

    recorder = Recorder(stair.read(MODEL), stair.pipeline(target), 1)
    figures = recorder.llvm_counts("contract0"), recorder.assembly_counts("contract0")
    for band, counts in zip(default_bands(find_target(target)), figures, strict=True):
        assert counts.fmas >= 12 and band.admits(counts.intensity)


def test_bands_are_options_and_kernels_without_multiply_adds_bypass_them():
    narrow = (Band(9, 10), None)
    bench = Bench(dataclasses.replace(subject_of(), bands=narrow))
    assert bench.rejection(bench.default)
    pool = onnx_model("(float[64,64] x) => (float[] y) { y = ReduceMax(x) }")
    subject = Subject.of(decision_of(pool)[1], stair.pipeline(), 1)
    bench = Bench(dataclasses.replace(subject, bands=narrow))
    assert bench.rejection(bench.default) is None


def test_timing_drops_the_slow_half_and_goes_on_until_it_is_steady():
    def sampler(*times):
        left = iter(times)
        return lambda: [next(left, times[-1])]

    effort = timing.Effort(rounds=2, samples=4, seconds=60)
    assert timing.alternate(sampler(2), sampler(1, 1, 9, 1), effort) == (1, 0.5)
    seconds, _ = timing.alternate(sampler(2), sampler(0.7, 1), effort)
    assert 0.99 < seconds < 1  # which takes many more than four samples


def test_a_candidate_with_another_output_is_not_right():
    bench = Bench(subject_of())
    assert bench.is_right(bench.lowered(SCALAR))
    wrong = Bench(dataclasses.replace(subject_of(), text=subject_of().text.replace("mulf", "addf")))
    assert not bench.is_right(wrong.default)


def test_a_crash_or_a_hang_costs_one_candidate(path):
    assert workers.run_trial(trial()).status == "timed"
    assert "no loop" in workers.run_trial(trial("[parallel(z)]")).note
    (child,) = workers._children
    psutil.Process(child.process.pid).suspend()
    assert workers.run_trial(trial(seconds=0.2)).note == "it took more than 0 s"
    assert workers.run_trial(trial()).status == "timed"
    (child,) = workers._children
    psutil.Process(child.process.pid).suspend()
    threading.Timer(0.5, child.process.kill).start()
    assert workers.run_trial(trial()).note == "its process ended"
    assert workers.run_trial(trial(processor="another")).status == "elsewhere"


def test_nothing_is_built_while_something_is_timed():
    order = []

    def build():
        with machine_lock(exclusive=False):
            order.append("built")

    with machine_lock(exclusive=True):
        (other := threading.Thread(target=build)).start()
        time.sleep(0.2)
        order.append("timed")
    other.join()
    assert order == ["timed", "built"]


def test_a_kernel_is_tuned_and_its_records_apply(path):
    module = slow_kernel()
    feeds = feeds_for(module, n=30)
    with pytest.raises(stair.Error, match="pin its shape"):
        stair.tune(module, budget=1)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for _ in range(6):  # on a busy machine, one short budget may go by in starting up
            model = stair.tune(
                module, budget=8, threads=1, inputs=feeds, records=path, executor=pool, jobs=1
            )
            if model.changes[0].choice:
                break
    assert "vectorize" in model.changes[0].choice and model.changes[0].choice in model.report()
    assert_same(model.run(feeds), stair.interpret(module, feeds))
    assert stair.compile(module, threads=1, records=path).source("llvm") == model.source("llvm")
    assert stair.compile(module, threads=1).source("llvm") != model.source("llvm")


@pytest.mark.parametrize("device", ["opencl", "opencl-gpu", "webgpu"])
def test_a_trial_on_a_device(request, path, device):
    request.getfixturevalue("vulkan" if device == "webgpu" else "opencl")
    decision = decision_of(target=device)[1]
    choice = Search(Space(decision.choice), "").propose()[1]
    job = workers.Trial(subject_of(device), choice, 0, 60, device, workers.processor_kind(device))
    assert workers.run_trial(job).ratio > 0


def test_a_winner_that_loses_in_the_model_is_withdrawn(path):
    choose(path, SCALAR)
    with ThreadPoolExecutor(1) as idle:
        idle.submit((done := threading.Event()).wait, 60)  # so that no trial runs
        model = stair.tune(MODEL, budget=0.1, threads=1, records=path, executor=idle)
        done.set()
    assert read_records(path)[-1].status == "withdrawn" and not winners(read_records(path))
    assert model.source("llvm") == stair.compile(MODEL).source("llvm")


def test_the_algorithm_is_a_choice(path):
    model = onnx_model("(float[1,4,6,6] x) => (float[] y) { y = Conv(x, w) }", w=(8, 4, 3, 3))
    ((key, decision),) = Algorithm.all_in(lowered(model, up_to("pair-integers"))).items()
    bench = Bench(Subject.of(decision, stair.pipeline(), 1, copies=2))
    assert bench.is_right(bench.lowered("winograd 2"))
    choose(path, "winograd 2", key)
    assert count(lowered(model, up_to("winograd")), "graph.conv") == 1
    assert "transform" in stair.compile(model, threads=1, records=path).source("llvm")


@pytest.mark.slow
def test_a_kill_loses_nothing_and_a_rerun_resumes_on_a_dask_cluster(path, capsys):
    from distributed import LocalCluster

    onnx.save(MODEL, model := path.with_name("m.onnx"))
    arguments = ["tune", str(model), "--records", str(path), "--threads", "1", "--jobs", "1"]
    with subprocess.Popen([Path(sys.executable).with_name("stair"), *arguments]) as process:
        while not path.exists() or path.read_text().count("\n") < 2:
            assert process.poll() is None
            time.sleep(0.1)
        process.kill()
    before = read_records(path)
    with path.open("a") as file:
        file.write('{"version": 1, "ker')
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster, pytest.warns(match="1 damaged line"):
        for _ in range(6):
            cli.main([*arguments, "--budget", "7", "--scheduler", cluster.scheduler_address])
            if len(after := read_records(path)) > len(before) + 1:
                break
    tried = [record.choice for record in after if record.status != "withdrawn"]
    assert after[: len(before)] == before and len(tried) == len(set(tried)) > len(before)
    assert "contract0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("choice", "options", "words"),
    [
        ("[tile(a, gone, 4)]", {}, ["skipping", "contract0", "gone"]),
        ("faster!", {}, ["skipping", "not a schedule"]),
        (SCALAR, {"threads": 7}, ["skipping", "threads=7"]),
        (SCALAR, {"key": "0" * 32}, ["skipping", "other kernels"]),
    ],
)
def test_a_record_that_no_longer_applies(path, monkeypatch, choice, options, words):
    monkeypatch.setenv("STAIR_CACHE_BYTES", "100000000")
    monkeypatch.setenv("STAIR_CACHE_DIR", os.fspath(path.parent / "cache"))
    choose(path, choice, **options)
    for _ in range(2):
        with pytest.warns(match=matching(*words)):
            model = stair.compile(MODEL, threads=1, records=path)
        assert_same(model.run(FEEDS), stair.interpret(stair.read(MODEL), FEEDS))
    choose(path, SCALAR)
    assert "x float>" not in stair.compile(MODEL, threads=1, records=path).source("llvm")


def test_files_of_records(path):
    stored = Path(__file__).with_name("stored") / "version1.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + stored.read_bytes().replace(b"\n", b"\r\n"))
    with warnings.catch_warnings(action="error"):
        assert read_records(path) == read_records(stored)
    assert winners(read_records(stored)) == {decision_of(target="cpu:x86-64-v3")[0]: SCALAR}
    assert read_records(stored)[0].target == target_key(find_target("cpu:x86-64-v3"))
    for text, cause in {'{"version": 3}': "format version 3", "notes": "not a file of"}.items():
        path.write_text(text)
        with pytest.raises(stair.Error, match=cause):
            stair.tune(MODEL, records=path)
        assert path.read_text() == text


@pytest.mark.parametrize(
    "options", [{"budget": 0}, {"target": "wasm"}, {"llvm_band": (2, 1)}, {"threads": 999}]
)
def test_bad_options(options):
    with pytest.raises(stair.Error):
        stair.tune(MODEL, **options)


def test_the_filters_benchmark():
    samples = [
        static_filter.Sample("", ratio, (figure, figure), (1, 1, 8))
        for ratio, figure in [(1, 1.5), (2, 0.1), (3, 9), (4, 0.1)]
    ]
    summary = static_filter.summary(samples, [Band(1, 2)] * 2).split(" | ")
    assert summary[:2] == ["75%", "0.0%"] and np.isclose(float(summary[-1]), 22.5 / 11.5, 0.1)
