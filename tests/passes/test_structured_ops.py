"""Tuple reductions, narrow operands and placed producers, on each target and under schedules."""

import numpy as np
import pytest
from checks import assert_same, feeds_for, lowered, matching, on_devices_in_turn, parse, up_to
from structured import (
    ARGMAX,
    CAPPED_SUM,
    LOG_SUM_EXP,
    attention,
    kernels,
    narrow_product,
    row_reduction,
)
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

import stair
from stair.dialects.loop import AllocOp


def capped_sum(x):
    size = abs(x[:, 0])
    count = (x > size[:, None]).sum(1)
    return np.where(count, np.minimum(count, size * size), -1)


TUPLES = {
    "argmax": (ARGMAX, lambda x: x.max(1) * 100 + x.argmax(1)),
    "log_sum_exp": (LOG_SUM_EXP, lambda x: np.logaddexp.reduce(x.astype("f8"), 1)),
    "capped_sum": (CAPPED_SUM, capped_sum),
}


def assert_all_equal(run, feeds, expected):
    got = run(feeds)
    assert_same(got, dict.fromkeys(got, expected))


TUPLE_SCHEDULES = (
    None,
    "tile(k0, k, 16), tile(i0, i, 4), vectorize(i, 4), unroll(k, 2)",
    "tile(i0, i, 2), parallel(i0), vectorize(k, 4), interleave(k, 8), interleave(i, 2)",
    "tile(i0, i, 1), bind(i0, block.x), spread(t, k, 32), bind(t, thread.x)",
    "tile(i0, i, 2), parallel(i0), threads(64), cluster(k, 32, 1)",
)


def check_tuples(name, runner, schedules=TUPLE_SCHEDULES):
    body, reference = TUPLES[name]
    run = runner(module := row_reduction(body, *schedules))
    for length in (1, 77):
        x = (feeds_for(module, k=length)["x"] * 2).round() / 2  # with ties
        assert_all_equal(run, {"x": x}, reference(x).astype("f4"))


def interpreted(passes):
    def runner(module):
        module = lowered(module, passes)
        return lambda feeds: stair.interpret(module, feeds)

    return runner


def compiled(target, **options):
    return lambda module: stair.compile(module, target, threads=2, **options).run


@pytest.mark.parametrize("name", TUPLES)
def test_tuple_reductions_in_the_interpreter(name):
    check_tuples(name, interpreted(up_to("set-target")), [None])
    check_tuples(name, interpreted(up_to("vectorize")), TUPLE_SCHEDULES[1:3])


@pytest.mark.parametrize("name", TUPLES)
def test_tuple_reductions_by_shuffles(name):
    check_tuples(name, interpreted(stair.pipeline("cuda:sm_80")), TUPLE_SCHEDULES[-1:])


@on_devices_in_turn("name", ["capped_sum", "argmax"])
def test_tuple_reductions(name, target):
    check_tuples(name, compiled(target))


def test_tuple_reductions_on_the_web(web_target):
    check_tuples("argmax", compiled(web_target), TUPLE_SCHEDULES[2:])


@pytest.mark.parametrize("target", ["cpu", "opencl-gpu"], indirect=True)
def test_attention_in_one_kernel(target):
    along = ["vectorize(d, 4), interleave(d, 8)", "vectorize(j, 2)", "vectorize(c, 4)"]
    written = [f"tile(j0, j, 8), {each}" for each in along] if target == "cpu" else []
    feeds = feeds_for(module := attention(None, *written))
    powers = np.exp(feeds["q"] @ feeds["k"].T)
    expected = powers / powers.sum(1, keepdims=True) @ feeds["v"]
    assert_all_equal(compiled(target)(module), feeds, expected)


def test_a_tuple_reduction_of_nothing_gives_its_initial_values():
    module, feeds = row_reduction(CAPPED_SUM, None), {"x": np.zeros((11, 0), "f4")}
    for runner in (interpreted(up_to("set-target")), compiled("cpu")):
        assert_all_equal(runner(module), feeds, np.full(11, -1, "f4"))


def test_initial_values_that_would_count_twice_are_refused():
    module = row_reduction(LOG_SUM_EXP.replace("constant 0.0", "constant 1.0"), None)
    with pytest.raises(stair.Error, match=matching("initial values", "identity")):
        stair.interpret(module, feeds_for(module, k=3))


def test_a_tuple_reduction_is_fused_and_checked_like_any_other():
    """Its result is an index, which `check-accesses` must guard, and it gains an epilogue."""
    body = ARGMAX.replace("%index = loop.cast signed %where", "%index = loop.load %x[i, %where]")
    module = parse(f"""stair.main(%in: f32[11, ?k]) inputs ["x"] outputs ["y"] {{
      %x = graph.elementwise neg %in : f32[11, ?k]
      %t = graph.compute over [i: 11] at [i] : f32[11] {{ {body}  loop.yield %r }}
      %y = graph.elementwise abs %t : f32[11]
      stair.return %y }}""")
    model, x = stair.compile(module), feeds_for(module, k=37)["x"]
    assert_all_equal(model.run, {"x": x}, abs((-x).max(1) * 101))
    with pytest.raises(stair.Error, match="out of bounds"):
        model(np.zeros((11, 0), "f4"))


NUMPY = {"i8": "i1", "u8": "u1", "i32": "i4", "f32": "f4", "f64": "f8"}
PACKED = (
    "tile(n0, n, 8), tile(k0, k, 8), stage(k0, 0), stage(k0, 1), tile(m0, m, 3), parallel(n0), "
    "vectorize(n, 4), interleave(n, 8), interleave(m, 3)"
)
ALONG_THE_SUM = "tile(m0, m, 1), parallel(m0), vectorize(k, 4)"


def narrow_operands(stored):
    random = np.random.default_rng(0)
    return (random.integers(-128, 128, s).astype(NUMPY[stored]) for s in ((13, 21), (21, 37)))


def check_narrow_product(stored, wide, runner):
    a, w = narrow_operands(stored)
    types = {"a": f"{stored}[13, 21]", "w": f"{stored}[21, 37]"}
    body = narrow_product(stored, wide)
    module = kernels(types, f"{wide}[13, 37]", body, None, PACKED, ALONG_THE_SUM)
    expected = a.astype(NUMPY[wide]) @ w.astype(NUMPY[wide])
    assert_all_equal(runner(module), {"a": a, "w": w}, expected)


@on_devices_in_turn("types", ["i8 i32", "u8 f32", "f32 f64"])
def test_narrow_operands(types, target):
    stored, wide = types.split()
    check_narrow_product(stored, wide, compiled(target))
    check_narrow_product(stored, wide, interpreted(up_to("set-target")))


def test_narrow_weights_are_packed_and_stay_narrow():
    a, w = narrow_operands("i8")
    module = parse(f"""stair.main(%a: i8[13, 21]) inputs ["a"] outputs ["y"] {{
      %w = stair.constant {w.ravel().tolist()} : i8[21, 37]
      {narrow_product("i8", "f32")}  stair.return %y }}""")
    assert "packed operand 1" in str(lowered(module, up_to("assign-layouts")))
    loops = lowered(module, up_to("vectorize"))
    constants = [op for op in loops.walk() if op.name == "stair.constant"]
    assert [op.result.type.dtype.name for op in constants] == ["i8"]
    assert "math.fma" in str(loops)
    assert_all_equal(compiled("cpu")(module), {"a": a}, a.astype("f4") @ w.astype("f4"))


def stencil(name, source, axes):
    """The sum of a 3 x 3 window, with zeros around the border."""
    (y, x), (r, s) = axes, (f"{axis}_tap" for axis in axes)
    return f"""%{name} = graph.compute over [{y}: ?h, {x}: 21] at [{y}, {x}] : f32[?h, 21] {{
      %sum = loop.reduce add over [{r}: 3, {s}: 3] : f32 {{
        %v = loop.load %{source}[{y} + {r} - 1, {x} + {s} - 1]
          if 1 <= {y} + {r} and {y} + {r} <= ?h and 1 <= {x} + {s} and {x} + {s} <= 21 : f32
        loop.yield %v
      }}
      loop.yield %sum
    }}\n"""


def blurred(x, times):
    for _ in range(times):
        padded = np.pad(x, 1)
        x = sum(padded[r : r + len(x), s : s + 21] for r in range(3) for s in range(3))
    return x


def blurs(*schedules):
    body = stencil("t", "x", "ab") + stencil("u", "t", "cd") + stencil("y", "u", "ij")
    return kernels({"x": "f32[?h, 21]"}, "f32[?h, 21]", body, *schedules)


TILES = "tile(i0, i, 4), tile(j0, j, 8), "
IN_PARALLEL = TILES + "parallel(i0), parallel(j0), compute_at(j0, 0), compute_at(j0, 1)"
PLACEMENTS = (
    None,
    IN_PARALLEL,
    TILES + "parallel(i0), compute_at(i0, 0), compute_at(j0, 1), vectorize(b, 4), vectorize(d, 4)",
    TILES + "bind(i0, block.y), bind(j0, block.x), compute_at(j0, 1), "
    "tile(i1, i, 1), tile(j1, j, 1), bind(i1, thread.y), bind(j1, thread.x)",
)


def check_placements(runner, *schedules):
    run = runner(module := blurs(*schedules))
    for height in (1, 10):
        feeds = feeds_for(module, h=height)
        assert_all_equal(run, feeds, blurred(feeds["x"], 3))


def test_placed_producers(target):
    check_placements(compiled(target), *PLACEMENTS)


def test_a_placed_producer_of_unbounded_size_can_be_tiled():
    check_placements(compiled("cpu"), "tile(r, i_tap, 1), compute_at(r, 1), tile(s, d_tap, 2)")


def test_placed_producers_on_the_web(web_target):
    check_placements(compiled(web_target), PLACEMENTS[1], PLACEMENTS[3])


@pytest.mark.parametrize("target", ["cpu", "opencl-gpu"], indirect=True)
def test_placement_is_skipped_without_tile(target):
    check_placements(compiled(target, pipeline=stair.pipeline(target).without("tile")), IN_PARALLEL)


@pytest.mark.parametrize(
    ("schedule", "shapes"),
    [
        (IN_PARALLEL, ["f32[8, 12]", "f32[6, 10]"]),
        ("tile(i0, i, 5), tile(i1, i, 2), compute_at(i0, 1)", ["f32[?h, 21]", "f32[7, 21]"]),
        ("tile(i0, i, 5), tile(i1, i, 2), compute_at(i1, 1)", ["f32[?h, 21]", "f32[4, 21]"]),
        ("fuse(ij, i, j), tile(t, ij, 30), compute_at(t, 1)", ["f32[?h, 21]", "f32[5, 21]"]),
        ("tile(r, i_tap, 1), compute_at(r, 1)", ["f32[?h, 21]", "f32[?h, 21]", "f32[?h, 21]"]),
        (
            "tile(i0, i, 4), tile(c0, c, 2), compute_at(i0, 1), compute_at(c0, 0)",
            ["f32[6, 21]", "f32[4, 21]"],
        ),
    ],
)
def test_the_buffer_holds_what_an_iteration_reads(schedule, shapes):
    tiled = lowered(blurs(schedule), up_to("tile"))
    found = [op.result.type.text() for op in tiled.walk() if isinstance(op, AllocOp)]
    assert [text.removeprefix("buffer ") for text in found] == shapes
    check_placements(interpreted(up_to("tile")), schedule)


@pytest.mark.parametrize(
    "index",
    [
        "i * 2 + 1",
        "39 - i",
        "i floordiv 3",
        "(39 - i) floordiv 2",
        "i mod 7",
        "max(i - 2, 0)",
        "%at",
    ],
)
def test_regions_of_other_index_maps(index):
    """The interpreter reports a read outside the shrunk buffer, and reads NaN where none wrote."""
    body = f"""
      %t = graph.compute over [p: 40] at [p] : f32[40] {{
        %v = loop.load %x[p] : f32  %w = arith.mulf %v, %v : f32  loop.yield %w }}
      %y = graph.compute over [i: 19] at [i] : f32[19] {{
        %at = loop.index 30 - i : i64
        %v = loop.load %t[{index}] : f32  %w = loop.load %t[i + 3] : f32
        %s = arith.addf %v, %w : f32  loop.yield %s }}"""
    for text in (body, body.replace("%t[i + 3]", "%x[i]")):
        module = kernels({"x": "f32[40]"}, "f32[19]", text, "tile(i0, i, 5), compute_at(i0, 0)")
        feeds = feeds_for(module)
        got = stair.interpret(lowered(module, "bufferize,tile"), feeds)
        assert_same(got, stair.interpret(module, feeds))


def test_a_halo_between_axes_of_the_same_name_needs_no_schedule():
    body = stencil("t", "x", "ij") + stencil("y", "t", "ij")
    placed = "tile(i0, i, 4), compute_at(i0, 0), tile(i1, i, 1), vectorize(j, 4)"
    module = kernels({"x": "f32[?h, 21]"}, "f32[?h, 21]", body, placed, None)
    feeds = feeds_for(module, h=10)
    assert_all_equal(compiled("cpu")(module), feeds, blurred(feeds["x"], 2))


@pytest.mark.parametrize("after", ["tile", "unroll"])
def test_xdsls_own_passes_keep_the_results(after):
    tidy = [CanonicalizePass(), CommonSubexpressionElimination(), DeadCodeElimination()]
    start = up_to(after)
    pipeline = start + stair.Pipeline(tidy) + stair.pipeline()[len(start) :]
    check_placements(compiled("cpu", pipeline=pipeline), PLACEMENTS[2])
