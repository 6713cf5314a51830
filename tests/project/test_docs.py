"""The docs' examples run, and their lists are complete."""

import os
import re
import runpy
import subprocess
import sys
import sysconfig

import onnx
import pytest
from checks import ROOT, assert_compiles_right, onnx_model, parse

from stair.dialects.modules import DIALECTS
from stair.frontends.onnx.operators import OPERATORS
from stair.pipelines.registry import UNIVERSE
from stair.tools.operators import operator_table
from stair.tools.reference import reference_pages

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
SLOW_PAGES = ("pytorch.md", "tuning.md")
MODEL = "(float[1,16,6,6] image) => (float[1,16,1,1] features) { features = GlobalMaxPool(image) }"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run(command, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    options = {
        "cwd": folder,
        "env": {**os.environ, "PATH": path},
        "shell": isinstance(command, str),
    }
    return subprocess.check_output(command, text=True, **options)


def assert_shows(output, shown):
    """In what a page shows, `...` stands for any text."""
    position = 0
    for part in filter(None, (part.strip() for part in shown.split("..."))):
        assert part in output[position:], output
        position = output.index(part, position) + len(part)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page",
    [pytest.param(x, marks=[pytest.mark.slow] * (x.name in SLOW_PAGES)) for x in PAGES],
    ids=name_of,
)
def test_examples(opencl, page, tmp_path):
    onnx.save(onnx_model(MODEL), tmp_path / "model.onnx")
    if code := blocks(page, "python"):
        output = run([sys.executable, "-c", "\n".join(code)], tmp_path)
        assert_shows(output, "...".join(blocks(page, "output")))
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            assert_shows(run(command, tmp_path), shown)
    for block in blocks(page, "mlir"):
        for target in ["opencl"] if "simt." in block else ["cpu", "opencl"]:
            assert_compiles_right(parse(block), {"m": 7, "n": 7}, target=target)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    links = re.findall(
        r"\]\((?!https:)([^)#]+)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    )
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_operator_is_listed():
    words = set(re.findall(r"\w+(?:\.\w+)*", (ROOT / "docs/operators.md").read_text()))
    assert set(OPERATORS) - words == set()


def test_the_references_are_the_generated_ones():
    stored = {path.name: path.read_text("utf-8") for path in (ROOT / "docs/reference").iterdir()}
    assert stored == reference_pages(), "run `make docs`"


def test_every_op_and_pass_says_what_it_does():
    ops = [op for dialect in DIALECTS for op in dialect.operations]
    passes = [load() for load in UNIVERSE.all_passes.values()]
    assert [each.name for each in (*ops, *passes) if not each.__doc__] == []


def test_the_table_of_operators_is_the_generated_one():
    stored = (ROOT / "docs/operators.md").read_text()
    rows = [line for line in stored.splitlines() if line.startswith("|")]
    generated = operator_table()
    # A later onnx may add operators and versions, but Stair's own stay.
    assert stored == generated or (
        onnx.__version__ not in stored and len(rows) <= generated.count("\n|")
    )


def test_the_plugin_example_runs(tmp_path):
    lines = run(
        [sys.executable, ROOT / "examples/plugin/approximate_gelu.py"], tmp_path
    ).splitlines()
    assert lines[0].split()[1:] != lines[1].split()[1:]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/kernels/*.py")), ids=lambda p: p.name)
@pytest.mark.sweep(2)
def test_kernel_example(path, target, capsys):
    runpy.run_path(path)["main"](target)  # each compares its result with NumPy's
    assert target in capsys.readouterr().out


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/kernels/*.py")), ids=lambda p: p.name)
@pytest.mark.sweep(2)
def test_kernel_example_under_oclgrind(path, oclgrind):
    runpy.run_path(path)["main"]("opencl:oclgrind")
    assert oclgrind() == ""


def test_the_demo_takes_a_users_model(tmp_path):
    onnx.save(onnx_model(MODEL), tmp_path / "my model.onnx")
    output = run([sys.executable, ROOT / "examples/demo.py", "my model.onnx"], tmp_path)
    assert "features matches the interpreter" in output
