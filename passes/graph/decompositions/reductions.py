"""The ops that reduce rows: plain reductions, softmax and layer norm."""

from collections.abc import Callable

from xdsl.dialects import math
from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.core.dtypes import DType
from ....dialects.core.types import shaped
from ....dialects.graph.elementwise import FUNCTIONS, convert, reducer
from ....dialects.graph.kinds import ElementwiseKind, ReduceKind
from ....dialects.index import ONE, ZERO, product
from ....dialects.loop.floats import FORMATS
from ....dialects.loop.kinds import CastKind, Combiner
from ....dialects.loop.scalar import Body, Value
from ....targets.descriptions.costs import costs_of
from ...analysis.dataflow import module_around
from ...analysis.estimates import size_estimate
from ..computes import Element, Point, axis_names, compute, compute_result, read, reduce


def _along(
    op: graph.Named,
    axes: tuple[int, ...],
    kind: str,
    term: Element,
    finish: Callable[[Value], Value] = lambda total: total,
    over: SSAValue | None = None,
) -> SSAValue:
    """Reduce `term` along some dimensions of its space, by default that of the op's operand."""
    type = shaped(over or op.inputs[0])
    extents = tuple(type.shape[d] for d in axes)

    def element(body: Body, at: Point) -> Value:
        def placed(inner_body: Body, inner: Point) -> Value:
            moved = dict(zip(axes, inner, strict=True))
            return term(inner_body, tuple(moved.get(d, index) for d, index in enumerate(at)))

        names = axis_names(len(axes), "rstuv")
        how = reducer(Combiner.ADD if kind == ReduceKind.MEAN else kind, type.dtype)
        total = reduce(body, how, names, extents, placed)
        if kind == ReduceKind.MEAN:
            count = convert(body.index(product(extents)), DType.i64, type.dtype)
            total = FUNCTIONS[ElementwiseKind.DIV].body(type.dtype, total, count)
        return finish(total)

    shape = tuple(ONE if d in axes else dim for d, dim in enumerate(type.shape))
    return compute(op, type.dtype, shape, element)


def _reader(tensor: SSAValue) -> Element:
    return lambda body, at: read(body, tensor, at)


def decompose_reduce(op: graph.ReduceOp) -> SSAValue:
    """Threads can't share one long reduction, so each row of it is reduced first."""
    x, axes, kind = shaped(op.inputs[0]), op.axes.data, op.kind.data
    long = [d for d in sorted(axes) if x.shape[d] != 1]
    if (
        op.type.size != 1
        or len(long) < 2
        or size_estimate(x.size) < costs_of(module_around(op)).two_level_reduction_elements
        or kind == ReduceKind.MEAN
    ):
        return _along(op, axes, kind, _reader(op.inputs[0]))
    rows = _along(op, tuple(long[1:]), kind, _reader(op.inputs[0]))
    return _along(op, axes, kind, _reader(rows), over=rows)


def to_ordered(x: Value) -> Value:
    """Map a float to an integer of the same order. Integers compare faster, and in a softmax a NaN
    reaches the sum in any case."""
    return _flip_if_negative(x.cast(FORMATS[x.dtype].integer, CastKind.BITS))


def from_ordered(key: Value, dtype: DType) -> Value:
    return _flip_if_negative(key).cast(dtype, CastKind.BITS)


def _flip_if_negative(bits: Value) -> Value:
    return bits ^ (bits >> (8 * bits.dtype.size - 1)).shift_in_zeros(1)


def decompose_softmax(op: graph.SoftmaxOp) -> SSAValue:
    x, dtype = _reader(op.inputs[0]), op.type.dtype

    def key(body: Body, at: Point) -> Value:
        return to_ordered(x(body, at))

    largest = _reader(
        _along(op, op.axes.data, ReduceKind.MAX, key, lambda k: from_ordered(k, dtype))
    )
    powers = _reader(
        compute_result(op, lambda b, at: (x(b, at) - largest(b, at)).apply(math.ExpOp))
    )
    scale = _reader(_along(op, op.axes.data, Combiner.ADD, powers, lambda total: 1 / total))
    return compute_result(op, lambda b, at: powers(b, at) * scale(b, at))


def decompose_layer_norm(op: graph.LayerNormOp) -> SSAValue:
    """Elements are counted from their row's first. So the mean of a row that lies far from 0 keeps
    its digits, and that of equal elements is exact."""

    def x(body: Body, at: Point) -> Value:
        first = [ZERO if d in op.axes.data else index for d, index in enumerate(at)]
        return read(body, op.inputs[0], at) - read(body, op.inputs[0], first)

    mean = _reader(_along(op, op.axes.data, ReduceKind.MEAN, x))

    def square(body: Body, at: Point) -> Value:
        centred = x(body, at) - mean(body, at)
        return centred * centred

    def inverse_deviation(variance: Value) -> Value:
        return 1 / (variance + op.epsilon.value).apply(math.SqrtOp)

    scale = _reader(_along(op, op.axes.data, ReduceKind.MEAN, square, inverse_deviation))
    return compute_result(op, lambda b, at: (x(b, at) - mean(b, at)) * scale(b, at))
