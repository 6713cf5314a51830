"""Sums and normalisations on hard data: far from zero, flat, long, and in half types.

Other engines lose digits on such data too, so the oracle is NumPy in double precision.
"""

import random

import ml_dtypes
import numpy as np
from onnx import helper, numpy_helper

import stair

from .draft import declared

_TYPES = [np.float32, np.float32, np.float16, ml_dtypes.bfloat16]
_EPSILON = 1e-5


def _normalized(x, axes, epsilon=_EPSILON):
    centred = x - x.mean(axes, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axes, keepdims=True) + epsilon)


def _log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _operators(x, axis):
    """For each: its attributes, its other inputs, and its result."""
    batch, channels, _ = x.shape
    scaled = [np.ones(channels), np.zeros(channels)]
    groups, rest = 2 - channels % 2, tuple(range(axis, 3))

    def standardized():
        centred = x - x.mean(axis, keepdims=True)
        return centred / (centred.std(axis, keepdims=True) + 1e-9)

    return {
        "GroupNormalization": (
            {"num_groups": groups},
            scaled,
            lambda: _normalized(x.reshape(batch, groups, -1), 2).reshape(x.shape),
        ),
        "InstanceNormalization": ({}, scaled, lambda: _normalized(x, 2)),
        "LayerNormalization": (
            {"axis": axis},
            [np.ones(x.shape[axis:])],
            lambda: _normalized(x, rest),
        ),
        "RMSNormalization": (
            {"axis": axis},
            [np.ones(x.shape[axis:])],
            lambda: x / np.sqrt((x**2).mean(rest, keepdims=True) + _EPSILON),
        ),
        "MeanVarianceNormalization": ({"axes": [axis]}, [], standardized),
        "Softmax": ({"axis": axis}, [], lambda: np.exp(_log_softmax(x, axis))),
        "LogSoftmax": ({"axis": axis}, [], lambda: _log_softmax(x, axis)),
        "GlobalAveragePool": ({}, [], lambda: x.mean(2, keepdims=True)),
        "ReduceMean": ({}, [np.array([axis])], lambda: x.mean(axis, keepdims=True)),
        "ReduceSum": ({}, [np.array([axis])], lambda: x.sum(axis, keepdims=True)),
        "ReduceL2": ({}, [np.array([axis])], lambda: np.sqrt((x**2).sum(axis, keepdims=True))),
        "ReduceLogSumExp": (
            {},
            [np.array([axis])],
            lambda: (x - _log_softmax(x, axis)).mean(axis, keepdims=True),
        ),
        "CumSum": ({}, [np.array(axis)], lambda: x.cumsum(axis)),
    }


def check_statistics(seed, target="cpu"):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    dtype, axis = np.dtype(rng.choice(_TYPES)), rng.randrange(3)
    shape = [rng.choice([1, 2, 3, 4, 17]) for _ in range(3)]
    shape[axis] = rng.choice([2, 4, 37, 600, 5_000, 300_000 // (np.prod(shape) // shape[axis])])
    centre, spread = rng.choice([0.1, 300, -4000, 40_000]), rng.choice([0, 1, 1, 300])
    given = (centre + spread * numbers.standard_normal(shape)).astype(dtype)
    x = given.astype(np.float64)
    op, (attributes, others, oracle) = rng.choice(list(_operators(x, axis).items()))
    others = [each.astype(dtype) if each.dtype.kind == "f" else each for each in others]
    stored = [numpy_helper.from_array(each, f"w{i}") for i, each in enumerate(others)]
    node = helper.make_node(op, ["x", *(each.name for each in stored)], ["y"], **attributes)
    dims = [f"n{d}" if rng.random() < 0.3 and d != 1 else int(n) for d, n in enumerate(shape)]
    ends = [declared("x", dtype, dims)], [declared("y", dtype, [None] * 3)]
    graph = helper.make_graph([node], "statistics", *ends, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])
    got, want = stair.compile(model, target, threads=2)(given).astype(np.float64), oracle()

    # One rounding of the result, and those of float32 on the way, as a share of the terms' size.
    is_sum = op in ("ReduceSum", "CumSum", "ReduceMean", "GlobalAveragePool")
    scale = np.abs(_operators(np.abs(x), axis)[op][2]() if is_sum else want).max()
    limits = ml_dtypes.finfo(dtype)
    error = (
        2e-5 * max(scale, op == "LogSoftmax")
        + float(limits.eps) * np.abs(want)
        + float(limits.smallest_subnormal)
    )
    right = (np.abs(got - want) <= error) | (
        np.isinf(got) & (np.abs(want) + error > float(limits.max))
    )
    assert right.all(), (
        f"{op} along {axis} of {dtype}{shape}, {centre} ± {spread}, "
        f"is {got[~right][0]}, not {want[~right][0]}"
    )
