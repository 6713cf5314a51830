"""Ending a reduction where a mask leaves nothing more to combine, as Halide's `trim_no_ops` does.

    sum(j: 256) x[b0 * 256 + j] if b0 * 256 + j < ?n    ->    sum(j: min(256, ?n - b0 * 256)) x[...]

The masks mean the same without this, so it changes no result.
"""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.dialects import arith
from xdsl.ir import Block, SSAValue

from ....dialects.core.attributes import AxesAttr
from ....dialects.core.ops import extents_around
from ....dialects.core.rewriting import insert_before, replace, substitute
from ....dialects.core.types import dtype_of
from ....dialects.index import (
    ZERO,
    Conditions,
    Expr,
    Extents,
    ceildiv,
    is_nonnegative,
    maximum,
    minimum,
    variable,
)
from ....dialects.loop import (
    Computation,
    ForOp,
    LetOp,
    LoadOp,
    NestOp,
    PredicateOp,
    ReduceOp,
    Reduction,
    SelectOp,
    YieldOp,
)
from ....dialects.loop.cleanup import erase_unused, simplify_indices
from ....dialects.loop.kinds import Combiner, LoopKind
from ....dialects.loop.roles import AxisRole
from ....dialects.loop.scalar import Body, Value, identity, number_of
from ...analysis.names import fresh
from ...analysis.strides import axes_of
from ..nests import index_names, move_into, set_extent


def trim_reductions(nest: Computation) -> None:
    """Trim them to the conditions that are the same at all of the nest's points. A window keeps its
    taps, so that they can be unrolled."""
    for reduction in nest.reductions():
        if len(reduction.axes) != 1 or reduction.axes[0][0] in nest.axes_with_role(AxisRole.TAP):
            continue
        ((axis, _),), known = reduction.axes, extents_around(nest)
        for condition in _needed_conditions(reduction):
            end = condition + variable(axis) + 1
            if end.names.isdisjoint([*index_names(nest), "%0"]):
                end = end if _is_positive(end, known) else maximum(end, 0)
                set_extent(reduction, axis, minimum(reduction.axes[0][1], end))
                _assume(reduction, condition)
                erase_unused(nest.block)
                simplify_indices(nest)


def _is_positive(end: Expr, known: Extents) -> bool:
    """?n - b0 * 256 is just if ceildiv(?n, 256) - b0 is, which the range of b0 shows."""
    steps = [-stride for name in known if (stride := (end.stride(name) or ZERO).constant)]
    return is_nonnegative(ceildiv(end, max([1, *steps])) - 1, known)


def trim_by_data(running: Mapping[NestOp, Reduction], axis: str) -> None:
    """Where the mask is `b < %count[m]`, put the nests in a `loop.let` of the largest count.

    The points of a nest must all take the same number of terms, so the mask stays.
    """
    nest, reduction = next(iter(running.items()))
    if variable("%0") - variable(axis) - 1 not in _needed_conditions(reduction):
        return
    counts = {value for load in reduction.loads() for value in load.bound}
    load = counts.pop().owner
    if counts or not isinstance(load, LoadOp) or load.parent is not nest.block or load.bound:
        return
    extent, body = dict(reduction.axes)[axis], Body(before=nest)
    taken = index_names(nest) | set(extents_around(nest))
    largest = _largest(load, [each for each in nest.axes if each[0] in axes_of(load)], body, taken)
    largest = largest.combine(Combiner.MIN, body.index(extent).cast(largest.dtype))
    name = fresh(f"{axis}_count", taken)
    let = LetOp([largest.ssa], blocks=[Block()], over=AxesAttr(((name, extent + 1),)))
    insert_before(nest, let)
    move_into(let.block, list(running))
    for each in running.values():
        set_extent(each, axis, minimum(variable(name), extent))


def _largest(load: LoadOp, axes: list[tuple[str, Expr]], body: Body, taken: set[str]) -> Value:
    """Plain loops, and no nest, so that each thread of a GPU finds the value by itself."""
    names = {name: fresh(name, taken) for name, _ in axes}

    def within(axes: list[tuple[str, Expr]], body: Body, so_far: Value) -> Value:
        if not axes:
            substitute(copy := load.clone(), {old: variable(new) for old, new in names.items()})
            return so_far.combine(Combiner.MAX, body.emit(copy))
        (name, extent), *others = axes
        loop = ForOp.of(names[name], extent, LoopKind.REDUCTION, [so_far.ssa])
        inner = Body(loop.block)
        inner.insert(YieldOp([within(others, inner, inner(loop.block.args[0])).ssa]))
        return body.emit(loop)

    return within(axes, body, body.constant(0, load.result.type))


def _needed_conditions(reduction: Reduction) -> set[Expr]:
    """Where one of these is false, the body yields what changes nothing."""
    if isinstance(reduction, ReduceOp):
        neutral = [identity(reduction.kind.data, dtype_of(reduction.result.type))]
    else:
        neutral = [*map(number_of, reduction.operands)]
    each = map(_needed_to_differ, reduction.yielded, neutral)
    return set[Expr].intersection(*each)


def _needed_to_differ(value: SSAValue, neutral: float | None) -> set[Expr]:
    op = value.owner
    if isinstance(op, LoadOp) and op.fill_value == neutral:
        return set(op.conditions)
    if isinstance(op, SelectOp):
        is_neutral = neutral is not None and number_of(op.if_false) == neutral
        return set(_predicate_of(op) if is_neutral else ())
    if isinstance(op, arith.MulfOp) and neutral == 0:  # one 0 is not enough: the other may be NaN
        return _needed_to_differ(op.lhs, 0) & _needed_to_differ(op.rhs, 0)
    return set()


def _assume(reduction: Reduction, condition: Expr) -> None:
    for op in list(reduction.block.ops):
        if isinstance(op, LoadOp):
            op.conditions = tuple(each for each in op.conditions if each != condition)
        elif isinstance(op, SelectOp) and _predicate_of(op) == (condition,):
            replace(op, op.if_true)


def _predicate_of(op: SelectOp) -> Conditions:
    return test.kind.data if isinstance(test := op.condition.owner, PredicateOp) else ()
