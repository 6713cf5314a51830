"""The IR after each pass, as its differences from the IR before."""

from __future__ import annotations

import difflib
import re
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.program import Kernel

_VALUE_NUMBER = re.compile(r"(?<=%)\d+")
_EXACT_PAIRS = 40_000
"""Past this many pairs of lines, the most common lines start no match, which is much faster."""


class History:
    def __init__(self) -> None:
        self.snapshots: list[dict[str, Any]] = []
        self._lines: dict[str, list[str]] = {}

    def add(self, title: str, summary: str, module: ModuleOp) -> None:
        """A function that stays as it was has no lines."""
        before = self._lines
        self._lines = {_name(op): str(op).splitlines() for op in module.ops}
        functions = [
            [name, None if before.get(name) == lines else _marked(before.get(name, []), lines)]
            for name, lines in ({name: list[str]() for name in before} | self._lines).items()
        ]
        self.snapshots.append({"title": title, "summary": summary, "functions": functions})


def _name(op: Operation) -> str:
    return f"@{op.symbol}" if isinstance(op, Kernel) else op.name


def _marked(old: list[str], new: list[str]) -> list[str]:
    """Start each line with "+", "-" or a space. Renumbering and indenting are no change."""
    a, b = ([_VALUE_NUMBER.sub("", line.strip()) for line in lines] for lines in (old, new))
    lines: list[str] = []
    matcher = difflib.SequenceMatcher(None, a, b, autojunk=len(a) * len(b) > _EXACT_PAIRS)
    for kind, old_start, old_end, start, end in matcher.get_opcodes():
        if kind != "equal":
            lines += [f"-{line}" for line in old[old_start:old_end]]
        lines += [f"{' ' if kind == 'equal' else '+'}{line}" for line in new[start:end]]
    return lines
