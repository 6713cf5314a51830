"""Published networks, against ONNX Runtime."""

import runpy

import numpy as np
import onnx
import pytest
from checks import ROOT, feeds_for, onnxruntime_outputs

import stair
from stair.tools.bench.models import light_networks, with_random_weights


@pytest.mark.parametrize("name", ["light_squeezenet", "light_shufflenet", "light_inception_v1"])
@pytest.mark.sweep(4)
def test_light_network(name):
    model = with_random_weights(onnx.load(light_networks()[name]))
    feeds = feeds_for(module := stair.read(model))
    (got,), (want,) = (
        stair.compile(module).run(feeds).values(),
        onnxruntime_outputs(model, feeds).values(),
    )
    np.testing.assert_allclose(got, want, 1e-4, 1e-5 * want.max())


def test_sentences_are_ranked_by_meaning(capsys):
    runpy.run_path(ROOT / "examples/sentence_similarity.py")["main"]([])
    first, second, *_ = capsys.readouterr().out.splitlines()
    assert "kitten" in first and float(first.split()[0]) > 0.5 > float(second.split()[0])
