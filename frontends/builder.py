"""Building a graph in Python."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Generator, Hashable, Iterable, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import graph
from ..dialects.core.attributes import (
    ConditionsAttr,
    IndexAttr,
    IndicesAttr,
    IntAttr,
    TextAttr,
    TextsAttr,
    WordAttr,
)
from ..dialects.core.dtypes import DType
from ..dialects.core.errors import Error, InputError
from ..dialects.core.interface.calls import public_methods
from ..dialects.core.limits import require_possible
from ..dialects.core.ops import Binder, derive_from, require, set_nodes
from ..dialects.core.rewriting import fingerprint
from ..dialects.core.syntax import list_text
from ..dialects.core.types import TensorType, shaped
from ..dialects.index import (
    NEVER,
    ONE,
    Expr,
    Index,
    Shape,
    expr,
    is_nonnegative,
    maximum,
    minimum,
    simplify,
    simplify_conditions,
    variable,
)
from ..dialects.interpreter import folding
from ..dialects.loop.cleanup import erase_unused
from ..dialects.modules import new_module
from ..dialects.program import BindOp, CheckOp, ConstantOp, InvokeOp, MainOp, RequireOp, ReturnOp
from .shapes import Symbols
from .tensor import Operand, Tensor

_MAX_LEAST = 64
_MAX_SPELLING = 120


@public_methods("input", "node", "call", "build")
class GraphBuilder:
    """Collects ops on tensors into a module that `stair.compile` takes.

    Ops on small constants and on shapes are folded as they are built.
    """

    def __init__(self) -> None:
        self._block = self._top = Block()
        self.inputs: dict[str, SSAValue] = {}
        self.binders: dict[str, Operation] = {}
        """The op that gives each symbol its value, if no input does."""
        self._symbols = Symbols()
        self._known: ChainMap[Hashable, Any] = ChainMap()
        """What the current block, or one around it, has already computed or required."""
        self._seed: Expr | None = None
        self.draws = itertools.count()
        """Gives each random op that has no seed a stream of its own."""
        self.turns: list[Expr] = []
        """The symbols that count the turns of the loops around the current block."""
        self._node: tuple[str, ...] = ()

    def input(
        self, name: str, shape: Sequence[Index | str], dtype: DType | DTypeLike = np.float32
    ) -> Tensor:
        """Declare an input. A string in `shape` names a size that is known only at run time."""
        require(name not in self.inputs, f"there is already an input {name!r}")
        dims = [self._symbols[dim] if isinstance(dim, str) else expr(dim) for dim in shape]
        require(all(map(is_nonnegative, dims)), f"the input {name!r} has a negative dimension")
        type = TensorType.of(DType.of(dtype), dims)
        require_possible(type.shape, type.dtype.size)
        self.inputs[name] = self._top.insert_arg(type, len(self._top.args))
        return Tensor(self, self.inputs[name])

    def constant(self, value: ArrayLike, name: str = "constant") -> Tensor:
        """A copy of `value` as a constant."""
        try:
            array = np.array(value)
        except ValueError as error:
            raise InputError(f"the constant {name!r} is not an array: {error}") from None
        return self.emit(ConstantOp.of(array, name))

    def build(self, outputs: Tensor | Mapping[str, Operand]) -> ModuleOp:
        """The module that computes the named outputs. A single tensor is named "output"."""
        named = {"output": outputs} if isinstance(outputs, Tensor) else outputs
        end = ReturnOp([self.tensor(tensor).value for tensor in named.values()])
        block = Block(arg_types=self._block.arg_types)
        for old, new in zip(self._block.args, block.args, strict=True):
            new.name_hint = old.name_hint
        copies: dict[SSAValue, SSAValue] = dict(zip(self._block.args, block.args, strict=True))
        block.add_ops([op.clone(copies) for op in (*self._block.ops, end)])
        end.drop_all_references()
        erase_unused(block)
        names = TextsAttr(tuple(self.inputs)), TextsAttr(tuple(named))
        seed = self._seed and IndexAttr(self._seed)
        return new_module(MainOp(blocks=[block], inputs=names[0], outputs=names[1], seed=seed))

    @contextmanager
    def node(self, name: str) -> Generator[None]:
        """Name the ops built inside. The name follows them into kernels and error messages."""
        outer, self._node = self._node, (name,)
        try:
            yield
        finally:
            self._node = outer

    def where(self, condition: Operand, if_true: Operand, if_false: Operand) -> Tensor:
        return self._elementwise(
            "where", [self.tensor(condition), *self._tensors([if_true, if_false])]
        )

    def concat(self, tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
        require(tensors, "there is nothing to join")
        axis = tensors[0].axis(axis)
        first = tensors[0].shape
        fitted = [t.assume([*first[:axis], t.dim(axis), *first[axis + 1 :]]) for t in tensors]
        return self.emit(
            graph.ConcatOp.of(*(self.tensor(t).value for t in fitted), axis=IntAttr(axis))
        )

    def einsum(self, equation: str, a: Tensor, b: Tensor) -> Tensor:
        """A contraction of two tensors, such as "ik,kj->ij". The result's subscripts are given."""
        return self.emit(
            graph.ContractOp.of(self.tensor(a).value, self.tensor(b).value, kind=TextAttr(equation))
        )

    def elementwise(self, function: str, *operands: Operand) -> Tensor:
        """Apply a function of `graph.elementwise` to operands that broadcast together."""
        return self._elementwise(function, self._tensors(operands))

    def call(
        self,
        function: str,
        inputs: Sequence[Operand],
        shape: Sequence[Index],
        dtype: DType | DTypeLike = np.float32,
    ) -> Tensor:
        """A packed call of the function that `stair.register_function` gives this name. It gets the
        inputs, and then an array of `shape` to fill."""
        self.require(map(expr, shape), f"the shape of the result of {function!r} can't be negative")
        type = TensorType.of(DType.of(dtype), shape)
        op = InvokeOp([self.tensor(each).value for each in inputs], [type], kind=TextAttr(function))
        set_nodes(op, self._node)
        return self.emit(op)

    # What follows serves `Tensor` and the importer.

    def emit(self, op: Operation) -> Tensor:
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
            self._block.add_op(op)
            return Tensor(self, op.results[0])
        # A constant goes to the top, where every block can see it.
        block, known = (
            (self._block, self._known)
            if isinstance(op, graph.Named)
            else (self._top, self._known.maps[-1])
        )
        twin: Operation = known.setdefault(key := fingerprint(op), self._known.get(key, op))
        if twin is op:
            block.add_op(op)
        else:
            derive_from(twin, twin, op)
            op.drop_all_references()
        return Tensor(self, twin.results[0])

    def add(self, op: Operation) -> None:
        """An op that does more than give a tensor."""
        set_nodes(op, self._node)
        self._block.add_op(op)
        self.binders |= dict.fromkeys(op.symbol_names if isinstance(op, Binder) else (), op)

    @contextmanager
    def inside(self, block: Block, turn: Expr | None = None) -> Generator[None]:
        outer = self._block, self._known, self.turns
        self._block, self._known = block, self._known.new_child()
        self.turns = [*self.turns, *([turn] if turn else [])]
        try:
            yield
        finally:
            self._block, self._known, self.turns = outer

    def new_symbol(self, hint: str) -> Expr:
        names = (f"{hint}{number}" for number in itertools.count(len(self._symbols)))
        return self._symbols[next(name for name in names if name not in self._symbols)]

    def seed(self) -> Expr:
        """A symbol that is another random number in each run."""
        self._seed = self._seed or self.new_symbol("seed")
        return self._seed

    def bind(self, sizes: Tensor, message: str = "a size is out of range") -> list[Expr]:
        """A tensor's integers as sizes, in row-major order. A negative one fails the run."""
        known = folding.known_elements(sizes.value)
        if None in known and isinstance(sizes.value.owner, ConstantOp):  # it holds floats
            known = folding.known_elements(sizes.cast(DType.i64).value)
        if None in known:
            source = sizes.cast(DType.i64)
            while isinstance(source.value.owner, graph.ReshapeOp):
                source = Tensor(self, source.value.owner.inputs[0])
            if source.value not in self._known:
                symbols = self._known[source.value] = [self.new_symbol("size") for _ in known]
                self.add(
                    BindOp(
                        [source.value], symbols=IndicesAttr((*symbols,)), message=TextAttr(message)
                    )
                )
            known = [
                own or bound for own, bound in zip(known, self._known[source.value], strict=True)
            ]
        found = [each for each in known if each is not None]
        self.require(found, message)
        return found

    def check(self, holds: Tensor, message: str) -> None:
        """Fail the run unless every element is true."""
        failed = (~holds).cast(DType.u8).reduce("max").cast(DType.i32)
        if folding.known_scalar(failed.value) != 0:
            self.add(CheckOp([failed.value], message=TextAttr(message)))

    def sizes(self, elements: Sequence[Index] | Expr) -> Tensor:
        return self.emit(folding.sizes(np.array(elements, object)))

    def require(self, conditions: Iterable[Expr], message: str) -> None:
        """Refuse now, or at run time if it depends on the symbols, unless the conditions hold."""
        remaining = simplify_conditions(each for each in conditions if not self.proves(each))
        require(remaining != NEVER, message)
        for condition in (each for each in remaining if len(each.names) == 1):
            (name,) = condition.names
            fitting = (n for n in range(_MAX_LEAST) if condition.evaluate({name: n}) >= 0)
            self._known[name] = max(self._known.get(name, 0), next(fitting, _MAX_LEAST))
        if remaining and remaining not in self._known:
            self._known[remaining] = True
            self.add(RequireOp(kind=ConditionsAttr(remaining), message=TextAttr(message)))

    def _raised(self, x: Expr, sign: int = 1) -> Expr:
        """With each symbol counted from the least that requirements have left it."""
        return x.substitute({n: variable(n) + sign * self._known.get(n, 0) for n in x.names})

    def proves(self, condition: Expr) -> bool:
        return is_nonnegative(condition) or is_nonnegative(self._raised(condition))

    def simplified(self, x: Expr) -> Expr:
        return self._raised(simplify(self._raised(x)), -1)

    def named(self, dim: Expr) -> Expr:
        """A symbol for a size that has grown too long. Those made from it would grow faster yet."""
        if (
            len(str(dim)) - sum(len(name) * str(dim).count(name) for name in dim.names)
            <= _MAX_SPELLING
        ):
            return dim
        if ("named", dim) not in self._known:
            symbol = self._known["named", dim] = self.new_symbol("size")
            self.add(BindOp(symbols=IndicesAttr((symbol,)), to=IndicesAttr((dim,))))
        return self._known["named", dim]

    def tensor(self, operand: Operand, dtype: DType | None = None) -> Tensor:
        """Python's numbers take `dtype`; arrays keep their own."""
        if isinstance(operand, Tensor):
            require(operand.builder is self, "a tensor belongs to another builder")
            return operand
        if dtype is None or isinstance(operand, np.ndarray | np.generic):
            return self.constant(operand)
        return self.constant(dtype.exactly(operand))

    def broadcast_shape(self, shapes: Sequence[Shape]) -> Shape:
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

    def _tensors(self, operands: Sequence[Operand]) -> list[Tensor]:
        dtype = next((each.element for each in operands if isinstance(each, Tensor)), DType.f32)
        return [self.tensor(operand, dtype) for operand in operands]

    def _elementwise(self, function: str, tensors: Sequence[Tensor]) -> Tensor:
        shape = self.broadcast_shape([tensor.shape for tensor in tensors])
        values = [tensor.stretched_within(shape).value for tensor in tensors]
        return self.emit(graph.ElementwiseOp.of(*values, kind=WordAttr(function)))

    def _broadcast_dim(self, a: Expr, b: Expr) -> Expr:
        if a == 1 or b == 1 or a == b:
            return a if b == 1 else b
        if a.constant is not None or b.constant is not None:
            return a if a.constant is not None else b
        larger = simplify(maximum(a, b))
        # The larger of the two, except that 1 stretches to 0.
        return larger if larger in (a, b) else self.named(self.simplified(minimum(larger, a * b)))
