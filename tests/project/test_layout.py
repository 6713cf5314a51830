"""The rules of the source tree."""

import ast
import graphlib
import importlib.machinery
import importlib.util
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from checks import ROOT

LEVELS = {"dialects": 0, "targets": 1, "frontends": 2, "passes": 2, "pipelines": 3, "tools": 4}
SOURCES = [path.relative_to(ROOT) for folder in LEVELS for path in (ROOT / folder).rglob("*.py")]


def test_imports_point_one_way():
    wrong = []
    for path in SOURCES:
        for node in ast.walk(ast.parse((ROOT / path).read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(path.parts):
                imported = node.module.partition(".")[0]
                emitter = path.parts[0] == "passes" and node.module.startswith("targets.emitters")
                if emitter or (
                    imported != path.parts[0] and LEVELS[imported] >= LEVELS[path.parts[0]]
                ):
                    wrong.append(f"{path} imports {node.module}")
    assert wrong == []


def test_the_runtime_imports_neither_xdsl_nor_onnx():
    modules = (path.stem for path in (ROOT / "targets/runtime").glob("[a-z]*.py"))
    code = "import sys\n" + "".join(f"import stair.targets.runtime.{name}\n" for name in modules)
    code += "print({'xdsl', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_only_the_system_layer_asks_which_system_this_is():
    asking = re.compile(r"sys\.platform|os\.name\b|platform\.system|[\"']/(proc|sys|dev)/")
    found = {path.parent for path in SOURCES if asking.search((ROOT / path).read_text("utf-8"))}
    # The hooks for `fork` are needed below the runtime.
    assert found == {Path("targets/runtime/system"), Path("dialects/core/interface")}


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {"stair", *(".".join(["stair", *path.parent.parts]) for path in SOURCES)}


def imported_by(path):
    """The source files that one imports, wherever the statement stands."""
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                stems = (base / alias.name, base)
                files = (x for s in stems for x in (Path(f"{s}.py"), s / "__init__.py"))
                yield next(file for file in files if (ROOT / file).is_file())


def test_no_files_import_each_other_in_a_circle():
    graph = {path: set(imported_by(path)) for path in SOURCES}
    graphlib.TopologicalSorter(graph).prepare()  # its error lists the files of a circle


def test_no_alias_hides_its_namesake_from_a_program_in_the_root():
    for alias in (ROOT / "tools/aliases").glob("[a-z]*.py"):
        assert importlib.machinery.PathFinder.find_spec(alias.stem, [str(ROOT)]) is None
        assert importlib.util.find_spec(f"stair.{alias.stem}") is not None
