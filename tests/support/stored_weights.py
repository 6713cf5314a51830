"""Weights in each narrow format that ONNX files have, and layers that use them."""

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto as T
from onnx import helper, numpy_helper


class Graph:
    def __init__(self):
        self.random, self.nodes, self.weights = np.random.default_rng(0), [], []

    def weight(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def integers(self, dtype, *shape):
        limits = ml_dtypes.iinfo(dtype)
        return self.weight(self.random.integers(limits.min, limits.max + 1, shape).astype(dtype))

    def scales(self, *shape):
        return self.weight(self.random.uniform(0.01, 0.02, shape).astype("f4"))

    def node(self, kind, *inputs, **attributes):
        domain = "com.microsoft" * (kind in ("MatMulNBits", "GatherBlockQuantized"))
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], domain=domain, **attributes))
        return name

    def model(self, result, **inputs):
        """Each input is given as its element type and its shape."""
        values = [helper.make_tensor_value_info(name, *type) for name, type in inputs.items()]
        outputs = [onnx.ValueInfoProto(name=result)]
        graph = helper.make_graph(self.nodes, "g", values, outputs, self.weights)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def cast(dtype):
    return lambda g, *shape: g.node(
        "Cast", g.weight(g.random.uniform(-6, 6, shape).astype(dtype)), to=T.FLOAT
    )


def dequantized(dtype, axis, block=0, zero_points=False):
    def weights(g, *shape):
        own = [-(-n // block) if d == axis else n for d, n in enumerate(shape)] if block else []
        own = own or ([] if axis is None else [shape[axis]])
        inputs = [g.integers(dtype, *shape), g.scales(*own)]
        inputs += [g.integers(dtype, *own)] if zero_points else []
        return g.node("DequantizeLinear", *inputs, axis=axis or 0, block_size=block)

    return weights


FORMATS = {
    "float16": cast("f2"),
    "bfloat16": cast(ml_dtypes.bfloat16),
    "float8": cast(ml_dtypes.float8_e4m3fn),
    "int8": dequantized(np.int8, None),
    "uint8 by channels": dequantized(np.uint8, 1, zero_points=True),
    "int8 by rows": dequantized(np.int8, 0),
    "int4 by blocks": dequantized(ml_dtypes.int4, 0, 32),
    "uint4 by blocks": dequantized(ml_dtypes.uint4, 0, 64, zero_points=True),
    "int4 by blocks of columns": dequantized(ml_dtypes.int4, 1, 32),
}


def product(weights, depth=200, columns=192):
    g = Graph()
    result = g.node("MatMul", "x", weights(g, depth, columns))
    return g.model(result, x=(T.FLOAT, ["m", depth]))


def two_products(weights, depth=128):
    g = Graph()
    a, b = (g.node("MatMul", "x", weights(g, depth, 128)) for _ in range(2))
    return g.model(g.node("Mul", a, g.node("Relu", b)), x=(T.FLOAT, ["m", depth]))


def embedding(weights):
    g = Graph()
    return g.model(g.node("Gather", weights(g, 192, 128), "ids"), ids=(T.INT32, ["m"]))


def tied(weights):
    g = Graph()
    table = weights(g, 192, 128)
    result = g.node("MatMul", g.node("Gather", table, "ids"), g.node("Transpose", table))
    return g.model(result, ids=(T.INT32, ["m"]))


def n_bits(bits=4, block=32, level=0, zero_points=False, depth=256, columns=192, is_tied=False):
    g, blocks = Graph(), -(-depth // block)
    inputs = [g.integers(np.uint8, columns, blocks, block * bits // 8), g.scales(columns, blocks)]
    inputs += [g.integers(np.uint8, columns, -(-blocks * bits // 8))] if zero_points else []
    x, fed = "x", {"x": (T.FLOAT, ["m", depth])}
    if is_tied:
        table = g.node("Reshape", inputs[0], g.weight(np.int64([columns, -1])))
        x = g.node("GatherBlockQuantized", table, "ids", *inputs[1:], bits=bits, block_size=block)
        fed = {"ids": (T.INT32, ["m"])}
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.model(g.node("MatMulNBits", x, *inputs, accuracy_level=level, **sizes), **fed)
