"""The error bounds of the maths functions, and the edges of the exact ones, on every target."""

import math

import ml_dtypes
import numpy as np
import pytest
from checks import lowered, on_devices_in_turn, onnx_model

import stair
from stair.dialects.core.dtypes import DType
from stair.dialects.graph.elementwise import FUNCTIONS

BOUNDS = {
    **dict.fromkeys(("exp", "log", "log1p", "tanh", "erf"), 2.5),
    **dict.fromkeys(("expm1", "sigmoid", "sinh", "cosh", "asinh", "acosh", "atanh"), 3),
    **dict.fromkeys(("sin", "cos", "asin", "acos", "atan"), 4),
    "tan": 6,
}
EXACT = {
    "erf": np.vectorize(lambda x: math.erf(x), otypes=["f8"]),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def run(target, functions, *arrays):
    builder = stair.GraphBuilder()
    inputs = [builder.input(f"x{i}", a.shape, a.dtype) for i, a in enumerate(arrays)]
    module = builder.build({name: function(*inputs) for name, function in functions.items()})
    feeds = {f"x{i}": array for i, array in enumerate(arrays)}
    return stair.compile(module, target).run(feeds), stair.interpret(module, feeds)


def applying(names):
    return {name: lambda x, *rest, name=name: x.apply(name, *rest) for name in names}


def samples(dtype, count=30_000):
    """Of every magnitude, near 0 and 1, near multiples of pi / 2, and special."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    parts = [
        np.frombuffer(random.bytes(count * info.bits // 8), dtype),
        *(random.uniform(-limit, limit, count) for limit in (1, 4, 100)),
        1 + random.uniform(-1, 1, 999) * 10 ** random.uniform(-12, 0, 999),
        np.arange(999) * np.pi / 2,
        [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal, 89.4, 710.4],
    ]
    return np.concatenate([np.asarray(part).astype(dtype) for part in parts])


# For f8 the reference needs an accurate erf, which Windows lacks, and a long double.
@pytest.mark.parametrize("dtype", ["f4", pytest.param("f8", marks=pytest.mark.linux)])
@np.errstate(all="ignore")
def test_error_bounds(target, dtype):
    x = samples(dtype)
    worst = {}
    for name, got in run(target, applying(BOUNDS), x)[0].items():
        exact = EXACT.get(name) or getattr(np, name)
        exact = exact(x.astype("f8" if name == "erf" else np.longdouble))
        rounded = exact.astype(dtype)
        plain = np.isfinite(rounded) & (exact != 0)
        np.testing.assert_array_equal(got[~plain], rounded[~plain], name)
        assert (np.signbit(got) == np.signbit(rounded))[exact == 0].all(), name
        if name == "sigmoid":  # exp(-x) overflows a little before the result underflows
            plain &= rounded > np.finfo(dtype).tiny
        worst[name] = float((abs(got - exact) / np.spacing(abs(rounded)))[plain].max())
    assert {name: error for name, error in worst.items() if not error <= BOUNDS[name]} == {}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@np.errstate(all="ignore")
def test_error_bounds_of_gelu_and_pow(target, dtype):
    random = np.random.default_rng(0)
    x, y = random.uniform(-9, 9, (2, 50_000)).astype(dtype)
    functions = {
        "gelu": lambda x, y: x.apply("gelu"),
        "gelu_tanh": lambda x, y: x.apply("gelu_tanh"),
        "pow": lambda x, y: abs(x) ** y,
    }
    got, want = run(target, functions, x, y)
    for name in ("gelu", "gelu_tanh"):
        assert (abs(got[name] - want[name]) / np.spacing(abs(x))).max() <= 3
    bound = 1 if dtype == "f4" else 2 + 3 * abs(y * np.log(abs(x)))
    assert (abs(got["pow"] - want["pow"]) / np.spacing(want["pow"]) <= bound).all()


@np.errstate(all="ignore")
def hard_powers():
    """Bases of every size and near 1, to the exponents that span the range, and special cases."""
    random, any_size = np.random.default_rng(0), abs(samples("f4", 5000))
    x = np.concatenate([any_size, random.uniform(0.68, 1.45, 40_000).astype("f4")])
    y = (random.uniform(-152, 129, x.shape) / np.log2(x)).astype("f4")
    edges = [
        0,
        0.5,
        1,
        1 - 2**-24,
        1 + 2**-23,
        2,
        3,
        10,
        2**24 - 1,
        2**24,
        1e10,
        1e-45,
        3.4028235e38,
    ]
    edges = np.array([*edges, np.inf, np.nan], "f4")
    pairs = np.meshgrid(*[np.concatenate([edges, -edges])] * 2)
    return np.concatenate([x, pairs[0].ravel()]), np.concatenate([y, pairs[1].ravel()])


@np.errstate(all="ignore")
def assert_within_one_place(got, exact):
    rounded = exact.astype("f4")
    plain = np.isfinite(rounded) & (exact != 0)
    np.testing.assert_array_equal(got[~plain], rounded[~plain])
    assert (np.signbit(got) == np.signbit(rounded))[rounded == rounded].all()
    last_place = np.spacing(np.minimum(abs(rounded), np.float32(3e38)))
    assert (abs(got - exact) / last_place)[plain].max() <= 1


@np.errstate(all="ignore")
def test_pow_of_float32_over_its_whole_range(target):
    x, y = hard_powers()
    got = run(target, applying(["pow"]), x, y)[0]["pow"]
    assert_within_one_place(got, x.astype("f8") ** y.astype("f8"))


def test_pow_of_float32_is_exact_where_the_result_fits(target):
    x, y = (each.ravel() for each in np.meshgrid(np.arange(-300.0, 300), np.arange(24.0)))
    fits = abs(x**y) < 2**24
    got = run(target, applying(["pow"]), x[fits].astype("f4"), y[fits].astype("f4"))[0]["pow"]
    np.testing.assert_array_equal(got, (x**y)[fits])


@pytest.mark.parametrize("type", ["float", "float16", "int8", "int32", "uint64"])
@pytest.mark.parametrize("gpu", ["cuda:sm_80", "webgpu"])
def test_pow_of_float32_needs_no_float64_on_a_gpu(gpu, type):
    source = onnx_model(f"(float[9] x, {type}[9] e) => (float[9] y) {{ y = Pow(x, e) }}")
    assert "f64" not in str(lowered(source, stair.pipeline(gpu)))


@np.errstate(all="ignore")
def test_pow_of_float32_keeps_the_last_digits_of_an_integer_exponent():
    bases = np.array([0, 1, 1 + 2**-23, 1 - 2**-20, 0.5, 3, np.inf, np.nan], "f4")
    whole = np.array([0, 1, 2, 7, 2**24 + 1, 2**26 + 3, 2**29 + 30, 2**40 + 1, 2**63 - 1])
    x, e = (each.ravel() for each in np.meshgrid([*bases, *-bases], [*whole, *-whole]))
    source = onnx_model("(float[n] x, int64[n] e) => (float[n] y) { y = Pow(x, e) }")
    want = np.where(np.signbit(x) & (e % 2 == 1), -1, 1) * abs(x).astype("f8") ** e
    got = stair.compile(source)(x, e)
    np.testing.assert_allclose(got, want.astype("f4"), 2**-22)
    assert (np.signbit(got) == np.signbit(want))[want == want].all()


def assert_identical(got, want):
    for name, expected in want.items():
        a, b = got[name], expected
        is_nan = b != b
        np.testing.assert_array_equal(a != a, is_nan, name)
        np.testing.assert_array_equal(
            a[~is_nan].view(f"u{a.itemsize}"), b[~is_nan].view(f"u{a.itemsize}"), name
        )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@np.errstate(all="ignore")
def test_remainders_of_floats_are_exact(target, dtype):
    x, edges = samples(dtype, 3000), samples(dtype, 1)[-11:]
    a = np.concatenate([x, x, np.repeat(edges, 11)])
    b = np.concatenate([np.roll(x, 1), x[::-1], np.tile(edges, 11)])
    functions = applying(["rem", "mod"]) | {"round": lambda a, b: (a * 0.5).apply("round")}
    assert_identical(*run(target, functions, a, b))


@on_devices_in_turn("dtype", [each for each in DType if each.is_integer])
@pytest.mark.sweep(6)
def test_integers_agree_with_the_folder_at_their_edges(target, dtype):
    bits = 8 * dtype.size
    edges = [dtype.lowest, dtype.lowest + 1, -7, -2, -1, 0, 1, 2, 3, bits - 1, bits, dtype.highest]
    values = np.array([each for each in edges if each >= dtype.lowest], dtype.numpy)
    names = [name for name, f in FUNCTIONS.items() if dtype in f.dtypes and f.arity == 2]
    a, b = np.repeat(values, len(values)), np.tile(values, len(values))
    got, want = run(target, applying(names) | {"not": lambda a, b: ~a}, a, b)
    assert_identical(got, want)
    assert not any(got[name][b == 0].any() for name in ("div", "rem", "mod"))


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@np.errstate(all="ignore")
def test_half_types_convert_exactly(target, half):
    every = np.arange(2**16, dtype="u2").view(half)
    wide = every.astype("f4")
    ties = wide[:-1] / 2 + wide[1:] / 2
    singles = np.concatenate(
        [
            wide,
            ties,
            *(np.nextafter(ties, np.float32(to)) for to in (0, np.inf)),
            samples("f4", 999),
        ]
    )
    functions = {
        "up": lambda h, s: h.cast("f4"),
        "down": lambda h, s: s.cast(half),
        "int": lambda h, s: h.cast("i1"),
    }
    got, want = run(target, functions, every, singles)
    assert_identical(got, want | {"up": wide, "down": singles.astype(half)})


@pytest.mark.parametrize("depth", [2, 7, 64, 4097])
@pytest.mark.sweep(3)
def test_products_of_narrow_integers_never_saturate(target, depth):
    builder, random = stair.GraphBuilder(), np.random.default_rng(depth)
    a = random.choice(np.array([0, 255, 255], "u1"), (9, depth))
    w = random.choice(np.array([-128, -128, 127], "i1"), (depth, 19))
    product = builder.input("a", ("n", depth), "u1").cast("i4") @ builder.constant(w).cast("i4")
    np.testing.assert_array_equal(
        stair.compile(builder.build(product), target)(a), a.astype("i8") @ w
    )
