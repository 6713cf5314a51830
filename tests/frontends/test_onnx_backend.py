"""ONNX's own suite, through `stair.onnx_backend`.

A case passes at ONNX's own tolerances, or is in known_refusals.txt, or is one of the known failures
below. A listed case that starts to pass fails the test too, so that the lists only shrink.
"""

import functools
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from checks import onnx_model
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import stair

REFUSED = set(Path(__file__).with_name("known_refusals.txt").read_text().split())
SHARES = 24
RANDOM = re.compile(r"test_(bernoulli|training_dropout(?!_zero))")
KNOWN_FAILURES = re.compile(
    # These spell an operator out in steps, and expect more than those steps can keep:
    # log(1 + 3e-8) is 0 once the sum is rounded, and two float16 scores are two places off.
    r"test_logsoftmax_small_log_probability_float\d+_axis_.*_expanded(_ver18)?$"
    r"|test_attention_4d_causal_fp16_expanded"
    # These expect the rounding errors of NumPy's FFT, such as 2e-7 where the result is 0.
    r"|test_dft_inverse(_opset19)?$"
)


@functools.cache
def all_cases():
    with warnings.catch_warnings(action="ignore"):
        return sorted(load_model_tests(kind="node"), key=lambda case: case.name)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def compare(case, got, want):
    if want is None or isinstance(want, list):
        assert type(got) is type(want)
        for pair in zip(got or [], want or [], strict=True):
            compare(case, *pair)
        return
    want = np.asarray(as_array(want))
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if not RANDOM.match(case.name):  # what they expect is one library's stream of numbers
        Runner.assert_similar_outputs([want], [got], case.rtol, case.atol)
    if want.dtype.kind in "biu" and not RANDOM.match(case.name):
        np.testing.assert_array_equal(got, want)


def outcome(case, **options):
    try:
        prepared = stair.onnx_backend.prepare(case.model, threads=1, **options)
        for inputs, outputs in case.data_sets:
            for got, want in zip(prepared.run(list(map(as_array, inputs))), outputs, strict=True):
                compare(case, got, want)
    except stair.Error as error:
        return "passed" if case.name in REFUSED else f"refused: {error}"
    except AssertionError as error:
        return "passed" if KNOWN_FAILURES.match(case.name) else f"wrong: {error}"
    is_listed = case.name in REFUSED or KNOWN_FAILURES.match(case.name)
    return "no longer refused or wrong" if is_listed else "passed"


def faults(cases, **options):
    return {case.name: found for case in cases if (found := outcome(case, **options)) != "passed"}


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.sweep(24)
def test_suite(share):
    assert faults(all_cases()[share::SHARES]) == {}


@pytest.mark.parametrize(("device", "first"), [("opencl", 0), ("opencl-gpu", 20)])
def test_some_of_the_suite_on_opencl(opencl, device, first):
    assert faults(all_cases()[first::131], target=device) == {}


def test_the_refusals_are_cases():
    assert REFUSED - {case.name for case in all_cases()} == set()


def test_the_interface():
    backend, x = stair.onnx_backend, np.array([-1, 2], "f4")
    assert issubclass(backend.Backend, onnx.backend.base.Backend)
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    model = onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }")
    for inputs in (x, [x], {"x": x}):
        assert backend.run_model(model, inputs)["y"].tolist() == [0, 2]
    node = onnx.helper.make_node("Unsqueeze", ["x", "axes"], ["y"])
    assert backend.run_node(node, [x, np.array([0])])[0].tolist() == [[-1, 2]]
    with pytest.raises(stair.Error, match="2 inputs"):
        backend.run_model(model, [x, x])
