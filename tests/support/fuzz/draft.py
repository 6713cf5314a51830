"""An ONNX model that grows node by node. ONNX Runtime runs each node as it is added.

That tells valid nodes from others, and gives shapes, magnitudes and the expected results. Inputs
are small integers, so most tensors are exact. Each of the others carries a bound on its error.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnx
from checks import onnxruntime_outputs
from onnx import helper, numpy_helper

from stair.frontends.onnx.graphs import nested

OPSET = 19
MAX_ELEMENTS, MAX_MAGNITUDE, MAX_ERROR = 30_000, 2048, 0.02
EPSILON = 2.0**-23


class RejectedError(Exception):
    """The node is not valid, or its result could not be checked closely."""


def need(condition):
    if not condition:
        raise RejectedError


@dataclass(eq=False)
class Value:
    name: str
    arrays: list
    """One for each of the runs."""
    error: float = 0
    is_constant: bool = False

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """A dimension that differs between the runs is the tuple of its sizes."""
        sizes = zip(*(array.shape for array in self.arrays), strict=True)
        return tuple(each[0] if len(set(each)) == 1 else each for each in sizes)

    @property
    def largest(self):
        return max(np.abs(array.astype(float)).max(initial=0) for array in self.arrays)

    def longest(self, axes):
        return max(math.prod(array.shape[axis] for axis in axes) for array in self.arrays)


def small_integers(random, shape, dtype):
    low, high = {"b": (0, 2), "u": (0, 5)}.get(np.dtype(dtype).kind, (-3, 4))
    return np.asarray(random.integers(low, high, shape)).astype(dtype)


class Draft:
    def __init__(self, seed, runs):
        self._random, self.runs = np.random.default_rng(seed), runs
        self._count, self._symbols = 0, {}
        self.nodes, self.values, self._given = [], [], []

    def name(self):
        self._count += 1
        return f"t{self._count}"

    def input(self, shape, dtype):
        shapes = [
            [dim[run] if isinstance(dim, tuple) else dim for dim in shape]
            for run in range(self.runs)
        ]
        need(max(map(math.prod, shapes)) <= MAX_ELEMENTS)
        arrays = [small_integers(self._random, each, dtype) for each in shapes]
        self._given.append(Value(self.name(), arrays))
        return self._given[-1]

    def constant(self, array, dtype=None):
        arrays = [np.asarray(array, dtype)] * self.runs
        self._given.append(Value(self.name(), arrays, is_constant=True))
        return self._given[-1]

    def weights(self, shape, dtype):
        need(all(isinstance(dim, int) for dim in shape) and math.prod(shape) <= MAX_ELEMENTS)
        return self.constant(small_integers(self._random, shape, dtype))

    def add(self, op, *inputs, error=None, outputs=1, **attributes):
        """`error` is that of the result. By default the inputs' errors add up."""
        names = [self.name() for _ in range(outputs)]
        node = helper.make_node(
            op, [x.name if x else "" for x in inputs], names, f"{op}_{names[0]}", **attributes
        )
        used = _names_used([node])
        given = [x for x in (*self._given, *self.values) if x.name in used]
        results = [self._run(node, given, run) for run in range(self.runs)]
        values = [Value(name, [each[name] for each in results]) for name in names]
        error = sum(x.error for x in inputs if x) if error is None else error
        for value in values:
            need(max(array.size for array in value.arrays) <= MAX_ELEMENTS and value.rank <= 6)
            need(value.largest <= MAX_MAGNITUDE)  # false for NaN too
            value.error = error and error + 4 * EPSILON * value.largest
            need(value.error <= MAX_ERROR and (not error or value.dtype.itemsize >= 4))
        self.nodes.append(node)
        self.values += values
        return values[0]

    def _run(self, node, given, run):
        inputs = [declared(x.name, x.dtype, x.arrays[run].shape) for x in given]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
        model = _model(helper.make_graph([node], "node", inputs, outputs))
        try:
            return onnxruntime_outputs(model, {x.name: x.arrays[run] for x in given})
        except Exception:  # its kinds of error have no other base
            raise RejectedError from None

    def finish(self, extra):
        """The model, whose outputs are all unused values and `extra`; its inputs; its outputs."""
        used = _names_used(self.nodes)
        outputs = [x for x in self.values if x.name not in used or x in extra]
        given = [x for x in self._given if x.name in used]
        inputs = [x for x in given if not x.is_constant]
        graph = helper.make_graph(
            self.nodes,
            "fuzz",
            [declared(x.name, x.dtype, list(map(self._spelled, x.shape))) for x in inputs],
            [declared(x.name, x.dtype, [None] * x.rank) for x in outputs],
            [numpy_helper.from_array(x.arrays[0], x.name) for x in given if x.is_constant],
        )
        return _model(graph), inputs, outputs

    def _spelled(self, dim):
        if isinstance(dim, int):
            return dim
        return self._symbols.setdefault(dim, f"n{len(self._symbols)}")


def _names_used(nodes):
    """Also by the nodes in their bodies."""
    return {name for node in nodes for inner in nested(node) for name in inner.input}


def declared(name, dtype, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def _model(graph):
    return helper.make_model(
        graph, ir_version=9, opset_imports=[onnx.OperatorSetIdProto(version=OPSET)]
    )
