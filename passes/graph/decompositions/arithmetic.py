"""The elementwise ops, and those that multiply or slide a window."""

from xdsl.dialects import math
from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.core.types import shaped
from ....dialects.graph.constants import known_scalar
from ....dialects.graph.elementwise import FUNCTIONS, convert, reducer
from ....dialects.graph.kinds import ProductKind, ReduceKind
from ....dialects.index import ONE
from ....dialects.loop import DotPairsOp, DotQuadsOp
from ....dialects.loop.kinds import CastKind, Combiner
from ....dialects.loop.scalar import Body, Value
from ..computes import Point, axis_names, compute_result, emit_compute, inside, read, reduce, space


def decompose_elementwise(op: graph.ElementwiseOp) -> SSAValue:
    function, dtype = FUNCTIONS[op.kind.data].body, shaped(op.inputs[-1]).dtype
    return compute_result(
        op, lambda body, at: function(dtype, *(read(body, x, at) for x in op.inputs))
    )


def decompose_cast(op: graph.CastOp) -> SSAValue:
    (x,) = op.inputs
    return compute_result(
        op, lambda body, at: convert(read(body, x, at), shaped(x).dtype, op.type.dtype)
    )


def decompose_dequantize(op: graph.DequantizeOp) -> SSAValue:
    stored, wide = op.stored_type, op.difference_type

    def element(body: Body, at: Point) -> Value:
        value = convert(read(body, op.integers, at), stored, wide)
        if (zero_point := op.zero_point) is not None:
            known = known_scalar(zero_point)
            value -= (
                convert(read(body, zero_point, at), stored, wide) if known is None else int(known)
            )
        value = convert(value, wide, op.type.dtype)
        return value if op.scale is None else value * read(body, op.scale, at)

    return compute_result(op, element)


def decompose_bitcast(op: graph.BitcastOp) -> SSAValue:
    return compute_result(
        op, lambda body, at: read(body, op.inputs[0], at).cast(op.type.dtype, CastKind.BITS)
    )


def _times(op: graph.ContractOp | graph.ConvOp, a: Value, b: Value) -> Value:
    if op.product is None:
        return a * b
    return (
        a.apply(DotPairsOp, b)
        if op.product.data == ProductKind.PAIRS
        else a.apply(DotQuadsOp, b, 0)
    )


def decompose_contract(op: graph.ContractOp) -> SSAValue:
    *operands, output = op.letters
    sizes = op.sizes()
    summed = [letter for letter in sizes if letter not in output]
    axes, point = space(output, op.type.shape)

    def term(body: Body, inner: Point) -> Value:
        index = dict(zip([*output, *summed], point + inner, strict=True))
        a, b = (
            read(body, x, [index[letter] for letter in letters])
            for x, letters in zip(op.inputs, operands, strict=True)
        )
        return _times(op, a, b)

    total = reduce(Body(), Combiner.ADD, summed, tuple(sizes[letter] for letter in summed), term)
    return emit_compute(op, op.type, axes, point, total)


def _window_names(op: graph.Windowed) -> tuple[list[str], list[str]]:
    rank = len(op.window_shape)
    return axis_names(rank, "whd")[::-1], axis_names(rank, "srq")[::-1]


def _window(op: graph.Windowed) -> list[str]:
    """The axes along which the window slides, and those of its taps. One tap is no window."""
    dims = zip(*_window_names(op), op.window_shape, op.type.shape[2:], strict=True)
    return [name for *names, taps, places in dims if 1 not in (taps, places) for name in names]


def _tap(op: graph.Windowed, body: Body, at: Point, offset: Point, fill: float) -> Value:
    """The element at `offset` in the window of the output position `at`."""
    rows = zip(at[2:], offset, op.strides.data, op.dilations.data, op.pads.data, strict=False)
    indices = [*at[:2], *(i * stride + j * dilation - pad for i, j, stride, dilation, pad in rows)]
    return body.load(op.inputs[0], indices, inside(op.inputs[0], indices), fill)


def decompose_conv(op: graph.ConvOp) -> SSAValue:
    weights, groups = op.inputs[1], op.groups.data
    batch, all_filters, *sizes = op.type.shape
    filters, channels = all_filters // groups, shaped(weights).shape[1]
    positions, taps = _window_names(op)
    axes, (n, g, k, *at) = space(
        ["n", "g", "k", *positions], [batch, ONE * groups, filters, *sizes]
    )

    def term(body: Body, inner: Point) -> Value:
        c, offset = inner[0], inner[1:]
        pixel = _tap(op, body, (n, g * channels + c, *at), offset, 0)
        return _times(op, pixel, body.load(weights, [g * filters + k, *inner]))

    total = reduce(Body(), Combiner.ADD, ["c", *taps], (channels, *op.window_shape), term)
    return emit_compute(op, op.type, axes, (n, g * filters + k, *at), total, window=_window(op))


def decompose_pool(op: graph.PoolOp) -> SSAValue:
    positions, taps = _window_names(op)
    axes, at = space(["n", "c", *positions], op.type.shape)
    kind, fill = reducer(op.kind.data, op.type.dtype), op.type.dtype.lowest
    fill = fill if op.kind.data == ReduceKind.MAX else 0
    total = reduce(Body(), kind, taps, op.window_shape, lambda b, i: _tap(op, b, at, i, fill))
    return emit_compute(op, op.type, axes, at, total, window=_window(op))


def decompose_batch_norm(op: graph.BatchNormOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        scale, bias, mean, variance = (read(body, each, at[1:2]) for each in op.inputs[1:])
        deviation = (variance + op.epsilon.value).apply(math.SqrtOp)
        return (read(body, op.inputs[0], at) - mean) / deviation * scale + bias

    return compute_result(op, element)
