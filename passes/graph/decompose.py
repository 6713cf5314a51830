from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import math
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.attributes import TextAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error
from ...dialects.core.interface.signature import MAX_SIZE
from ...dialects.core.ops import derive_from
from ...dialects.core.rewriting import insert_before, replace
from ...dialects.core.types import shaped
from ...dialects.graph.elementwise import FUNCTIONS, convert, reducer
from ...dialects.graph.kinds import ProductKind, ReduceKind
from ...dialects.index import (
    ONE,
    ZERO,
    Expr,
    Shape,
    equal,
    linearize,
    minimum,
    product,
    relocate,
    variable,
    within,
)
from ...dialects.interpreter.named import GATHER_FAILURE
from ...dialects.loop import DotPairsOp, DotQuadsOp
from ...dialects.loop.floats import FORMATS
from ...dialects.loop.kinds import CastKind
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import CheckOp, MainOp
from ...targets.descriptions.attribute import has_target, target_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, ops_of
from ..analysis.estimates import size_estimate
from ..analysis.tables import computed_in_the_run, reads_in_the_run
from ..base import MainPass
from .computes import Element, Point, axis_names, compute, emit_compute, inside, read, reduce, space
from .irregular import LOOP_RULES, call_loops

MAX_PARTS = 16
"""That one compute concatenates."""

SHARED_REDUCTION = 1 << 15


@dataclass(frozen=True)
class Decompose(MainPass):
    """Rewrite each named op as `graph.compute`: index maps and a scalar body.

    This is the one definition of each op that compiled code follows, on every target. Ops on
    constants alone stay named, for `evaluate-weights`, unless they make a range, a mask or another
    table that is cheaper to compute than to store. An irregular op becomes a kernel of loops.

        %y = graph.contract "mk,kn->mn" %a, %b : f32[2, 4]

    becomes

        %y = graph.compute over [m: 2, n: 4] at [m, n] : f32[2, 4] {
          %sum = loop.reduce add over [k: 3] : f32 {
            %0 = loop.load %a[m, k] : f32
            %1 = loop.load %b[k, n] : f32
            %2 = arith.mulf %0, %1 : f32
            loop.yield %2
          }
          loop.yield %sum
        }
    """

    name = "decompose"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants = constant_values(main)
        named, target = ops_of(main, graph.Named), target_of(module) if has_target(module) else None
        computed = computed_in_the_run(main, constants, target)
        # Users go first, so that a table's uses by kernels are loads by the time it is reached.
        for op in reversed([op for op in named if op.result in computed]):
            table = _decomposed(op, main, module, target)
            for use in list(op.result.uses):  # the op stays for what is folded or packed
                if reads_in_the_run(use.operation, constants, set()):
                    use.operation.operands[use.index] = table
        for op in (op for op in named if op.result not in constants):
            replace(op, _decomposed(op, main, module, target))


def _decomposed(op: graph.Named, main: MainOp, module: ModuleOp, target: Target | None) -> SSAValue:
    if isinstance(op, graph.ScatterOp) and op.inputs[3:] and target and target.texel_lanes:
        return _scatter_by_looking(op)
    if type(op) in LOOP_RULES:
        return call_loops(op, main, module)
    if isinstance(op, graph.ConcatOp):
        return _concat(op, target)
    if type(op) not in _RULES:
        raise Error(f"{op.name} has no decomposition")
    return _RULES[type(op)](op)


def _result(op: graph.Named, element: Element) -> SSAValue:
    return compute(op, op.type.dtype, op.type.shape, element)


def _elementwise(op: graph.ElementwiseOp) -> SSAValue:
    function, dtype = FUNCTIONS[op.kind.data].body, shaped(op.inputs[-1]).dtype
    return _result(op, lambda body, at: function(dtype, *(read(body, x, at) for x in op.inputs)))


def _cast(op: graph.CastOp) -> SSAValue:
    (x,) = op.inputs
    return _result(op, lambda body, at: convert(read(body, x, at), shaped(x).dtype, op.type.dtype))


def _bitcast(op: graph.BitcastOp) -> SSAValue:
    return _result(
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


def _contract(op: graph.ContractOp) -> SSAValue:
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

    total = reduce(Body(), "add", summed, tuple(sizes[letter] for letter in summed), term)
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


def _conv(op: graph.ConvOp) -> SSAValue:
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

    total = reduce(Body(), "add", ["c", *taps], (channels, *op.window_shape), term)
    return emit_compute(op, op.type, axes, (n, g * filters + k, *at), total, window=_window(op))


def _pool(op: graph.PoolOp) -> SSAValue:
    positions, taps = _window_names(op)
    axes, at = space(["n", "c", *positions], op.type.shape)
    kind, fill = reducer(op.kind.data, op.type.dtype), op.type.dtype.lowest
    fill = fill if op.kind.data == ReduceKind.MAX else 0
    total = reduce(Body(), kind, taps, op.window_shape, lambda b, i: _tap(op, b, at, i, fill))
    return emit_compute(op, op.type, axes, at, total, window=_window(op))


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
        how = reducer("add" if kind == "mean" else kind, type.dtype)
        total = reduce(body, how, names, extents, placed)
        if kind == "mean":
            count = convert(body.index(product(extents)), DType.i64, type.dtype)
            total = FUNCTIONS["div"].body(type.dtype, total, count)
        return finish(total)

    shape = tuple(ONE if d in axes else dim for d, dim in enumerate(type.shape))
    return compute(op, type.dtype, shape, element)


def _reader(tensor: SSAValue) -> Element:
    return lambda body, at: read(body, tensor, at)


def _reduce(op: graph.ReduceOp) -> SSAValue:
    """Threads can't share one long reduction, so each row of it is reduced first."""
    x, axes, kind = shaped(op.inputs[0]), op.axes.data, op.kind.data
    long = [d for d in sorted(axes) if x.shape[d] != 1]
    if (
        op.type.size != 1
        or len(long) < 2
        or size_estimate(x.size) < SHARED_REDUCTION
        or kind == "mean"
    ):
        return _along(op, axes, kind, _reader(op.inputs[0]))
    rows = _along(op, tuple(long[1:]), kind, _reader(op.inputs[0]))
    return _along(op, axes, kind, _reader(rows), over=rows)


def _softmax(op: graph.SoftmaxOp) -> SSAValue:
    x = _reader(op.inputs[0])
    dtype, integer = op.type.dtype, FORMATS[op.type.dtype].integer

    def ordered(bits: Value) -> Value:
        """Its own inverse. Integers compare faster, and a NaN reaches the sum in any case."""
        return bits ^ (bits >> (8 * integer.size - 1)).shift_in_zeros(1)

    def key(body: Body, at: Point) -> Value:
        return ordered(x(body, at).cast(integer, CastKind.BITS))

    largest = _reader(
        _along(op, op.axes.data, "max", key, lambda k: ordered(k).cast(dtype, CastKind.BITS))
    )
    powers = _reader(_result(op, lambda b, at: (x(b, at) - largest(b, at)).apply(math.ExpOp)))
    scale = _reader(_along(op, op.axes.data, "add", powers, lambda total: 1 / total))
    return _result(op, lambda b, at: powers(b, at) * scale(b, at))


def _layer_norm(op: graph.LayerNormOp) -> SSAValue:
    """Elements are counted from their row's first. So the mean of a row that lies far from 0 keeps
    its digits, and that of equal elements is exact."""

    def x(body: Body, at: Point) -> Value:
        first = [ZERO if d in op.axes.data else index for d, index in enumerate(at)]
        return read(body, op.inputs[0], at) - read(body, op.inputs[0], first)

    mean = _reader(_along(op, op.axes.data, "mean", x))

    def square(body: Body, at: Point) -> Value:
        centred = x(body, at) - mean(body, at)
        return centred * centred

    def inverse_deviation(variance: Value) -> Value:
        return 1 / (variance + op.epsilon.value).apply(math.SqrtOp)

    scale = _reader(_along(op, op.axes.data, "mean", square, inverse_deviation))
    return _result(op, lambda b, at: (x(b, at) - mean(b, at)) * scale(b, at))


def _batch_norm(op: graph.BatchNormOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        scale, bias, mean, variance = (read(body, each, at[1:2]) for each in op.inputs[1:])
        deviation = (variance + op.epsilon.value).apply(math.SqrtOp)
        return (read(body, op.inputs[0], at) - mean) / deviation * scale + bias

    return _result(op, element)


def _moved(op: graph.Named, source: Callable[[Point], list[Expr] | Point]) -> SSAValue:
    return _result(op, lambda body, at: read(body, op.inputs[0], source(at)))


def _reshape(op: graph.ReshapeOp) -> SSAValue:
    shape = shaped(op.inputs[0]).shape
    return _moved(op, lambda at: relocate(at, op.type.shape, shape))


def _transpose(op: graph.TransposeOp) -> SSAValue:
    return _moved(op, lambda at: [at[op.order.data.index(d)] for d in range(len(at))])


def _broadcast(op: graph.BroadcastOp) -> SSAValue:
    shape = shaped(op.inputs[0]).shape
    skipped = len(op.type.shape) - len(shape)

    def source(at: Point) -> list[Expr]:
        # A dimension that differs from the result's is 1, or is equal to it at run time.
        rows = zip(at[skipped:], shape, op.type.shape[skipped:], strict=True)
        return [i if old == new or not old.names else minimum(i, old - 1) for i, old, new in rows]

    return _moved(op, source)


def _slice(op: graph.SliceOp) -> SSAValue:
    starts, steps = op.starts.data, op.steps.data
    return _moved(op, lambda at: [a + i * n for a, i, n in zip(starts, at, steps, strict=True)])


def _pad(op: graph.PadOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        indices = [index - before for index, before in zip(at, op.pads.data, strict=False)]
        return body.load(op.inputs[0], indices, inside(op.inputs[0], indices), op.fill.value)

    return _result(op, element)


def _concat(op: graph.ConcatOp, target: Target | None) -> SSAValue:
    """In rounds, since each element tries every part, and a GPU kernel takes only so many."""
    parts, most = list(op.inputs), MAX_PARTS
    while target and most > 2 and not target.takes(most):
        most -= 1
    while len(parts) > most:
        parts = [_join(op, parts[i : i + most]) for i in range(0, len(parts), most)]
    return _join(op, parts)


def _join(op: graph.ConcatOp, parts: list[SSAValue]) -> SSAValue:
    axis = op.axis.data

    def element(body: Body, at: Point) -> Value:
        result, start = None, ZERO
        for part in parts:
            index, size = at[axis] - start, shaped(part).shape[axis]
            value = body.load(part, [*at[:axis], index, *at[axis + 1 :]], within(index, size))
            result = value if result is None else result.where(body.predicate((index,)), value)
            start += size
        assert result is not None
        return result

    length = sum((shaped(part).shape[axis] for part in parts), ZERO)
    shape = (*op.type.shape[:axis], length, *op.type.shape[axis + 1 :])
    return compute(op, op.type.dtype, shape, element)


def _check(op: graph.Named, shape: Shape, fails: Element, message: str) -> None:
    """End the run if `fails`, an i32, is not 0 somewhere."""
    names = axis_names(len(shape))
    failed = compute(op, DType.i32, (), lambda body, _: reduce(body, "umax", names, shape, fails))
    derive_from(check := CheckOp([failed], message=TextAttr(message)), op)
    insert_before(op, check)


def _scatter_by_looking(op: graph.ScatterOp) -> SSAValue:
    """Each row takes the last of its likely updates that names it."""
    (x, indices, updates, likely), loaded = op.inputs, variable("%0")
    rows, count, tries = op.type.shape[1], shaped(indices).shape[1], shaped(likely).shape[1:]

    def last(body: Body, at: Point) -> Value:
        def naming(inner: Body, turn: Point) -> Value:
            update = inner.load(likely, [at[1], *turn])
            row = inner.load(indices, [at[0], loaded], within(loaded, count), -1, [update.ssa])
            return update.like(-1).where(row.equals(inner.index(at[1])), update)

        return reduce(body, "max", ["t"], tries, naming)

    chosen = compute(op, DType.i64, op.type.shape[:2], last)

    def is_missed(body: Body, at: Point) -> Value:
        row = [body.load(indices, at).ssa]
        taken = body.load(chosen, [at[0], loaded], within(loaded, rows), MAX_SIZE, row)
        return (taken < body.index(at[1])).cast(DType.i32, CastKind.UNSIGNED)

    def element(body: Body, at: Point) -> Value:
        update = body.load(chosen, at[:2])
        new = body.load(updates, [at[0], loaded, at[2]], within(loaded, count), 0, [update.ssa])
        return new.where(update < 0, read(body, x, at))

    _check(op, shaped(indices).shape, is_missed, "on this target, an index must be in its window")
    return _result(op, element)


def _gather(op: graph.GatherOp) -> SSAValue:
    (x, indices), axis = op.inputs, op.axis.data
    count, listed = shaped(x).shape[axis], shaped(indices).shape

    def position(body: Body, at: Point) -> Value:
        index = read(body, indices, at).cast(DType.i64)
        return index if op.fill else index.where(index < 0, index + body.index(count))

    def is_outside(body: Body, at: Point) -> Value:
        return (
            body.index(count).compare("ule", position(body, at)).cast(DType.i32, CastKind.UNSIGNED)
        )

    def element(body: Body, at: Point) -> Value:
        rest = axis + len(listed) - op.batch_rank
        chosen = position(body, (*at[: op.batch_rank], *at[axis:rest]))
        source, fill = [*at[:axis], variable("%0"), *at[rest:]], op.fill.value if op.fill else 0
        # The mask keeps the load safe by itself, wherever fusion takes it.
        return body.load(x, source, within(variable("%0"), count), fill, [chosen.ssa])

    if op.fill is None:
        _check(op, listed, is_outside, GATHER_FAILURE)
    return _result(op, element)


def _pack(op: graph.PackOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        indices = [at[op.order.data.index(d)] for d in range(len(at) - 1)]
        indices[op.axis.data] = indices[op.axis.data] * op.block.data + at[-1]
        return body.load(op.inputs[0], indices, inside(op.inputs[0], indices))

    return _result(op, element)


def _sizes(op: graph.SizesOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        position, result = linearize(at, op.type.shape), body.index(ZERO)
        for count, size in enumerate(op.kind.data):
            result = result.where(body.predicate(equal(position, count)), body.index(size))
        return result.cast(op.type.dtype)

    return _result(op, element)


def _iota(op: graph.IotaOp) -> SSAValue:
    return _result(op, lambda body, at: body.index(at[0]))


_RULES: dict[type[graph.Named], Callable[[Any], SSAValue]] = {
    graph.ElementwiseOp: _elementwise,
    graph.CastOp: _cast,
    graph.BitcastOp: _bitcast,
    graph.ContractOp: _contract,
    graph.ConvOp: _conv,
    graph.PoolOp: _pool,
    graph.ReduceOp: _reduce,
    graph.SoftmaxOp: _softmax,
    graph.LayerNormOp: _layer_norm,
    graph.BatchNormOp: _batch_norm,
    graph.ReshapeOp: _reshape,
    graph.TransposeOp: _transpose,
    graph.BroadcastOp: _broadcast,
    graph.SliceOp: _slice,
    graph.PadOp: _pad,
    graph.GatherOp: _gather,
    graph.PackOp: _pack,
    graph.SizesOp: _sizes,
    graph.IotaOp: _iota,
}
