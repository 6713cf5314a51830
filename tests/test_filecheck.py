"""Runs each `// RUN: stair-opt ARGUMENTS | filecheck` line of the files in filecheck/.

As with lit, `not stair-opt` expects a failure, and `2>&1` checks standard error too.
"""

import contextlib
import io
import re
import shlex
from pathlib import Path

import pytest
from filecheck import main as filecheck

from stair.pipelines.registry import UNIVERSE
from stair.tools import opt

FOLDER = Path(__file__).with_name("filecheck")
FILES = sorted(FOLDER.rglob("*.mlir"))


def output_of(arguments, fails):
    output = io.StringIO()
    errors = output if "2>&1" in arguments else io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            status = opt.main([each for each in arguments if each != "2>&1"])
        except SystemExit as exit:
            print(status := exit.code, file=errors)
    assert bool(status) == fails, status
    return output.getvalue()


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(FOLDER)))
def test_file(path, tmp_path):
    runs = re.findall(r"// RUN: (not )?stair-opt (.*) \| filecheck (.*)", path.read_text())
    assert runs
    for fails, *run in runs:
        first, second = ([str(path) if w == "%s" else w for w in shlex.split(part)] for part in run)
        (output := tmp_path / "output").write_text(output_of(first, bool(fails)), "utf-8")
        with pytest.raises(SystemExit) as ended:
            filecheck.main(["filecheck", *second, "--input-file", str(output)])
        assert ended.value.code == 0


def test_every_pass_has_a_file():
    assert UNIVERSE.all_passes.keys() <= {path.stem for path in FILES}
