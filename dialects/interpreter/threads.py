"""Running a `simt.kernel`: each thread is a generator that stops wherever threads wait.

Between two waits the threads run one after another, last first, so that a missing barrier gives a
wrong result and not a lucky one. An op of a subgroup holds up only the threads of that subgroup.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from .. import loop, simt
from ..core.attributes import Axes
from ..core.dtypes import Array
from ..core.errors import Error
from ..core.ops import around, describe
from ..core.types import Shaped
from ..index import is_satisfied, product
from ..program import Kernel, ReturnOp
from ..simt.kinds import AddressSpace
from .accesses import Variables
from .subgroups import exchange

_WAITS = (simt.BarrierOp, simt.PhaseOp, simt.SubgroupOp)

_Stop = tuple[simt.SubgroupOp, list[Array]] | None
"""Where a thread has stopped: at an op of its subgroup, with its operands, or at a barrier."""

_Running = Generator[_Stop, Any, Any]
"""A thread. It is resumed with its results of the op at which it has stopped."""


class Executor(Protocol):
    """What a thread needs of the interpreter. Each thread has a shallow copy of the host's."""

    values: dict[SSAValue, Any]
    shared: Mapping[Operation, Array]

    def allocate(self, type: Shaped) -> Array: ...

    def step(self, op: Operation, variables: Variables) -> None: ...


def points(axes: Axes, variables: Variables) -> Iterator[Variables]:
    """Every point, last first, so that iterations which rely on their order go wrong."""
    ranges = (reversed(range(extent.evaluate(variables))) for _, extent in axes)
    for point in itertools.product(*ranges):
        yield {**variables, **dict(zip(dict(axes), point, strict=True))}


def at_point(op: simt.PointOp, variables: Variables) -> Variables | None:
    """The variables inside the op, or None if this thread has no point there."""
    size = product(extent for _, extent in op.axes)
    if not 0 <= op.at.data.evaluate(variables) < size.evaluate(variables):
        return None
    own = op.coordinates(op.at.data)
    return {**variables, **{name: index.evaluate(variables) for name, index in own.items()}}


def launch(host: Executor, kernel: Kernel, buffers: Sequence[Any], variables: Variables) -> None:
    assert isinstance(kernel, simt.KernelOp)
    waits = [op for op in kernel.walk() if isinstance(op, _WAITS)]
    span = max((op.span for op in waits if isinstance(op, simt.SubgroupOp)), default=1)
    waiting = {outer for op in waits for outer in (*around(op), op)}
    allocs = (op for op in kernel.walk() if isinstance(op, loop.AllocOp | simt.AllocOp))
    shared = [
        op for op in allocs if isinstance(op, loop.AllocOp) or op.kind.data == AddressSpace.LOCAL
    ]
    for block in points(kernel.block_axes, variables):
        memory = {op: host.allocate(op.result.type) for op in shared}
        threads = [
            _Thread(host, waiting, memory).run(kernel.block, buffers, ids)
            for ids in points(kernel.thread_axes[::-1], block)
        ]
        subgroups = [threads[start : start + span] for start in range(0, len(threads), span)]
        while subgroups:
            subgroups = [each for each in subgroups if _run_until_barrier(each)]


def _run_until_barrier(threads: Sequence[_Running]) -> bool:
    """Run one subgroup, whose last thread comes first. Gives False if it has ended."""
    results: list[Any] = [None] * len(threads)
    while True:
        stops: list[_Stop] = []
        for thread, sent in zip(threads, results, strict=True):
            with suppress(StopIteration):
                stops.append(thread.send(sent))
        if not (arrived := [stop for stop in reversed(stops) if stop is not None]):
            return bool(stops)
        op, results = arrived[0][0], []
        if [each for each, _ in arrived] != [op] * len(threads):
            raise Error(f"only some threads of a subgroup reach {describe(op)}")
        for start in range(0, len(arrived), op.span):
            operands = zip(*(own for _, own in arrived[start : start + op.span]), strict=True)
            results += zip(*exchange(op, [np.stack(each) for each in operands]), strict=True)
        results.reverse()


class _Thread:
    def __init__(self, host: Executor, waiting: set[Operation], shared: Mapping[Any, Any]) -> None:
        self.executor, self.waiting = copy.copy(host), waiting
        self.executor.values, self.executor.shared = {}, shared

    def run(self, block: Block, arguments: Sequence[Any], variables: Variables) -> _Running:
        values = self.executor.values
        values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            if op in self.waiting:
                yield from self._run_waiting(op, variables)
            elif isinstance(op, loop.YieldOp | ReturnOp):
                return [values[value] for value in op.operands]
            else:
                self.executor.step(op, variables)
        return []

    def _run_waiting(self, op: Operation, variables: Variables) -> _Running:
        """Run an op that is, or holds, a place where threads wait."""
        match op:
            case loop.ForOp():
                carried = [self.executor.values[value] for value in op.operands]
                for index in range(op.extent.evaluate(variables)):
                    inner = {**variables, op.variable: index}
                    carried = yield from self.run(op.block, carried, inner)
                self.executor.values.update(zip(op.results, carried, strict=True))
            case loop.ParallelOp():
                for inner in points(op.axes, variables):
                    yield from self.run(op.block, (), inner)
            case loop.IfOp():
                region = op.then if is_satisfied(op.kind.data, variables) else op.otherwise
                yield from self.run(region.block, (), variables)
            case simt.PointOp():
                if (inner := at_point(op, variables)) is not None:
                    yield from self.run(op.block, (), inner)
            case simt.PhaseOp():
                yield
                yield from self.run(op.body.block, (), variables)
                yield
            case simt.SubgroupOp():
                values = self.executor.values
                results = yield op, [values[value] for value in op.operands]
                values.update(zip(op.results, map(np.asarray, results), strict=True))
            case _:
                yield
