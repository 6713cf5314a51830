import json
import re

import onnx
import pytest
from checks import onnx_model

import stair
from stair.tools import cli

MODEL = onnx_model(
    "(float[n,64] x) => (float[n,64] y) { [dense] p = MatMul(x, w)  [norm] y = Softmax(p) }",
    w=(64, 64),
)


@pytest.mark.parametrize(
    "target", ["cpu", "opencl", pytest.param("webgpu", marks=pytest.mark.slow)]
)
def test_table_json_and_trace(target, request, tmp_path, monkeypatch, capsys):
    if target != "cpu":
        request.getfixturevalue({"webgpu": "vulkan"}.get(target, target))
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "m.onnx")
    options = ["--shape", "x=30x64", "--seconds", "0.01", "--json", "p.json", "--trace", "t.json"]
    cli.main(["bench", "m.onnx", "--profile", "--target", target, *options])
    table = capsys.readouterr().out
    assert "roofs:" in table and "'dense'" in table and "'norm'" in table

    rows = {r["nodes"][0]: r for r in json.loads((tmp_path / "p.json").read_text())["kernels"]}
    assert sum(row["share"] for row in rows.values()) == pytest.approx(1)
    dense = rows["dense"]
    assert dense["bytes"] == 4 * (30 * 64 + 64 * 64 + 30 * 64)
    assert dense["gflops"] * dense["milliseconds"] * 1e6 == pytest.approx(2 * 30 * 64 * 64)
    if target == "cpu":
        assert dense["llvm_intensity"] > 1 and "FMA/access" in table
    first, second = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert (first["ph"], first["args"]["nodes"]) == ("X", ["dense"])
    assert first["ts"] + first["dur"] <= second["ts"] + 1e-3


def test_a_model_that_is_not_profiled_calls_nothing_back():
    code = stair.compile(MODEL, pipeline=stair.pipeline().without("parallelize")).source("llvm")
    assert re.findall(r"call void %(\w+)", code) == ["check"]  # which looks for Ctrl-C
