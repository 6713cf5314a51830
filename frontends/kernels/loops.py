"""Kernels as explicit loops over buffers."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Block

from ...dialects import loop
from ...dialects.core.attributes import (
    Axes,
    ConditionsAttr,
    IndicesAttr,
    IntAttr,
    TextAttr,
    TextsAttr,
)
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error
from ...dialects.core.interface.calls import public_methods
from ...dialects.core.limits import require_lanes
from ...dialects.core.ops import require, set_nodes
from ...dialects.core.types import BufferType
from ...dialects.index import LANE, Expr, simplify_conditions, variable
from ...dialects.loop.kinds import Combiner, LoopKind
from ...dialects.loop.scalar import Body, Value, identity
from ...dialects.loop.summation import LONG_SUM, most_terms, sum_in_blocks
from ...dialects.modules import new_module, verify
from ...dialects.program import CallOp, InvokeOp, KernelOp, MainOp, RequireOp, ReturnOp
from ...dialects.program.schedule import IDS, Bind, Directive, Parallel, Schedule, Unroll
from ..shapes import Symbols, identifier
from .elements import Array, Builder, Element, Operand, Subscript
from .indices import Condition, Index, IndexLike, common_lanes

Shape = Sequence[IndexLike | str]


class Buffer(Array):
    """An array that can be written."""

    def __setitem__(self, key: Subscript | tuple[Subscript, ...], value: Operand) -> None:
        at, element = self.address(key), self.builder.typed(value, self.kind)
        require(at.lanes or not element.lanes, f"a vector needs a ramp to be stored in {self.name}")
        stored = self.builder.use(element).broadcast(common_lanes(at.lanes, element.lanes))
        self.builder.body.insert(loop.StoreOp.of(stored.ssa, self.value, at.indices, (), at.bound))


@public_methods("__init__", "input", "output", "buffer", "loop", "ramp", "broadcast", "call")
class LoopBuilder(Builder):
    """Collects statements, in order, into a module that `stair.compile` takes."""

    def __init__(self, name: str = "kernel") -> None:
        super().__init__()
        self._name, self._block, self._symbols = name, Block(), Symbols()
        self._inputs: list[str] = []
        self._outputs: list[str] = []
        self._directives: list[Directive] = []
        self._sizes: list[Expr] = []
        self.bodies.append(Body(self._block))

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        """A string in `shape` names a size that is known only at run time."""
        value = self._block.insert_arg(self._type(shape, dtype), len(self._inputs))
        self._inputs.append(name)
        return Array(self, name, value)

    def output(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Buffer:
        """It is written in place, and starts as zeros, or as the array that `run` has in `out`."""
        value = self._block.insert_arg(self._type(shape, dtype), len(self._block.args))
        self._outputs.append(name)
        return Buffer(self, name, value)

    def buffer(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Buffer:
        """An uninitialised buffer, for one iteration of the loops around it.

        Inside loops of blocks and outside those of threads, it is the local memory of a block.
        """
        self.body.insert(alloc := loop.AllocOp(types=[self._type(shape, dtype)]))
        return Buffer(self, name, alloc.result)

    @contextmanager
    def loop(
        self,
        name: str,
        extent: IndexLike,
        *,
        bind: str | None = None,
        parallel: bool = False,
        unroll: int = 1,
    ) -> Generator[Index]:
        """A loop that counts from 0 to `extent`.

        With `parallel`, or with `bind` ("block.x" to "thread.z"), its iterations must be
        independent. They run at the same time, and all end before the next statement starts.
        """
        name = self.new_name(name)
        ids = f"the ids are {', '.join(IDS)}"
        require(bind in (None, *IDS), f"the loop {name} can't be bound to {bind!r}; {ids}")
        uses: list[Directive] = [Bind(name, bind)] if bind else []
        uses += [Parallel(name)] * parallel + [Unroll(name, unroll)] * (unroll != 1)
        require(len(uses) < 2, f"the loop {name} can be only one of bound, parallel and unrolled")
        require(unroll > 0, f"the loop {name} can't be unrolled by {unroll}")
        self._directives += uses
        self.body.insert(op := loop.ForOp.of(name, self.extent(extent)))
        with self.inside(op.block):
            yield Index(variable(name))

    @contextmanager
    def when(self, condition: Condition, likely: bool = False) -> Generator[None]:
        """Run the statements inside only where a condition on indices is true."""
        scalar = type(condition) is Condition and condition.lanes is None
        require(scalar, "`when` takes a comparison of scalar indices; on others use `where`")
        self.body.insert(op := loop.IfOp.of(condition.conditions, likely))
        with self.inside(op.then.block):
            yield

    @contextmanager
    def otherwise(self) -> Generator[None]:
        """Run the statements inside where the condition of the `when` before it is false."""
        op = self.body.block.last_op
        if not isinstance(op, loop.IfOp) or op.otherwise.block.ops:
            raise Error("`otherwise` must come directly after a `when`")
        with self.inside(op.otherwise.block):
            yield

    def ramp(self, start: IndexLike, stride: IndexLike, lanes: int) -> Index:
        """The indices start, start + stride, ..., one for each lane."""
        require_lanes(lanes)
        return Index(variable(LANE), lanes) * Index.of(stride) + Index.of(start)

    def broadcast(self, value: Operand, lanes: int, dtype: DTypeLike = np.float32) -> Element:
        """A scalar in every lane. `dtype` is for a number or an index."""
        require_lanes(lanes)
        element = value if isinstance(value, Element) else self.element(value, dtype)
        vector = self.use(element).broadcast(common_lanes(lanes, element.lanes))
        return Element(self, vector.ssa, element.kind)

    def call(
        self,
        function: str,
        inputs: Sequence[Array] = (),
        outputs: Sequence[Buffer] = (),
        indices: Sequence[IndexLike] = (),
    ) -> None:
        """A packed call of the function that `stair.register_function` gives this name."""
        numbers = [Index.of(each) for each in indices]
        require(not any(each.lanes for each in numbers), "a packed call can't take a ramp")
        self.body.insert(
            InvokeOp(
                [each.value for each in (*inputs, *outputs)],
                kind=TextAttr(function),
                writes=IntAttr(len(outputs)),
                indices=IndicesAttr(tuple(each.expr for each in numbers)) if numbers else None,
            )
        )

    def build(self) -> ModuleOp:
        """The module that runs the statements so far, as one kernel."""
        require(len(self.bodies) == 1, "`build` can't be called inside a loop")
        symbol, schedule = StringAttr(identifier(self._name)), Schedule.of(self._directives)
        draft = KernelOp(blocks=[self._block], sym_name=symbol, schedule=schedule)
        kernel = draft.clone()
        draft.body.detach_block(0)
        kernel.block.add_op(ReturnOp())
        block = Block(arg_types=self._block.arg_types)
        if conditions := simplify_conditions(self._sizes):
            message = TextAttr("the shape of a buffer can't be negative")
            block.add_op(RequireOp(kind=ConditionsAttr(conditions), message=message))
        block.add_ops([call := CallOp(block.args, callee=SymbolRefAttr(symbol)), ReturnOp()])
        set_nodes(call, [self._name])
        names = TextsAttr(tuple(self._inputs)), TextsAttr(tuple(self._outputs))
        main = MainOp(blocks=[block], inputs=names[0], outputs=names[1], updates=names[1])
        module = new_module(kernel, main)
        verify(module)
        return module

    def reduction(self, kind: str, axes: Axes, term: Value) -> Value:
        start = self.body.constant(identity(kind, term.dtype), term.type)
        is_float_sum = kind == Combiner.ADD and term.dtype.is_float
        is_long = is_float_sum and most_terms(dict(axes).values(), {}) > LONG_SUM
        return self._carry(self.body, kind, axes, start, term, is_long)

    def _carry(
        self, body: Body, kind: str, axes: Axes, total: Value, term: Value, is_long: bool
    ) -> Value:
        """Loops that carry the total, with the ops that give the term in the innermost."""
        if not axes:
            for op in list(term.body.block.ops):
                op.detach()
                body.insert(op)
            return body(total.ssa).combine(kind, term)
        body.insert(op := loop.ForOp.of(*axes[0], LoopKind.REDUCTION, [total.ssa]))
        inner = Body(op.block)
        updated = self._carry(inner, kind, axes[1:], inner(op.block.args[0]), term, is_long)
        inner.insert(loop.YieldOp([updated.ssa]))
        if not is_long:
            return body(op.results[0])
        terms = most_terms(dict(axes[1:]).values(), {})
        return body(sum_in_blocks(op, terms, {}, self._names)[0])

    def _type(self, shape: Shape, dtype: DTypeLike) -> BufferType:
        dims = [self._symbols[dim] if isinstance(dim, str) else self.extent(dim) for dim in shape]
        for dim in dims:
            require(
                all(name[0] == "?" for name in dim.names), f"the size {dim} can't depend on a loop"
            )
        self._sizes += dims
        return BufferType.of(DType.of(dtype), dims)
