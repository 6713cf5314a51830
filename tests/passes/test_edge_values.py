"""NaN, infinity, signed zero and the ends of the integers, compiled and folded alike."""

import math

import numpy as np
import pytest
from checks import on_devices_in_turn

import stair
from stair.dialects.core.dtypes import DType
from stair.dialects.graph.elementwise import FUNCTIONS

INF, NAN = np.inf, np.nan
SPECIAL = np.array(
    [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1e-42, 200, -200, INF, -INF, NAN], "f4"
)


@pytest.fixture
def compiled(target):
    def run(function, *arrays):
        builder = stair.GraphBuilder()
        inputs = [builder.input(f"x{i}", a.shape, a.dtype) for i, a in enumerate(arrays)]
        return stair.compile(builder.build(function(*inputs)), target)(*arrays)

    return run


@pytest.fixture(params=["compiled", "folded"])
def run(request, compiled):
    return compiled if request.param == "compiled" else folded


def folded(function, *arrays):
    builder = stair.GraphBuilder()
    return stair.compile(builder.build(function(*map(builder.constant, arrays))))()


def assert_identical(got, want):
    np.testing.assert_array_equal(got, want)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


def ulps(got, exact):
    rounded = exact.astype(got.dtype)
    return np.abs(got - exact) / np.spacing(np.abs(rounded))


@pytest.mark.parametrize(
    ("name", "exact", "low", "high", "bound"),
    [
        ("exp", np.exp, -103, 88.7, 1.5),
        ("log", np.log, 0, 3e38, 1.5),
        ("tanh", np.tanh, -20, 20, 2),
        ("erf", np.vectorize(math.erf), -6, 6, 2),
    ],
)
def test_error_bounds(compiled, name, exact, low, high, bound):
    bits = np.random.default_rng(0).integers(0, 2**32, 200_000, np.uint32).view("f4")
    x = np.concatenate([bits, np.linspace(max(low, -5), 5, 200_000, dtype="f4")])
    x = x[(x > low) & (x < high)]
    assert ulps(compiled(lambda t: t.apply(name), x), exact(x.astype("f8"))).max() <= bound


@pytest.mark.parametrize(("name", "low", "high"), [("exp", -700, 700), ("log", 1e-9, 50)])
def test_error_bounds_in_double_precision(compiled, name, low, high):
    x = np.random.default_rng(0).uniform(low, high, 50_000)
    assert (
        ulps(compiled(lambda t: t.apply(name), x), getattr(np, name)(x.astype(np.longdouble))).max()
        <= 2
    )


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf", "sigmoid", "sqrt", "neg", "floor"])
def test_special_values(compiled, name):
    got, want = (run(lambda t: t.apply(name), SPECIAL) for run in (compiled, folded))
    np.testing.assert_allclose(got, want, rtol=3e-7, atol=2e-45)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


def test_power_follows_c(compiled):
    base, exponent = SPECIAL[:, None], SPECIAL[None]
    with np.errstate(all="ignore"):
        want = np.float_power(*map(np.array, np.broadcast_arrays(base, exponent))).astype("f4")
    assert_identical(compiled(lambda a, b: a**b, base, exponent), want)


@pytest.mark.parametrize("limit", [0.0, -0.0, 2.0, INF])
@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.sweep(2)
def test_a_constant_limit_acts_as_a_variable_one(compiled, name, limit):
    variable = compiled(lambda a, b: a.apply(name, b), SPECIAL, np.array(limit, "f4"))
    assert np.isnan(variable[-1])
    assert_identical(compiled(lambda a: a.apply(name, limit), SPECIAL), variable)
    assert_identical(folded(lambda a: a.apply(name, limit), SPECIAL), variable)


@pytest.mark.parametrize(("name", "exact"), [("max", np.maximum), ("min", np.minimum)])
def test_extremes_keep_nan_and_order_the_zeros(compiled, name, exact):
    a, b = map(np.array, np.broadcast_arrays(SPECIAL[:, None], SPECIAL))
    negative = (np.logical_and if name == "max" else np.logical_or)(np.signbit(a), np.signbit(b))
    want = np.where((a == 0) & (b == 0), np.where(negative, -0.0, 0.0), exact(a, b)).astype("f4")
    assert_identical(compiled(lambda a, b: a.apply(name, b), a, b), want)


def test_adding_zero_and_multiplying_by_it_are_not_dropped(compiled):
    with np.errstate(all="ignore"):
        assert_identical(compiled(lambda x: x + 0, SPECIAL), SPECIAL + 0)
        assert_identical(compiled(lambda x: x * 0, SPECIAL), SPECIAL * 0)


def test_integer_division_truncates_and_never_traps(run):
    lowest = -(2**63)
    a, b = np.array([-7, 7, 5, lowest, 2**62]), np.array([2, -2, 0, -1, 11])
    assert run(lambda a, b: a / b, a, b).tolist() == [-3, -3, 0, lowest, 2**62 // 11]
    assert run(lambda a, b: a / b, np.array([250, 3], "u1"), np.array([129, 0], "u1")).tolist() == [
        1,
        0,
    ]


def test_casts_to_integers_saturate(run):
    x = np.array([-1.9, 1.9, 300, -300, INF, NAN], "f4")
    assert run(lambda t: t.cast("i1"), x).tolist() == [-1, 1, 127, -128, 127, 0]
    assert run(lambda t: t.cast("u8"), x).tolist() == [0, 1, 300, 0, 2**64 - 1, 0]


def test_masked_lanes_do_not_spoil_a_reduction(compiled):
    x = -np.arange(1, 12, dtype="f4")
    assert compiled(lambda t: t.reduce("max"), x) == -1
    assert compiled(lambda t: (1 / t).sum(), x) == pytest.approx((1 / x).sum())
    assert np.isnan(compiled(lambda t: t.reduce("max"), SPECIAL))


def test_a_reduction_of_nothing_is_its_identity(compiled):
    nothing = np.empty((2, 0), "f4")
    assert compiled(lambda t: t.sum(1), nothing).tolist() == [0, 0]
    assert compiled(lambda t: t.reduce("max", 1), nothing).tolist() == [-INF, -INF]


WIDE = [dtype for dtype in DType if not dtype.is_narrow]  # test_narrow_types.py has the others


@on_devices_in_turn("dtype", WIDE)
@pytest.mark.sweep(2)
def test_every_function_cast_and_reduction_in_each_type(target, dtype):
    """Each in a whole vector and in a tail, against the interpreter."""
    limits = [dtype.lowest, dtype.highest, 0, 1]
    random = np.random.default_rng(0)
    noise = (
        random.integers(-9, 9, (2, 15)) if dtype.size == 8 else random.integers(-300, 300, (2, 15))
    )
    a, b = np.concatenate(
        [np.array([limits, limits[::-1]], dtype.numpy), noise.astype(dtype.numpy)], 1
    )
    builder = stair.GraphBuilder()
    x, y = (builder.input(name, a.shape, dtype) for name in "ab")
    curves = "exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf"
    exact = {*curves.split(), "sigmoid", "gelu", "gelu_tanh", "pow"} ^ set(FUNCTIONS)
    results = {
        name: builder.elementwise(
            name, *[x.cast("f8").equals(y.cast("f8")), x, y][-FUNCTIONS[name].arity :]
        )
        for name in sorted(exact)
        if dtype in FUNCTIONS[name].dtypes
    }
    results |= {f"as {other.name}": x.cast(other) for other in WIDE}
    kinds = ["max", "min"] * (not dtype.is_half) + ["add", "mul"] * dtype.is_integer
    results |= {f"reduce {kind}": x.reduce(kind) for kind in kinds}
    module, feeds = builder.build(results), {"a": a, "b": b}
    got, want = stair.compile(module, target).run(feeds), stair.interpret(module, feeds)
    for name in results:
        assert got[name].dtype == want[name].dtype
        a, b = (x.astype("f4") if DType.of(x.dtype).is_half else x for x in (got[name], want[name]))
        np.testing.assert_array_equal(a, b, name, strict=True)
