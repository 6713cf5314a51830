import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from checks import matching
from xdsl.passes import ModulePass

import stair
from stair.dialects.core.attributes import WordAttr
from stair.pipelines.registry import UNIVERSE


@dataclass(frozen=True)
class Rename(ModulePass):
    name = "rename"

    to: str = "abs"
    scale: float = 1.0

    def apply(self, ctx, op):
        for each in op.walk():
            if each.name == "graph.elementwise":
                each.kind = WordAttr(self.to)


def negation():
    builder = stair.GraphBuilder()
    return builder.build(-builder.input("x", ()))


def test_it_is_an_immutable_sequence():
    pipeline = stair.pipeline("cpu")
    assert pipeline[:3] + pipeline[3:] == pipeline
    assert len(pipeline.without("fuse", "tile")) == len(pipeline) - 2
    assert pipeline.after("set-target", Rename())[1] == pipeline.before("set-target", Rename())[0]
    assert pipeline == stair.pipeline()


@pytest.mark.parametrize("target", ["cpu", "cpu:aarch64"])
def test_its_text_reads_back(target):
    assert stair.Pipeline.parse(str(stair.pipeline(target))) == stair.pipeline(target)


@pytest.mark.parametrize("target", ["cpu", "opencl", "cuda", "rocm", "wasm", "webgpu", "webgl"])
def test_every_target_has_a_named_pipeline(target):
    assert stair.Pipeline.parse(target) == stair.pipeline(target)


def test_the_entry_point_imports_no_pass_and_no_dialect():
    code = "import sys, stair.pipelines.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "stair.passes", "stair.dialects.program"}.isdisjoint(loaded)


def test_awkward_options_read_back():
    pipeline = stair.Pipeline([Rename('a "b": \\c', 1e-5)])
    assert stair.Pipeline.parse(str(pipeline), {"rename": lambda: Rename}) == pipeline


def test_every_pass_is_registered_under_its_name_with_a_summary():
    assert {each.name for each in stair.pipeline()} <= UNIVERSE.all_passes.keys()
    for name, load in UNIVERSE.all_passes.items():
        assert load().name == name
        assert load().__doc__.splitlines()[0].endswith(".")


def test_a_users_pass_runs_and_is_verified():
    pipeline = stair.pipeline().after("simplify", Rename())
    assert stair.compile(negation(), pipeline=pipeline)(np.float32(3)) == 3
    with pytest.raises(stair.Error, match=matching("after the pass rename", "nonsense")):
        stair.compile(negation(), pipeline=stair.pipeline().after("simplify", Rename("nonsense")))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: stair.pipeline("abacus"), ["'abacus'", "cpu"]),
        (lambda: stair.pipeline().without("fuze"), ["'fuze'"]),
        (lambda: stair.pipeline().after("fuse", Rename), ["instance"]),
        (lambda: stair.Pipeline.parse("vectorise"), ["did you mean vectorize"]),
        (lambda: stair.Pipeline.parse("tile{size=3}"), ["tile", "size"]),
        (lambda: stair.Pipeline.parse("tile{"), ["tile{"]),
        (lambda: stair.compile(negation(), pipeline=stair.pipeline()[:5]), ["plan-memory"]),
        (lambda: stair.compile(negation(), pipeline=stair.pipeline()[1:]), ["set-target"]),
        (lambda: stair.compile(negation(), threads=0), ["threads"]),
        (lambda: stair.compile(3), ["not int"]),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(stair.Error, match=matching(*words)):
        mistake()
