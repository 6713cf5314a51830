"""Writing a kernel of loops with Python's `with` statement.

    with loops.parallel("b", batch) as b, loops.vectors("c", width, x.dtype) as c:
        y[b, c] = x[b, c] + 1

The Python code runs once, and adds ops to the innermost body that is open.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from .....dialects.core.attributes import AxesAttr, NumberAttr, WordAttr
from .....dialects.core.dtypes import DType
from .....dialects.core.rewriting import erase
from .....dialects.core.types import BufferType, scalar_type, shaped
from .....dialects.index import (
    NEVER,
    Expr,
    Index,
    Shape,
    ceildiv,
    expr,
    exprs,
    maximum,
    minimum,
    simplify,
    simplify_conditions,
    variable,
)
from .....dialects.loop import (
    AllocOp,
    ForOp,
    IfOp,
    LetOp,
    LoadOp,
    NestOp,
    ReduceOp,
    Scope,
    StoreOp,
    ViewOp,
    YieldOp,
)
from .....dialects.loop.kinds import CastKind, LoopKind
from .....dialects.loop.scalar import Body, Value
from .....dialects.program.schedule import Bind, Directive, Interleave, Parallel, Vectorize
from .....targets.descriptions.attribute import has_target
from .....targets.descriptions.costs import costs_of
from ....analysis.kernel_limits import target_or_any
from ....analysis.names import fresh

Subscript = Index | Value
"""An index of an access: an expression, or an integer that comes from data."""


class Loops(Body):
    """The body of a kernel, and the schedule that goes with it."""

    def __init__(self, module: ModuleOp) -> None:
        super().__init__()
        self.costs, self.target = costs_of(module), target_or_any(module)
        self.directives: list[Directive] = []
        self._top, self._extents, self._names = self.block, dict[str, Expr](), set[str]()
        self._has_vectors = has_target(module) and not self.target.is_gpu

    # Buffers and values.

    def argument(self, dtype: DType, shape: Sequence[Index]) -> Buffer:
        """One after the result is working memory, which the call returns and nothing reads. Unlike
        a `local` buffer, it may have a data-dependent size."""
        type = BufferType.of(dtype, exprs(shape))
        return Buffer(self, self._top.insert_arg(type, len(self._top.args)))

    def local(self, dtype: DType, *shape: int) -> Buffer:
        self.insert(alloc := AllocOp.of(dtype, exprs(shape)))
        return Buffer(self, alloc.result)

    def number(self, number: float, dtype: DType = DType.i64) -> Value:
        return self.constant(number, scalar_type(dtype))

    def lanes(self, dtype: DType) -> int:
        """How many elements fill a vector. A GPU's threads are its lanes, so there it is 1."""
        if not self._has_vectors:
            return 1
        lanes = max(self.target.vector_bytes // self.target.stored_bytes(dtype), 1)
        return min(lanes, self.target.max_lanes or lanes)

    def in_vectors(self, count: Index, dtype: DType) -> Expr:
        """Rounded up to whole vectors. A masked store costs some processors a dozen cycles."""
        return ceildiv(count, self.lanes(dtype)) * self.lanes(dtype)

    # Loops. Each gives its variable.

    @contextmanager
    def serial(self, name: str, extent: Index) -> Generator[Expr]:
        loop = ForOp.of(self._fresh(name), self._simplified(extent), LoopKind.REDUCTION)
        with self._inside(loop) as index:
            yield index

    @contextmanager
    def parallel(self, name: str, extent: Index) -> Generator[Expr]:
        loop = ForOp.of(self._fresh(name), self._simplified(extent))
        self.directives.append(Parallel(loop.variable))
        with self._inside(loop) as index:
            yield index

    @contextmanager
    def bound(self, name: str, extent: Index, id: str) -> Generator[Expr]:
        """Independent iterations, which go to a GPU's blocks or threads, as in `thread.x`."""
        loop = ForOp.of(self._fresh(name), self._simplified(extent))
        self.directives.append(Bind(loop.variable, id))
        with self._inside(loop) as index:
            yield index

    @contextmanager
    def vectors(self, name: str, extent: Index, dtype: DType) -> Generator[Expr]:
        """Independent iterations, which are computed in vectors of this type."""
        axes = self._axes(name, extent)
        self._vectorize(axes, dtype)
        with self._inside(NestOp(blocks=[Block()], over=axes)) as index:
            yield index

    @contextmanager
    def nest(self) -> Generator[None]:
        """A structured op of one point. A reduction has to be inside one, and stores its result."""
        self.insert(nest := NestOp(blocks=[Block()], over=AxesAttr(())))
        with self._open(nest.block):
            yield

    def reduction(
        self,
        kind: str,
        extent: Index,
        term: Callable[[Expr], Value],
        along: DType | None = None,
        vectors: int = 1,
    ) -> Value:
        """With `along`, it takes its terms in vectors of that type, and so many at a time."""
        axes, block = self._axes("r", extent), Block()
        if along is not None:
            self._vectorize(axes, along, vectors)
        with self._open(block, dict(axes.data)):
            self.insert(YieldOp([(value := term(variable(axes.data[0][0]))).ssa]))
        return self.emit(ReduceOp((), [value.type], [block], kind=WordAttr(kind), over=axes))

    def fold(
        self, name: str, extent: Index, start: Value, advance: Callable[[Expr, Value], Value]
    ) -> Value:
        """A loop that carries a value. `advance` gets the variable and the value."""
        return self.fold_all(name, extent, [start], lambda i, values: [advance(i, *values)])[0]

    def fold_all(
        self,
        name: str,
        extent: Index,
        start: Sequence[Value],
        advance: Callable[[Expr, Sequence[Value]], Sequence[Value]],
    ) -> list[Value]:
        """As `fold`, with several values."""
        initial = [each.ssa for each in start]
        loop = ForOp.of(self._fresh(name), self._simplified(extent), LoopKind.REDUCTION, initial)
        with self._inside(loop) as index:
            following = advance(index, list(map(self, loop.block.args)))
            self.insert(YieldOp([each.ssa for each in following]))
        return list(map(self, loop.results))

    # Branches.

    def let(self, name: str, value: Value, most: Index) -> AbstractContextManager[Expr]:
        """The value as an index variable. The body runs if it is from 0 to `most`."""
        axes = self._axes(name, most + 1)
        return self._inside(LetOp([value.cast(DType.i64).ssa], blocks=[Block()], over=axes))

    def unless(self, condition: Value) -> AbstractContextManager[Expr]:
        return self.let("skip", counted(condition), 0)

    @contextmanager
    def when(self, *conditions: Index) -> Generator[None]:
        """The body runs if each is at least 0. If that is decided now, no branch is left."""
        if not (needed := simplify_conditions(exprs(conditions), self._extents)):
            yield
            return
        self.insert(branch := IfOp.of(needed))
        with self._open(branch.then.block):
            yield
        if needed == NEVER:
            erase(branch)

    def may_hold(self, *conditions: Index) -> bool:
        """Whether `when` would keep its body. One that needs working memory should ask first."""
        return simplify_conditions(exprs(conditions), self._extents) != NEVER

    def _fresh(self, name: str) -> str:
        """A schedule finds its loops by name, so no two of them have the same."""
        return fresh(name, self._names)

    def _simplified(self, extent: Index) -> Expr:
        return simplify(expr(extent), self._extents)

    def _axes(self, name: str, extent: Index) -> AxesAttr:
        return AxesAttr(((self._fresh(name), self._simplified(extent)),))

    def _vectorize(self, axes: AxesAttr, dtype: DType, vectors: int = 1) -> None:
        ((name, extent),), lanes = axes.data, self.lanes(dtype)
        if lanes > 1 and extent != 1:
            self.directives.append(Vectorize(name, lanes))
            self.directives += [Interleave(name, lanes * vectors)] if vectors > 1 else []

    @contextmanager
    def _inside(self, scope: Scope) -> Generator[Expr]:
        self.insert(scope)
        with self._open(scope.block, dict(scope.axes)):
            yield variable(scope.axes[0][0])

    @contextmanager
    def _open(self, block: Block, extents: dict[str, Expr] | None = None) -> Generator[None]:
        outer = self.block, self._known, self._extents
        self.block, self._known = block, dict(self._known)
        self._extents = self._extents | (extents or {})
        yield
        self.block, self._known, self._extents = outer


@dataclass(frozen=True)
class Buffer:
    """A buffer, or the part of it that some leading indices select. Subscripts load and store."""

    loops: Loops
    memory: SSAValue
    leading: tuple[Subscript, ...] = ()

    @property
    def dtype(self) -> DType:
        return shaped(self.memory).dtype

    @property
    def shape(self) -> Shape:
        return shaped(self.memory).shape[len(self.leading) :]

    def part(self, *indices: Subscript) -> Buffer:
        return Buffer(self.loops, self.memory, (*self.leading, *indices))

    def view(self, shape: Sequence[Expr]) -> Buffer:
        """All of the memory under another shape."""
        if (type := BufferType.of(self.dtype, shape)) == self.memory.type:
            return self
        self.loops.insert(view := ViewOp([self.memory], [type]))
        return Buffer(self.loops, view.result)

    def __getitem__(self, at: Subscript | tuple[Subscript, ...]) -> Value:
        indices, bound = self._address(at)
        # Not `emit`, which would reuse an earlier load across a store.
        self.loops.insert(load := LoadOp.of(self.memory, indices, bound=bound))
        return self.loops(load.result)

    def load_or(self, at: tuple[Subscript, ...], fill: float, condition: Expr) -> Value:
        """The element if the condition is at least 0, and else `fill`."""
        indices, bound = self._address(at)
        load = LoadOp.of(self.memory, indices, (condition,), NumberAttr.of(fill), bound)
        self.loops.insert(load)
        return self.loops(load.result)

    def __setitem__(self, at: Subscript | tuple[Subscript, ...], value: Value | float) -> None:
        indices, bound = self._address(at)
        value = value if isinstance(value, Value) else self.loops.number(value, self.dtype)
        self.loops.insert(StoreOp.of(value.ssa, self.memory, indices, bound=bound))

    def _address(self, at: Subscript | tuple[Subscript, ...]) -> tuple[list[Expr], list[SSAValue]]:
        indices, bound = list[Expr](), list[SSAValue]()
        for each in (*self.leading, *(at if isinstance(at, tuple) else [at])):
            if isinstance(each, Value):
                indices.append(variable(f"%{len(bound)}"))
                bound.append(each.cast(DType.i64).ssa)
            else:
                indices.append(expr(each))
        return indices, bound


@dataclass(frozen=True)
class Parts:
    """A row, divided among threads. A short one has a single part."""

    length: Expr
    count: Expr
    unit: int = 1
    """Each part starts at a multiple of this."""

    @staticmethod
    def of(loops: Loops, length: Expr, unit: int = 1) -> Parts:
        count = minimum(length // loops.costs.shared_row_elements, loops.costs.max_row_parts)
        return Parts(length, maximum(count, 1), unit)

    def span(self, part: Expr) -> tuple[Expr, Expr]:
        """Where a part starts, and how many elements it has."""
        if self.count == 1:
            return expr(0), self.length
        size = ceildiv(self.length, self.count * self.unit) * self.unit
        return part * size, maximum(minimum(size, self.length - part * size), 0)


def counted(condition: Value, dtype: DType = DType.i64) -> Value:
    """1 where the condition holds, and else 0."""
    return condition.cast(dtype, CastKind.UNSIGNED)


@contextmanager
def strips(loops: Loops, width: Expr) -> Generator[tuple[Expr, Expr]]:
    """A task for each few columns of a matrix. Gives the first column, and their number."""
    columns = loops.costs.strip_columns
    with loops.parallel("strip", ceildiv(width, columns)) as strip:
        yield strip * columns, minimum(columns, width - strip * columns)


class Shares:
    """The rows of a batch, divided among tasks. Each task reuses its working memory for all of its
    rows, so that it stays in the cache."""

    def __init__(self, loops: Loops, rows: Expr) -> None:
        self.loops, self.rows = loops, rows
        self.count = rows if loops.target.is_gpu else minimum(rows, loops.costs.max_row_tasks)

    @contextmanager
    def each(self) -> Generator[tuple[Expr, Expr]]:
        """Gives the task, and the row."""
        with self.loops.parallel("task", self.count) as task:
            if self.count == self.rows:
                yield task, task
                return
            share = ceildiv(self.rows, self.count)
            with self.loops.serial("b", minimum(share, self.rows - task * share)) as b:
                yield task, task * share + b
