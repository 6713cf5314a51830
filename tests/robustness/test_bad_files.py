"""Each mistake gives a short message that names its cause, and what exporters write just works."""

import io

import numpy as np
import onnx
import pytest
from checks import HOSTILE, assert_same, feeds_for, matching, onnx_model, onnxruntime_outputs

import stair
from stair.tools import cli, opt

GRAPH = "(float[2,40] x) => (float[2,9] y) { p = MatMul(x, w)  y = Relu(p) }"
GOOD = onnx_model(GRAPH, w=(40, 9)).SerializeToString()
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def external(location, **place):
    model = onnx.ModelProto.FromString(GOOD)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, **place)
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


def sparse():
    model = onnx.ModelProto.FromString(GOOD)
    model.graph.sparse_initializer.add().values.CopyFrom(model.graph.initializer.pop())
    return model.SerializeToString()


def text(graph):
    return onnx_model(graph).SerializeToString()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (inner := tmp_path / "my módels").mkdir()
    monkeypatch.chdir(inner)
    (tmp_path / "outside.bin").write_bytes(bytes(2000))
    (inner / "m.onnx").write_bytes(GOOD)
    return inner


def assert_fails(command, arguments, *words):
    with pytest.raises(SystemExit, match=matching(*words)) as exit:
        command.main(arguments)
    assert len(exit.value.code) < 300


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", ["m.onnx is empty"]),
        (GOOD[: len(GOOD) // 2], ["m.onnx", "cut short"]),
        (b"<!doctype html><title>Sign in</title>", ["m.onnx is not an ONNX model"]),
        (b"PK\x03\x04" + bytes(99), ["m.onnx is not an ONNX model"]),
        (LFS, ["Git LFS pointer", "git lfs pull"]),
        (external("gone.bin"), ["external data", "'w'", "gone.bin"]),
        (external("../outside.bin"), ["'w'", "outside the model's folder"]),
        (external("/outside.bin"), ["'w'", "outside the model's folder"]),
        (external("m.onnx", length=8), ["'w' has 1440 bytes, not 8"]),
        (sparse(), ["'w' is sparse"]),
        (external("a\0b"), ["'w'"]),
        (text("(float[4] a) => (float y) { y = Add(a, z) z = Relu(y) }"), ["cycle"]),
        (text("(float[2,3] a) => (float y) { [n] y = MatMul(a, a) }"), ["'n'", "3", "2"]),
    ],
    ids=lambda each: each[-1] if isinstance(each, list) else "",
)
@pytest.mark.parametrize("command", ["run", "check", "opt"])
def test_a_bad_model(folder, command, data, words):
    (folder / "m.onnx").write_bytes(data)
    assert_fails(*((opt, ["m.onnx"]) if command == "opt" else (cli, [command, "m.onnx"])), *words)


@pytest.mark.posix
def test_a_link_to_outside_the_folder_is_not_followed(folder):
    (folder / "m.onnx").write_bytes(external("w.bin"))
    (folder / "w.bin").symlink_to("../outside.bin")
    assert_fails(cli, ["run", "m.onnx"], "'w'", "outside the model's folder")


@pytest.mark.posix
def test_a_model_and_its_data_may_both_be_links_into_a_store(folder):
    """As in the cache of a model hub."""
    (folder.parent / "blob").write_bytes(external("w.bin"))
    (folder / "linked.onnx").symlink_to("../blob")
    (folder / "w.bin").symlink_to("../outside.bin")
    assert not stair.compile("linked.onnx")(np.ones((2, 40), "f4")).any()


@pytest.mark.parametrize(
    ("passes", "words"),
    [
        ("fuze", ["no pass 'fuze'", "fuse"]),
        ("fuse{hard=true}", ["fuse", "hard"]),
        ("set-target{target=3}", ["set-target"]),
        ("set-target{target=tpu}", ["'tpu'"]),
        ("set-target{", ["set-target{"]),
    ],
)
def test_a_bad_pipeline(passes, words):
    assert_fails(cli, ["run", "m.onnx", "-p", passes], *words)


def saved(save=np.save, **options):
    save(data := io.BytesIO(), **options)
    return data.getvalue()


NPY, NPZ = saved(arr=np.ones((2, 40), "f4")), saved(np.savez_compressed, x=np.arange(80.0))


@pytest.mark.parametrize(
    "data",
    [
        *(
            b"",
            NPY[:20],
            NPY[:-5],
            NPY.replace(b"(2, 40)", b"(2, 40 "),
            NPY.replace(b"<f4", b"<?4"),
        ),
        NPY.replace(b"(2, 40), }" + b" " * 20, b"(2, 4" + b"0" * 21 + b"), }"),
        *(saved(arr=np.array([None])), NPZ[:-30], NPZ[:70] + bytes(20) + NPZ[90:]),
    ],
    ids=lambda _: "",
)
def test_a_damaged_array(folder, data):
    (folder / "x.npy").write_bytes(data)
    assert_fails(cli, ["run", "m.onnx", "x.npy"], "x.npy", "damaged")


def test_unnamed_and_negative_dimensions_and_stale_annotations():
    model = onnx_model(
        "(float[?,?,?] x, float[?] z) => (int32[7] y) <double[5,5] t> { t = Neg(x)  y = Add(t, z) }"
    )
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[0].dim_value, dims[1].dim_value = -1, -1
    x, z = np.ones((2, 3, 4), "f4"), np.ones(1, "f4")
    assert stair.compile(model)(x, z).tolist() == (z - x).tolist()


@pytest.mark.parametrize("name", ["cpu", "opencl", "wasm", "webgpu", "cuda:sm_80", "webgl"])
def test_names_stay_text_in_the_code_of_each_target(opencl, lld, vulkan, name):
    graph = "(float[n,5] x, int64[2] i) => (float[] y) { p = MatMul(x, w)  y = Gather(p, i) }"
    model = onnx_model(graph, w=(5, 9))
    feeds = feeds_for(stair.read(model), n=6)
    expected = onnxruntime_outputs(model, feeds)
    for each in (
        *model.graph.input,
        *model.graph.output,
        *model.graph.initializer,
        *model.graph.node,
    ):
        each.name += HOSTILE
    for node in model.graph.node:
        node.input[:], node.output[:] = (
            [x + HOSTILE for x in xs] for xs in (node.input, node.output)
        )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = HOSTILE
    compiled = stair.compile(model, name)
    form = {"opencl": "opencl", "webgpu": "wgsl", "webgl": "glsl"}.get(name, "llvm")
    assert "</script>" not in compiled.source(form)
    if name not in ("cuda:sm_80", "webgl"):
        assert_same({"y": compiled(*feeds.values())}, expected)
        with pytest.raises(stair.Error, match=matching(repr(HOSTILE), "out of range")):
            compiled(feeds["x"], np.array([0, 6]))
