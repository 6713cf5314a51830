"""A state that grows is written in place, and gives what copying it gives."""

import tracemalloc

import numpy as np
import pytest
from checks import assert_same, lowered, onnx_model, onnxruntime_outputs, parse
from stateful import ATTENTION, attention

import stair
from stair.targets.runtime.model import program_of

JOINED = """stair.main(%past: f32[2, ?p, 3], %new: f32[2, ?n, 3]) inputs ["past", "new"]
    outputs ["present", "y"] state ["past" from "present"] {
  %present = graph.concat %past, %new, %new axis 1 : f32[2, ?p + ?n * 2, 3]
  %y = graph.reduce add %present axes [1] : f32[2, 1, 3]
  stair.return %present, %y }"""
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f4")


def test_a_plain_run_gives_the_whole_output():
    module, feeds = parse(JOINED), {"past": normal(2, 5, 3), "new": normal(2, 2, 3)}
    expected = stair.interpret(module, feeds)
    for passes in ("append-in-place", "append-in-place,decompose,fuse"):
        after = lowered(module, passes)
        assert "?spare" in str(after)
        assert_same(stair.interpret(parse(str(after)), feeds), expected)
    model = stair.compile(module)
    assert_same(model.run(feeds), expected)
    assert model.outputs[0].shape == (2, "n * 2 + p", 3)


@pytest.mark.parametrize("dropped", [(), ("fuse",), ("append-in-place",)])
def test_a_session_grows_past_its_buffers(dropped):
    model = stair.compile(parse(JOINED), pipeline=stair.pipeline("cpu").without(*dropped))
    session, rows = model.session(), normal(2, 0, 3)
    for count in (3, 0, 1, 28, 1, 1, 100):
        rows = np.concatenate([rows, new := normal(2, count, 3), new], 1)
        total = session.run({"new": new})["y"]
        assert np.array_equal(session.state["past"], rows)
        assert np.allclose(total[:, 0], rows.sum(1), atol=1e-4)


@pytest.mark.parametrize("dropped", [(), ("fuse",)])
def test_a_cache_whose_width_has_a_name_of_its_own(dropped):
    graph = """(float[p,d] past, float[n,20] x) => (float[t,20] present) {
        present = Concat<axis=0>(past, x) }"""
    pipeline = stair.pipeline().without(*dropped)
    model = stair.compile(onnx_model(graph), state={"past": "present"}, pipeline=pipeline)
    assert program_of(model).signature.appends
    session, rows = model.session(), normal(5, 20)
    for part in (rows[:3], rows[3:]):
        session.run({"x": part})
    assert np.array_equal(session.state["past"], rows)


def test_a_token_allocates_no_copy_of_the_state():
    session = stair.compile(parse(JOINED)).session({"past": normal(2, 100_000, 3)})
    session.run(feeds := {"new": normal(2, 1, 3)})
    tracemalloc.start()
    session.run(feeds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_a_copy_keeps_the_rows_that_the_original_cuts_and_writes_again():
    session = stair.compile(parse(JOINED)).session()
    session.run({"new": normal(2, 4, 3)})
    other, before = session.copy(), session.state
    session.truncate(2)
    session.run({"new": normal(2, 4, 3)})
    assert np.array_equal(other.state["past"], before["past"])
    assert np.array_equal(session.state["past"][:, :2], before["past"][:, :2])


def test_a_padded_batch_overwrites_its_padding_and_a_failed_run_nothing():
    source = attention()
    model = stair.compile(source, state={"pk": "nk", "pv": "nv"})
    assert len(program_of(model).signature.appends) == 2
    session, past = model.session(), {"pk": normal(2, 1, 0, 8), "pv": normal(2, 1, 0, 8)}
    for count, lasts in [(4, [3, 3]), (1, [4, 4]), (1, [5, 2]), (1, [6, 3]), (1, [7, 7])]:
        feeds = {"q": normal(2, count, 16), "k": normal(2, count, 8), "v": normal(2, count, 8)}
        feeds |= {"last": np.int32(lasts), "mask": np.ones((2, max(lasts) + 1), "i4")}
        with pytest.raises(stair.InputError, match="outside the cache"):
            session.run(feeds | {"last": np.int32([0, 50])})
        assert not session.length or all(np.array_equal(session.state[x], past[x]) for x in past)
        expected = stair.interpret(stair.read(source), feeds | past)
        assert_same(session.run(feeds), {"y": expected["y"]})
        past = {"pk": expected["nk"], "pv": expected["nv"]}
        assert all(np.array_equal(session.state[name], past[name]) for name in past)


@pytest.mark.parametrize("capacity", [4, 7])
def test_a_cache_that_keeps_only_a_window(capacity):
    """ONNX Runtime gets a cache of this capacity, as does a plain run. A session's starts empty."""
    graph = ATTENTION.replace(
        "kv_num_heads=1", "kv_num_heads=1, local_window_size=4, sliding_window_cache=1"
    )
    source = onnx_model(graph.replace("[2", "[1").replace(",t,8]", ",c,8]"), one=np.int64(1))
    source.opset_import.add(domain="com.microsoft", version=1)
    model = stair.compile(source, state={"pk": "nk", "pv": "nv"})
    session, seen = model.session(), 0
    ours = theirs = {name: np.zeros((1, 1, capacity, 8), "f4") for name in ("pk", "pv")}
    for count in (2, 1, 1, 1, 9, 1, 1, 1, 1, 3):
        seen += count
        feeds = {"q": normal(1, count, 16), "k": normal(1, count, 8), "v": normal(1, count, 8)}
        feeds |= {"last": np.int32([seen - 1]), "mask": np.ones((1, seen), "i4")}
        got, expected = model.run(feeds | ours), onnxruntime_outputs(source, feeds | theirs)
        assert np.array_equal(got["nk"][:, :, : min(seen, 4)], expected["nk"][:, :, : min(seen, 4)])
        for y in (got["y"], session.run(feeds)["y"]):
            assert_same({"y": y}, {"y": expected["y"]})
        ours, theirs = ({"pk": x["nk"], "pv": x["nv"]} for x in (got, expected))
    assert session.length == 4
    with pytest.raises(stair.InputError, match="keeps only its latest entries"):
        session.truncate(2)
