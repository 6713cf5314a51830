"""Who makes and who uses the tensors of `stair.main`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.ops import indices_of
from ...dialects.index import names_in
from ...dialects.loop import LoadOp, enclosing
from ...dialects.program import ConstantOp, MainOp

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
    """The operands of the op that gives this tensor."""
    return tuple(value.owner.operands) if isinstance(value.owner, Operation) else ()


def module_around(op: Operation) -> ModuleOp:
    module = op.get_toplevel_object()
    assert isinstance(module, ModuleOp)
    return module


def move_before(anchor: Operation, constant: SSAValue) -> None:
    """Move a constant, and what it is made of, if it is defined after the anchor."""
    op = constant.owner
    if isinstance(op, Operation) and op.parent is anchor.parent and anchor.is_before_in_block(op):
        for operand in arguments(constant):
            move_before(anchor, operand)
        op.detach()
        assert anchor.parent is not None
        anchor.parent.insert_op_before(op, anchor)
