"""Strings and maps, which are converted at the model's edge."""

import json
import pickle
import subprocess

import numpy as np
import onnx
import pytest
from checks import HOSTILE, matching, onnxruntime_outputs, parse

import stair
from stair.tools import cli


def ml_model(graph):
    header = '<ir_version: 9, opset_import: ["" : 19, "ai.onnx.ml" : 3]>'
    return onnx.parser.parse_model(f"{header} g {graph}")


def survey():
    """It has a hostile string as a category, as a label and as a key."""
    model = ml_model("""(string[n] city, int64[n] code, string[n] other)
        => (seq(map(string, float)) scores, string[n] label, bool[n] same, string[m] both) {
        hot = ai.onnx.ml.OneHotEncoder<cats_strings=["?", "Oslo"]>(city)
        scores = ai.onnx.ml.ZipMap<classlabels_strings=["?", "Oslo"]>(hot)
        label = ai.onnx.ml.LabelEncoder<values_strings=["?", "b"], keys_int64s=[7, 900]>(code)
        same = Equal(city, other)
        both = Concat<axis=0>(label, other) }""")
    for node in model.graph.node[:3]:
        node.attribute[0].strings[0] = HOSTILE.encode()
    return model


FEEDS = {
    "city": np.array(["Oslo", HOSTILE, "Åre", "Bern"], object),
    "code": np.array([900, 7, 8, 7]),
    "other": np.array(["Rome", HOSTILE, "Åre", "Graz"], object),
}


def plain(outputs):
    return {k: v if type(v) is list else (v.dtype, v.tolist()) for k, v in outputs.items()}


@pytest.fixture(scope="module")
def model():
    return stair.compile(survey(), threads=1)


@pytest.fixture(scope="module")
def expected():
    return plain(onnxruntime_outputs(survey(), FEEDS))


def test_the_edge_survives_every_way_of_keeping_a_model(model, expected, tmp_path, monkeypatch):
    assert repr(model.inputs[0]) == "city: string[n]" and model.inputs[0].dtype == object
    assert repr(model.outputs[0]) == "scores: map(string, float32)[n]"
    model.save(tmp_path / "m.stair")
    parsed = parse(str(stair.read(survey())))
    monkeypatch.setenv("STAIR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("STAIR_CACHE_BYTES", "10000000")
    cached = [stair.compile(parsed) for _ in range(2)]
    for each in (
        model,
        stair.load(tmp_path / "m.stair"),
        pickle.loads(pickle.dumps(model)),
        *cached,
    ):
        assert plain(each.run(FEEDS)) == expected
    assert plain(stair.interpret(parsed, FEEDS)) == expected


@pytest.mark.parametrize("target", ["opencl", "wasm"], indirect=True)
def test_on_other_targets(target, expected):
    assert plain(stair.compile(survey(), target).run(FEEDS)) == expected


def test_strings_come_in_any_form(model, expected):
    for convert in (list, lambda x: x.astype(str), lambda x: [each.encode() for each in x]):
        assert plain(model.run(FEEDS | {"city": convert(FEEDS["city"])})) == expected
    assert model([], np.zeros(0, "i8"), [])[0] == []


@pytest.mark.parametrize(
    ("city", "words"),
    [
        (np.arange(4), ["'city' holds 0", "string[n]"]),
        (["a", None, "b", "c"], ["'city' holds None"]),
        (["a", ["b"], "b", "c"], ["'city' is no array of strings"]),
        ([["a"]] * 4, ["rank 2", "string[n]"]),
        (["a", "b"], ["n = 4", "n = 2"]),
    ],
)
def test_wrong_strings_are_refused(model, city, words):
    with pytest.raises(stair.Error, match=matching(*words)):
        model.run(FEEDS | {"city": city})


def test_out_holds_only_numbers(model):
    same = np.empty(4, bool)
    assert model.run(FEEDS, {"same": same})["same"] is same
    with pytest.raises(stair.Error, match=matching("`out`", "label: string[n]")):
        model.run(FEEDS, {"label": np.empty(4, "i8")})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Unique(s)", ["Unique", "strings can only"]),
        ("y = Cast<to=7>(s)", ["Cast", "strings and numbers"]),
        ("y = Equal(s, i)", ["Equal", "must be strings"]),
        ("y = Gather(i, s)", ["Gather", "must not be strings"]),
        ("y = ai.onnx.ml.OneHotEncoder<cats_int64s=[0]>(s)", ["keys are numbers"]),
        ("m = ai.onnx.ml.ZipMap<classlabels_int64s=[0,1]>(i) y = Shape(m)", ["Shape", "maps"]),
    ],
)
def test_nothing_computes_with_the_numbers_of_strings(body, words):
    with pytest.raises(stair.Error, match=matching(*words)):
        stair.read(ml_model(f"(string[2] s, int64[2] i) => (int64[] y) {{ {body} }}"))


@pytest.mark.parametrize("port", ['strings "x"', 'maps "x" keys [1]', 'maps "z"', 'trees "x"'])
def test_a_port_must_fit_its_tensors(port):
    head = f'stair.main(%x: f32[1, 2]) inputs ["x"] outputs ["x"] edge takes [] gives [{port}]'
    with pytest.raises(stair.Error, match=r"'[xz]'"):
        parse(f"{head} {{ stair.return %x }}")


def test_the_commands(tmp_path, capsys, expected):
    onnx.save(survey(), source := str(tmp_path / "m.onnx"))
    stored = {name: x.astype(str) if x.dtype == object else x for name, x in FEEDS.items()}
    np.savez(feeds := str(tmp_path / "in.npz"), **stored)
    cli.main(["run", source, feeds, "-o", str(tmp_path / "out.npz")])
    assert "output label: string[4] = ['b', " in capsys.readouterr().out
    written = np.load(tmp_path / "out.npz")
    assert written["label"].tolist() == expected["label"][1]
    assert written["scores"]["Oslo"].tolist() == [1, 0, 0, 0]
    cli.main(["check", source, feeds])
    assert capsys.readouterr().out.count("matches the interpreter") == 4


def test_the_c_library_has_the_tables(model, program, tmp_path):
    model.save(saved := tmp_path / "m.stair")
    cli.main(["export", str(saved), "-o", str(tmp_path / "c")])
    (tmp_path / "c/tables.c").write_text("""#include <stdio.h>
        #include "model.h"
        const char *strings[MODEL_STRINGS_COUNT] = MODEL_STRINGS, *keys[] = MODEL_OUTPUT_0_KEYS;
        int main(void) { return printf("%s|%s", strings[0], keys[1]) < 0; }""")
    command = [program("cc", "gcc"), "-std=c99", "-Wall", "-Werror", "tables.c"]
    subprocess.run(command, cwd=tmp_path / "c", check=True)
    assert subprocess.check_output([tmp_path / "c/a.out"]).decode() == f"{HOSTILE}|Oslo"


def test_the_web_module_has_the_tables(program, lld, tmp_path):
    onnx.save(survey(), source := str(tmp_path / "m.onnx"))
    cli.main(["export", source, "--target", "wasm", "-o", str(tmp_path)])
    script = 'import {load} from "./model.mjs"; console.log(JSON.stringify((await load()).edge))'
    command = [program("node", "nodejs"), "--input-type=module", "-e", script]
    edge = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert edge["strings"][0] == HOSTILE and edge["outputs"][0]["keys"] == [HOSTILE, "Oslo"]
    assert [port["name"] for port in edge["inputs"]] == ["city", "other"]
