"""The two rewrites that join one `graph.compute` to another, and when each is legal."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from xdsl.ir import Block, SSAValue

from ...dialects.core.attributes import Axes
from ...dialects.core.ops import derive_from, extents_around
from ...dialects.core.rewriting import erase, fingerprint, insert_before, replace, substitute
from ...dialects.core.types import as_scalar, shaped
from ...dialects.graph import ComputeOp
from ...dialects.index import ZERO, Expr, linearize, relocate, simplify, variable
from ...dialects.loop import LoadOp, enclosing
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.scalar import Body
from ..analysis.estimates import points
from ..analysis.names import fresh
from ..analysis.strides import linearized_axes


def moved_load(op: ComputeOp) -> LoadOp | None:
    """The one load of an op that only moves elements."""
    first = op.block.first_op
    alone = isinstance(first, LoadOp) and first.next_op is op.block.last_op
    return first if alone and isinstance(first, LoadOp) and op.yielded[0] is first.result else None


def can_inline(producer: ComputeOp, load: LoadOp) -> bool:
    return producer.is_plain and not producer.reductions() and not load.bound


def axes_at(producer: ComputeOp, load: LoadOp) -> dict[str, Expr]:
    """The point of a plain producer that gives the element which `load` reads."""
    pairs = zip(producer.at.data, load.indices, strict=True)
    return {name: index for own, index in pairs if (name := own.variable) is not None}


def inline(producer: ComputeOp, load: LoadOp) -> None:
    """Compute the element in place of loading it."""
    assert producer.parent is not None
    consumer = enclosing(load, producer.parent)
    derive_from(consumer, producer, consumer)
    point, extents = axes_at(producer, load), extents_around(load)
    moved = moved_load(producer)
    keeps_fill = moved is not None and (not moved.conditions or moved.fill == load.fill)

    copies: dict[SSAValue, SSAValue] = {}
    for op in list(producer.block.ops)[:-1]:
        copy = op.clone(copies)
        substitute(copy, point)
        if isinstance(copy, LoadOp) and load.conditions:
            copy.conditions += load.conditions
            copy.fill = load.fill if keeps_fill else copy.fill
        insert_before(load, copy)
        simplify_indices(copy, extents)

    body = Body(before=load)
    value = body(copies[producer.yielded[0]])
    if load.conditions and not keeps_fill:
        fill = value.like(as_scalar(load.fill_value, producer.type.dtype))
        value = fill.where(body.predicate(load.conditions), value)
    replace(load, value.ssa)


def merge_repeats(block: Block) -> None:
    """Keep one of each set of equal ops in a scalar body."""
    seen: dict[Hashable, SSAValue] = {}
    for op in list(block.ops)[:-1]:
        if op.regions:
            merge_repeats(op.regions[0].block)
            continue
        if (twin := seen.setdefault(fingerprint(op), op.results[0])) is not op.results[0]:
            replace(op, twin)


def inverse(load: LoadOp, axes: Axes, at: Sequence[Expr]) -> dict[str, Expr] | None:
    """The point of `axes` at which `load` reads the element `at`, provided that it reads
    every element exactly once.

    That is so if the axes are the digits of the load's position, in some order. An axis that is
    divided on the way, as by a reshape, counts as two digits.
    """
    if load.conditions or load.bound or points(axes) != shaped(load.source).size:
        return None
    read, extents = load.offset, dict(axes)
    point = {name: variable(name) for name in extents}
    taken = set(extents)
    while (cut := _divided_axis(read, extents)) is not None:
        name, divisor = cut
        low = fresh(name, taken)
        extents |= {name: extents[name] // divisor, low: divisor}
        split = {name: variable(name) * divisor + variable(low)}
        read = simplify(read.substitute(split), extents)
        point = {axis: index.substitute(split) for axis, index in point.items()}

    order = linearized_axes(read, tuple((name, n) for name, n in extents.items() if n != 1))
    if order is None:
        return None
    values = relocate(at, shaped(load.source).shape, [extent for _, extent in order])
    known = dict.fromkeys(extents, ZERO) | dict(zip(dict(order), values, strict=True))
    return {name: index.substitute(known) for name, index in point.items()}


def _divided_axis(position: Expr, extents: Mapping[str, Expr]) -> tuple[str, Expr] | None:
    for monomial, _ in position.terms:
        for atom in monomial:
            if atom.kind in ("floordiv", "mod"):
                inner, divisor = atom.args
                name = inner.variable or ""
                if name in extents and extents[name] % divisor == 0 and extents[name] != divisor:
                    return name, divisor
    return None


def absorb(producer: ComputeOp, consumer: ComputeOp, load: LoadOp, point: dict[str, Expr]) -> None:
    """Run the consumer's body at the producer's points, right after the producer's own.

    `point` gives the consumer's axes in terms of the producer's, and `load` is the one use of the
    producer. The result keeps the consumer's type, so its elements may be written out of order.
    """
    substitute(consumer, point)
    consumer.axes = producer.axes
    consumer.role = producer.role
    value = producer.yielded[0]
    first = consumer.block.first_op
    assert first is not None
    for op in list(producer.block.ops)[:-1]:
        op.detach()
        insert_before(first, op)
    replace(load, value)
    derive_from(consumer, producer, consumer)
    erase(producer)
    simplify_indices(consumer)


def position_through(producer: ComputeOp, load: LoadOp) -> Expr | None:
    """Where `load` would read, if the producer, which only moves elements, were inlined."""
    moved = moved_load(producer)
    if moved is None:
        return None
    indices = [index.substitute(axes_at(producer, load)) for index in moved.indices]
    return simplify(linearize(indices, shaped(moved.source).shape), extents_around(load))
