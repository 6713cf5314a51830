"""The irregular ops, each written once as loops that any target can run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, i64
from xdsl.ir import Block, SSAValue

from ....dialects import graph
from ....dialects.core.attributes import AxesAttr
from ....dialects.core.remarks import remark
from ....dialects.core.rewriting import emit_before, insert_before
from ....dialects.core.types import BufferType, TensorType, scalar_type, shaped
from ....dialects.graph.elementwise import reducer
from ....dialects.graph.kinds import ReduceKind
from ....dialects.index import ZERO, Expr, ceildiv, expr, maximum, minimum, variable, within
from ....dialects.loop import AllocOp, ForOp, NestOp, StoreOp, YieldOp
from ....dialects.loop.cleanup import simplify_indices
from ....dialects.loop.kinds import Combiner, LoopKind
from ....dialects.loop.scalar import Body, Value
from ....dialects.loop.summation import BLOCK, LONG_SUM, most_terms
from ....dialects.program import CallOp, KernelOp, ReturnOp, kernels_of, main_of
from ....dialects.program.schedule import Directive, Parallel, Schedule, Vectorize
from ....targets.descriptions.attribute import has_target
from ....targets.descriptions.costs import costs_of
from ...analysis.dataflow import module_around
from ...analysis.estimates import size_estimate
from ...analysis.kernel_limits import target_or_any
from ...analysis.names import fresh

_BATCH, _ROW, _LOADED = variable("b"), variable("n"), variable("%0")
_MAX_MERGES = 40
"""Each merge doubles the length of a sorted run, and no tensor has 2^40 rows."""


def call_loops(op: graph.Named) -> SSAValue:
    """Add the op's kernel to the module, and call it."""
    operands, types = op.inputs[:3], [op.type]  # a scatter's fourth is only a hint
    if isinstance(op, graph.SortOp):  # it needs room for two orders of each batch
        types.append(TensorType.of(op.type.dtype, [2, *op.type.shape]))
    block = Block(arg_types=[BufferType(each.data) for each in (*map(shaped, operands), *types)])
    module = module_around(op)
    batch = _loop(Body(block), "b", op.type.shape[0])
    directives = [Parallel("b"), *LOOP_RULES[type(op)](op, batch, *block.args)]
    block.add_op(ReturnOp())
    name = StringAttr(fresh(op.name.partition(".")[2], set(kernels_of(module))))
    insert_before(
        main_of(module),
        kernel := KernelOp(blocks=[block], sym_name=name, schedule=Schedule.of(directives)),
    )
    kernel.location = op.location
    simplify_indices(kernel)
    remark(op, f"{op.name} becomes the loops of @{kernel.symbol}, which bring their own schedule")
    return emit_before(op, CallOp(operands, types, callee=SymbolRefAttr(name)))


def _loop(body: Body, name: str, extent: Expr) -> Body:
    body.insert(loop := ForOp.of(name, extent))
    return Body(loop.block)


def _fold(
    body: Body,
    name: str,
    extent: Expr,
    start: Sequence[Value],
    advance: Callable[..., Sequence[Value]],
) -> list[Value]:
    """A loop that carries values. `advance` gets its body and the values, and gives the next."""
    body.insert(loop := ForOp.of(name, extent, LoopKind.REDUCTION, [each.ssa for each in start]))
    inner = Body(loop.block)
    inner.insert(YieldOp([each.ssa for each in advance(inner, *map(inner, loop.block.args))]))
    return list(map(body, loop.results))


class _Strip:
    """Some columns of one batch, whose rows a task goes through in order."""

    def __init__(self, op: graph.Named, batch: Body) -> None:
        self.dtype, width = op.type.dtype, op.type.shape[2]
        module = module_around(op)
        target = target_or_any(module)
        lanes = target.lanes(self.dtype) if has_target(module) else 1
        columns = self.columns = lanes if target.is_gpu else costs_of(module).strip_columns
        self.body = _loop(batch, "strip", ceildiv(width, columns))
        self.column = variable("strip") * columns + variable("c")
        self.axes = AxesAttr((("c", minimum(columns, width - variable("strip") * columns)),))
        vectors = [Vectorize("c", lanes)] if size_estimate(width) >= lanes > 1 else []
        self.directives: list[Directive] = [Parallel("strip"), *vectors]

    def across(self, body: Body) -> Body:
        body.insert(nest := NestOp(blocks=[Block()], over=self.axes))
        return Body(nest.block)

    def at(self, row: Expr) -> list[Expr]:
        return [_BATCH, row, self.column]

    def copy_rows(self, source: SSAValue, target: SSAValue, count: Expr) -> None:
        body = self.across(_loop(self.body, "n", count))
        body.insert(StoreOp.of(body.load(source, self.at(_ROW)).ssa, target, self.at(_ROW)))


def _scatter(op: graph.ScatterOp, batch: Body, *buffers: SSAValue) -> list[Directive]:
    (x, indices, updates, y), rows = buffers, op.type.shape[1]
    strip = _Strip(op, batch)
    strip.copy_rows(x, y, rows)
    iteration = _loop(strip.body, "n", shaped(indices).shape[1])
    chosen, inside = [iteration.load(indices, [_BATCH, _ROW]).ssa], within(_LOADED, rows)
    body = strip.across(iteration)
    value = body.load(updates, strip.at(_ROW))
    if op.kind.data != ReduceKind.SET:
        old = body.load(y, strip.at(_LOADED), inside, bound=chosen)
        value = old.combine(reducer(op.kind.data, strip.dtype), value)
    body.insert(StoreOp.of(value.ssa, y, strip.at(_LOADED), inside, chosen))
    return strip.directives


def _cumulate(op: graph.CumulateOp, batch: Body, x: SSAValue, y: SSAValue) -> list[Directive]:
    strip, rows = _Strip(op, batch), op.type.shape[1]
    if (
        op.kind.data == ReduceKind.ADD
        and strip.dtype.is_float
        and most_terms([rows], {}) > LONG_SUM
    ):
        _cumulate_in_blocks(strip, rows, x, y)
        return strip.directives
    strip.copy_rows(x, y, minimum(rows, 1))
    body = strip.across(_loop(strip.body, "n", maximum(rows - 1, 0)))
    before, own = body.load(y, strip.at(_ROW)), body.load(x, strip.at(_ROW + 1))
    total = before.combine(reducer(op.kind.data, strip.dtype), own)
    body.insert(StoreOp.of(total.ssa, y, strip.at(_ROW + 1)))
    return strip.directives


def _cumulate_in_blocks(strip: _Strip, rows: Expr, x: SSAValue, y: SSAValue) -> None:
    """Each column has three sums: of its current block, of the blocks before that in their block
    of blocks, and of all before those. One that is full is added to the next, and starts again."""
    strip.body.insert(
        sums := AllocOp.of(
            strip.dtype, [expr(3), expr(min(strip.columns, most_terms([shaped(x).shape[2]], {})))]
        )
    )
    levels = [[expr(level), variable("c")] for level in range(3)]

    def restart(body: Body, level: list[Expr]) -> None:
        nothing = body.constant(-0.0, scalar_type(strip.dtype))  # 0.0 + -0.0 would lose the sign
        body.insert(StoreOp.of(nothing.ssa, sums.result, level))

    for level in levels:
        restart(strip.across(strip.body), level)
    group = _loop(strip.body, "group", ceildiv(rows, BLOCK**2))
    left = rows - variable("group") * BLOCK**2
    block = _loop(group, "block", minimum(BLOCK, ceildiv(left, BLOCK)))
    body = strip.across(_loop(block, "n", minimum(BLOCK, left - variable("block") * BLOCK)))
    at = strip.at((variable("group") * BLOCK + variable("block")) * BLOCK + _ROW)
    own, middle, outer = (body.load(sums.result, level) for level in levels)
    own += body.load(x, at)
    body.insert(StoreOp.of(own.ssa, sums.result, levels[0]))
    body.insert(StoreOp.of((outer + (middle + own)).ssa, y, at))
    for parent, (full, following) in zip((block, group), pairwise(levels), strict=True):
        body = strip.across(parent)
        total = body.load(sums.result, following) + body.load(sums.result, full)
        body.insert(StoreOp.of(total.ssa, sums.result, following))
        restart(body, full)


def _sort(op: graph.SortOp, batch: Body, *buffers: SSAValue) -> list[Directive]:
    """Merge runs of 1, 2, 4, ... rows, from one of two orders into the other, with no branch."""
    keys, result, orders = buffers
    rows, width = shaped(keys).shape[1:]
    merges = sum((minimum(maximum(rows - 1, 0) // 2**k, 1) for k in range(_MAX_MERGES)), ZERO)
    inside, side = within(_LOADED, rows), variable("merge") % 2

    def precedes(body: Body, a: Value, b: Value) -> Value:
        def by_column(inner: Body, so_far: Value) -> list[Value]:
            at = [_BATCH, _LOADED, width - variable("c") - 1]
            x, y = (inner.load(keys, at, inside, bound=[row.ssa]) for row in (a, b))
            return [(x < y).where(x.equals(y), so_far)]

        return _fold(body, "c", width, [body.predicate(()) ^ 1], by_column)[0]

    def merge(outer: Body, run: Value) -> list[Value]:
        def place(body: Body, *state: Value) -> list[Value]:
            here, count = body.index(_ROW), body.index(rows)
            starts, middle = here.equals(state[3]), (here + run).combine(Combiner.MIN, count)
            renewed = (here, middle, middle, (middle + run).combine(Combiner.MIN, count))
            left, right, middle, end = (
                a.where(starts, b) for a, b in zip(state, renewed, strict=True)
            )
            a, b = (
                body.load(orders, [side, _BATCH, _LOADED], inside, bound=[i.ssa])
                for i in (left, right)
            )
            from_right = (right < end) & (left.equals(middle) | precedes(body, b, a))
            body.insert(StoreOp.of(a.where(from_right, b).ssa, orders, [1 - side, _BATCH, _ROW]))
            return [
                (left + 1).where(from_right, left),
                right.where(from_right, right + 1),
                middle,
                end,
            ]

        _fold(outer, "n", rows, [outer.constant(0, i64)] * 4, place)
        return [run + run]

    body = _loop(batch, "n", rows)
    body.insert(StoreOp.of(body.index(_ROW).ssa, orders, [ZERO, _BATCH, _ROW]))
    _fold(batch, "merge", merges, [batch.constant(1, i64)], merge)
    body = _loop(batch, "n", rows)
    body.insert(
        StoreOp.of(body.load(orders, [merges % 2, _BATCH, _ROW]).ssa, result, [_BATCH, _ROW])
    )
    return []


LOOP_RULES: dict[type[Any], Callable[..., list[Directive]]] = {
    graph.ScatterOp: _scatter,
    graph.CumulateOp: _cumulate,
    graph.SortOp: _sort,
}
"""Each fills the body of the loop over the batch, and gives what it adds to the schedule."""
