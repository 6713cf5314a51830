"""State that a session carries from run to run."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import onnx_model

import stair

CACHE = """(int64[b,n] ids, float[b,p,2] past) => (float[b,1,2] sum, float[b,t,2] present) {
    new = Gather(table, ids)  present = Concat<axis=1>(past, new)
    sum = ReduceSum(present, one) }"""
TABLE = np.arange(20, dtype="f4").reshape(10, 2)
CELL = """(float[b,3] x, float[c,3] h) => (float[b,3] y, float[b,3] next) {
    both = Concat<axis=1>(x, h)  next = MatMul(both, w)  y = Neg(next) }"""


def with_cache(target="cpu"):
    model = onnx_model(CACHE, table=TABLE, one=np.int64([1]))
    return stair.compile(model, target, state={"past": "present"})


def with_cell():
    weights = np.concatenate([np.eye(3), 2 * np.eye(3)]).astype("f4")
    return stair.compile(onnx_model(CELL, w=weights), state={"h": "next"})


@pytest.fixture(scope="module")
def model():
    return with_cache()


def assert_holds(session, new, everything):
    outputs = session.run({"ids": [new]})
    assert list(outputs) == ["sum"] and session.length == len(everything)
    assert outputs["sum"].tolist() == [[TABLE[everything].sum(0).tolist()]]


def test_a_cache_starts_empty_and_grows(target):
    session = with_cache(target).session()
    assert [[x.name for x in each] for each in (session.inputs, session.outputs)] == [
        ["ids"],
        ["sum"],
    ]
    assert_holds(session, [1, 2], [1, 2])
    assert_holds(session, [7], [1, 2, 7])


def test_reset_copy_and_truncate(model):
    session = model.session()
    session.run({"ids": [[1, 2, 3]]})
    other = session.copy()
    session.truncate(1)
    assert_holds(session, [5], [1, 5])
    assert_holds(other, [4], [1, 2, 3, 4])
    session.reset()
    assert session.run({"ids": [[1], [2]]})["sum"].shape == (2, 1, 2)
    with pytest.raises(stair.InputError, match="length 4 can't be cut back to 5"):
        other.truncate(5)


def test_a_failed_run_leaves_the_state(model):
    session = model.session()
    session.run({"ids": [[1]]})
    for feeds, cause in [
        ({"ids": [[10]]}, "out of range"),
        ({}, "'ids' is missing"),
        ({"ids": [[1]], "past": TABLE[None]}, "no input 'past'"),
    ]:
        with pytest.raises(stair.InputError, match=cause):
            session.run(feeds)
    session.state["past"].fill(9)
    assert_holds(session, [2], [1, 2])


def test_first_values(model):
    first = TABLE[None, :2].copy()
    session = model.session({"past": first})
    first.fill(9)
    for _ in range(2):
        assert_holds(session, [5], [0, 1, 5])
        session.reset()
    with pytest.raises(stair.InputError, match="no state 'ids'"):
        model.session({"ids": [[1]]})


def test_a_recurrent_state_starts_as_zeros_for_the_first_runs_batch():
    session, x = with_cell().session(), np.ones((2, 3), np.float32)
    assert [session.run({"x": x})["y"][1, 0] for _ in range(3)] == [-1, -3, -7]
    with pytest.raises(stair.InputError, match="does not grow"):
        session.truncate(0)


def test_a_size_that_nothing_decides_is_refused():
    graph = "(float[1] x, float[c] h) => (float[c] next) { next = Add(h, x) }"
    session = stair.compile(onnx_model(graph), state={"h": "next"}).session()
    with pytest.raises(stair.InputError, match="nothing decides the size c"):
        session.run({"x": [1]})


def test_threads_share_a_model_or_a_session(model):
    shared = model.session()

    def talk(token):
        own = model.session()
        for turn in range(1, 20):
            assert_holds(own, [token], [token] * turn)
            shared.run({"ids": [[token]]})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(talk, range(4)))
    assert shared.length == 4 * 19


def test_saved_and_pickled_models_know_their_state(target, tmp_path):
    model = with_cache(target)
    model.save(tmp_path / "a.stair")
    for each in (stair.load(tmp_path / "a.stair"), pickle.loads(pickle.dumps(model))):
        assert_holds(session := each.session(), [3], [3])
        assert_holds(session, [4], [3, 4])


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"old": "present"}, "names the input 'old'"),
        ({"past": "newer"}, "names the output 'newer'"),
        ({"ids": "present"}, "can't be the next value"),
        ({"past": 1}, "can't be 1"),
        (["past"], "must map names"),
        (None, "has no state"),
    ],
)
def test_wrong_state(state, cause):
    with pytest.raises(stair.InputError, match=cause):
        stair.compile(onnx_model(CACHE, table=TABLE, one=np.int64([1])), state=state).session()
