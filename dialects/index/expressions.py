"""Index expressions: the one type for dimensions, access maps, loop bounds and masks.

An expression is a polynomial with integer coefficients, kept in a canonical form, so equal
polynomials compare equal. Its atoms are variables and applications of `floordiv`, `mod`, `min`
and `max`. A variable whose name starts with `?` is a symbol: a size that is bound at run time and
is never negative. Divisors are positive; dividing by a symbol that is 0 gives some value, and
never traps.

The constructors here apply only the identities that hold for all values. Those that need the
variables' ranges are in `ranges.py`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, Literal

import numpy as np

from ..core.errors import InputError
from .memo import remembered

Kind = Literal["variable", "floordiv", "mod", "min", "max"]


class Atom(str):
    """A factor that polynomial algebra can't open. It is its own text, so it sorts and hashes."""

    kind: Kind
    args: tuple[Expr, ...]
    names: frozenset[str]

    def __new__(cls, text: str, kind: Kind = "variable", args: tuple[Expr, ...] = ()) -> Atom:
        atom = super().__new__(cls, text)
        atom.kind, atom.args = kind, args
        atom.names = names_in(args) if args else frozenset((text,))
        return atom


Monomial = tuple[Atom, ...]
Term = tuple[Monomial, int]

_NO_NAMES = frozenset[str]()


class Expr:
    """An immutable sum of terms. A constant expression equals, and hashes as, its `int`."""

    __slots__ = ("_hash", "_text", "constant", "names", "terms")

    terms: tuple[Term, ...]
    constant: int | None
    names: frozenset[str]

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        total: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            total[monomial] = total.get(monomial, 0) + coefficient
        self.terms = tuple(sorted([term for term in total.items() if term[1]]))
        self.names = _NO_NAMES.union(*[a.names for monomial, _ in self.terms for a in monomial])
        self.constant = None if self.names else total.get((), 0)
        self._hash = hash(self.terms if self.names else self.constant)
        self._text: str | None = None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Expr):
            return self.terms == other.terms
        return not self.names and self.constant == other

    def __int__(self) -> int:
        if self.constant is None:
            raise ValueError(f"{self} is not a constant")
        return self.constant

    def __add__(self, other: Index) -> Expr:
        return _sum(self, expr(other), 1)

    def __neg__(self) -> Expr:
        return Expr((monomial, -coefficient) for monomial, coefficient in self.terms)

    def __sub__(self, other: Index) -> Expr:
        return _sum(self, expr(other), -1)

    def __rsub__(self, other: Index) -> Expr:
        return expr(other) - self

    def __mul__(self, other: Index) -> Expr:
        return _product(self, expr(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __floordiv__(self, other: Index) -> Expr:
        return _divide(self, expr(other))[0]

    def __mod__(self, other: Index) -> Expr:
        return _divide(self, expr(other))[1]

    @property
    def constant_term(self) -> int:
        return self.terms[0][1] if self.terms and not self.terms[0][0] else 0

    @property
    def atom(self) -> Atom | None:
        """The atom that this expression consists of, if it is nothing more."""
        match self.terms:
            case (((atom,), 1),):
                return atom
            case _:
                return None

    @property
    def variable(self) -> str | None:
        """The name of the variable that this expression consists of, if it is nothing more."""
        atom = self.atom
        return str(atom) if atom is not None and atom.kind == "variable" else None

    def stride(self, name: str) -> Expr | None:
        """How much the value grows when `name` grows by 1, or None if that is not uniform."""
        terms: list[Term] = []
        for monomial, coefficient in self.terms:
            using = [atom for atom in monomial if name in atom.names]
            if using and using != [name]:
                return None
            if using:
                terms.append((tuple(atom for atom in monomial if atom != name), coefficient))
        return Expr(terms)

    def part_with(self, names: Iterable[str]) -> Expr:
        """The sum of the terms that mention any of `names`."""
        wanted = frozenset(names)
        return Expr(term for term in self.terms if any(a.names & wanted for a in term[0]))

    def map_atoms(self, change: Callable[[Atom], Expr | None]) -> Expr:
        """Replace each top-level atom for which `change` gives an expression."""
        terms: list[Term] = []
        changed = False
        for monomial, coefficient in self.terms:
            results = [change(atom) for atom in monomial]
            kept = tuple(a for a, result in zip(monomial, results, strict=True) if result is None)
            partial: list[Term] = [(kept, coefficient)]
            for result in results:
                if result is not None:
                    changed = True
                    partial = [
                        (tuple(sorted(a + b)), i * j) for a, i in partial for b, j in result.terms
                    ]
            terms += partial
        return Expr(terms) if changed else self

    def substitute(self, values: Mapping[str, Expr]) -> Expr:
        """Replace variables, all at once."""
        used = [(name, values[name]) for name in self.names if name in values]
        return _substitute(self, frozenset(used)) if used else self

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """The value, given an integer or a NumPy array of them for each variable."""
        total: Any = 0
        for monomial, coefficient in self.terms:
            term: Any = coefficient
            for atom in monomial:
                if atom.kind == "variable":
                    term = term * values[atom]
                else:
                    term = term * _EVALUATE[atom.kind](*(a.evaluate(values) for a in atom.args))
            total = total + term
        return total

    def __str__(self) -> str:
        self._text = self._text or self._spell()
        return self._text

    def _spell(self) -> str:
        text = ""
        # Added terms come first, so that `n - i` does not read `-i + n`.
        for monomial, c in sorted(self.terms, key=lambda t: (t[1] < 0, not t[0], -abs(t[1]))):
            alone = len(self.terms) == 1 and len(monomial) == 1 and c == 1
            factors = [f"({a})" if a.kind in _INFIX and not alone else a for a in monomial]
            if abs(c) != 1 or not monomial:
                factors.append(str(abs(c)))
            sign = (" - " if c < 0 else " + ") if text else "-" * (c < 0)
            text += sign + " * ".join(factors)
        return text or "0"

    __repr__ = __str__


Index = Expr | int
Shape = tuple[Expr, ...]

_INFIX = ("floordiv", "mod")


def _larger(a: Any, b: Any) -> Any:
    """Python's own integers stay so: they are faster, and never overflow."""
    return max(a, b) if type(a) is type(b) is int else np.maximum(a, b)


_EVALUATE: dict[Kind, Callable[[Any, Any], Any]] = {
    "floordiv": lambda x, divisor: x // _larger(divisor, 1),
    "mod": lambda x, divisor: x % _larger(divisor, 1),
    "min": lambda a, b: -_larger(-a, -b),
    "max": _larger,
}


def expr(value: Index) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, float | np.floating) and not value.is_integer():
        raise InputError(f"a size or an index must be a whole number, not {value!r}")
    return _number(int(value))


@remembered
def _number(value: int) -> Expr:
    return Expr((((), value),))


@remembered
def _sum(a: Expr, b: Expr, sign: int) -> Expr:
    return Expr([*a.terms, *[(monomial, sign * c) for monomial, c in b.terms]])


@remembered
def _product(a: Expr, b: Expr) -> Expr:
    return Expr([(tuple(sorted(m + n)), i * j) for m, i in a.terms for n, j in b.terms])


@remembered
def _substitute(x: Expr, pairs: frozenset[tuple[str, Expr]]) -> Expr:
    values = dict(pairs)

    def change(atom: Atom) -> Expr | None:
        if atom.args and not atom.names.isdisjoint(values):
            return apply(atom.kind, [arg.substitute(values) for arg in atom.args])
        return values.get(atom)

    return x.map_atoms(change)


def exprs(values: Iterable[Index]) -> tuple[Expr, ...]:
    return tuple(map(expr, values))


@remembered
def variable(name: str) -> Expr:
    return Expr((((Atom(name),), 1),))


def is_symbol(name: str) -> bool:
    return name.startswith("?")


def names_in(expressions: Iterable[Expr]) -> frozenset[str]:
    return _NO_NAMES.union(*[each.names for each in expressions])


ZERO, ONE = expr(0), expr(1)


def product(factors: Iterable[Index]) -> Expr:
    return reduce(Expr.__mul__, factors, ONE)


def ceildiv(x: Index, divisor: Index) -> Expr:
    return (expr(x) + divisor - 1) // divisor


def minimum(a: Index, b: Index) -> Expr:
    return _extreme("min", expr(a), expr(b))


def maximum(a: Index, b: Index) -> Expr:
    return _extreme("max", expr(a), expr(b))


def apply(kind: Kind, args: Sequence[Expr]) -> Expr:
    a, b = args
    return a // b if kind == "floordiv" else a % b if kind == "mod" else _extreme(kind, a, b)


def _call(kind: Kind, a: Expr, b: Expr) -> Expr:
    left, right = (str(x) if x.variable or str(x).isdigit() else f"({x})" for x in (a, b))
    text = f"{left} {kind} {right}" if kind in _INFIX else f"{kind}({a}, {b})"
    return Expr((((Atom(text, kind, (a, b)),), 1),))


def _extreme(kind: Kind, a: Expr, b: Expr) -> Expr:
    if (difference := (a - b).constant) is not None:
        return a if (difference < 0) == (kind == "min") else b
    for outer, inner in ((a, b), (b, a)):
        if outer.atom is not None and outer.atom.kind == kind and inner in outer.atom.args:
            return outer
    return _call(kind, *sorted((a, b), key=lambda x: (not x.names, str(x))))


@remembered
def _divide(x: Expr, divisor: Expr) -> tuple[Expr, Expr]:
    """Quotient and remainder. For any q, x = q * d + r gives x // d = q + r // d."""
    if divisor == 1 or divisor == 0:
        return x, ZERO
    whole = _multiples(x, divisor)
    rest = x - whole * divisor
    if rest == 0 or (rest.constant is not None and divisor.constant is not None):
        return whole, rest

    common = math.gcd(*(c for _, c in rest.terms + divisor.terms))
    if common > 1:
        rest, divisor = (Expr((m, c // common) for m, c in e.terms) for e in (rest, divisor))
        quotient, remainder = _divide(rest, divisor)
        return whole + quotient, remainder * common

    # A number divides before symbols do, so y // (64 * n) and (y // 64) % n share their y // 64.
    # However that is simplified later, `rejoin` can put the two together again.
    number = math.gcd(*(c for _, c in divisor.terms))
    if divisor.names and number > 1:
        return whole + rest // number // (divisor // number), _call("mod", rest, divisor)

    inner = rest.atom
    if inner is not None and inner.kind == "floordiv":  # (y // a) // b = y // (a * b)
        y, a = inner.args
        if a.names or not divisor.names:
            return whole + y // (a * divisor), _call("mod", rest, divisor)
    if inner is not None and inner.kind == "mod":  # y % (a * b), divided by a
        y, period = inner.args
        count = _multiples(period, divisor)
        if count * divisor == period:
            return whole + (y // divisor) % count, y % divisor
    return whole + _call("floordiv", rest, divisor), _call("mod", rest, divisor)


def _multiples(x: Expr, divisor: Expr) -> Expr:
    """A quotient q that makes x - q * divisor simpler than x. None is left to find in that
    remainder, so its text reads back as it was."""
    if divisor.constant is not None:
        d = divisor.constant
        return Expr((m, c // d) for m, c in x.terms if c % d == 0 or not m)
    leading, scale = max(divisor.terms, key=lambda term: len(term[0]))
    for monomial, coefficient in sorted(x.terms, key=lambda term: -len(term[0])):
        if coefficient % scale or any(monomial.count(a) < leading.count(a) for a in leading):
            continue
        others = list(monomial)
        for atom in leading:
            others.remove(atom)
        step = Expr(((tuple(others), coefficient // scale),))
        rest = x - step * divisor
        if len(rest.terms) < len(x.terms):
            return step + _multiples(rest, divisor)
    return ZERO


@remembered
def rejoin(x: Expr) -> Expr:
    """Undo splits: (y floordiv d) * d + y mod d is y."""
    for monomial, _ in x.terms:
        for atom in monomial:
            if atom.kind == "mod":
                y, d = atom.args
                joined = x.map_atoms({atom: y - y // d * d}.get)
                if complexity(joined) < complexity(x):
                    return rejoin(joined)
    return x


@remembered
def complexity(x: Expr) -> int:
    """How many divisions, minima and maxima its text has."""
    calls = {atom for monomial, _ in x.terms for atom in monomial if atom.args}
    return sum(1 + sum(map(complexity, atom.args)) for atom in calls)


@remembered
def needs_64_bits(index: Expr) -> bool:
    """Whether it does even where indices have 32: it has a loaded value or a large number in it."""
    inner = (arg for monomial, _ in index.terms for atom in monomial for arg in atom.args)
    large = any(abs(c) >= 2**30 for _, c in index.terms)
    return large or any(name[0] == "%" for name in index.names) or any(map(needs_64_bits, inner))


def atoms_in(x: Expr) -> Iterator[Atom]:
    """The atoms of an expression, and those inside their arguments."""
    for monomial, _ in x.terms:
        for atom in monomial:
            yield atom
            for argument in atom.args:
                yield from atoms_in(argument)
