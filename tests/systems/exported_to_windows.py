"""What Linux exports for Windows, built with MinGW and run under Wine. `windows.sh` runs this."""

import subprocess

import numpy as np
import pytest
from checks import assert_same, feeds_for
from networks import small_network, winding_network

import stair
from stair.tools import cli


@pytest.mark.parametrize("network", [small_network, winding_network])
@pytest.mark.parametrize("code", ["model.obj -Wl,--defsym,__chkstk=___chkstk_ms", "model.dll"])
def test_the_example(program, network, code, tmp_path):
    module = stair.read(network())
    stair.compile(module, "cpu:x86-64-v2-windows").save(tmp_path / "m.stair")
    cli.main(["export", str(tmp_path / "m.stair"), "-o", str(tmp_path)])
    compiler = program("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32")
    options = ["-Wall", "-Werror", "main.c", *code.split()]
    subprocess.run([compiler, *options], cwd=tmp_path, check=True)

    feeds = feeds_for(module, n=5, k=4)
    expected = stair.interpret(module, feeds)
    for name, array in feeds.items():
        array.tofile(tmp_path / name)
    weights = (tmp_path / "model.weights").rename(tmp_path / "poids é")  # argv is not UTF-8 there
    command = [program("wine", "wine"), "a.exe", weights.name, *feeds, *expected]
    subprocess.run(command, cwd=tmp_path, check=True)
    got = {n: np.fromfile(tmp_path / n, x.dtype).reshape(x.shape) for n, x in expected.items()}
    assert_same(got, expected)
