"""The tensors of a large ONNX file stay in it until they are needed."""

import numpy as np
import onnx
import pytest
from checks import onnx_model

import stair
from stair.frontends.onnx.importer import OnnxModel

GRAPH = "(float[1,2048] x) => (float[1,2100] y) { p = MatMul(x, w)  y = Add(p, b) }"
X = np.eye(1, 2048, 7, "f4")


def write(path, factor):
    weights = np.arange(2048 * 2100, dtype="f4").reshape(2048, 2100) % 1000 * factor
    onnx.save(onnx_model(GRAPH, w=weights, b=np.ones(2100, "f4")), path)
    return weights[7:8] + 1


def test_they_are_not_parsed_and_give_the_same_result(tmp_path):
    expected = write(path := tmp_path / "большой model.onnx", 1)
    assert OnnxModel.of(path).proto.ByteSize() < 20_000
    assert np.array_equal(stair.compile(path)(X), expected)
    expected = write(path, 2)
    assert np.array_equal(stair.compile(path)(X), expected)


def test_a_module_outlives_its_file(tmp_path):
    expected = write(path := tmp_path / "m.onnx", 1)
    module = stair.read(path)
    write(path, 2)
    assert np.array_equal(stair.compile(module)(X), expected)


def test_a_file_that_is_cut_short(tmp_path):
    write(path := tmp_path / "m.onnx", 1)
    path.write_bytes(path.read_bytes()[:-100_000])
    with pytest.raises(stair.Error, match="cut short"):
        stair.compile(path)
