"""The irregular ops, on the paths for short and for long rows."""

import numpy as np
import pytest
from checks import (
    assert_same,
    count,
    feeds_for,
    lowered,
    onnx_model,
    onnxruntime_outputs,
    parse,
    up_to,
)

import stair

SMALL = "shared_row_elements=64,max_row_parts=3,max_row_tasks=4,max_rank_sort_elements=20"
"""With these costs, short rows take every path."""
TARGETS = [
    "cpu",
    *(pytest.param(t, marks=pytest.mark.slow) for t in ("opencl", "opencl-gpu", "wasm", "webgpu")),
]
random = np.random.default_rng(0)


@pytest.fixture(params=TARGETS)
def anywhere(request):
    needs = {"wasm": "lld", "webgpu": "vulkan"}
    if request.param != "cpu":
        request.getfixturevalue(needs.get(request.param, "opencl"))
    return request.param


def assert_right(source, feeds, target="cpu", *, same_zeros=True):
    module = stair.read(source)
    first = stair.Pipeline.parse(f'set-target{{target="{target}" costs="{SMALL}"}}')
    model = stair.compile(module, pipeline=first + stair.pipeline(target)[1:], threads=2)
    for each in feeds:
        got, want = model.run(each), stair.interpret(module, each)
        assert_same(got, want)
        for name, array in want.items() if same_zeros else ():
            np.testing.assert_array_equal(
                np.signbit(got[name])[array == 0], np.signbit(array)[array == 0]
            )


def rows_of(length, dtype=np.float32):
    """Random, rising, falling, equal, with many ties, and with the ends of the type's range."""
    plain = random.standard_normal(length) * 50
    if np.dtype(dtype).kind == "f":
        odd = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45], dtype)
    else:
        odd = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
        plain = plain.astype(np.int64)
    rows = [plain, np.sort(plain), -np.sort(plain), plain * 0, plain // 40]
    return np.stack([*(row.astype(dtype) for row in rows), random.choice(odd, length)])


def top_k(type, largest):
    body = f"y, i = TopK<largest={largest}>(x, k)"
    return onnx_model(f"({type}[b,n] x, int64[1] k) => ({type}[] y, int64[] i) {{ {body} }}")


SELECTIONS = [
    (0, 0),
    (5, 0),
    (5, 5),
    (19, 2),
    (100, 3),
    (100, 25),
    (100, 90),
    (300, 300),
    (300, 80),
    (1001, 1),
    (1001, 4),
    (1001, 50),
]


def test_top_k(anywhere):
    feeds = [{"x": rows_of(n), "k": np.array([k])} for n, k in SELECTIONS]
    assert_right(top_k("float", 1), feeds, anywhere)


@pytest.mark.parametrize(
    ("type", "largest"),
    [
        ("int64", 0),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("double", 1),
                ("uint8", 1),
                ("int16", 0),
                ("uint32", 0),
                ("uint64", 1),
                ("int32", 1),
            ]
        ),
    ],
)
def test_top_k_of_other_types(type, largest):
    feeds = [{"x": rows_of(n, type), "k": np.array([k])} for n, k in SELECTIONS]
    assert_right(top_k(type, largest), feeds)


def test_the_order_of_nan_and_of_ties():
    x = np.array([[0.0, np.inf, -0.0, np.nan, 1, 0.0, np.nan]], np.float32)
    for largest, order in [(1, [3, 6, 1, 4, 0, 2, 5]), (0, [0, 2, 5, 4, 1, 3, 6])]:
        result = stair.interpret(stair.read(top_k("float", largest)), {"x": x, "k": np.array([7])})
        assert result["i"].tolist() == [order]


def test_unique_rows(anywhere):
    outputs = "int64[] y, int64[] first, int64[] inverse, int64[] counts"
    body = "y, first, inverse, counts = Unique<axis=0, sorted=0>(x)"
    shapes = [(0, 2), (7, 1), (50, 3), (200, 2), (6, 9), (90, 6)]
    feeds = [{"x": random.choice([-(2**40), -1, 0, 300], shape)} for shape in shapes]
    assert_right(onnx_model(f"(int64[n,w] x) => ({outputs}) {{ {body} }}"), feeds, anywhere)


def test_nonzero(anywhere):
    cases = [
        ((0, 3), 1),
        ((3, 5), 0),
        ((3, 5), 0.5),
        ((8, 32), 1),
        ((31, 37), 0.02),
        ((13, 15), 0.5),
    ]
    feeds = [{"x": random.random(shape) < share} for shape, share in cases]
    assert_right(onnx_model("(bool[a,b] x) => (int64[] y) { y = NonZero(x) }"), feeds, anywhere)


def test_a_later_run_leaves_a_large_output_alone():
    model = stair.compile(onnx_model("(bool[n] x) => (int64[] y) { y = NonZero(x) }"))
    masks = random.random((3, 70000)) < 0.5
    for found, mask in zip([model(mask) for mask in masks], masks, strict=True):
        np.testing.assert_array_equal(found, np.nonzero(mask))


def test_compaction_with_more_or_less_room():
    source = parse("""stair.main(%m: bool[?n]) inputs ["m"] outputs ["y"] {
      %y = graph.compact %m : i64[5]
      stair.return %y
    }""")
    assert_right(source, [{"m": np.arange(200) % step == 1} for step in (2, 90, 1)])


def suppression(center=0, threshold=", least"):
    inputs = "float[b,n,4] boxes, float[b,c,n] scores, int64[1] most, float[1] overlap"
    body = (
        f"y = NonMaxSuppression<center_point_box={center}>(boxes, scores, most, overlap{threshold})"
    )
    return onnx_model(
        f"({inputs}{', float[1] least' * bool(threshold)}) => (int64[] y) {{ {body} }}"
    )


def detections(count, most, overlap, *least):
    corners = random.random((2, count, 2), np.float32) * 40
    boxes = np.concatenate([corners, corners + random.normal(0, 20, corners.shape)], 2)
    scores = random.integers(0, 300, (2, 3, count)) / 300
    feeds = {
        "boxes": boxes,
        "scores": scores,
        "overlap": [overlap],
        **({"least": least} if least else {}),
    }
    return {name: np.asarray(x, np.float32) for name, x in feeds.items()} | {
        "most": np.array([most])
    }


def test_suppression(anywhere):
    cases = [
        (0, 5, 0.5, 0),
        (9, 0, 0.5, 0),
        (40, 2**62, 0.3, 0.5),
        (300, 5, 0.5, 0.1),
        (300, 20, 0, 0.1),
        (700, 3, 0.2, 0.99),
        (50, 9, 0.5, 2),
    ]
    feeds = [detections(*case) for case in cases]
    assert_right(suppression(), feeds, anywhere)
    want = onnxruntime_outputs(suppression(), feeds[4])
    assert_same(stair.interpret(stair.read(suppression()), feeds[4]), want)


def test_suppression_with_nan_and_no_threshold():
    feeds = detections(200, 150, 0.4)
    for name, odd in [("boxes", [np.nan, np.inf, 0]), ("scores", [np.nan, -np.inf, -0.0])]:
        feeds[name].flat[::11] = random.choice(odd, feeds[name].flat[::11].size)
    assert_right(suppression(center=1, threshold=""), [feeds])


def test_a_scan_on_threads_gives_each_zero_its_sign():
    source = onnx_model("(float[a,n,w] x) => (float[] y) { y = CumSum(x, one) }", one=np.array(1))
    x = np.full((3, 1100, 1), -0.0, "f4")
    x[1, 0], x[2, :2, 0] = 0, (1, -1)
    assert_right(source, [{"x": x}])


def test_scans(anywhere):
    source = onnx_model("(float[a,n,w] x) => (float[] y) { y = CumSum(x, one) }", one=np.array(1))
    shapes = [(2, 0, 1), (9, 3, 1), (1, 1100, 1), (2, 300, 3), (1, 5, 270)]
    shapes += [(1, 70000, 1)] * (anywhere != "webgpu")  # Mesa's software driver ends long loops
    feeds = [{"x": random.integers(-3, 4, shape) * np.float32(-1)} for shape in shapes]
    assert_right(source, [{"x": each["x"].astype(np.float32)} for each in feeds], anywhere)


@pytest.mark.parametrize(("inverse", "parts"), [(0, 1), pytest.param(1, 2, marks=pytest.mark.slow)])
def test_a_fourier_transform_of_any_length(anywhere, inverse, parts):
    body = f"y = DFT<inverse={inverse}>(x)"
    source = onnx_model(f"(float[b,n,{parts}] x) => (float[] y) {{ {body} }}", 17)
    shapes = [(2, 1), (0, 200), (3, 128), (6, 129), (5, 256), (1, 1009)]
    feeds = [{"x": random.standard_normal((*shape, parts), np.float32)} for shape in shapes]
    assert_right(source, feeds, anywhere, same_zeros=False)  # a sum's sign depends on its order
    for each in feeds[2:]:
        assert_is_the_spectrum(stair.interpret(stair.read(source), each)["y"], each["x"], inverse)


def assert_is_the_spectrum(got, x, inverse=False):
    want = (np.fft.ifft if inverse else np.fft.fft)(x @ np.array([1, 1j])[: x.shape[-1]])
    want = want[..., : got.shape[-2]]
    assert np.linalg.norm(got @ [1, 1j] - want) < 4e-7 * np.linalg.norm(want)


@pytest.mark.parametrize("length", [400, 6 * 131])
def test_a_fourier_transform_of_a_known_length(length):
    source = onnx_model(f"(float[3,{length},1] x) => (float[] y) {{ y = DFT<onesided=1>(x) }}", 17)
    x = random.standard_normal((3, length, 1), np.float32)
    spectrum = stair.compile(source)(x)
    assert spectrum.shape == (3, length // 2 + 1, 2)
    assert_is_the_spectrum(spectrum, x)


def test_a_fourier_transform_without_working_memory():
    module = parse("""stair.main(%x: f32[3, 2, 13]) inputs ["x"] outputs ["y"] {
      %y = graph.dft %x sign 1 : f32[3, 2, 13]
      stair.return %y
    }""")
    sums, feeds = lowered(module, up_to("decompose", stair.pipeline("webgl"))), feeds_for(module)
    assert count(sums, "stair.call") == 0
    assert_same(stair.interpret(sums, feeds), stair.interpret(module, feeds))


def test_gathering_fewer_elements_than_there_are():
    body = "y = GatherElements<axis=1>(x, i)"
    source = onnx_model(f"(float[a,b,c] x, int64[d,e,f] i) => (float[] y) {{ {body} }}")
    model, x = stair.compile(source), random.standard_normal((3, 5, 12), np.float32)
    indices = random.integers(-5, 5, (2, 7, 11))
    np.testing.assert_array_equal(model(x, indices), np.take_along_axis(x[:2, :, :11], indices, 1))
    for wrong, words in [(indices + 1, "out of range"), (indices.repeat(2, 0), "can't be larger")]:
        with pytest.raises(stair.Error, match=words):
            model(x, wrong)


@pytest.mark.parametrize(
    ("options", "windows"),
    [("strides=[2,3], pads=[1,0,2,1]", 5 * 3), ("strides=[2,4], dilations=[3,1]", 2 * 2)],
)
def test_columns_to_an_image(options, windows):
    graph = f"(float[2,24,{windows}] x) => (float[] y) {{ y = Col2Im<{options}>(x, image, block) }}"
    source = onnx_model(graph, image=np.array([9, 10]), block=np.array([3, 4]))
    feeds = feeds_for(stair.read(source))
    assert_same(stair.compile(source).run(feeds), onnxruntime_outputs(source, feeds))


def test_sampling_with_many_channels():
    """It copies the channels to the innermost place only if there are enough points."""
    graph = "(float[2,9,6,7] x, float[2,a,b,2] g) => (float[] y) { y = GridSample(x, g) }"
    source, x = onnx_model(graph), random.standard_normal((2, 9, 6, 7), np.float32)
    model = stair.compile(source)
    for points in (2, 5):
        feeds = {"x": x, "g": random.standard_normal((2, points, points, 2), np.float32)}
        assert_same(model.run(feeds), onnxruntime_outputs(source, feeds))


def test_regions_of_very_different_sizes():
    body = "y = RoiAlign<output_height=2, output_width=3>(x, r, i)"
    source = onnx_model(
        f"(float[2,3,20,20] x, float[4,4] r, int64[4] i) => (float[] y) {{ {body} }}"
    )
    regions = np.array([[0, 0, 20, 20], [3, 4, 3.5, 9], [-6, 15, 7, 31], [5, 5, 5, 5]], np.float32)
    x = random.standard_normal((2, 3, 20, 20), np.float32)
    feeds = {"x": x, "r": regions, "i": np.array([1, 0, 1, 0])}
    assert_same(stair.compile(source).run(feeds), onnxruntime_outputs(source, feeds))


def test_an_unproved_access_in_a_kernel_that_is_called_on_tensors():
    model = stair.compile(
        parse("""
    stair.kernel @fill(%count: buffer i64[], %y: buffer i64[?n]) {
      %n = loop.load %count[] : i64
      loop.let %n over [last: 9] { loop.for [i: last + 1] { loop.store %n, %y[i] } }
      stair.return
    }
    stair.main(%count: i64[], %like: f32[?n]) inputs ["count", "like"] outputs ["y"] {
      %y = stair.call @fill(%count) : i64[?n]
      stair.return %y
    }""")
    )
    with pytest.raises(stair.Error, match="out of bounds"):
        model(np.array(3), np.zeros(3, "f4"))
    assert model(np.array(2), np.zeros(3, "f4")).tolist() == [2, 2, 2]


def test_the_interpreter_runs_the_loops():
    module, feeds = stair.read(top_k("float", 1)), {"x": rows_of(150)[4:], "k": np.array([3])}
    loops = parse(str(lowered(module, up_to("vectorize"))))
    assert_same(stair.interpret(loops, feeds), stair.interpret(module, feeds))
