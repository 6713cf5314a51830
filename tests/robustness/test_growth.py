"""Work that must grow no faster than its input. It is counted, and never timed."""

import sys

import numpy as np
from checks import lowered

import stair
from stair.targets.emitters.backends import EMITTERS


def calls_made(action):
    count = 0

    def watch(*_):
        nonlocal count
        count += 1

    sys.setprofile(watch)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


def test_a_chain_of_transpositions_and_reshapes():
    builder, values = stair.GraphBuilder(), np.arange(60, dtype="f4").reshape(6, 10)
    x, expected = builder.input("x", [6, 10]), values
    for _ in range(16):
        x, expected = x.transpose().reshape([6, 10]), expected.T.reshape(6, 10)
    module = builder.build(x)
    assert len(str(lowered(module, stair.pipeline()))) < 100_000
    np.testing.assert_array_equal(stair.compile(module)(values), expected)


def test_a_concatenation_of_many_lengths():
    builder, count = stair.GraphBuilder(), 40
    module = builder.build(
        builder.concat([builder.input(f"x{i}", [f"n{i}"]) for i in range(count)])
    )
    parts = [np.full(i % 5, i, "f4") for i in range(count)]
    np.testing.assert_array_equal(stair.compile(module)(*parts), np.concatenate(parts))
    # LLVM is slow on a kernel that adds up all of the lengths itself.
    functions = EMITTERS["llvm"](lowered(module, stair.pipeline())).split("\ndefine ")
    last = [
        each
        for each in functions
        if "@kernel." in each.partition("\n")[0] and ".task0(" in each.partition("\n")[0]
    ][-1]
    assert last.count("= add i64") < 2 * count


def test_many_arrays_in_out():
    def cost(count):
        builder = stair.GraphBuilder()
        x = builder.input("x", [2])
        model = stair.compile(builder.build({f"y{i}": x for i in range(count)}))
        out = {f"y{i}": np.empty(2, "f4") for i in range(count)}
        return calls_made(lambda: model.run({"x": np.ones(2, "f4")}, out=out))

    assert cost(200) < 12 * cost(20)
