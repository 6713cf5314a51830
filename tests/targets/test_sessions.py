"""State that a session carries from run to run."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import onnx_model
from stateful import STORIES

import stair
from stair.targets.runtime.drivers import Move
from stair.targets.runtime.model import program_of
from stair.targets.runtime.transfers import Transfers

CACHE = """(int64[b,n] ids, float[b,p,2] past) => (float[b,1,2] sum, float[b,t,2] present) {
    new = Gather(table, ids)  present = Concat<axis=1>(past, new)
    sum = ReduceSum(present, one) }"""
TABLE = np.arange(20, dtype="f4").reshape(10, 2)


def with_cache(target="cpu"):
    model = onnx_model(CACHE, table=TABLE, one=np.int64([1]))
    return stair.compile(model, target, state={"past": "present"})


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


def test_the_width_of_a_convolutions_history_is_not_guessed():
    graph = """(float[1,1,1] x, float[1,1,w] h) => (float[1,1,t] y, float[1,1,w] next) {
        both = Concat<axis=2>(h, x)  y = Conv(both, taps)  next = Slice(both, one, end, two) }"""
    indices = {"one": np.int64([1]), "end": np.int64([2**62]), "two": np.int64([2])}
    model = stair.compile(
        onnx_model(graph, taps=np.ones((1, 1, 3), "f4"), **indices), state={"h": "next"}
    )
    with pytest.raises(stair.InputError, match="nothing decides the size w"):
        model.session().run({"x": [[[1]]]})
    assert model.session({"h": [[[1, 2]]]}).run({"x": [[[4]]]})["y"].tolist() == [[[7]]]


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


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.sweep(2, only="opencl")
def test_stories(target, story):
    STORIES[story].check(stair.compile(STORIES[story].module(), target))


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.sweep(2)
def test_stories_on_the_webs_targets(web_target, story):
    STORIES[story].check(stair.compile(STORIES[story].module(), web_target))


@pytest.mark.parametrize("story", ["a_cache_grows", "a_padded_batch_overwrites_its_padding"])
@pytest.mark.slow
def test_appending_stays_inside_its_buffers(oclgrind, story):
    STORIES[story].check(stair.compile(STORIES[story].module(), "opencl:oclgrind"))
    assert oclgrind() == ""


@pytest.mark.parametrize("device", ["opencl", "webgpu"])
@pytest.mark.parametrize("dropped", [(), ("append-in-place",)])
def test_a_devices_state_stays_there(request, monkeypatch, device, dropped):
    request.getfixturevalue("vulkan" if device == "webgpu" else "opencl")
    source = onnx_model(CACHE, table=TABLE, one=np.int64([1]))
    passes = stair.pipeline(device).without(*dropped)
    model = stair.compile(source, state={"past": "present"}, pipeline=passes)
    assert bool(program_of(model).signature.appends) == (not dropped)
    session, copied = model.session(), []
    session.run({"ids": [[1] * 1000]})

    def counting(name):
        def copy(self, *arguments):
            if name == "put":
                copied.extend(each.size for each in arguments[0] if isinstance(each, Move))
            else:
                copied.append(arguments[-1].nbytes)
            original(self, *arguments)

        original = getattr(Transfers, name)
        monkeypatch.setattr(Transfers, name, copy)

    for name in ("write", "read", "put"):
        counting(name)
    assert_holds(session, [2], [1] * 1000 + [2])
    assert 0 < sum(copied) < 100


def test_feeds_that_need_other_code_keep_the_state():
    graph = """(float[n] x, float[p] past, float[1] gain) => (float[1] sum, float[t] present) {
        new = Mul(x, gain)  present = Concat<axis=0>(past, new)  sum = ReduceSum(present) }"""
    model = stair.compile(onnx_model(graph, gain=np.float32([2])), state={"past": "present"})
    session = model.session()
    runs = [{"x": [1]}, {"x": [1], "gain": [10]}, {"x": [3]}]
    assert [session.run(feeds)["sum"].item() for feeds in runs] == [2, 12, 18]
