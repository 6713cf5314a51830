"""Reading the constants that patterns test for."""

from typing import Any

from xdsl.ir import SSAValue

from ..program import ConstantOp


def known_scalar(value: SSAValue) -> Any | None:
    """The element of a constant that has exactly one."""
    op = value.owner
    return op.array().flat[0] if isinstance(op, ConstantOp) and op.result.type.size == 1 else None
