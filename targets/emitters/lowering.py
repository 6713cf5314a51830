"""What every emitter says of an op that the passes should have dealt with."""

from xdsl.ir import Operation

from ...dialects.core.diagnostics import blamed
from ...dialects.core.errors import Error
from ...dialects.core.ops import describe

_LOWERED_BY = {
    "graph": "decompose and bufferize",
    "math": "expand-math",
    "loop.nest": "lower-to-loops",
    "loop.alloc": "place-buffers",
    "simt.phase": "insert-barriers",
    "stair.call": "outline-launches",
    "stair.kernel": "outline-launches",
}
"""The passes that do away with an op, or with all ops of a dialect."""


def not_lowered(language: str, op: Operation) -> Error:
    needed = _LOWERED_BY.get(op.name) or _LOWERED_BY.get(op.dialect_name() or "")
    hint = f": run {needed} first" if needed else ""
    return blamed(Error(f"{language} can't be emitted for {describe(op)}{hint}"), op)


def not_planned(alloc: Operation) -> Error:
    return blamed(
        Error(f"the buffer of {describe(alloc)} has no place: run plan-memory last"), alloc
    )
