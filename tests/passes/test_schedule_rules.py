"""The list of rules, and the costs that they read. filecheck/ has the schedule of each rule."""

import dataclasses
from typing import get_args, get_type_hints

import numpy as np
import pytest
from checks import assert_same, feeds_for, lowered, matching, onnx_model, parse, up_to

import stair
from stair.dialects.core.remarks import listening
from stair.dialects.loop.roles import AxisRole, Role
from stair.dialects.modules import context
from stair.dialects.program import kernels_of
from stair.dialects.program.schedule import Parallel, Vectorize
from stair.passes.scheduling.builder import ScheduleBuilder
from stair.passes.scheduling.description import KernelDescription
from stair.passes.scheduling.knobs import Knobs
from stair.passes.scheduling.select_schedules import SelectSchedules
from stair.passes.set_target import SetTarget
from stair.targets.descriptions.costs import Costs
from stair.targets.descriptions.costs.ranges import SMALLEST, Range

MODEL = stair.read(
    onnx_model(
        """(float[20,40] x, float[1,6,6,8] image) => (float[] y, float[] s, float[] p) {
            y = MatMul(x, w)
            s = ReduceSum<keepdims=0>(x, last)
            planes = Transpose<perm=[0,3,1,2]>(image)
            pooled = MaxPool<kernel_shape=[3,3]>(planes)
            p = Transpose<perm=[0,2,3,1]>(pooled)
        }""",
        w=(40, 24),
        last=np.array([1]),
    )
)
FEEDS = feeds_for(MODEL)


def pairs_of_lanes(kernel, knobs):
    if not kernel.has_role(Role.WINDOW):
        return None
    builder = ScheduleBuilder(kernel)
    builder.tile(kernel.axes[0], 1)
    builder.add(Vectorize(kernel.axes[-1], 2))
    return builder.schedule()


@dataclasses.dataclass(frozen=True)
class MySchedules(SelectSchedules):
    name = "my-schedules"

    def rules(self, target):
        return [pairs_of_lanes, *super().rules(target)]


def test_a_subclass_puts_its_rule_first_and_remarks_name_the_rules():
    passes, remarks = stair.pipeline().before("select-schedules", MySchedules()), []
    with listening(lambda op, message: remarks.append(message)):
        module = lowered(MODEL, up_to("select-schedules", passes))
    assert {
        "the rule cpu_contraction chose the schedule of @contract0",
        "the rule cpu_points chose the schedule of @reduce0",
        "the rule pairs_of_lanes chose the schedule of @window0",
        "@window0 keeps the schedule that it has",
    } <= set(remarks)
    assert kernels_of(module)["window0"].schedule.text() == "[tile(h0, h, 1), vectorize(c, 2)]"
    assert_same(stair.compile(MODEL, pipeline=passes).run(FEEDS), stair.interpret(MODEL, FEEDS))


@pytest.mark.parametrize("end", ["least", "most"])
@pytest.mark.parametrize("target", ["cpu", "opencl-gpu"], indirect=True)
def test_costs_at_the_ends_of_their_ranges_change_no_result(end, target):
    costs = []
    for name, hint in get_type_hints(Costs, include_extras=True).items():
        allowed = get_args(hint)[1] if get_args(hint) else Range(1 if hint is int else SMALLEST)
        costs.append(f"{name}={getattr(allowed, end)}")
    passes = stair.pipeline(target)[1:].before(
        "check-accesses", SetTarget(target, costs=" ".join(costs))
    )
    assert_same(stair.compile(MODEL, pipeline=passes).run(FEEDS), stair.interpret(MODEL, FEEDS))


KERNEL = """
stair.kernel @k(%a: f32[960, 256], %w: TYPE[24, 256, 32]) {
  %y = graph.compute over [m: 960, n: 768] at [m, n]
      role contraction [m: row, n: column, k: reduction] PACKING : f32[960, 768] {
    %sum = loop.reduce add over [k: 256] : f32 {
      %left = loop.load %a[m, k] : f32
      %stored = loop.load %w[n floordiv 32, k, n mod 32] : TYPE
      %right = loop.cast signed %stored : f32
      %term = arith.mulf %left, %right : f32
      loop.yield %term
    }
    loop.yield %sum
  }
  stair.return %y
}"""


def schedule_of(dtype, packing):
    module = parse(KERNEL.replace("TYPE", dtype).replace("PACKING", packing))
    stair.Pipeline([SetTarget("cpu:x86-64-v3"), SelectSchedules()]).apply(context(), module)
    return kernels_of(module)["k"].schedule.text()


def test_the_register_tile_is_as_wide_as_the_packing_says():
    assert "interleave(n, 16)" in schedule_of("i16", "")
    packed = schedule_of("i16", "packed operand 1 axis n block 32")
    assert "interleave(n, 32)" in packed and "stage" not in packed


def test_narrow_weights_are_blocked_by_their_stored_size():
    packing = "packed operand 1 axis n block 32"
    assert schedule_of("i16", packing).startswith("[tile(n0, n, 384),")
    assert schedule_of("i8", packing).startswith("[tile(m0, m, ")  # they all fit in the cache


@pytest.mark.parametrize(
    ("packing", "words"),
    [
        ("packed operand 2 axis n block 32", ["0 or 1"]),
        ("packed operand 1 axis n block 0", ["positive"]),
        ("packed operand 1 axis z block 32", ["one of its axes"]),
    ],
)
def test_a_bad_packing(packing, words):
    with pytest.raises(stair.Error, match=matching(*words)):
        schedule_of("i16", packing)


def test_the_builder_shares_no_loop_of_a_reduction():
    builder = stair.GraphBuilder()
    module = builder.build(builder.input("x", (4000, 400)).sum(0))
    module = lowered(module, stair.Pipeline.parse("set-target,decompose,outline-kernels"))
    kernel = kernels_of(module)["reduce0"]
    description = KernelDescription.of(kernel, module)
    (columns,), (rows,) = description.axes, description.axes_with_role(AxisRole.REDUCTION)
    schedule = ScheduleBuilder(description)
    strips, _ = schedule.tile(columns, 200), schedule.tile(rows, 64)
    schedule.parallelize(Knobs(), work=1e9)
    assert [each.loop for each in schedule.schedule().all(Parallel)] == [strips]
