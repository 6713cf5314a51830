"""Floats of 8 bits or fewer and integers of fewer, against `ml_dtypes`, ONNX and ONNX Runtime."""

import re
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest
from checks import ROOT, assert_same, matching, onnx_model, onnxruntime_outputs
from onnx import numpy_helper

import stair
from stair.dialects.core.dtypes import DType
from stair.frontends.operators.conversions import Rounding, saturating_cast, to_power_of_two
from stair.tools import cli, opt

NARROW = [dtype for dtype in DType if dtype.is_narrow]
ROUNDED = [dtype for dtype in NARROW if dtype is not DType.f8e8m0fnu]


def every_value(dtype):
    return np.arange(2**dtype.bits, dtype=np.uint8).view(dtype.numpy)


def hard_inputs():
    """Each type's values, the ties between them, and the floats on both sides of those."""
    values = [np.unique(np.abs(every_value(dtype).astype("f4"))) for dtype in ROUNDED]
    ties = [each[1:] / 2 + each[:-1] / 2 for each in values]
    ends = np.array([464, 248, 61440, 1e-30, 1e9, np.inf, np.nan], "f4")
    points = np.unique(np.concatenate([*values, *ties, ends]))
    near = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf)])
    near = near[~(near < 1e-38) | (near == 0)]  # a shader may flush subnormal numbers
    return np.concatenate([near, -near])


def assert_identical(got, want, name=""):
    """Zeros keep their signs, but a NaN need not."""
    assert got.dtype == want.dtype, name
    a, b = got.astype("f4"), want.astype("f4")
    np.testing.assert_array_equal(a, b, name)
    np.testing.assert_array_equal(np.signbit(a[a == 0]), np.signbit(b[b == 0]), name)


def assert_casts_are_right(target):
    graph, x = stair.GraphBuilder(), hard_inputs()
    floats, feeds, outputs, wanted = graph.input("x", ["n"]), {"x": x}, {}, {}
    for dtype in NARROW:
        feeds[dtype.name] = values = every_value(dtype)[dtype is DType.f8e8m0fnu :]
        outputs[f"from {dtype.name}"] = graph.input(dtype.name, values.shape, dtype).cast("f4")
        wanted[f"from {dtype.name}"] = values.astype("f4")
    for dtype in ROUNDED:
        outputs[f"to {dtype.name}"] = floats.cast(dtype)
        known = x if dtype.bits == 8 else np.where(np.isnan(x), 0, x)
        if not dtype.is_real:
            known = known.astype("f8").clip(-(2**31), 2**31 - 1).astype("i4")
        with np.errstate(all="ignore"):
            wanted[f"to {dtype.name}"] = known.astype(dtype.numpy)
    module = graph.build(outputs)
    got = stair.compile(module, target).run(feeds) if target else stair.interpret(module, feeds)
    for name, want in wanted.items():
        assert_identical(got[name], want, name)


@pytest.mark.parametrize(
    "target", ["cpu", pytest.param("opencl", marks=pytest.mark.slow)], indirect=True
)
def test_casts(target):
    assert_casts_are_right(target)


@pytest.mark.slow
def test_casts_on_the_web(web_target):
    assert_casts_are_right(web_target)


def test_casts_in_the_interpreter():
    assert_casts_are_right(None)


def test_saturation():
    graph, x = stair.GraphBuilder(), np.array([1e9, -np.inf, np.nan, 1.25], "f4")
    floats = graph.input("x", [4])
    module = graph.build({t.name: saturating_cast(floats, t) for t in (DType.f8e5m2, DType.i4)})
    got = stair.interpret(module, {"x": x})
    np.testing.assert_array_equal(got["f8e5m2"].astype("f4"), [57344, -57344, np.nan, 1.25])
    assert got["i4"].tolist() == [7, -8, 0, 1]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_powers_of_two(dtype):
    inside = [2.0**-127, 1.2 * 2**-127, 1.5 * 2**-127, 0.124, 0.75, 1, 1.49, 1.5, 2.0**127]
    x = np.array([*inside, 0, 2.0**-130, 1.1 * 2**127, np.inf, np.nan], dtype)
    graph = stair.GraphBuilder()
    floats = graph.input("x", x.shape, dtype)
    outputs = {str(mode): to_power_of_two(floats, mode) for mode in Rounding}
    outputs["strict"] = to_power_of_two(floats, Rounding.NEAREST, saturate=False)
    got = stair.compile(graph.build(outputs)).run({"x": x})
    for mode in map(str, Rounding):
        want = numpy_helper.to_float8e8m0(x, True, mode).view("u1")
        want[-2] = 254  # ONNX's specification saturates infinity, but its helper doesn't
        assert got[mode].view("u1").tolist() == want.tolist()
    assert got["strict"].view("u1").tolist() == [*got["nearest"].view("u1")[:-5], *[255] * 5]
    assert got["up"].astype("f8")[0] == stair.compile(widening(DType.f8e8m0fnu))(got["up"])[0]


def widening(dtype):
    graph = stair.GraphBuilder()
    return graph.build(graph.input("x", ["n"], dtype).cast("f4"))


def test_nothing_computes_in_a_narrow_type():
    x = stair.GraphBuilder().input("x", [3], ml_dtypes.int4)
    for compute in (lambda: x + x, x.sum, lambda: x @ x):
        with pytest.raises(stair.UnsupportedError, match="i4"):
            compute()
    with pytest.raises(stair.UnsupportedError, match=matching("f8e8m0fnu", "rounding mode")):
        x.cast(DType.f8e8m0fnu)
    with pytest.raises(stair.Error, match="8 is not a value of i4"):
        DType.i4.array([7, 8])


def moving():
    """Large and small narrow weights, which stay narrow, and are moved beside an input."""
    graph, outputs, feeds = stair.GraphBuilder(), {}, {"rows": np.array([40, 3, 15, -1])}
    rows = graph.input("rows", [4], "i8")
    for dtype in (DType.i4, DType.f8e5m2, DType.f4e2m1fn):
        table = np.resize(every_value(dtype)[::-1], 48)
        feeds[dtype.name] = table[4:7]
        parts = graph.constant(table).gather(rows), graph.constant(table[7:12])
        joined = graph.concat([*parts, graph.input(dtype.name, [3], dtype)])
        outputs[f"{dtype.name}s"] = joined.pad([1], [0], -2)
    return graph.build(outputs), feeds


def assert_moves(run):
    module, feeds = moving()
    got = run(feeds)
    for name, want in stair.interpret(module, feeds).items():
        assert_identical(got[name], want, name)
    assert got["i4s"].tolist() == [-2, 7, -4, 0, 0, -8, 7, 6, 5, 4, -5, -6, -7]


def test_saved_models_carry_them(tmp_path):
    stair.compile(moving()[0]).save(tmp_path / "m.stair")
    assert_moves(stair.load(tmp_path / "m.stair").run)


def test_text_carries_them(tmp_path):
    weights = {"large": integers(DType.i4, 40), "small": every_value(DType.f8e5m2)[120:129]}
    text = "() => (int4[40] a, float8e5m2[9] b) { a = Transpose(large) b = Identity(small) }"
    source, path = tmp_path / "m.onnx", tmp_path / "m.mlir"
    onnx.save(onnx_model(text, 21, **weights), source)
    opt.main([str(source), "-p", "set-target,to-kernels", "-o", str(path)])
    for got, want in zip(stair.compile(path)(), weights.values(), strict=True):
        assert_identical(got, want)


@pytest.mark.slow
def test_the_c_export_carries_them(program, lld, tmp_path):
    module, feeds = moving()
    stair.compile(module).save(tmp_path / "m.stair")
    cli.main(["export", str(tmp_path / "m.stair"), "-o", str(folder := tmp_path / "c")])
    build = [program("cc", "gcc"), "main.c", "model.o", "-lm", "-lpthread"]
    subprocess.run(build, cwd=folder, check=True)
    dtypes = {name: x.dtype for name, x in stair.interpret(module, feeds).items()}

    def run(feeds):
        for name, array in feeds.items():
            (folder / name).write_bytes(array.tobytes())
        subprocess.run(["./a.out", "model.weights", *feeds, *dtypes], cwd=folder, check=True)
        return {name: np.fromfile(folder / name, "u1").view(t) for name, t in dtypes.items()}

    assert_moves(run)


def test_the_web_module_knows_every_type():
    listed = re.findall(r'(\w+): \["(\w+)"', (ROOT / "targets/exports/web/tensors.mjs").read_text())
    assert dict(listed) == {dtype.name: dtype.value for dtype in DType}


@pytest.mark.slow
def test_web_targets_move_them(web_target):
    assert_moves(stair.compile(moving()[0], web_target).run)


def integers(dtype, *shape):
    values = np.random.default_rng(shape).integers(dtype.lowest, dtype.highest + 1, shape)
    return values.astype(dtype.numpy)


def test_packed_weights_in_an_external_file(tmp_path):
    """An odd number of them, so that the last byte is half full."""
    model = onnx_model(
        """(float[2,35] x) => (float[2,3] y) {
        w = DequantizeLinear<axis=0, block_size=16>(q, s, z) y = MatMul(x, w) }""",
        21,
        q=integers(DType.i4, 35, 3),
        s=(3, 3),
        z=integers(DType.i4, 3, 3),
    )
    feeds = {"x": np.linspace(-1, 1, 70, dtype="f4").reshape(2, 35)}
    want = onnxruntime_outputs(model, feeds)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert_same(stair.compile(tmp_path / "m.onnx").run(feeds), want)


@pytest.mark.parametrize(
    ("data", "scale", "zero_point", "attributes"),
    [
        (integers(DType.i4, 5, 40), (5, 3), integers(DType.i4, 5, 3), "block_size=16"),
        (integers(DType.u4, 40, 5), (3, 5), None, "block_size=16, quantize_axis=0"),
        (integers(DType.i4, 40, 5), (3, 5), None, "block_size=16, quantize_axis=0, gather_axis=1"),
        (every_value(DType.f8e4m3fn)[:120].reshape(5, 24), (1, 1), None, "block_size=0"),
    ],
)
def test_gathering_blocks(data, scale, zero_point, attributes):
    weights = {"q": data, "s": scale} | ({} if zero_point is None else {"z": zero_point})
    inputs = ", ".join(["q", "rows", *list(weights)[1:]])
    body = f"y = com.microsoft.GatherBlockQuantized<{attributes}>({inputs})"
    model = onnx_model(f"(int32[n,2] rows) => (float[a,b,c] y) {{ {body} }}", 21, **weights)
    model.opset_import.add(domain="com.microsoft", version=1)
    feeds = {"rows": np.array([[4, 0], [-1, 17], [99, -99]], "i4")}
    assert_same(stair.compile(model).run(feeds), onnxruntime_outputs(model, feeds))
