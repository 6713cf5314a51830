"""What every emitter says of an op that the passes should have lowered."""

from xdsl.ir import Operation

from ...dialects.core.errors import Error

_LOWERED_BY = {
    "graph": "decompose and bufferize",
    "math": "expand-math",
    "loop.nest": "lower-to-loops",
    "loop.alloc": "place-buffers",
    "simt.phase": "insert-barriers",
    "stair.call": "outline-launches",
}


def not_lowered(language: str, op: Operation) -> Error:
    needed = _LOWERED_BY.get(op.name) or _LOWERED_BY.get(op.dialect_name() or "")
    hint = f": run {needed} first" if needed else ""
    return Error(f"{language} can't be emitted for {op.name}{hint}")
