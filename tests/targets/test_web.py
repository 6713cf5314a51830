"""Exported modules, in Chromium and in Node."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from checks import HOSTILE, assert_same, feeds_for, matching, onnx_model
from networks import small_network, winding_network
from structured import ARGMAX, kernels, narrow_product, row_reduction

import stair
from stair.targets.descriptions.record import WEB
from stair.targets.exports.writing import export
from stair.targets.runtime.model import program_of
from stair.tools import cli

pytestmark = pytest.mark.usefixtures("lld")
each_target = pytest.mark.parametrize("web", WEB)


def exported(source, folder, *targets, **options):
    export([program_of(stair.compile(source, name)) for name in targets], folder, **options)
    return folder


def assert_right_in(browser, folder, source, target, *runs):
    module = stair.read(source)
    results = browser.run(exported(module, folder, target), target, *runs)
    for feeds, got in zip(runs, results, strict=True):
        assert not isinstance(got, str), got
        assert_same(got, stair.interpret(module, feeds))


def operators():
    nodes = {
        "conv": "Conv<pads=[1,1,1,1]>(x, w, b)",
        "grouped": "Conv<group=2, strides=[2,1]>(x, g)",
        "unpooled": "MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(pooled, places)",
        "average": "AveragePool<kernel_shape=[3,2], pads=[1,0,1,0]>(x)",
        "upsampled": "ConvTranspose<strides=[2,2]>(x, t)",
        "product": "MatMul(x, m)",
        "tensordot": 'Einsum<equation="nchw,hck->nwk">(x, e)',
        **{f"softmax{axis}": f"Softmax<axis={axis}>(x)" for axis in range(4)},
        "total": "ReduceSum(x, axes)",
        "least": "ArgMin<axis=2>(x)",
        "embedded": "Gather(m, ids)",
        "tiled": "Tile(x, times)",
        "flat": "Reshape(turned, shape)",
        "turned": "Transpose<perm=[3,0,2,1]>(x)",
        "spread": "DepthToSpace<blocksize=2>(x)",
        "folded": "SpaceToDepth<blocksize=2>(x)",
        "scaled": "Mul(x, scale)",
        "biased": "Add(scaled, scale)",
        "clipped": "Clip(biased, low, high)",
        "squashed": "Tanh(x)",
    }
    body = " ".join(f"{name} = {node}" for name, node in nodes.items())
    return onnx_model(
        f"""(float[2,8,4,6] x, int64[3] ids) => ({", ".join(f"float[] {n}" for n in nodes)}) {{
        pooled, places = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) {body} }}""",
        w=(5, 8, 3, 3), b=(5,), g=(8, 4, 2, 2), t=(8, 3, 2, 2), m=(6, 12), e=(4, 8, 7),
        scale=(8, 1, 1), axes=[1, 3], times=[1, 2, 1, 3], shape=[-1, 16],
        low=np.float32(0), high=np.float32(1.5),
    )  # fmt: skip


@each_target
@pytest.mark.sweep(2)
def test_operators(browser, tmp_path, web):
    assert_right_in(browser, tmp_path, operators(), web, feeds_for(stair.read(operators())))


@each_target
def test_tuple_reductions_and_narrow_operands(browser, tmp_path, web):
    types = {"a": "i8[13, 21]", "w": "i8[21, 37]"}
    schedule = "tile(n0, n, 8), stage(n0, 1), vectorize(n, 4)"
    product = kernels(types, "f32[13, 37]", narrow_product("i8", "f32"), schedule)
    for name, module in {"argmax": row_reduction(ARGMAX, None), "product": product}.items():
        assert_right_in(browser, tmp_path / name, module, web, feeds_for(module, k=37))


@each_target
def test_one_export_serves_each_size(browser, tmp_path, web):
    runs = [feeds_for(small_network(), n=n) for n in (2, 0, 5, 1)]
    assert_right_in(browser, tmp_path, small_network(), web, *runs)


@each_target
def test_element_types(browser, tmp_path, web):
    builder = stair.GraphBuilder()
    big, small = builder.input("big", ("n", 3), "i8"), builder.input("small", ("n", 3), "u1")
    half, flag = builder.input("half", (3,), "f2"), builder.input("flag", (3,), bool)
    outputs = {
        "long": big * big / (small.cast("i8") - 7) + big.reduce("max", 1, keepdims=True),
        "bytes": builder.where(flag, small * small, np.array([200, 1, 255], "u1")),
        "test": (big < 0) | flag,
        "doubled": (half.cast("f4") * 2).cast("f2"),
        "wave": half.cast("f4").apply("sin") + abs(half.cast("f4")) ** 0.7,
    }
    module = builder.build(outputs)
    feeds = feeds_for(module, n=3)
    feeds |= {"big": (feeds["big"] - 2) * (2**40 + 12345), "small": feeds["small"] * 63}
    assert_right_in(browser, tmp_path, module, web, feeds)


@pytest.mark.parametrize("web", ["wasm", "webgpu"])
def test_sizes_that_depend_on_data_and_a_failed_check(browser, tmp_path, web):
    module = stair.read(winding_network())
    good = feeds_for(module, n=5, k=4)
    bad = good | {"ids": np.array([0, 2**32])}
    failure, got = browser.run(exported(module, tmp_path, web), web, bad, good)
    assert "out of range" in failure
    assert_same(got, stair.interpret(module, good))


def test_webgl_follows_loops_and_refuses_a_scatter_by_its_node(browser, tmp_path):
    scan = onnx_model(
        """(float[n,3] x) => (float[] total, float[] sums) {
        total, sums = Scan(zero, x) <num_scan_inputs=1, body = b (float[3] s, float[3] e)
            => (float[3] t, float[3] o) { t = Add(s, e)  o = Neg(t) }> }""",
        zero=np.zeros(3, "f4"),
    )
    assert_right_in(browser, tmp_path, scan, "webgl", feeds_for(stair.read(scan), n=6))
    scatter = (
        "(float[9] x, int64[2] i, float[2] u) => (float[] y) { [put] y = ScatterElements(x, i, u) }"
    )
    with pytest.raises(stair.Error, match=matching("'put'", "webgl", "scatter")):
        stair.compile(onnx_model(scatter), "webgl")


def test_a_run_takes_one_submission_and_makes_nothing_for_known_sizes(browser, tmp_path):
    model = onnx_model(
        "(float[n,8] x) => (float[] y, float[] p) { p = MatMul(x, w) y = Softmax(p) }", w=(8, 9)
    )
    url = browser.url(exported(model, tmp_path, "webgpu") / "model.mjs")
    browser.page.goto(browser.url(browser.root))
    script = """async (url) => {
      const model = await (await import(url)).load(), calls = [];
      const run = (n) => model.run({ x: { data: new Float32Array(8 * n), shape: [n, 8] } });
      for (const n of [4, 3]) await run(n);
      const spied = { submit: GPUQueue, mapAsync: GPUBuffer, beginComputePass: GPUCommandEncoder,
                      createBuffer: GPUDevice, createBindGroup: GPUDevice };
      for (const [name, { prototype }] of Object.entries(spied)) {
        const real = prototype[name];
        prototype[name] = function (...all) { calls.push(name); return real.apply(this, all); };
      }
      await run(4);
      return calls;
    }"""
    assert browser.page.evaluate(script, url) == ["beginComputePass", "submit", "mapAsync"]


def test_the_page_runs_each_target_and_shows_names_as_text(browser, tmp_path):
    builder = stair.GraphBuilder()
    module = builder.build({"__proto__": builder.input(HOSTILE, ("n", 3)).softmax()})
    page = browser.page
    page.goto(browser.url(exported(module, tmp_path, "webgl", "webgpu", "wasm") / "index.html"))
    for target in ("webgl", "webgpu", "wasm"):
        if target != "webgl":
            page.select_option("select", target)
        page.wait_for_selector(f"#status:text-matches('Done.* on {target}')")
    assert page.text_content("#inputs td") == HOSTILE
    assert "__proto__float32[1, 3]" in page.text_content("#outputs")
    assert json.dumps(HOSTILE) in (tmp_path / "model.d.mts").read_text()


@pytest.fixture
def node(program, tmp_path):
    def run(code):
        start = (
            'import { load } from "./model.mjs"; const fails = (p) => p.catch((e) => e.message);'
        )
        command = [program("node", "nodejs"), "--input-type=module", "-e", start + code]
        return subprocess.check_output(
            command, cwd=tmp_path / "my módel #1", text=True
        ).splitlines()

    graph = "(float[n,64] x, float[n] z) => (float[] y) { p = MatMul(z, x) y = MatMul(p, w) }"
    model = onnx_model(graph, w=(64, 64))
    onnx.save(model, tmp_path / "m.onnx")
    run.export = lambda *more: cli.main(
        ["export", str(tmp_path / "m.onnx"), "-o", str(tmp_path / "my módel #1"), *more]
    )
    return run


def test_node_takes_the_first_target_that_it_supports_and_names_a_wrong_input(node):
    node.export("--target", "webgpu,webgl,wasm")
    lines = node("""
      let last;
      const model = await load({ onProgress: (progress) => (last = progress) });
      console.log(model.target, last.loaded === last.total);
      const x = { data: new Float32Array(128), shape: [2, 64] };
      const z = { data: new Float32Array(2), shape: [2] };
      for (const feeds of [
        { x }, { x, z, q: z }, { x, z: { ...z, data: [1, 2] } }, { x: { ...x, shape: [4, 32] }, z },
        { x, z: { ...z, shape: [3] } }, { x, z: { data: new Float32Array(1), shape: [1] } },
      ]) console.log(await fails(model.run(feeds)));
      console.log(await fails(load({ targets: ["webgpu"] })));""")
    expected = [
        *("wasm true", '"z" is missing', 'no input "q"', '"z" needs a Float32Array'),
        *('"x" has shape [4, 32]; expected [n, 64]', '"z" has 2 elements'),
        *('"z" has n = 1, but the input "x" has n = 2', "webgpu: there is no WebGPU"),
    ]
    assert [want for line, want in zip(lines, expected, strict=True) if want not in line] == []


def test_halved_weights_and_damaged_ones(node, tmp_path):
    run = """const x = { data: new Float32Array(64).fill(1), shape: [1, 64] };
      const { y } = await (await load()).run({ x, z: { data: Float32Array.of(1), shape: [1] } });
      console.log(y.data.join("\\n"));"""
    weights, results, sizes = tmp_path / "my módel #1/model.weights", [], []
    for kind in ("f32", "f16"):
        node.export("--target", "wasm", "--weights", kind)
        results.append(np.array(node(run), float))
        sizes.append(weights.stat().st_size)
    assert sizes[0] == 2 * sizes[1] and 0 < np.abs(results[0] - results[1]).max() < 0.01
    data = weights.read_bytes()
    for changed, cause in ((data[::-1], "is damaged"), (data[:-8], "bytes; this model's has")):
        weights.write_bytes(changed)
        assert cause in node("console.log(await fails(load()))")[0]


def test_what_the_web_refuses(node):
    for arguments in (["--target", "wasm,cpu"], ["--weights", "f16"]):
        with pytest.raises(SystemExit, match="only"):
            node.export(*arguments)
    with pytest.raises(stair.Error, match=matching("'neg'", "f64")):
        stair.compile(onnx_model("(double[2] x) => (double[2] y) { [neg] y = Neg(x) }"), "webgpu")
    with pytest.raises(stair.Error, match="only in a browser"):
        stair.compile(small_network(), "webgl").run(feeds_for(small_network(), n=1))


def test_a_masked_load_in_wgsl_stays_inside_its_buffer():
    builder = stair.GraphBuilder()
    code = stair.compile(builder.build(builder.input("x", ["n"]).pad([3], [3])), "webgpu").source(
        "wgsl"
    )
    reads = re.findall(r"select\([^;]*?\w\[(\w+)", code)
    assert reads and set(reads) == {"clamp"}


def test_the_page_names_a_missing_file(browser, tmp_path):
    folder, page = exported(small_network(), tmp_path, "wasm"), browser.page
    page.route("**/*", lambda route: route.continue_())  # this turns the browser's cache off
    for name in ("model.mjs", "model.wasm", "model.weights"):
        (folder / name).rename(folder / "away")
        page.goto(browser.url(folder / "index.html"))
        assert re.search(
            f"{name} can't be .*404, the file is missing", page.text_content(".failed")
        )
        (folder / "away").rename(folder / name)
    page.unroute("**/*")
    page.goto((folder / "index.html").as_uri())
    assert "Serve the folder" in page.text_content(".failed")
