"""What the languages of the C family have in common: statements, names and index arithmetic.

A language adds its types, its memory accesses and the spelling of each op. Nothing here decides
anything: each op of a `simt.kernel` has one translation.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, nullcontext
from typing import ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ....dialects import loop, program, simt
from ....dialects.core.diagnostics import blamed
from ....dialects.core.errors import Error
from ....dialects.core.ops import about
from ....dialects.index import (
    Atom,
    Conditions,
    Expr,
    bounds,
    delinearize,
    expr,
    in_lane,
    needs_64_bits,
    product,
    simplify_conditions,
    variable,
    within,
)
from ....dialects.loop.kinds import Combiner, Comparison
from ..lowering import not_lowered

_POINT = "#point"  # no variable of the IR can have this name
_NEVER_RESERVED = re.compile(r"([a-z]|[bt][xyz]|share|sum)\d*(_[a-z0-9_]+)?")
"""The names that Stair's passes give, and that no language has taken."""

OpType = type[Operation]

LANE_REDUCTIONS: dict[str, tuple[OpType, OpType]] = {
    Combiner.ADD: (arith.AddfOp, arith.AddiOp),
    Combiner.MUL: (arith.MulfOp, arith.MuliOp),
    Combiner.MAX: (arith.MaximumfOp, arith.MaxSIOp),
    Combiner.MIN: (arith.MinimumfOp, arith.MinSIOp),
    Combiner.UMAX: (arith.MaximumfOp, arith.MaxUIOp),
    Combiner.UMIN: (arith.MinimumfOp, arith.MinUIOp),
}
"""The op that combines two lanes: for floats, then for integers."""

RELATIONS: dict[str, str] = {
    **dict.fromkeys((Comparison.OEQ, Comparison.EQ), "=="),
    **dict.fromkeys((Comparison.UNE, Comparison.NE), "!="),
    **dict.fromkeys((Comparison.OLT, Comparison.SLT, Comparison.ULT), "<"),
    **dict.fromkeys((Comparison.OLE, Comparison.SLE, Comparison.ULE), "<="),
}
UNSIGNED_COMPARISONS = (Comparison.ULT, Comparison.ULE)

# On one bit, all integer arithmetic is one of these three.
BOOLEAN_XOR: tuple[OpType, ...] = (arith.AddiOp, arith.SubiOp, arith.XOrIOp)
BOOLEAN_AND: tuple[OpType, ...] = (arith.MuliOp, arith.AndIOp, arith.MinUIOp, arith.MaxSIOp)
BOOLEAN_OR: tuple[OpType, ...] = (arith.OrIOp, arith.MaxUIOp, arith.MinSIOp)


def print_kernels(
    module: ModuleOp, language: str, text: Callable[[simt.KernelOp], str]
) -> dict[str, str]:
    """The text of each kernel, by its name. An error names the node of its first launch."""
    printed: dict[str, str] = {}
    for name, kernel in program.kernels_of(module).items():
        if not isinstance(kernel, simt.KernelOp):
            raise not_lowered(language, kernel)
        try:
            kernel.check_limits()
            for op in simt.subgroup_ops(kernel):
                op.check_limits()
            printed[name] = text(kernel)
        except Error as error:
            launches = (op for op in module.walk() if isinstance(op, simt.LaunchOp))
            first = next((op for op in launches if op.callee_name == kernel.symbol), kernel)
            raise blamed(error.reworded(about(first, str(error))), first) from None
    return printed


def grouped(text: str) -> str:
    """The expression in parentheses, unless no operator could take it apart."""
    outline, count = text, 1
    while count:
        outline, count = re.subn(r"\([^()]*\)", "@", outline)
    return text if re.fullmatch(r"[\w.]+@?|@+|[\d.]+e[+-]\d+f?", outline) else f"({text})"


class KernelPrinter(ABC):
    """Prints the body of one kernel. `values` and `variables` hold the text of each name."""

    language: ClassVar[str]

    def __init__(self, kernel: simt.KernelOp) -> None:
        self.kernel = kernel
        self.lines: list[str] = []
        self.values: dict[SSAValue, str] = {}
        self.variables: dict[str, str] = {}
        self.extents: dict[str, Expr] = dict(kernel.binds)
        self._depth = 1
        self._taken: ChainMap[str, None] = ChainMap()
        self._known: ChainMap[str, str] = ChainMap()
        self._counts: dict[str, int] = {}

    # What a language provides.

    @abstractmethod
    def type_name(self, type: Attribute) -> str: ...

    @abstractmethod
    def index_type(self, wide: bool = False) -> str:
        """A wide index has 64 bits on any target."""

    @abstractmethod
    def index_function(self, name: str, wide: bool) -> str:
        """The function for `min`, `max`, or `floordiv` or `mod` of an index of any sign."""

    @abstractmethod
    def expression(self, op: Operation, operands: Sequence[str]) -> str | None:
        """The value of an op that changes nothing, or None if the language has no such op."""

    @abstractmethod
    def statement(self, op: loop.StoreOp | simt.AllocOp | simt.BarrierOp) -> None: ...

    def declaration(self, type: str, name: str, value: str, constant: bool) -> str:
        return f"{'const ' * constant}{type} {name} = {value}"

    def shuffle(self, value: str, type: str, xor: int) -> str | None:
        """The value of a `simt.shuffle`, or None if the language has none."""
        return None

    def converted(self, type: str, value: str) -> str:
        return f"({type}){grouped(value)}"

    # Lines and names.

    def line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    def name(self, wish: str) -> str:
        """A free identifier. One that a language might reserve gets a trailing underscore."""
        base = re.sub(r"[\W_]+", "_", wish, flags=re.ASCII).strip("_")
        base = base if base[:1].isalpha() else f"n{base}"
        name = base if _NEVER_RESERVED.fullmatch(base) else f"{base}_"
        while name in self._taken:
            name = self.numbered(f"{base}_v")
        self._taken[name] = None
        return name

    def numbered(self, prefix: str) -> str:
        self._counts[prefix] = self._counts.get(prefix, 0) + 1
        return f"{prefix}{self._counts[prefix]}"

    def let(self, type: str, wish: str, value: str, constant: bool = True) -> str:
        """Declare a variable with a name like `wish`, and give that name."""
        name = self.name(wish)
        self.line(self.declaration(type, name, value, constant) + ";")
        return name

    @contextmanager
    def braces(self, header: str) -> Generator[None]:
        self.line(f"{header} {{".lstrip())
        outer = self._known, self._taken, dict(self.extents)
        self._known, self._taken = self._known.new_child(), self._taken.new_child()
        self._depth += 1
        yield
        self._depth -= 1
        self._known, self._taken, self.extents = outer
        self.line("}")

    # Indices.

    def index(self, index: Expr, wide: bool = False) -> str:
        """Terms come outermost loop first, so that partial sums are loop-invariant."""
        wide = wide or needs_64_bits(index)
        depths = {name: depth for depth, name in enumerate(self.extents)}

        def order(monomial: tuple[Atom, ...]) -> int:
            names = (name for atom in monomial for name in atom.names)
            return max((depths.get(name, -1) for name in names), default=len(depths))

        terms = sorted(index.terms, key=lambda term: order(term[0]))
        text = ""
        for monomial, c in terms:
            factors = [self._atom(atom, wide) for atom in monomial]
            factors += [str(abs(c))] * (abs(c) != 1 or not monomial)
            text += ((" - " if c < 0 else " + ") if text else "-" * (c < 0)) + " * ".join(factors)
        return text or "0"

    def mask(self, conditions: Conditions, lane: int) -> Conditions:
        """What is left of the conditions in one lane."""
        return simplify_conditions((in_lane(each, lane) for each in conditions), self.extents)

    def predicate(self, conditions: Conditions) -> str:
        def test(condition: Expr) -> str:
            high = Expr(term for term in condition.terms if term[1] > 0)
            low, relation = high - condition, "<="
            if low.names and (low.constant_term > 0 or not high.names):
                low, high = (low - 1, high) if low.constant_term > 0 else (low, high + 1)
                relation = "<"
            return f"{self.index(low)} {relation} {self.index(high)}"

        return self.conjunction([*map(test, conditions)] or ["true"])

    def conjunction(self, tests: Sequence[str]) -> str:
        return " && ".join(tests)

    def _atom(self, atom: Atom, wide: bool) -> str:
        type = self.index_type(wide)
        if atom.kind == "variable":
            name = self.variables[atom]
            return (
                name if type == self.index_type() or atom[0] == "%" else self.converted(type, name)
            )
        return self.shared(type, self._operation(atom, wide))

    def shared(self, type: str, text: str) -> str:
        """The name of a value that can't change, which is worked out once in each scope."""
        if text not in self._known:
            self._known[text] = self.let(type, self.numbered("q"), text)
        return self._known[text]

    def _operation(self, atom: Atom, wide: bool) -> str:
        a, b = (self.index(arg, wide) for arg in atom.args)
        divides = atom.kind in ("floordiv", "mod")
        if divides and bounds(atom.args[1], self.extents)[0] < 1:
            b = f"{self.index_function('max', wide)}({b}, 1)"
        if divides and bounds(atom.args[0], self.extents)[0] >= 0:
            return f"{grouped(a)} {'/' if atom.kind == 'floordiv' else '%'} {grouped(b)}"
        return f"{self.index_function(atom.kind, wide)}({a}, {b})"

    def define(self, name: str, value: str) -> None:
        """Give an index variable its value."""
        self.variables[name] = self.let(self.index_type(), name, value)

    def define_threads(self, number: str) -> None:
        """Define the ids of a thread from its number, with x changing fastest."""
        axes = self.kernel.thread_axes[::-1]
        self.variables[_POINT] = self.let(self.index_type(), "number", number)
        self.extents[_POINT] = expr(self.kernel.thread_count)
        indices = delinearize(variable(_POINT), [count for _, count in axes])
        for (name, _), index in zip(axes, indices, strict=True):
            self.define(name, self.index(index))

    def _coordinate(self, name: str, index: Expr) -> None:
        if (atom := index.atom) is not None and atom.args:
            self.define(name, self._operation(atom, wide=False))
        elif index.names:
            self.define(name, self.index(index))
        else:
            self.variables[name] = str(index)

    # Statements.

    def block(self, block: Block) -> None:
        for op in block.ops:
            match op:
                case loop.ForOp():
                    self._for(op)
                case loop.ParallelOp():  # none of its loops was bound, so one thread runs them
                    self._loops(op, op.axes)
                case simt.PointOp():
                    self._point(op)
                case loop.IfOp():
                    self._if(op)
                case loop.LetOp():
                    self._let(op)
                case loop.StoreOp() | simt.AllocOp() | simt.BarrierOp():
                    self.statement(op)
                case simt.SubgroupReduceOp():
                    shuffles = op.as_shuffles()
                    self.values[shuffles.args[0]] = self.values[op.value]
                    self.block(shuffles)
                    self.values[op.result] = self.values[loop.yielded_by(shuffles)[0]]
                case loop.YieldOp() | program.ReturnOp():
                    pass
                case _:
                    self._value(op)

    def _value(self, op: Operation) -> None:
        operands = [self.values[value] for value in op.operands]
        if isinstance(op, simt.ShuffleOp):
            text = self.shuffle(operands[0], self.type_name(op.result.type), op.xor.data)
        else:
            is_plain = not (op.regions or isinstance(op, simt.SubgroupOp))
            text = self.expression(op, operands) if is_plain else None
        if text is None:
            raise not_lowered(self.language, op)
        if not isinstance(op, arith.ConstantOp | loop.BroadcastOp):
            text = self.let(self.type_name(op.results[0].type), self.numbered("v"), text)
        self.values[op.results[0]] = grouped(text)

    @contextmanager
    def _counting(self, name: str, extent: Expr) -> Generator[None]:
        if (extent.constant or 0) >= 2**31 and self.index_type() != self.index_type(wide=True):
            raise Error(
                f"the loop {name} has {extent} iterations, but this target's indices have 32 bits"
            )
        end = self.index(extent)
        counter = self.variables[name] = self.name(name)
        start = self.declaration(self.index_type(), counter, "0", constant=False)
        with self.braces(f"for ({start}; {counter} < {end}; {counter}++)"):
            self.extents[name] = extent
            yield
        del self._taken[counter]

    def _loops(self, op: loop.Scope, axes: Sequence[tuple[str, Expr]]) -> None:
        if not axes:
            return self.block(op.block)
        with self._counting(*axes[0]):
            self._loops(op, axes[1:])

    def _for(self, op: loop.ForOp) -> None:
        carried = [
            self.let(self.type_name(v.type), self.numbered("sum"), self.values[v], constant=False)
            for v in op.initial
        ]
        self.values |= zip(op.block.args, carried, strict=True)
        with self._counting(op.variable, op.extent):
            self.block(op.block)
            updates = [self._snapshot(value, op) for value in op.yielded]
            for name, update in zip(carried, updates, strict=True):
                self.line(f"{name} = {update};")
        self.values |= zip(op.results, carried, strict=True)

    def _snapshot(self, value: SSAValue, op: loop.ForOp) -> str:
        """A yielded value. It is copied if it reads a variable that the loop is about to assign."""
        text, source = self.values[value], value
        while isinstance(source.owner, loop.BroadcastOp):  # it has no variable of its own
            source = source.owner.value
        if source.owner is not op.block:
            return text
        return self.let(self.type_name(value.type), self.numbered("v"), text)

    def _point(self, op: simt.PointOp) -> None:
        guard = op.guard()
        last = op.next_op is None or isinstance(op.next_op, program.ReturnOp)
        header = f"if ({self.predicate(guard)})" if guard else ""
        with nullcontext() if last and not guard else self.braces(header):
            at = op.at.data
            if len(op.axes) > 1 and at.variable is None:
                self.variables[_POINT] = self.let(self.index_type(), "p", self.index(at))
                self.extents[_POINT] = product(extent for _, extent in op.axes)
                at = variable(_POINT)
            for name, index in op.coordinates(at).items():
                self._coordinate(name, index)
            self.extents |= op.axes
            self.block(op.block)

    def _let(self, op: loop.LetOp) -> None:
        ((name, extent),) = op.axes
        value = self.variables["%0"] = self.values[op.value]
        with self.braces(f"if ({self.predicate(within(variable('%0'), extent))})"):
            as_is = self.type_name(op.value.type) == self.index_type()
            self.define(name, value if as_is else self.converted(self.index_type(), value))
            self.extents[name] = extent
            self.block(op.block)

    def _if(self, op: loop.IfOp) -> None:
        with self.braces(f"if ({self.predicate(op.kind.data)})"):
            self.block(op.then.block)
        if op.otherwise.block.ops:
            self.lines.pop()
            with self.braces("} else"):
                self.block(op.otherwise.block)
