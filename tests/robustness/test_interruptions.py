"""Signals during a run, and `fork` during a compilation.

A run here would take hours if it were not stopped, so no test needs to time anything.
"""

import subprocess
import sys

import numpy as np
import pytest
from alarms import alarms
from checks import onnx_model

import stair

COUNTING = """(int64 trips, float[3] x) => (float[3] y) {
    y = Loop(trips, "", x) <body = b (int64 i, bool c, float[3] v) => (bool more, float[3] w) {
        more = Identity(c)  w = Neg(v) }> }"""


class AlarmError(Exception):
    pass


@pytest.fixture
def alarm():
    with alarms(AlarmError) as set_alarm:
        yield set_alarm


@pytest.mark.parametrize("target", ["cpu", "opencl", "wasm"], indirect=True)
def test_an_endless_loop_stops_and_the_model_works_afterwards(target, alarm):
    model, x = stair.compile(onnx_model(COUNTING), target), np.ones(3, "f4")
    assert model(2, x).tolist() == [1] * 3
    with pytest.raises(AlarmError):
        alarm(0.05)
        model(2**47, x)
    assert model(3, x).tolist() == [-1] * 3


@pytest.mark.parametrize("threads", [1, 2])
def test_one_long_kernel_stops(threads, alarm):
    k = stair.KernelBuilder()
    x = k.input("x", ["n"])
    (n,) = x.shape
    y = k.compute("y", [n], lambda i: k.sum([n, n], lambda p, q: k.apply("max", x[p] * x[i], x[q])))
    model = stair.compile(k.build(y), threads=threads)
    with pytest.raises(AlarmError):
        alarm(0.05)
        model(np.ones(200_000, "f4"))
    assert model(np.ones(3, "f4")).tolist() == [9] * 3


def test_no_exception_is_lost_while_memory_grows(alarm):
    source = onnx_model("(float[n] x) => (float[] y) { at = NonZero(x)  y = Gather(x, at) }")
    model, x = stair.compile(source, threads=1), np.arange(3000, dtype="f4")
    for attempt in range(300):
        with pytest.raises(AlarmError):
            alarm(1e-5 * (1 + attempt % 30))
            for _ in range(100_000):
                assert model(x)[0, -1] == 2999
    assert (model(x) == x[1:]).all()


FORKING = """
import gc, os, signal, threading, time, numpy as np, stair
def work():
    builder = stair.GraphBuilder()
    x = builder.input("x", ["n", 8])
    return stair.compile(builder.build(x.softmax()))(np.ones((1, 8), "f4")).sum()
def churn():
    while not done:
        work()
done = False
(thread := threading.Thread(target=churn)).start()
for _ in range(8):
    time.sleep(0.07)
    if not (child := os.fork()):
        signal.alarm(100)
        os._exit(0 if gc.isenabled() and work() == 1 and gc.isenabled() else 1)
    print(os.waitpid(child, 0)[1])
done = True
thread.join()
"""


@pytest.mark.posix
def test_a_fork_while_another_thread_compiles():
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING]
    assert subprocess.check_output(command, text=True).split() == ["0"] * 8
