"""Which buffers an op, with all that it holds, may read and write."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from ..program import Call, InvokeOp, Kernel
from .memory import CopyOp, LoadOp, ResizeOp, StoreOp, ViewOp, WindowOp


def origin(buffer: SSAValue) -> SSAValue:
    """The buffer that owns the memory, seen through views, windows and resizes."""
    op = buffer.owner
    return origin(op.source) if isinstance(op, ViewOp | WindowOp | ResizeOp) else buffer


def reads(root: Operation) -> set[SSAValue]:
    found: set[SSAValue] = set()
    for op in root.walk():
        if isinstance(op, LoadOp | CopyOp):
            found.add(origin(op.source))
        elif isinstance(op, InvokeOp):
            found.update(map(origin, op.operands))
    return found


def writes(root: Operation) -> set[SSAValue]:
    found: set[SSAValue] = set()
    for op in root.walk():
        if isinstance(op, StoreOp | CopyOp):
            found.add(origin(op.target))
        elif isinstance(op, InvokeOp):
            found.update(map(origin, op.written))
    return found


def written_by(call: Call, kernel: Kernel) -> list[SSAValue]:
    """The call's results, or the operands that its kernel writes."""
    changed, pairs = writes(kernel), zip(call.operands, kernel.block.args, strict=False)
    return [*call.results, *(operand for operand, argument in pairs if argument in changed)]
