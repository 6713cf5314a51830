"""Seeded ONNX graphs of 2 to 30 nodes."""

import contextlib
import math
import random

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from . import control
from .draft import EPSILON, Draft, RejectedError, need

SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 11, 13, 16, 17, 24, 31, 32, 37]
TYPES = ["f4"] * 6 + ["f8", "f2", "i4", "i4", "i8", "i1", "u1", "i2", "u4", "?"]
MAX_NODES = 30


def random_graph(seed, doubles=True, most=MAX_NODES):
    """A model, and its inputs and outputs with their values in each of up to three runs."""
    rng = random.Random(seed)
    maker = _Maker(rng, Draft(seed, rng.choice([1, 1, 3])), doubles)
    wanted, nodes = min(int(2 + rng.random() ** 2.5 * (MAX_NODES - 1)), most), maker.draft.nodes
    tensors = [maker.first()]
    while len(nodes) < wanted:
        x = tensors[-1] if rng.random() < 0.75 else rng.choice(tensors)
        counts, maker.tensors = (len(nodes), len(maker.draft.values)), tensors
        with contextlib.suppress(RejectedError):
            y = maker.step(x)
            need(len(nodes) <= MAX_NODES)
            need(y.arrays[0].size or not x.arrays[0].size or rng.random() < 0.15)
            tensors.append(y)
            continue
        del nodes[counts[0] :], maker.draft.values[counts[1] :]
    return maker.draft.finish([x for x in tensors if rng.random() < 0.1])


class _Maker:
    def __init__(self, rng, draft, doubles):
        self.rng, self.draft, self.add, self.tensors = rng, draft, draft.add, []
        self.types = [each for each in TYPES if doubles or each != "f8"]

    def first(self):
        rng = self.rng
        while True:
            shape = [self.size() for _ in range(rng.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5]))]
            for _ in range(rng.choice([1, 1, 2]) * (self.draft.runs > 1 and bool(shape))):
                sizes = rng.choice([5, 9, 19]), rng.choice([0, 1, 1, 1]), rng.choice([2, 6, 16])
                shape[rng.randrange(len(shape))] = sizes
            with contextlib.suppress(RejectedError):
                return self.draft.input(shape, rng.choice(["f4"] * 20 + ["f2"] * 3 + self.types))

    def step(self, x):
        return self.rng.choice(_STEPS)(self, x)

    def size(self):
        return 0 if self.rng.random() < 0.01 else self.rng.choice(SIZES)

    def integers(self, values):
        return self.draft.constant(values, np.int64)

    def operand(self, shape, dtype):
        """A constant, or sometimes an input."""
        is_input = self.rng.random() < 0.25 or any(isinstance(dim, tuple) for dim in shape)
        return (self.draft.input if is_input else self.draft.weights)(shape, dtype)

    def partner(self, x):
        """A tensor that broadcasts with `x`, and is often one that is already in use."""
        rng = self.rng
        if rng.random() < 0.45:
            return rng.choice([y for y in self.tensors if y.dtype == x.dtype and _fit(x, y)] or [x])
        shape = [
            self.size() if d == 1 and rng.random() < 0.2 else rng.choice([d, 1]) for d in x.shape
        ]
        return self.operand(shape[rng.randint(0, x.rank) :], x.dtype)

    def axis(self, x):
        need(x.rank)
        return self.rng.randrange(-x.rank, x.rank)

    def axes(self, x):
        need(x.rank)
        return self.rng.sample(range(x.rank), self.rng.randint(1, min(x.rank, 3)))

    # Elementwise.

    def unary(self, x):
        return self.add(self.rng.choice(["Relu", "Relu", "Abs", "Neg", "Identity", "Not"]), x)

    def clip(self, x):
        need(x.dtype != bool)
        low, high = (self.draft.constant(each, x.dtype) for each in (0, 6))
        return self.add("Clip", x, self.rng.choice([low, None]), high)

    def smooth(self, x):
        op = self.rng.choice(["Tanh", "Sigmoid", "Erf", "Softsign", "LeakyRelu", "HardSigmoid"])
        return self.add(op, x, error=1.2 * x.error + 1e-6)

    def binary(self, x):
        operands = self.rng.sample([x, self.partner(x)], 2)
        ops = ["And", "Or", "Xor"] if x.dtype == bool else ["Add", "Add", "Add", "Max", "Min"]
        ops += ["Sub"] * (x.dtype.kind in "if") + ["BitwiseXor", "BitwiseAnd"] * (
            x.dtype.kind in "iu"
        )
        return self.add(self.rng.choice(ops), *operands)

    def multiply(self, x):
        y = self.partner(x)
        return self.add("Mul", x, y, error=_product_error(x, y, 1))

    def divide(self, x):
        need(x.dtype != bool)
        by = self.draft.constant(self.rng.choice([2, 3, 7]), x.dtype)
        if self.rng.random() < 0.5:
            return self.add("Div", x, by, error=(x.dtype.kind == "f") * (x.error + 1e-9))
        need(not x.error)
        return self.add("Mod", x, by, fmod=int(x.dtype.kind == "f" or self.rng.random() < 0.5))

    def compare(self, x):
        y = self.partner(x)
        need(not x.error and not y.error)
        mask = self.add(self.rng.choice(["Less", "Equal", "GreaterOrEqual"]), x, y)
        return self.add("Where", mask, x, self.partner(x)) if self.rng.random() < 0.7 else mask

    def cast(self, x):
        to = np.dtype(self.rng.choice(self.types))
        need(to != x.dtype and (not x.error or to.kind == "f"))
        if to.kind in "iu" and x.dtype.kind == "f":  # ONNX leaves the others undefined
            need(x.largest < 128 and (to.kind == "i" or all((a >= 0).all() for a in x.arrays)))
        return self.add("Cast", x, to=np_dtype_to_tensor_dtype(to))

    # Movement.

    def transpose(self, x):
        need(x.rank > 1)
        return self.add("Transpose", x, perm=self.rng.sample(range(x.rank), x.rank))

    def reshape(self, x):
        rng, dims = self.rng, list(x.shape)
        if x.rank > 1 and rng.random() < 0.7:
            d = rng.randrange(x.rank - 1)
            pair = dims[d : d + 2]
            dims[d : d + 2] = [math.prod(pair) if tuple not in map(type, pair) else ()]
        if dims and rng.random() < 0.7 and isinstance(dims[d := rng.randrange(len(dims))], int):
            factor = rng.choice([f for f in (1, 2, 3, 4, 5, 7, 8) if dims[d] % f == 0])
            dims[d : d + 1] = rng.sample([dims[d] // factor, factor], 2)
        spelled = [
            dim if isinstance(dim, int) else 0 if x.shape[d : d + 1] == (dim,) else -1
            for d, dim in enumerate(dims)
        ]
        need(-1 not in spelled or all(array.size for array in x.arrays))
        return self.add("Reshape", x, self.integers(spelled), allowzero=int(0 in dims))

    def reshape_as(self, x):
        """To the shape of another tensor, as exporters write it."""
        sizes = [array.size for array in x.arrays]
        others = [y for y in self.tensors if [a.size for a in y.arrays] == sizes and y is not x]
        need(others and all(sizes))
        return self.add("Reshape", x, self.add("Shape", self.rng.choice(others), error=0))

    def flatten(self, x):
        return self.add("Flatten", x, axis=self.rng.randint(0, x.rank))

    def squeeze(self, x):
        if 1 in x.shape and self.rng.random() < 0.6:
            return self.add("Squeeze", x, self.integers([x.shape.index(1)]))
        return self.add("Unsqueeze", x, self.integers([self.rng.randint(0, x.rank)]))

    def slice(self, x):
        rng, axes = self.rng, self.axes(x)
        steps = [rng.choice([1, 1, 1, 2, 3, -1, -2]) for _ in axes]
        starts = [rng.choice([0, 0, 1, 2, -2] if step > 0 else [-1, -1, 5]) for step in steps]
        ends = [rng.choice([999, 999, -1, 6] if step > 0 else [-999, -999, 0]) for step in steps]
        return self.add("Slice", x, *map(self.integers, (starts, ends, axes, steps)))

    def pad(self, x):
        need(x.rank)
        pads = self.integers([self.rng.choice([0, 0, 0, 1, 2]) for _ in range(2 * x.rank)])
        mode = self.rng.choice(["constant"] * 4 + ["edge", "reflect"])
        need(mode == "constant" or all(min(array.shape) > 2 for array in x.arrays))
        fill = self.rng.choice([None, None, self.draft.constant(1, x.dtype)])
        return self.add("Pad", x, pads, fill, mode=mode)

    def concat(self, x):
        axis, shape = self.axis(x), list(x.shape)
        shape[axis] = self.size()
        parts = [y for y in self.tensors if (y.shape, y.dtype) == (x.shape, x.dtype)]
        parts = [
            x,
            *self.rng.choices([*parts, self.operand(shape, x.dtype)], k=self.rng.randint(1, 3)),
        ]
        return self.add("Concat", *self.rng.sample(parts, len(parts)), axis=axis)

    def split(self, x):
        size = x.shape[axis := self.axis(x)]
        need(isinstance(size, int))
        first = self.rng.randint(0, size)
        self.add("Split", x, self.integers([first, size - first]), axis=axis, outputs=2)
        return self.rng.choice(self.draft.values[-2:])

    def gather(self, x):
        axis, rng = self.axis(x), self.rng
        need(size := min(array.shape[axis] for array in x.arrays))
        if size > 3 and rng.random() < 0.3:
            return self.add("Gather", x, self.draft.input([self.size()], np.int64), axis=axis)
        shape = rng.choice([[], [self.size()], [2, rng.choice([1, 3])]])
        indices = np.reshape([rng.randrange(-size, size) for _ in range(math.prod(shape))], shape)
        return self.add("Gather", x, self.integers(indices), axis=axis)

    def repeat(self, x):
        if x.rank and self.rng.random() < 0.5:
            return self.add(
                "Tile", x, self.integers([self.rng.choice([1, 1, 2, 3]) for _ in x.shape])
            )
        shape = [self.rng.choice(SIZES) if dim == 1 else 1 for dim in (1, *x.shape)]
        return self.add("Expand", x, self.integers(shape[self.rng.random() < 0.8 :]))

    def rearrange(self, x):
        if self.rng.random() < 0.3:
            return self.add("Trilu", x, self.integers(1), upper=self.rng.randint(0, 1))
        need(x.rank == 4)
        if self.rng.random() < 0.5:
            return self.add("SpaceToDepth", x, blocksize=2)
        return self.add("DepthToSpace", x, blocksize=2, mode=self.rng.choice(["DCR", "CRD"]))

    # Reductions.

    def reduce(self, x):
        axes, op = self.axes(x), self.rng.choice(["Sum", "Sum", "Max", "Min", "Mean", "L1"])
        count, keep = x.longest(axes), int(self.rng.random() < 0.6)
        need(op in ("Sum", "L1") or all(a.shape[d] for a in x.arrays for d in axes))
        need(op != "Mean" or x.dtype.kind == "f")
        need(x.dtype != np.float16 or count * x.largest <= 2048)
        summed = x.error and count * (x.error + 8 * EPSILON * x.largest)
        mean = x.error + 8 * EPSILON * x.largest + 1e-9
        error = {"Sum": summed, "L1": summed, "Mean": mean}.get(op)
        y = self.add(f"Reduce{op}", x, self.integers(axes), keepdims=keep, error=error)
        return self.add("Sub", x, y) if keep and self.rng.random() < 0.5 else y

    def scan(self, x):
        axis, flag = self.axis(x), self.rng.randint(0, 1)
        need(not x.error and all(array.shape[axis] for array in x.arrays))
        if self.rng.random() < 0.4:
            return self.add("CumSum", x, self.integers(axis), reverse=flag)
        return self.add(self.rng.choice(["ArgMax", "ArgMin"]), x, axis=axis, select_last_index=flag)

    def normalize(self, x):
        axis = self.axis(x)
        if self.rng.random() < 0.6:
            return self.add("Softmax", x, axis=axis, error=2 * x.error + 4e-6)
        need(x.largest < 20 and x.arrays[0].size)
        scale = self.draft.weights(x.shape[axis:], x.dtype)
        error = 3 * (2 + 2 * x.largest) * x.error + 2e-4
        return self.add("LayerNormalization", x, scale, axis=axis, epsilon=1.0, error=error)

    def batch_norm(self, x):
        need(x.rank > 1 and x.dtype == np.float32)
        scale, bias, mean = (self.draft.weights(x.shape[1:2], x.dtype) for _ in range(3))
        variance = self.draft.constant(np.full(x.shape[1], 3), x.dtype)
        error = 2 * x.error + 32 * EPSILON * (x.largest + 4)
        return self.add(
            "BatchNormalization", x, scale, bias, mean, variance, epsilon=1.0, error=error
        )

    # Products.

    def product(self, op, a, b, count, *more, **attributes):
        need(count * a.largest * b.largest < 2**22)
        return self.add(op, a, b, *more, error=_product_error(a, b, count), **attributes)

    def matmul(self, x):
        need(x.rank)
        rng, depth = self.rng, x.shape[-1]
        batch = [rng.choice([dim, 1]) for dim in x.shape[:-2]]
        shape = rng.choice(
            [[depth]] + [[depth, self.size()]] * 6 + [[*batch, depth, self.size()]] * 2
        )
        op = "MatMulInteger" if x.dtype.itemsize == 1 else "MatMul"
        return self.product(op, x, self.operand(shape, x.dtype), x.longest([-1]))

    def left_matmul(self, x):
        need(x.rank > 1)
        left = self.operand([self.size(), x.shape[-2]], x.dtype)
        return self.product("MatMul", left, x, x.longest([-2]))

    def gram(self, x):
        need(x.rank > 1)
        pair = [x, self.add("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])]
        a, b = self.rng.sample(pair, 2)
        return self.product("MatMul", a, b, a.longest([-1]))

    def gemm(self, x):
        need(x.rank == 2)
        flip, columns = self.rng.randint(0, 1), self.size()
        weights = self.operand([columns, x.shape[1 - flip]], x.dtype)
        bias = self.operand([columns], x.dtype)
        return self.product("Gemm", x, weights, x.longest([1 - flip]), bias, transA=flip, transB=1)

    def einsum(self, x):
        need(x.rank and all(array.size for array in x.arrays))  # or ONNX Runtime would crash
        rng, summed = self.rng, self.axes(x)
        own = "abcdef"[: x.rank]
        other = [
            *summed,
            *(d for d in range(x.rank) if d not in summed and rng.random() < 0.3),
            None,
        ]
        rng.shuffle(other)
        y = self.operand(
            [self.rng.choice(SIZES) if d is None else x.shape[d] for d in other], x.dtype
        )
        kept = [own[d] for d in range(x.rank) if d not in summed] + ["z"]
        letters = "".join("z" if d is None else own[d] for d in other)
        equation = f"{own},{letters}->{''.join(rng.sample(kept, len(kept)))}"
        return self.product("Einsum", x, y, x.longest(summed), equation=equation)

    # Windows.

    def window(self, x):
        need(3 <= x.rank <= 5 and all(min(array.shape[1:]) for array in x.arrays))
        rng = self.rng
        sizes = [rng.choice([1, 1, 2, 3, 3, 3, 5]) for _ in x.shape[2:]]
        dilations = [rng.choice([1, 1, 1, 1, 2]) for _ in sizes]
        spans = [(size - 1) * dilation for size, dilation in zip(sizes, dilations, strict=True)]
        before = [rng.choice([span // 2, 0]) for span in spans]
        shortest = np.min([array.shape[2:] for array in x.arrays], 0)
        pairs = zip(spans, before, shortest, strict=True)
        after = [span - pad if length <= span else pad for span, pad, length in pairs]
        strides = [rng.choice([1, 1, 1, 2]) for _ in sizes]
        return sizes, {"strides": strides, "pads": before + after, "dilations": dilations}

    def conv(self, x):
        (sizes, options), rng, channels = self.window(x), self.rng, x.shape[1]
        need(isinstance(channels, int))
        groups = rng.choice([1, 1, 1, channels, 2 - channels % 2])
        filters = groups * rng.choice([1, 1, 2] if groups == channels > 1 else SIZES)
        count = channels // groups * math.prod(sizes)
        bias = rng.choice([None, self.operand([filters], x.dtype)])
        if rng.random() < 0.1:
            weights = self.operand([channels, filters // groups, *sizes], x.dtype)
            options["pads"] = [0] * len(options["pads"])
            return self.product("ConvTranspose", x, weights, count, bias, group=groups, **options)
        weights = self.operand([filters, channels // groups, *sizes], x.dtype)
        if x.dtype.itemsize == 1:
            return self.product("ConvInteger", x, weights, count, group=groups, **options)
        return self.product("Conv", x, weights, count, bias, group=groups, **options)

    def pool(self, x):
        sizes, options = self.window(x)
        if self.rng.random() < 0.6:
            need(x.dtype.kind == "f" or max(options["dilations"]) == 1)
            return self.add("MaxPool", x, kernel_shape=sizes, **options)
        need(max(options["dilations"]) == 1)
        options["count_include_pad"] = self.rng.randint(0, 1)
        error = x.error + 8 * EPSILON * x.largest + 1e-9
        return self.add("AveragePool", x, kernel_shape=sizes, error=error, **options)


def _fit(x, y):
    pairs = zip(reversed(x.shape), reversed(y.shape), strict=False)
    return all(a == b or 1 in (a, b) for a, b in pairs)


def _product_error(a, b, count):
    carried = a.error * b.largest + b.error * a.largest + a.error * b.error
    return carried and count * (carried + 4 * EPSILON * a.largest * b.largest)


_WEIGHTS = {
    **dict.fromkeys(["clip", "smooth", "divide", "compare", "reshape_as", "flatten", "squeeze"], 1),
    **dict.fromkeys(["split", "gather", "repeat", "rearrange", "scan", "normalize"], 1),
    **dict.fromkeys(["batch_norm", "left_matmul", "gram", "gemm", "einsum", "multiply"], 1),
    **dict.fromkeys(["unary", "cast", "slice", "pad", "concat", "pool"], 2),
    "transpose": 3,
    "reshape": 3,
    "reduce": 3,
    "binary": 4,
    "matmul": 4,
    "conv": 8,
}
_STEPS = [getattr(_Maker, name) for name, weight in _WEIGHTS.items() for _ in range(weight)]
_STEPS += [control.branch] * 4 + [control.loop] * 2 + [control.scan]
