import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from checks import assert_compiles_right, matching, onnx_model, parse
from onnx import helper

import stair
from stair.dialects.core.limits import MAX_NESTING, MAX_NODES, MAX_RANK


def ints(*values):
    return np.array(values, np.int64)


def many_nodes():
    model = onnx_model("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.node.extend([model.graph.node[0]] * MAX_NODES)
    return model


def doubling_functions():
    header = '<domain: "f", opset_import: ["" : 18, "f" : 1]>'
    text = '<ir_version: 9, opset_import: ["" : 18, "f" : 1]>'
    text += "g (float x) => (float y) { y = f.F20(x) }"
    text += f"{header} F0 (p) => (q) {{ q = Neg(p) }}"
    for n in range(20):
        text += f"{header} F{n + 1} (p) => (q) {{ r = f.F{n}(p)  q = f.F{n}(r) }}"
    return onnx.parser.parse_model(text)


def nested_branches(depth):
    model = onnx_model("(float[2] x, bool c) => (float[2] y) { }")
    graph = model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["c"], output=[graph.output[0].name])
        graph, other = (
            node.attribute.add(name=f"{way}_branch", type="GRAPH").g for way in ("then", "else")
        )
        graph.output.add(name=f"then{level}"), other.output.add(name=f"else{level}")
        other.node.append(helper.make_node("Abs", ["x"], [f"else{level}"]))
    graph.node.append(helper.make_node("Neg", ["x"], [graph.output[0].name]))
    return model


FILLED = "(float[1] x) => (float[] y) { a = ConstantOfShape(s) "
EXCESSES = {
    "nodes": many_nodes,
    "nodes ": doubling_functions,
    "nest": lambda: nested_branches(MAX_NESTING + 1),
    "nest ": lambda: nested_branches(50),
    "dimensions": lambda: onnx_model(f"(float[{'1,' * 99}1] x) => (float[] y) {{ y = Neg(x) }}"),
    "dimensions ": lambda: onnx_model(
        "(float[1] x) => (float[] y) { y = Reshape(x, s) }", s=np.ones(60_000, "i8")
    ),
    "elements": lambda: onnx_model(
        "(float[1] x, int64[999999999] s) => (float[] y) { y = Reshape(x, s) }"
    ),
    "tensor has bytes": lambda: onnx_model(
        "(float[1] x) => (float[] y) { y = Expand(x, s) }", s=ints(2**30, 2**30)
    ),
    "tensor has bytes ": lambda: onnx_model(
        "(float[1] x) => (float[] y) { y = Tile(x, s) }", s=ints(2**45)
    ),
    "folding bytes": lambda: onnx_model(
        FILLED + "b = ReduceSum(a)  y = Add(x, b) }", s=ints(2**32)
    ),
    "folding bytes ": lambda: onnx_model(
        "(int64[1] x) => (int64[] y) { a = Range(i, n, i)  b = CumSum(a, z)  y = Add(x, b) }",
        i=np.int64(1),
        z=np.int64(0),
        n=np.int64(10**10),
    ),
    "folding steps": lambda: onnx_model(
        FILLED + "b = MatMul(a, a) y = Add(x, b) }", s=ints(2**14, 2**14)
    ),
}


@pytest.mark.parametrize("words", EXCESSES)
def test_past_a_limit_little_is_spent(words, tmp_path):
    (tmp_path / "m.onnx").write_bytes(EXCESSES[words]().SerializeToString())
    tracemalloc.start()
    try:
        with pytest.raises(stair.Error, match=matching(*words.split(), "the limit is")):
            stair.compile(tmp_path / "m.onnx")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("depth", [90, 5000])
def test_ir_that_nests_too_deeply(depth):
    body = "loop.if 0 <= 1 {" * depth + "}" * depth
    with pytest.raises(stair.Error, match="nest"):
        parse(f'stair.main(%y: buffer f32[1]) inputs [] outputs ["y"] {{ {body} stair.return }}')


def test_at_the_limits_it_works():
    model = stair.compile(nested_branches(MAX_NESTING))
    assert model(np.ones(2, "f4"), np.array(True)).tolist() == [-1, -1]
    builder = stair.GraphBuilder()
    x = builder.input("x", [2, 1, 1] * (MAX_RANK // 3))
    assert_compiles_right(builder.build((x.transpose() + 1).softmax([2, 5]).sum(8)))


def test_running_out_of_memory_is_an_error():
    builder = stair.GraphBuilder()
    x = builder.input("x", ["n", 1])
    module = builder.build(x + x.transpose())
    model, huge = stair.compile(module), np.broadcast_to(np.float32(1), (2**46, 1))
    for run in (model.run, lambda feeds: stair.interpret(module, feeds)):
        for column in (np.ones((2**23, 1), "f4"), huge):
            with pytest.raises(stair.Error, match="not enough memory"):
                run({"x": column})
    assert model(np.ones((2, 1), "f4")).sum() == 8


SHORT_OF_MEMORY = """
import resource, numpy as np, stair
builder = stair.GraphBuilder()
weights = builder.constant(np.float32(2)).broadcast([400_000_000]).apply("exp")
module = builder.build(builder.input("x", [1]) + weights)
passes = stair.pipeline()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
try:
    stair.compile(module, pipeline=passes)
except stair.Error as error:
    print(error)
"""


@pytest.mark.linux
def test_running_out_of_memory_while_compiling_is_an_error():
    assert "not enough memory" in subprocess.check_output(
        [sys.executable, "-c", SHORT_OF_MEMORY], text=True
    )


def test_past_two_to_the_31_elements():
    rows, columns = 2**16 + 3, 2**15 + 1
    builder = stair.GraphBuilder()
    x = builder.input("x", [rows, columns], np.uint8)
    picked = x.reshape([-1]).gather(builder.input("i", [2], np.int64))
    module = builder.build({"picked": picked, "last": x[:, -1], "most": x.reduce("max", 1)})
    data = np.zeros((rows, columns), np.uint8)  # untouched pages take no memory
    data[-1, -1], data[-2, 5] = 7, 9
    indices = ints(data.size - 1, data.size - 2 * columns + 5)
    picked, last, most = stair.compile(module)(data, indices)
    assert (picked.tolist(), last[-2:].tolist(), most[-3:].tolist()) == ([7, 9], [0, 7], [0, 9, 7])
