"""Installed copies work away from the checkout. Dependencies come from the running environment."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from checks import ROOT

MODEL = """stair.main(%x: f32[99999]) inputs ["x"] outputs ["y"] {
  %y = graph.elementwise gelu %x : f32[99999]
  stair.return %y }"""

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs the package git")


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
@pytest.mark.sweep(2)
def test_an_installed_copy_and_a_plugin(tmp_path, way):
    source, site = tmp_path / "any-name", tmp_path / "site"
    ignored = shutil.ignore_patterns(".*", "build", "__pycache__", "*.egg-info", "tests")
    shutil.copytree(ROOT, source, ignore=ignored)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "Test"]):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", site, package, source / "examples/plugin")
    shutil.rmtree(source)

    # -S keeps the editable install's import hook out, so that only this copy can be found.
    paths = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": paths}}
    (tmp_path / "m.mlir").write_text(MODEL)
    stair, opt = ([sys.executable, "-S", site / "bin" / name] for name in ("stair", "stair-opt"))
    assert "output y: float32[99999]" in run(*stair, "run", "m.mlir", "--threads", "2", **options)
    assert "gelu_tanh" in run(*opt, "-p", "approximate-gelu", input=MODEL, **options)
