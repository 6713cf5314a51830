"""Commands replace only what they wrote themselves, and read files where users keep them."""

import re

import numpy as np
import onnx
import pytest
from checks import onnx_model

import stair
from stair.tools import cli, opt


def scaled(factor):
    return onnx_model(
        "(float[40] x) => (float[40] y) { a = Neg(w)  y = Mul(x, a) }", w=np.full(40, -factor, "f4")
    )


@pytest.fixture
def export(tmp_path, linker):
    def run(target, factor, *options):
        onnx.save(scaled(factor), tmp_path / "m.onnx")
        cli.main(
            [
                "export",
                str(tmp_path / "m.onnx"),
                "--target",
                target,
                "-o",
                str(run.folder),
                *options,
            ]
        )

    run.folder = tmp_path / "out"
    run.folder.mkdir()
    run.contents = lambda: {path.name: path.read_bytes() for path in run.folder.iterdir()}
    return run


@pytest.mark.parametrize(("target", "example"), [("cpu", "main.c"), ("wasm", "index.html")])
def test_the_users_own_example_is_kept(export, target, example):
    (export.folder / example).write_text("mine")
    for factor in (2, 3):
        with pytest.warns(UserWarning, match=f"kept .*{example}"):
            export(target, factor)
        assert export.contents()[example] == b"mine"
        assert np.float32(factor).tobytes() * 40 in export.contents()["model.weights"]


@pytest.mark.parametrize(
    ("target", "code"), [("cpu", "model.h"), ("wasm", "model.mjs"), ("cuda:sm_80", "model.ptx")]
)
def test_only_the_same_export_is_replaced(export, target, code):
    export(target, 2, "--name", "first")
    export(target, 3, "--name", "first")
    before = export.contents()
    with pytest.raises(SystemExit, match="export named 'first'"):
        export(target, 4, "--name", "second")
    assert export.contents() == before

    (export.folder / code).write_bytes(b"// my edit\n" + before[code])
    with pytest.raises(SystemExit, match=f"{code} is not as"):
        export(target, 4, "--name", "first")
    assert export.contents() == before | {code: b"// my edit\n" + before[code]}


@pytest.mark.parametrize("target", ["cpu", "wasm", "cuda:sm_80"])
def test_an_export_with_no_record_is_known_by_its_content(export, target):
    export(target, 2)
    for name, data in export.contents().items():
        (export.folder / name).write_bytes(re.sub(rb'(?m)^.*"stair-export".*\n', b"", data))
    export(target, 3)
    assert np.float32(3).tobytes() * 40 in export.contents()["model.weights"]


def test_stair_opt_leaves_anothers_weights_alone(tmp_path):
    onnx.save(scaled(2), tmp_path / "a.onnx")
    (tmp_path / "a.safetensors").write_text("mine")
    for _ in range(2):
        opt.main([str(tmp_path / "a.onnx"), "-p", "cpu", "-o", str(tmp_path / "a.mlir")])
    assert (tmp_path / "a.safetensors").read_text() == "mine" and len(list(tmp_path.iterdir())) == 4
    assert stair.compile(tmp_path / "a.mlir", pipeline="")(np.ones(40, "f4"))[0] == 2


@pytest.mark.posix
def test_a_model_and_its_data_may_be_links_to_blobs_in_different_folders(tmp_path):
    snapshot, first, second = (tmp_path / name for name in ("snapshot", "ab", "cd"))
    for folder in (snapshot, first, second):
        folder.mkdir()
    onnx.save(
        scaled(2), first / "blob", save_as_external_data=True, location="data", size_threshold=0
    )
    (first / "data").rename(second / "blob")
    (snapshot / "m.onnx").symlink_to("../ab/blob")
    (snapshot / "data").symlink_to("../cd/blob")
    assert stair.compile(snapshot / "m.onnx")(np.ones(40, "f4"))[0] == 2

    model = onnx.load(first / "blob", load_external_data=False)
    for location in ("../cd/blob", str(second / "blob")):
        model.graph.initializer[0].external_data[0].value = location
        (first / "blob").write_bytes(model.SerializeToString())
        with pytest.raises(stair.Error, match="outside the model's folder"):
            stair.compile(snapshot / "m.onnx")
