"""Moving statements away from the values and the buffers that they use."""

from __future__ import annotations

from collections.abc import Sequence, Set

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects.core.attributes import Axes
from ...dialects.core.errors import Error
from ...dialects.core.ops import describe, require
from ...dialects.core.rewriting import insert_before
from ...dialects.core.types import BufferType, shaped
from ...dialects.index import variable
from ...dialects.loop import Access
from ...dialects.loop.effects import reads, writes
from ...dialects.program import is_buffer


def recompute_values(block: Block, changing: Set[SSAValue], refusal: str) -> None:
    """Recompute, at the start of the block, the values that it uses and that are out of scope.

    A value that was loaded from a buffer in `changing` may differ by now, so it raises `refusal`.
    """
    copies: dict[SSAValue, SSAValue] = {}

    def supply(user: Operation, anchor: Operation) -> None:
        for op in user.walk():
            for number, value in enumerate(op.operands):
                if is_buffer(value) or _is_visible(value, op):
                    continue
                if value not in copies:
                    source = value.owner
                    assert isinstance(source, Operation)
                    require(not writes(source) and changing.isdisjoint(reads(source)), refusal)
                    insert_before(anchor, copy := source.clone())
                    supply(copy, copy)
                    copies.update(zip(source.results, copy.results, strict=True))
                op.operands[number] = copies[value]

    ops = list(block.ops)
    for op in ops:
        supply(op, ops[0])


def _is_visible(value: SSAValue, user: Operation) -> bool:
    home = value.owner if isinstance(value.owner, Block) else value.owner.parent
    return home is not None and home.is_ancestor(user)


def accesses_of(buffer: SSAValue) -> Sequence[Access]:
    users = [use.operation for use in buffer.uses]
    for op in users:
        if not isinstance(op, Access):
            raise Error(f"{describe(op)} uses a simt.kernel's buffer; only loads and stores may")
    return [op for op in users if isinstance(op, Access)]


def replicate_buffer(buffer: SSAValue, ids: Axes) -> SSAValue:
    """Give the buffer leading dimensions, so that each value of the ids has a part of its own."""
    for access in accesses_of(buffer):
        access.indices = [*(variable(name) for name, _ in ids), *access.indices]
    old = shaped(buffer)
    type = BufferType.of(old.dtype, [*(count for _, count in ids), *old.shape])
    return Rewriter.replace_value_with_new_type(buffer, type)


def move_to_start(block: Block, op: Operation) -> None:
    op.detach()
    assert block.first_op is not None
    insert_before(block.first_op, op)
