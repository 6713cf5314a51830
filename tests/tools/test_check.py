import contextlib
from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from checks import feeds_for, onnx_model
from networks import winding_network
from xdsl.dialects import arith
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.universe import Universe

import stair
from stair.dialects.core.attributes import ConditionsAttr, IndexAttr, TextAttr, WordAttr
from stair.dialects.core.rewriting import insert_before
from stair.dialects.index import ZERO, variable
from stair.dialects.program import RequireOp, kernels_of, main_of
from stair.pipelines.checking import traces
from stair.pipelines.checking.sizes import revealing_sizes
from stair.pipelines.checking.verdict import check
from stair.targets.emitters.llvm.unit import Definition
from stair.tools import cli

MODEL = onnx_model(
    """(float[n,3,6,6] x) => (float[] y) {
        [first] a = Conv(x, u)  [act] b = Relu(a)
        [second] c = Conv(b, v)  [shift] d = Sub(c, s)
        [third] e = Conv(d, w)  [last] y = Neg(e) }""",
    u=(9, 3, 2, 2), v=(9, 9, 2, 2), s=(9, 1, 1),
    w=np.linspace(-0.1, 0.1, 180, dtype="f4").reshape(5, 9, 2, 2),
)  # fmt: skip
MODULE = stair.read(MODEL)
FEEDS = feeds_for(MODULE, n=1)


@dataclass(frozen=True)
class SubtractNoMore(ModulePass):
    """Wrong in the node `shift` alone, at any level."""

    name = "subtract-no-more"

    def apply(self, ctx, op):
        kernel = kernels_of(op).get("contract1")
        for each in list((kernel or op).walk()):
            if each.name == "graph.elementwise" and each.kind.data == "sub":
                each.kind = WordAttr("add")
            elif kernel and isinstance(each, arith.SubfOp):
                Rewriter.replace_op(each, arith.AddfOp(*each.operands))


def assert_blames_shift(passes):
    found = check(MODULE, passes, FEEDS, 2, 1e-4)
    assert list(found.outputs) == ["y"]
    assert passes[found.position].name == "subtract-no-more"
    assert (found.trace.kernel, found.trace.nodes) == ("contract1", ("second", "shift"))


@pytest.mark.parametrize("after", ["simplify", "select-schedules", "tile", "plan-memory"])
@pytest.mark.sweep(4)
def test_it_names_the_pass_and_the_kernel(after):
    assert_blames_shift(stair.pipeline().after(after, SubtractNoMore()))


def test_on_a_device(opencl):
    assert_blames_shift(stair.pipeline("opencl").after("bind-threads", SubtractNoMore()))


def test_on_the_web(web_target):
    # A split product would leave its epilogue to another kernel.
    passes = [each for each in stair.pipeline(web_target) if each.name != "split-reductions"]
    assert_blames_shift(stair.Pipeline(passes).after("tile", SubtractNoMore()))


def test_where_interpreting_would_take_too_long(monkeypatch):
    monkeypatch.setattr(traces, "_MAX_STEPS", 10)
    assert_blames_shift(stair.pipeline().after("vectorize", SubtractNoMore()))


def test_a_fault_in_the_emitter(monkeypatch):
    text = Definition.text
    monkeypatch.setattr(Definition, "text", lambda function: text(function).replace("fsub", "fadd"))
    found = check(MODULE, stair.pipeline(), FEEDS, 1, 1e-4)
    assert (found.position, found.trace.kernel) == (None, "contract1")


def test_a_fault_in_the_arena_stays_while_it_is_looked_for():
    @dataclass(frozen=True)
    class Overlap(ModulePass):
        name = "overlap"

        def apply(self, ctx, op):
            for each in op.walk():
                if "arena" in each.properties and each.results:
                    each.arena = IndexAttr(ZERO)

    builder = stair.GraphBuilder()
    x = builder.input("x", (20, 20))
    square = x @ x
    module, passes = (
        builder.build((square @ x) @ square),
        stair.pipeline().after("plan-memory", Overlap()),
    )
    found = check(module, passes, feeds_for(module), 1, 1e-4)
    assert found.position == len(passes) - 1 and found.trace.kernel


def test_right_models_match():
    module = stair.read(winding_network())
    assert check(module, stair.pipeline(), feeds_for(module, n=5, k=3), 2, 1e-4) is None


def test_the_command(tmp_path, monkeypatch, capsys):
    onnx.save(MODEL, path := str(tmp_path / "m.onnx"))
    cli.main(["check", path])
    assert "output y: matches the interpreter" in capsys.readouterr().out

    known = Universe.get_multiverse()
    known.all_passes["subtract-no-more"] = lambda: SubtractNoMore
    monkeypatch.setattr(Universe, "get_multiverse", lambda: known)
    with pytest.raises(SystemExit, match="differs from the interpreter"):
        cli.main(["check", path, "-p", "subtract-no-more,cpu"])
    shown = capsys.readouterr().out
    assert "first kernel that differs: contract1" in shown and "'second', 'shift'" in shown
    assert "after the pass: subtract-no-more (number 1 of" in shown


@pytest.mark.parametrize(
    ("graph", "weights", "sizes"),
    [
        ("(float[a,b,c] x) => (float[] y) { y = Neg(x) }", {}, [3, 5, 7]),
        ("(float[a,2,h,w] x) => (float[] y) { y = Conv(x, k) }", {"k": (1, 2, 9, 9)}, [2, 9, 10]),
        ("(float[a,b] x) => (float[] y) { y = MatMul(x, x) }", {}, [2, 2]),
        ("(float[a,b] x) => (float[] y) { y = Reshape(x, s) }", {"s": [0, -1, 32]}, [2, 32]),
    ],
)
def test_its_sizes_differ_and_are_above_1_if_the_model_allows(graph, weights, sizes):
    signature = main_of(stair.read(onnx_model(graph, **weights))).signature()
    assert sorted(revealing_sizes(signature).values()) == sizes


def test_the_command_uses_those_sizes(tmp_path, capsys):
    onnx.save(MODEL, path := str(tmp_path / "m.onnx"))
    cli.main(["check", path])
    assert "input x: float32[3, 3, 6, 6]" in capsys.readouterr().out


@pytest.mark.parametrize("pixel", [np.nan, np.inf, 1e9, 1])
@pytest.mark.sweep(5)
def test_it_says_when_winograd_is_the_cause(tmp_path, capsys, pixel):
    model = onnx_model("(float[1,64,28,28] x) => (float[] y) { y = Conv(x, w) }", w=(64, 64, 3, 3))
    onnx.save(model, tmp_path / "m.onnx")
    x = feeds_for(stair.read(model))["x"]
    x[0, 0, 9, 9] = pixel
    np.save(tmp_path / "x.npy", x)
    with pytest.raises(SystemExit) if pixel != 1 else contextlib.nullcontext():
        cli.main(["check", str(tmp_path / "m.onnx"), str(tmp_path / "x.npy")])
    assert ('without("winograd")' in capsys.readouterr().out) == (pixel != 1)


def test_from_python_it_names_a_pass_that_is_not_installed():
    own = SubtractNoMore()
    report = stair.check(MODEL, FEEDS, pipeline=stair.pipeline().after("simplify", own))
    assert not report and report.first_wrong_pass is own
    assert "after the pass: subtract-no-more" in str(report) and "'shift'" in str(report)


def test_from_python_with_made_up_inputs_and_with_strings():
    report = stair.check(MODEL, shapes={"n": 1})
    assert report and report.first_wrong_pass is None
    assert str(report) == "output y: matches the interpreter"
    model = onnx_model("(string[n] a, string[n] b) => (bool[n] y) { y = Equal(a, b) }", opset=19)
    assert stair.check(model, {"a": np.array(["p", "q"]), "b": np.array(["p", "r"])})


def test_it_names_a_pass_after_which_the_run_fails():
    @dataclass(frozen=True)
    class Demand(ModulePass):
        name = "demand"

        def apply(self, ctx, op):
            wide = ConditionsAttr((variable("?n") - 100,))
            insert_before(main_of(op).block.first_op, RequireOp(kind=wide, message=TextAttr("few")))

    report = stair.check(MODULE, FEEDS, pipeline=stair.pipeline().after("fuse", Demand()))
    assert report.first_wrong_pass == Demand() and "the run fails" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feeds": [FEEDS["x"]]}, "feeds must map names to arrays"),
        ({"feeds": {"z": FEEDS["x"]}}, "'x'"),
        ({"pipeline": [SubtractNoMore]}, "not an instance of a pass"),
        ({"pipeline": SubtractNoMore()}, "`pipeline` can't be"),
        ({"pipeline": [SubtractNoMore()]}, "target"),
        ({"tolerance": np.nan}, "tolerance"),
        ({"tolerance": "small"}, "tolerance"),
    ],
)
def test_wrong_calls_from_python(options, message):
    with pytest.raises(stair.Error, match=message):
        stair.check(MODULE, **options)
