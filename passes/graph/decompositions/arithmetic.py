"""The elementwise ops, and those that multiply or slide a window."""

import functools
from collections.abc import Callable, Sequence
from math import prod

from xdsl.dialects import math
from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.core.dtypes import DType
from ....dialects.core.types import TensorType, shaped
from ....dialects.graph.constants import known_scalar
from ....dialects.graph.elementwise import FUNCTIONS, convert, reducer
from ....dialects.graph.kinds import ProductKind, ReduceKind
from ....dialects.index import ONE, Expr
from ....dialects.loop import DotPairsOp, DotQuadsOp, DotSignedQuadsOp
from ....dialects.loop.kinds import CastKind, Combiner
from ....dialects.loop.scalar import Body, Value
from ....targets.descriptions.costs import costs_of
from ...analysis.dataflow import module_around
from ...analysis.estimates import size_estimate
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
    return compute_result(
        op,
        lambda body, at: dequantized(
            op, op.difference_type, lambda n: read(body, op.inputs[n], at)
        ),
    )


def dequantized(op: graph.DequantizeOp, wide: DType, operand: Callable[[int], Value]) -> Value:
    """One element of the result, with the subtraction in the type `wide`. `operand` gives the
    element of each of the op's operands."""
    stored = op.stored_type
    value = convert(operand(0), stored, wide)
    if (zero_point := op.zero_point) is not None:
        known = known_scalar(zero_point)
        value -= convert(operand(1), stored, wide) if known is None else int(known)
    value = convert(value, wide, op.type.dtype)
    return value if op.scale is None else value * operand(len(op.inputs) - 1)


def decompose_bitcast(op: graph.BitcastOp) -> SSAValue:
    (x,), dtype = op.inputs, op.type.dtype
    source = shaped(x).dtype

    def element(body: Body, at: Point) -> Value:
        if source.bits == dtype.bits:
            return read(body, x, at).cast(dtype, CastKind.BITS)
        if source.bits > dtype.bits:
            count = source.bits // dtype.bits
            word = read(body, x, [*at[:-1], at[-1] // count])
            return bit_field(word, body.index(at[-1] % count * dtype.bits), dtype)
        count = dtype.bits // source.bits
        parts = (read(body, x, [*at[:-1], at[-1] * count + place]) for place in range(count))
        wide = (each.cast(DType.i32, CastKind.UNSIGNED) & (2**source.bits - 1) for each in parts)
        fields = (each << place * source.bits for place, each in enumerate(wide))
        return functools.reduce(Value.__or__, fields).cast(dtype)

    return compute_result(op, element)


def bit_field(word: Value, first_bit: Value, dtype: DType) -> Value:
    """The element of this type that starts at that bit of an integer."""
    wide = word.cast(DType.i32, CastKind.UNSIGNED).shift_in_zeros(first_bit.cast(DType.i32))
    return (wide & (2**dtype.bits - 1)).cast(dtype)


def _times(op: graph.ContractOp | graph.ConvOp, a: Value, b: Value) -> Value:
    if op.product is None:
        return a * b
    if op.product.data == ProductKind.PAIRS:
        return a.apply(DotPairsOp, b)
    return a.apply(DotQuadsOp if op.product.data == ProductKind.QUADS else DotSignedQuadsOp, b, 0)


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


def _under_tap(op: graph.Windowed, dim: int, position: Expr, tap: Expr) -> Expr:
    """Along one of the window's dimensions, the index that a tap reads for an output position."""
    return position * op.strides.data[dim] + tap * op.dilations.data[dim] - op.pads.data[dim]


def decompose_conv(op: graph.ConvOp) -> SSAValue:
    weights, groups = op.inputs[1], op.groups.data
    batch, all_filters, *sizes = op.type.shape
    filters, channels = all_filters // groups, shaped(weights).shape[1]
    positions, taps = _window_names(op)
    axes, (n, g, k, *at) = space(
        ["n", "g", "k", *positions], [batch, ONE * groups, filters, *sizes]
    )

    def term(body: Body, inner: Point) -> Value:
        under = (_under_tap(op, d, at[d], tap) for d, tap in enumerate(inner[1:]))
        indices = [n, g * channels + inner[0], *under]
        pixel = body.load(op.inputs[0], indices, inside(op.inputs[0], indices))
        return _times(op, pixel, body.load(weights, [g * filters + k, *inner]))

    total = reduce(Body(), Combiner.ADD, ["c", *taps], (channels, *op.window_shape), term)
    return emit_compute(op, op.type, axes, (n, g * filters + k, *at), total, window=_window(op))


def decompose_pool(op: graph.PoolOp) -> SSAValue:
    """A large window is taken one dimension at a time, so 5 x 5 taps cost only 5 + 5."""
    rank, costs = len(op.window_shape), costs_of(module_around(op))
    taps = [size_estimate(each) for each in op.window_shape]
    steps = prod(min(s, n) for s, n in zip(op.strides.data, taps, strict=True))
    if prod(taps) < costs.min_gain_to_separate * sum(taps) * steps:
        return _pool_along(op, op.inputs[0], range(rank))
    return functools.reduce(lambda x, d: _pool_along(op, x, [d]), range(rank), op.inputs[0])


def _pool_along(op: graph.PoolOp, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    """Pool only these of the window's dimensions."""
    (positions, taps), old = _window_names(op), shaped(x).shape
    shape = [new if d - 2 in dims else old[d] for d, new in enumerate(op.type.shape)]
    axes, at = space(["n", "c", *positions], shape)
    kind, fill = reducer(op.kind.data, op.type.dtype), op.type.dtype.lowest
    fill = fill if op.kind.data == ReduceKind.MAX else 0

    def term(body: Body, offset: Point) -> Value:
        moved = dict(zip(dims, offset, strict=True))
        inner = (_under_tap(op, d, i, moved[d]) if d in dims else i for d, i in enumerate(at[2:]))
        return body.load(x, indices := [*at[:2], *inner], inside(x, indices), fill)

    names, extents = [taps[d] for d in dims], tuple(op.window_shape[d] for d in dims)
    own = {*names, *(positions[d] for d in dims)}.intersection(_window(op))
    total = reduce(Body(), kind, names, extents, term)
    return emit_compute(op, TensorType.of(op.type.dtype, shape), axes, at, total, window=own)


def decompose_batch_norm(op: graph.BatchNormOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        scale, bias, mean, variance = (read(body, each, at[1:2]) for each in op.inputs[1:])
        deviation = (variance + op.epsilon.value).apply(math.SqrtOp)
        return (read(body, op.inputs[0], at) - mean) / deviation * scale + bias

    return compute_result(op, element)
