"""Saying where an error or a remark arose: at a place in a text, or at a node of a model.

Code that works on an op does so inside `blame(op)`, which only notes the op's origin on an error.
Callers further out may still reword the message. Last, `diagnostics()` puts the two together:

    model.mlir:3:8: error: graph.transpose: the result is f32[3, 2], not f32[2, 3]
      %y = graph.transpose %a order [1, 0] : f32[2, 3]
           ^
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    ModuleOp,
    NameLoc,
    StringAttr,
    SymbolRefAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import DiagnosticException

from .errors import Error, Origin, TextPosition
from .ops import around, nodes_of

_recent_texts = deque[tuple[str, str]](maxlen=8)
"""With their names. Standard input can't be read again, and a file may have changed."""


def remember_text(name: str, text: str) -> None:
    """Keep a text that is being parsed, so that a later error can show a line of it."""
    _recent_texts.appendleft((name, text))


def _source_line(position: TextPosition) -> str | None:
    text = next((text for name, text in _recent_texts.copy() if name == position.file), None)
    with suppress(OSError, ValueError):  # `loc(...)` may name a file that was never parsed here
        if text is None and (path := Path(position.file)).suffix == ".mlir" and path.is_file():
            text = path.read_text("utf-8-sig")
    lines = text.split("\n") if text else []
    return lines[position.line - 1].rstrip() if 0 < position.line <= len(lines) else None


def _stand_ins(op: Operation) -> Iterator[Operation]:
    """The op, and then those whose origin may stand in for its own: the ops around it, and for a
    kernel its first call."""
    ops = [op, *(each for each in reversed(around(op)) if not isinstance(each, ModuleOp))]
    yield from ops
    name, module = ops[-1].properties.get("sym_name"), ops[-1].parent_op()
    if isinstance(name, StringAttr) and module is not None:
        callee = SymbolRefAttr(name)
        calls = (each for each in module.walk() if each.properties.get("callee") == callee)
        yield from islice(calls, 1)


def _position_in(location: Attribute) -> TextPosition | None:
    match location:
        case FileLineColLoc():
            return TextPosition(location.filename.data, location.line.data, location.column.data)
        case NameLoc():
            return _position_in(location.location)
        case CallSiteLoc():
            return _position_in(location.callee)
        case FusedLoc():
            parts = cast(ArrayAttr[Attribute], location.locations)
            return next(filter(None, map(_position_in, parts)), None)
        case _:
            return None


def origin_of(op: Operation) -> Origin:
    ops = list(_stand_ins(op))
    position = next(filter(None, (_position_in(each.location) for each in ops)), None)
    return Origin(position, next(iter(nodes_of(*ops)), None))


def fill_in_locations(module: ModuleOp) -> None:
    """Give each op that has no location that of the op around it, and a kernel its call's."""
    for function in module.ops:
        known = (x.location for x in _stand_ins(function) if not isinstance(x.location, UnknownLoc))
        function.location = next(known, function.location)
        for op in function.walk():
            if op is not function and isinstance(op.location, UnknownLoc):
                op.location = around(op)[-1].location


def blamed(error: Error, op: Operation) -> Error:
    """The error, with the op's origin unless it already has a more exact one."""
    if error.origin is None and not error.starts_with_position:
        origin = origin_of(op)
        error.origin = origin if any(origin) else None
    return error


@contextmanager
def blame(op: Operation) -> Generator[None]:
    """An error in this block is about `op`."""
    try:
        yield
    except Error as error:
        raise blamed(error, op) from None
    except DiagnosticException as error:
        raise blamed(Error(f"the IR is invalid: {error}"), op) from None


def diagnostic_text(origin: Origin, severity: str, message: str) -> str:
    """The message with its origin, in the form that MLIR and editors use."""
    position, node = origin
    if node is not None and f"node {node!r}" not in message:
        message = f"node {node!r}: {message}"
    if position is None:
        return message if severity == "error" else f"{severity}: {message}"
    text = f"{position}: {severity}: {message}"
    if (line := _source_line(position)) is None:
        return text
    indent = re.sub(r"[^\t]", " ", line[: position.column - 1])
    return f"{text}\n{line}\n{indent}^"


@contextmanager
def diagnostics() -> Generator[None]:
    """Errors leave this block as the user should see them."""
    try:
        yield
    except DiagnosticException as error:  # its notes hold the text of the whole module
        raise Error(f"the IR is invalid: {error}") from None
    except Error as error:
        if (origin := error.origin) is not None:
            error.args = (diagnostic_text(origin, "error", str(error)),)
            error.origin, error.starts_with_position = None, origin.position is not None
        raise
