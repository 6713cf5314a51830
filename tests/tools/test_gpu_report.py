import sys

import numpy as np
import pytest

import stair
from stair.targets.runtime.vendors import VENDORS
from stair.tools.bench.gpu_report import machine, race, report
from stair.tools.bench.gpu_report.networks import NETWORKS, Network, TorchLayers
from stair.tools.bench.gpu_report.report import Part


def python(code):
    return [sys.executable, "-u", "-c", code]


def test_a_part_that_crashes_or_hangs_costs_only_itself(tmp_path):
    parts = [
        Part("Crash", python("import os; print('so far'); os.write(2, b'why'); os._exit(6)")),
        Part("Hang", python("import time; time.sleep(600)")),
        Part("Good", python("print('Summary: fine')")),
    ]
    path = tmp_path / "r.md"
    assert not report.write_report(path, "On nothing.", parts, 4)
    text = path.read_text()
    rows = [line.split(" | ") for line in text.splitlines() if line.startswith("| ")][1:]
    assert [row[1] for row in rows] == ["**failed with 6**", "**ran out of time**", "passed"]
    assert rows[2][3] == "fine |" and "so far" in text and "why" in text


def test_without_a_gpu_it_says_so(opencl, monkeypatch):
    def absent(number):
        raise stair.Error("there is no driver")

    for family in VENDORS:
        monkeypatch.setitem(VENDORS, family, absent)
    target, is_gpu, description = machine.choose(None, None)
    assert target == "opencl-gpu" and "Not `cuda`: there is no driver" in description
    assert ("There is no GPU" in description) != is_gpu
    with pytest.raises(stair.Error, match="no device to report on"):
        machine.choose(None, "rocm")


def tiny(layers, ids):
    return layers.norm(layers.linear(layers.rows(layers.weight(30000, 8), ids), 8))


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_race_times_each_kernel_and_notices_a_wrong_output(opencl, is_wrong, monkeypatch, capsys):
    monkeypatch.setitem(NETWORKS, "tiny", Network(tiny, tokens=4))
    monkeypatch.setattr(race, "find_spec", lambda name: None)
    monkeypatch.setattr(race, "take_turns", lambda runners, *_: np.ones((1, len(runners))))
    if is_wrong:
        monkeypatch.setattr(race._Race, "expected", lambda self: ("ones", np.ones(8)))
    assert race.main(["tiny", "--target", "opencl-gpu"]) == is_wrong
    text = capsys.readouterr().out
    assert ("wrong output" in text) == is_wrong and "PyTorch is not installed" in text
    assert "Bank conflicts | µs" in text and "linear_8x8" in text


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_stair_and_pytorch_run_the_same_network(name):
    torch, network = pytest.importorskip("torch"), NETWORKS[name]
    x = network.example()
    expected = TorchLayers(torch, "cpu").run(network, torch.from_numpy(x)).numpy()
    error = np.abs(stair.compile(network.module())(x) - expected).max()
    assert expected.std() > 0.1 and error < 1e-4 * np.abs(expected).max()
