"""Products of data and weights that are both quantised by blocks."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from checks import (
    assert_compiles_right,
    assert_same,
    count,
    feeds_for,
    lowered,
    onnxruntime_outputs,
    up_to,
)
from stored_weights import n_bits

import stair
from stair.targets.descriptions.attribute import target_of, write_target
from stair.targets.descriptions.instructions import dot_instructions_named

CASES = [
    {},
    {"bits": 2},
    {"bits": 8, "zero_points": True},
    {"block": 128, "zero_points": True},
    {"block": 16, "depth": 200, "columns": 100},
    {"depth": 32, "columns": 17},
    {"depth": 1024, "columns": 1},
]
OWN_CASES = [{"bits": 2, "block": 16}, {"is_tied": True}]
"""ONNX Runtime leaves the first in floats, and the second's data lies exactly between two steps."""
DOTS = {
    "pmaddubsw.256": "loop.dot_byte_pairs",
    "pmaddwd.256": "loop.dot_pairs",
    "vpdpbusd.256": "loop.dot_quads",
    "sdot.128": "loop.dot_signed_quads",
}


def with_only(instruction, module):
    """For this machine, with the schedules and the ops of one that has just this instruction."""
    module = lowered(module, stair.pipeline()[:1])
    write_target(
        replace(target_of(module), dot_instructions=dot_instructions_named(instruction)), module
    )
    return module


@pytest.mark.parametrize("options", CASES, ids=str)
@pytest.mark.sweep(2)
def test_it_rounds_as_onnxruntime_does(options):
    model = n_bits(level=4, **options)
    model.ir_version, model.opset_import[0].version = 10, 21
    compiled = stair.compile(model)
    for rows in (1, 7):
        feeds = feeds_for(stair.read(model), m=rows)
        assert_same(compiled.run(feeds), onnxruntime_outputs(model, feeds))


@pytest.mark.parametrize("instruction", DOTS)
@pytest.mark.parametrize("options", CASES + OWN_CASES, ids=str)
@pytest.mark.sweep(27)
def test_each_instruction(instruction, options):
    module, passes = stair.read(n_bits(level=4, **options)), stair.pipeline()[1:]
    ready, feeds = with_only(instruction, module), feeds_for(module, m=6)
    after, expected = (
        lowered(ready, up_to("multiply-by-blocks", passes)),
        stair.interpret(module, feeds),
    )
    takes_bytes = instruction in ("pmaddwd.256", "vpdpbusd.256")
    assert bool(count(after, DOTS[instruction])) == (options.get("bits") != 8 or takes_bytes)
    assert_same(stair.interpret(after, feeds), expected)
    assert_same(stair.compile(ready, pipeline=passes).run(feeds), expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_sums_fit_in_16_bits(sign):
    model = n_bits(level=4)
    codes, scales = model.graph.initializer
    codes.raw_data = b"\xff" * len(codes.raw_data)
    expected = sign * 7 * 32 * onnx.numpy_helper.to_array(scales).sum(1)
    got = stair.compile(model)(np.full((5, 256), sign, "f4"))
    np.testing.assert_allclose(got, np.tile(expected, (5, 1)), 1e-5)


def test_zeros_stay_zeros_and_a_nan_stays_in_its_row():
    x = np.zeros((4, 256), "f4")
    x[1, 5], x[2, 200], x[3, 0] = np.nan, np.inf, 1
    y = stair.compile(n_bits(level=4))(x)
    assert not y[0].any() and np.isnan(y[1:3]).all() and np.isfinite(y[3]).all()


@pytest.mark.parametrize(
    "dropped", ["fuse", "assign-layouts", "tile", "vectorize", "multiply-by-blocks"]
)
@pytest.mark.sweep(2)
def test_optimisations_are_optional(dropped):
    pipeline = stair.pipeline().without(dropped)
    assert_compiles_right(stair.read(n_bits(level=4)), {"m": 1}, {"m": 9}, pipeline=pipeline)


def test_on_the_web(web_target):
    assert_compiles_right(stair.read(n_bits(level=4)), {"m": 1}, {"m": 9}, target=web_target)
