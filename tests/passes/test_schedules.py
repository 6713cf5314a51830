"""Any legal schedule gives the unscheduled result; an illegal one is an error that names it."""

import random

import numpy as np
import pytest
from checks import assert_same, feeds_for, lowered, matching, up_to
from xdsl.parser import Parser

import stair
from stair.dialects.modules import context
from stair.dialects.program import kernels_of
from stair.dialects.program.schedule import Schedule
from stair.passes.scheduling.knobs import Knobs
from stair.passes.scheduling.select_schedules import schedule_for


def scheduled(module, schedule):
    kernels = lowered(module, up_to("outline-kernels").without("assign-layouts"))
    (kernel,) = kernels_of(kernels).values()
    kernel.schedule = Schedule(Schedule.read(Parser(context(), f"[{schedule}]".encode())))
    return stair.compile(kernels, threads=2, pipeline="to-cpu-loops")


def product(m, n, k):
    builder = stair.GraphBuilder()
    a, b = builder.input("a", (m, k)), builder.input("b", (k, n))
    return builder.build((a @ b + builder.input("c", (n,))).relu())


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("tile(k0, k, 4), parallel(k0)", ["k0", "reduction"]),
        ("tile(z0, z, 4)", ["tile(z0, z, 4)", "does not have"]),
        ("tile(a, m, 4), tile(a, n, 4)", ["reuses the name a"]),
        ("fuse(mk, m, k)", ["fuse(mk, m, k)", "same op"]),
        (
            "tile(a, m, 4), tile(b, n, 4), stage(a, 0), parallel(a), parallel(b)",
            ["loop b", "with a"],
        ),
        ("tile(a, m, 4), parallel(b)", ["parallel(b)", "no loop"]),
        ("bind(m, thread.x)", ["bind(m, thread.x)", "tile makes a loop"]),
        ("tile(k0, k, 4), bind(k0, block.x)", ["k0", "reduction"]),
        ("tile(a, m, 4), parallel(a), bind(a, block.x)", ["loop a", "twice"]),
        ("vectorize(q, 4)", ["vectorize(q, 4)", "no axis"]),
        ("unroll(q, 4)", ["unroll(q, 4)", "no loop"]),
        ("spread(t, m, 4)", ["spread(t, m, 4)", "no reduction"]),
        ("interleave(m, 4000)", ["4000", "limit"]),
    ],
)
def test_illegal_schedule(schedule, words):
    with pytest.raises(stair.Error, match=matching(*words)):
        scheduled(product(9, 9, 9), schedule)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.sweep(4)
def test_any_position_of_the_knobs_is_legal_and_right(seed):
    rng = random.Random(seed)
    module = product(*(rng.choice([name, 37, 150, 300]) for name in "mnk"))
    kernels = lowered(module, up_to("outline-kernels"))
    (kernel,) = kernels_of(kernels).values()
    schedule_for(kernel, kernels, offered := Knobs())
    fixed = {name: rng.choice(each) for name, each in offered.options.items() if rng.random() < 0.5}
    kernel.schedule = schedule_for(kernel, kernels, Knobs(fixed))
    feeds = feeds_for(module, m=41, n=77, k=270)
    expected = np.maximum(feeds["a"] @ feeds["b"] + feeds["c"], 0)
    assert_same(stair.compile(kernels, pipeline="to-cpu-loops").run(feeds), {"output": expected})


@pytest.mark.parametrize("sizes", [(700, 300, 300), (3000, 400, 500), (None, 1000, 384)])
def test_products_that_are_blocked_for_the_caches(sizes):
    builder, (m, n, k) = stair.GraphBuilder(), sizes
    weights = np.random.default_rng(0).standard_normal((k, n), np.float32)
    module = builder.build(builder.input("a", (m or "m", k)) @ weights)
    model = stair.compile(module)
    for feeds in (feeds_for(module, m=rows) for rows in (0, 1, 3001)):
        assert_same(model.run(feeds), {"output": feeds["a"] @ weights})


@pytest.mark.parametrize("kind", ["max", "min", "add"])
@pytest.mark.sweep(2)
def test_a_long_reduction_is_shared_by_rows(kind, target):
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("x", (1, 131, 301)).reduce(kind))
    assert len(kernels_of(lowered(module, up_to("outline-kernels")))) == 2
    model, x = stair.compile(module, target), feeds_for(module)["x"].round()
    assert model(x) == {"max": x.max(), "min": x.min(), "add": x.sum()}[kind]
    x[0, 77, 5] = np.nan
    assert np.isnan(model(x))


def test_softmax_of_special_values(target):
    builder, nan, inf = stair.GraphBuilder(), np.nan, np.inf
    module = builder.build(builder.input("x", (6, 20)).softmax())
    x = feeds_for(module)["x"] - 200
    x[:4, 3], x[4] = [nan, -np.float32(nan), inf, -inf], -inf
    assert_same(stair.compile(module, target).run({"x": x}), stair.interpret(module, {"x": x}))
