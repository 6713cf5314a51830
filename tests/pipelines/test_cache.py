import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from checks import onnx_model
from xdsl.passes import ModulePass

import stair
from stair.frontends.onnx.node import OPERATORS
from stair.pipelines import building

X = np.ones((1, 40), "f4")


def scaled(factor):
    return onnx_model(
        "(float[n,40] x) => (float[n,40] y) { y = Mul(x, w) }", w=np.full(40, factor, "f4")
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STAIR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("STAIR_CACHE_BYTES")
    return tmp_path / "cache"


@pytest.fixture
def compiles(folder, monkeypatch):
    """Tells whether a call of `stair.compile` has had to compile."""
    built, build = [], building.build
    monkeypatch.setattr(building, "build", lambda *given: built.append(1) or build(*given))

    def check(source, factor, **options):
        built.clear()
        assert stair.compile(source, **options)(X).max() == factor
        return bool(built)

    return check


@pytest.mark.parametrize("form", ["file", "external", "proto", "module"])
def test_it_follows_the_content(compiles, tmp_path, form):
    def source(factor):
        if form in ("proto", "module"):
            return scaled(factor) if form == "proto" else stair.read(scaled(factor))
        (tmp_path / "w").unlink(missing_ok=True)
        onnx.save(
            scaled(factor),
            tmp_path / "m.onnx",
            save_as_external_data=form == "external",
            location="w",
            size_threshold=0,
        )
        return tmp_path / "m.onnx"

    assert [compiles(source(factor), factor) for factor in (2, 2, 3, 3)] == [True, False] * 2


def test_it_follows_the_options(compiles):
    options = [
        {},
        {"shapes": {"x": (1, 40)}},
        {"pipeline": stair.pipeline().without("fuse")},
        {"pipeline": "set-target{registers=8},to-kernels,to-cpu-loops"},
    ]
    assert [compiles(scaled(2), 2, **each) for each in options * 2] == [True] * 4 + [False] * 4
    assert not compiles(scaled(2), 2, threads=1)


def test_code_that_is_not_stairs_own_always_runs(compiles, monkeypatch):
    @dataclass(frozen=True)
    class Mine(ModulePass):
        name = "mine"

        def apply(self, ctx, op):
            pass

    assert all(compiles(scaled(2), 2, pipeline=[*stair.pipeline(), Mine()]) for _ in range(2))
    compiles(scaled(2), 2)
    monkeypatch.setitem(OPERATORS, "Mul", {1: lambda node: node[0] + node[1]})
    assert compiles(scaled(2), 3)


def test_a_damaged_or_unwritable_cache_is_harmless(compiles, folder, monkeypatch):
    compiles(scaled(2), 2)
    (entry,) = folder.glob("*.entry")
    for damaged in (b"", entry.read_bytes()[:-9], entry.read_bytes()[:-1] + b"?"):
        entry.write_bytes(damaged)
        assert compiles(scaled(2), 2) and not compiles(scaled(2), 2)
    monkeypatch.setenv("STAIR_CACHE_DIR", str(entry / "under a file"))
    with pytest.warns(UserWarning, match="not cached.*under a file") as warned:
        assert compiles(scaled(2), 2) and compiles(scaled(3), 3)
    assert len(warned) == 1


def test_it_drops_the_oldest_and_only_its_own(compiles, folder, monkeypatch):
    compiles(scaled(1), 1)
    (first,) = folder.glob("*.entry")
    monkeypatch.setenv("STAIR_CACHE_BYTES", str(first.stat().st_size * 5 // 2))
    others = [folder / "notes.txt", folder / f".{'0' * 16}.part"]
    for path in others:
        path.touch()
        os.utime(path, (0, 0))
    assert [compiles(scaled(factor), factor) for factor in (2, 1, 3, 1, 2)] == [
        True,
        False,
        True,
        False,
        True,
    ]
    assert [path.exists() for path in others] == [True, False]
    assert len(list(folder.glob("*.*"))) == 3


def test_processes_share_it_and_a_hit_imports_no_compiler(folder, tmp_path):
    onnx.save(scaled(2), tmp_path / "m.onnx")
    code = "import sys, numpy, stair\n"
    code += "print(stair.compile('m.onnx')(numpy.ones((1, 40), 'f4')).max(), 'xdsl' in sys.modules)"

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", code], cwd=tmp_path, stdout=subprocess.PIPE, text=True
        )

    assert [each.communicate()[0][:4] for each in [start() for _ in range(3)]] == ["2.0 "] * 3
    assert start().communicate()[0] == "2.0 False\n"
    assert len(list(folder.glob("*.*"))) == 1


def test_pinned_values_are_told_apart_by_type_shape_and_bytes(folder):
    source = onnx_model("(float[a,b] v) => (float[] y) { y = Neg(v) }")
    for shape in ((0, 3), (0, 5)):
        assert stair.compile(source, values={"v": np.zeros(shape, "f4")})().shape == shape
    with np.printoptions(precision=1, threshold=2, legacy="1.13"):
        for value in (1.0000001, 1.0000002):
            assert stair.compile(source, values={"v": np.full((1, 9), value, "f4")})()[
                0, 4
            ] == -np.float32(value)


def test_external_data_in_a_functions_default_attribute(compiles, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18, "f" : 1]>
        g (float[n,40] x) => (float[n,40] y) { y = f.Scale(x) }
        <domain: "f", opset_import: ["" : 18]>
        Scale (p) => (q) { w = Constant<value: tensor = @factor>()  q = Mul(p, w) }""")
    tensor = onnx.TensorProto(name="w", data_type=1, dims=[40], data_location="EXTERNAL")
    tensor.external_data.add(key="location", value="w")
    model.functions[0].attribute_proto.append(onnx.helper.make_attribute("factor", tensor))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    for factor in (2, 3):
        np.full(40, factor, "f4").tofile(tmp_path / "w")
        assert compiles(tmp_path / "m.onnx", factor)


def test_a_model_that_specialises_later_owns_what_it_needs(folder, tmp_path):
    def summing(factor):
        graph = "(float[1,40] x, int64[1] a) => (float[] y) { p = Mul(x, w)  y = ReduceSum(p, a) }"
        return onnx_model(graph, w=np.full(40, factor, "f4"))

    model = stair.compile(proto := summing(2))
    proto.CopyFrom(summing(3))
    assert model(X, [1]) == 80 and stair.compile(summing(2))(X, [1]) == 80

    onnx.save(
        summing(4), tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    model = stair.compile(tmp_path / "m.onnx")
    np.full(40, 5, "f4").tofile(tmp_path / "w")
    assert model(X, [1]) == 160 and stair.compile(tmp_path / "m.onnx")(X, [1]) == 200
