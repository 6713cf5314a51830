"""Who makes and who uses the tensors of `stair.main`."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TypeVar

from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.ops import indices_of
from ...dialects.index import names_in
from ...dialects.loop import LoadOp, enclosing
from ...dialects.program import ConstantOp, MainOp
from ...targets.descriptions.record import Target

O = TypeVar("O", bound=Operation)  # noqa: E741


def graph_ops(parent: Operation) -> Iterator[Operation]:
    """The ops of `stair.main` in order, each after those in its branches or its loop's body."""
    for region in parent.regions:
        for op in region.block.ops:
            if isinstance(op, graph.Control):
                yield from graph_ops(op)
            yield op


def ops_of(main: MainOp, kind: type[O]) -> list[O]:
    return [op for op in graph_ops(main) if isinstance(op, kind)]


def constant_values(main: MainOp) -> set[SSAValue]:
    """The constants, and what named ops make of nothing else. `evaluate-weights` computes those."""
    known: set[SSAValue] = set()
    for op in graph_ops(main):
        foldable = isinstance(op, graph.Named) and op.type.is_static
        foldable = foldable and not names_in(indices_of(op)) and known.issuperset(op.operands)
        if foldable or isinstance(op, ConstantOp):
            known.add(op.results[0])
    return known


def users(op: Operation) -> list[Operation]:
    """The ops beside `op` that use its result, themselves or in their bodies."""
    assert op.parent is not None
    return list(dict.fromkeys(enclosing(use.operation, op.parent) for use in op.results[0].uses))


def loads_of(value: SSAValue) -> list[LoadOp] | None:
    """The loads that read a tensor, or None if something else uses it too."""
    loads = [use.operation for use in value.uses if isinstance(use.operation, LoadOp)]
    return loads if len(loads) == value.uses.get_length() else None


def function_of(value: SSAValue) -> str | None:
    """The elementwise function that gives this tensor, if one does."""
    return value.owner.kind.data if isinstance(value.owner, graph.ElementwiseOp) else None


def arguments(value: SSAValue) -> tuple[SSAValue, ...]:
    return tuple(value.owner.operands) if isinstance(value.owner, Operation) else ()


def fit_one_kernel(ops: Collection[graph.ComputeOp], target: Target, spare: int = 0) -> bool:
    """Whether the target lets a kernel take all that they read, and `spare` buffers more."""
    if not target.max_buffers:
        return True
    sources = {load.source for op in ops for load in op.loads()}
    return target.takes(len(sources - {op.result for op in ops}) + spare)
