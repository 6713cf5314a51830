"""Packages that embed ONNX Runtime give the same results on Stair: `make test-embedders`."""

import os
import pickle
import subprocess
import sys

import embedders
import numpy as np
import pytest

TOLERANCES = {
    "magika": 1e-4,
    "rapidocr": 1e-4,
    "fastembed": 1e-5,
    "faster_whisper": 1e-5,
    "piper": 1e-3,
}
"""Absolute, since no result is larger than 1."""


@pytest.mark.parametrize("package", TOLERANCES)
def test_a_package_runs_unchanged(package, tmp_path):
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

    def results(engine):
        command = [sys.executable, embedders.__file__, engine, package, engine]
        subprocess.run(command, check=True, cwd=tmp_path, env=environment)
        return pickle.loads((tmp_path / engine).read_bytes())

    (*got, numbers), (*want, expected) = results("stair.onnxruntime"), results("onnxruntime")
    assert got == want and got[0], "the package must have made a session"
    np.testing.assert_allclose(numbers, expected, rtol=0, atol=TOLERANCES[package])
    print(f"{package}: the largest difference is {abs(numbers - expected).max():.1e}")
