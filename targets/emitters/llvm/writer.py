"""Writing one LLVM function as text: names, blocks, loops and index expressions."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ....dialects.index import Atom, Conditions, Expr, Term, bounds, is_symbol, needs_64_bits
from .spelling import vector_of
from .unit import Definition, Unit

_LONG_SUM = 8
"""A sum of more sizes than this is worked out in a function of its own."""

_VALUES = re.compile(r"%[\w.]+")


@dataclass
class _Scope:
    """The body of a loop or of a branch, while it is being written."""

    outermost: int
    """How far out its instructions may move. They leave loops, but no branch."""
    preheader: list[str] = field(default_factory=list[str])
    """For a loop, what runs just before its first iteration."""
    keys: list[Hashable] = field(default_factory=list[Hashable])
    """Those of the known values that it defines."""


class Writer:
    """Values are their names in the text.

    A pure instruction is written once, and outside the loops that it does not depend on. That is
    value numbering and loop-invariant code motion, so LLVM need only generate code.
    """

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.lines: list[str] = []
        self.block = "entry"
        self.variables: dict[str, str] = {}
        """The value of each symbol and index variable that is in scope."""
        self.extents: dict[str, Expr] = {}
        self._known: dict[Hashable, str] = {}
        """The values in scope, by their instruction or their index expression."""
        self._scopes = [_Scope(0)]
        self._depths: dict[str, int] = {}
        """The place in `_scopes` at which each value is defined. It is 0 for a parameter."""
        self._lives: dict[str, int] = {}
        """The scope that it ends with. In a preheader that is the loop, which may not run."""
        self._known_on_entry: dict[str, str] = {}
        self._count = 0
        self._stack: list[str] = []
        self.sum_of_sizes: Callable[[Expr], str] | None = None
        """Gives the value of a long sum of symbols, if that is worked out elsewhere."""

    def finish(
        self, result: str, name: str, parameters: str, attributes: str, linkage: str = "internal"
    ) -> None:
        """Add the function to the unit."""
        body = "\n".join(["entry:", *self._stack, *self.lines])
        self.unit.functions.append(Definition(name, result, parameters, attributes, body, linkage))

    def name(self, hint: str = "") -> str:
        self._count += 1
        return f"{hint or 'v'}.{self._count}"

    def do(self, instruction: str) -> None:
        """Add an instruction that gives no value."""
        self.lines.append("  " + instruction)

    def let(self, instruction: str) -> str:
        """Add an instruction, and give its value."""
        name = "%" + self.name()
        self.lines.append(f"  {name} = {instruction}")
        self._depths[name] = self._lives[name] = len(self._scopes) - 1
        return name

    def pure(self, instruction: str) -> str:
        """As `let`, for an instruction that has no effect and can't fail."""
        if (value := self._known.get(instruction)) is None:
            depth = max(self._depth_of(instruction), self._scopes[-1].outermost)
            value = self._remember(instruction, self._let_at(depth, instruction))
        return value

    def is_invariant(self, text: str) -> bool:
        """Whether the innermost scope is a loop that changes none of the values in the text."""
        return max(self._depth_of(text), self._scopes[-1].outermost) < len(self._scopes) - 1

    def before_loop(self, instruction: str) -> str:
        """Add an instruction that runs once, if the innermost loop runs at all."""
        return self._let_at(len(self._scopes) - 2, instruction)

    def _depth_of(self, text: str) -> int:
        depths = self._depths
        return max([depths.get(name, 0) for name in _VALUES.findall(text)], default=0)

    def _let_at(self, depth: int, instruction: str) -> str:
        if depth >= len(self._scopes) - 1:
            return self.let(instruction)
        name = "%" + self.name()
        self._scopes[depth + 1].preheader.append(f"  {name} = {instruction}")
        self._depths[name], self._lives[name] = depth, depth + 1
        return name

    def _remember(self, key: Hashable, value: str) -> str:
        self._scopes[min(self._lives.get(value, 0), len(self._scopes) - 1)].keys.append(key)
        self._known[key] = value
        return value

    def local(self, type: str) -> str:
        """The address of a new slot on the stack."""
        name = "%" + self.name("stack")
        self._stack.append(f"  {name} = alloca {type}")
        return name

    def on_entry(self, instruction: str) -> str:
        """An instruction that runs once, before all else in the function."""
        if instruction not in (known := self._known_on_entry):
            known[instruction] = "%" + self.name()
            self._stack.append(f"  {known[instruction]} = {instruction}")
        return known[instruction]

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    @contextmanager
    def scope(self, is_loop: bool = False) -> Generator[list[str]]:
        """Values made inside do not dominate what follows. Gives a loop's preheader."""
        outer = dict(self.extents), dict(self.variables)
        self._scopes.append(_Scope(self._scopes[-1].outermost if is_loop else len(self._scopes)))
        yield self._scopes[-1].preheader
        for key in self._scopes.pop().keys:
            self._known.pop(key, None)
        self.extents, self.variables = outer

    @contextmanager
    def counting(
        self, hint: str, begin: str, end: str, carried: Sequence[tuple[str, str]] = ()
    ) -> Generator[tuple[str, list[str], list[str]]]:
        """A loop, with its test at the end. Gives its counter, its carried values, and a list for
        their next values. After the loop, the list of carried values holds its results."""
        head, body, done = (self.name(f"{hint}.{part}") for part in ("head", "body", "done"))
        counter, values = "%" + self.name(hint), ["%" + self.name("carry") for _ in carried]
        type, following = self.unit.index_type, list[str]()
        always_runs = begin == "0" and end.isdecimal() and int(end) > 0
        enters = "" if always_runs else self.pure(f"icmp slt {type} {begin}, {end}")
        self.do(f"br i1 {enters}, label %{head}, label %{done}" if enters else f"br label %{head}")
        before = self.block
        self.start(head)
        self.block, start = body, len(self.lines)
        with self.scope(is_loop=True) as preheader:
            for name in (counter, *values):
                self._depths[name] = self._lives[name] = len(self._scopes) - 1
            yield counter, values, following
        updates = [self.let(f"add nsw {type} {counter}, 1"), *following]
        more, last = self.let(f"icmp slt {type} {updates[0]}, {end}"), self.block
        self.do(f"br i1 {more}, label %{body}, label %{done}")
        rows = list(zip([counter, *values], [(type, begin), *carried], updates, strict=True))
        phis = (f"  {n} = phi {t} [{first}, %{head}], [{x}, %{last}]" for n, (t, first), x in rows)
        self.lines[start:start] = [*preheader, f"  br label %{body}", f"{body}:", *phis]
        self.start(done)
        values[:] = [
            self.let(f"phi {t} [{first}, %{before}], [{x}, %{last}]") if enters else x
            for _, (t, first), x in rows[1:]
        ]

    def when(
        self, conditions: Conditions, type: str, emit: Callable[[], str | None], otherwise: str = ""
    ) -> str:
        """Emit something under a branch. Gives its value, or `otherwise` where it is skipped."""
        test, before = self.predicate(conditions), self.block
        taken, done = self.name("masked"), self.name("unmasked")
        self.do(f"br i1 {test}, label %{taken}, label %{done}")
        self.start(taken)
        with self.scope():
            value, inside = emit(), self.block
        self.do(f"br label %{done}")
        self.start(done)
        return (
            self.let(f"phi {type} [{value}, %{inside}], [{otherwise}, %{before}]") if value else ""
        )

    def splat(self, value: str, element: str, lanes: int) -> str:
        """A vector with the value in every lane."""
        type = vector_of(element, lanes)
        if not value.startswith("%"):
            return f"splat ({element} {value})"
        first = self.pure(f"insertelement {type} poison, {element} {value}, i64 0")
        return self.pure(
            f"shufflevector {type} {first}, {type} poison, <{lanes} x i32> zeroinitializer"
        )

    def assemble(self, values: Sequence[str], element: str) -> str:
        """A vector with one of the values in each lane."""
        type, vector = vector_of(element, len(values)), "poison"
        for lane, value in enumerate(values):
            vector = self.pure(f"insertelement {type} {vector}, {element} {value}, i64 {lane}")
        return vector

    def type_of(self, index: Expr) -> str:
        return "i64" if needs_64_bits(index) else self.unit.index_type

    def counter(self, index: Expr) -> str:
        """An index that fits in the target's width, though working it out may take more."""
        value, type = self.index(index), self.unit.index_type
        return value if self.type_of(index) == type else self.pure(f"trunc i64 {value} to {type}")

    def index(self, index: Expr, type: str | None = None) -> str:
        if index.constant is not None:
            return str(index.constant)
        type = type or self.type_of(index)
        # A name may come to stand for another value, as `%0` does in each lane.
        key = (index, type, *map(self.variables.__getitem__, index.names))
        if (value := self._known.get(key)) is None:
            value = self._remember(key, self._sum(index, type))
        return value

    def _sum(self, index: Expr, type: str) -> str:
        """Terms are added outermost loop first, so that partial sums are loop-invariant."""
        depths = {name: depth for depth, name in enumerate(self.extents)}

        def depth(term: Term) -> int:
            names = (name for atom in term[0] for name in atom.names)
            return max((depths.get(name, -1) for name in names), default=len(depths))

        total = None
        if self.sum_of_sizes is not None and len(index.terms) > _LONG_SUM:
            varying = index.part_with(name for name in index.names if not is_symbol(name))
            if len((sizes := index - varying - index.constant_term).terms) > _LONG_SUM:
                total, index = self.sum_of_sizes(sizes), index - sizes
        for monomial, coefficient in sorted(index.terms, key=depth):
            factors = [
                *(self._atom(a, type) for a in monomial),
                *([str(coefficient)] * (coefficient != 1)),
            ]
            term = self._fold(f"mul {type}", factors or ["1"])
            total = term if total is None else self.pure(f"add {type} {total}, {term}")
        return total or "0"

    def predicate(self, conditions: Conditions) -> str:
        typed = ((c, self.type_of(c)) for c in conditions)
        tests = [
            self.pure(f"icmp sge {t} {self.index(c - c.constant_term, t)}, {-c.constant_term}")
            for c, t in typed
        ]
        return self._fold("and i1", tests or ["true"])

    def _fold(self, instruction: str, values: Iterable[str]) -> str:
        total, *others = values
        for value in others:
            total = self.pure(f"{instruction} {total}, {value}")
        return total

    def _atom(self, atom: Atom, type: str) -> str:
        if atom.kind == "variable":
            name = self.variables[atom]
            as_is = type == self.unit.index_type or atom[0] == "%"
            return name if as_is else self.pure(f"sext {self.unit.index_type} {name} to {type}")
        key = (atom, type, *map(self.variables.__getitem__, atom.names))
        if (value := self._known.get(key)) is None:
            value = self._remember(key, self._call(atom, type))
        return value

    def _call(self, atom: Atom, type: str) -> str:
        a, b = (self.index(arg, type) for arg in atom.args)
        if atom.kind in ("min", "max"):
            return self.pure(f"call {type} @llvm.s{atom.kind}({type} {a}, {type} {b})")
        if bounds(atom.args[1], self.extents)[0] < 1:
            b = self.pure(f"call {type} @llvm.smax({type} {b}, {type} 1)")
        if bounds(atom.args[0], self.extents)[0] >= 0:
            return self.pure(f"{'udiv' if atom.kind == 'floordiv' else 'urem'} {type} {a}, {b}")
        # For a negative x, x floordiv d is ~(~x / d).
        sign = self.pure(f"ashr {type} {a}, {int(type[1:]) - 1}")
        quotient = self.pure(f"udiv {type} {self.pure(f'xor {type} {a}, {sign}')}, {b}")
        quotient = self.pure(f"xor {type} {quotient}, {sign}")
        if atom.kind == "floordiv":
            return quotient
        return self.pure(f"sub {type} {a}, {self.pure(f'mul {type} {quotient}, {b}')}")
