"""Models with state, and what their sessions must do, wherever they run.

Each story takes a model with Python's interface. Its oracle is the interpreter, fed by hand.
"""

import sys
from pathlib import Path

import numpy as np
import pytest
from checks import HOSTILE, assert_same, onnx_model

import stair
from stair.pipelines.building import module_of

STORIES = {}
RANDOM = np.random.default_rng(0)
TABLE = np.arange(20, dtype="f4").reshape(10, 2)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f4")


class Story:
    def __init__(self, source, state, tell):
        self.source, self.state, self.tell = source, state, tell

    def module(self):
        return module_of(stair.read(self.source()), {}, {}, state=self.state)

    def check(self, model):
        self.tell(model, lambda session, state: Watched(self, session, state))


def story(source, **state):
    def add(tell):
        STORIES[tell.__name__] = Story(source, state.pop("state", state), tell)

    return add


class Watched:
    """A session, and the state that it should have."""

    def __init__(self, story, session, state):
        self.story, self.session, self.state = story, session, state
        self.module = stair.read(story.source())

    def run(self, **feeds):
        expected = stair.interpret(self.module, feeds | self.state)
        self.state = {old: expected[new] for old, new in self.story.state.items()}
        others = {name: x for name, x in expected.items() if name not in self.story.state.values()}
        assert_same(self.session.run(feeds), others)
        self.look()

    def fails(self, cause, **feeds):
        before = self.session.state
        with pytest.raises(stair.Error, match=cause):
            self.session.run(feeds)
        assert_same(self.session.state, before)

    def look(self):
        assert_same(self.session.state, self.state)

    def truncate(self, length, axis):
        self.session.truncate(length)
        self.state = {name: x.take(range(length), axis) for name, x in self.state.items()}
        assert self.session.length == length
        self.look()

    def copy(self):
        return Watched(self.story, self.session.copy(), self.state)


def cache():
    """Two caches share their length. The second grows along another axis, and is narrower."""
    graph = """(int64[b,n] ids, float[b,p,2] past, int8[b,p] marks)
        => (float[b,1,2] sum, float[b,t] all, float[b,t,2] present, int8[b,t] marked) {
      new = Gather(table, ids)  present = Concat<axis=1>(past, new)  sum = ReduceSum(present, one)
      small = Cast<to=3>(ids)  minus = Neg(small)  marked = Concat<axis=1>(marks, minus)
      all = Cast<to=1>(marked) }"""
    return onnx_model(graph, table=TABLE, one=np.int64([1]))


def ids(count, batch=2):
    return RANDOM.integers(0, 10, (batch, count))


def no_cache(batch=2):
    return {"past": normal(batch, 0, 2), "marks": np.zeros((batch, 0), "i1")}


@story(cache, past="present", marks="marked")
def a_cache_grows(model, watched):
    plain = {"ids": ids(2), "past": normal(2, 3, 2), "marks": ids(3).astype("i1")}
    assert_same(model.run(plain), expected := stair.interpret(stair.read(cache()), plain))
    first = watched(session := model.session(), no_cache())
    assert (session.length, session.state) == (0, {})
    first.fails("out of range", ids=ids(1, batch=3) + 10)  # it must not decide the batch
    for count in (3, 0, 1, 59, 1, 1, 150):
        first.run(ids=ids(count))
    assert session.length == 215
    first.fails("out of range", ids=ids(100) + 10)
    first.fails("b = 2|does not fit", ids=ids(1, batch=3))
    assert_same(model.run(plain), expected)

    second = first.copy()
    first.truncate(2, axis=1)
    for each in (first, second, first, second):
        each.run(ids=ids(3))
    assert (session.length, second.session.length) == (8, 221)
    for length in (9, -1):
        with pytest.raises(stair.Error, match="cut back"):
            session.truncate(length)
    first.truncate(0, axis=1)
    first.run(ids=ids(1))
    session.reset()
    assert session.length == 0
    watched(session, no_cache(3)).run(ids=ids(4, batch=3))
    second.run(ids=ids(1))

    given = {name: plain[name] for name in ("past", "marks")}
    third = watched(model.session(given), given)
    assert third.session.length == 3
    third.truncate(2, axis=1)
    third.run(ids=ids(1))
    watched(model.session({"past": given["past"]}), None).fails("p = 0|not fit", ids=ids(1))
    with pytest.raises(stair.Error, match="shape"):
        model.session({"past": normal(2, 1, 3)})


def cell():
    """A scalar and a matrix that do not grow. One output is the next value of two inputs."""
    builder = stair.GraphBuilder()
    x, h, g = (builder.input(name, ["b", 3]) for name in ("x", HOSTILE, "g"))
    steps, table = builder.input("steps", [], "i8"), builder.input("table", [2, 3])
    following = (x + 2 * h - g * 0.5).apply("tanh")
    outputs = {"y": following - g, "next": following, "counted": steps + 1}
    return builder.build(outputs | {"summed": table + x.sum(0)})


@story(cell, state={HOSTILE: "next", "g": "next", "steps": "counted", "table": "summed"})
def a_recurrent_state_starts_as_zeros(model, watched):
    zeros = {name: np.zeros((2, 3), "f4") for name in (HOSTILE, "g")}
    zeros |= {"steps": np.zeros((), "i8"), "table": np.zeros((2, 3), "f4")}
    first = watched(model.session(), zeros)
    for _ in range(4):
        first.run(x=normal(2, 3))
    second = first.copy()
    for each in (first, second) * 3:
        each.run(x=normal(2, 3))
    assert first.session.state["steps"] == 7 and first.session.length == 0
    with pytest.raises(stair.Error, match="does not grow"):
        first.session.truncate(0)
    given = {"g": normal(2, 3)}
    watched(model.session(given), zeros | given).run(x=normal(2, 3))


def prepended():
    graph = """(float[2,n] x, float[2,p] past) => (float[2,t] y, float[2,t] present) {
      present = Concat<axis=1>(x, past)  y = Neg(present) }"""
    return onnx_model(graph)


@story(prepended, past="present")
def a_state_that_grows_at_its_front_is_copied(model, watched):
    first = watched(model.session(), {"past": normal(2, 0)})
    for count in (2, 0, 0, 5):
        first.run(x=normal(2, count))
    first.truncate(3, axis=1)
    second = first.copy()
    for each in (first, second):
        each.run(x=normal(2, 1))


def sifted():
    graph = """(float[n] x, float[p] past) => (float[t] y, float[t] present) {
      all = Concat<axis=0>(past, x)  good = Greater(all, zero)
      present = Compress(all, good)  y = Neg(present) }"""
    return onnx_model(graph, zero=np.float32(0))


@story(sifted, past="present")
def a_state_whose_size_depends_on_data(model, watched):
    first = watched(model.session(), {"past": normal(0)})
    for x in ([-1], [1, -2, 3], [], normal(300), [4]):
        first.run(x=np.float32(x))
    first.truncate(2, axis=0)
    first.run(x=np.float32([5, -6]))
    assert first.session.state["past"].tolist() == [1, 3, 5]


ATTENTION = """(float[2,n,16] q, float[2,n,8] k, float[2,n,8] v, float[2,1,p,8] pk,
    float[2,1,p,8] pv, int32[2] last, int32[2,t] mask)
    => (float[2,n,16] y, float[2,1,t,8] nk, float[2,1,t,8] nv) {
  shape = Shape(mask)  size = Gather(shape, one)  total = Cast<to=6>(size)
  y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1>(
      q, k, v, pk, pv, last, total) }"""


def attention():
    return onnx_model(ATTENTION, one=np.int64(1))


@story(attention, pk="nk", pv="nv")
def a_padded_batch_overwrites_its_padding(model, watched):
    first = watched(model.session(), {"pk": normal(2, 1, 0, 8), "pv": normal(2, 1, 0, 8)})
    steps = [(4, [3, 3]), (1, [4, 4]), (1, [5, 2]), (1, [6, 3])]
    for count, lasts in steps + [(1, [n, n]) for n in range(7, 25)]:  # it goes back to appending
        feeds = {"q": normal(2, count, 16), "k": normal(2, count, 8), "v": normal(2, count, 8)}
        feeds |= {"last": np.int32(lasts), "mask": np.ones((2, max(lasts) + 1), "i4")}
        if lasts[0] < 6:
            first.fails("outside the cache", **feeds | {"last": np.int32([0, 50])})
        first.run(**feeds)


def undecided():
    return onnx_model("(float[1] x, float[c] h) => (float[c] next) { next = Add(h, x) }")


@story(undecided, h="next")
def a_size_that_nothing_decides_needs_a_first_value(model, watched):
    watched(model.session(), None).fails("nothing decides the size c", x=normal(1))
    watched(model.session(given := {"h": normal(3)}), given).run(x=normal(1))


def joined():
    graph = """(float[b,3] x, float[c,3] h) => (float[b,3] y, float[b,3] next) {
      both = Concat<axis=1>(x, h)  next = MatMul(both, w)  y = Neg(next) }"""
    return onnx_model(graph, w=(6, 3))


@story(joined, h="next")
def a_size_follows_from_what_the_model_requires(model, watched):
    first = watched(model.session(), {"h": np.zeros((5, 3), "f4")})
    for _ in range(3):
        first.run(x=normal(5, 3))


def scanned():
    graph = """(float[n,3] x, float[3] total) => (float[n,3] y, float[3] next) {
      next, y = Scan(total, x) <num_scan_inputs=1, body = b (float[3] s, float[3] e)
          => (float[3] t, float[3] o) { t = Add(s, e)  o = Neg(t) }> }"""
    return onnx_model(graph)


@story(scanned, total="next")
def a_loop_carries_the_state(model, watched):
    first = watched(model.session(), {"total": np.zeros(3, "f4")})
    for count in (2, 2, 2, 0, 5):
        first.run(x=normal(count, 3))


def accumulated():
    kernel = stair.LoopBuilder("accumulate")
    x, old = kernel.input("x", [4]), kernel.input("old", [4])
    y, new = kernel.output("y", [4]), kernel.output("new", [4])
    with kernel.loop("i", 3) as i:
        new[i], y[i] = new[i] + old[i] + x[i], y[i] + old[i]
    return kernel.build()


@story(accumulated, old="new")
def explicit_loops_find_zeros_in_their_outputs(model, watched):
    first = watched(model.session(), {"old": np.zeros(4, "f4")})
    for _ in range(4):
        first.run(x=normal(4))


if __name__ == "__main__":  # for a process that has a fake driver
    for folder in map(Path, sys.argv[1:]):
        STORIES[folder.name].check(stair.load(folder))
        print(folder.name)
