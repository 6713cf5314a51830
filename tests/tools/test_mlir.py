"""Stair's IR is MLIR's: the generic form, discardable attributes and locations."""

import io
import subprocess
from pathlib import Path

import onnx
import pytest
from checks import matching, onnx_model, parse
from xdsl.dialects.builtin import IntegerAttr, UnknownLoc
from xdsl.printer import Printer

import stair
from stair.dialects.core.ops import Op
from stair.dialects.core.remarks import remark
from stair.dialects.modules import DIALECTS, context
from stair.passes.graph.fuse import Fuse
from stair.pipelines.cache import fingerprints
from stair.pipelines.tuning.decisions import Scheduling
from stair.tools import opt

MODEL = onnx_model("(float[2] x, int64[2] i) => (float[] y) { g = Gather(x, i)  y = ReduceMax(g) }")
BRANCH = Path(__file__).parents[1] / "filecheck/passes/control-flow.mlir"
TAG = IntegerAttr(7, 32)


def text_of(module, **options):
    Printer(stream := io.StringIO(), **options).print_op(module)
    return stream.getvalue()


def without_names(module):
    for op in module.walk():
        for value in (*op.results, *(a for region in op.regions for a in region.block.args)):
            value.name_hint = None
    return [str(op) for op in module.ops]


def stages(target):
    """Each distinct state of the module, on the way through the target's pipeline."""
    module, seen = stair.read(MODEL), None
    for each in stair.pipeline(target):
        each.apply(context(), module)
        if (text := text_of(module, print_generic_format=True)) != seen:
            yield module.clone(), (seen := text)


@pytest.mark.parametrize("target", ["cpu:x86-64-v2", "cuda:sm_80", "webgl"])
def test_mlir_reads_the_generic_form_of_every_stage_and_stair_reads_its_answer(program, target):
    modules, texts = zip(*stages(target), strict=True)
    command = [program("mlir-opt-22", "mlir-22-tools"), "--allow-unregistered-dialect"]
    answers = subprocess.check_output(
        [*command, "--split-input-file"], input="\n// -----\n".join(texts), text=True
    )
    for module, answer in zip(modules, answers.split("// -----"), strict=True):
        assert without_names(back := parse(answer)) == without_names(module)
        assert back.attributes == module.attributes
    assert str(parse(texts[-1])) == str(parse(str(modules[-1])))


def test_locations_survive_mlir(program):
    module = parse(BRANCH.read_text().split("// -----")[0])
    text = text_of(module, print_generic_format=True, print_debuginfo=True)
    command = [program("mlir-opt-22", "mlir-22-tools"), "--allow-unregistered-dialect"]
    answer = subprocess.check_output([*command, "--mlir-print-debuginfo"], input=text, text=True)
    for back in (parse(answer), parse(text), parse(text_of(module, print_debuginfo=True))):
        assert [op.location for op in back.walk()] == [op.location for op in module.walk()]


def test_no_op_bypasses_the_printing_of_attributes():
    for op in (op for dialect in DIALECTS for op in dialect.operations):
        if declared := op.get_irdl_definition().assembly_format:
            assert "attr-dict" in declared, op.name
        else:
            assert (op.print, op.parse.__func__) == (Op.print, Op.parse.__func__), op.name


@pytest.mark.parametrize("target", ["cpu:x86-64-v2", "webgpu"])
def test_a_discardable_attribute_survives_the_text_and_passes_that_leave_its_op_alone(target):
    module = stair.read(MODEL)
    for each in stair.pipeline(target):
        for op in module.walk():
            op.attributes["my.tag"] = TAG
        before = {op: str(op) for op in module.ops}
        each.apply(context(), module)
        for op, text in before.items():
            tag = " {my.tag = 7 : i32}"
            if op.parent and str(op).replace(tag, "") == text.replace(tag, ""):
                assert str(op) == text, each.name
        if each.name in ("set-target", "select-schedules", "bind-threads", "plan-memory"):
            tags = [op.attributes.get("my.tag") for op in module.walk()]
            assert [op.attributes.get("my.tag") for op in parse(str(module)).walk()] == tags


def test_keys_and_merging_do_not_depend_on_locations():
    kernel = """stair.kernel @%s(%%x: f32[4]) {
      %%y = graph.compute over [i: 4] at [i] : f32[4] {
        %%v = loop.load %%x[i] : f32
        loop.yield %%v
      }
      stair.return %%y
    }\n"""
    main = """stair.main(%x: f32[4]) inputs ["x"] outputs ["y"] {
      %a = stair.call @a(%x) : f32[4]
      %y = stair.call @b(%a) : f32[4]
      stair.return %y
    }"""
    text = kernel % "a" + kernel % "b" + main
    module, moved = parse(text), parse("\n\n" + text)
    assert fingerprints.of_source(module) == fingerprints.of_source(moved)
    next(iter(moved.ops)).attributes["my.tag"] = TAG
    assert Scheduling.all_in(module).keys() == Scheduling.all_in(moved).keys()
    stair.Pipeline.parse("merge-kernels").apply(context(), module)
    assert len(module.ops) == 2


def test_an_error_of_compile_starts_with_the_place_and_shows_the_line(tmp_path):
    line = "  loop.for [i: 5] { %v = loop.load %x[i] : f32  loop.store %v, %y[0] }"
    head = 'stair.main(%x: buffer f32[4], %y: buffer f32[1]) inputs ["x"] outputs ["y"] {'
    (path := tmp_path / "a.mlir").write_text(f"{head}\n{line}\n  stair.return\n}}")
    with pytest.raises(stair.Error) as raised:
        stair.compile(path)
    first, shown, caret = str(raised.value).splitlines()
    assert first.startswith(f"{path}:2:26: error: ") and "out of bounds" in first
    assert (shown, caret) == (line, " " * 25 + "^")


def test_an_error_in_a_kernel_of_a_model_gives_the_node():
    builder = stair.GraphBuilder()
    x = builder.input("x", [8])
    with builder.node("flip"):
        module = builder.build(-x)
    stair.Pipeline.parse("set-target,to-kernels").apply(context(), module)
    text = str(module).replace("schedule [", "schedule [tile(a, nonsense, 2), ")
    module = parse(text)
    for op in module.walk():
        op.location = UnknownLoc()
    with pytest.raises(stair.Error, match=matching("node 'flip': tile", "nonsense")):
        stair.compile(module)


def test_a_remark_gives_the_node_and_the_pass(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(Fuse, "rewrite", lambda _, main, __: remark(main.block.first_op, "no"))
    onnx.save(onnx_model("(float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    opt.main([str(tmp_path / "m.onnx"), "-p", "fuse"])
    assert capsys.readouterr().err == ""
    opt.main([str(tmp_path / "m.onnx"), "-p", "fuse", "--remarks"])
    assert capsys.readouterr().err == "remark: node 'y': fuse: no\n"
