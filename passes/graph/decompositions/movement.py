"""The ops that move elements, or make them from indices. Most are just an index map."""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.core.dtypes import DType
from ....dialects.core.types import shaped
from ....dialects.index import ZERO, Expr, equal, linearize, minimum, relocate, variable, within
from ....dialects.interpreter.named import APPEND_FAILURE, GATHER_FAILURE
from ....dialects.loop.kinds import CastKind, Combiner, Comparison
from ....dialects.loop.scalar import Body, Value
from ....targets.descriptions.costs import costs_of
from ...analysis.dataflow import module_around
from ...analysis.kernel_limits import target_or_any
from ..computes import (
    Point,
    axis_names,
    check_in_the_run,
    compute,
    compute_result,
    emit_compute,
    inside,
    read,
    space,
)


def _moved(op: graph.Named, source: Callable[[Point], list[Expr] | Point]) -> SSAValue:
    return compute_result(op, lambda body, at: read(body, op.inputs[0], source(at)))


def decompose_reshape(op: graph.ReshapeOp) -> SSAValue:
    shape = shaped(op.inputs[0]).shape
    return _moved(op, lambda at: relocate(at, op.type.shape, shape))


def decompose_transpose(op: graph.TransposeOp) -> SSAValue:
    return _moved(op, lambda at: [at[op.order.data.index(d)] for d in range(len(at))])


def decompose_broadcast(op: graph.BroadcastOp) -> SSAValue:
    shape = shaped(op.inputs[0]).shape
    skipped = len(op.type.shape) - len(shape)

    def source(at: Point) -> list[Expr]:
        # A dimension that differs from the result's is 1, or is equal to it at run time.
        rows = zip(at[skipped:], shape, op.type.shape[skipped:], strict=True)
        return [i if old == new or not old.names else minimum(i, old - 1) for i, old, new in rows]

    return _moved(op, source)


def decompose_slice(op: graph.SliceOp) -> SSAValue:
    starts, steps = op.starts.data, op.steps.data
    return _moved(op, lambda at: [a + i * n for a, i, n in zip(starts, at, steps, strict=True)])


def decompose_pad(op: graph.PadOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        indices = [index - before for index, before in zip(at, op.pads.data, strict=False)]
        return body.load(op.inputs[0], indices, inside(op.inputs[0], indices), op.fill.value)

    return compute_result(op, element)


def decompose_concat(op: graph.ConcatOp) -> SSAValue:
    """It goes in rounds, since each element tries every part, and a kernel takes only so many."""
    module = module_around(op)
    parts, most = list(op.inputs), max(costs_of(module).max_concat_parts, 2)
    while most > 2 and not target_or_any(module).takes(most):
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


def decompose_append(op: graph.AppendOp) -> SSAValue:
    (old, new), starts, axis = op.inputs[:2], op.starts, op.axis.data
    held, count = shaped(old).shape[axis], shaped(new).shape[axis]
    first, end = op.rows.data if op.rows else (ZERO, op.type.shape[axis])
    extents = [end - first if d == axis else n for d, n in enumerate(op.type.shape)]
    axes, point = space(axis_names(len(extents)), extents)
    body, row = Body(), point[axis] + first

    def at(index: Expr) -> Point:
        return (*point[:axis], index, *point[axis + 1 :])

    def changes_kept_rows(body: Body, at: Point) -> Value:
        assert starts is not None
        start, kept = read(body, starts, at).cast(DType.i64), body.index(first)
        return ((start < kept) & (kept > 0)).cast(DType.i32, CastKind.UNSIGNED)

    if starts is None:
        start, bound = held, []
    else:
        start, bound = variable("%0"), [read(body, starts, point[:1]).cast(DType.i64).ssa]
        if op.rows:
            check_in_the_run(op, shaped(starts).shape, changes_kept_rows, APPEND_FAILURE)
    before = body.load(old, at(row), inside(old, at(row)))
    after = body.load(new, at(row - start), within(row - start, count), 0, bound)
    is_old = body.index(row) < body(bound[0]) if bound else body.predicate((held - row - 1,))
    return emit_compute(op, op.type, axes, at(row), after.where(is_old, before))


def decompose_gather(op: graph.GatherOp) -> SSAValue:
    axis, batch = op.axis.data, op.batch_rank
    rest = axis + len(shaped(op.inputs[1]).shape) - batch
    return _gathered(op, lambda at: (*at[:batch], *at[axis:rest]), rest)


def decompose_gather_elements(op: graph.GatherElementsOp) -> SSAValue:
    return _gathered(op, lambda at: at, op.axis.data + 1)


def _gathered(
    op: graph.GatherOp | graph.GatherElementsOp, index_at: Callable[[Point], Point], rest: int
) -> SSAValue:
    """`index_at` finds an element's index. The dimensions from `rest` on follow the axis."""
    (x, indices), axis = op.inputs, op.axis.data
    count, listed = shaped(x).shape[axis], shaped(indices).shape

    def chosen_index(body: Body, at: Point) -> Value:
        index = read(body, indices, at).cast(DType.i64)
        return index if op.fill else index.where(index < 0, index + body.index(count))

    def is_outside(body: Body, at: Point) -> Value:
        return (
            body.index(count)
            .compare(Comparison.ULE, chosen_index(body, at))
            .cast(DType.i32, CastKind.UNSIGNED)
        )

    def element(body: Body, at: Point) -> Value:
        chosen = chosen_index(body, index_at(at))
        source, fill = [*at[:axis], variable("%0"), *at[rest:]], op.fill.value if op.fill else 0
        if op.fill is None and isinstance(op, graph.GatherElementsOp):
            # A clamp takes a vector at a time, while a mask would test each lane by itself.
            clamped = chosen.combine(Combiner.UMIN, body.index(count - 1))
            return body.load(x, source, bound=[clamped.ssa])
        # The mask keeps the load safe by itself, wherever fusion takes it.
        return body.load(x, source, within(variable("%0"), count), fill, [chosen.ssa])

    if op.fill is None:
        check_in_the_run(op, listed, is_outside, GATHER_FAILURE)
    return compute_result(op, element)


def decompose_pack(op: graph.PackOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        indices = [at[op.order.data.index(d)] for d in range(len(at) - 1)]
        indices[op.axis.data] = indices[op.axis.data] * op.block.data + at[-1]
        return body.load(op.inputs[0], indices, inside(op.inputs[0], indices))

    return compute_result(op, element)


def decompose_sizes(op: graph.SizesOp) -> SSAValue:
    def element(body: Body, at: Point) -> Value:
        offset, result = linearize(at, op.type.shape), body.index(ZERO)
        for count, size in enumerate(op.kind.data):
            result = result.where(body.predicate(equal(offset, count)), body.index(size))
        return result.cast(op.type.dtype)

    return compute_result(op, element)


def decompose_iota(op: graph.IotaOp) -> SSAValue:
    return compute_result(op, lambda body, at: body.index(at[0]))
