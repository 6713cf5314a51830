"""Inverting an index map: finding the point at which a load reads a given element."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ....dialects.core.attributes import Axes
from ....dialects.core.types import shaped
from ....dialects.index import ZERO, Expr, relocate, simplify, variable
from ....dialects.loop import LoadOp
from ...analysis.estimates import points
from ...analysis.names import fresh
from ...analysis.strides import linearized_axes


def inverse(load: LoadOp, axes: Axes, at: Sequence[Expr]) -> dict[str, Expr] | None:
    """The point of `axes` at which `load` reads the element `at`, provided that it reads
    every element exactly once.

    That is so if the load's offset is a linearisation of the axes, in some order. An axis that is
    divided on the way, as by a reshape, is first split in two.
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


def _divided_axis(offset: Expr, extents: Mapping[str, Expr]) -> tuple[str, Expr] | None:
    for monomial, _ in offset.terms:
        for atom in monomial:
            if atom.kind in ("floordiv", "mod"):
                inner, divisor = atom.args
                name = inner.variable or ""
                if name in extents and extents[name] % divisor == 0 and extents[name] != divisor:
                    return name, divisor
    return None
