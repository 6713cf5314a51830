"""Hand-written kernels inside a model."""

import functools
import pickle
import runpy
import subprocess

import numpy as np
import onnx
import pytest
from checks import ROOT, assert_compiles_right, count, lowered, matching, parse, up_to

import stair
from stair.dialects.program import kernels_of
from stair.frontends.control import Iteration, branch, repeat
from stair.frontends.onnx import node
from stair.frontends.onnx.operators import OPERATORS
from stair.frontends.operators.gathering import nonzero
from stair.targets.exports.writing import export
from stair.targets.runtime.model import program_of
from stair.tools import cli

matmul = runpy.run_path(ROOT / "examples/kernels/matmul.py")["matmul"]
ramp_add = runpy.run_path(ROOT / "examples/kernels/ramp_add.py")["ramp_add"]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def differences(scale=1, scheduled=False):
    """y[i] = (x[i] - x[i - 1]) * scale"""
    k = stair.KernelBuilder()
    x = k.input("x", ["n"])
    y = k.compute("y", x.shape, lambda i: (x[i] - x.get(i - 1)) * scale)
    if scheduled:
        block, thread = y.schedule.split("i", 4)
        y.schedule.bind(block, "block.x")
        y.schedule.bind(thread, "thread.x")
    return k.build(y)


def running_sums():
    """It adds to its first output, and writes only one element of its second."""
    k = stair.LoopBuilder("running_sums")
    x = k.input("x", ["n"])
    sums, marks = k.output("sums", x.shape), k.output("marks", [2, 3], np.int32)
    with k.loop("i", x.shape[0], parallel=True) as i, k.loop("j", i + 1) as j:
        sums[i] += x[j]
    marks[1, 1] = 7
    return k.build()


def mixed(builder, x):
    """All three kinds of kernel, between layers."""
    first = builder.call_kernel(differences(2), x.relu())
    second = builder.call_kernel(differences(3, scheduled=True), first + 1)
    return builder.call_kernel(running_sums(), second)[0] * 0.5


def expected(x):
    return np.cumsum(np.diff(np.diff(np.maximum(x, 0), prepend=0) * 2 + 1, prepend=0) * 3) * 0.5


def mixed_model():
    builder = stair.GraphBuilder()
    return builder.build(mixed(builder, builder.input("x", ["length"])))


def assert_right(model, sizes=(0, 1, 37, 5)):
    for x in map(normal, sizes):
        np.testing.assert_allclose(model(x), expected(x), atol=1e-4)


def test_between_layers(target):
    assert_right(stair.compile(mixed_model(), target))


@pytest.mark.slow
def test_on_the_web(web_target):
    assert_right(stair.compile(mixed_model(), web_target))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cpu:aarch64", "cuda:sm_80", "rocm:gfx900"])
def test_for_other_machines(name):
    assert "running_sums" in stair.compile(mixed_model(), name).source("llvm")


@pytest.mark.slow
def test_under_oclgrind(oclgrind):
    assert_right(stair.compile(mixed_model(), "opencl:oclgrind"))
    assert oclgrind() == ""


def test_webgl_takes_definitions_and_refuses_loops():
    builder = stair.GraphBuilder()
    y = builder.call_kernel(differences(scheduled=True), builder.input("x", [8]))
    module = builder.build(builder.call_kernel(differences(), y))
    assert count(lowered(module, stair.pipeline("webgl")), "simt.launch") == 2
    with pytest.raises(stair.UnsupportedError, match=matching("running_sums", "fragment shader")):
        stair.compile(mixed_model(), "webgl")


@pytest.mark.slow
def test_exported_for_webgl(browser, lld, tmp_path):
    builder, x = stair.GraphBuilder(), normal(9)
    y = builder.call_kernel(differences(scheduled=True), builder.input("x", ["n"]).relu())
    model = stair.compile(builder.build(builder.call_kernel(differences(2), y)), "webgl")
    export([program_of(model)], tmp_path / "web")
    (got,) = browser.run(tmp_path / "web", "webgl", {"x": x})
    want = np.diff(np.diff(np.maximum(x, 0), prepend=0), prepend=0) * 2
    np.testing.assert_allclose(got["output"], want, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cpu", "opencl-gpu", "wasm", "webgpu"])
def test_outputs_of_any_type_and_size_are_cleared(name, opencl, lld, vulkan):
    k, types = stair.LoopBuilder(), ["bool", "uint8", "int16", "float16", "int64"]
    x = k.input("x", ["n"])
    with k.when(x.shape[0] > 0):
        for dtype in types:
            k.output(dtype, x.shape, dtype)[0] = x[0].cast(dtype)
    k.output("scalar", [])
    k.output("empty", [0, 2])
    builder = stair.GraphBuilder()
    outputs = builder.call_kernel(k.build(), builder.input("x", ["n"]))
    model = stair.compile(builder.build({f"y{n}": y for n, y in enumerate(outputs)}), name)
    for size in (1, 4, 1003):
        out = {f"y{n}": np.ones(size, dtype) for n, dtype in enumerate(types)}
        *rows, scalar, empty = model.run({"x": np.ones(size, "f4")}, out=out).values()
        assert [row.tolist() for row in rows] == [[1] + [0] * (size - 1)] * len(types)
        assert scalar == 0 and empty.shape == (0, 2)


@pytest.mark.slow
def test_between_convolutions_that_have_layouts(target):
    k = stair.KernelBuilder()
    x = k.input("x", ["n", "c", "h", "w"])
    y = k.compute("y", x.shape, lambda n, c, i, j: x.get(n, c - 1, i + 1, j))
    fused = k.build(y)
    y.schedule.parallel("c")
    builder, w = stair.GraphBuilder(), normal(32, 32, 3, 3) / 20
    z = builder.input("x", [1, 32, 14, 14])
    for kernel in (fused, k.build(y)):
        z = builder.call_kernel(kernel, z.conv(w, padding=1).relu())
    assert_compiles_right(builder.build(z.conv(w, padding=1)), target=target)


def test_the_interpreter_and_the_text_agree():
    module = parse(str(mixed_model()))
    assert_right(lambda x: stair.interpret(module, {"x": x})["output"])
    assert stair.check(module)


def test_a_definition_fuses_on_both_sides():
    k = stair.KernelBuilder()
    a, b = k.input("a", ["m", "depth"]), k.input("b", ["depth", "n"])
    scaled = k.build(k.compute("y", a.shape, lambda i, j: a[i, j] * b[j, 0]))
    product = k.build(k.einsum("c", "il,lj->ij", a, b))
    x, w = normal(5, 24), normal(24, 32)
    for kernel, before, want in [(scaled, abs, abs(x) * w[:, 0]), (product, lambda x: x, x @ w)]:
        builder = stair.GraphBuilder()
        y = builder.call_kernel(kernel, before(builder.input("x", [5, 24])), w)
        module = builder.build((y + 1).relu())
        assert count(lowered(module, up_to("outline-kernels")), "stair.call") == 1
        np.testing.assert_allclose(stair.compile(module)(x), np.maximum(want + 1, 0), atol=1e-5)


@pytest.mark.parametrize("for_gpu", [False, True])
@pytest.mark.sweep(3)
def test_a_schedule_stays(for_gpu, target):
    builder, kernel, w = stair.GraphBuilder(), matmul(for_gpu), normal(20, 20)
    text, x = str(kernel), builder.input("x", ["batch", 20])
    module = builder.build(builder.call_kernel(kernel, builder.call_kernel(kernel, x, w), w) + 1)
    assert str(kernel) == text
    (own,) = kernels_of(kernel).values()
    kernels = kernels_of(lowered(module, up_to("select-schedules", stair.pipeline(target))))
    assert [each.schedule for each in kernels.values()].count(own.schedule) == 1
    x = normal(7, 20)
    np.testing.assert_allclose(stair.compile(module, target)(x), x @ w @ w + 1, atol=1e-4)


def test_outputs_of_loops_start_as_zeros_in_every_run(target):
    builder = stair.GraphBuilder()
    sums, marks = builder.call_kernel(running_sums(), builder.input("x", [6]))
    model = stair.compile(builder.build({"sums": sums, "marks": marks + 1}), target)
    for _ in range(2):
        sums, marks = model.run({"x": np.ones(6, "f4")}, out={"sums": np.ones(6, "f4")}).values()
        assert sums.tolist() == [1, 2, 3, 4, 5, 6] and marks.tolist() == [[1, 1, 1], [1, 8, 1]]


def test_symbols_are_the_kernels_own():
    builder = stair.GraphBuilder()
    a, b = builder.input("a", ["n", "m"]), builder.input("b", ["rows", "depth"])
    model = stair.compile(builder.build(builder.call_kernel(matmul(False), a, b)))
    a, b = normal(3, 4), normal(4, 5)
    np.testing.assert_allclose(model(a, b), a @ b, atol=1e-5)
    with pytest.raises(stair.Error, match="the kernel's input 'b' must be"):
        model(a, a)


@pytest.mark.parametrize(
    ("shorten", "plainly"),
    [
        (lambda x: x[2::3], lambda x: x[2::3]),
        (
            lambda x: x.reshape([1, 1, -1]).pool("max", [3], strides=2).reshape([-1]),
            lambda x: np.lib.stride_tricks.sliding_window_view(x, 3)[::2].max(1),
        ),
        (lambda x: x.gather(nonzero(x > 0)[0]), lambda x: x[x > 0]),
    ],
    ids=["slice", "pool", "data"],
)
@pytest.mark.sweep(3)
def test_sizes_that_are_computed(shorten, plainly, target):
    builder = stair.GraphBuilder()
    model = stair.compile(builder.build(mixed(builder, shorten(builder.input("x", ["n"])))), target)
    for x in map(normal, (3, 40)):
        np.testing.assert_allclose(model(x), expected(plainly(x)), atol=1e-4)


def test_in_a_branch_in_a_loop():
    builder = stair.GraphBuilder()
    x = builder.input("x", ["n"])

    def body(_, carried):
        (y,) = carried
        return Iteration(branch(y.sum() < 1e6, lambda: [mixed(builder, y)], lambda: [-y]))

    model = stair.compile(builder.build(repeat(builder, body, [x], x.shape[0])[0]))
    x = normal(2)
    np.testing.assert_allclose(model(x), expected(expected(x)), atol=1e-4)


def test_one_tensor_twice(target):
    builder = stair.GraphBuilder()
    x = builder.input("x", ["n"]) * 2
    model = stair.compile(builder.build(builder.call_kernel(ramp_add(), x, x)), target)
    assert model(np.arange(3, dtype="f4")).tolist() == [1, 5, 9]


def test_constants_of_one_name_stay_apart():
    def shift(table):
        k = stair.KernelBuilder()
        x, factor, t = k.input("x", [40]), k.input("factor", []), k.constant(table)
        return k.build(k.compute("y", [40], lambda i: x[i] * factor[()] + t[i]))

    builder, x, first, second = stair.GraphBuilder(), *normal(3, 40)
    y = builder.call_kernel(shift(first), builder.input("x", [40]), 2)
    model = stair.compile(builder.build(builder.call_kernel(shift(second), y, 3)))
    np.testing.assert_allclose(model(x), (x * 2 + first) * 3 + second, atol=1e-5)


@pytest.mark.parametrize("kind", ["definition", "scheduled", "loops"])
def test_a_stray_access_ends_the_run(kind):
    k = stair.LoopBuilder() if kind == "loops" else stair.KernelBuilder()
    x, at = k.input("x", ["n"]), k.input("at", ["m"], np.int64)
    if kind == "loops":
        y = k.output("y", at.shape)
        with k.loop("i", at.shape[0]) as i:
            y[i] = x[at[i]]
    else:
        y = k.compute("y", at.shape, lambda i: x[at[i]])
        if kind == "scheduled":
            y.schedule.parallel("i")
    builder = stair.GraphBuilder()
    x, at = builder.input("x", [3]), builder.input("at", [2], np.int64)
    with builder.node("lookup"):
        y = builder.call_kernel(k.build() if kind == "loops" else k.build(y), -x, at + 1)
    model, x = stair.compile(builder.build(y + 1)), np.arange(3, dtype="f4")
    assert model(x, [1, 0]).tolist() == [-1, 0]
    with pytest.raises(stair.Error, match=matching("lookup", "out of bounds")):
        model(x, [0, 2])


def test_wrong_calls():
    builder = stair.GraphBuilder()
    x, m = builder.input("x", [4]), builder.input("m", [2, 3])
    for kernel, inputs, message in [
        (stair.KernelBuilder(), [x], "`build` gives, not this KernelBuilder"),
        (differences(), [x, x], r"inputs are \['x'\], but it is given 2"),
        (differences(), [m], r"'x' is f32\[\?n\], not f32\[2, 3\]"),
        (running_sums(), [x.cast(np.int32)], r"'x' is f32\[\?n\], not i32\[4\]"),
        (matmul(False), [m, m], r"'b' must be \[3, 3\], not \[2, 3\]"),
        (differences(), [stair.GraphBuilder().input("x", [4])], "another builder"),
        (differences(), ["x"], "'x'"),
        (builder.build(-x), [x, m], "it has a graph.elementwise"),
        (lowered(differences(), stair.pipeline()), [x], "already lowered"),
    ]:
        with pytest.raises(stair.Error, match=message):
            builder.call_kernel(kernel, *inputs)


@pytest.fixture
def custom(monkeypatch, tmp_path):
    """A file whose model has a custom operator, with a table of operators that is put back."""
    monkeypatch.setitem(node.OPERATORS, "com.example.Custom", {})
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 18, "com.example" : 1]>
        g (float[n] x) => (float[n] y) { [own] y = com.example.Custom<scale = 2.0>(x) }"""
    )
    onnx.save(model, tmp_path / "custom.onnx")
    return tmp_path / "custom.onnx"


def test_an_onnx_operator_is_saved_with_the_model(custom, tmp_path):
    node.operator("com.example.Custom")(lambda n: mixed(n.builder, n[0]))
    model = stair.compile(custom)
    model.save(tmp_path / "m.stair")
    pickled = pickle.dumps(model)
    node.OPERATORS["com.example.Custom"].clear()
    for each in (model, stair.load(tmp_path / "m.stair"), pickle.loads(pickled)):
        assert_right(each)


def test_it_is_exported(program, tmp_path):
    stair.compile(mixed_model(), shapes={"x": (9,)}).save(tmp_path / "m.stair")
    cli.main(["export", str(tmp_path / "m.stair"), "-o", str(folder := tmp_path / "c")])
    compiler = [program("cc", "gcc"), "main.c", "model.o", "-lm", "-lpthread"]
    subprocess.run(compiler, cwd=folder, check=True)
    normal(9).tofile(folder / "x")
    subprocess.run(["./a.out", "model.weights", "x", "y"], cwd=folder, check=True)
    np.testing.assert_allclose(np.fromfile(folder / "y", "f4"), expected(normal(9)), atol=1e-4)


@pytest.mark.parametrize("kernel", [differences(), differences(1, True), running_sums()], ids="012")
@pytest.mark.sweep(2)
def test_it_reads_a_state_that_grows(kernel):
    builder = stair.GraphBuilder()
    present = builder.concat([builder.input("past", ["p"]), builder.input("x", ["n"])])
    y = builder.call_kernel(kernel, present)
    module = builder.build({"y": y[0] if isinstance(y, tuple) else y, "present": present})
    session, x = stair.compile(module, state={"past": "present"}).session(), normal(9)
    for end in (3, 6, 9):
        want = next(iter(stair.interpret(kernel, {"x": x[:end]}).values()))
        np.testing.assert_allclose(session.run({"x": x[end - 3 : end]})["y"], want, atol=1e-5)


def test_an_error_names_the_onnx_node(custom):
    node.operator("com.example.Custom")(lambda n: n.builder.call_kernel(matmul(False), n[0]))
    with pytest.raises(stair.Error, match=matching("node 'own'", "the kernel's inputs are")):
        stair.compile(custom)


def test_the_cache_serves_no_stale_kernel(monkeypatch, tmp_path, request):
    monkeypatch.setenv("STAIR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("STAIR_CACHE_BYTES")
    x = np.array([1, 3], "f4")
    for scale in (1, 2, 1):
        builder = stair.GraphBuilder()
        y = builder.call_kernel(differences(scale, scheduled=True), builder.input("x", ["n"]))
        assert stair.compile(builder.build(y))(x).tolist() == [scale, 2 * scale]
    assert any((tmp_path / "cache").iterdir())
    path, kernels = request.getfixturevalue("custom"), []

    @node.operator("com.example.Custom")
    @functools.wraps(OPERATORS["Relu"][1])  # so it claims to be from Stair
    def definition(n):
        return n.builder.call_kernel(kernels[-1], n[0])

    for scale in (3, 4):
        kernels.append(differences(scale, scheduled=True))
        assert stair.compile(path)(x).tolist() == [scale, 2 * scale]
