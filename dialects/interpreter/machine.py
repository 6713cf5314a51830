"""Running a module, at any level or at a mix of them.

A structured op runs on all of its points at once: its axes are NumPy index grids, and each scalar
in its body is an array over them. New axes go in front, so that outer values broadcast as they are.
A vector is an array over `lane`. An access outside its tensor or buffer is an error.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from .. import graph, loop, program, simt
from ..core.dtypes import Array, DType
from ..core.errors import Error, InputError, memory_errors
from ..core.interface.calls import public
from ..core.interface.forms import Boundary
from ..core.interface.signature import MAX_SIZE
from ..core.ops import Binder, about, describe
from ..core.types import Shaped, dtype_of, lanes_of, shaped
from ..core.words import WORD_BYTES, narrow_into, widened
from ..index import LANE, Expr, exprs, is_satisfied
from ..loop.effects import writes
from ..loop.kinds import CastKind
from . import named, threads
from .accesses import Variables, Window, evaluate_mask, gather, scatter
from .elements import PREDICATES, SCALAR_OPS, as_unsigned, convert, unpacked
from .reductions import reduce, reduce_tuples, sum_of_products

_STATEMENTS = (loop.ForOp, loop.ReduceTupleOp, program.CallOp, program.InvokeOp, graph.Control)
"""The ops that may have any number of results, and so are not run as expressions."""
_GARBAGE = 0xFF  # as a float this is NaN, so a read of unwritten memory shows


@public('stair.interpret(stair.read("model.onnx"), {"name": array})')
def interpret(module: ModuleOp, feeds: Mapping[str, Any]) -> dict[str, Any]:
    """Run a module with NumPy: slowly, and by the definition of each op."""
    boundary = Boundary(program.main_of(module).signature())
    return boundary.run(lambda tensors, _: Machine().run_main(module, tensors), feeds)


class Machine:
    """The state of a run. A subclass can override `step` to watch each op."""

    def __init__(self) -> None:
        self.kernels: Mapping[str, program.Kernel] = {}
        self.symbols: dict[str, int] = {}
        self.values: dict[SSAValue, Any] = {}
        self.shared: Mapping[Operation, Array] = {}
        """The buffers of the block that a thread belongs to."""
        self.grid: tuple[int, ...] = ()
        """The extents of the structured ops that are running, innermost first."""
        self.arena = self.scratch = np.empty(0, np.uint8)

    def run_main(self, module: ModuleOp, feeds: Mapping[str, Any]) -> dict[str, Array]:
        main = program.main_of(module)
        signature, self.kernels = main.signature(), program.kernels_of(module)
        inputs, self.symbols = signature.bind(feeds)
        written = main.block.args[len(inputs) :]
        with memory_errors("interpret the model"), np.errstate(all="ignore"):
            if main.arena and main.scratch:
                self.arena = np.full(main.arena.data.evaluate(self.symbols), _GARBAGE, np.uint8)
                self.scratch = np.full(main.scratch.data.evaluate(self.symbols), _GARBAGE, np.uint8)
            outputs = [self.allocate(shaped(value)) for value in written]
            for name, array in zip(main.outputs.data, outputs, strict=False):
                if name in signature.updated:
                    array.fill(0)
            returned = self.run(main.block, [*inputs, *outputs], self.symbols)
            outputs = [*(self.values[value] for value in written), *returned]
            return dict(zip(main.outputs.data, map(np.array, outputs), strict=True))

    def shape(self, type: Shaped) -> list[int]:
        return [int(dim.evaluate(self.symbols)) for dim in type.shape]

    def allocate(self, type: Shaped, memory: Array | None = None) -> Array:
        shape = [max(dim, 0) for dim in self.shape(type)]
        size = math.prod(shape) * type.dtype.size
        if memory is None:
            memory = np.full(size, _GARBAGE, np.uint8)
        if memory.size < size:
            raise Error(f"a buffer {type.text()} does not fit in the planned memory")
        return memory[:size].view(type.dtype.numpy).reshape(shape)

    def run(self, block: Block, arguments: Sequence[Any], variables: Variables) -> list[Any]:
        """Run a block and give what it yields or returns."""
        self.values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            if isinstance(op, loop.YieldOp | graph.YieldOp | program.ReturnOp):
                return [self.values[value] for value in op.operands]
            self.step(op, variables)
        return []

    def step(self, op: Operation, variables: Variables) -> None:
        """Run one op, and record the values of its results."""
        operands = [self.values[value] for value in op.operands]
        if len(op.results) == 1 and not isinstance(op, _STATEMENTS):
            self.values[op.results[0]] = self._expression(op, operands, variables)
        else:
            self.values.update(
                zip(op.results, self._statement(op, operands, variables), strict=True)
            )

    def _statement(self, op: Operation, operands: list[Any], variables: Variables) -> list[Any]:
        match op:
            case loop.StoreOp():
                self._store(op, operands[1], *self._address(op, variables), operands[0])
            case loop.ReduceTupleOp():
                return self._reduce_tuples(op, operands, variables)
            case loop.ForOp():
                for index in range(op.extent.evaluate(variables)):
                    operands = self.run(op.block, operands, {**variables, op.variable: index})
                return operands
            case loop.ParallelOp():
                for inner in threads.points(op.axes, variables):
                    self.run(op.block, (), inner)
            case loop.IfOp():
                region = op.then if evaluate_mask(op.kind.data, variables) else op.otherwise
                self.run(region.block, (), variables)
            case loop.LetOp():
                ((name, extent),) = op.axes
                if 0 <= operands[0] < extent.evaluate(variables):
                    self.run(op.block, (), {**variables, name: int(operands[0])})
            case loop.NestOp():
                outer, inner = self._enter(op, variables)
                self.run(op.block, (), inner)
                self.grid = outer
            case program.CallOp():
                block = self.kernels[op.callee_name].block
                written = [self.allocate(shaped(value)) for value in block.args[len(operands) :]]
                return written + self.run(block, [*operands, *written], self.symbols)
            case graph.IfOp():
                region = op.then if is_satisfied(op.kind.data, variables) else op.otherwise
                return self._yielded(op, region.block, ())
            case graph.LoopOp():
                return self._graph_loop(op, operands)
            case program.RepeatOp():
                while is_satisfied(op.kind.data, variables):
                    self.run(op.body.block, (), variables)
            case program.BindOp() if op.to is not None:
                self._bind(op, op.to.data)
            case program.BindOp():
                if ((operands[0] < 0) | (operands[0] > MAX_SIZE)).any():
                    raise InputError(op.failure)
                self._bind(op, exprs(operands[0].flat))
            case loop.CopyOp():
                source, start = operands[0].reshape(-1), op.position.data.evaluate(variables)
                operands[1].reshape(-1)[start : start + source.size] = source
            case simt.LaunchOp():
                with _as_taken_by(kernel := self.kernels[op.callee_name], operands) as buffers:
                    threads.launch(self, kernel, buffers, variables)
            case simt.PointOp():
                if (inner := threads.at_point(op, variables)) is not None:
                    self.run(op.block, (), inner)
            case program.InvokeOp():
                results = [self.allocate(shaped(value)) for value in op.results]
                numbers = [int(index.evaluate(variables)) for index in op.numbers]
                op.packed().run([*operands, *results], numbers)
                return results
            case program.CheckOp():
                if operands[0].any():
                    raise InputError(about(op, op.message.data))
            case program.RequireOp():
                if not is_satisfied(op.kind.data, variables):
                    raise InputError(op.failure)
            case loop.PrefetchOp() | loop.PollOp():
                pass
            case _:
                raise Error(f"the interpreter does not know {op.name}")
        return []

    def _bind(self, op: Binder, sizes: Sequence[Expr]) -> None:
        values = [int(size.evaluate(self.symbols)) for size in sizes]
        self.symbols.update(zip(op.symbol_names, values, strict=True))

    def _yielded(self, op: graph.Control, block: Block, arguments: Sequence[Array]) -> list[Array]:
        results = self.run(block, arguments, self.symbols)
        self._bind(op, op.end(block).numbers)
        return results

    def _graph_loop(self, op: graph.LoopOp, carried: list[Array]) -> list[Array]:
        count = len(carried)
        appended = [[np.empty(0, shaped(value).dtype.numpy)] for value in op.results[count:]]
        self._bind(op, op.first.data)
        while is_satisfied(op.when.data, self.symbols):
            results = self._yielded(op, op.body.block, carried)
            for number in op.grows.data if op.grows else ():
                grown = np.concatenate([carried[number], results[number]], axis=None)
                results[number] = grown.reshape(self.shape(shaped(op.results[number])))
            carried = results[:count]
            for rows, row in zip(appended, results[count:], strict=True):
                rows.append(row.reshape(-1))
        pairs = zip(appended, op.results[count:], strict=True)
        return carried + [np.concatenate(rows).reshape(self.shape(shaped(v))) for rows, v in pairs]

    def _resize(self, op: loop.ResizeOp, old: Array) -> Array:
        new = self.values[op.source] = self.allocate(op.result.type)
        kept = min(old.size, new.size)
        new.reshape(-1)[:kept] = old.reshape(-1)[:kept]
        return new

    def _expression(self, op: Operation, operands: list[Any], variables: Variables) -> Any:
        if (function := SCALAR_OPS.get(op.name)) is not None:
            return np.asarray(function(*operands))
        result = op.results[0]
        match op:
            case loop.LoadOp():
                return self._load(op, operands[0], variables)
            case loop.BroadcastOp():
                return np.full(lanes_of(result) or 1, operands[0])
            case arith.ConstantOp(value=FloatAttr() | IntegerAttr() as value):
                return np.asarray(value.value.data).astype(dtype_of(result.type).numpy)
            case loop.CompareOp():
                return np.asarray(PREDICATES[op.kind.data](*operands))
            case loop.CastOp():
                return _cast(op, operands[0])
            case loop.DotFloatsOp():
                a, b = (unpacked(op.kind.data, words) for words in operands)
                return np.asarray(functools.reduce(np.add, map(np.multiply, a, b)))
            case loop.IndexOp():
                index = op.kind.data.evaluate(_with_lane(variables, lanes_of(result)))
                return _in_all_lanes(
                    np.asarray(index, np.int64).astype(dtype_of(result.type).numpy), result
                )
            case loop.PredicateOp():
                truth = evaluate_mask(op.kind.data, _with_lane(variables, lanes_of(result)))
                return _in_all_lanes(np.asarray(truth), result)
            case loop.ReduceLanesOp():
                return reduce(op.kind.data, operands[0], 1)
            case loop.ExtractOp():
                return np.asarray(operands[0][op.lane.data])
            case loop.ShuffleOp():
                return np.concatenate(operands)[list(op.order.data)]
            case loop.ReduceOp():
                return self._reduce(op, operands, variables)
            case graph.ComputeOp():
                return self._compute(op, variables)
            case graph.Named():
                return named.evaluate(op, operands, self.symbols)
            case program.ConstantOp():
                return op.array()
            case loop.AllocOp() | simt.AllocOp() if op in self.shared:
                return self.shared[op]
            case loop.AllocOp():
                memory, offset = (self.arena, op.arena) if op.arena else (self.scratch, op.scratch)
                start = None if offset is None else memory[offset.data.evaluate(self.symbols) :]
                return self.allocate(op.result.type, start)
            case simt.AllocOp():
                return self.allocate(op.result.type)
            case loop.ResizeOp():
                return self._resize(op, operands[0])
            case loop.ViewOp():
                return operands[0].reshape(self.shape(op.result.type))
            case loop.WindowOp():
                if evaluate_mask(op.when.data, variables):
                    return Window(operands[0].reshape(-1), op.position.data.evaluate(variables))
                type = op.result.type
                return np.full(self.shape(type), op.fill.value).astype(type.dtype.numpy)
            case _:
                raise Error(f"the interpreter does not know {op.name}")

    def _enter(self, op: loop.Scope, variables: Variables) -> tuple[tuple[int, ...], Variables]:
        """Add the op's axes to the grid. Gives the former grid, and the variables inside."""
        outer, inner = self.grid, dict(variables)
        for name, extent in reversed(op.axes):
            size = np.asarray(extent.evaluate(variables))
            if size.ndim:
                raise Error(f"{describe(op)}: the extent of {name} depends on another axis")
            inner[name] = np.arange(int(size)).reshape(-1, *[1] * len(self.grid))
            self.grid = (max(int(size), 0), *self.grid)
        return outer, inner

    def _compute(self, op: graph.ComputeOp, variables: Variables) -> Array:
        result = self.allocate(op.type)
        outer, inner = self._enter(op, variables)
        (value,) = self.run(op.block, (), inner)
        self._store(op, result, [index.evaluate(inner) for index in op.at.data], True, value)
        self.grid = outer
        return result

    def _reduce(self, op: loop.ReduceOp, initial: list[Array], variables: Variables) -> Array:
        outer, inner = self._enter(op, variables)
        count, term = len(op.axes), op.yielded[0].owner
        if op.is_sum and isinstance(term, arith.MulfOp) and term.next_op is op.block.last_op:
            for each in itertools.takewhile(lambda each: each is not term, op.block.ops):
                self.step(each, inner)
            total = sum_of_products(self.values[term.lhs], self.values[term.rhs], self.grid, count)
        else:
            (terms,) = self.run(op.block, (), inner)
            shape = np.broadcast_shapes(terms.shape, self.grid[:count] + (1,) * len(outer))
            total = reduce(op.kind.data, np.broadcast_to(terms, shape), count)
        self.grid = outer
        if initial:
            total = reduce(op.kind.data, np.stack(np.broadcast_arrays(total, initial[0])), 1)
        return total

    def _reduce_tuples(
        self, op: loop.ReduceTupleOp, initial: list[Array], variables: Variables
    ) -> list[Array]:
        def combine(left: Sequence[Array], right: Sequence[Array]) -> list[Array]:
            return self.run(op.combiner.block, [*left, *right], variables)

        for old, new in zip(initial, combine(initial, initial), strict=True):
            before, after = np.broadcast_arrays(old, new)
            if 0 not in self.grid and not np.array_equal(before, after, equal_nan=True):
                raise Error(
                    f"{describe(op)}: combining the initial values with themselves changes them, "
                    "so the result would depend on the schedule; start from the combiner's identity"
                )
        outer, inner = self._enter(op, variables)
        terms = self.run(op.block, (), inner)
        grid, self.grid = self.grid, outer
        return reduce_tuples(combine, initial, terms, grid, len(op.axes))

    def _address(self, op: loop.Access, variables: Variables) -> tuple[list[Any], Any]:
        variables = _with_lane(variables, op.lanes)
        if op.bound:
            bound = {f"%{i}": self.values[v].astype(np.int64) for i, v in enumerate(op.bound)}
            variables = {**variables, **bound}
        return [index.evaluate(variables) for index in op.indices], evaluate_mask(
            op.conditions, variables
        )

    def _load(self, op: loop.LoadOp, source: Array | Window, variables: Variables) -> Array:
        if 0 in self.grid:
            return np.zeros((), dtype_of(op.result.type).numpy)
        return _in_all_lanes(gather(op, source, *self._address(op, variables)), op.result)

    def _store(
        self, op: Operation, target: Array, indices: list[Any], mask: Any, value: Array
    ) -> None:
        if 0 not in self.grid:
            scatter(op, target, indices, mask, value)


@contextmanager
def _as_taken_by(kernel: program.Kernel, buffers: Sequence[Array]) -> Generator[list[Array]]:
    """The buffers as the kernel takes them, which after `legalize-types` is as 32-bit words."""
    taken = [
        buffer
        if buffer.itemsize == shaped(value).dtype.size
        else widened(buffer)
        if buffer.itemsize < WORD_BYTES
        else buffer[..., None].view(np.int32)
        for buffer, value in zip(buffers, kernel.block.args, strict=True)
    ]
    yield taken
    for buffer, words, value in zip(buffers, taken, kernel.block.args, strict=True):
        if buffer.itemsize < words.itemsize and value in writes(kernel):
            narrow_into(buffer, words)


def _with_lane(variables: Variables, lanes: int | None) -> Variables:
    return variables if lanes is None else {**variables, LANE: np.arange(lanes)}


def _in_all_lanes(array: Array, result: SSAValue) -> Array:
    lanes = lanes_of(result)
    return array if lanes is None or array.ndim else np.full(lanes, array)


def _cast(op: loop.CastOp, x: Array) -> Array:
    target = dtype_of(op.result.type).numpy
    if op.kind.data == CastKind.BITS:
        return x.view(target)
    if op.kind.data == CastKind.HALF:
        is_widening = x.dtype.kind == "i"
        return x.view(np.float16).astype(target) if is_widening else x.astype("f2").view(target)
    if op.kind.data == CastKind.BFLOAT:
        return x.astype(DType.bf16.numpy).view(target)
    if op.kind.data == CastKind.SIGNED:
        return convert(-x.astype(np.int8) if x.dtype == bool else x, target)
    return convert(as_unsigned(x), as_unsigned(np.empty(0, target)).dtype).view(target)
