from pathlib import Path

import numpy as np
import pytest
from checks import assert_compiles_right, lowered, matching, parse

import stair
from stair.targets.descriptions.attribute import target_of, write_target
from stair.targets.descriptions.record import Target

TEXT = """stair.main(%x: f32[?n]) inputs ["x"] outputs ["y"] {
  %y = graph.elementwise neg %x : f32[?n]  // a comment
  stair.return %y
}
"""


@pytest.mark.parametrize("data", [TEXT.replace("\n", "\r\n").encode(), TEXT.encode("utf-8-sig")])
def test_line_endings_and_a_byte_order_mark_change_nothing(tmp_path, data):
    (tmp_path / "模型 a.mlir").write_bytes(data)
    assert str(stair.read(tmp_path / "模型 a.mlir")) == str(parse(TEXT))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (TEXT.replace("neg %x", "neg %z").encode(), ["a.mlir:2:30", "%z"]),
        (TEXT.encode("utf-16"), ["a.mlir", "UTF-8"]),
        (b"", ["a.mlir is empty"]),
        (b"builtin.module {}", ["stair.main"]),
        (f"builtin.module attributes {{stair.version = 9}} {{ {TEXT} }}".encode(), ["version 9"]),
    ],
)
def test_bad_text_is_an_error_that_says_where(tmp_path, data, words):
    (tmp_path / "a.mlir").write_bytes(data)
    with pytest.raises(stair.Error, match=matching(*words)):
        stair.read(tmp_path / "a.mlir")


def test_names_stay_text():
    name = 'a"b\\c\n// -----*/ ü %0'
    builder = stair.GraphBuilder()
    x = builder.input(name, (name, 3))
    with builder.node(name):
        module = builder.build({name: x.softmax()})
    text = str(lowered(module, stair.pipeline()))
    assert "// -----" not in text
    model = stair.compile(parse(text), pipeline="")
    assert model.run({name: np.zeros((1, 3), np.float32)})[name] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("stored").glob("*.mlir")), ids=lambda p: p.name
)
def test_text_of_each_format_version_still_compiles(path):
    assert_compiles_right(stair.read(path), {"n": 2})


def test_a_devices_name_need_not_be_ascii():
    write_target(Target("opencl", "Gráfica®"), module := parse(TEXT))
    assert target_of(parse(str(module))).cpu == "Gráfica®"
