"""The layer below `Tensor`: placing ops in blocks, and reasoning about symbolic sizes."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import graph
from ..dialects.core.attributes import ConditionsAttr, IndicesAttr, TextAttr
from ..dialects.core.errors import Error
from ..dialects.core.interface.edge import Port
from ..dialects.core.limits import require_possible
from ..dialects.core.ops import Binder, derive_from, require, set_nodes
from ..dialects.core.rewriting import fingerprint
from ..dialects.core.syntax import list_text
from ..dialects.core.types import shaped
from ..dialects.index import (
    NEVER,
    ONE,
    Conditions,
    Expr,
    Shape,
    is_nonnegative,
    maximum,
    minimum,
    simplify,
    simplify_conditions,
    variable,
)
from ..dialects.interpreter import folding
from ..dialects.program import BindOp, ConstantOp, Kernel, RequireOp
from .shapes import Symbols

_MAX_LOWER_BOUND = 64
"""A symbol's lower bound is found by trying one size after another, up to this one."""

_MAX_EXPRESSION_LENGTH = 120
"""A size whose text is longer than this, without its symbols' names, gets a symbol of its own."""


@dataclass(frozen=True)
class _Scope:
    """A block, and what it or a block around it has already computed or required."""

    block: Block
    iterations: tuple[Expr, ...] = ()
    ops: ChainMap[Hashable, Operation] = field(default_factory=ChainMap[Hashable, Operation])
    symbols: ChainMap[Hashable, list[Expr]] = field(default_factory=ChainMap[Hashable, list[Expr]])
    """Those that are bound to the elements of a tensor, or to a long expression."""
    required: ChainMap[Conditions, bool] = field(default_factory=ChainMap[Conditions, bool])
    lower_bounds: ChainMap[str, int] = field(default_factory=ChainMap[str, int])

    def child(self, block: Block, iteration: Expr | None) -> _Scope:
        return _Scope(
            block,
            (*self.iterations, iteration) if iteration else self.iterations,
            self.ops.new_child(),
            self.symbols.new_child(),
            self.required.new_child(),
            self.lower_bounds.new_child(),
        )


class OpBuilder:
    """Appends ops to the current block. It folds those on small constants and on shapes, reuses
    an equal op where there is one, and remembers what has been required of the sizes."""

    def __init__(self) -> None:
        self._scope = self._top = _Scope(Block())
        self._symbols = Symbols()
        self._seed: Expr | None = None
        self._node: tuple[str, ...] = ()
        self._kernels: dict[str, Kernel] = {}
        self.inputs: dict[str, SSAValue] = {}
        self.input_ports: list[Port] = []
        """The inputs that are not tensors of numbers."""
        self.output_ports: list[Port] = []
        """The outputs that are each held in several tensors."""
        self.strings: dict[str, int] = {}
        """The number of each string that the model knows."""
        self.binders: dict[str, Operation] = {}
        """The op that gives each data-dependent size its value."""
        self.example: dict[str, int] | None = None
        """Sizes of the inputs, if the graph need only serve those that give it the same form."""
        self.random_streams = itertools.count()
        """Gives each random op that has no seed a stream of its own."""

    # Ops and blocks

    def insert(self, op: Operation) -> SSAValue:
        """Append an op with one result. Gives that result, or a value that is equal to it."""
        folded, type = None, shaped(op.results[0])
        try:
            require_possible(type.shape, type.dtype.size)
            if isinstance(op, graph.Named):
                set_nodes(op, self._node)
                op.check()
                folded = folding.fold(op)
        except Error:
            op.drop_all_references()
            raise
        if folded is not None:
            op.drop_all_references()
            op = folded
        if not isinstance(op, graph.Named | ConstantOp):
            self._scope.block.add_op(op)
            return op.results[0]
        # A constant goes to the top, where every block can see it.
        scope = self._top if isinstance(op, ConstantOp) else self._scope
        existing = scope.ops.setdefault(fingerprint(op), op)
        if existing is op:
            scope.block.add_op(op)
        else:
            derive_from(existing, existing, op)
            op.drop_all_references()
        return existing.results[0]

    def add(self, op: Operation) -> None:
        """Append, as it is, an op that checks something, binds symbols or has regions."""
        set_nodes(op, self._node)
        self._scope.block.add_op(op)
        self.binders |= dict.fromkeys(op.symbol_names if isinstance(op, Binder) else (), op)

    def add_kernel(self, kernel: Kernel) -> StringAttr:
        """Keep a kernel for the module. Gives its name, which is changed if another has it."""
        names = (f"{kernel.symbol}_{n}" if n > 1 else kernel.symbol for n in itertools.count(1))
        kernel.sym_name = StringAttr(next(name for name in names if name not in self._kernels))
        self._kernels[kernel.symbol] = kernel
        return kernel.sym_name

    def splice(self, block: Block) -> None:
        """Append the ops that were built in another block."""
        for op in list(block.ops):
            self._scope.block.add_op(block.detach_op(op))

    @contextmanager
    def scope(self, block: Block, iteration: Expr | None = None) -> Generator[None]:
        """Build in a branch, or in the body of a loop whose counter is `iteration`."""
        outer, self._scope = self._scope, self._scope.child(block, iteration)
        try:
            yield
        finally:
            self._scope = outer

    @property
    def iterations(self) -> tuple[Expr, ...]:
        """The counters of the loops around the current block."""
        return self._scope.iterations

    # Symbols

    @property
    def symbol_names(self) -> frozenset[str]:
        """Those made so far. A branch or a loop that starts now can't bind any of them."""
        return frozenset(map(str, self._symbols.values()))

    def new_symbol(self, hint: str) -> Expr:
        names = (f"{hint}{number}" for number in itertools.count(len(self._symbols)))
        return self._symbols[next(name for name in names if name not in self._symbols)]

    def seed(self) -> Expr:
        """A symbol that is another random number in each run."""
        self._seed = self._seed or self.new_symbol("seed")
        return self._seed

    def symbols_for(self, sizes: SSAValue, message: str) -> list[Expr]:
        """A data-dependent size for each element of a tensor. One out of range fails the run."""
        if sizes not in self._scope.symbols:
            symbols = [self.new_symbol("size") for _ in range(int(shaped(sizes).size))]
            self._scope.symbols[sizes] = symbols
            self.add(BindOp([sizes], symbols=IndicesAttr((*symbols,)), message=TextAttr(message)))
        return self._scope.symbols[sizes]

    def abbreviated(self, size: Expr) -> Expr:
        """A symbol in place of a long expression, since sizes made from it would be longer yet."""
        text = str(size)
        length = len(text) - sum(len(name) * text.count(name) for name in size.names)
        if length <= _MAX_EXPRESSION_LENGTH:
            return size
        if size not in self._scope.symbols:
            symbols = self._scope.symbols[size] = [self.new_symbol("size")]
            self.add(BindOp(symbols=IndicesAttr((*symbols,)), to=IndicesAttr((size,))))
        return self._scope.symbols[size][0]

    # Conditions on sizes. A condition is an expression that must be 0 or more.

    def require(self, conditions: Iterable[Expr], message: str, kind: type[Error] = Error) -> None:
        """Refuse now, or at run time if it depends on the symbols, unless the conditions hold."""
        remaining = simplify_conditions(each for each in conditions if not self.proves(each))
        require(remaining != NEVER, message, kind)
        lower_bounds = self._scope.lower_bounds
        for condition in (each for each in remaining if len(each.names) == 1):
            (name,) = condition.names
            fitting = (n for n in range(_MAX_LOWER_BOUND) if condition.evaluate({name: n}) >= 0)
            lower_bounds[name] = max(lower_bounds.get(name, 0), next(fitting, _MAX_LOWER_BOUND))
        if remaining and remaining not in self._scope.required:
            self._scope.required[remaining] = True
            self.add(RequireOp(kind=ConditionsAttr(remaining), message=TextAttr(message)))

    def require_always(self, conditions: Iterable[Expr], message: str) -> None:
        """As `require`, even of the runs that don't get to the current block. The conditions must
        be on the inputs' sizes alone, so they are checked before a run starts."""
        current, self._scope = self._scope, self._top
        try:
            self.require(conditions, message)
        finally:
            self._scope = current

    def proves(self, condition: Expr) -> bool:
        return is_nonnegative(condition) or is_nonnegative(self._shifted(condition, 1))

    def simplified(self, x: Expr) -> Expr:
        return self._shifted(simplify(self._shifted(x, 1)), -1)

    def broadcast_shape(self, shapes: Sequence[Shape]) -> Shape:
        """The shape to which NumPy would broadcast them all. A run checks that they do."""
        rank = max(map(len, shapes))
        result = [ONE] * rank
        for shape in shapes:
            for d, dim in enumerate(shape, rank - len(shape)):
                result[d] = self._broadcast_dim(result[d], dim)
        for shape in shapes:
            for dim, full in zip(reversed(shape), reversed(result), strict=False):
                if dim != 1 and dim != full:
                    misfit = (dim - 1) * (dim - full)
                    text = " and ".join(map(list_text, shapes))
                    self.require((misfit, -misfit), f"the shapes {text} must broadcast")
        return tuple(result)

    def _broadcast_dim(self, a: Expr, b: Expr) -> Expr:
        if a == 1 or b == 1 or a == b:
            return a if b == 1 else b
        if a.constant is not None or b.constant is not None:
            return a if a.constant is not None else b
        larger = simplify(maximum(a, b))
        if larger in (a, b):
            return larger
        # The larger of the two, except that 1 broadcasts to 0.
        return self.abbreviated(self.simplified(minimum(larger, a * b)))

    def _shifted(self, size: Expr, sign: int) -> Expr:
        """Range analysis knows only that a symbol is 0 or more. To use `n >= 3`, it is given
        `n + 3` in place of `n`."""
        bounds = self._scope.lower_bounds
        return size.substitute({n: variable(n) + sign * bounds.get(n, 0) for n in size.names})
