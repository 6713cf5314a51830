"""Kernels are compiled apart: in worker processes, or not at all if the cache has them."""

import logging
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from checks import assert_compiles_right, matching, onnx_model
from networks import small_network
from structured import unrolled_too_far

import stair
from stair.dialects.modules import context
from stair.pipelines import kernels, workers
from stair.targets.emitters.backends import emit_llvm
from stair.targets.runtime.model import program_of


@pytest.fixture
def started(monkeypatch):
    """The processes of the workers. The caller takes no task, so workers must do them all."""
    processes, start = [], workers._Worker.__init__

    def noted(self, *given):
        start(self, *given)
        processes.append(self.process)

    monkeypatch.setenv("STAIR_WORKERS", "2")
    monkeypatch.setattr(workers._Worker, "__init__", noted)
    monkeypatch.setattr(workers.Workers, "_take", lambda self: None)
    return processes


@pytest.fixture
def compiled(monkeypatch):
    """The names of the kernels that this process has compiled."""
    names, compile = [], kernels.Setting.compile
    monkeypatch.setattr(
        kernels.Setting, "compile", lambda *given: names.append(given[1].symbol) or compile(*given)
    )
    return names


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STAIR_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("STAIR_CACHE_BYTES")
    return tmp_path


def layers(seed=0, middle="Relu"):
    random = np.random.default_rng(seed)
    return onnx_model(
        f"""(float[n,40] x) => (float[n,8] y) {{
        a = MatMul(x, u)  b = Tanh(a)  c = MatMul(b, v)  d = {middle}(c)  y = MatMul(d, w) }}""",
        u=random.standard_normal((40, 48), "f4"),
        v=random.standard_normal((48, 32), "f4"),
        w=random.standard_normal((32, 8), "f4"),
    )


def test_workers_give_the_same_code(started, compiled, monkeypatch):
    shared = program_of(assert_compiles_right(small_network(), {"n": 2}))
    assert len(started) >= 2 and not compiled
    assert all(process.poll() is not None for process in started)
    monkeypatch.setenv("STAIR_WORKERS", "0")
    alone = program_of(stair.compile(small_network()))
    assert (shared.objects, shared.llvm) == (alone.objects, alone.llvm)


def test_the_source_is_that_of_the_whole_module():
    stair.pipeline().apply(context(), module := small_network())
    assert stair.compile(small_network()).source("llvm") == emit_llvm(module)


@pytest.mark.parametrize("python", ["/no/such/python", "/bin/false"])
def test_it_compiles_where_no_worker_can_start(python, monkeypatch):
    monkeypatch.setenv("STAIR_WORKERS", "1")
    monkeypatch.setattr(sys, "executable", python)
    assert_compiles_right(stair.read(layers()), {"n": 2})


def test_an_error_in_a_worker_is_the_same_error(started):
    with pytest.raises(stair.UnsupportedError, match=matching("unrolling j", "the limit is")):
        stair.compile(unrolled_too_far())
    assert started


@pytest.mark.parametrize(
    ("death", "words"),
    [
        pytest.param(
            partial(signal.raise_signal, 9), "killed by signal 9", marks=pytest.mark.posix
        ),
        (partial(os._exit, 3), "exited with 3"),
    ],
)
def test_a_worker_that_dies_is_an_error(death, words):
    with workers.Workers(os.getpid) as pool:
        pool.start(1)
        pool._take = lambda: None
        with pytest.raises(stair.Error, match=words):
            list(pool.share([death] * 3))


def test_ctrl_c_leaves_no_worker_and_no_entry(started, folder, monkeypatch):
    monkeypatch.setattr(workers, "wait", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        stair.compile(layers())
    assert started and all(process.poll() is not None for process in started)
    assert not list(folder.rglob("*.*"))


def test_a_script_needs_no_guard(tmp_path):
    (script := tmp_path / "a script.py").write_text(
        "import stair\nfrom stair.pipelines.workers import Workers\n"
        "Workers._take = lambda self: None\nprint('once')\nb = stair.GraphBuilder()\n"
        "print(stair.compile(b.build(-b.input('x', [1])))([2.0]))"
    )
    environment = os.environ | {"STAIR_WORKERS": "1"}
    output = subprocess.check_output([sys.executable, script], env=environment, timeout=120)
    assert output.split() == [b"once", b"[-2.]"]


@pytest.mark.posix
def test_from_a_thread_of_a_daemonic_process(started):
    def compile_in_a_thread():
        ThreadPoolExecutor().submit(stair.compile, layers()).result()
        os._exit(0 if started else 1)

    child = multiprocessing.get_context("fork").Process(target=compile_in_a_thread, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_only_new_kernels_are_compiled(folder, compiled):
    def count(*given):
        compiled.clear()
        assert_compiles_right(stair.read(layers(*given)), {"n": 3})
        return len(compiled)

    everything = count(0)
    assert count(1) == 0 < count(1, "Sigmoid") < everything


def test_a_damaged_kernel_is_compiled_again(folder, compiled):
    stair.compile(layers(0))
    entry = next(folder.glob("kernels/*"))
    entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    compiled.clear()
    assert_compiles_right(stair.read(layers(1)), {"n": 3})
    assert len(compiled) == 1


def test_kernels_keep_to_their_share(folder, monkeypatch):
    stair.compile(layers())
    share = sum(path.stat().st_size for path in folder.glob("kernels/*")) // 2
    monkeypatch.setenv("STAIR_CACHE_BYTES", str(32 * share))
    stair.compile(layers(0, "Sigmoid"))
    assert 0 < sum(path.stat().st_size for path in folder.glob("kernels/*")) <= share


def test_each_stage_is_logged(folder, caplog, capfd):
    with caplog.at_level(logging.INFO, "stair"):
        stair.compile(layers())
        assert {"import", "graph passes", "kernels"} < {each.stage for each in caplog.records}
        stair.compile(layers())
    assert "came from the cache" in caplog.messages[-1] and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_gets_control_codes(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    stair.compile(layers(), progress=True)
    text = capsys.readouterr().err
    assert "kernels" in text and text.replace("\n", "").isprintable() != is_terminal
