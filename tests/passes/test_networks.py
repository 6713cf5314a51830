"""What the passes make of whole networks."""

import numpy as np
import pytest
from checks import ROOT, assert_compiles_right, count, lowered
from networks import small_network

import stair
from stair.dialects.core.ops import nodes_of
from stair.dialects.program import main_of


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


@pytest.mark.parametrize("target", ["cpu", "opencl-gpu"], indirect=True)
def test_resnet18_example(examples, target):
    from resnet18 import resnet18

    assert_compiles_right(
        resnet18(batch="n", size=64, classes=10), {"n": 1}, {"n": 2}, target=target
    )


@pytest.mark.parametrize("target", ["cpu", "opencl"], indirect=True)
def test_mobilenet_example(examples, target):
    from mobilenet import mobilenet

    assert_compiles_right(mobilenet(size=64, classes=10), target=target)


def test_a_bottleneck_network_takes_one_call_for_each_layer_and_reuses_its_arena(examples):
    from layers import Layers

    builder, layers = stair.GraphBuilder(), Layers()
    x = layers.conv(builder.input("x", (1, 3, 56, 56)), 64, 3).relu()
    for _ in range(4):
        y = layers.conv(layers.conv(x, 16, 1).relu(), 16, 3).relu()
        x = (layers.conv(y, 64, 1) + x).relu()
    module = lowered(builder.build(layers.classify(x, 10)), stair.pipeline().without("winograd"))
    assert count(module, "stair.call") == 1 + 1 + 4 * 3 + 2  # the first pads the image
    assert count(module, "stair.kernel") == 1 + 1 + 3 + 2
    assert int(main_of(module).arena.data) <= (64 + 64 + 16) * 56 * 56 * 4


@pytest.mark.sweep(4)
def test_node_names_survive_every_pass(target):
    module = small_network()
    names = set(nodes_of(*module.walk()))
    assert names == {"stem", "block", "norm", "attention", "head"}
    for each in stair.pipeline(target):
        module = lowered(module, stair.Pipeline([each]))
        assert set(nodes_of(*module.walk())) == names, each.name


def test_a_long_chain_compiles():
    builder = stair.GraphBuilder()
    x = builder.input("x", (20,))
    for _ in range(700):
        x = x + 1
    assert stair.compile(builder.build(x))(np.zeros(20, "f4")).tolist() == [700] * 20
