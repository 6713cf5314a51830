"""Small edits to the IR that builders and passes share."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from xdsl.ir import Operation, SSAValue

from ..index import Expr
from .ops import derive_from, map_indices


def insert_before(anchor: Operation, *ops: Operation) -> None:
    assert anchor.parent is not None
    anchor.parent.insert_ops_before(ops, anchor)


def insert_after(anchor: Operation, *ops: Operation) -> None:
    assert anchor.parent is not None
    anchor.parent.insert_ops_after(ops, anchor)


def erase(op: Operation) -> None:
    op.detach()
    op.erase()


def replace(op: Operation, value: SSAValue) -> None:
    op.results[0].replace_all_uses_with(value)
    erase(op)


def emit_before(anchor: Operation, op: Operation, *sources: Operation) -> SSAValue:
    """Insert an op that stands for `anchor`, or for `sources`, and so takes their node names."""
    derive_from(op, *(sources or (anchor,)))
    insert_before(anchor, op)
    return op.results[0]


def fingerprint(op: Operation) -> Hashable:
    """Equal for two ops without bodies that compute the same."""
    return op.name, *op.operands, *op.result_types, frozenset(op.properties.items())


def substitute(root: Operation, values: Mapping[str, Expr]) -> None:
    """Replace index variables in an op and in all that it holds."""
    for op in root.walk():
        map_indices(op, lambda index: index.substitute(values))
