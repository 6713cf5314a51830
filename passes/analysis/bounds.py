"""Bounds of an index over some of its loops, as expressions in the other loops and the symbols."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialects.index import ZERO, Atom, Expr, Extents, ceildiv, is_nonnegative, maximum, minimum


def symbolic_bound(x: Expr, names: Sequence[str], extents: Extents, upper: bool) -> Expr | None:
    """An upper or a lower bound of `x` that is free of `names`, or None if none is found.

    The variables go one by one, innermost first, since an extent may use those further out.
    """
    name = next((name for name in reversed(names) if name in x.names), None)
    if name is None:
        return x
    if (stride := x.stride(name)) is not None:
        rises = is_nonnegative(stride, extents)
        if not rises and not is_nonnegative(-stride, extents):
            return None
        end = extents[name] - 1 if rises == upper else ZERO
        return symbolic_bound(x.substitute({name: end}), names, extents, upper)
    for monomial, coefficient in x.terms:
        if len(monomial) == 1 and monomial[0].args and name in monomial[0].names:
            rest = x - Expr([(monomial, coefficient)])
            return _bound_of_sum(rest, coefficient, monomial[0], names, extents, upper)
    return None


def _bound_of_sum(
    rest: Expr, factor: int, atom: Atom, names: Sequence[str], extents: Extents, upper: bool
) -> Expr | None:
    """The bound of rest + factor * atom."""
    a, b = atom.args
    at_most = upper == (factor > 0)  # whether the bound is where the atom is largest
    if atom.kind in ("min", "max"):
        # Bounding each case as a whole lets its variables cancel against those in the rest.
        one, other = (symbolic_bound(rest + arg * factor, names, extents, upper) for arg in (a, b))
        if one is None or other is None:
            return None
        return (minimum if (atom.kind == "min") == (factor > 0) else maximum)(one, other)
    if not b.names.isdisjoint(names):
        return None
    if atom.kind == "mod":
        return symbolic_bound(rest + (b - 1 if at_most else ZERO) * factor, names, extents, upper)
    if b.constant is None:
        end = symbolic_bound(a, names, extents, at_most)
        return (
            None if end is None else symbolic_bound(rest + end // b * factor, names, extents, upper)
        )
    # a - b < b * (a floordiv b) <= a, so b times the sum has a bound without the division.
    scaled = symbolic_bound(
        rest * b + (a if at_most else a - b + 1) * factor, names, extents, upper
    )
    return None if scaled is None else scaled // b if upper else ceildiv(scaled, b)
