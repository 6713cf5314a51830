"""Compute definitions: a legal schedule keeps the result, and an illegal one names its loop."""

import random

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, count, feeds_for, lowered, matching, parse

import stair


def contraction(i=5, j=3, k=7, depth=9):
    builder = stair.KernelBuilder()
    a, b = builder.input("a", [i, depth]), builder.input("b", [depth, j, k])
    shape = [a.shape[0], *b.shape[1:]]
    c = builder.compute(
        "c", shape, lambda i, j, k: builder.sum(a.shape[1], lambda r: a[i, r] * b[r, j, k])
    )
    return builder, a, b, c


def test_the_default_schedule(target):
    builder, _, _, c = contraction("i", 3, "k")
    module = builder.build(c)
    feeds = feeds_for(module, i=13, k=10)
    expected = {"c": np.tensordot(feeds["a"], feeds["b"], 1)}
    assert_same(stair.compile(parse(str(module)), target).run(feeds), expected)


@pytest.mark.parametrize(
    "equation", ["il,ljk->ijk", "ii->i", "ii->", "ij->ji", "i,j->ij", "bij,bjk,k->bi", "i,i->"]
)
@pytest.mark.sweep(3, only="opencl")
def test_einsum(target, equation):
    builder, sizes = stair.KernelBuilder(), dict(zip("bijkl", [2, 5, 4, 6, 33], strict=True))
    names = equation.split("->")[0].split(",")
    inputs = [builder.input(f"x{n}", [sizes[c] for c in each]) for n, each in enumerate(names)]
    module = builder.build(builder.einsum("y", equation, *inputs))
    feeds = feeds_for(module)
    expected = {"y": np.asarray(np.einsum(equation, *feeds.values()))}
    assert_same(stair.compile(module, target).run(feeds), expected)


def test_several_results_fuse_unless_they_are_scheduled(target):
    k = stair.KernelBuilder()
    x, rows = k.input("x", ["n", 40]), k.input("rows", [3], np.uint8)
    scale = k.constant(np.linspace(1, 2, 40, dtype="f4"))
    top = k.compute("top", x.shape[0], lambda i: k.reduce("max", 40, lambda j: x[i, j]))
    shifted = k.compute("shifted", x.shape, lambda i, j: (x[i, j] - top[i]).apply("exp") * scale[j])
    y = k.compute("y", [3, 40], lambda i, j: k.where(j >= i, shifted[rows[i], j], j) / 2)
    assert_compiles_right(k.build(y, top), {"n": 5}, target=target)
    shifted.schedule.vectorize("j", lanes=3)
    assert count(k.build(y), "stair.kernel") == 1
    assert_compiles_right(k.build(y), {"n": 5}, target=target)


def random_schedule(rng, schedule, operands):
    """Steps that the builder refuses are passed over."""
    ids = [f"{level}.{dim}" for level in ("block", "thread") for dim in "xyz"]
    rng.shuffle(ids)

    def attempt(step, *arguments):
        try:
            step(*arguments)
        except stair.Error as error:
            assert "the loop" in str(error)

    for _ in range(rng.randint(1, 4)):
        attempt(schedule.split, rng.choice(schedule.loops), rng.choice([2, 3, 4]))
    for _ in range(rng.randint(0, 6)):
        attempt(schedule.reorder, *rng.sample(schedule.loops, 2))
    if rng.random() < 0.5:
        start = rng.randrange(len(schedule.loops) - 1)
        attempt(schedule.fuse, *schedule.loops[start : start + 2])
    *outer, last = schedule.loops
    blocks = rng.randint(0, 2)
    for loop in outer[:blocks]:
        attempt(schedule.bind, loop, ids.pop(next(n for n, id in enumerate(ids) if "block" in id)))
    threads = [id for id in ids if "thread" in id]
    for loop in [*outer[blocks:], last]:
        if threads and rng.random() < 0.4:
            attempt(schedule.bind, loop, threads.pop())
        elif loop is last and rng.random() < 0.7:
            attempt(schedule.vectorize, loop, rng.choice([2, 4]))
        elif rng.random() < 0.2:
            attempt(schedule.unroll, loop, 2)
    for operand in operands:
        if rng.random() < 0.5:
            attempt(schedule.stage, rng.choice(outer), operand)


def randomly_scheduled(seed):
    rng = random.Random(seed)
    while True:
        builder, a, b, c = contraction(
            rng.choice([5, "n"]), 2, rng.choice([7, 8]), rng.choice([8, 9])
        )
        random_schedule(rng, c.schedule, [a, b])
        try:
            return builder.build(c)
        except stair.Error as error:
            assert "the loop" in str(error)


@pytest.mark.parametrize("seed", [*range(40), 1024])
@pytest.mark.sweep(4)
def test_random_schedule(oclgrind, seed):
    module = randomly_scheduled(seed)
    for name in ["cpu", "opencl:oclgrind", *["opencl"] * (seed % 4 == 0)]:
        lowered(module, stair.pipeline(name))
        assert_compiles_right(module, {"n": 1}, {"n": 6}, target=name)
    assert oclgrind() == ""


def test_threads_share_a_reduction(target):
    k = stair.KernelBuilder()
    x = k.input("x", ["m", "n"])
    y = k.compute("y", x.shape[0], lambda i: k.sum(x.shape[1], lambda j: x[i, j]))
    block, row = y.schedule.split("i", 4)
    y.schedule.bind(block, "block.x")
    y.schedule.bind(row, "thread.y")
    y.schedule.bind(y.schedule.split("j", 32)[1], "thread.x")
    model = assert_compiles_right(k.build(y), {"m": 7, "n": 100}, {"m": 1, "n": 0}, target=target)
    assert target == "cpu" or "barrier(" in model.source("opencl")


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (lambda s: s.split("q", 2), ["no loop 'q'", "i, j, k, r"]),
        (lambda s: s.split("i", 0), ["loop i", "by 0"]),
        (lambda s: s.parallel("r"), ["loop r", "reduction"]),
        (lambda s: s.bind("r", "block.x"), ["loop r", "reduction"]),
        (lambda s: s.bind("i", "thread.x"), ["loop i", "split it first"]),
        (lambda s: s.bind("j", "warp.x"), ["loop j", "thread.z"]),
        (lambda s: (s.bind("j", "block.x"), s.bind("k", "block.x")), ["loop k", "j already is"]),
        (lambda s: (s.parallel("j"), s.unroll("j")), ["loop j", "already parallel"]),
        (lambda s: (s.parallel("j"), s.split("j", 2)), ["loop j", "already has a use"]),
        (lambda s: s.fuse("i", "k"), ["loop i", "not directly inside"]),
        (lambda s: s.fuse("k", "r"), ["loop k", "only one reduces"]),
        (lambda s: s.reorder(*s.split("k", 2)[::-1]), ["loop k_inner", "outside k_outer"]),
        (lambda s: s.vectorize("j"), ["loop j", "inside it"]),
        (lambda s: s.vectorize(s.split("k", 2)[0]), ["loop k_outer", "neighbours"]),
        (lambda s: s.unroll("i"), ["loop i", "without a factor"]),
        (lambda s: (s.parallel("i"), s.parallel("k")), ["loop k", "together with i"]),
        (lambda s: s.vectorize("k", 32), ["along k", "32 lanes", "16"]),
        (lambda s: (s.bind("j", "thread.x"), s.bind("k", "block.x")), ["loop k", "outside all"]),
        (lambda s: s.bind(s.split("i", 9999)[1], "thread.x"), ["i_inner", "9999 threads"]),
    ],
)
def test_illegal_schedule(opencl, steps, words):
    builder, _, _, c = contraction("n")
    with pytest.raises(stair.Error, match=matching(*words)):
        steps(c.schedule)
        stair.compile(builder.build(c), "opencl")


@pytest.mark.parametrize(
    ("element", "words"),
    [
        (lambda k, x, n: lambda i: x[i] + n[i], ["float32", "int32", "cast"]),
        (lambda k, x, n: lambda i: x[i, i], ["x: float32[4]", "2 subscripts"]),
        (lambda k, x, n: lambda i: x[x[i]], ["integer"]),
        (lambda k, x, n: lambda i: x[i * 0.5], ["index", "element"]),
        (lambda k, x, n: lambda i: x[i // -1], ["divisor"]),
        (lambda k, x, n: lambda i: n[i] + 0.5, ["0.5", "i32"]),
        (lambda k, x, n: lambda i: x[i] if i < 2 else 0, ["truth value"]),
        (lambda k, x, n: lambda i: max(x[i], 0), ["truth value"]),
        (lambda k, x, n: lambda i, j: x[i], ["['i', 'j']", "1 axes"]),
        (lambda k, x, n: lambda i: k.sum(i, lambda j: x[j]), ["extent of j"]),
        (lambda k, x, n: lambda i: x[i + 1], ["%x", "out of bounds", "i + 1 reaches 4"]),
        (lambda k, x, n: lambda i: x[-1], ["out of bounds"]),
    ],
)
def test_a_wrong_definition(element, words):
    k = stair.KernelBuilder()
    x, n = k.input("x", [4]), k.input("n", [4], np.int32)
    with pytest.raises(stair.Error, match=matching(*words)):
        stair.compile(k.build(k.compute("y", [4], element(k, x, n))))


@pytest.mark.parametrize("scheduled", [False, True])
def test_an_access_that_cannot_be_proved_is_checked_at_run_time(target, scheduled):
    k = stair.KernelBuilder()
    x, at = k.input("x", ["m"]), k.input("at", ["n"], np.int64)
    y = k.compute("y", at.shape, lambda i: k.sum(2, lambda j: x[at[i] + j]) + x[i])
    if scheduled:
        y.schedule.parallel("i")
    model, values = stair.compile(k.build(y), target), np.arange(4, dtype="f4")
    for stray in ([3], [-1], [2**40], [0] * 5):
        with pytest.raises(stair.Error, match=matching("%x", "out of bounds")):
            model(values, np.array(stray))
    assert model(values, np.array([2, 0])).tolist() == [5, 2]
