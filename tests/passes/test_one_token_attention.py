"""Few rows against a long cache: `fuse-operands`, `split-long-sums`, and the rule for dots."""

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, feeds_for, lowered, up_to

import stair


def attention(heads, members, dtype="f4", tokens="m"):
    """As Optimum writes it: the cache's heads are repeated, and the keys are scaled."""
    builder = stair.GraphBuilder()
    queries = builder.input("q", [heads * members, tokens, 32])

    def cache(name):
        x = builder.input(name, [heads, 1, "n", 32], dtype).cast("f4")
        length = x.shape[2]
        return x.broadcast([heads, members, length, 32]).reshape([heads * members, length, 32])

    scores = queries @ (cache("k").transpose([0, 2, 1]) * 0.25)
    return builder.build((scores.softmax() @ cache("v")).relu())


def random_feeds(module, **sizes):
    random = np.random.default_rng(0)
    return {
        k: random.normal(size=x.shape).astype(x.dtype)
        for k, x in feeds_for(module, **sizes).items()
    }


@pytest.mark.parametrize("name", ["fuse-operands", "split-long-sums"])
def test_the_pass_keeps_the_result(name):
    module, passes = attention(2, 3, "f2"), up_to(name)
    before, after = lowered(module, passes[:-1]), lowered(module, passes)
    assert str(before) != str(after)
    for sizes in ({"m": 1, "n": 300}, {"m": 30, "n": 129}):
        feeds = random_feeds(module, **sizes)
        assert_same(stair.interpret(after, feeds), stair.interpret(module, feeds))


@pytest.mark.parametrize(("heads", "members", "dtype"), [(2, 3, "f4"), (1, 4, "f2"), (8, 1, "f2")])
def test_one_compilation_serves_any_lengths(heads, members, dtype):
    module = attention(heads, members, dtype)
    model = stair.compile(module, threads=2)
    for m, n in [(1, 1), (1, 128), (1, 515), (2, 131), (13, 7), (150, 300)]:
        feeds = random_feeds(module, m=m, n=n)
        assert_same(model.run(feeds), stair.interpret(module, feeds))


def test_one_token_makes_no_copy_of_the_cache():
    module = lowered(attention(2, 3, "f2", tokens=1), stair.pipeline())
    (main,) = (op for op in module.ops if op.name == "stair.main")
    assert main.arena.data.evaluate({"?n": 10_000}) < 10_000 * 32 * 2


@pytest.mark.parametrize(("rows", "depth"), [(1, 64), (3, 70), (7, 33), (16, 128)])
def test_vectors_run_along_the_sum(rows, depth):
    builder = stair.GraphBuilder()
    a, b = builder.input("a", [rows, depth]), builder.input("b", ["n", depth])
    module = builder.build((a @ b.transpose()).relu())
    assert "vectorize(k" in str(lowered(module, up_to("select-schedules")))
    assert_compiles_right(module, {"n": 0}, {"n": 3}, {"n": 261})


@pytest.mark.parametrize("function", [lambda v: 1 / v, lambda v: v / v, lambda v: v * np.inf])
def test_an_operand_that_is_not_finite_at_zero_does_not_spoil_the_last_block(function):
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("p", [1, "n"]) @ function(builder.input("v", ["n", 40])))
    feeds = {"p": np.ones((1, 300), "f4"), "v": np.full((300, 40), 2, "f4")}
    assert_same(stair.compile(module).run(feeds), stair.interpret(module, feeds))


def test_a_sum_of_no_terms_is_zero():
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("p", [3, "n"]) @ builder.input("v", ["n", 40]) + 1)
    assert "floordiv 128" in str(lowered(module, up_to("split-long-sums")))
    assert_compiles_right(module, {"n": 0}, {"n": 1}, {"n": 1000})
