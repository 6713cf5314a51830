"""What the tests share: made-up inputs, comparisons, and models from text."""

import itertools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import stair
from stair.dialects.modules import context, verify
from stair.dialects.program import main_of
from stair.frontends.text import parse_text
from stair.tools.bench.engines import import_peer

ROOT = Path(__file__).parents[2]
HOSTILE = "a\"b\n*/</script>${x}\\ ??/ 'é"
"""A name that would end a string, a comment or a script."""


def parse(text):
    module = parse_text(context(), text.encode(), "test.mlir", Path())
    verify(module)
    return module


def lowered(module, passes):
    """A verified copy of the module after the passes, given as a pipeline or as its text."""
    module = stair.read(module)
    (stair.Pipeline.parse(passes) if isinstance(passes, str) else passes).apply(context(), module)
    verify(module)
    return module


def up_to(name, pipeline=None):
    """A pipeline as far as a pass, and including it."""
    pipeline = pipeline or stair.pipeline()
    return pipeline[: [each.name for each in pipeline].index(name) + 1]


def count(module, name):
    return sum(op.name == name for op in module.walk())


def feeds_for(module, seed=0, **sizes):
    random = np.random.default_rng(seed)
    feeds = {}
    for spec in main_of(module).signature().inputs:
        shape = [sizes[dim] if isinstance(dim, str) else dim for dim in spec.shape]
        if spec.element.is_float:
            values = random.standard_normal(shape)
        else:
            values = random.integers(0, 2 if spec.dtype == bool else 5, shape)
        feeds[spec.name] = np.asarray(values).astype(spec.dtype)
    return feeds


def assert_same(got, want):
    """Floats agree to 1e-5 of the largest finite value; all else is exact."""
    assert list(got) == list(want)
    for name, expected in want.items():
        assert (got[name].dtype, got[name].shape) == (expected.dtype, expected.shape), name
        if expected.dtype.kind != "f":
            np.testing.assert_array_equal(got[name], expected, name)
            continue
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(got[name], expected, 0, 1e-5 * largest + 1e-7, err_msg=name)


def assert_compiles_right(module, *sizes, **options):
    """One compilation gives the interpreter's result at each of the sizes."""
    model = stair.compile(module, threads=2, **options)
    for each in sizes or [{}]:
        feeds = feeds_for(module, **each)
        assert_same(model.run(feeds), stair.interpret(module, feeds))
    return model


def assert_memory_is_linear(module):
    """In the sizes `m` and `n`, as they grow together."""
    main = main_of(lowered(module, stair.pipeline()))

    def memory(length):
        return (main.arena.data + main.scratch.data).evaluate({"?m": length, "?n": length})

    assert memory(100_000) < 11 * memory(10_000)


def onnx_model(graph, opset=18, **weights):
    """A model in ONNX's text syntax. A weight given as a shape gets seeded values."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> g {graph}')
    random = np.random.default_rng(1)
    for name, value in weights.items():
        array = random.standard_normal(value, np.float32) if isinstance(value, tuple) else value
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def onnxruntime_outputs(model, feeds):
    onnxruntime = import_peer("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    outputs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    return dict(zip((each.name for each in model.graph.output), outputs, strict=True))


def on_devices_in_turn(name, values):
    """Runs each value on `cpu` and on one form of OpenCL, whose driver is slow to build."""
    devices = itertools.cycle(["opencl", "opencl-gpu"])
    cases = [(target, value) for value in values for target in ("cpu", next(devices))]
    return pytest.mark.parametrize(("target", name), cases, indirect=["target"], ids=str)


def matching(*parts):
    """A pattern for an error that holds these words, in order."""
    return "(?s)" + ".*".join(map(re.escape, parts))
