"""Packed blocks and n-grams, beyond the few cases of ONNX's suite."""

import numpy as np
import pytest
from checks import assert_same, matching, onnx_model, onnxruntime_outputs
from onnx.reference import ReferenceEvaluator

import stair
from stair.frontends.operators.ggml_blocks import FORMATS


def unpacking(name, shape):
    body = f'y = DequantizePacked<format="gguf:{name}", shape={shape}>(x)'
    return onnx_model(f"(uint8[n] x) => (float{shape} y) {{ {body} }}", 29)


@pytest.mark.parametrize("name", FORMATS)
def test_block_format(name):
    """Of random bytes, so some scales are not finite."""
    form = FORMATS[name]
    model = unpacking(name, [3, 2 * form.numbers])
    feeds = {"x": np.random.default_rng(0).integers(0, 256, 6 * form.size, np.uint8)}
    with np.errstate(all="ignore"):
        (want,) = ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(stair.interpret(stair.read(model), feeds)["y"], want)
    if name == "q5_k":
        assert_same(stair.compile(model).run(feeds), {"y": want})


def test_a_format_with_a_large_codebook_is_refused():
    with pytest.raises(stair.UnsupportedError, match=matching("'gguf:iq2_s'", "gguf:q4_0")):
        stair.read(unpacking("iq2_s", [256]))


@pytest.mark.parametrize(("mode", "least"), [("TFIDF", 1), ("IDF", 2)])
def test_ngrams(mode, least):
    model = onnx_model(f"""(int32[rows,n] x) => (float[rows,7] y) {{
        y = TfIdfVectorizer<mode="{mode}", min_gram_length={least}, max_gram_length=3,
            max_skip_count=1, ngram_counts=[0, 2, 8], ngram_indexes=[6, 0, 2, 1, 3, 5, 4],
            pool_int64s=[1, 900, 1, 2, 2, 2, 900, 1, 1, 2, 1, 2, 1, 900],
            weights=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]>(x) }}""")
    run = stair.compile(model).run
    for length in (1, 3, 80):
        feeds = {"x": np.random.default_rng(0).choice(np.array([1, 2, 7, 900], "i4"), (2, length))}
        assert_same(run(feeds), onnxruntime_outputs(model, feeds))
