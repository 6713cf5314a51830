"""Each fusion pattern joins what it should, and keeps the interpreter's result."""

import pytest
from checks import assert_compiles_right, count, lowered

import stair

CASES = {
    "inline a producer": (lambda x: (x.apply("exp") + 1).transpose([1, 0]), 1),
    "inline into a reduction": (lambda x: (x * x).sum(1), 1),
    "absorb an epilogue": (lambda x: (x @ x.transpose([1, 0])).relu().reshape([-1]), 1),
    "repeat a cheap producer": (lambda x: (d := x - 1).apply("exp").sum(1, keepdims=True) * d, 2),
    "keep a slow one": (lambda x: (d := x.apply("tanh")).sum(1, keepdims=True) * d, 3),
    "leave work out of a contraction": (lambda x: x.apply("tanh") @ x.transpose([1, 0]), 2),
    "leave a result that is read twice": (
        lambda x: (p := x @ x.transpose([1, 0])) * p.transpose([1, 0]),
        2,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_fusion(name):
    function, computes = CASES[name]
    builder = stair.GraphBuilder()
    module = builder.build(function(builder.input("x", (5, 7))))
    assert (
        count(lowered(module, stair.Pipeline.parse("decompose,fuse")), "graph.compute") == computes
    )
    assert_compiles_right(module)
