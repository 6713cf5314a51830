"""Sorts, scans, compaction, scatters and suppression, with the blocks of threads of a GPU."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
import simulators
from checks import ROOT, assert_same, feeds_for, lowered, onnx_model, parse

import stair
from stair.pipelines.profiling.static import static_report
from stair.targets.emitters.launches import launch_plan
from stair.targets.runtime.plan import Launch, actions_taken

SMALL = (
    "tile_threads=8,tile_items=4,open_row_tile=16,max_rank_sort_elements=5,"
    "max_serial_elements=3,max_strided_columns=2,max_group_members=8,min_group_members=2"
)
"""With these costs, short rows take every path."""
random = np.random.default_rng(0)


def program(op, result, **inputs):
    """One op of the dialect `graph`. An input that is called `like` only gives a size."""
    arguments = ", ".join(f"%{name}: {type}" for name, type in inputs.items())
    names = ", ".join(f'"{name}"' for name in inputs)
    operands = ", ".join(f"%{name}" for name in inputs if name != "like")
    return parse(f"""stair.main({arguments}) inputs [{names}] outputs ["y"] {{
      %y = graph.{op} {operands} : {result}
      stair.return %y
    }}""")


def rows_of(length, dtype="f4"):
    """Random, falling, with many ties, and with the ends of the type's range."""
    plain = random.standard_normal(length) * 50
    if np.dtype(dtype).kind == "f":
        odd = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
    else:
        odd, plain = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype), plain.astype("i8")
    rows = [row.astype(dtype) for row in (plain, -np.sort(plain), plain // 40)]
    return np.stack([*rows, random.choice(odd, length)])


def top_k(type="float", largest=1):
    body = f"y, i = TopK<largest={largest}>(x, k)"
    source = onnx_model(f"({type}[b,n] x, int64[1] k) => (int64[] i) {{ {body} }}")
    sizes = [(0, 0), (4, 0), (5, 3), (13, 13), (17, 2), (33, 10), (100, 11), (150, 150), (203, 1)]
    dtype = "f4" if type == "float" else type
    return source, [{"x": rows_of(n, dtype), "k": np.array([k])} for n, k in [*sizes, (203, 10)]]


def static_top_k():
    builder = program("top_k max", "i64[?b, 3]", x="f32[?b, 301]")
    return builder, [{"x": rows_of(301)}]


def sort():
    shapes = [(1, 0, 2), (2, 4, 3), (1, 9, 0), (2, 70, 1), (1, 90, 4)]
    feeds = [{"x": random.choice([-(2**40), 0, 2**63 - 1], shape)} for shape in shapes]
    return program("sort", "i64[?b, ?n]", x="i64[?b, ?n, ?w]"), feeds


def unique():
    outputs = "float[] y, int64[] first, int64[] inverse, int64[] counts"
    source = onnx_model(f"(float[n] x) => ({outputs}) {{ y, first, inverse, counts = Unique(x) }}")
    return source, [{"x": rows_of(n)[2]} for n in (0, 1, 90)]


def scan(kind="add", type="f32", dtype="f4"):
    shapes = [(2, 0, 1), (1, 9, 0), (5, 3, 2), (2, 24, 1), (1, 60, 2), (1, 700, 1), (2, 40, 11)]
    choices = [-1, 1, 1, 1] if kind == "mul" else [-2, -0.0, -0.0, 1, 3]
    feeds = [{"x": random.choice(choices, shape).astype(dtype)} for shape in shapes]
    feeds.append({"x": np.full((1, 130, 1), -0.0).astype(dtype)})
    return program(f"cumulate {kind}", f"{type}[?b, ?n, ?w]", x=f"{type}[?b, ?n, ?w]"), feeds


def compaction():
    cases = [
        (0, 3, 1),
        (9, 0, 1),
        (9, 12, 0.5),
        (60, 60, 0),
        (200, 200, 1),
        (700, 90, 0.1),
        (200, 7, 0.5),
    ]
    feeds = [
        {"mask": random.random(n) < share, "like": np.zeros(room, "f4")} for n, room, share in cases
    ]
    return program("compact", "i64[?room]", mask="bool[?n]", like="f32[?room]"), feeds


def scatter(kind="set"):
    """Sums of numbers that differ so much in size show their order."""
    inputs = {"x": "f32[2, ?n, ?w]", "at": "i64[2, ?m]", "updates": "f32[2, ?m, ?w]"}
    feeds = [
        {
            "x": random.standard_normal((2, n, w), "f4"),
            "at": random.choice([-(2**32), -1, *range(n + 1), 2**32], (2, m)),
            "updates": random.choice(np.array([-1e8, 1, 3, 1e8], "f4"), (2, m, w)),
        }
        for n, m, w in [(4, 0, 2), (0, 9, 1), (4, 3, 5), (9, 5, 1), (30, 70, 3), (1, 40, 1)]
    ]
    return program(f"scatter {kind}", inputs["x"], **inputs), feeds


def suppression():
    inputs = {"boxes": "f32[2, ?n, 4]", "scores": "f32[2, 2, ?n]", "limits": "f32[2]"}
    feeds = []
    for count, room, *limits in [
        (0, 2, 0.5, 0),
        (9, 0, 0.5, 0),
        (70, 70, 0.3, 0.2),
        (99, 9, 0.1, -1),
    ]:
        corners = random.random((2, count, 2)) * 40
        boxes = np.concatenate([corners, corners + random.normal(0, 20, corners.shape)], 2)
        scores = random.integers(0, 30, (2, 2, count)) / 30
        arrays = {"boxes": boxes, "scores": scores, "limits": limits, "like": np.zeros(room)}
        feeds.append({name: np.array(each, "f4") for name, each in arrays.items()})
    return program("suppress corners", "i64[2, 2, ?room]", **inputs, like="f32[?room]"), feeds


CASES = {
    "top_k": top_k,
    "static top_k": static_top_k,
    "top_k of int64": lambda: top_k("int64", 0),
    "top_k of uint8": lambda: top_k("uint8"),
    "sort": sort,
    "unique": unique,
    "sum": scan,
    "sum of int64": lambda: scan("add", "i64", "i8"),
    "maximum of int8": lambda: scan("max", "i8", "i1"),
    "product": lambda: scan("mul"),
    "compaction": compaction,
    "scatter": scatter,
    "scatter that adds": lambda: scatter("add"),
    "suppression": suppression,
}
QUICK = ("top_k", "sort", "sum", "compaction", "scatter that adds", "suppression")


def cases(*quick):
    return pytest.mark.parametrize(
        "name", [n if n in quick else pytest.param(n, marks=pytest.mark.slow) for n in CASES]
    )


with_each_costs = pytest.mark.parametrize(
    "costs", [SMALL, pytest.param("", marks=pytest.mark.slow)], ids=["small", "usual"]
)


def pipeline(target, costs):
    first = f'set-target{{target="{target}" costs="{costs}"}}'
    return (
        stair.Pipeline.parse(first) + stair.pipeline(target)[1:]
        if costs
        else stair.pipeline(target)
    )


def assert_right(name, target, costs=SMALL, compile=None):
    source, feeds = CASES[name]()
    module, passes = stair.read(source), pipeline(target, costs)
    model = compile(module, passes) if compile else stair.compile(module, pipeline=passes)
    for each in feeds:
        got = model.run(each)
        for output, want in stair.interpret(module, each).items():
            np.testing.assert_array_equal(got[output], want, strict=True)
            if target != "webgpu":  # WGSL leaves the sign of a zero open
                np.testing.assert_array_equal(np.signbit(got[output]), np.signbit(want))


@cases(*QUICK)
@with_each_costs
@pytest.mark.sweep(3)
def test_no_threads_race(oclgrind, name, costs):
    assert_right(name, "opencl-gpu:oclgrind", costs)
    assert oclgrind() == ""


@cases("static top_k", "compaction")
@with_each_costs
def test_on_opencl(opencl, name, costs):
    assert_right(name, "opencl-gpu", costs)


@cases("static top_k", "sum of int64")
@with_each_costs
def test_on_webgpu(vulkan, name, costs):
    assert_right(name, "webgpu", costs)


@pytest.mark.parametrize(
    ("target", "costs", "names"),
    [
        ("cuda:sm_80", SMALL, ["static top_k", "compaction"]),
        pytest.param("cuda:sm_80", "", CASES, marks=pytest.mark.slow),
        pytest.param("rocm:gfx90a", SMALL, CASES, marks=pytest.mark.slow),
    ],
    ids=["quick", "cuda", "rocm"],
)
def test_on_the_fake_driver(lld, target, costs, names):
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests/support"), *sys.path]),
    }
    subprocess.run([sys.executable, __file__, target, costs, *names], env=environment, check=True)


def test_the_interpreter_runs_the_threads():
    module, (feeds,) = static_top_k()
    launches = parse(str(lowered(module, pipeline("cuda:sm_80", SMALL))))
    feeds = {"x": feeds["x"][2:3]}
    assert_same(stair.interpret(launches, feeds), stair.interpret(module, feeds))


LARGE = {
    "logits": (("top_k max", "i64[1, 50]"), {"x": "f32[1, 50257]"}, 4),
    "more logits": (("top_k max", "i64[1, 50]"), {"x": "f32[1, 151936]"}, 4),
    "scores": (("top_k max", "i64[1, 300]"), {"x": "f32[1, 672000]"}, 7),
    "many rows": (("top_k max", "i64[4096, 8]"), {"x": "f32[4096, 256]"}, 1),
    "short rows": (("top_k max", "i64[4096, 2]"), {"x": "f32[4096, 8]"}, 1),
    "sort": (("sort", "i64[1, 100000]"), {"x": "i64[1, 100000, 1]"}, 9),
    "sum": (("cumulate add", "f32[1, 1000000, 1]"), {"x": "f32[1, 1000000, 1]"}, 3),
    "open sum": (("cumulate add", "f32[1, ?n, 1]"), {"x": "f32[1, ?n, 1]"}, 3),
    "columns": (("cumulate add", "f32[1, 5000, 40]"), {"x": "f32[1, 5000, 40]"}, 3),
    "mask": (("compact", "i64[200000]"), {"x": "bool[409600]"}, 3),
}
"""The op and its result, its input, and the most launches that it may take."""


@pytest.mark.parametrize("name", LARGE)
def test_a_large_op_fills_an_a100_in_a_few_launches(name):
    op, inputs, most_launches = LARGE[name]
    module = lowered(program(*op, **inputs), stair.pipeline("cuda:sm_80"))
    taken = actions_taken(launch_plan(module).steps, {"?n": 1_000_000})
    blocks = [
        math.prod(count.evaluate(sizes) for count in step.blocks)
        for step, sizes in taken
        if isinstance(step, Launch)
    ]
    assert blocks[0] >= 108 and len(blocks) <= most_launches
    assert name == "sort" or "top_k" in op[0] or blocks[-1] >= 108


@pytest.mark.parametrize("width", [1, 4, 64])
def test_a_scan_is_coalesced_and_has_no_bank_conflicts(width):
    type = f"f32[1, {1792 * 16 // width}, {width}]"
    report = static_report(
        lowered(program("cumulate add", type, x=type), stair.pipeline("cuda:sm_80"))
    )
    assert {(each.uncoalesced, each.conflicts) for each in report} == {(0, 0)}


@pytest.mark.slow
@pytest.mark.parametrize("name", LARGE)
def test_a_large_op_is_right(opencl, name):
    module = program(*LARGE[name][0], **LARGE[name][1])
    feeds = feeds_for(module, n=1_000_000)
    assert_same(stair.compile(module, "opencl-gpu").run(feeds), stair.interpret(module, feeds))


if __name__ == "__main__":  # a process that has loaded the fake driver can have no other
    for case in sys.argv[3:]:
        assert_right(case, *sys.argv[1:3], compile=simulators.on_fake_driver)
