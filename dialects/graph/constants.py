"""Reading the constants that patterns test for."""

from typing import Any

from xdsl.ir import SSAValue

from ..program import ConstantOp
from .movement import ReshapeOp


def known_scalar(value: SSAValue) -> Any | None:
    """The element of a constant that has exactly one."""
    op = value.owner
    return op.array().flat[0] if isinstance(op, ConstantOp) and op.result.type.size == 1 else None


def is_constant(value: SSAValue) -> bool:
    """Whether it is a constant, in its own shape or in another."""
    op = value.owner
    return is_constant(op.inputs[0]) if isinstance(op, ReshapeOp) else isinstance(op, ConstantOp)
