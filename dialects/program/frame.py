"""`stair.main` as the ops inside it see it."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from ..core.ops import (
    Op,
    around,
    require,
)
from ..core.types import BufferType

MAIN = "stair.main"
"""Its name. `stair.main` checks the ops inside it, so they can't import it in turn."""


def require_in_main(op: Operation, message: str) -> None:
    """The op may be inside the branches and loops of `stair.main`, but not in one over an index."""
    outer = around(op)
    in_index_loop = any(each.binds for each in outer if isinstance(each, Op))
    require(not in_index_loop and any(each.name == MAIN for each in outer), message)


def is_buffer(value: SSAValue) -> bool:
    return isinstance(value.type, BufferType)
