"""A long epilogue has a loop of its own, and a long sum has one version for any number of rows."""

import numpy as np
import pytest
from checks import assert_compiles_right

import stair


def weights(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32) / 16


@pytest.mark.parametrize("columns", [5, 16, 70])
@pytest.mark.parametrize("depth", [7, 200])
def test_every_number_of_rows(columns, depth):
    builder = stair.GraphBuilder()
    x, residual = builder.input("x", ("m", depth)), builder.input("r", ("m", columns))
    module = builder.build((x @ weights(depth, columns)).apply("tanh") + residual)
    assert_compiles_right(module, *({"m": rows} for rows in (0, 1, 5, 8, 13, 29)))
