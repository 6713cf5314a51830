"""Range analysis of index expressions, and the simplifications that depend on it.

Every loop variable counts from 0, so a scope is just each variable's extent. An extent may mention
symbols and the variables of outer loops.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from .conditions import Conditions
from .expressions import (
    ZERO,
    Atom,
    Expr,
    Index,
    Term,
    apply,
    expr,
    is_symbol,
    rejoin,
    variable,
)
from .memo import remembered

Extents = Mapping[str, Expr]
Interval = tuple[float, float]

NO_LOOPS: Extents = {}
NEVER: Conditions = (expr(-1),)
_PROOF_DEPTH = 6


def bounds(x: Expr, extents: Extents = NO_LOOPS) -> Interval:
    """An interval that contains every value of `x`. Its ends are integers or infinite."""
    return (x.constant, x.constant) if x.constant is not None else _bounds(x, _relevant(x, extents))


@remembered
def _bounds(x: Expr, scope: frozenset[tuple[str, Expr]]) -> Interval:
    extents = dict(scope)
    low = high = 0
    for monomial, coefficient in x.terms:
        least = most = coefficient
        for atom in monomial:
            ends = _atom_bounds(atom, extents)
            corners = [a * b if a and b else 0 for a in (least, most) for b in ends]
            least, most = min(corners), max(corners)
        low, high = low + least, high + most
    return low, high


def _atom_bounds(atom: Atom, extents: Extents) -> Interval:
    if atom.kind == "variable":
        if (extent := extents.get(atom)) is not None:
            size = bounds(extent, extents)[1] if extent.constant is None else extent.constant
            return 0, max(size - 1, 0)
        return 0 if is_symbol(atom) else -math.inf, math.inf
    (low, high), (other_low, other_high) = (bounds(arg, extents) for arg in atom.args)
    if atom.kind == "min":
        return min(low, other_low), min(high, other_high)
    if atom.kind == "max":
        return max(low, other_low), max(high, other_high)
    smallest, largest = max(other_low, 1), max(other_high, 1)
    if atom.kind == "mod":
        return 0, min(largest - 1, high if low >= 0 else math.inf)
    corners = [n if math.isinf(n) else n // d for n in (low, high) for d in (smallest, largest)]
    return min(corners), max(corners)


def magnitude(x: Expr, extents: Extents = NO_LOOPS) -> Expr:
    """A polynomial in the symbols that is at least as large as `x`, and as every value on the way
    to it, whatever their signs."""

    def of_atom(atom: Atom) -> Expr | None:
        if atom.args:
            return sum((magnitude(each, extents) for each in atom.args), ZERO)
        return magnitude(extents[atom], extents) if atom in extents else None

    return Expr((monomial, abs(c)) for monomial, c in x.terms).map_atoms(of_atom)


def largest(x: Expr, extents: Extents) -> int | None:
    """A number that `x` never exceeds, if there is one."""
    high = bounds(x, extents)[1]
    return None if math.isinf(high) else int(high)


def is_nonnegative(x: Index, extents: Extents = NO_LOOPS, depth: int = _PROOF_DEPTH) -> bool:
    """Whether `x >= 0` can be proved. Unlike `bounds`, this sees that `i < n` for a symbolic n."""
    return _is_nonnegative(expr(x), _relevant(expr(x), extents), depth)


@remembered
def _is_nonnegative(x: Expr, scope: frozenset[tuple[str, Expr]], depth: int) -> bool:
    extents = dict(scope)
    low, high = _bounds(x, scope)
    if low >= 0 or high < 0 or depth == 0:
        return low >= 0
    for monomial, coefficient in x.terms:
        for atom in monomial:
            if atom.kind in ("min", "max") and _is_monotonic(x, atom, monomial, extents):
                cases = (x.map_atoms({atom: arg}.get) for arg in atom.args)
                proofs = (is_nonnegative(case, extents, depth - 1) for case in cases)
                # The atom is one of its arguments. If it is the one that makes x larger, a proof
                # for either argument will do.
                return any(proofs) if (atom.kind == "max") == (coefficient > 0) else all(proofs)
    floor = _extreme(x, extents, upper=False)
    return floor != x and is_nonnegative(floor, extents, depth - 1)


def _is_monotonic(x: Expr, atom: Atom, monomial: tuple[Atom, ...], extents: Extents) -> bool:
    once = sum(m.count(atom) for m, _ in x.terms) == 1
    return once and all(_atom_bounds(a, extents)[0] >= 0 for a in monomial if a != atom)


def _extreme(x: Expr, extents: Extents, upper: bool) -> Expr:
    """Bound `x` by moving each atom to the end of its range, given in outer variables."""
    terms: list[Term] = []
    for monomial, coefficient in x.terms:
        moves = any(atom.args or atom in extents for atom in monomial)
        if moves and (
            len(monomial) == 1 or all(_atom_bounds(a, extents)[0] >= 0 for a in monomial)
        ):
            up, term = upper == (coefficient > 0), Expr(((monomial, coefficient),))
            terms += term.map_atoms(lambda atom, up=up: _atom_extreme(atom, extents, up)).terms
        else:
            terms.append((monomial, coefficient))
    return Expr(terms)


def _atom_extreme(atom: Atom, extents: Extents, upper: bool) -> Expr | None:
    if atom.kind == "variable":
        return None if atom not in extents else extents[atom] - 1 if upper else ZERO
    a, b = atom.args
    if atom.kind == "mod":
        # Where a loop variable is divided, the divisor is an extent of a loop that runs, so not 0.
        known = bounds(b, extents)[0] >= 1 or not a.names.isdisjoint(extents)
        return ZERO if not upper else b - 1 if known else None
    if atom.kind != "floordiv" or not b.names.isdisjoint(extents):
        return None
    if not upper and bounds(a, extents)[0] >= 0 and not a.names.isdisjoint(extents):
        return ZERO
    end = _extreme(a, extents, upper)
    if upper and b.names and not a.names.isdisjoint(extents) and (end + 1) % b == 0:
        return (end + 1) // b - 1
    return end // b if end != a else None


def is_within(x: Expr, size: Index, extents: Extents) -> bool:
    return is_nonnegative(x, extents) and is_nonnegative(size - x - 1, extents)


def simplify(x: Expr, extents: Extents = NO_LOOPS) -> Expr:
    """An expression with the same value wherever the variables are in range."""
    return _simplify(x, _relevant(x, extents)) if x.names else x


def _relevant(x: Expr, extents: Extents) -> frozenset[tuple[str, Expr]]:
    """The extents on which facts about `x` can depend, as a key to remember those facts by."""
    found: dict[str, Expr] = {}
    names = [*x.names]
    for name in names:
        if name in extents and name not in found:
            found[name] = extent = extents[name]
            names += extent.names
    return frozenset(found.items())


@remembered
def _simplify(x: Expr, scope: frozenset[tuple[str, Expr]]) -> Expr:
    extents = dict(scope)

    def change(atom: Atom) -> Expr | None:
        if atom.kind == "variable":
            return ZERO if extents.get(atom) == 1 else None
        a, b = (simplify(arg, extents) for arg in atom.args)
        if (a, b) != atom.args:
            return simplify(apply(atom.kind, (a, b)), extents)
        if atom.kind in ("floordiv", "mod"):
            parts = _divide_in_range(a, b, extents)
            return None if parts is None else simplify(parts[atom.kind == "mod"], extents)
        for low, high in ((a, b), (b, a)):
            # A tile's limit stays unless ranges show it, since they size buffers and blocks.
            is_limit = atom.kind == "min" and bounds(low, extents)[1] > (high.constant or math.inf)
            if not is_limit and is_nonnegative(high - low, extents):
                return low if atom.kind == "min" else high
        return None

    return rejoin(x.map_atoms(change))


def _divide_in_range(x: Expr, divisor: Expr, extents: Extents) -> tuple[Expr, Expr] | None:
    if (d := divisor.constant) is None:
        return _divide_by_symbols(x, divisor, extents)
    low, high = bounds(x, extents)
    if not math.isinf(high - low) and low // d == high // d:
        return expr(int(low // d)), x - int(low // d) * d
    # If x = g * coarse + fine with 0 <= fine < g, and g divides d, `fine` never carries.
    for g in sorted({math.gcd(c, d) for m, c in x.terms if m} - {1}, reverse=True):
        coarse = Expr((m, c // g) for m, c in x.terms if c % g == 0 or not m)
        fine = x - coarse * g
        if is_within(fine, g, extents):
            return coarse // (d // g), coarse % (d // g) * g + fine
    return None


def _divide_by_symbols(x: Expr, divisor: Expr, extents: Extents) -> tuple[Expr, Expr] | None:
    """As for a number, but g is the stride of one of the loop variables."""
    if is_within(x, divisor, extents):
        return ZERO, x
    strides = {name: x.stride(name) for name in sorted(x.names) if name in extents}
    for g in dict.fromkeys(strides.values()):
        if g is None or g == 1 or divisor % g != 0 or not g.names.isdisjoint(extents):
            continue
        whole = x.part_with(name for name, s in strides.items() if s is not None and s % g == 0)
        if whole % g == 0 and is_within(fine := x - whole, g, extents):
            return whole // g // (divisor // g), whole // g % (divisor // g) * g + fine
    return None


def follows(goal: Expr, facts: Iterable[Expr], extents: Extents) -> bool:
    """Whether `goal >= 0` can be proved from the ranges and one of the facts, each at least 0."""
    if is_nonnegative(goal, extents):
        return True
    own = dict(goal.terms)
    ranges = (_once_entered(extents[n]) - variable(n) - 1 for n in goal.names if n in extents)
    for fact in [each for given in (*facts, *ranges) for each in {given, *_opened(given, True)}]:
        scales = {1, *(own[m] // c for m, c in fact.terms if m and own.get(m, 0) // c > 0)}
        if any(is_nonnegative(goal - fact * scale, extents) for scale in scales):
            return True
    return False


def _once_entered(extent: Expr) -> Expr:
    """Inside a loop of max(n, 0) iterations, that is n."""
    atom = extent.atom
    return atom.args[0] if atom is not None and atom.kind == "max" and atom.args[1] == 0 else extent


def plain_conditions(conditions: Iterable[Expr], extents: Extents) -> Conditions:
    """As `simplify_conditions`, and also free of what the bounds of tiles bring in: minima,
    divisions, and conditions that follow from another."""
    kept = list(simplify_conditions((x for each in conditions for x in _opened(each)), extents))
    for condition in list(kept):
        if follows(condition, (other for other in kept if other != condition), extents):
            kept.remove(condition)
    return tuple(kept)


def _opened(condition: Expr, divisions: bool = False) -> list[Expr]:
    """min(a, b) + y >= 0 is a + y >= 0 and b + y >= 0; a floordiv d + y >= 0 is a + d y >= 0.

    Without `divisions`, a division is opened only on the way to a minimum.
    """
    for monomial, coefficient in condition.terms:
        if len(monomial) == 1 and coefficient == 1:
            (atom,), rest = monomial, condition - Expr(((monomial, 1),))
            if atom.kind == "min":
                return [each for arg in atom.args for each in _opened(arg + rest, divisions)]
            if atom.kind == "floordiv" and atom.args[1].constant and (divisions or "min(" in atom):
                return _opened(atom.args[0] + atom.args[1] * rest, divisions)
    return [condition]


def simplify_conditions(conditions: Iterable[Expr], extents: Extents = NO_LOOPS) -> Conditions:
    """Drop the conditions that always hold; give `NEVER` if one never does."""
    strictest: dict[Expr, int] = {}
    for condition in conditions:
        condition = simplify(condition, extents)
        if is_nonnegative(condition, extents):
            continue
        if is_nonnegative(-condition - 1, extents):
            return NEVER
        constant = condition.constant_term
        varying = condition - constant
        strictest[varying] = min(constant, strictest.get(varying, constant))
    return tuple(varying + constant for varying, constant in strictest.items())
