"""Tensors of which only a part is read."""

import numpy as np
import pytest
from checks import assert_compiles_right, assert_same, feeds_for, lowered, onnx_model, up_to

import stair

CONSTANTS = {
    "w": (6, 6),
    "f": (4, 4, 3),
    "first": np.int64(0),
    "last": np.int64(-1),
    "two": np.int64([2]),
    "five": np.int64([5]),
    "one": np.int64([1]),
}
LAYERS = "a = MatMul(x, w)  b = Tanh(a)  c = Softmax(b)"

CASES = {
    "first token": (f"{LAYERS}  y = Gather<axis=1>(c, first)", True),
    "last token": (f"{LAYERS}  y = Gather<axis=1>(c, last)", True),
    "some tokens": (f"{LAYERS}  y = Slice(c, two, five, one)", True),
    "under a window": (
        """t = Transpose<perm=[2,0,1]>(x)  r = Tanh(t)  c = Conv<pads=[1,1]>(r, f)
        y = Gather<axis=2>(c, first)""",
        True,
    ),
    "a row for each iteration": (
        f"""{LAYERS}  s = Gather<axis=1>(x, first)
        y = Scan(s, c) <num_scan_inputs=1, scan_input_axes=[1],
            body=g (float[4,6] sum, float[4,6] row) => (float[4,6] z) {{ z = Add(sum, row) }}>""",
        False,
    ),
    "two parts": (
        f"{LAYERS}  i = Gather<axis=1>(c, first)  j = Gather<axis=1>(c, last)  y = Add(i, j)",
        False,
    ),
}


@pytest.mark.parametrize(("body", "shrinks"), CASES.values(), ids=CASES)
def test_shrinking_keeps_the_result(body, shrinks):
    module = stair.read(onnx_model(f"(float[4,n,6] x) => (float[] y) {{ {body} }}", **CONSTANTS))
    before, after = (lowered(module, up_to(name)) for name in ("decompose", "shrink-producers"))
    assert (str(before) != str(after)) == shrinks
    feeds = feeds_for(module, n=4)
    assert_same(stair.interpret(after, feeds), stair.interpret(module, feeds))
    assert_compiles_right(module, *({"n": n} for n in (1, 2, 3, 30)))


def test_the_last_row_of_an_image_of_any_height(target):
    graph = """(float[2,4,n,6] x) => (float[] y) {
        p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)
        c = Conv(p, w)  y = Gather<axis=2>(c, last) }"""
    module = stair.read(onnx_model(graph, w=(8, 4, 1, 1), last=np.int64(-1)))
    passes = stair.pipeline(target).without("assign-layouts")
    assert_compiles_right(module, {"n": 1}, {"n": 8}, pipeline=passes)


def test_a_token_that_does_not_exist_still_fails_the_run():
    graph = f"(float[4,n,6] x) => (float[] y) {{ {LAYERS}  y = Gather<axis=1>(c, third) }}"
    model = stair.compile(onnx_model(graph, w=(6, 6), third=np.int64(2)))
    with pytest.raises(stair.Error, match="out of range"):
        model(np.zeros((4, 2, 6), np.float32))
